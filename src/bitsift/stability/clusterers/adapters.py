"""Adapters that give every clusterer the signature (X, k, seed)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from numpy.typing import ArrayLike
lazy from sklearn.base import clone
lazy from sklearn.cluster import AgglomerativeClustering, SpectralClustering
lazy from sklearn.mixture import GaussianMixture

from bitsift.data.errors import Argument, InputError, check_choice
from bitsift.stability.clusterers.classification_em import fit_classification_em
from bitsift.stability.clusterers.connected_components import fit_connected_components
from bitsift.stability.clusterers.kmeans import fit_kmeans
from bitsift.stability.geometry.projection import PairwiseKind

ALGORITHMS = ("kmeans", "ellipsoids", "gaussian-mixture", "ward", "average", "single", "spectral")
#: Common names of the parameter for the number of clusters, in order of precedence.
_K_PARAMETER_NAMES = (
    *("n_clusters", "num_clusters", "n_cluster", "nclusters", "k", "K", "n_groups", "n_classes"),
    *("n_medoids", "n_centers", "n_components", "n_topics", "num_topics"),
)
#: The kind of matrix that an estimator takes if this parameter is "precomputed".
_PAIRWISE_KINDS: Mapping[str, PairwiseKind] = frozendict(
    metric="distance", affinity="similarity", kernel="similarity"
)
MAX_ROWS, _MAX_ROWS_IF_QUADRATIC = 10_000, 3000


class Estimator(Protocol):
    """A clusterer or pipeline that follows the scikit-learn estimator API."""

    def get_params(self, deep: bool = True) -> Mapping[str, object]:
        """Return the constructor parameters."""


#: A function of (X, k, seed) that returns one label per row. It chooses the type of X.
type FitFunction = Callable[..., ArrayLike]
#: An estimator, a function, or a name in `ALGORITHMS`.
type ClustererLike = Estimator | FitFunction | str


@dataclass(frozen=True)
class Clusterer:
    """A clustering algorithm and its input requirements.

    Attributes
    ----------
    name
        The name in reports.
    fit
        A function of (X, k, seed) that returns one label per row.
    pairwise_kind
        The meaning of the entries of X if it is a precomputed matrix, and otherwise None.
    transform
        The preprocessing steps of a pipeline, as a function of X.
    requires_raw_input
        Whether it is a pipeline that selects columns or imputes values, and needs X unconverted.
    max_rows
        A larger input is subsampled to this number of rows.
    is_built_in
        Whether it is k-means or classification EM, which need dense rows and find convex clusters.
    uses_projection
        Whether it is fitted on the leading principal axes, whatever the number of columns.
    ignores_k
        Whether it determines the number of clusters itself. Only the default criterion allows that.
    notes
        Sentences for the result on how the estimator's parameters were changed.
    """

    name: str
    fit: FitFunction
    pairwise_kind: PairwiseKind | None = None
    transform: Callable[[object], ArrayLike] | None = None
    requires_raw_input: bool = False
    max_rows: int = MAX_ROWS
    is_built_in: bool = False
    uses_projection: bool = False
    ignores_k: bool = False
    notes: tuple[str, ...] = ()


CONNECTED_COMPONENTS = Clusterer(
    "islands", fit_connected_components, uses_projection=True, ignores_k=True
)


def coerce_clusterer(estimator: ClustererLike, parameter: str | None = None) -> Clusterer:
    """Wrap an estimator, a function or an algorithm name in a `Clusterer`.

    Parameters
    ----------
    estimator
        A scikit-learn-style estimator, a function of (X, k, seed), or a name in `ALGORITHMS`.
    parameter
        The estimator's parameter for the number of clusters. By default it is inferred.

    Returns
    -------
    Clusterer
        The adapter. An estimator is cloned, and is never modified.
    """
    if isinstance(estimator, str):
        return _build_named_clusterer(estimator)
    if isinstance(estimator, type):
        raise InputError(
            t"{Argument('estimator')} must be an instance, such as {estimator.__name__}(), "
            t"and not its class."
        )
    if hasattr(estimator, "get_params"):
        return _wrap_estimator(estimator, parameter)
    if callable(estimator):
        return Clusterer(getattr(estimator, "__name__", "function"), estimator)
    raise InputError(
        t"{Argument('estimator')}, the first argument, must be a scikit-learn estimator, a "
        t"function of (X, k, seed) or one of {', '.join(ALGORITHMS)}, "
        t"got a {type(estimator).__name__}."
    )


def _build_named_clusterer(name: str) -> Clusterer:
    check_choice("estimator", name, ALGORITHMS)
    estimator: Estimator
    match name:
        case "kmeans":
            return Clusterer(name, fit_kmeans, is_built_in=True)
        case "ellipsoids":
            return Clusterer(name, fit_classification_em, is_built_in=True, uses_projection=True)
        case "gaussian-mixture":
            estimator = GaussianMixture(n_init=2)
        case "spectral":
            estimator = SpectralClustering(affinity="nearest_neighbors", assign_labels="cluster_qr")
        case _:
            estimator = AgglomerativeClustering(linkage=name)
    return Clusterer(name, _wrap_estimator(estimator, None).fit, max_rows=_MAX_ROWS_IF_QUADRATIC)


def _wrap_estimator(estimator: object, parameter: str | None) -> Clusterer:
    template = clone(estimator)
    steps = getattr(template, "steps", ())
    final_step, prefix = (steps[-1][1], f"{steps[-1][0]}__") if steps else (template, "")
    name, parameters = type(final_step).__name__, final_step.get_params(deep=False)
    if parameter is None:
        parameter = prefix + _infer_k_parameter(name, final_step.get_params())
    elif parameter not in template.get_params():
        raise InputError(
            t"{Argument('parameter', parameter)}: {name} has no parameter of that name. "
            t"Its parameters are: {', '.join(parameters)}."
        )
    notes: tuple[str, ...] = ()
    if parameters.get("n_init") == "auto":
        final_step.set_params(n_init=10)
        notes = (f"{name} ran with 10 starts, since a weak optimiser looks like unstable data.",)
    pairwise_kinds = [
        kind for key, kind in _PAIRWISE_KINDS.items() if str(parameters.get(key)) == "precomputed"
    ]
    is_quadratic = "linkage" in parameters or "affinity" in parameters or bool(pairwise_kinds)
    has_preprocessing = len(steps) > 1
    class_names = [type(value).__name__ for value in template.get_params().values()]
    return Clusterer(
        name,
        partial(_fit_estimator, template, parameter),
        pairwise_kind=pairwise_kinds[0] if pairwise_kinds and not has_preprocessing else None,
        transform=clone(template[:-1]).fit_transform if has_preprocessing else None,
        requires_raw_input=has_preprocessing
        and any(
            class_name.endswith(("ColumnTransformer", "Imputer")) for class_name in class_names
        ),
        max_rows=_MAX_ROWS_IF_QUADRATIC if is_quadratic else MAX_ROWS,
        notes=notes,
    )


def _infer_k_parameter(estimator_name: str, parameters: Mapping[str, object]) -> str:
    """Return the key of `parameters` that sets the number of clusters."""
    for common_name in _K_PARAMETER_NAMES:
        for key in sorted(parameters, key=len):
            if key.rpartition("__")[2] == common_name:
                return key
    integer_keys = [key for key, value in parameters.items() if type(value) is int]
    matches = [
        key for key in integer_keys if any(stem in key for stem in ("clus", "group", "centr"))
    ]
    if len(matches) == 1 and not matches[0].startswith(("min", "max")):
        return matches[0]
    raise InputError(
        t"Cannot infer which parameter of {estimator_name} is the number of clusters. "
        t"Set {Argument('parameter')} to one of: {', '.join(parameters)}."
    )


def _fit_estimator(
    template: Estimator, parameter: str, data: object, k: int, seed: int
) -> ArrayLike:
    """Fit a clone of `template` with `parameter` set to `k` and every random_state to `seed`."""
    seeds = {key: seed for key in template.get_params() if key.endswith("random_state")}
    model = clone(template).set_params(**seeds, **{parameter: k})
    labels: ArrayLike
    if hasattr(model, "fit_predict"):
        labels = model.fit_predict(data)
        return labels
    model.fit(data)
    if hasattr(model, "labels_"):
        labels = model.labels_
    elif hasattr(model, "predict"):
        labels = model.predict(data)
    else:
        labels = model.transform(data).argmax(axis=1)
    return labels
