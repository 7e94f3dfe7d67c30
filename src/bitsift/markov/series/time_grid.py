"""The regular time grid on which a series is modelled."""

import re
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError

#: A time given as an option: a date, its ISO text, or a number for a numeric time column.
type TimeLike = str | float | date | np.datetime64

TIME_UNITS = ("row", "number", "second", "month")
_SECONDS_PER_DAY = 86_400.0
_SECONDS_PER_MONTH = _SECONDS_PER_DAY * 365.25 / 12
_SECONDS_PER_UNIT = frozendict(
    year=12 * _SECONDS_PER_MONTH,
    month=_SECONDS_PER_MONTH,
    week=7 * _SECONDS_PER_DAY,
    day=_SECONDS_PER_DAY,
    hour=3600.0,
    minute=60.0,
    second=1.0,
)
_MAX_SAMPLING_TIMES = 40


@dataclass(frozen=True)
class TimeGrid:
    """The mapping between times and integer time indices.

    Attributes
    ----------
    unit
        The unit of times: "row", "number" (a numeric column), "second" or "month".
    origin, step
        Index k is at ``origin + k * step`` units.
    sampling_times
        The time of each index, if replicates share a few irregular times; otherwise empty.
    """

    unit: str = "row"
    origin: float = 0.0
    step: float = 1.0
    sampling_times: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def is_calendar(self) -> bool:
        """Whether times are dates."""
        return self.unit in ("second", "month")

    def to_fractional_indices(self, times: pl.Series) -> np.ndarray:
        """Convert times to unrounded time indices."""
        if times.dtype.is_temporal() != self.is_calendar:
            expected = "dates" if self.is_calendar else "numbers"
            raise InputError(
                f"The times in {times.name!r} must be {expected}, as in the fitted data."
            )
        timestamps, samples = _to_timestamps(times, self.unit), self.sampling_times
        if not len(samples):
            return np.asarray((timestamps - self.origin) / self.step)
        excess = timestamps - np.clip(timestamps, samples[0], samples[-1])
        indices: np.ndarray = np.interp(timestamps, samples, np.arange(len(samples)))
        indices += excess / self.step
        return indices

    def to_time_indices(self, times: pl.Series) -> np.ndarray:
        """Convert times to the nearest time indices."""
        rounded: np.ndarray = np.floor(self.to_fractional_indices(times) + 0.5)
        return rounded.astype(np.int64)

    def to_times(self, time_index: np.ndarray) -> pl.Series:
        """Convert time indices to a series named "time"."""
        timestamps = self.origin + time_index * self.step
        if len(self.sampling_times):
            clipped = np.clip(time_index, 0, len(self.sampling_times) - 1)
            timestamps = self.sampling_times[clipped] + (time_index - clipped) * self.step
        if self.unit == "row":
            return pl.Series("time", time_index)
        if self.unit == "number":
            return pl.Series("time", timestamps).round_sig_figs(12)
        unit, scale = ("M", 1) if self.unit == "month" else ("ms", 1000)
        dates = np.rint(timestamps * scale).astype(np.int64).astype(f"datetime64[{unit}]")
        return pl.Series("time", dates.astype("datetime64[ms]"))

    def format_time(self, time_index: int) -> str:
        """Format the time of one index."""
        return str(self.to_times(np.array([time_index]))[0]).removesuffix(" 00:00:00")

    def format_duration(self, steps: float) -> str:
        """Format a number of steps as a duration.

        Examples
        --------
        >>> TimeGrid("second", step=1800.0).format_duration(4), TimeGrid().format_duration(1)
        ('2 hours', '1 step')
        >>> [TimeGrid("second", step=3600.0).format_duration(steps) for steps in (25, 84, 8766)]
        ['25 hours', '3.5 days', '1 year']
        """
        amount, unit = steps, "visit" if len(self.sampling_times) else "step"
        if self.is_calendar and not len(self.sampling_times):
            seconds = steps * self._step_seconds
            unit = _choose_display_unit(seconds, self.unit == "month")
            amount = seconds / _SECONDS_PER_UNIT[unit]
        return f"{amount:.4g} {unit}{'' if f'{amount:.4g}' == '1' else 's'}"

    def get_calendar_periods(self, step_count: int) -> list[float]:
        """Return the day, week and year in steps, if `step_count` spans enough cycles of each."""
        if not self.is_calendar or len(self.sampling_times):
            return []
        # Weather can resemble weekly seasonality unless there are many weeks or many steps in each.
        min_cycles = {"day": 2, "week": 2 if self._step_seconds <= 3 * 3600 else 12, "year": 2}
        return [
            period
            for unit, cycle_count in min_cycles.items()
            if (period := round(_SECONDS_PER_UNIT[unit] / self._step_seconds, 9)) >= 2
            and period <= step_count / cycle_count
        ]

    def parse_step_count(self, duration: float | str, parameter: str) -> float:
        """Convert a duration such as "24h" to steps. A number without a unit is in steps."""
        amount, unit_seconds = _parse_duration(duration, parameter, self.is_calendar)
        return amount if unit_seconds is None else amount * unit_seconds / self._step_seconds

    @property
    def _step_seconds(self) -> float:
        return self.step * (_SECONDS_PER_MONTH if self.unit == "month" else 1)


