"""The mapping of texts, numbers and symbols to the two states."""

import time
import unicodedata

import numpy as np
import polars as pl
import pytest

from bitsift import measure_patterns
from bitsift.cvm.encoding.chains import EncodingOptions
from bitsift.cvm.encoding.dispatch import _parse_number_list, encode_sequences
from bitsift.cvm.inputs import collect_sequences
from bitsift.data.sequences import coerce_sequences
from tests.cvm.oracles import SENTENCE, simulate_symmetric_chain
from tests.cvm.samples import BITS


def encode_to_string(sequence, **options):
    encoding = EncodingOptions(**options)
    chains = encode_sequences(collect_sequences(sequence, encoding), encoding)
    return "".join("BA?"[state] for state in chains.states)


@pytest.mark.parametrize(
    ("sequence", "options", "expected"),
    [
        ("Déjà VU, 12 Øl!", {}, "ABABABBA"),
        (unicodedata.normalize("NFD", "Déjà vu"), {}, "ABABAB"),
        ("Straße ﬁn İs", {}, "AAABAABABABA"),
        ("Go™ № 5 ℃", {}, "AB"),
        ("Мой ёж", {}, "ABABA"),
        ("Ἑλλάδα", {}, "BAABAB"),
        ("my way", {"vowels": "A, E"}, "AAABA"),
        ("my way", {"word_breaks": True}, "AB?ABB"),
        ("see 東 now", {}, "ABB?ABA"),
        ("किताब", {"vowels": "अआइाि"}, "ABABA"),
        ("GATTACA", {}, "AABBABA"),
        ("ac gu\n10 NRY-", {"encode": "dna"}, "ABAB?AB?"),
        ("A cat", {}, "BABA"),
        ("ABBA", {}, "ABBA"),
        ("H T t?h", {}, "ABB?A"),
        ("+--+", {}, "ABBA"),
        ("0110 1001", {}, "BAABABBA"),
        ("0123", {"states": ("02", "1")}, "ABA?"),
        ("0123", {"states": "1"}, "BABB"),
        ("1.5, 7, NA, -2e1, 9", {}, "BA?BA"),
        ([3, 1, None, 4, np.inf, 2], {}, "AB?A?B"),
        ([0, 0, 0, 5, 0, 2], {}, "BBBABA"),
        ([9, 9, 9, 5, 9, 2], {}, "AAABAB"),
        (np.array([-1, 1, 1, -1], np.int8), {}, "BAAB"),
        (np.ma.array([1, 0, 9, 1], mask=[0, 0, 1, 0]), {}, "AB?A"),
        ([1, 2, 2, 1, None, 3, 4], {"encode": "change"}, "A?B??A"),
        ([1, 2, 3, 1], {"states": (1, 3)}, "A?BA"),
        (["no", "Yes ", None, "yes"], {}, "BA?A"),
        (["NW", "SE", "NE", "cv"], {"states": "NW NE,SE"}, "ABA?"),
        (list("banana"), {}, "ABABAB"),
    ],
)
def test_encoding_assigns_expected_states(sequence, options, expected):
    assert encode_to_string(sequence, **options) == expected


def test_list_of_numbers_is_encoded_like_array():
    assert measure_patterns(BITS.tolist()).to_dict() == measure_patterns(BITS).to_dict()
    assert encode_to_string([2**60 + 1, 2**60, 2**60, 2**60 + 1]) == "ABBA"
    assert encode_to_string([2**70, 1, 2, 2**71]) == "ABBA"


def test_second_symbol_is_detected_after_long_run():
    assert measure_patterns("A" * 300_000 + "B" * 100_000).x == (0.75, 0.25)


@pytest.mark.parametrize("prefix", ["", "1.5 2 "])
def test_number_list_parser_rejects_long_digit_run_without_backtracking(prefix):
    start_time = time.process_time()
    assert _parse_number_list(pl.Series([prefix + "01" * 500_000 + "?"])) is None
    assert time.process_time() - start_time < 5


def test_text_encoding_is_independent_of_chunk_size(monkeypatch):
    texts = ["", " a b", "", "Déjà vu, " * 9, "...", SENTENCE, "", "x "]
    monkeypatch.setattr("bitsift.cvm.encoding.texts._CHUNK_SIZE", 5)
    chains = encode_sequences(coerce_sequences(texts), EncodingOptions())
    assert np.diff(chains.offsets).tolist() == [0, 2, 0, 54, 0, 30, 0, 1]
    assert encode_to_string(texts) == "".join(
        encode_to_string(text, encode="vowels") for text in texts
    )


@pytest.mark.parametrize("index", [2**16, 2**18 + 3, -2, -1])
@pytest.mark.parametrize("value", [2, 4, -128])
def test_non_binary_value_after_binary_prefix_triggers_full_encoding(index, value):
    numbers = simulate_symmetric_chain(np.random.default_rng(0), 2**19, 0.7).astype(np.int8)
    numbers[index] = value
    expected = measure_patterns(numbers.astype(float)).to_dict()
    assert measure_patterns(numbers).to_dict() == expected
    assert measure_patterns(numbers.astype(np.int64)).to_dict() == expected
