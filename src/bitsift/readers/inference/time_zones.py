"""Times of day, UTC offsets and daylight saving time (DST)."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta, timezone

import numpy as np
import polars as pl

from bitsift.data.columns.date_fields import DATETIME, HOUR, MINUTE
from bitsift.data.errors import Argument, InputError
from bitsift.readers.inference.inference_log import InferenceLog

_OFFSET_HOURS = frozendict(
    **dict.fromkeys(("z", "utc", "gmt", "wet"), 0),
    **dict.fromkeys(("bst", "west", "cet", "mez"), 1),
    **dict.fromkeys(("cest", "mesz", "eet"), 2),
    **{"eest": 3, "jst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10},
    **{"ast": -4, "est": -5, "cst": -6, "mst": -7, "pst": -8, "akst": -9},
    **{"adt": -3, "edt": -4, "cdt": -5, "mdt": -6, "pdt": -7, "akdt": -8},
)
#: An optional zone abbreviation, followed by an optional offset.
ZONE_PATTERN = rf"(?:(?:{'|'.join(_OFFSET_HOURS)})\b)? ?(?:[-+]\d\d?(?::?\d\d)?\b)?"
#: Captures the hour, the minute, the second and the a or p of AM or PM.
_TIME_FIELDS = r"^(\d+)(?:[:.h](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?)? ?(?:([ap])(?:\.?m\.?|$))?"

#: One representative zone for each supported schedule of DST transitions.
_DST_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York"),
    *("Australia/Sydney", "Pacific/Auckland"),
)


def parse_utc_offset(zone: str) -> int | None:
    """Return the UTC offset in microseconds of a zone such as ``EDT`` or ``+05:30``, or None."""
    match = re.fullmatch(r"([a-z]*) ?(?:([-+])(\d\d?):?(\d\d)?)?", zone.strip().lower())
    if not match or (match[1] or "utc") not in _OFFSET_HOURS or not zone.strip():
        return None
    offset = int(match[3] or 0) * HOUR + int(match[4] or 0) * MINUTE
    return _OFFSET_HOURS[match[1] or "utc"] * HOUR + (-offset if match[2] == "-" else offset)


def parse_varying_offsets(zones: pl.Series) -> pl.Series | None:
    """Return the UTC offset of each row, or None if there are fewer than two distinct offsets."""
    offsets = {zone: parse_utc_offset(zone) for zone in zones.drop_nulls().unique()}
    valid_offsets = {zone: offset for zone, offset in offsets.items() if offset is not None}
    if len(set(valid_offsets.values())) < 2:
        return None
    return zones.replace_strict(valid_offsets, default=None, return_dtype=pl.Int64)


def convert_to_single_zone(
    times: pl.Series, offsets: pl.Series, zone: str | None, log: InferenceLog
) -> pl.Series:
    """Convert local `times` to the standard time of `zone`, or else to the minimum of `offsets`."""
    offsets = offsets.fill_null(strategy="forward").fill_null(strategy="backward")
    utc = (times.to_physical() - offsets).cast(DATETIME)
    if zone is None:
        min_offset = int(offsets.to_numpy().min())
        converted = (utc.to_physical() + min_offset).cast(DATETIME)
        zone = str(timezone(timedelta(microseconds=min_offset)))
    else:
        with _convert_zone_errors(zone):
            local = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
            converted = (utc + local.dt.base_utc_offset().dt.cast_time_unit("us")).cast(DATETIME)
    log.add_note(
        f"Moved the times in {{columns}} to {zone}, since their offsets differ (--time-zone).",
        times.name,
    )
    log.zone_normalized_columns.add(times.name)
    return converted


@contextmanager
def _convert_zone_errors(zone: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError:
        raise InputError(
            t"{Argument('time_zone', zone)} is not a known zone. Use an IANA name such as "
            t"Europe/Rome, or UTC."
        ) from None


def parse_times_of_day(column: pl.Series) -> pl.Series:
    """Parse times of day as microseconds since midnight. Other cells become null.

    Examples
    --------
    >>> (parse_times_of_day(pl.Series(["12:30 AM", "18.00.00", "6 pm"])) / HOUR).to_list()
    [0.5, 18.0, 18.0]
    """
    distinct = column.drop_nulls().unique()
    pattern = f"{_TIME_FIELDS} ?{ZONE_PATTERN}$"
    fields = distinct.str.to_lowercase().str.extract_groups(pattern).struct.unnest()
    hour = pl.nth(0).cast(pl.Int32, strict=False).cast(pl.Int64)
    minute = pl.nth(1).cast(pl.Int64, strict=False).fill_null(0)
    second = pl.nth(2).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    meridiem = pl.nth(3)
    is_valid = (minute < 60) & (second < 61) & (hour < 100_000)
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "p"))
    microseconds = hour * HOUR + minute * MINUTE + (second * 1e6).round().cast(pl.Int64)
    values = fields.select(pl.when(is_valid).then(microseconds)).to_series()
    return column.replace_strict(distinct, values, default=None, return_dtype=pl.Int64)


def convert_to_standard_time(times: pl.Series, zone: str) -> pl.Series:
    """Subtract the DST offset from local `times` of `zone`. Non-existent times become null."""
    non_null = times.drop_nulls()
    is_descending = len(non_null) > 1 and non_null[0] > non_null[-1]
    ascending = times.reverse() if is_descending else times
    time = pl.first()
    # The repeated hour is in standard time from the day's first non-positive step onwards.
    is_after_transition = (time <= time.shift()).fill_null(False).cum_max().over(time.dt.date())
    occurrence = pl.when(is_after_transition).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
    with _convert_zone_errors(zone):
        local = time.dt.replace_time_zone(zone, ambiguous=occurrence, non_existent="null")
        standard = ascending.to_frame().select(time - local.dt.dst_offset())
    result = standard.to_series().cast(DATETIME)
    return result.reverse() if is_descending else result


def remove_dst_transitions(times: pl.Series) -> pl.Series | None:
    """Convert to standard time if one-hour jumps match a zone's transitions, or return None."""
    steps = _compute_steps(times)
    median_step = np.median(steps) if len(steps) else 0
    has_jump = ((steps == HOUR + median_step) | (steps == median_step - HOUR)).any()
    if not 0 < median_step <= HOUR or not has_jump:
        return None
    for zone in _DST_ZONES:
        standard = convert_to_standard_time(times, zone)
        if standard.null_count() > times.null_count():
            continue
        new_steps = _compute_steps(standard)
        is_changed = new_steps != steps
        is_improved = (new_steps[is_changed] == median_step).any()
        if is_improved and not (steps[is_changed] == median_step).any():
            return standard
    return None


def _compute_steps(times: pl.Series) -> np.ndarray:
    """Compute the differences between consecutive times, negated if most are negative."""
    steps = np.diff(times.drop_nulls().to_physical().to_numpy())
    return -steps if (steps < 0).sum() > (steps > 0).sum() else steps
