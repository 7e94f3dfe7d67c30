"""Two-state chains, and the options that control the encoding."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bitsift.cvm.encoding.alphabets import Alphabet, StateSymbols, choose_alphabet
from bitsift.data.errors import Argument, InputError, check_choice

TEXT_ENCODINGS, NUMERIC_ENCODINGS = ("vowels", "dna"), ("median", "change")
ENCODINGS = ("auto", *TEXT_ENCODINGS, *NUMERIC_ENCODINGS, "symbols")

type Symbol = str | float
#: The `states` argument: "A" or "A,B", or a list of one or two symbols or collections of symbols.
type StatesLike = Symbol | Collection[Symbol] | Sequence[Symbol | Collection[Symbol]]


@dataclass(frozen=True, kw_only=True)
class EncodingOptions:
    """The options that map the input to two states.

    Attributes
    ----------
    encode, vowels, states, word_breaks
        As for `measure_patterns`.
    """

    encode: str = "auto"
    vowels: str | None = None
    states: StatesLike | None = None
    word_breaks: bool = False

    def __post_init__(self) -> None:
        check_choice("encode", self.encode, ENCODINGS)
        if self.states is not None and self.encode not in ("auto", "symbols"):
            raise InputError(
                t"{Argument('states', self.states)} cannot be combined with "
                t"{Argument('encode', self.encode)}. Omit one of them."
            )
        is_text = self.encode in ("auto", "vowels") and self.states is None
        if (self.vowels is not None or self.word_breaks) and not is_text:
            raise InputError(
                t"{Argument('vowels')} and {Argument('word_breaks')} apply only with "
                t"{Argument('encode', 'vowels')} and without {Argument('states')}."
            )

    def parse_states(self) -> StateSymbols | None:
        """Parse `states` into the symbols of A and of B, or return None if it is not set."""
        if self.states is None:
            return None
        argument = self.states.split(",") if isinstance(self.states, str) else self.states
        items = argument if isinstance(argument, list | tuple) else [argument]
        by_state = [
            [
                str(symbol).strip()
                for symbol in (item if isinstance(item, list | set | tuple) else [item])
            ]
            for item in items
        ]
        if len(by_state) not in (1, 2) or not all(symbols and all(symbols) for symbols in by_state):
            raise InputError(
                t"{Argument('states')} must have the form A or A,B, such as AG,CT, got "
                t"{self.states!r}."
            )
        return by_state[0], by_state[1] if len(by_state) == 2 else None

    def build_alphabet(self, texts: pl.Series, format_encoding: str | None = None) -> Alphabet:
        """Build the alphabet for `texts`. `format_encoding` is the default of their file format."""
        if self.encode in NUMERIC_ENCODINGS:
            raise InputError(t"{Argument('encode', self.encode)} requires numbers, got text.")
        return choose_alphabet(
            texts,
            (format_encoding or "auto") if self.encode == "auto" else self.encode,
            vowels=self.vowels,
            states=self.parse_states(),
            word_breaks=self.word_breaks,
        )


@dataclass(frozen=True, eq=False)
class Chains:
    """Two-state sequences, concatenated in one array.

    Attributes
    ----------
    states
        The state of each unit, or `GAP`.
    offsets
        The start index of each sequence, followed by the total length.
    encode, state_descriptions
        The encoding that was applied, and descriptions of the states A and B.
    notes
        Notes on the encoding, for the result.
    alphabet, n_unknown_script
        For texts: the mapping from characters to states, and the number of letters in scripts
        without known vowels.
    """

    states: np.ndarray
    offsets: np.ndarray
    encode: str
    state_descriptions: tuple[str, str]
    notes: tuple[str, ...] = ()
    alphabet: Alphabet | None = None
    n_unknown_script: int = 0
