"""Selection of the columns to model, and their conversion to floats."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from bitsift.data.columns.roles import ColumnRole, classify_column, is_numeric_column
from bitsift.data.errors import Argument, InputError
from bitsift.data.table import find_column
from bitsift.markov.series.discretization import Schemes
from bitsift.markov.series.panel import INPUT, MEASURED
from bitsift.markov.series.row_ordering import OrderedRows

type ColumnNames = str | Sequence[str] | None

MIN_ROWS = 20
MAX_CATEGORIES = 30
_FLAG_NAME = re.compile(r"(^|[\W_])(qc|qa|cd|flags?|remarks?|qualifiers?)($|[\W_])|quality$", re.I)
_CALENDAR_NAME = re.compile(
    r"\s*((year|month|week|day|hour|minute|doy|day.?of.?year)[\s_.-]?(season|quarter)?)+\s*", re.I
)
_ANGLE_NAME = re.compile(
    r"(^|[\W_])(m?wd|w?dir|dd)($|[\W_\d])|direction|winddir|azimuth|bearing|heading", re.I
)
#: Group identifiers and possible identifiers are kept: they can be treatments or measurements.
_EXCLUSION_REASON_BY_ROLE = frozendict(
    {ColumnRole.ROW_COUNTER: "counts rows or time", ColumnRole.IDENTIFIER: "identifies the rows"}
)
COMPASS_POINTS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")


class ColumnSelection(NamedTuple):
    """The options of `find_drivers` that refer to columns.

    Attributes
    ----------
    columns, exclude, inputs, discretize
        See `find_drivers`.
    """

    columns: ColumnNames = None
    exclude: ColumnNames = None
    inputs: ColumnNames = None
    discretize: Schemes = None


class Variable(NamedTuple):
    """A column that can be modelled. The values of a text column are indices into `labels`."""

    name: str
    role: str
    labels: tuple[str, ...]
    values: np.ndarray


def select_variables(
    rows: OrderedRows, time_index: np.ndarray, selection: ColumnSelection, notes: list[str]
) -> list[Variable]:
    """Return the columns that can be modelled, and append the reason for each other to `notes`."""
    requested, excluded, inputs = (
        _resolve_names(rows, names)
        for names in (selection.columns, selection.exclude, selection.inputs)
    )
    variables, dropped_by_reason = [], dict[str, list[str]]()
    for column in rows.frame:
        name, is_requested = column.name, column.name in (*requested, *inputs)
        if name in excluded or (selection.columns is not None and not is_requested):
            continue
        labels, column_role = get_category_labels(column), classify_column(column)
        reason = _get_unusable_reason(column, column_role, labels)
        if reason is None:
            values = to_float_array(column, labels)
            if not is_requested:
                reason = _get_metadata_reason(name, values, bool(labels), rows, time_index)
                reason = reason or _EXCLUSION_REASON_BY_ROLE.get(column_role)
        elif name in inputs:
            raise InputError(
                t"{rows.source}: {name!r} in {Argument('inputs')} cannot be used: {reason}."
            )
        if reason is None:
            variables.append(Variable(name, INPUT if name in inputs else MEASURED, labels, values))
        else:
            dropped_by_reason.setdefault(reason, []).append(name)
    dropped = [
        f"{', '.join(map(repr, names))} ({reason})" for reason, names in dropped_by_reason.items()
    ]
    notes.extend(f"Left out {description}." for description in dropped)
    if not variables:
        raise InputError(
            f"{rows.source} has no usable variable. Excluded: {'; '.join(dropped) or 'all'}."
        )
    schemes = selection.discretize if isinstance(selection.discretize, Mapping) else {}
    names_with_scheme = _resolve_names(rows, [name for name in schemes if name != "*"])
    return _convert_directions(variables, names_with_scheme, notes)


def _convert_directions(
    variables: list[Variable], exempt_names: list[str], notes: list[str]
) -> list[Variable]:
    """Convert directions in degrees to compass points if they wrap around from 360 to 0."""
    for index, (name, role, labels, values) in enumerate(variables):
        if labels or name in exempt_names or not _ANGLE_NAME.search(name):
            continue
        observed = values[~np.isnan(values)]
        wrap_count = np.sum(np.abs(np.diff(observed)) > 270)
        if observed.min() >= 0 and observed.max() <= 360 and wrap_count >= 3:
            variables[index] = Variable(name, role, COMPASS_POINTS, _to_compass_indices(values))
            notes.append(
                f"Read the degrees in {name!r} as eight compass points, since 359 is next to 0 "
                "(naming it in --discretize keeps the numbers)."
            )
    return variables


def _to_compass_indices(degrees: np.ndarray) -> np.ndarray:
    sectors: np.ndarray = np.floor(degrees / 45 + 0.5) % len(COMPASS_POINTS)
    return sectors


def _resolve_names(rows: OrderedRows, names: ColumnNames) -> list[str]:
    """Match `names` to columns. The time and group columns are accepted and ignored."""
    keys = [key for key in (rows.group_column, getattr(rows.times, "name", None)) if key]
    names = [str(names)] if isinstance(names, str | int) else [] if names is None else names
    matches = (find_column([*rows.frame.columns, *keys], str(name), rows.source) for name in names)
    return [name for name in dict.fromkeys(matches) if name not in keys]


def get_category_labels(column: pl.Series) -> tuple[str, ...]:
    """Return the sorted categories of a text column, or an empty tuple for any other column."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return ()
    return tuple(column.cast(pl.String).drop_nulls().unique().sort())


