"""Corpora that are read in several blocks and spilled to a temporary file."""

import gzip
import json

import polars as pl
import pytest

from bitsift import read_corpus
from bitsift.data import text_store

N_DOCUMENTS = 400
TEXTS = [f'Ticket {n}: the "printer" is down, {"again " * (n % 9)}東京' for n in range(N_DOCUMENTS)]
TEXTS[7], TEXTS[150], TEXTS[399] = "NA", "# not a comment", "two\nlines"


def build_irregular_csv():
    frame = pl.DataFrame({"id": [f"{n:05}" for n in range(N_DOCUMENTS)], "text": TEXTS})
    frame = frame.with_columns(day=pl.format("{}/03/2024", pl.int_range(N_DOCUMENTS) // 20 + 1))
    first, second = frame[:200].write_csv(), frame[200:].write_csv()
    irregular_rows = '99998, a 5" pipe ,1/03/2024\n\n99999,short row\n'
    return f"Export of tickets\n\n{first}{irregular_rows}{second}\nTotal,,400\n".replace(
        "\n", "\r\n"
    )


def build_mixed_schema_jsonl():
    records = [{"id": n if n < 300 else f"T{n}", "text": text} for n, text in enumerate(TEXTS)]
    records[0] |= {"user": None, "score": None}
    records[250] |= {"user": {"name": "Ann"}, "tags": ["a", "b"], "score": 3}
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "name", ["in.csv", "in.csv.gz", "wide.csv", "in.jsonl", "in.txt", "in.parquet", "directory"]
)
def test_spilled_corpus_equals_in_memory_corpus(write_file, tmp_path, monkeypatch, name):
    if name == "directory":
        for n, text in enumerate(TEXTS):
            write_file(text * (n != 30), f"directory/{n % 3}/{n}.txt")
    elif name == "in.parquet":
        frame = pl.DataFrame({"text": [None, *TEXTS], "tags": [["a", "b"], *[[]] * N_DOCUMENTS]})
        frame.write_parquet(tmp_path / name, row_group_size=70)
    else:
        contents = {
            "in.csv": build_irregular_csv(),
            "in.csv.gz": gzip.compress(build_irregular_csv().encode()),
            "wide.csv": build_irregular_csv().encode("utf-16"),
            "in.jsonl": build_mixed_schema_jsonl(),
            "in.txt": "\n".join([*TEXTS[:99], "", *TEXTS[99:]]),
        }
        write_file(contents[name], name)
    in_memory = read_corpus(tmp_path / name)
    monkeypatch.setattr(text_store, "SPILL_THRESHOLD_BYTES", 1000)
    monkeypatch.setattr("bitsift.readers.core.source._BLOCK_BYTES", 3001)
    for module in ("data.text_store", "readers.formats.parquet", "readers.formats.directory"):
        monkeypatch.setattr(f"bitsift.{module}.BATCH_BYTES", 2000)
    existing_mappings = set(text_store._mappings)
    spilled = read_corpus(tmp_path / name)
    assert set(text_store._mappings) - existing_mappings
    assert len(spilled) >= N_DOCUMENTS - 1
    assert spilled.guesses == in_memory.guesses
    assert spilled.texts.to_list() == in_memory.texts.to_list()
    assert spilled.ids is in_memory.ids is None or spilled.ids.to_list() == in_memory.ids.to_list()
    assert spilled.typed_columns.to_dicts() == in_memory.typed_columns.to_dicts()
