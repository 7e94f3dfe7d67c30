"""`inspect_file`: a description of the columns of a file, and of the inferences made to read it."""

import re
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import ClassVar, Unpack

import numpy as np
import polars as pl

from bitsift.data.errors import InputError
from bitsift.data.formatting import format_count, quote_value
from bitsift.data.result import NOT_IN_JSON, Result
from bitsift.data.sequences import detect_time_gaps
from bitsift.data.table import Table
from bitsift.data.types import FilePath
from bitsift.readers.core.cells import sample_cells
from bitsift.readers.core.notes import format_as_note
from bitsift.readers.core.options import ColumnNames, ReaderKeywords, ReaderOptions, parse_options
from bitsift.readers.core.source import open_source
from bitsift.readers.corpus import detect_text_column, read_corpus
from bitsift.readers.formats.dispatch import read_raw_table
from bitsift.readers.table import build_table
lazy from bitsift.readers.trees.dispatch import read_trees

_MAX_SUMMARY_COLUMNS = 60
_SECONDS_PER_UNIT = frozendict(day=86_400, hour=3600, minute=60, second=1)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Inspection(Result):
    """The result of `inspect_file`.

    Attributes
    ----------
    source
        The file name.
    n_rows
        The number of data rows, documents or trees.
    time_column
        The name of the time column, or None.
    time_step
        The median step between distinct times, formatted with its unit.
    n_repeated_times
        The number of rows whose time equals that of an earlier row.
    columns
        For each column: ``name``, ``kind`` (number, datetime or text), ``unit``, ``n_missing``,
        ``n_distinct``, and its range or some examples as ``values``.
    guesses
        One sentence per inference, with the option that overrides it.
    frame
        The parsed table.
    """

    kind: ClassVar[str] = "inspect"
    null_reasons: ClassVar[dict[str, str]] = dict.fromkeys(
        ("time_column", "time_step", "n_repeated_times"), "No time, or only one, was found."
    )

    source: str
    n_rows: int
    time_column: str | None
    time_step: str | None
    n_repeated_times: int | None
    columns: pl.DataFrame
    guesses: tuple[str, ...]
    frame: pl.DataFrame = field(metadata=NOT_IN_JSON)

    def describe_time(self) -> str:
        """Describe the time column.

        Returns
        -------
        str
            Its name, range, step, direction, duplicates and gaps.
        """
        if self.time_column is None:
            return "No time column was found; name one with --time if there is one."
        times = self.frame[self.time_column].drop_nulls()
        clauses = [f"The time is {quote_value(self.time_column)}, from {_format_values(times)}"]
        if self.time_step:
            clauses.append(f"usually {self.time_step} apart")
        if len(times) > 1 and times[0] > times[-1]:
            clauses.append("newest first")
        description = ", ".join(clauses) + "."
        if n_duplicates := self.n_repeated_times:
            description += f" A time is repeated on {format_count(n_duplicates, 'row')}"
            hint = "; if these are replicates, give the analysis their column as its group."
            description += hint if 5 * n_duplicates > len(times) else "."
        if len(gaps := self.find_time_gaps()):
            durations = (gaps["end"].to_physical() - gaps["start"].to_physical()).to_numpy()
            longest = gaps[int(durations.argmax())]
            description += (
                f" The time has {format_count(len(gaps), 'gap')}"
                f"{', the longest' * (len(gaps) > 1)} of {_format_step(durations.max(), times)}, "
                f"from {_format_values(pl.concat([longest['start'], longest['end']]))}."
            )
        return description

    def find_time_gaps(self) -> pl.DataFrame:
        """Find the time steps that are long enough to contain a missing row.

        Returns
        -------
        polars.DataFrame
            The ``start`` and ``end`` of each gap.
        """
        times = self.frame[self.time_column] if self.time_column else pl.Series(dtype=pl.Int64)
        times = times.drop_nulls().unique().sort()
        indices = np.flatnonzero(detect_time_gaps(np.diff(times.to_physical().to_numpy())))
        return pl.DataFrame({"start": times.gather(indices), "end": times.gather(indices + 1)})

    def summary(self) -> str:
        """Format the result for a terminal.

        Returns
        -------
        str
            The shape, the time, one line per column, and the inferences.
        """
        rows = [("column", "kind", "missing", "values")] + [
            (quote_value(row["name"])[1:-1], row["kind"], f"{row['n_missing']:,}", row["values"])
            for row in self.columns.head(_MAX_SUMMARY_COLUMNS).iter_rows(named=True)
        ]
        width = max(len(row[0]) for row in rows)
        shape = f"{format_count(self.n_rows, 'row')}, {format_count(len(self.columns), 'column')}"
        lines = [
            f"{self.source}: {shape}.",
            self.describe_time(),
            "",
            *(f"  {name:{width}}  {kind:8}  {n:>9}  {values}" for name, kind, n, values in rows),
        ]
        if len(self.columns) > _MAX_SUMMARY_COLUMNS:
            lines.append(f"  and {len(self.columns) - _MAX_SUMMARY_COLUMNS:,} more")
        lines += ["", "Guesses:" if self.guesses else "Nothing had to be guessed."]
        return "\n".join(lines + [f"  - {note}" for note in self.guesses])

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables of the output directory.

        Returns
        -------
        dict
            The column descriptions as ``columns``, and the parsed data as ``table``.
        """
        return {"columns": self.columns, "table": self.frame}


def inspect_file(
    path: FilePath,
    *,
    time: ColumnNames = None,
    text: ColumnNames = None,
    **reading: Unpack[ReaderKeywords],
) -> Inspection:
    """Read a file as the analyses do, and describe the result.

    Parameters
    ----------
    path
        A directory or a file with a column of sentences, which is read as by `read_corpus`; a
        treebank, read as by `read_trees`; or any other file, read as by `read_table`.
    time
        The time column, or the columns of its components. By default it is detected.
    text
        The text column, or several. It causes the file to be read as a corpus.
    **reading
        Options that override inferences, as for `read_table`.

    Returns
    -------
    Inspection
        The parsed table, a description of each column, and the inferences.
    """
    options = parse_options(reading)
    units: dict[str, str] = {}
    if text or (isinstance(path, str | PathLike) and Path(path).is_dir()):
        corpus = read_corpus(path, text=text, **reading)
        assert corpus.typed_columns is not None
        table = Table(corpus.typed_columns, corpus.source, guesses=corpus.guesses)
    elif _is_treebank_file(path):
        table = _read_tree_summary(path, options.encoding)
    else:
        raw_table = read_raw_table(path, options)
        if not time and any(map(_is_document_column, raw_table.frame)) and Path(path).is_file():
            del raw_table  # Release the memory before the file is read again.
            table = _read_document_table(path, options)
        else:
            table, units = build_table(raw_table, options, time), raw_table.units
    time_step, n_repeated_times = _compute_time_statistics(table)
    return Inspection(
        source=table.source,
        n_rows=table.frame.height,
        time_column=table.time_column,
        time_step=time_step,
        n_repeated_times=n_repeated_times,
        columns=pl.DataFrame([_describe_column(column, units) for column in table.frame]),
        guesses=table.guesses,
        frame=table.frame,
        settings={"time": time, "text": text, **reading},
    )


def _is_treebank_file(path: FilePath) -> bool:
    if not isinstance(path, str | PathLike) or not Path(path).is_file():
        return False
    with open_source(path) as source:
        is_bracketed = re.match(rb"\s*\([^\s(),;]*\s*\(", source.head) is not None
        return is_bracketed or source.suffix in (".conllu", ".ptb", ".mrg")


def _read_tree_summary(path: FilePath, encoding: str | None) -> Table:
    """Read a treebank as a table of each tree's root label, node count and depth."""
    trees = read_trees(path, encoding=encoding)
    roots = trees.find_roots()
    columns = {
        "root": pl.Series(trees.label_names).gather(trees.labels[roots]),
        "nodes": np.diff(roots, append=len(trees.levels)),
        "depth": np.maximum.reduceat(trees.levels, roots),
    }
    notes = ("Read the file as trees, and described each in a row.", *trees.guesses)
    return Table(pl.DataFrame(columns), trees.source, guesses=notes)


