"""One reference chain, and functions that write it in the supported input formats."""

import numpy as np

from bitsift import measure_patterns
from tests.cvm.oracles import simulate_symmetric_chain

BITS = simulate_symmetric_chain(np.random.default_rng(0), 240, 0.7)
EXPECTED_Z = measure_patterns(BITS).z


def format_bits(one_symbol, zero_symbol, separator=""):
    return separator.join(one_symbol if bit else zero_symbol for bit in BITS)


def format_table(header, format_row):
    """Return the text of a table with the line ``format_row(index, bit)`` for each of `BITS`."""
    return "\n".join([header, *(format_row(i, bit) for i, bit in enumerate(BITS))]) + "\n"


def wrap_lines(text, width=60):
    return "\n".join(text[i : i + width] for i in range(0, len(text), width)) + "\n"


def make_date(day_offset):
    return np.datetime64("2020-01-01") + np.timedelta64(day_offset, "D")
