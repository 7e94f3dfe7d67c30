"""`SeriesModel`: the public interface of a fitted model of several series."""

from copy import deepcopy
from typing import Self

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.markov.model.fitted_model import FittedModel
from bitsift.markov.model.sampling import (
    Interventions,
    StartOption,
    build_forecast_table,
    build_simulation_table,
    build_value_table,
    filter_data,
    sample_trajectories,
)
from bitsift.markov.model.saved_state import SavedSeriesModel, decode_model, encode_model
from bitsift.markov.series.inputs import SeriesData
from bitsift.markov.series.panel import MEASURED
from bitsift.resampling.seeds import Seed


class SeriesModel:
    """A fitted variable-memory Markov model, as `find_drivers` returns it and `load` reads it.

    `MarkovModel` is the same model as a scikit-learn estimator. New data needs the fitted
    columns, and may be any table or list of replicates that `find_drivers` accepts.

    Parameters
    ----------
    engine
        The fitted parameters.

    Attributes
    ----------
    variables_, states_, contexts_
        The variable names, the names of their states, and the (variable, lag) pairs each uses.
    engine_
        The fitted parameters.
    """

    engine_: FittedModel

    def __init__(self, engine: FittedModel) -> None:
        self.engine_ = engine

    def __repr__(self) -> str:
        return f"<SeriesModel of {len(self.variables_)} variables, memory {self._fitted.order}>"

    @property
    def _fitted(self) -> FittedModel:
        return self.engine_

    @property
    def variables_(self) -> list[str]:
        """The variable names."""
        return list(self._fitted.last_rows.names)

    @property
    def states_(self) -> dict[str, list[str]]:
        """The names of each variable's states, which are the columns of `predict_proba`."""
        pairs = zip(self.variables_, self._fitted.discretizations, strict=True)
        return {name: discretization.get_state_names() for name, discretization in pairs}

    @property
    def contexts_(self) -> dict[str, list[tuple[str, int]]]:
        """For each variable, the (variable, lag) pairs that its prediction uses."""
        names = self.variables_
        return {
            name: [(names[source], lag) for source, lag in self._fitted.get_contexts(variable)]
            for variable, name in enumerate(names)
        }

    def predict(self, X: SeriesData) -> pl.DataFrame:
        """Predict each step from the previous ones: the median, or the most probable category.

        Parameters
        ----------
        X
            Data with the fitted columns.

        Returns
        -------
        polars.DataFrame
            One row per step, sorted by replicate and time. A replicate's first row is null.
        """
        filtered = filter_data(self._fitted, X)
        panel, rows, keys = filtered.panel, filtered.data_rows, {}
        if len(panel.replicates) > 1:
            keys["replicate"] = pl.Series(panel.replicates)[panel.replicate_index[rows]]
        if panel.time_column:
            keys["time"] = panel.time_grid.to_times(panel.time_index[rows])
        levels = np.array([filtered.predict_levels(index) for index in range(len(panel.names))])
        return build_value_table(self._fitted, keys, levels, round_integers=False)

    def predict_proba(self, X: SeriesData) -> dict[str, np.ndarray]:
        """Predict the distribution of each step from the previous ones.

        Parameters
        ----------
        X
            Data with the fitted columns.

        Returns
        -------
        dict
            For each variable, probabilities with the rows of `predict` and a column per state.
        """
        filtered = filter_data(self._fitted, X)
        return {
            name: filtered.predict_distributions(variable)
            for variable, name in enumerate(self.variables_)
        }

    def bits(self, X: SeriesData) -> dict[str, float]:
        """Compute the one-step log loss.

        Parameters
        ----------
        X
            Data with the fitted columns.

        Returns
        -------
        dict
            The mean surprisal of each measured variable's states, in bits. Lower is better.
        """
        filtered = filter_data(self._fitted, X)
        bits = {}
        for variable in filtered.panel.get_variables(MEASURED):
            surprisals = filtered.compute_surprisals(variable)
            if not np.isnan(surprisals).all():
                bits[self.variables_[variable]] = float(np.nanmean(surprisals))
        if not bits:
            raise InputError("X must have at least two consecutive steps to be scored.")
        return bits

    def score(self, X: SeriesData, y: None = None) -> float:
        """Compute the negative log loss, so that higher is better, as scikit-learn expects.

        Parameters
        ----------
        X
            Data with the fitted columns.
        y
            Ignored.

        Returns
        -------
        float
            Minus the mean of `bits` over the variables.
        """
        return -float(np.mean(list(self.bits(X).values())))

    def forecast(
        self,
        steps: int = 10,
        *,
        start: StartOption = None,
        set: Interventions = None,
        level: float = 0.9,
        runs: int = 1000,
        random_state: Seed = 0,
    ) -> pl.DataFrame:
        """Forecast the numeric variables by Monte Carlo simulation.

        Unlike `simulate`, a forecast extrapolates trends and may leave the range of the data.

        Parameters
        ----------
        steps
            The forecast horizon.
        start, set, random_state
            As in `simulate`.
        level
            The coverage of the prediction intervals.
        runs
            The number of simulated trajectories.

        Returns
        -------
        polars.DataFrame
            The columns variable, step, time, mean, median, low and high.
        """
        if not isinstance(level, float) or not 0 < level < 1:
            raise InputError(t"{Argument('level')} must be between 0 and 1, got {level!r}.")
        trajectories = sample_trajectories(
            self._fitted, steps, runs, start, set, random_state, within_range=False
        )
        return build_forecast_table(self._fitted, trajectories, level)

    def simulate(
        self,
        steps: int = 100,
        *,
        runs: int = 1,
        start: StartOption = None,
        set: Interventions = None,
        random_state: Seed = 0,
    ) -> pl.DataFrame:
        """Sample new series from the model, within the range of the fitted data.

        Parameters
        ----------
        steps, runs
            The length and the number of the series.
        start
            A table to continue from, "end" to continue the fitted data, or "beginning" to restart
            at its first time. The default is "end", or "beginning" if there is a treatment.
        set
            Variables to fix at a value, or at one value per step, such as ``{"dose": 0}``.
        random_state
            The seed. Calls with the same seed use common random numbers, so they are comparable.

        Returns
        -------
        polars.DataFrame
            The columns run, step and time, then the variables.
        """
        trajectories = sample_trajectories(
            self._fitted, steps, runs, start, set, random_state, within_range=True
        )
        return build_simulation_table(self._fitted, trajectories)

    def to_state(self) -> SavedSeriesModel:
        """Export the state that `bitsift.save` writes.

        Returns
        -------
        dict
            JSON values and arrays.
        """
        return deepcopy(encode_model(self._fitted))

    @classmethod
    def from_state(cls, state: SavedSeriesModel) -> Self:
        """Restore a saved model.

        Parameters
        ----------
        state
            The output of `to_state`.

        Returns
        -------
        Self
            The fitted model.
        """
        fitted = decode_model(state)
        # One step reads every array, so a wrong shape raises during loading.
        sample_trajectories(fitted, 1, 1, "end", None, 0, within_range=True)
        return cls(fitted)
