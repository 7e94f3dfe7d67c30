"""Inference of each column's type: number, datetime or string, with null for missing values."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import polars as pl

from bitsift.data.columns.date_fields import DATETIME, DAY
from bitsift.data.columns.names import TIME_NAMES, is_id_name, tokenize_name
from bitsift.data.formatting import format_count, quote_value
from bitsift.data.table import Table, find_column
from bitsift.readers.core.cell_patterns import (
    MISSING_TOKENS,
    TEXT_MISSING_TOKENS,
    is_date_like,
    is_time_of_day_like,
)
from bitsift.readers.core.cells import RawTable, sample_cells, strip_cells
from bitsift.readers.core.options import ColumnNames, ReaderOptions, to_string_tuple
from bitsift.readers.inference.censored import CENSORING_PATTERN, merge_qualifier_columns
from bitsift.readers.inference.dates import parse_dates
from bitsift.readers.inference.inference_log import Ambiguity, AmbiguityError, InferenceLog
from bitsift.readers.inference.missing_values import replace_sentinel_values
from bitsift.readers.inference.numbers import (
    DECIMAL_COMMA_NOTE,
    NumberStrings,
    normalize_number_strings,
    parse_decimal_commas,
    parse_numbers,
)
from bitsift.readers.inference.time_zones import parse_times_of_day

#: A column with a greater mean cell length is text.
_MAX_MEAN_VALUE_BYTES = 60
_POINT_GROUPED_NUMBER = re.compile(r"-?(\d{1,3}|[1-9]\d{0,2}\.\d{3})")


def find_columns(table: RawTable | Table, names: ColumnNames) -> list[str]:
    """Resolve user-specified column names, ignoring case and surrounding spaces.

    Parameters
    ----------
    table
        The table with the columns.
    names
        One name or several. A name that matches no column is split at commas.

    Returns
    -------
    list of str
        The distinct column names, in the order of `names`.
    """
    columns = table.frame.columns
    keys = {column.strip().casefold() for column in columns}
    requested = [
        part
        for name in to_string_tuple(names)
        for part in ([name] if name.strip().casefold() in keys else name.split(","))
    ]
    return list(dict.fromkeys(find_column(columns, name, table.source) for name in requested))


def infer_column_types(
    table: RawTable, options: ReaderOptions, *, text_columns: Collection[str] = ()
) -> tuple[dict[str, pl.Series], InferenceLog]:
    """Convert each column to numbers, datetimes or strings.

    Parameters
    ----------
    table
        The unparsed columns.
    options
        Overrides of the inferences.
    text_columns
        Columns that remain strings, in addition to `options.as_text`.

    Returns
    -------
    columns : dict
        The converted columns by name. An ambiguous column remains a string column.
    log : InferenceLog
        The inferences and the ambiguities.
    """
    converter = _ColumnConverter(table, options, find_columns(table, options.as_number))
    text_columns = {*text_columns, *find_columns(table, options.as_text)}
    mean_sizes = table.frame.select(pl.col(pl.String).str.len_bytes().mean().fill_null(0))
    text_columns |= {size.name for size in mean_sizes if size[0] > _MAX_MEAN_VALUE_BYTES}
    columns = {
        column.name: column.cast(pl.String)
        if column.name in text_columns
        else converter.convert_column(column)
        for column in table.frame
    }
    merge_qualifier_columns(columns, options, converter.log)
    numeric = {name: column for name, column in columns.items() if column.dtype.is_numeric()}
    return columns | replace_sentinel_values(numeric, options, converter.log), converter.log


def is_time_of_day_column(column: pl.Series, *, allow_dots: bool = False) -> bool:
    """Return whether a string column holds times of day. `allow_dots` accepts 18.00.00."""
    if column.dtype != pl.String or column.null_count() == len(column):
        return False
    sample = sample_cells(column)
    if allow_dots and (parse_times_of_day(sample) <= DAY).fill_null(False).all():
        return bool(sample.str.contains(r"^\d\d?\.\d\d\.\d\d$|[:h]").all())
    min_count = 0.8 * len(sample)
    return (
        sum(map(is_time_of_day_like, sample)) >= min_count
        and parse_times_of_day(sample).count() >= min_count
    )


@dataclass
class _ColumnConverter:
    """Converts the columns of one table, using its other columns as evidence."""

    table: RawTable
    options: ReaderOptions
    forced_numeric: list[str]
    log: InferenceLog = field(default_factory=InferenceLog)

    def convert_column(self, column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return self._cast_stored_type(column)
        if self.table.line_numbers is None:
            column = column.to_frame().select(strip_cells(pl.first())).to_series()
        try:
            return self._parse_strings(column)
        except AmbiguityError as error:
            location = f"{self.table.source}, {self.table.format_location(error.row_index)}"
            self.log.ambiguities[column.name] = Ambiguity(
                error.kind, t"{location}, column {quote_value(column.name)}: {error.message}"
            )
            return column

    def _cast_stored_type(self, column: pl.Series) -> pl.Series:
        """Cast a typed column to a 64-bit number, a naive datetime or a string."""
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            self.log.add_note("Converted the times in {columns} to UTC.", column.name)
            column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        if column.dtype in (pl.Datetime, pl.Date):
            return column.cast(DATETIME)
        if column.dtype == pl.Duration:
            return column.dt.total_microseconds() / 1e6
        if column.dtype.is_integer():
            return column if column.dtype == pl.UInt64 else column.cast(pl.Int64)
        if column.dtype == pl.Float32:
            column = column.cast(pl.String)  # A direct cast would turn 99.9 into 99.90000153.
        elif not column.dtype.is_numeric():
            return column.cast(pl.String)
        return column.cast(pl.Float64)

    def _parse_strings(self, column: pl.Series) -> pl.Series:
        comma_floats = None if self.options.decimal == "." else parse_decimal_commas(column)
        floats = column.cast(pl.Float64, strict=False) if comma_floats is None else comma_floats
        cleaned, tokens = column, []
        if floats.null_count() > column.null_count():
            tokens = self._find_missing_tokens(column.filter(floats.is_null()), MISSING_TOKENS)
            cleaned = column.replace(tokens, None) if tokens else column
        is_all_float = floats.null_count() == cleaned.null_count()
        parsed: pl.Series | None
        if column.name not in self.forced_numeric and self._is_identifier(cleaned, floats):
            parsed = None
        elif is_all_float and comma_floats is not None:
            parsed = floats
            if not self.options.decimal:
                self.log.add_note(DECIMAL_COMMA_NOTE, column.name)
        elif is_all_float:
            parsed = self._parse_numbers(cleaned) if self._is_point_ambiguous(cleaned) else floats
        elif column.name in self.forced_numeric:
            parsed = self._parse_numbers(cleaned)
        else:
            parsed = self._parse_dates_or_numbers(cleaned)
        # In a column without other values, "M" and "None" are more likely category labels.
        has_label_token = {"m", "none"} & {token.lower() for token in tokens}
        if parsed is None or (parsed.count() == 0 and has_label_token):
            tokens = self._find_missing_tokens(column, TEXT_MISSING_TOKENS)
            parsed = _normalize_unicode(column.replace(tokens, None) if tokens else column)
        for token in tokens:
            self.log.add_note(
                f"Took {quote_value(token)} as missing: {{values}} in {{columns}} (--keep).",
                column.name,
                int((column == token).sum()),
            )
        return parsed

    def _find_missing_tokens(self, column: pl.Series, defaults: Collection[str]) -> list[str]:
        """Return the distinct cells in `defaults` or `options.missing`, but not `options.keep`."""
        added = [token.lower() for token in self.options.missing]
        tokens = list({*defaults, *added} - {token.lower() for token in self.options.keep})
        max_length = max(len(token.encode()) for token in tokens)
        candidates = column.filter(column.str.len_bytes() <= max_length).unique()
        return sorted(candidates.filter(candidates.str.to_lowercase().is_in(tokens)))

    def _is_identifier(self, column: pl.Series, floats: pl.Series) -> bool:
        """Return whether digit strings are identifiers: zero-padded like 007, or above 2**53."""
        if not (column[0] or "0").isdecimal():
            return False
        sample = sample_cells(column)
        if sample.is_empty() or not sample.str.contains(r"^\d+$").all():
            return False
        is_padded = column.str.starts_with("0") & (column.str.len_bytes() > 1)
        lengths = sample.str.len_bytes()
        is_fixed_width = (lengths > 4).all() and lengths.n_unique() == 1
        is_inexact = (floats > 2.0**53).any() and not TIME_NAMES & set(tokenize_name(column.name))
        if is_inexact or (is_padded.any() and (is_fixed_width or is_id_name(column.name))):
            self.log.add_note("Kept the digits in {columns} as text (--as-number).", column.name)
            return True
        return False

    def _is_point_ambiguous(self, column: pl.Series) -> bool:
        """Return whether the points in valid floats could be thousands separators, as in 1.234."""
        if self.options.decimal:
            return self.options.decimal == ","
        if self.table.separator == ",":
            return False
        is_grouped = all(map(_POINT_GROUPED_NUMBER.fullmatch, sample_cells(column)))
        return is_grouped and column.str.contains(".", literal=True).any()

    def _parse_dates_or_numbers(self, column: pl.Series) -> pl.Series | None:
        if tokenize_name(column.name)[-1:] in (["version"], ["firmware"]):
            return None  # A version such as 2.1.10 would match a date.
        sample = sample_cells(column)
        if 2 * sum(map(is_date_like, sample)) > len(sample):
            allow_dots = self._has_preceding_date_column(column.name)
            if is_time_of_day_column(column, allow_dots=allow_dots):
                return None
            return self._parse_dates(column)
        if 10 * sample.str.contains(r"^\W{0,4}\d[^\p{L}]*.{0,9}$").sum() < len(sample):
            return None
        return self._parse_numbers(column)

    def _has_preceding_date_column(self, name: str) -> bool:
        preceding = self.table.frame[:, : self.table.frame.columns.index(name)]
        strings = (column for column in preceding if column.dtype == pl.String)
        return any(any(map(is_date_like, sample_cells(column, 3))) for column in strings)

    def _parse_dates(self, column: pl.Series) -> pl.Series | None:
        def find_times_of_day() -> pl.Series | None:
            for other in self.table.frame:
                if other.name != column.name and is_time_of_day_column(other, allow_dots=True):
                    return parse_times_of_day(other)
            return None

        dates = parse_dates(
            column,
            self.options,
            self.log,
            format_hint=f"{column.name} {self.table.units.get(column.name, '')}",
            find_times_of_day=find_times_of_day,
        )
        return dates if self._accept_conversion(column, dates, "date") else None

    def _parse_numbers(self, column: pl.Series) -> pl.Series | None:
        strings = normalize_number_strings(column)
        is_undetermined = not self.options.decimal and not strings.compute_point_evidence()
        table_mark = self._table_decimal_mark if is_undetermined else None
        numbers = parse_numbers(strings, table_mark, self.options, self.log)
        return numbers if self._accept_conversion(column, numbers, "number") else None

    @cached_property
    def _table_decimal_mark(self) -> str | None:
        """The decimal mark of the table's columns, or None unless they agree on one."""
        columns = (column for column in self.table.frame if column.dtype == pl.String)
        samples = (sample_cells(column, 300) for column in columns)
        evidence = [
            NumberStrings(cells, cells, cells).compute_point_evidence() for cells in samples
        ]
        marks = {"." if count > 0 else "," for count in evidence if count}
        if not marks and self.table.separator == ",":
            return "."
        return marks.pop() if len(marks) == 1 else None

    def _accept_conversion(
        self, column: pl.Series, parsed: pl.Series, type_name: Literal["date", "number"]
    ) -> bool:
        """Return whether enough cells were parsed, and add a note on those that were not."""
        is_unparsed = parsed.is_null() & column.is_not_null()
        if self.options.censored == "missing":
            is_unparsed &= ~column.str.contains(CENSORING_PATTERN)
        if not is_unparsed.any():
            return True
        unparsed = column.filter(is_unparsed)
        location = self.table.format_location(is_unparsed.arg_max() or 0)
        cell_count = format_count(len(unparsed), "cell")
        example = f"such as {quote_value(unparsed[0])} on {location}"
        # A few distinct words among many distinct numbers, such as "ice" or "dry", denote missing
        # values regardless of their frequency.
        has_high_cardinality = parsed.n_unique() > 3 * unparsed.n_unique() + 3
        is_rare = 5 * len(unparsed) <= column.count()
        if is_rare or has_high_cardinality or column.name in self.forced_numeric:
            detail = f"{cell_count} with no {type_name} in {{columns}}, {example}"
            self.log.add_note(f"Took as missing {detail} (--as-text).", column.name)
            return True
        self.log.discard_notes(column.name)
        if 2 * parsed.count() >= len(unparsed):
            flag = "--as-number" if type_name == "number" else "--date-order"
            detail = f"it has {type_name}s, but also {cell_count} {example}"
            self.log.add_note(f"Kept {{columns}} as text: {detail} ({flag}).", column.name)
        return False


def _normalize_unicode(labels: pl.Series) -> pl.Series:
    """Apply NFC and replace no-break spaces, so that visually identical labels compare equal."""
    if (labels.str.len_bytes() == labels.str.len_chars()).all():
        return labels
    return labels.str.normalize("NFC").str.replace_all("\xa0", " ")
