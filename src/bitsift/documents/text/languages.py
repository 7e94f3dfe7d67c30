"""Stop words, stemming and language detection."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

import numpy as np
import polars as pl
import Stemmer
import stopwordsiso

from bitsift.data.errors import Argument, InputError

_CODES_AND_NAMES = """
    af:afrikaans ar:arabic bg:bulgarian bn:bengali br:breton ca:catalan cs:czech da:danish de:german
    el:greek en:english eo:esperanto es:spanish et:estonian eu:basque fa:persian fi:finnish
    fr:french ga:irish gl:galician gu:gujarati ha:hausa he:hebrew hi:hindi hr:croatian hu:hungarian
    hy:armenian id:indonesian it:italian ja:japanese ko:korean ku:kurdish la:latin lt:lithuanian
    lv:latvian mr:marathi ms:malay nl:dutch no:norwegian pl:polish pt:portuguese ro:romanian
    ru:russian sk:slovak sl:slovenian so:somali st:sotho sv:swedish sw:swahili th:thai tl:tagalog
    tr:turkish uk:ukrainian ur:urdu vi:vietnamese yo:yoruba zh:chinese zu:zulu
"""
LANGUAGE_NAMES: frozendict[str, str] = frozendict(
    (entry[:2], entry[3:]) for entry in _CODES_AND_NAMES.split()
)
_WIDELY_USED = frozenset({"en", "es", "fr", "it", "pt", "ru"})


def parse_languages(language: str) -> tuple[str, ...]:
    """Parse the `language` option.

    Parameters
    ----------
    language
        Names or ISO 639-1 codes separated by commas, or "none".

    Returns
    -------
    tuple of str
        The ISO 639-1 codes.

    Examples
    --------
    >>> parse_languages("German, en")
    ('de', 'en')
    """
    code_by_name = {name: code for code, name in LANGUAGE_NAMES.items()}
    requested = re.findall(r"\w+", str(language).lower())
    codes = tuple(code_by_name.get(name, name) for name in requested if name != "none")
    if unknown := [code for code in codes if code not in LANGUAGE_NAMES]:
        raise InputError(
            t"{Argument('language')} contains the unknown language {unknown[0]!r}. Use auto, none, "
            t"or a name or code from: {', '.join(LANGUAGE_NAMES)}."
        )
    return codes


@cache
def _load_function_words() -> dict[str, str]:
    text = files("bitsift.documents.text").joinpath("function_words.toml").read_text("utf-8")
    return tomllib.loads(text)


@cache
def get_stop_words(language: str) -> frozenset[str]:
    """Get the stop words of one language.

    Parameters
    ----------
    language
        An ISO 639-1 code.

    Returns
    -------
    frozenset of str
        Its function words, normalized as the tokenizer normalizes text.
    """
    return frozenset(unicodedata.normalize("NFKC", _load_function_words()[language]).split())


@cache
def _get_indicator_words(language: str) -> frozenset[str]:
    """Get the words that indicate `language`."""
    # The English list of stopwordsiso contains many words of other languages.
    extra_words = () if language == "en" else stopwordsiso.stopwords(language)
    return get_stop_words(language).union(extra_words)


def detect_languages(words: pl.Series, counts: np.ndarray) -> tuple[str, ...]:
    """Detect up to four languages whose stop words each make up at least 4% of the tokens.

    Parameters
    ----------
    words, counts
        The distinct words, and the number of occurrences of each.

    Returns
    -------
    tuple of str
        ISO 639-1 codes, most frequent first. English if none is detected, as in a keyword list.
    """
    top = np.argsort(-counts, kind="stable")[:500]
    # Single letters and numbers are on the lists of many languages, so they are uninformative.
    frequencies = {
        word: frequency
        for word, frequency in zip(
            words.gather(top), counts[top] / max(1, counts.sum()), strict=True
        )
        if len(word) > 1 and not word.isdigit()
    }
    detected: list[str] = []
    while len(detected) < 4:
        matches = {
            code: sorted(_get_indicator_words(code) & frequencies.keys())
            for code in ["en", *LANGUAGE_NAMES]
        }
        coverage = {code: sum(frequencies[word] for word in matches[code]) for code in matches}
        # Related languages share many stop words, so near-ties go to the widely used language.
        best = max(
            coverage, key=lambda code: coverage[code] * (1.15 if code in _WIDELY_USED else 1)
        )
        # A few content words may be on another language's list, but not a tenth of all tokens.
        min_matches = 8 if detected and coverage[best] < 0.1 else 4
        if coverage[best] < 0.04 or len(matches[best]) < min_matches:
            break
        detected.append(best)
        for word in matches[best]:
            del frequencies[word]
    return tuple(detected) or ("en",)


def stem_words(words: pl.Series, language: str) -> pl.Series:
    """Apply the Snowball stemmer.

    Parameters
    ----------
    words
        Lower-case words.
    language
        An ISO 639-1 code.

    Returns
    -------
    Series
        The stems, or `words` unchanged if `language` has no stemmer.
    """
    if not has_stemmer(language):
        return words
    stemmer = Stemmer.Stemmer(LANGUAGE_NAMES[language], 0)
    return pl.Series(words.name, stemmer.stemWords(words.to_list()), pl.String)


def has_stemmer(language: str) -> bool:
    """Check whether Snowball supports a language.

    Parameters
    ----------
    language
        An ISO 639-1 code.

    Returns
    -------
    bool
        True if `stem_words` stems it.
    """
    return LANGUAGE_NAMES.get(language) in Stemmer.algorithms()
