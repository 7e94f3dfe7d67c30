"""Seeds, subsamples, p-values, multiple-testing corrections and the parallel map."""

from bitsift.resampling.parallel import limit_native_threads, parallel_map, run_concurrently
from bitsift.resampling.scheduler import use_scheduler
from bitsift.resampling.seeds import Seed, draw_subsample, get_recorded_seed, spawn_seeds
from bitsift.resampling.significance import adjust_p_values, compute_permutation_p_value

__all__ = [
    "Seed",
    "adjust_p_values",
    "compute_permutation_p_value",
    "draw_subsample",
    "get_recorded_seed",
    "limit_native_threads",
    "parallel_map",
    "run_concurrently",
    "spawn_seeds",
    "use_scheduler",
]