def _is_document_column(column: pl.Series) -> bool:
    """Return whether most cells are non-null and distinct, with three word breaks on average."""
    if column.dtype != pl.String or 2 * column.count() <= len(column):
        return False
    sample = sample_cells(column).str.slice(0, 300)
    word_count = sample.str.count_matches(r"\p{L}[\s\p{Han}]").sum()
    return word_count >= 3 * len(sample) and 2 * sample.n_unique() > len(sample)


def _read_document_table(path: FilePath, options: ReaderOptions) -> Table:
    """Read a corpus file. An ambiguous text column gives a note instead of an error."""
    raw_table = read_raw_table(path, options, is_corpus=True)
    table = build_table(raw_table, options, time=False, ignore=raw_table.frame.columns)
    notes = list(table.guesses)
    try:
        detect_text_column(raw_table, set(), notes)
    except InputError as error:
        notes.append(format_as_note(error))
    return Table(table.frame, table.source, guesses=tuple(notes))


def _describe_column(column: pl.Series, units: dict[str, str]) -> dict[str, str | int]:
    kind = "text" if column.dtype == pl.String else "number"
    return {
        "name": column.name,
        "kind": "datetime" if column.dtype.is_temporal() else kind,
        "unit": units.get(column.name, ""),
        "n_missing": column.null_count(),
        "n_distinct": column.n_unique() - column.has_nulls(),
        "values": _format_values(column),
    }