def to_float_array(column: pl.Series, labels: Sequence[str]) -> np.ndarray:
    """Convert a column to floats, and a text column to indices into `labels`."""
    if tuple(labels) == COMPASS_POINTS and column.dtype.is_numeric():
        return _to_compass_indices(to_float_array(column, ()))
    if labels:
        column = column.cast(pl.String).cast(pl.Enum(list(labels)), strict=False).to_physical()
    elif not is_numeric_column(column) and column.count():
        if column.dtype == pl.Object and any(isinstance(value, complex) for value in column):
            raise InputError(
                f"Complex data not supported: convert {column.name!r} to real numbers."
            )
        actual = "times" if column.dtype.is_temporal() else "text"
        raise InputError(f"{column.name!r} contains {actual} where numbers are expected.")
    values = column.cast(pl.Float64).to_numpy()
    if (np.abs(values) > 1e100).any():
        row = int(np.argmax(np.abs(values) > 1e100))
        raise InputError(
            f"{column.name!r} contains {values[row]}. Replace it, or leave the cell empty."
        )
    return values


def _get_unusable_reason(column: pl.Series, role: ColumnRole, labels: Sequence[str]) -> str | None:
    """Return why `column` cannot be modelled even on request, or None if it can."""
    if column.count() < MIN_ROWS // 2:
        return "too few values" if column.count() else "empty"
    if role is ColumnRole.OTHER:
        return "neither numbers nor categories"
    if role is ColumnRole.CONSTANT:
        return "constant"
    if len(labels) > min(MAX_CATEGORIES, column.count() / 2):
        numbers = column.cast(pl.String).cast(pl.Float64, strict=False)
        if numbers.count() > 0.8 * column.count():
            non_numeric = column.filter(numbers.is_null()).drop_nulls().head(1)
            example = "".join(f", and {value!r}" for value in non_numeric)
            raise InputError(
                t"{column.name!r} contains numbers as text{example}. Convert it to numbers, as "
                t"bitsift.read_table does, or list it in {Argument('exclude')}."
            )
        return "text with too many different values"
    return None


def _get_metadata_reason(
    name: str, values: np.ndarray, is_text: bool, rows: OrderedRows, time_index: np.ndarray
) -> str | None:
    """Return why a column looks like logger or spreadsheet metadata, or None if it does not."""
    is_observed = ~np.isnan(values)
    values, is_same_replicate = values[is_observed], np.diff(rows.replicate_index[is_observed]) == 0
    changes = np.diff(values)[is_same_replicate]
    if not changes.any():
        is_replicate_name = is_text and len(np.unique(values)) == len(rows.replicates)
        return "names the replicate" if is_replicate_name else None
    if _FLAG_NAME.search(name) and (is_text or (values == values.round()).all()):
        return "quality flags"
    if np.sum(values != np.median(values)) < 3:
        return "nearly constant"
    if rows.times is not None and _CALENDAR_NAME.fullmatch(name):
        return "part of the time"
    if is_text:
        return None
    if rows.times is not None and np.ptp(time_index) > 0:
        timestamps = rows.times.to_physical().to_numpy()[is_observed].astype(float)
        elapsed = np.diff(timestamps)[is_same_replicate]
        rates = changes[elapsed > 0] / elapsed[elapsed > 0]
        if len(rates) and _is_constant_rate(rates):
            return "counts rows or time"
    return "counts rows or time" if _is_constant_rate(changes) else None


def _is_constant_rate(rates: np.ndarray) -> bool:
    median = np.median(rates)
    return bool(median != 0 and np.mean(np.abs(rates - median) <= 0.002 * abs(median)) > 0.9)