def _choose_display_unit(seconds: float, is_monthly: bool) -> str:
    """Choose the longest unit that gives a multiple of 0.5: 25 hours rather than 1.042 days."""
    units = ["year", "month"] if is_monthly else ["year", "day", "hour", "minute", "second"]
    amounts = {unit: round(seconds / _SECONDS_PER_UNIT[unit], 6) for unit in units}
    candidates = [unit for unit in units if amounts[unit] >= 1] or units[-1:]
    # A year is not an integer number of days, so it is used only for exact multiples.
    if len(candidates) > 1 and candidates[0] == "year" and amounts["year"] % 1:
        del candidates[0]
    return next((unit for unit in candidates[:2] if amounts[unit] % 0.5 == 0), candidates[0])


def infer_time_grid(
    times: pl.Series, replicate_index: np.ndarray, time_step: float | str | None
) -> TimeGrid:
    """Infer the grid of `times`, which ascend within each replicate, and its step unless given."""
    unit = "second" if times.dtype.is_temporal() else "number"
    timestamps = _to_timestamps(times, unit)
    intervals = np.diff(timestamps)[(np.diff(replicate_index) == 0) & (np.diff(timestamps) > 0)]
    if not len(intervals):
        raise InputError(
            t"{times.name!r} never increases. Specify the time column with {Argument('time')}."
        )
    step = float(np.quantile(intervals, 0.5, method="lower"))
    if time_step is not None:
        amount, unit_seconds = _parse_duration(time_step, "time_step", unit == "second")
        if unit_seconds is None and unit == "second":
            raise InputError(
                t"{Argument('time_step', time_step)} needs a unit: {amount:g}d or {amount:g}h."
            )
        step = amount * (unit_seconds or 1)
    months = round(step / _SECONDS_PER_MONTH)
    if unit == "second" and months and abs(step / _SECONDS_PER_MONTH - months) < 0.06:
        return TimeGrid("month", float(_to_timestamps(times, "month").min()), float(months))
    if time_step is None and np.mean(np.abs(intervals / step - 1) < 0.02) < 0.7:
        distinct = np.unique(timestamps)
        if len(distinct) <= _MAX_SAMPLING_TIMES and len(timestamps) >= 2 * len(distinct):
            return TimeGrid(unit, float(distinct[0]), step, distinct)
        step = _choose_irregular_step(timestamps, replicate_index, step, unit)
    elif time_step is None:
        step = _estimate_regular_step(intervals, step)
    return TimeGrid(unit, _estimate_origin(timestamps, step), step)


