import json
from pathlib import Path

import polars as pl
import pytest

from bitsift import cluster_documents, load, write_report
from tests.documents.corpora import make_tickets

HTML_INJECTION = "</script><img src=x onerror=alert(1)> invoice refund payment"


@pytest.fixture
def output_directory(cli, tmp_path):
    texts, truth = make_tickets()
    table = {
        "Ticket": [f"{index:04}" for index in range(181)],
        "cluster": ["mine"] * 181,
        "queue": [*truth, "<b>billing</b>"],
        "opened": [f"2024-{1 + index % 12:02}-15" for index in range(181)],
        "body": [*texts[:-1], "=1+1 " + texts[-1], HTML_INJECTION],
    }
    pl.DataFrame(table).write_csv(tmp_path / "tickets.csv")
    options = "--id", "ticket", "--truth", "queue", "--by", "Opened", "--xlsx", "--encoder=none"
    outcome = cli("cluster", "tickets.csv", "--k", 3, *options)
    assert (outcome.status, outcome.out[:27]) == (0, "3 clusters in 181 documents")
    return tmp_path / "bitsift-cluster"


def read_result(output_directory):
    return json.loads((output_directory / "result.json").read_text())


def test_output_has_documented_keys_and_all_input_columns(output_directory):
    result = read_result(output_directory)
    assert {"size", "top_words", "stability"} <= result["clusters"][0].keys()
    assert result["stability_curve"][0]["k"] == result["k"] == 3
    assert result["breakdown"]["p_value"] > 0.05
    table = pl.read_csv(output_directory / "assignments.csv", infer_schema=False)
    assert table.columns[:4] == ["Ticket", "cluster", "cluster_name", "confidence"]
    assert table.columns[-4:] == ["input_cluster", "queue", "opened", "body"]
    assert table["cluster"].cast(int).to_list() == result["labels"]
    assert (table["Ticket"][7], table["body"][179][:5]) == ("0007", "'=1+1")
    workbook = pl.read_excel(output_directory / "assignments.xlsx", infer_schema_length=0)
    assert (workbook["Ticket"][7], workbook["body"][179][:4]) == ("0007", "=1+1")


def test_assign_reproduces_training_labels(cli, output_directory):
    assigned = cli("assign", output_directory / "model.bitsift", "tickets.csv", "--json").json
    assert assigned["labels"] == read_result(output_directory)["labels"]


def test_rename_and_assign_apply_edited_names(cli, output_directory):
    before = read_result(output_directory)
    edited = "Cluster;Name;why\n0;Orders;\n1;Access;\n2;Orders;same team\n"
    (output_directory / "names.csv").write_text(edited)
    assigned = cli("assign", output_directory, "tickets.csv", "--json").json
    assert [cluster["name"] for cluster in assigned["clusters"]] == ["Orders", "Access"]
    renamed = cli("rename", output_directory, "--json").json
    assert renamed["labels"] == assigned["labels"] == [label % 2 for label in before["labels"]]
    assert "Orders" in (output_directory / "report.html").read_text()
    assert (output_directory / "names.csv").read_text() == edited
    assert pl.read_excel(output_directory / "assignments.xlsx")["cluster_name"].n_unique() == 2

    names = pl.DataFrame(
        {"cluster": [0, 1, 2], "name": [cluster["name"] for cluster in before["clusters"]]}
    )
    names.write_csv(output_directory / "names.csv")
    assert cli("rename", output_directory, "--json").json == before


@pytest.mark.parametrize("rows", ["7,Far", "0,Once\n0,Twice", "first,Name"])
def test_invalid_names_file_fails_without_modifying_output(cli, output_directory, rows):
    before = read_result(output_directory)
    (output_directory / "names.csv").write_text(f"cluster,name\n{rows}\n")
    outcome = cli("rename", output_directory)
    assert (outcome.status, read_result(output_directory)) == (2, before)
    assert "cluster" in outcome.err


def test_where_selects_one_cluster(cli, output_directory):
    drilled = cli(
        "cluster", output_directory / "assignments.csv", "--where", "cluster=1", "--k", 2, "--json"
    ).json
    assert len(drilled["labels"]) == read_result(output_directory)["clusters"][1]["size"]


def test_stop_words_are_read_from_list_or_file(cli, output_directory, tmp_path):
    (tmp_path / "stop.txt").write_text("Parcel\ncourier\n")
    cli(
        "cluster",
        "tickets.csv",
        "--k=3",
        "--encoder=none",
        "--stop-words=stop.txt,tax",
        "--out=again",
    )
    removed_words = set(load(output_directory).vocabulary.words) - set(
        load(tmp_path / "again").vocabulary.words
    )
    assert removed_words == {"parcel", "courier", "tax"}


