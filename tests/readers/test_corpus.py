"""Documents from directories, line-based files and tables."""

import csv
import gzip
import io
import json
from datetime import datetime
from email.message import EmailMessage
from email.policy import SMTP

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import InputError, read_corpus

TEXTS = [
    "# not a comment, but a complaint",
    'She said "no", twice;\nthen she left',
    "NA",
    "None",
    "123",
    "=1+1",
    "the bill was late again",
    "Total",
]
IDS = [f"{i:03}" for i in range(7, 15)]


def format_csv(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize(
    "file_format", ["csv", "tsv", "semicolons", "jsonl.gz", "json", "parquet", "xlsx"]
)
def test_documents_and_ids_round_trip(write_file, write_workbook, file_format):
    rows = [("id", "note"), *zip(IDS, TEXTS, strict=True)]
    frame = pl.DataFrame({"id": IDS, "note": TEXTS})
    path = write_file(b"", f"docs.{file_format}")
    if file_format in ("parquet", "xlsx"):
        (frame.write_parquet if file_format == "parquet" else frame.write_excel)(path)
    elif file_format == "jsonl.gz":
        path.write_bytes(gzip.compress(frame.write_ndjson().encode()))
    elif file_format == "json":
        path.write_text(json.dumps(frame.to_dicts(), indent=1))
    else:
        path = write_file(
            format_csv(rows, delimiter={"csv": ",", "tsv": "\t"}.get(file_format, ";")), path.name
        )
    corpus = read_corpus(path)
    assert (corpus.ids.to_list(), corpus.texts.to_list()) == (IDS, TEXTS)


SENTENCES = ["Well, it broke", "#fail, again", "Late, as ever", "Fine, thanks", "Slow, but good"]


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("", "a.txt"),
        ("text\n", "a.csv"),
        ("Q1\n", "a.csv"),
        ("Survey 2024\n\nComments\n", "a.csv"),
        ("What did you think of it?\n", "a.csv"),
        ("What, if anything, went wrong?\n", "a.csv"),
    ],
)
def test_sentences_with_commas_are_not_split(write_file, header, name):
    assert read_corpus(write_file(header + "\n".join(SENTENCES), name)).texts.to_list() == SENTENCES


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        (
            "My card was refused today.\nNo, it was not\n",
            "a.csv",
            ["My card was refused today.", "No, it was not"],
        ),
        (
            "bad, very bad\nslow, late\nfine, thanks a lot to all\n",
            "a.csv",
            ["bad, very bad", "slow, late", "fine, thanks a lot to all"],
        ),
        ('"Hello," he said\n"open\nshut"\n', "a.txt", ['"Hello," he said', '"open', 'shut"']),
        (
            "ham\tsee you at six\nspam\twin a prize\nham\ton my way\n",
            "a.txt",
            ["see you at six", "win a prize", "on my way"],
        ),
        (
            "id,text\n1,late, again\n2,all is well here\n",
            "a.csv",
            ["late, again", "all is well here"],
        ),
        ("id,text\n1,\n2,all is well\n3,\n", "a.csv", ["", "all is well", ""]),
        (
            "text,stars\n#sad day,\ngood one,5\nthe end,\n",
            "a.csv",
            ["#sad day", "good one", "the end"],
        ),
        (
            "id,text\nA1,first one\n2,second one\n3,third one\nB4,last one\n",
            "a.csv",
            ["first one", "second one", "third one", "last one"],
        ),
        ('text\ngood\n""\nbad\n', "a.csv", ["good", "", "bad"]),
        ("text\n1\nfine\n2\n3\n4\nok\n", "a.csv", ["1", "fine", "2", "3", "4", "ok"]),
        ("编号,内容\n1,今天天气很好\n2,服务太差了\n", "a.csv", ["今天天气很好", "服务太差了"]),
        ('{"text": 1}\n{"text": "a b"}\n{"text": null}\n{}\n', "a.jsonl", ["1", "a b", "", ""]),
        ('{"text": "cut \\ud83d"}\n', "a.json", ["cut ?"]),
        ('"one doc"\n"another"\n', "a.jsonl", ["one doc", "another"]),
        ("\x1b[31mred\x1b[0m é\nblue\n", "a.txt", ["\x1b[31mred\x1b[0m é", "blue"]),
    ],
)
def test_documents_are_neither_dropped_nor_truncated(write_file, content, name, expected):
    assert read_corpus(write_file(content, name)).texts.to_list() == expected


