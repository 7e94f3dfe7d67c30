"""The tuned constants of the default criterion."""

from dataclasses import dataclass, field

from bitsift.stability.geometry.separation import SeparationSettings


@dataclass(frozen=True, kw_only=True)
class StableBitsSettings:
    """The tuned constants of "stable-bits". ``benchmarks.choose_k_refit`` refits them.

    Attributes
    ----------
    separation
        The constants of the separation test.
    min_jaccard
        The mean Jaccard index that every cluster must reach in the subsamples.
    significant_valley_z_score, strict_min_jaccard
        If the median valley z-score is below the first, as in small samples, the second replaces
        `min_jaccard`. The ascent over k considers only trials whose mean z-score reaches the first.
    weak_valley_factor
        The factor on the score of clusters with weak valleys. Without it, one wide gap would raise
        the mean z-score enough to accept any partition of a small cluster beside it.
    decisive_valley_depth, decisive_jaccard
        If a method's minimum valley depth and minimum Jaccard index reach these values, later
        methods are searched only if they save more bits at a larger k. Connected components are
        not searched from this depth.
    finer_score_ratio, finer_jaccard_tolerance
        Another method's larger k is preferred if its score is at least this fraction of the best
        score, and its minimum Jaccard index is lower by at most this tolerance.
    """

    separation: SeparationSettings = field(default_factory=SeparationSettings)
    min_jaccard: float = 0.7
    significant_valley_z_score: float = 2.5
    strict_min_jaccard: float = 0.9
    weak_valley_factor: float = 0.75
    decisive_valley_depth: float = 0.6
    decisive_jaccard: float = 0.95
    finer_score_ratio: float = 0.9
    finer_jaccard_tolerance: float = 0.05


DEFAULT_SETTINGS = StableBitsSettings()