def _estimate_regular_step(intervals: np.ndarray, median: float) -> float:
    """Average out jitter and rounding, such as months written as 0.083 and 0.084 of a year."""
    inliers = intervals[np.abs(intervals / median - 1) < 0.2]
    drift = abs(inliers.mean() / median - 1) * len(intervals)
    return float(inliers.mean()) if drift > 0.25 else float(f"{median:.10g}")


def _choose_irregular_step(
    timestamps: np.ndarray, replicate_index: np.ndarray, median: float, unit: str
) -> float:
    """Choose the round step near the median interval that gives the most complete 6-row windows."""
    scales = [
        size for size in (_SECONDS_PER_DAY, 3600.0, 60.0) if unit == "second" and size <= median
    ]
    scale = scales[0] if scales else 1.0
    resolution = scale * 10 ** np.floor(np.log10(median / scale * 1.05)) / 2
    multiples = np.unique(np.maximum(np.rint(median * np.linspace(0.8, 2.4, 33) / resolution), 1))

    def count_complete_windows(step: float) -> int:
        time_index = np.floor((timestamps - _estimate_origin(timestamps, step)) / step + 0.5)
        keys = np.unique(time_index + replicate_index * (np.ptp(time_index) + 10))
        return int(np.sum(keys[5:] - keys[:-5] == 5))

    return float(max(multiples * resolution, key=count_complete_windows))


def _estimate_origin(timestamps: np.ndarray, step: float) -> float:
    """Align the grid with the circular mean of the times' phases, or mid-step if it is weak."""
    first = timestamps.min()
    resultant = np.exp(2j * np.pi * (timestamps - first) / step).mean()
    if abs(resultant) < 0.1:
        start = first // step * step if _SECONDS_PER_DAY % step == 0 else first
        return float(start + step * (0.5 - 1e-9))
    phase = np.angle(resultant) / (2 * np.pi)
    return float(first + (phase * step if abs(phase) > 0.05 else 0))


def _to_timestamps(times: pl.Series, unit: str) -> np.ndarray:
    if unit == "month":
        months: pl.Series = (times.dt.year() - 1970) * 12 + times.dt.month() - 1
        return months.to_numpy().astype(float)
    if unit == "second":
        seconds: np.ndarray = times.cast(pl.Datetime("us")).dt.epoch("us").to_numpy() / 1e6
        return seconds
    return times.cast(pl.Float64).to_numpy()


def _parse_duration(
    duration: float | str, parameter: str, is_calendar: bool
) -> tuple[float, float | None]:
    """Split "3.5d" into its amount and the seconds in its unit, which is None if absent."""
    match = re.fullmatch(r"\s*(\d*\.?\d+(?:e-?\d+)?)?\s*([a-z]*?)\s*", str(duration).lower())
    if match and any(match.groups()) and (amount := float(match[1] or 1)) > 0:
        prefix = match[2].removesuffix("s") or match[2]
        if not prefix:
            return amount, None
        matches = [value for unit, value in _SECONDS_PER_UNIT.items() if unit.startswith(prefix)]
        if len(matches) == 1 and is_calendar:
            return amount, matches[0]
    example = "such as 30min, 6h, 3.5d or 1month" if is_calendar else "without a unit"
    raise InputError(
        t"{Argument(parameter)} must be a positive duration {example}, got {duration!r}."
    )


def parse_time(value: TimeLike, times: pl.Series, parameter: str) -> pl.Series:
    """Parse the value of `parameter` as a date or a number, according to the dtype of `times`."""
    try:
        if times.dtype.is_temporal():
            return pl.Series(times.name, np.array([str(value)], "datetime64[us]"))
        return pl.Series(times.name, [float(value)])  # type: ignore[arg-type]
    except ValueError:
        expected = "a date such as 2020-03-31" if times.dtype.is_temporal() else "a number"
        raise InputError(
            t"{Argument(parameter)} must be {expected}, like the time column, got {value!r}."
        ) from None