@pytest.mark.parametrize("header", [[], [("blob", "group")]])
@pytest.mark.parametrize("separator", ",;\t")
def test_separator_is_detected_with_long_quoted_documents(write_file, header, separator):
    texts = [f"Dear team {i},\n" + 'one, "two"; three\n' * 900 + "Bye" for i in range(30)]
    content = format_csv([*header, *((text, "mail") for text in texts)], delimiter=separator)
    assert read_corpus(write_file(content)).texts.to_list() == texts


def test_blank_lines_are_reported_and_line_numbers_become_ids(write_file):
    corpus = read_corpus(write_file("one\n\nthree\n\n", "a.txt"))
    assert (corpus.texts.to_list(), corpus.ids.to_list()) == (["one", "three"], ["1", "3"])
    assert "1 blank line" in corpus.guesses[0]


TICKETS = (
    "Ticket ID,opened,team,subject,body\n"
    "01,01/02/2024,cards,card lost in town,I lost it on a bus\n"
    "02,03/04/2024,loans,rate is far too high,Please lower it for me\n"
)


def test_ambiguous_text_column_error_lists_candidates(write_file):
    with pytest.raises(InputError, match=r"'subject' and 'body'.*`text`"):
        read_corpus(write_file(TICKETS))
    with pytest.raises(InputError, match=r"no obvious column of text.*`text`"):
        read_corpus(write_file("id,label,text\n1,a,\n2,b,\n"))


def test_named_text_columns_are_concatenated(write_file):
    corpus = read_corpus(write_file(TICKETS), text=["Subject", " body"], truth="TEAM")
    assert corpus.texts[0] == "card lost in town\nI lost it on a bus"
    assert (corpus.ids.to_list(), corpus.truth.to_list()) == (["01", "02"], ["cards", "loans"])


def test_ambiguous_date_column_raises_only_if_used(write_file):
    path = write_file(TICKETS)
    assert read_corpus(path, text="body").typed_columns["opened"][0] == "01/02/2024"
    with pytest.raises(InputError, match="date_order"):
        read_corpus(path, text="body", use="opened")
    corpus = read_corpus(path, text="body", use="opened", date_order="dmy")
    assert corpus.typed_columns["opened"][0] == datetime(2024, 2, 1)
    assert corpus.columns["opened"][0] == "01/02/2024"


def test_directory_is_read_recursively_and_skipped_files_are_reported(write_file, tmp_path):
    files = {
        "b/deep/two.txt": "the café didn’t open".encode("cp1252"),
        "a/one": "naïve\r\ntext".encode("utf-16"),
        "top.txt.gz": gzip.compress(b"packed"),
        "a/empty.txt": b"",
        "a/blank.txt": b" \n",
        "a/.hidden": b"x",
        ".git/config": b"x",
        "a/photo.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
        "a/paper.pdf": b"%PDF-1.4 plain enough",
    }
    for name, content in files.items():
        write_file(content, f"docs/{name}")
    (tmp_path / "docs/b/loop").symlink_to(tmp_path / "docs")
    corpus = read_corpus(tmp_path / "docs", truth="folder")
    assert corpus.ids.to_list() == ["a/one", "b/deep/two.txt", "top.txt.gz"]
    assert corpus.texts.to_list() == ["naïve\ntext", "the café didn’t open", "packed"]
    assert corpus.truth.to_list() == ["a", "b/deep", "."]
    for expected_note in (
        "2 empty files",
        "2 binary files",
        "1 hidden file",
        "1 hidden folder",
        "1252",
    ):
        assert expected_note in " ".join(corpus.guesses)


