"""Restoration of the documents' capitals and hyphens in lower-case phrases."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

_MAX_OCCURRENCES = 12
#: A word's forms in the whole sample count as this many occurrences of the phrase.
_PRIOR_VOTES = 2.5
#: Writers often type an acronym in lower case, but seldom another word in upper case.
_ACRONYM_RATIO, _MAX_ACRONYM_LETTERS = 0.25, 4
_CONTEXT_CHARACTERS = 40
_LOWER_CASE_WORD = re.compile(r" (\w{3})")
_CLAUSE_CONTINUATION = re.compile(r"[\w,;][ (-]+$")
#: Three upper-case words in a row are emphasis, not acronyms.
_UPPER_CASE_RUN = r"\p{Lu}{2,}(?: \p{Lu}+){2,}"
_SEPARATORS = str.maketrans("-’", " '")


class CasingModel:
    """The capitalization of words in a sample of texts.

    Parameters
    ----------
    texts
        The original texts.
    wordings
        The lower-case phrases that will be restored.
    """

    def __init__(self, texts: pl.Series, wordings: Sequence[str]) -> None:
        self._texts = texts
        words = list({word for wording in wordings for word in wording.split()})
        # A capital at the start of a sentence, or in a text without lower case, means nothing.
        forms = (
            texts.filter(texts.str.contains(r"\b\p{Ll}"))
            .str.replace_all(_UPPER_CASE_RUN, " ")
            .str.replace_all(r"(?:^|[.!?:\n])\W*\p{Lu}\p{Ll}*\b", " ")
            .str.replace_all(r"\S+[@/]\S+|@\w+|[^\w'+#]", " ")
            .str.split(" ")
            .explode()
        )
        counts = forms.filter(forms.str.to_lowercase().is_in(words)).alias("form").value_counts()
        self._forms: dict[str, Counter[str]] = defaultdict(Counter)
        for form, count in counts.sort("form", descending=True).iter_rows():
            self._forms[form.lower()][form] = count

    def restore_words(self, wording: str) -> str:
        """Write each word of `wording` in its commonest form."""
        return " ".join(self._select_form(word, []) for word in wording.split())

    def restore_phrase(self, wording: str, documents: Sequence[int]) -> str:
        """Write `wording` as the sampled texts with indices `documents` do."""
        words = wording.split()
        matches = [
            match
            for document in documents[:_MAX_OCCURRENCES]
            for match in _find_original(self._texts[document], wording)
        ]
        name, start = "", 0
        for word in words:
            stop = start + len(word)
            forms = [text[start:stop] for text, is_initial in matches if start or not is_initial]
            hyphen_count = sum(text[stop : stop + 1] == "-" for text, _ in matches)
            name += self._select_form(word, forms) + "- "[2 * hyphen_count <= len(matches)]
            start = stop + 1
        return name.rstrip()

    def _select_form(self, word: str, phrase_forms: list[str]) -> str:
        counts = self._forms[word]
        upper_count, lower_count = counts[word.upper()], counts[word]
        mixed_count = counts.total() - upper_count - lower_count
        threshold = max(2, mixed_count, _ACRONYM_RATIO * lower_count)
        if len(word) <= _MAX_ACRONYM_LETTERS and upper_count > threshold:
            return word.upper()
        votes: dict[str, float] = defaultdict(float, {word: 0.01})
        for form, count in counts.items():
            votes[form] += _PRIOR_VOTES * count / counts.total()
        for form in phrase_forms:
            votes[form] += 1
        return max(votes, key=votes.__getitem__)


def capitalize_first(name: str) -> str:
    """Capitalize the first letter, unless the first word has capitals of its own.

    Examples
    --------
    >>> capitalize_first("lost PIN"), capitalize_first("iPhone case")
    ('Lost PIN', 'iPhone case')
    """
    return name[0].title() + name[1:] if re.split("[ -]", name)[0].islower() else name


def _find_original(text: str, wording: str) -> Iterator[tuple[str, bool]]:
    """Yield the first original of `wording` in running text, and whether it starts a sentence."""
    normalized = text.lower().translate(_SEPARATORS)
    start = normalized.find(wording)
    stop = start + len(wording)
    if start < 0 or len(normalized) != len(text) or text[start - 1 : start].isalnum():
        return
    before = text[max(0, start - _CONTEXT_CHARACTERS) : start].rpartition("\n")[2]
    after = text[stop : stop + _CONTEXT_CHARACTERS].partition("\n")[0]
    original = text[start:stop].replace("’", "'")
    if original.isupper() and " " in original and len(original) > 2 * _MAX_ACRONYM_LETTERS + 1:
        return
    # The capitals of a heading in title case or upper case are not those of its words.
    if any(map(str.islower, _LOWER_CASE_WORD.findall(f"{before}{original}{after}"))):
        yield original, not _CLAUSE_CONTINUATION.search(before)
