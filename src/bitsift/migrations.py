"""Conversion of saved states from earlier format versions to the current one."""

from typing import Any

import numpy as np

#: A decoded state. It is unvalidated: the `from_state` method of its kind checks it afterwards.
type _State = dict[str, Any]


def migrate_state(kind: str | None, state: Any, version: int) -> object:
    """Convert a decoded state to the current format.

    Parameters
    ----------
    kind
        The saved kind of model, or ``"FitState"`` for findings.zip.
    state
        The state as it was saved.
    version
        The format version of its file.

    Returns
    -------
    object
        The state in the current format.
    """
    if version == 1 and kind in _FROM_FORMAT_1:
        return _FROM_FORMAT_1[kind](state)
    return state


def _migrate_vocabulary(state: _State) -> _State:
    """Format 1 used tokenizer version 1, and all languages' stop words in every document."""
    return state | {"language_stop_words": {}, "language_indicators": {}, "tokenizer_version": 1}


def _migrate_term_counter(state: _State) -> _State:
    return state | {"terms": _migrate_vocabulary(state["terms"])}


def _migrate_cluster_model(state: _State) -> _State:
    """Format 1 had one level of clusters over words."""
    leaves = np.arange(len(state["centroids"]["masses"]))
    classifier = {
        "centroids": state["centroids"],
        "ancestors": leaves[None],
        "root_level": 0,
        "entropy_weight": 0.0,
        "level": 0,
        "leaf_labels": leaves,
        "prototypes": None,
        "prototype_masses": None,
        "embedding_weight": 0.0,
    }
    vocabulary = _migrate_vocabulary(state["vocabulary"])
    return state | {"vocabulary": vocabulary, "classifier": classifier, "embedder": None}


def _migrate_fit_state(state: _State) -> _State:
    """Format 1 had other stable levels of a sample, and subclusters, but neither were nested."""
    labels, pool = state["labels"], state["pool"]

    def build_level(level_labels: np.ndarray) -> _State:
        runs = np.empty((0, len(pool)), np.int16)
        return {"labels": level_labels, "names": [], "runs": runs, "is_nested": False}

    levels = [build_level(labels) | {"runs": state["runs"], "is_nested": True}]
    for pool_labels in state["levels"]:
        level_labels = np.full(len(labels), -1)
        level_labels[pool[: len(pool_labels)]] = pool_labels
        levels.append(build_level(level_labels))
    if has_subclusters := state["subclusters"].max() >= 0:
        levels.append(build_level(state["subclusters"]))
    return state | {
        "levels": levels,
        "selected_level": 0,
        "root_level": 0,
        "subcluster_level": len(levels) - 1 if has_subclusters else None,
        "is_outlier": np.zeros(len(labels), np.bool_),
        "encoder_warning": "",
        "chance": state["chance"] | {"shuffled_deviation_bits": 0.0},
    }


_FROM_FORMAT_1 = frozendict(
    ClusterModel=_migrate_cluster_model,
    TermCounter=_migrate_term_counter,
    FitState=_migrate_fit_state,
)
