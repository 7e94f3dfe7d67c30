"""File inputs of ``bitsift patterns``."""

import gzip

import pandas as pd
import pytest

from bitsift import (
    InputError,
    measure_patterns,
    read_sequences,
)
from tests.cvm.oracles import (
    SENTENCE,
)
from tests.cvm.samples import BITS, EXPECTED_Z, format_bits, format_table, make_date, wrap_lines

FILES = {
    "plain.txt": wrap_lines(format_bits("1", "0")).encode(),
    "windows.txt": wrap_lines(format_bits("H", "T")).replace("\n", "\r\n").encode("utf-16"),
    "spaced.txt": wrap_lines(format_bits("1", "0", " ")).encode(),
    "column.txt": format_bits("H", "T", "\n").encode(),
    "numbers.txt": format_bits("2.5", "-1", "\n").encode(),
    "headed.txt": f"state\n{format_bits('up', 'down', chr(10))}".encode(),
    "row.txt": format_bits("2.5", "1", ", ").encode(),
    "row.csv": format_bits("1", "0", ",").encode(),
    "bare.csv": format_bits("H", "T", "\n").encode(),
    "prose.txt": wrap_lines(
        "".join("ktséoa"[3 * (1 - bit) + i % 3] for i, bit in enumerate(BITS))
    ).encode(),
    "gene.fa.gz": gzip.compress(f";note\n>g1 a gene\n{wrap_lines(format_bits('g', 'T'))}".encode()),
    "gene.txt": f"\ufeff\r>g1\r{wrap_lines(format_bits('A', 'C'))}".replace("\n", "\r").encode(),
    "counted.csv": format_table("n,value", lambda i, bit: f"{i},{bit}").encode(),
    "german.csv": format_table(
        "Pegel 7\n\nTag;Tiefe", lambda i, bit: f"{make_date(i)};{bit},5"
    ).encode(),
    "newest_first.csv": format_table(
        "day,v", lambda i, _: f"{make_date(239 - i)},{BITS[239 - i]}"
    ).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_result_is_independent_of_file_format(cli, tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    (row,) = cli("patterns", name, "--json").json["sequences"]
    assert (row["n"], tuple(row["z"])) == (240, EXPECTED_Z)


@pytest.mark.parametrize(
    "content",
    [
        wrap_lines(format_bits("#", "."), 20),
        wrap_lines(format_bits("1,", "0,"), 40).replace(",\n", "\r\n"),
        wrap_lines(format_bits("2.5 ", "1.0 "), 80),
        wrap_lines(format_bits("1;", "0;"), 40) + ";;;;\n",
        pd.DataFrame(BITS.reshape(12, 20)).add_prefix("c").to_csv(),
        pd.DataFrame(BITS.reshape(12, 20)).to_csv(),
    ],
)
def test_grid_result_is_independent_of_file_format(cli, tmp_path, content):
    (tmp_path / "grid.csv").write_text(content)
    (row,) = cli("patterns", "grid.csv", "--grid", "--json").json["sequences"]
    assert (row["n"], tuple(row["z"])) == (240, measure_patterns(BITS.reshape(12, 20), grid=True).z)


def test_missing_time_step_breaks_chain(cli, tmp_path):
    (tmp_path / "a.csv").write_text(
        format_table("day,v", lambda i, bit: f"{make_date(i + (i > 99))},{bit}")
    )
    with_gap = measure_patterns([*BITS[:100], None, *BITS[100:]])
    assert tuple(cli("patterns", "a.csv", "--json").json["sequences"][0]["z"]) == with_gap.z
    assert (
        tuple(cli("patterns", "a.csv", "--json", "--ignore-time").json["sequences"][0]["z"])
        == EXPECTED_Z
    )


def test_exclude_option_drops_column(cli, tmp_path):
    (tmp_path / "a.csv").write_text(format_table("u,v", lambda i, bit: f"{i % 3},{bit}"))
    (row,) = cli("patterns", "a.csv", "--exclude", "U", "--json").json["sequences"]
    assert (row["id"], tuple(row["z"])) == ("v", EXPECTED_Z)
    assert "leaves no column" in cli("patterns", "a.csv", "--exclude", "u,v").err


def test_replicates_require_group_and_are_measured_separately(cli, tmp_path):
    content = format_table(
        "day,site,v", lambda i, bit: f"{make_date(i)},x,{bit}\n{make_date(i)},y,{1 - bit}"
    )
    (tmp_path / "a.csv").write_text(content)
    assert "--group" in cli("patterns", "a.csv").err
    rows = cli("patterns", "a.csv", "--group", "Site", "--json").json["sequences"]
    assert [(row["id"], tuple(row["z"])) for row in rows] == [
        ("x: v", EXPECTED_Z),
        ("y: v", EXPECTED_Z[::-1]),
    ]


def test_documents_are_read_from_table_rows_lines_and_fasta_records(cli, tmp_path):
    def read_lengths(*arguments):
        return [
            (row["id"], row["n"]) for row in cli("patterns", *arguments, "--json").json["sequences"]
        ]

    (tmp_path / "a.csv").write_text(f"id,stars,text\n007,1,{SENTENCE}\n008,2,{SENTENCE} too\n")
    (tmp_path / "a.txt").write_text(f"{SENTENCE}\n\n{SENTENCE} too\n")
    (tmp_path / "a.fasta").write_text(">x one\nACGTNNAC\nGT\n>y\n>z\nAACC\n")
    assert read_lengths("a.csv") == [("007", 30), ("008", 33)]
    assert read_lengths("a.txt") == [("a.txt", 63)]
    assert read_lengths("a.txt", "--lines") == [("1", 30), ("3", 33)]
    assert read_lengths("a.fasta") == [("x", 8), ("y", 0), ("z", 4)]
    (tmp_path / "protein.fa").write_text(">p\nMEEPQSDPSVEPPLSQETFSDLWKLL\n")
    assert "--states" in cli("patterns", "protein.fa").err
    assert read_lengths("protein.fa", "--states", "AVILMFWC") == [("p", 26)]


def test_directory_is_read_as_one_input_per_file(cli, tmp_path):
    def measure_directory(files, *options):
        directory = tmp_path / str(len(list(tmp_path.iterdir())))
        directory.mkdir()
        for name, content in files.items():
            (directory / name).write_text(content)
        rows = cli("patterns", directory, "--json", *options).json["sequences"]
        return [(row["id"], tuple(row["z"])) for row in rows]

    logger_table = format_table("day,u,v", lambda i, bit: f"{make_date(i)},{1 - bit},{bit}")
    tables = {"a.csv": logger_table, "b.txt": logger_table, "README": SENTENCE}
    assert measure_directory(tables)[:2] == [
        ("a.csv: u", EXPECTED_Z[::-1]),
        ("a.csv: v", EXPECTED_Z),
    ]
    assert measure_directory(tables, "--exclude", "u") == [
        ("a.csv: v", EXPECTED_Z),
        ("b.txt: v", EXPECTED_Z),
    ]
    genes = dict.fromkeys(("a.fa", "b.fa"), f">gene of a cat\n{wrap_lines(format_bits('G', 'T'))}")
    assert measure_directory(genes) == [("a.fa: gene", EXPECTED_Z), ("b.fa: gene", EXPECTED_Z)]
    texts = dict.fromkeys(("a.txt", "b.txt"), format_bits("k", "é", " ").replace("k", "t", 9))
    assert measure_directory(texts) == [("a.txt", EXPECTED_Z), ("b.txt", EXPECTED_Z)]
    assert measure_directory(texts, "--lines") == [
        ("a.txt: 1", EXPECTED_Z),
        ("b.txt: 1", EXPECTED_Z),
    ]


def test_inapplicable_options_are_rejected(cli, tmp_path):
    (tmp_path / "a.csv").write_text(wrap_lines(format_bits("1", "0"), 20))
    assert "of one kind" in cli("patterns", "a.csv", "--grid", "--columns", "v").err
    assert "from a file" in cli("patterns", "--string", "ABBA", "--lines").err


def test_fastq_reader_returns_bases_without_quality_scores(tmp_path):
    path = tmp_path / "reads.fastq"
    path.write_text("@r1 lane 1\nACGTAGGA\n+\n@IIHHGGF\n@r2\nGGATCCAT\n+r2\n>>IIAAEE\n")
    expected = measure_patterns({"r1": "ACGTAGGA", "r2": "GGATCCAT"}, encode="dna").sequences
    assert measure_patterns(read_sequences(path)).sequences.equals(expected)
    path.write_text(path.read_text() + "@r3\nACG")
    with pytest.raises(InputError, match="'@r3' lacks"):
        read_sequences(path)
