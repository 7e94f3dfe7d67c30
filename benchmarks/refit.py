"""Refitting the fields of a frozen settings dataclass, with validation on held-out cases."""

from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf
from operator import attrgetter

from benchmarks.harness import print_table


@dataclass(frozen=True)
class Refit:
    """The result of `refit_settings`.

    Attributes
    ----------
    settings
        The refitted settings.
    field_values
        For each field of the grid: its current and its refitted value.
    split_scores
        For "Training" and each held-out split: the case count, and the total scores of the current
        and the refitted settings.
    """

    settings: object
    field_values: dict[str, tuple[object, object]]
    split_scores: dict[str, tuple[int, float, float]]


def replace_field(settings, path, value):
    """Return a copy of `settings` with `value` at `path`, which is dotted for a nested field."""
    name, _, subpath = path.partition(".")
    if subpath:
        value = replace_field(getattr(settings, name), subpath, value)
    return replace(settings, **{name: value})


def refit_settings(
    current, grid, score_case, training_cases, held_out_splits, *, min_gain=0, max_case_score=inf
):
    """Maximise the total training score by coordinate ascent, then score the held-out cases.

    The fields are searched in the order of `grid`, repeatedly, until none changes.

    Parameters
    ----------
    current
        The initial settings, a frozen and hashable dataclass.
    grid
        The alternative values of each field, keyed by its name or dotted path. The value in
        `current` is always included.
    score_case
        A deterministic function of (settings, case) that returns a score; higher is better.
    training_cases
        The cases that the search maximises the score of.
    held_out_splits
        Lists of cases by name. They are scored only after the search.
    min_gain
        A value is replaced only if the total training score rises by more than this.
    max_case_score
        An upper bound on `score_case`. It does not affect the result, but lets the search abandon
        a value as soon as the remaining cases cannot make it an improvement.

    Returns
    -------
    Refit
        The refitted settings, and the scores of both settings on every split.
    """
    splits = {"Training": training_cases, **held_out_splits}

    @cache
    def get_score(settings, split_name, index):
        return score_case(settings, splits[split_name][index])

    def sum_scores(settings, split_name="Training"):
        return sum(get_score(settings, split_name, i) for i in range(len(splits[split_name])))

    def is_improvement(candidate, incumbent):
        # The incumbent's worst cases come first, since they lower the upper bound fastest.
        order = sorted(range(len(training_cases)), key=partial(get_score, incumbent, "Training"))
        threshold, total = sum_scores(incumbent) + min_gain, 0
        for scored_count, index in enumerate(order):
            if total + (len(order) - scored_count) * max_case_score <= threshold:
                return False
            total += get_score(candidate, "Training", index)
        return total > threshold

    best, previous = current, None
    while best != previous:
        previous = best
        for path, values in grid.items():
            for value in (attrgetter(path)(current), *values):
                if is_improvement(candidate := replace_field(best, path, value), best):
                    best = candidate
    split_scores = {
        name: (len(cases), sum_scores(current, name), sum_scores(best, name))
        for name, cases in splits.items()
    }
    field_values = {path: (attrgetter(path)(current), attrgetter(path)(best)) for path in grid}
    return Refit(best, field_values, split_scores)


def print_refit(refit):
    """Print the current and refitted value of each field, then the scores on each split."""
    print_table(
        [
            {"Field": path, "Current": current, "Refitted": refitted}
            for path, (current, refitted) in refit.field_values.items()
        ]
    )
    print_table(
        [
            {"Split": name, "Cases": case_count, "Current": current, "Refitted": refitted}
            for name, (case_count, current, refitted) in refit.split_scores.items()
        ]
    )