def test_directory_without_text_files_raises_with_skip_counts(write_file, tmp_path):
    write_file(b"", "docs/a.txt")
    with pytest.raises(InputError, match=r"no text files.*1 empty file"):
        read_corpus(tmp_path / "docs")


DOCUMENTS = st.text("ab 12#,;\t\"'\n|é.", min_size=1, max_size=30).map(str.strip).filter(bool)


@given(
    st.lists(DOCUMENTS, min_size=1, max_size=15),
    st.sampled_from([0, 1, 2]),
    st.sampled_from(",;\t"),
)
def test_arbitrary_documents_round_trip_through_csv(
    tmp_path_factory, texts, column_layout, separator
):
    # No document can contain the next id: in TSV, that is identical to a row with a stray quote.
    rows = [("id", "text"), *enumerate(texts, start=30)]
    rows = [(row, row[::-1], row[1:])[column_layout] for row in rows]
    path = tmp_path_factory.getbasetemp() / "docs.csv"
    path.write_bytes(format_csv(rows, delimiter=separator).encode())
    assert read_corpus(path).texts.to_list() == texts


@pytest.mark.parametrize("text", ["a\nb\tc", "a\tb\nc", "Prices:\n10\tapples\n12\tpears"])
@pytest.mark.parametrize("column_order", [1, -1])
def test_quoted_multiline_tsv_field_with_tabs_is_one_document(write_file, text, column_order):
    texts = ["first note", text, "last note"]
    rows = [row[::column_order] for row in [("id", "text"), *enumerate(texts)]]
    path = write_file(format_csv(rows, delimiter="\t"), "docs.tsv")
    assert read_corpus(path).texts.to_list() == texts


@pytest.mark.parametrize(
    ("keys", "last_text"),
    [("1 2 3 4", "end"), ("7 0.5 3 9", "end"), ("pos neg pos neg", "end"), ("a b c d", '5" pipe')],
)
def test_paired_stray_quotes_in_plain_tsv_do_not_merge_rows(write_file, keys, last_text):
    texts = ["first note", '"so', 'it goes"', last_text]
    lines = [f"{key}\t{text}\n" for key, text in zip(keys.split(), texts, strict=True)]
    path = write_file("".join(["label\ttext\n", *lines]), "docs.tsv")
    assert read_corpus(path).texts.to_list() == texts


@pytest.mark.parametrize("transfer_encoding", ["base64", "quoted-printable", "8bit"])
def test_email_is_reduced_to_subject_and_body(tmp_path, transfer_encoding):
    email = EmailMessage()
    email["From"], email["Date"] = "a@example.org", "Tue, 2 Jan 2024 10:00:00 +0000"
    email["Subject"] = "Grüße"
    email.set_content("Die Tür klemmt.", cte=transfer_encoding)
    email.add_alternative("<p>Die Tür klemmt.</p>", subtype="html")
    email.add_attachment(b"\x89PNG" * 50, maintype="image", subtype="png")
    (tmp_path / "1.eml").write_bytes(email.as_bytes(policy=SMTP))
    (tmp_path / "2.txt").write_text("Name: Ada\nFrom: York\nJob: poet\n\nA form.")
    texts = read_corpus(tmp_path).texts
    assert (texts[0], texts[1][:9]) == ("Grüße\nDie Tür klemmt.", "Name: Ada")


def test_log_with_ansi_colour_codes_is_read_as_text(tmp_path):
    (tmp_path / "log.txt").write_text("\x1b[31mdisk is full\x1b[0m\n\x1b[32mall is well\x1b[0m\n")
    assert len(read_corpus(tmp_path / "log.txt")) == 2
