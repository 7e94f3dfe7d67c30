"""Input text cannot inject terminal escape sequences, spreadsheet formulas or HTML."""

import csv
import random

import pytest

FORMULA = "=1+cmd"
PAYLOADS = [FORMULA, "@SUM(A1)", "\x1b[2J[bold]x[/nope]", "</script><img src=x onerror=alert(1)>"]


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def write_documents(path):
    rng = random.Random(0)
    topics = ["card bill fee refund charge bank", "crash login screen error button page"]
    texts = (" ".join(rng.choices(topics[i % 2].split(), k=8)) for i in range(40))
    rows = [
        (f"{PAYLOADS[i % 4]}{i}", f"{PAYLOADS[i % 4]} {text}", PAYLOADS[i % 4])
        for i, text in enumerate(texts)
    ]
    write_rows(path, [("id", "text", FORMULA), *rows])


def write_series(path):
    rng = random.Random(0)
    values = [rng.gauss(9 * rng.randrange(2), 1) for _ in range(203)]
    write_rows(
        path, [PAYLOADS, *([f"{value:.4f}" for value in values[i : i + 4]] for i in range(200))]
    )


def write_trees(path):
    path.write_text(f"({FORMULA} (@a \x1b[2J) (</script><img> -b))\n(+c (@a x) (@a y))\n" * 20)


@pytest.mark.parametrize(
    ("command", "write_input", "options"),
    [
        ("cluster", write_documents, ["--k=2", f"--truth={FORMULA}"]),
        ("topics", write_documents, ["--k=2"]),
        ("choose-k", write_series, ["--max-k=2"]),
        ("drivers", write_series, ["--max-lag=1"]),
        ("patterns", write_series, []),
        ("trees", write_trees, ["--resamples=20"]),
        ("inspect", write_series, []),
        ("inspect", write_documents, []),
    ],
)
def test_input_text_is_escaped_in_all_outputs(
    cli, tmp_path, open_report, command, write_input, options
):
    path = tmp_path / ("\x1b[31m<img>" + (".txt" if write_input is write_trees else ".csv"))
    write_input(path)
    result = cli(command, path, *options, "--out=out", "--jobs=1")
    assert result.status == 0, result.err
    assert "\x1b" not in result.out + result.err
    tables = list((tmp_path / "out").glob("*.csv"))
    assert tables
    for table in tables:
        with table.open(encoding="utf-8-sig", newline="") as file:
            for cell in (cell for row in csv.reader(file) for cell in row):
                if cell.startswith(("=", "+", "-", "@")):
                    float(cell)  # Only a number may start with a formula character.
    assert open_report(tmp_path / "out/report.html").locator("img").count() == 0


def test_error_message_escapes_control_characters(cli):
    result = cli("inspect", "\x1b[2Jabsent")
    assert r"\x1b[2Jabsent does not exist" in result.err
