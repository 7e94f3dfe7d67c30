"""The saved form of a fitted model.

The keys of these dictionaries are the model file format. They are independent of the field names
of the classes, and must not be renamed.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from bitsift.markov.baseline.model import Baseline
from bitsift.markov.baseline.treatments import Treatment
from bitsift.markov.links.channels import Channels
from bitsift.markov.model.fitted_model import FittedModel
from bitsift.markov.model.predictor import Predictor
from bitsift.markov.series.saved_state import (
    SavedDiscretization,
    SavedPanel,
    decode_discretization,
    decode_panel,
    encode_discretization,
    encode_panel,
)


class SavedChannels(TypedDict):
    """The saved form of `Channels`."""

    owner: np.ndarray
    code: np.ndarray


class SavedTreatment(TypedDict):
    """The saved form of `Treatment`."""

    variable: int
    levels: np.ndarray
    scores: np.ndarray
    knots: np.ndarray


class SavedBaseline(TypedDict):
    """The saved form of `Baseline`."""

    mean: np.ndarray
    spread: np.ndarray
    periods: Sequence[float]
    waves: Sequence[np.ndarray]
    span: Sequence[int]
    trend: np.ndarray
    shifts: np.ndarray
    heights: np.ndarray
    treatments: Sequence[SavedTreatment]
    responses: Sequence[np.ndarray]
    offsets: np.ndarray
    patience: np.ndarray


class SavedPredictor(TypedDict):
    """The saved form of `Predictor`."""

    smooth: bool
    constant: float
    effects: np.ndarray
    curves: np.ndarray
    tests: np.ndarray
    thresholds: np.ndarray
    shares: np.ndarray
    values: np.ndarray
    low: float
    typical: float
    high: float
    n: int


class SavedSeriesModel(TypedDict):
    """The saved form of `SeriesModel`."""

    tail: SavedPanel
    states: Sequence[SavedDiscretization]
    channels: SavedChannels
    baseline: SavedBaseline
    nodes: np.ndarray
    predictors: Sequence[SavedPredictor]
    mixing: np.ndarray
    whole: Sequence[bool]


def encode_model(model: FittedModel) -> SavedSeriesModel:
    """Map the fields of `model` to their saved keys. The arrays are not copied."""
    return {
        "tail": encode_panel(model.last_rows),
        "states": [encode_discretization(item) for item in model.discretizations],
        "channels": {"owner": model.channels.variable_index, "code": model.channels.category_code},
        "baseline": _encode_baseline(model.baseline),
        "nodes": model.knots,
        "predictors": [_encode_predictor(predictor) for predictor in model.predictors],
        "mixing": model.noise_mixing,
        "whole": model.is_integer,
    }


def decode_model(state: SavedSeriesModel) -> FittedModel:
    """Invert `encode_model`. Raise `ValueError` if the arrays are inconsistent."""
    model = FittedModel(
        last_rows=decode_panel(state["tail"]),
        discretizations=[decode_discretization(item) for item in state["states"]],
        channels=Channels(
            variable_index=state["channels"]["owner"], category_code=state["channels"]["code"]
        ),
        baseline=_decode_baseline(state["baseline"]),
        knots=state["nodes"],
        predictors=[_decode_predictor(item) for item in state["predictors"]],
        noise_mixing=state["mixing"],
        is_integer=state["whole"],
    )
    model.check_integrity()
    return model


def _encode_baseline(baseline: Baseline) -> SavedBaseline:
    return {
        "mean": baseline.mean,
        "spread": baseline.standard_deviation,
        "periods": baseline.periods,
        "waves": baseline.harmonic_coefficients,
        "span": baseline.time_range,
        "trend": baseline.trend_coefficients,
        "shifts": baseline.shifts,
        "heights": baseline.shift_coefficients,
        "treatments": [_encode_treatment(treatment) for treatment in baseline.treatments],
        "responses": baseline.treatment_coefficients,
        "offsets": baseline.replicate_offsets,
        "patience": baseline.shrinkage_pseudocount,
    }


def _decode_baseline(state: SavedBaseline) -> Baseline:
    return Baseline(
        mean=state["mean"],
        standard_deviation=state["spread"],
        periods=state["periods"],
        harmonic_coefficients=state["waves"],
        time_range=state["span"],
        trend_coefficients=state["trend"],
        shifts=state["shifts"],
        shift_coefficients=state["heights"],
        treatments=[_decode_treatment(item) for item in state["treatments"]],
        treatment_coefficients=state["responses"],
        replicate_offsets=state["offsets"],
        shrinkage_pseudocount=state["patience"],
    )


def _encode_treatment(treatment: Treatment) -> SavedTreatment:
    return {
        "variable": treatment.variable,
        "levels": treatment.levels,
        "scores": treatment.scores,
        "knots": treatment.knots,
    }


def _decode_treatment(state: SavedTreatment) -> Treatment:
    return Treatment(
        variable=state["variable"],
        levels=state["levels"],
        scores=state["scores"],
        knots=state["knots"],
    )


def _encode_predictor(predictor: Predictor) -> SavedPredictor:
    return {
        "smooth": predictor.is_continuous,
        "constant": predictor.intercept,
        "effects": predictor.terms,
        "curves": predictor.curves,
        "tests": predictor.splits,
        "thresholds": predictor.thresholds,
        "shares": predictor.probabilities,
        "values": predictor.outcome_values,
        "low": predictor.minimum,
        "typical": predictor.median,
        "high": predictor.maximum,
        "n": predictor.row_count,
    }


def _decode_predictor(state: SavedPredictor) -> Predictor:
    return Predictor(
        is_continuous=state["smooth"],
        intercept=state["constant"],
        terms=state["effects"],
        curves=state["curves"],
        splits=state["tests"],
        thresholds=state["thresholds"],
        probabilities=state["shares"],
        outcome_values=state["values"],
        minimum=state["low"],
        median=state["typical"],
        maximum=state["high"],
        row_count=state["n"],
    )
