"""The text of a large input is spilled to a temporary file, with no effect on the results."""

import errno
import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from bitsift import InputError, read_corpus
from bitsift.data import text_store
from tests.documents.corpora import make_tickets

WRITERS = {
    "in.csv": pl.DataFrame.write_csv,
    "in.jsonl": pl.DataFrame.write_ndjson,
    "in.parquet": pl.DataFrame.write_parquet,
}


def lower_spill_thresholds(monkeypatch):
    monkeypatch.setattr(text_store, "SPILL_THRESHOLD_BYTES", 1000)
    monkeypatch.setattr("bitsift.readers.core.source._BLOCK_BYTES", 3000)
    for module in ("data.text_store", "readers.formats.parquet", "readers.formats.directory"):
        monkeypatch.setattr(f"bitsift.{module}.BATCH_BYTES", 2000)


def make_ticket_table():
    texts, truth = make_tickets()
    texts[5], texts[90], texts[170] = None, "=café\nrefund 東京", ""
    titles = [None if index % 7 else f"about {truth[index]}" for index in range(180)]
    return pl.DataFrame({"body": texts, "title": titles, "queue": truth, "n": range(180)})


@pytest.mark.parametrize("name", [*WRITERS, "directory"])
def test_output_is_identical_with_and_without_spilling(cli, tmp_path, monkeypatch, name):
    options = "--text", "title", "--text", "body", "--truth", "queue"
    if name == "directory":
        (tmp_path / name).mkdir()
        options = ()
        for index, text in enumerate(make_ticket_table()["body"].fill_null("")):
            (tmp_path / name / f"{index:03}.txt").write_text(text, encoding="utf-8")
    else:
        WRITERS[name](make_ticket_table(), tmp_path / name)
    options += ("--encoder", "auto" if name == "in.csv" else "none")
    assert cli("cluster", name, "--k", 3, *options, "--out", "in_memory").status == 0
    lower_spill_thresholds(monkeypatch)
    corpus = read_corpus(tmp_path / name, text=None if name == "directory" else "body")
    assert len(corpus) > 170
    assert len(text_store._mappings)
    assert cli("cluster", name, "--k", 3, *options, "--out", "spilled").status == 0
    assert cli("rename", "spilled", "--out", "renamed").status == 0
    for file in ("assignments.csv", "result.json", "report.html"):
        expected = (tmp_path / "in_memory" / file).read_bytes()
        assert (tmp_path / "spilled" / file).read_bytes() == expected
        assert (tmp_path / "renamed" / file).read_bytes() == expected


def test_gather_matches_polars_and_file_is_released_with_columns(monkeypatch):
    lower_spill_thresholds(monkeypatch)
    n_mappings, frame = len(text_store._mappings), make_ticket_table()
    column = pl.concat(text_store.spill_frames(frame.iter_slices(17)), rechunk=False)["body"]
    assert len(text_store._mappings) == n_mappings + 1
    for size in (0, 1, 400):
        rows = np.random.default_rng(size).integers(180, size=size)
        assert (
            text_store.gather_cells(column, rows).to_list() == frame["body"].gather(rows).to_list()
        )
    del column
    assert len(text_store._mappings) <= n_mappings


def test_full_disk_error_names_remedy(monkeypatch):
    class FullDiskFile(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    lower_spill_thresholds(monkeypatch)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: FullDiskFile())
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        text_store.spill_frames(make_ticket_table().iter_slices(17))


PEAK_MEMORY_SCRIPT = """
import sys
from bitsift.data import text_store
from bitsift.documents.features import term_selection
from bitsift.documents.features import vocabulary
from bitsift.cli.app import run_command_line
text_store.HELD_BYTES = text_store.BATCH_BYTES = 4_000_000
term_selection.BATCH_BYTES = vocabulary.BATCH_BYTES = 4_000_000
options = "--k=3", "--encoder=none", "--quiet", "--jobs=1"
assert run_command_line(["cluster", sys.argv[1], *options]) == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")
def test_peak_memory_grows_less_than_half_as_fast_as_text(tmp_path):
    texts = pl.Series(make_tickets(n_per_topic=3000)[0])

    def measure_peak_megabytes(n_repeats):
        long_texts = texts.repeat_by(n_repeats).list.join(" ")
        long_texts.to_frame("text").write_csv(tmp_path / "in.csv")
        command = sys.executable, "-c", PEAK_MEMORY_SCRIPT, "in.csv"
        return int(subprocess.check_output(command, cwd=tmp_path)) / 1000

    measure_peak_megabytes(1)  # Warm the kernel cache, since compilation uses memory too.
    added_megabytes = 250 * texts.str.len_bytes().sum() / 1e6
    assert added_megabytes > 180
    assert measure_peak_megabytes(300) - measure_peak_megabytes(50) < added_megabytes / 2
