"""Configuration shared by the tests and the doctests."""

from hypothesis import settings

from benchmarks.harness import use_fresh_kernel_cache

use_fresh_kernel_cache()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")
