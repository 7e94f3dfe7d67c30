"""Encoding detection, byte-order marks, control characters and line endings."""

import pytest

from bitsift import InputError, read_corpus
from bitsift.readers.core import source
from bitsift.readers.core.decoding import read_text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("the café didn’t open", "cp1252"),
        ("Temp °C;Leitfähigkeit µS/cm", "latin-1"),
        ("Temp °C", "cp1252"),
        ("Date,Temp °C,Cond ± 2", "cp1252"),
        ("Дата;Температура воды", "cp1251"),
        ("Data;Wilgotność względna", "cp1250"),
        ("日付,気温,湿度", "cp932"),
        ("日付,気温,湿度", "iso-2022-jp"),
        ("date,depth in metres", "utf-16"),
        ("date,depth in metres", "utf-16-le"),
    ],
)
def test_encoding_is_detected_and_reported(write_file, text, encoding):
    decoded, notes = read_text(write_file(f"{text}\r\n".encode(encoding)))
    assert decoded == text + "\n"
    assert "--encoding" in notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[31mdisk is full\x1b[0m\n",
        "\x1b[31mcafé\x1b[0m\n",
        "page 1\fpage 2\n",
        "a,b\n1,2\n\x1a",
    ],
)
def test_text_with_control_characters_is_not_classified_as_binary(write_file, text):
    assert read_text(write_file(text)) == (text, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_byte_order_mark_is_removed(write_file, encoding):
    assert read_text(write_file('"a",é\n'.encode(encoding)))[0] == '"a",é\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_explicit_encoding_removes_only_leading_byte_order_mark(write_file, monkeypatch, encoding):
    monkeypatch.setattr(source, "_BLOCK_BYTES", 101)
    text = "a,b\n" + "\ufeff1,2\n" * 100
    path = write_file(f"\ufeff{text}".encode(encoding))
    assert read_text(path, encoding=encoding) == (text, [])


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_file_with_only_byte_order_mark_is_empty(read_content, encoding):
    with pytest.raises(InputError, match="empty"):
        read_content("\ufeff", encoding=encoding)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('"a","b"\n1,2\n', "a.csv"),
        ('{"a": 1, "b": 2}\n', "a.jsonl"),
        ('[{"a": 1, "b": 2}]', "a.json"),
    ],
)
@pytest.mark.parametrize("encoding", [None, "utf-8", "UTF8", "utf-8-sig"])
def test_table_with_byte_order_mark_is_read(read_content, content, name, encoding):
    table = read_content("\ufeff" + content, name, encoding=encoding)
    assert table.frame.to_dicts() == [{"a": 1, "b": 2}]


@pytest.mark.parametrize("header", ["depth\n", ""])
@pytest.mark.parametrize(
    ("lines", "expected"), [("1.5\n2.5\n3.5\n", [1.5, 2.5, 3.5]), ("1\n\n3\n4\n", [1, None, 3, 4])]
)
def test_doubled_carriage_returns_add_no_missing_values(read_content, header, lines, expected):
    table = read_content((header + lines).replace("\n", "\r\r\n"))
    assert table.frame.to_series().to_list() == expected
    assert "--keep-all" in table.guesses[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_text_is_preserved_across_block_boundaries(write_file, monkeypatch, encoding):
    monkeypatch.setattr(source, "_BLOCK_BYTES", 101)
    text = "the café didn’t open\nplain words\n" * 40
    assert read_text(write_file(text.replace("\n", "\r\n").encode(encoding)))[0] == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("sample_size", range(600, 606))
def test_detection_tolerates_sample_ending_inside_character(
    write_file, monkeypatch, encoding, sample_size
):
    monkeypatch.setattr(source, "_BUFFER_BYTES", sample_size)
    text = "date,today,今日の天気は晴れです\n" * 80
    assert read_text(write_file(text.encode(encoding)))[0] == text


def test_utf8_text_after_ascii_sample_is_decoded(write_file):
    text = "plain words\n" * (source._BUFFER_BYTES // 10) + "the café\n"
    assert read_text(write_file(text)) == (text, [])


def test_code_page_text_after_ascii_sample_requires_encoding(write_file, monkeypatch):
    monkeypatch.setattr(source, "_BUFFER_BYTES", 101)
    text = "plain words\n" * 40 + "the café\n"
    path = write_file(text.encode("cp1252"))
    with pytest.raises(InputError, match=r"cannot be decoded as utf-8.*`encoding`"):
        read_text(path)
    assert read_text(path, encoding="cp1252") == (text, [])


def test_explicit_encoding_overrides_detection(write_file):
    path = write_file("ok\nå\n".encode("cp865"))
    assert read_text(path, encoding="cp865") == ("ok\nå\n", [])
    with pytest.raises(InputError, match=r"cannot be decoded as utf-8.*0x86.*`encoding`"):
        read_text(path, encoding="utf-8")
    with pytest.raises(InputError, match="not a text encoding"):
        read_text(path, encoding="base64")


def test_directory_with_explicit_encoding_skips_undecodable_files(write_file, tmp_path):
    write_file("café".encode("cp1252"), "docs/a.txt")
    write_file(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "docs/b.png")
    corpus = read_corpus(tmp_path / "docs", encoding="cp1252")
    assert corpus.texts.to_list() == ["café"]
    assert corpus.guesses == ("Skipped 1 undecodable file: 'b.png'.",)
    with pytest.raises(InputError, match="unknown encoding: magic"):
        read_corpus(tmp_path / "docs", encoding="magic")
