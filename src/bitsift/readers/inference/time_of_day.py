"""Combination of a column of dates with the time of day in other columns of a file."""

from bitsift.data.columns.date_fields import DATETIME, DAY
from bitsift.data.columns.names import TIME_NAMES, tokenize_name
from bitsift.data.columns.time_components import Columns, TimeColumn, add_time_components
from bitsift.readers.inference.column_types import is_time_of_day_column
from bitsift.readers.inference.time_zones import parse_times_of_day

_TIME_OF_DAY_NAMES = TIME_NAMES | {"utc", "local", "of", "day"}


def add_time_of_day(time: TimeColumn, columns: Columns) -> TimeColumn:
    """Add the time of day from other `columns`, if every value of `time` is at midnight."""
    if (time.values.to_physical() % DAY != 0).any():
        return time
    date_index = list(columns).index(time.source_columns[0])
    # A column that is not adjacent to the date needs a time name: it could be the time of sunrise.
    adjacent = list(columns)[max(date_index - 1, 0) : date_index + 2]
    candidates = [
        name
        for name, column in columns.items()
        if name not in time.source_columns
        and (name in adjacent or set(tokenize_name(name)) <= _TIME_OF_DAY_NAMES)
        and is_time_of_day_column(column, allow_dots=True)
        and 2 * column.count() > len(column)
    ]
    if not candidates:
        return add_time_components(time, columns)
    name = min(candidates, key=lambda name: TIME_NAMES.isdisjoint(tokenize_name(name)))
    values = (time.values.to_physical() + parse_times_of_day(columns[name])).cast(DATETIME)
    return TimeColumn(values, [*time.source_columns, name])