def test_report_renders_in_browser_and_escapes_text(output_directory, open_report):
    page = open_report(output_directory / "report.html")
    assert page.locator(".card").count() == 3
    assert page.locator(".chart svg.marks").count() == page.locator(".chart").count() >= 6
    page.fill("#search", "onerror")
    assert page.locator("#list .text").all_inner_texts() == [HTML_INJECTION]
    page.click("[data-show='cluster:1']")
    size = read_result(output_directory)["clusters"][1]["size"]
    assert page.inner_text("#found") == f"{size} of 181 documents."
    narrow = open_report(output_directory / "report.html", width=380)
    assert narrow.evaluate("document.documentElement.scrollWidth") <= 380


def test_examples_run_and_assign_flags_unseen_subpackage(cli, tmp_path, open_report):
    assert cli("cluster", "--example", "--json").json["truth"]["ami"] > 0.6
    assert cli("assign", "--example", "--out", "new").status == 0
    outlier_rates = (
        pl.read_csv(tmp_path / "new/assignments.csv")
        .group_by("subpackage")
        .agg(pl.mean("like_none"))
    )
    rates = dict(outlier_rates.rows())
    del rates["other"]  # The off-topic tickets are like no cluster either.
    assert rates.pop("calendar") > 0.8
    assert max(rates.values()) < 0.2
    page = open_report(tmp_path / "new/report.html")
    page.click("[data-show='likeNone:1']")
    assert "like none" in page.inner_text("#list li")


def test_commands_accept_directory_written_from_python(cli):
    texts = make_tickets()[0]
    result = cluster_documents(texts, 3, encoder="none")
    write_report(result, "python")
    Path("python/names.csv").write_text("cluster,name\n0,One\n2,one\n")
    merged = result.renamed({0: "One", 2: "One"}).labels.tolist()
    assert cli("rename", "python", "--json").json["labels"] == merged
    assert cli("assign", "python", "python/assignments.csv", "--json").json["labels"] == merged


def test_assign_uses_saved_text_columns_or_infers_one(cli, tmp_path):
    texts = make_tickets()[0]
    pl.DataFrame(
        {
            "subject": [text[:40] for text in texts],
            "body": make_tickets(n_topic_words=0, n_noise_words=40)[0],
        }
    ).write_csv("mail.csv")
    fitted = cli(
        "cluster",
        "mail.csv",
        "--text",
        "subject",
        "--text",
        "body",
        "--k",
        3,
        "--json",
        "--out",
        "fit",
    )
    assert cli("assign", "fit", "mail.csv", "--json").json["labels"] == fitted.json["labels"]
    (tmp_path / "lines.txt").write_text("\n".join(texts))
    assert len(cli("assign", "fit", "lines.txt", "--json").json["labels"]) == 180


def test_report_is_under_10_mb_with_long_ids_and_markup(cli):
    texts = [text + " <&> " * 60 for text in make_tickets(2000)[0]] * 4
    ids = [f"{index}{'語' * 75}" for index in range(len(texts))]
    pl.DataFrame({"id": ids, "text": texts}).write_parquet("long.parquet")
    assert cli("cluster", "long.parquet", "--k=3", "--encoder=none", "--out=long").status == 0
    assert Path("long/report.html").stat().st_size < 10_000_000


def test_example_rejects_column_options(cli):
    outcome = cli("cluster", "--example", "--text", "id")
    assert (outcome.status, "has its own --text" in outcome.err) == (2, True)


def test_version_strings_are_not_parsed_as_numbers(cli):
    pl.DataFrame({"version": ["1.1", "1.10"] * 90, "text": make_tickets()[0]}).write_csv("v.csv")
    cli("cluster", "v.csv", "--k=3", "--encoder=none", "--by=version", "--xlsx", "--out=v")
    groups = pl.read_csv("v/breakdown.csv", infer_schema=False)["group"]
    assert set(groups) == set(pl.read_excel("v/assignments.xlsx")["version"]) == {"1.1", "1.10"}


def test_command_does_not_overwrite_its_input(cli, output_directory):
    before = {file: file.read_bytes() for file in output_directory.iterdir()}
    for command in (
        ["assign", output_directory, "tickets.csv", "--out", output_directory],
        ["cluster", output_directory / "assignments.csv", "--text", "body", "--k", 2],
    ):
        outcome = cli(*command, "--overwrite")
        assert (outcome.status, "replace their input" in outcome.err) == (2, True)
    assert {file: file.read_bytes() for file in output_directory.iterdir()} == before


def test_rename_preserves_edited_table_without_overwrite(cli, output_directory):
    (output_directory / "clusters.csv").write_text("my notes")
    assert "has been edited" in cli("rename", output_directory).err
    assert (output_directory / "clusters.csv").read_text() == "my notes"
    assert cli("rename", output_directory, "--overwrite").status == 0
