"""`MarkovModel`: the model of several series as a scikit-learn estimator."""

from dataclasses import fields
from typing import NotRequired, Self, TypedDict

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bitsift.markov.drivers import analyse_series
from bitsift.markov.model.fitted_model import FittedModel
from bitsift.markov.model.series_model import SeriesModel
from bitsift.markov.options import DriverOptions, Periods
from bitsift.markov.series.discretization import Schemes
from bitsift.markov.series.inputs import SeriesData
from bitsift.markov.series.time_grid import TimeLike
from bitsift.markov.series.variable_selection import ColumnNames
from bitsift.resampling.seeds import Seed


class SavedParameters(TypedDict):
    """The saved parameters of `MarkovModel`. `start` and `end` are written only if they are set."""

    max_lag: int | None
    time: str | None
    group: str | None
    columns: ColumnNames
    exclude: ColumnNames
    inputs: ColumnNames
    onset: str | None
    start: NotRequired[str]
    end: NotRequired[str]
    period: Periods
    time_step: float | str | None
    discretize: Schemes
    alpha: float
    random_state: Seed
    n_jobs: int | None


class SavedMarkovModel(TypedDict):
    """The saved form of `MarkovModel`."""

    parameters: SavedParameters
    model: SeriesModel


class MarkovModel(BaseEstimator, SeriesModel):
    """A variable-memory Markov model: one context tree per variable, over its selected lags.

    The fit is that of `find_drivers`. The methods are those of `SeriesModel`: `predict`,
    `predict_proba`, `bits`, `score`, `forecast` and `simulate`.

    Parameters
    ----------
    max_lag, period, alpha
        The longest lag, the seasonal periods and the family-wise error rate; see `find_drivers`.
    time, group, columns, exclude, inputs
        The roles of the columns; see `find_drivers`.
    onset, start, end
        The onset of treatments, and the first and last time to fit; see `find_drivers`.
    time_step, discretize
        The time grid's step and the states; see `find_drivers`.
    random_state, n_jobs
        The seed, and the number of cores.

    Attributes
    ----------
    variables_, states_, contexts_
        The variables, the names of their states, and the (variable, lag) pairs that each uses.
    links_, rules_
        The tables of `find_drivers`. They are not saved with the model.

    References
    ----------
    Ron, Singer and Tishby (1996), The power of amnesia, Machine Learning 25.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=500)
    >>> model = MarkovModel().fit({"x": x, "y": np.roll(x, 24) + rng.normal(size=500)})
    >>> ("x", 24) in model.contexts_["y"]
    True
    >>> model.simulate(50, runs=2).shape
    (100, 5)
    """

    def __init__(
        self,
        max_lag: int | None = None,
        *,
        time: str | None = None,
        group: str | None = None,
        columns: ColumnNames = None,
        exclude: ColumnNames = None,
        inputs: ColumnNames = None,
        onset: TimeLike | None = None,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        period: Periods = None,
        time_step: float | str | None = None,
        discretize: Schemes = None,
        alpha: float = 0.05,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.max_lag = max_lag
        self.time = time
        self.group = group
        self.columns = columns
        self.exclude = exclude
        self.inputs = inputs
        self.onset = onset
        self.start = start
        self.end = end
        self.period = period
        self.time_step = time_step
        self.discretize = discretize
        self.alpha = alpha
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _fitted(self) -> FittedModel:
        check_is_fitted(self, "engine_")
        return self.engine_

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def fit(self, X: SeriesData, y: None = None) -> Self:
        """Select the links and grow the context trees.

        Parameters
        ----------
        X
            A table, frame or array with one row per time, or a list of them as replicates.
        y
            Ignored.

        Returns
        -------
        MarkovModel
            The fitted estimator.
        """
        options = DriverOptions(
            **{field.name: getattr(self, field.name) for field in fields(DriverOptions)}
        )
        result = analyse_series(X, options, self.random_state, self.n_jobs)
        self.engine_, self.links_, self.rules_ = result.model.engine_, result.links, result.rules
        return self

    def to_state(self) -> SavedMarkovModel:  # type: ignore[override]
        """Export the state that `bitsift.save` writes.

        Returns
        -------
        dict
            JSON values and a nested `SeriesModel`.
        """
        parameters: SavedParameters = {
            "alpha": self.alpha,
            "columns": self.columns,
            "discretize": self.discretize,
            "exclude": self.exclude,
            "group": self.group,
            "inputs": self.inputs,
            "max_lag": self.max_lag,
            "n_jobs": self.n_jobs,
            "onset": None if self.onset is None else str(self.onset),
            "period": self.period,
            "random_state": self.random_state,
            "time": self.time,
            "time_step": self.time_step,
        }
        if self.start is not None:
            parameters["start"] = str(self.start)
        if self.end is not None:
            parameters["end"] = str(self.end)
        return {"parameters": parameters, "model": SeriesModel(self._fitted)}

    @classmethod
    def from_state(cls, state: SavedMarkovModel) -> Self:  # type: ignore[override]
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
        model = cls(**state["parameters"])
        model.engine_ = state["model"].engine_
        return model
