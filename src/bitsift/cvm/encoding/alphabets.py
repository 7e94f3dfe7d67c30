"""Mappings from characters to states, for text, DNA and strings of two symbols."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from bitsift.cvm.counting import GAP, A, B
from bitsift.data.errors import Argument, InputError

#: Character classes in addition to A, B and GAP: a character that produces no unit, and a letter
#: of a script that has no known vowels.
SKIPPED, UNKNOWN_SCRIPT = 3, 4
#: Latin, Greek and Cyrillic. Accented letters are matched by their base letter.
DEFAULT_VOWELS = "aeiouy" + "αεηιουω" + "аеиоуыэюяіє"

#: The base vowel of letters that have no Unicode decomposition.
_BASE_VOWELS = frozendict(zip("æøœıəɛɔәөүұӕ", "aooieeoаоууа", strict=True))
#: Consonants whose Unicode decomposition is a vowel and a breve.
_BREVE_CONSONANTS = "йў"
_SEPARATORS, _GAP_CHARACTERS = ",;|\"'", "?-._*"
_TRUTHY_SYMBOLS = ("1", "true", "yes", "y", "on", "up", "high", "wet", "present", "+", "#")
_PURINES, _PYRIMIDINES = "AGR", "CTUY"
_MAX_SAMPLE_TEXTS, _MAX_SAMPLE_CHARACTERS = 2000, 200_000

#: The symbols of A, and those of B or None for all other symbols.
type StateSymbols = tuple[Collection[str], Collection[str] | None]


@dataclass(frozen=True)
class Alphabet:
    """A mapping from characters to states.

    Attributes
    ----------
    kind
        "vowels", "dna" or "symbols".
    a_characters, b_characters
        The characters of each state. For "vowels", `b_characters` holds the vowels. For
        "symbols", None denotes all other characters.
    word_breaks
        For "vowels", whether a character that is not a letter is a gap. Otherwise it is skipped.
    """

    kind: str
    a_characters: str = ""
    b_characters: str | None = None
    word_breaks: bool = False

    def describe_states(self) -> tuple[str, str]:
        """Return descriptions of the states A and B."""
        if self.kind == "symbols":
            state_b = (
                "any other" if self.b_characters is None else format_symbols(self.b_characters)
            )
            return format_symbols(self.a_characters), state_b
        return ("consonant", "vowel") if self.kind == "vowels" else ("purine", "pyrimidine")

    def normalize(self, texts: pl.Series) -> pl.Series:
        """For "vowels", apply NFKC normalisation to non-ASCII texts and expand ß to ss."""
        if self.kind != "vowels" or texts.str.len_bytes().sum() == texts.str.len_chars().sum():
            return texts
        # NFKC would otherwise convert signs such as ™ and № to letters.
        texts = texts.str.replace_all(r"[\p{S}\p{N}&&[^\x00-\x7f]]", " ")
        return texts.str.normalize("NFKC").str.replace_all("[ßẞ]", "ss")

    def classify(self, text: str) -> np.ndarray:
        """Return the class of each character: A, B, GAP, `SKIPPED` or `UNKNOWN_SCRIPT`."""
        if text.isascii():
            return np.frombuffer(text.encode().translate(self._ascii_classes * 2), np.uint8)
        code_points = np.frombuffer(text.encode("utf-32-le"), "<u4")
        lookup_table = np.zeros(int(code_points.max()) + 1, np.uint8)
        lookup_table[:128] = list(self._ascii_classes)
        for code_point in np.unique(code_points[code_points > 127]).tolist():
            lookup_table[code_point] = self._classify_character(chr(code_point))
        return lookup_table.take(code_points)

    @cached_property
    def _ascii_classes(self) -> bytes:
        return bytes(self._classify_character(chr(code_point)) for code_point in range(128))

    def _classify_character(self, character: str) -> int:
        if self.kind == "vowels":
            return self._classify_text_character(character.lower()[0])
        if self.kind == "dna":
            character = character.upper()
        if character in self.a_characters:
            return A
        if character in (self.b_characters or ""):
            return B
        if _is_separator(character) or (self.kind == "dna" and character.isdigit()):
            return SKIPPED
        return B if self.b_characters is None and character not in _GAP_CHARACTERS else GAP

    def _classify_text_character(self, character: str) -> int:
        vowels, category = self.b_characters or "", unicodedata.category(character)
        if character in vowels:
            return B
        if category[0] == "M" or category in ("Lm", "Cf"):
            return SKIPPED
        if category[0] != "L":
            return GAP if self.word_breaks else SKIPPED
        is_breve_consonant = character in _BREVE_CONSONANTS
        base = character if is_breve_consonant else unicodedata.normalize("NFD", character)[0]
        if _BASE_VOWELS.get(base, base) in vowels:
            return B
        return A if get_script(character) in _get_scripts(vowels) else UNKNOWN_SCRIPT


def format_symbols(symbols: Sequence[str]) -> str:
    """Format the first symbols of one state for a note."""
    return " or ".join(repr(symbol[:30]) for symbol in symbols[:5]) or "absent"


def get_script(letter: str) -> str:
    """Return the script of `letter`, taken as the first word of its Unicode name."""
    return unicodedata.name(letter, "unknown").split()[0].capitalize()


@cache
def _get_scripts(letters: str) -> frozenset[str]:
    return frozenset(map(get_script, letters))


def _is_separator(character: str) -> bool:
    return character.isspace() or character in _SEPARATORS


def sort_symbols(symbols: Iterable[str]) -> list[str]:
    """Sort symbols so that the first is A: truthy symbols first, then in code point order."""
    return sorted(symbols, key=lambda symbol: (symbol.lower() not in _TRUTHY_SYMBOLS, symbol))


def sample_characters(texts: pl.Series) -> str:
    """Return the sample of characters from which the alphabet is inferred."""
    sampled_texts = texts.gather_every(len(texts) // _MAX_SAMPLE_TEXTS + 1)
    prefix_length = _MAX_SAMPLE_CHARACTERS // max(len(sampled_texts), 1)
    sample = "".join(sampled_texts.str.slice(0, prefix_length))
    if len(set(sample)) > 8:
        return sample
    # A prefix may be one long run of a symbol or of gaps, so search the rest for unseen characters.
    seen = "".join(f"\\x{{{ord(character):x}}}" for character in {" ", *sample})
    excerpts = sampled_texts.str.extract(f"(?s)([^{seen}].{{0,200}})").drop_nulls()
    return sample + "".join(excerpts.head(50))


def choose_alphabet(
    texts: pl.Series,
    encode: str,
    *,
    vowels: str | None = None,
    states: StateSymbols | None = None,
    word_breaks: bool = False,
) -> Alphabet:
    """Return the alphabet that `encode` specifies, or infer it from `texts` for "auto"."""
    if states is not None:
        a_characters, b_characters = (
            "".join("".join(symbols).split()) if symbols else None for symbols in states
        )
        check_disjoint(a_characters or "", b_characters or "")
        return Alphabet("symbols", a_characters or "", b_characters)
    if encode == "auto" and (vowels is not None or word_breaks):
        encode = "vowels"
    if encode in ("auto", "symbols"):
        sample = sample_characters(texts)
        symbols = {character for character in set(sample) if not _is_separator(character)}
        symbols = symbols if len(symbols) <= 2 else symbols - set(_GAP_CHARACTERS)
        if len(lowercase_symbols := {symbol.lower() for symbol in symbols}) <= 2:
            by_state = sort_symbols(symbols)
            if len(symbols) > 2:
                by_state = [symbol + symbol.upper() for symbol in sort_symbols(lowercase_symbols)]
            return Alphabet("symbols", "".join(by_state[:1]), "".join(by_state[1:]))
        if encode == "symbols" or not any(symbol.isalpha() for symbol in symbols):
            raise build_symbol_count_error(symbols)
        encode = "dna" if is_dna(sample) else "vowels"
    if encode == "dna":
        return Alphabet("dna", _PURINES, _PYRIMIDINES)
    return Alphabet("vowels", b_characters=_parse_vowels(vowels), word_breaks=word_breaks)


def check_disjoint(a_symbols: Iterable[str], b_symbols: Iterable[str]) -> None:
    """Raise `InputError` if a symbol is assigned to both A and B."""
    if common := sorted(set(a_symbols) & set(b_symbols)):
        raise InputError(
            t"{Argument('states')} assigns {common[0]!r} to both states. Assign it to only one."
        )


def build_symbol_count_error(symbols: Collection[str], location: str = "The input") -> InputError:
    """Build the error for more than two distinct `symbols` when `states` is not set."""
    examples = ", ".join(repr(symbol[:20]) for symbol in sorted(symbols)[:8])
    examples += ", ..." * (len(symbols) > 8)
    return InputError(
        t"{location} has {len(symbols):,} distinct symbols ({examples}), but a chain has two "
        t"states. List the symbols of each state with {Argument('states', 'A,B')}."
    )


def is_dna(sample: str) -> bool:
    """Return whether `sample` is nearly all nucleotide letters, and longer than a short phrase."""
    letter_counts = Counter(filter(str.isalpha, sample.upper()))
    n_letters, n_bases = letter_counts.total(), sum(letter_counts[base] for base in "ACGTU")
    is_single_token = len(sample.split()) == 1 and n_bases == n_letters > 5
    return is_single_token or (
        n_letters >= 20 and n_bases >= 0.9 * (n_letters - letter_counts["N"])
    )


def _parse_vowels(vowels: str | None) -> str:
    """Return the distinct letters and marks of `vowels`, normalised and in lower case."""
    if vowels is None:
        return DEFAULT_VOWELS
    normalized = unicodedata.normalize("NFKC", "".join(vowels)).lower()
    letters = [letter for letter in normalized if unicodedata.category(letter)[0] in "LM"]
    if not letters:
        raise InputError(t"{Argument('vowels')} must be letters, such as aeiou, got {vowels!r}.")
    return "".join(dict.fromkeys(letters))
