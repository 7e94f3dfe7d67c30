"""``bitsift inspect``, and unmodified public data files."""

import pytest

from bitsift import InputError, read_table


def test_json_output_describes_example_columns(cli):
    result = cli("inspect", "--example", "--json").json
    assert (result["n_rows"], result["time_column"], result["time_step"]) == (336, "Date", "1 hour")
    columns = [(c["name"], c["kind"], c["n_missing"]) for c in result["columns"]]
    assert columns[:3] == [
        ("Date", "datetime", 0),
        ("Water", "number", 0),
        ("Oxygen", "number", 39),
    ]
    assert any("-999" in note for note in result["guesses"])


def test_options_override_inferences(cli):
    result = cli("inspect", "--example", "--json", "--keep", "-999", "--censored", "missing").json
    assert [column["n_missing"] for column in result["columns"]] == [0, 0, 0, 50]


def test_exported_table_is_read_without_inferences(cli, tmp_path):
    assert "Guesses:" in cli("inspect", "--example", "--out", "out").out
    table = read_table(tmp_path / "out/table.csv")
    assert (table.frame.shape, table.guesses) == ((336, 4), ())


def test_document_file_and_directory_are_read_as_corpus(cli, write_file, tmp_path):
    write_file("# one short document here\nanother one, with more words\n", "docs/a.txt")
    assert cli("inspect", "docs/a.txt", "--json").json["n_rows"] == 2
    assert cli("inspect", "docs", "--json").json["n_rows"] == 1


def test_treebank_has_one_row_per_tree(cli, write_file):
    write_file("(S (A x)\n  (B y))\n(S (A x))\n", "trees.txt")
    result = cli("inspect", "trees.txt", "--json").json
    assert (result["n_rows"], result["columns"][1]["values"]) == (2, "2 to 3")


def test_time_gap_is_reported_and_breaks_chart_line(cli, write_file, tmp_path, open_report):
    hours = [hour for hour in range(240) if not 100 < hour < 120]
    rows = [f"2024-05-{1 + h // 24:02} {h % 24:02}:00,{h % 7 if h else ''}" for h in hours]
    write_file("\n".join(["when,level", *rows]))
    output = " ".join(cli("inspect", "data.csv", "--out", "out").out.split())
    assert "1 gap of 20 hours, from 2024-05-05 04:00 to 2024-05-06 00:00." in output
    page = open_report(tmp_path / "out/report.html")
    assert page.get_attribute(".mark-line path", "d").count("M") == 2
    assert (
        " ".join(page.inner_text(".facts").split()) == "221 rows 2 columns 1 missing cell 1 guess"
    )


def test_monthly_replicates_report_no_gap_and_no_group_flag(cli, write_file):
    write_file("date,v\n" + "".join(f"2024-{m:02}-01,{m}\n" * 2 for m in range(1, 13)))
    output = cli("inspect", "data.csv", "--out", "out").out
    assert "replicates" in output
    assert "--group" not in output
    assert "gap" not in output


def test_report_escapes_html_in_input(cli, write_file, tmp_path, open_report):
    name = "</script><script>alert(1)</script>"
    write_file(f"date,{name},note\n2024-01-13,1,<b>x</b>\n2024-01-14,,y\n2024-01-15,3,z\n")
    assert cli("inspect", "data.csv", "--out", "out").status == 0
    page = open_report(tmp_path / "out/report.html")
    assert page.inner_text(".card h3") == name
    assert "<b>x</b>" in page.inner_text(".preview")
    assert page.locator(".chart svg.marks").count() == 1


@pytest.mark.parametrize(
    ("name", "n_rows", "first_time", "n_missing"),
    [
        ("tables/air_quality.csv", 9357, "2004-03-10 18:00", {"NMHC(GT)": 8443, "T": 366}),
        ("tables/air_quality.xlsx", 9357, "2004-03-10 18:00", {"NMHC(GT)": 8443, "T": 366}),
        ("tables/mesocosm.csv", 803, "1990-07-12 00:00", {"Day number": 0}),
        ("tables/usgs.txt", 598, "2014-03-07 00:00", {"02_00065": 0}),
        ("tables/nitrate.csv", 7, "1999-10-07 00:00", {"Nitrate2": 0}),
        ("tables/hobo_creek.csv", 2976, "2017-07-26 17:00", {}),
        ("tables/hobo_room.csv", 3001, "2013-10-02 06:00", {}),
        ("tables/buoy.txt", 6490, "2019-04-02 13:50", {"VIS": 6490}),
        ("tables/campbell.txt", 1151, "2019-05-26 12:00", {"TemperatureIce3m_Avg": 12}),
        ("tables/weather.cdf", 1440, "2019-01-01 00:00", {"temp_mean": 0}),
        ("series/beijing.csv", 43824, "2010-01-01 00:00", {"PRES": 0, "pm2.5": 2067}),
    ],
)
def test_public_files_are_read_with_default_options(
    public_data, name, n_rows, first_time, n_missing
):
    table = read_table(public_data / name)
    assert table.frame.height == table.frame[table.time_column].count() == n_rows
    assert f"{table.frame[table.time_column][0]:%F %R}" == first_time
    assert {column: table.frame[column].null_count() for column in n_missing} == n_missing


def test_public_multi_sheet_workbook_requires_sheet(public_data):
    with pytest.raises(InputError, match="`sheet`"):
        read_table(public_data / "tables/daily_means.xlsx")
