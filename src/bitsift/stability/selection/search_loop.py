"""The loop of a search over k: fit a range, resample its candidates, and widen the range.

The loop is independent of the model. Its callbacks share the caller's cache of fits, and the caller
defines the type of the scores.
"""

from collections.abc import Callable
from itertools import count


def search_over_k[Scores](
    initial_ks: range,
    *,
    fit: Callable[[range], object],
    score: Callable[[], Scores],
    widen: Callable[[Scores], range | None],
    resample: Callable[[Scores], bool] | None = None,
    max_resample_rounds: int | None = None,
    widen_early: bool = False,
) -> Scores:
    """Fit and score ranges of k until `widen` returns no further range.

    Parameters
    ----------
    initial_ks
        The first range to fit. It may be empty if the caller has already fitted some values.
    fit
        Fits a range of k, with enough resamples for `score`.
    score
        Scores everything that has been fitted. It is called after each change of the fits.
    widen
        Returns the next range to fit, or None or an empty range to end the search. It must have no
        side effects, since it can be called more than once with the same scores.
    resample
        Runs one round of resamples for the values of k that can still be selected, and returns
        whether it added any. After each fit it is called until it returns False.
    max_resample_rounds
        The maximum number of calls of `resample` after each fit.
    widen_early
        Whether to skip the remaining rounds of resamples as soon as `widen` returns a range.

    Returns
    -------
    Scores
        The last output of `score`.

    Examples
    --------
    >>> scores = {}
    >>> search_over_k(
    ...     range(2, 5),
    ...     fit=lambda ks: scores.update({k: -abs(k - 6) for k in ks}),
    ...     score=lambda: max(scores, key=scores.get),
    ...     widen=lambda best_k: range(best_k + 1, best_k + 4) if best_k == max(scores) else None,
    ... )
    6
    """
    ks = initial_ks
    while True:
        fit(ks)
        scores = score()
        for _ in count() if max_resample_rounds is None else range(max_resample_rounds):
            if resample is None or (widen_early and widen(scores)) or not resample(scores):
                break
            scores = score()
        if not (next_ks := widen(scores)):
            return scores
        ks = next_ks
