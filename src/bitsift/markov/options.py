"""The analysis options common to `find_drivers`, `MarkovModel` and ``bitsift drivers``."""

from collections.abc import Sequence
from dataclasses import dataclass

from bitsift.markov.series.discretization import Schemes
from bitsift.markov.series.time_grid import TimeLike
from bitsift.markov.series.variable_selection import ColumnNames

#: A period in steps or with a unit, several periods, 0 for no season, or None to detect them.
type Periods = float | str | Sequence[float | str] | None


@dataclass(frozen=True, kw_only=True)
class DriverOptions:
    """The options of an analysis. Each field is the parameter of `find_drivers` of the same name.

    Attributes
    ----------
    max_lag, period, alpha
        The longest lag, the seasonal periods and the family-wise error rate.
    time, group, columns, exclude, inputs
        The roles of the columns.
    onset, start, end
        The onset of treatments, and the first and last time to use.
    time_step, discretize
        The step of the time grid, and the discretization schemes.
    """

    max_lag: int | None = None
    time: str | None = None
    group: str | None = None
    columns: ColumnNames = None
    exclude: ColumnNames = None
    inputs: ColumnNames = None
    onset: TimeLike | None = None
    start: TimeLike | None = None
    end: TimeLike | None = None
    period: Periods = None
    time_step: float | str | None = None
    discretize: Schemes = None
    alpha: float = 0.05

    def to_settings(self) -> dict[str, object]:
        """Return the "settings" of result.json, whose keys are independent of the field names."""
        return {
            "time": self.time,
            "group": self.group,
            "columns": self.columns,
            "exclude": self.exclude,
            "inputs": self.inputs,
            "discretize": self.discretize,
            "onset": self.onset,
            "start": self.start,
            "end": self.end,
            "time_step": self.time_step,
            "max_lag": self.max_lag,
            "period": self.period,
            "alpha": self.alpha,
        }