def _format_values(column: pl.Series) -> str:
    """Format some examples of a string column, or the range of any other."""
    if column.count() == 0:
        return "none"
    if column.dtype == pl.String:
        distinct = sample_cells(column).str.slice(0, 61).unique(maintain_order=True)
        examples = distinct[: 4 if len(distinct[0]) < 15 else 1]
        ellipsis = ", ..." if len(distinct) > len(examples) else ""
        return ", ".join(map(quote_value, examples)) + ellipsis
    extremes: list[object] = [column.min(), column.max()]
    if column.dtype.is_temporal():
        bounds = [f"{value:%Y-%m-%d %H:%M:%S}".removesuffix(":00") for value in extremes]
        if all(bound.endswith(" 00:00") for bound in bounds):
            bounds = [bound.removesuffix(" 00:00") for bound in bounds]
    else:
        bounds = [f"{value:.7g}" for value in extremes]
    return " to ".join(dict.fromkeys(bounds))


def _compute_time_statistics(table: Table) -> tuple[str | None, int | None]:
    """Return the formatted median time step, and the number of duplicate times."""
    if table.time_column is None:
        return None, None
    times = table.frame[table.time_column].drop_nulls()
    steps = np.diff(times.unique().sort().to_physical().to_numpy())
    n_duplicates = len(times) - times.n_unique()
    if len(steps) == 0:
        return None, n_duplicates
    return _format_step(float(np.median(steps)), times), n_duplicates


def _format_step(step: float, times: pl.Series) -> str:
    """Format `step`, which is in microseconds if `times` is temporal."""
    if not times.dtype.is_temporal():
        return f"{step:.6g}"
    seconds = step / 1e6
    unit = next((unit for unit, size in _SECONDS_PER_UNIT.items() if seconds >= size), "second")
    size = _SECONDS_PER_UNIT[unit]
    return f"{float(f'{seconds / size:.3g}'):g} {unit}" + ("" if seconds == size else "s")
