"""The numeric encoding of variables as channels, and the limits on the size of a search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bitsift.data.errors import Argument, InputError, check_count
from bitsift.markov.series.discretization import Discretization
from bitsift.markov.series.panel import Panel

MAX_CHANNELS = 500
MAX_LAG = 1000
MAX_CANDIDATES = 20_000
MAX_VALUES = 12_000_000
_DEFAULT_MAX_LAG = 48
_MAX_INDICATORS = 12


@dataclass(frozen=True)
class Channels:
    """The numeric series that encode the variables.

    A numeric variable is one channel, on its modelling scale. A text variable has an indicator
    channel for each of its most frequent categories.

    Attributes
    ----------
    variable_index
        The variable of each channel, in ascending order.
    category_code
        The category of each indicator channel, or -1 for a numeric channel.
    """

    variable_index: np.ndarray
    category_code: np.ndarray

    def __len__(self) -> int:
        return len(self.variable_index)

    def expand_levels(self, levels: np.ndarray) -> np.ndarray:
        """Convert an array of shape (variables, rows) to one of shape (channels, rows)."""
        series: np.ndarray = levels[self.variable_index]
        for channel in np.flatnonzero(self.category_code >= 0):
            codes = series[channel]
            is_category = codes == self.category_code[channel]
            series[channel] = np.where(np.isnan(codes), np.nan, is_category)
        return series

    def get_first_channel(self, variable: int) -> int:
        """Return the first channel of `variable`, which is the only one if it is numeric."""
        return int(np.searchsorted(self.variable_index, variable))


def build_channels(panel: Panel) -> Channels:
    """Build the channels of `panel`. A variable with two categories needs one indicator."""
    pairs = []
    for variable, (labels, values) in enumerate(zip(panel.labels, panel.values, strict=True)):
        codes = [len(labels) - 1]
        if len(labels) > 2:
            counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=len(labels))
            codes = np.argsort(-counts, kind="stable")[:_MAX_INDICATORS].tolist()
        pairs += [(variable, code) for code in codes]
    return Channels(*np.array(pairs).T.copy())


def to_levels(discretizations: Sequence[Discretization], values: np.ndarray) -> np.ndarray:
    """Transform each variable to its modelling scale.

    Parameters
    ----------
    discretizations
        One per variable.
    values
        An array of shape (variables, rows), in the original units.

    Returns
    -------
    numpy.ndarray
        Levels of the same shape.
    """
    return np.array([item.to_level(row) for item, row in zip(discretizations, values, strict=True)])


def resolve_max_lag(panel: Panel, channel_count: int, max_lag: int | None) -> int:
    """Default `max_lag` to the longest that the data support, and enforce the size limits."""
    lengths = np.bincount(panel.replicate_index)
    if max_lag is None:
        mean_length = int(lengths @ lengths / lengths.sum())
        supported = min(panel.row_count // 10, mean_length // 4, MAX_CANDIDATES // channel_count)
        max_lag = max(1, min(_DEFAULT_MAX_LAG, supported))
    max_lag = check_count("max_lag", max_lag)
    argument = Argument("max_lag", max_lag)
    if channel_count > MAX_CHANNELS:
        raise InputError(
            t"There are {channel_count:,} variables, counting each category as one, and the limit "
            t"is {MAX_CHANNELS}. Select a subset with {Argument('columns')}."
        )
    if max_lag > MAX_LAG or channel_count * max_lag > MAX_CANDIDATES:
        raise InputError(
            t"{argument} with {channel_count} variables exceeds the limits of {MAX_LAG:,} lags and "
            t"{MAX_CANDIDATES:,} variables times lags. Lower it, use a longer "
            t"{Argument('time_step')}, or select fewer {Argument('columns')}."
        )
    time_indices = np.split(panel.time_index, lengths.cumsum()[:-1])
    max_duration = max(int(np.ptp(time_index)) for time_index in time_indices)
    if max_lag > max(max_duration, 1):
        raise InputError(
            t"{argument} is too large: no series spans more than {max_duration} steps."
        )
    row_count = int(panel.get_padded_indices(max_lag)[-1]) + 1
    if row_count * max(channel_count, max_lag / 10) > MAX_VALUES:
        raise InputError(
            t"{row_count:,} steps of {channel_count} variables with {argument} exceed the limit of "
            t"{MAX_VALUES:,} values. Use a longer {Argument('time_step')}, {Argument('start')} and "
            t"{Argument('end')}, or fewer {Argument('columns')}."
        )
    return max_lag
