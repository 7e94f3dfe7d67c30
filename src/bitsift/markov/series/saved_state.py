"""The saved forms of a panel, its time grid and a discretization.

The keys of these dictionaries are the model file format. They are independent of the field names
of the classes, and must not be renamed.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from bitsift.markov.series.discretization import Discretization
from bitsift.markov.series.panel import Panel
from bitsift.markov.series.time_grid import TIME_UNITS, TimeGrid


class SavedTimeGrid(TypedDict):
    """The saved form of `TimeGrid`."""

    unit: str
    origin: float
    step: float
    visits: np.ndarray


class SavedPanel(TypedDict):
    """The saved form of `Panel`.

    Attributes
    ----------
    names, roles, labels, values, replicates, onset, time_column, group_column
        See `Panel`.
    tick, group
        `Panel.time_index` and `Panel.replicate_index`.
    clock
        The saved form of `Panel.time_grid`.
    """

    names: Sequence[str]
    roles: Sequence[str]
    labels: Sequence[Sequence[str]]
    values: np.ndarray
    tick: np.ndarray
    group: np.ndarray
    replicates: Sequence[str]
    clock: SavedTimeGrid
    onset: int
    time_column: str | None
    group_column: str | None


class SavedDiscretization(TypedDict):
    """The saved form of `Discretization`.

    Attributes
    ----------
    scheme, size, edges, centres, labels
        See `Discretization`.
    shift
        `Discretization.log_offset`.
    """

    scheme: str
    size: float | None
    edges: np.ndarray
    centres: np.ndarray
    labels: Sequence[str]
    shift: float | None


def encode_panel(panel: Panel) -> SavedPanel:
    """Map the fields of `panel` to their saved keys.

    Parameters
    ----------
    panel
        The panel to save.

    Returns
    -------
    SavedPanel
        The state, which shares its arrays with `panel`.
    """
    return {
        "names": panel.names,
        "roles": panel.roles,
        "labels": panel.labels,
        "values": panel.values,
        "tick": panel.time_index,
        "group": panel.replicate_index,
        "replicates": panel.replicates,
        "clock": _encode_time_grid(panel.time_grid),
        "onset": panel.onset,
        "time_column": panel.time_column,
        "group_column": panel.group_column,
    }


def decode_panel(state: SavedPanel) -> Panel:
    """Invert `encode_panel`. Raise `ValueError` if the time grid is invalid.

    Parameters
    ----------
    state
        The output of `encode_panel`.

    Returns
    -------
    Panel
        The restored panel.
    """
    return Panel(
        names=state["names"],
        roles=state["roles"],
        labels=state["labels"],
        values=state["values"],
        time_index=state["tick"],
        replicate_index=state["group"],
        replicates=state["replicates"],
        time_grid=_decode_time_grid(state["clock"]),
        onset=state["onset"],
        time_column=state["time_column"],
        group_column=state["group_column"],
    )


def encode_discretization(discretization: Discretization) -> SavedDiscretization:
    """Map the fields of `discretization` to their saved keys.

    Parameters
    ----------
    discretization
        The discretization to save.

    Returns
    -------
    SavedDiscretization
        The state, which shares its arrays with `discretization`.
    """
    return {
        "scheme": discretization.scheme,
        "size": discretization.size,
        "edges": discretization.edges,
        "centres": discretization.centres,
        "labels": discretization.labels,
        "shift": discretization.log_offset,
    }


def decode_discretization(state: SavedDiscretization) -> Discretization:
    """Invert `encode_discretization`. Raise `ValueError` if the lengths are inconsistent.

    Parameters
    ----------
    state
        The output of `encode_discretization`.

    Returns
    -------
    Discretization
        The restored discretization.
    """
    return Discretization(
        scheme=state["scheme"],
        size=state["size"],
        edges=state["edges"],
        centres=state["centres"],
        labels=state["labels"],
        log_offset=state["shift"],
    )


def _encode_time_grid(grid: TimeGrid) -> SavedTimeGrid:
    return {
        "unit": grid.unit,
        "origin": grid.origin,
        "step": grid.step,
        "visits": grid.sampling_times,
    }


def _decode_time_grid(state: SavedTimeGrid) -> TimeGrid:
    unit, origin, step = state["unit"], float(state["origin"]), float(state["step"])
    if unit not in TIME_UNITS or not step > 0:
        raise ValueError(
            f"Invalid time grid: expected unit in {TIME_UNITS} and step > 0, got {unit=}, {step=}"
        )
    return TimeGrid(unit, origin, step, np.asarray(state["visits"], float).ravel())
