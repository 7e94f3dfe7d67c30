from dataclasses import asdict, dataclass, replace
from unittest.mock import Mock

from benchmarks.choose_k_refit import GRID, build_case, is_k_correct
from benchmarks.refit import print_refit, refit_settings, replace_field
from bitsift.stability.selection.settings import DEFAULT_SETTINGS
from tests.stability.blobs import BLOBS


@dataclass(frozen=True)
class Inner:
    y: int = 0


@dataclass(frozen=True)
class Outer:
    x: int = 0
    unused: int = 5
    inner: Inner = Inner()


def score_distance(settings, target):
    """The optimal x equals y, so x improves only in the pass after y has changed."""
    return -abs(settings.x - settings.inner.y) - 3 * abs(settings.inner.y - target)


TOY_GRID = frozendict({"x": (1, 2), "unused": (4, 6), "inner.y": (1, 2)})


def test_refit_converges_on_training_cases_and_keeps_tied_values(capsys):
    refit = refit_settings(Outer(), TOY_GRID, score_distance, [2], {"Held out": [0, 0]})
    assert refit.settings == Outer(x=2, unused=5, inner=Inner(y=2))
    assert refit.split_scores == {"Training": (1, -6, 0), "Held out": (2, 0, -12)}
    assert refit.field_values == {"x": (0, 2), "unused": (5, 5), "inner.y": (0, 2)}
    print_refit(refit)
    assert "| inner.y | 0 | 2 |" in capsys.readouterr().out


def test_refit_ignores_gain_at_or_below_min_gain():
    assert (
        refit_settings(Outer(), TOY_GRID, score_distance, [2], {}, min_gain=4).settings == Outer()
    )


def test_max_case_score_skips_cases_without_changing_result():
    def run_refit(**options):
        score_case = Mock(side_effect=score_distance)
        refit = refit_settings(Outer(), TOY_GRID, score_case, [1, 1, 1, 1, 2], {}, **options)
        return refit, score_case.call_count

    expected, exhaustive_count = run_refit()
    actual, pruned_count = run_refit(max_case_score=0)
    assert actual == expected
    assert pruned_count < exhaustive_count


def test_grid_brackets_every_default_setting():
    defaults = asdict(DEFAULT_SETTINGS)
    defaults |= {f"separation.{name}": value for name, value in defaults.pop("separation").items()}
    assert GRID.keys() == defaults.keys()
    assert all(low < defaults[path] < high for path, (low, high) in GRID.items())


def test_settings_determine_selected_k():
    case = build_case(BLOBS, 3)
    assert is_k_correct(DEFAULT_SETTINGS, case)
    assert not is_k_correct(replace_field(DEFAULT_SETTINGS, "separation.min_valley_depth", 2), case)
    assert not is_k_correct(replace(DEFAULT_SETTINGS, min_jaccard=2, strict_min_jaccard=2), case)
