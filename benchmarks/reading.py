"""Reading: correctness on irregular files, and time and memory against pandas and Polars.

python -m benchmarks.reading [quality | speed | memory]
"""

import gzip
import sys
import tempfile
import warnings
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import get_data_path, print_table, run_parts, time_call, time_process
from bitsift import read_corpus, read_table

#: The expected row count of each public file, and one of its numeric columns.
PUBLIC_TABLES = {
    "air_quality.csv": (9357, "T"),
    "air_quality.xlsx": (9357, "T"),
    "buoy.txt": (6490, "WVHT"),
    "campbell.txt": (1151, "TemperatureIce3m_Avg"),
    "hobo_creek.csv": (2976, "Abs Pres, psi (LGR S/N: 10246242)"),
    "hobo_room.csv": (3001, "RH, %()"),
    "mesocosm.csv": (803, "Protozoa"),
    "nitrate.csv": (7, "Nitrate"),
    "usgs.txt": (598, "03_00010"),
}


def read_with_pandas(path):
    if path.suffix == ".xlsx":
        return pd.read_excel(path, engine="calamine")
    return pd.read_csv(path, sep=None, engine="python")


def read_with_polars(path):
    if path.suffix == ".xlsx":
        return pl.read_excel(path)
    return pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)


def check_reader(reader, path, n_rows, column):
    """Return "yes" if the row count is correct, and `column` is numeric without sentinels."""
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = reader(path)
        values = frame[column].to_numpy()
    except ImportError:
        return "not installed"
    except Exception:
        return "no"
    is_valid = values.dtype.kind in "if" and np.nanmin(values) > -100
    return "yes" if len(frame) == n_rows and is_valid else "no"


def measure_quality():
    readers = {"bitsift": lambda path: read_table(path).frame, "pandas": read_with_pandas}
    readers["Polars"] = read_with_polars
    print_table(
        [
            {"file": name}
            | {
                key: check_reader(reader, get_data_path(f"tables/{name}"), *expected)
                for key, reader in readers.items()
            }
            for name, expected in PUBLIC_TABLES.items()
        ]
    )


def generate_logger_frame(n_rows, n_columns):
    values = np.random.default_rng(0).normal(20, 5, (n_rows, n_columns)).round(2)
    start = datetime(2015, 1, 1)
    times = pl.datetime_range(start, start + timedelta(minutes=n_rows - 1), "1m", eager=True)
    return pl.DataFrame(values).insert_column(0, times.alias("time"))


def generate_documents_frame(n_documents):
    rng = np.random.default_rng(0)
    words = np.array(
        ["".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 9))) for _ in range(5000)]
    )
    fragments = pl.Series([" ".join(rng.choice(words, 50)) for _ in range(2000)])
    first, second = (fragments.gather(rng.integers(2000, size=n_documents)) for _ in range(2))
    return pl.DataFrame({"id": np.arange(n_documents), "text": first + ", " + second})


def iter_speed_cases(directory):
    """Yield a name, bitsift's reader, a file, and fully configured Polars and pandas readers."""
    for name, shape in [
        ("1,000 x 10", (1000, 10)),
        ("500,000 x 10", (500_000, 10)),
        ("1,000 x 2,000", (1000, 2000)),
    ]:
        path = directory / "clean.csv"
        generate_logger_frame(*shape).write_csv(path, datetime_format="%F %T")
        yield (
            f"clean CSV, {name}",
            read_table,
            path,
            lambda path: pl.read_csv(path, try_parse_dates=True),
            lambda path: pd.read_csv(path, parse_dates=["time"]),
        )
    path, datetime_format = directory / "european.csv", "%d/%m/%Y %H:%M"
    generate_logger_frame(500_000, 10).write_csv(
        path, separator=";", decimal_comma=True, datetime_format=datetime_format
    )
    yield (
        "decimal commas and day first, 500,000 x 10",
        read_table,
        path,
        lambda path: pl.read_csv(path, separator=";", decimal_comma=True).with_columns(
            pl.col("time").str.to_datetime(datetime_format)
        ),
        lambda path: pd.read_csv(
            path, sep=";", decimal=",", parse_dates=["time"], date_format=datetime_format
        ),
    )
    generate_documents_frame(100_000).write_csv(path := directory / "documents.csv")
    yield "100,000 quoted documents", read_corpus, path, pl.read_csv, pd.read_csv
    yield (
        "newsgroups.jsonl.gz",
        read_corpus,
        get_data_path("documents/newsgroups.jsonl.gz"),
        lambda path: pl.read_ndjson(gzip.decompress(path.read_bytes())),
        lambda path: pd.read_json(path, lines=True),
    )


def measure_speed():
    """Report the best wall time of three runs. Polars and pandas get explicit options."""
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for name, bitsift_reader, path, *baselines in iter_speed_cases(Path(directory)):
            bitsift_seconds, polars, pandas = (
                time_call(reader, path, repeats=3)[0] for reader in (bitsift_reader, *baselines)
            )
            ratios = {
                "/ Polars": f"{bitsift_seconds / polars:.1f}",
                "/ pandas": f"{bitsift_seconds / pandas:.1f}",
            }
            rows.append({"input": name, "seconds": f"{bitsift_seconds:.2g}", **ratios})
    print_table(rows)


def measure_memory():
    """Read a million documents of 100 words in a subprocess."""
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        batch = generate_documents_frame(50_000)
        for suffix, text in [
            ("jsonl", batch.write_ndjson()),
            ("csv", batch.write_csv(include_header=False)),
            ("txt", "\n".join(batch["text"]) + "\n"),
        ]:
            path = Path(directory) / f"million.{suffix}"
            with path.open("w") as file:
                file.writelines(["id,text\n" * (suffix == "csv"), *[text] * 20])
            script = "import sys, bitsift; assert len(bitsift.read_corpus(sys.argv[1])) == 10**6"
            seconds, peak = time_process(sys.executable, "-c", script, path)
            size = path.stat().st_size / 2**20
            rows.append(
                {
                    "format": suffix,
                    "file MB": round(size),
                    "seconds": f"{seconds:.1f}",
                    "peak MB": round(peak),
                }
            )
            path.unlink()
    print_table(rows)


if __name__ == "__main__":
    run_parts(quality=measure_quality, speed=measure_speed, memory=measure_memory)
