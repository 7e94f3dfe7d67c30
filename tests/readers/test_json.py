"""Tables inside JSON, and nested values in JSON and Parquet."""

import json

import polars as pl
import pytest

from bitsift import InputError, read_corpus, read_table

ROWS = [[n, n + 0.5] for n in range(10, 16)]
RECORDS = [{"a": a, "b": b} for a, b in ROWS]
COLUMNS = {"a": [a for a, _ in ROWS], "b": [b for _, b in ROWS]}


@pytest.mark.parametrize(
    "value",
    [
        {"took": 3, "hits": {"total": 6, "hits": RECORDS}},
        {"users": [{"a": 1}], "errors": [], "tickets": RECORDS},
        {"units": {"a": "m", "b": "s"}, "hourly": COLUMNS},
        {"columns": ["a", "b"], "index": list(range(6)), "data": ROWS},
        {"columns": ["a", "b"], "index": list("uvwxyz"), "data": ROWS},
        [["a", "b"], *ROWS],
        dict(zip("uvwxyz", RECORDS, strict=True)),
        {name: dict(enumerate(column, start=1990)) for name, column in COLUMNS.items()},
    ],
)
def test_table_is_extracted_from_wrapper_object(read_content, value):
    assert read_content(json.dumps(value), "in.json").frame.select("a", "b").to_dicts() == RECORDS


def test_similar_sized_arrays_require_sheet(read_content):
    text = json.dumps({"inlet": RECORDS, "outlet": RECORDS[:4]})
    with pytest.raises(InputError, match=r"'inlet' and 'outlet'.*`sheet`"):
        read_content(text, "in.json")
    assert len(read_content(text, "in.json", sheet="outlet").frame) == 4


def test_keyed_documents_and_token_arrays_are_read(write_file):
    texts = {f"d{n}": f"ticket number {n}" for n in range(6)}
    corpus = read_corpus(write_file(json.dumps(texts), "keys.json"))
    assert dict(zip(corpus.ids, corpus.texts, strict=True)) == texts
    words = read_corpus(write_file('[["red", "fox"], ["old", "dog"]]', "words.json"))
    assert words.texts.to_list() == ["red, fox", "old, dog"]


@pytest.mark.parametrize("file_format", ["json", "ndjson", "parquet"])
def test_array_of_objects_gives_one_column_per_key(tmp_path, file_format):
    turns = [[{"who": "Ann", "say": "hi"}, {"who": "Bo", "say": None}], [{"who": "Cy", "say": "x"}]]
    frame = pl.DataFrame({"turns": turns, "tags": [[], ["a", "b"]]})
    getattr(frame, f"write_{file_format}")(path := tmp_path / f"in.{file_format}")
    assert read_table(path).frame.to_dict(as_series=False) == {
        "turns.who": ["Ann, Bo", "Cy"],
        "turns.say": ["hi", "x"],
        "tags": [None, "a, b"],
    }
