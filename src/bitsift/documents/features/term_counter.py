"""`TermCounter`: text to sparse counts, as a scikit-learn transformer."""

from collections.abc import Iterable
from typing import Self, TypedDict

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bitsift.data.corpus import coerce_corpus
from bitsift.data.types import ColumnLike
from bitsift.documents.features.term_selection import count_terms
from bitsift.documents.features.term_settings import TermKeywords, TermSettings, to_word_list
from bitsift.documents.features.vocabulary import Vocabulary, VocabularyState


class _SavedParameters(TermKeywords, total=False):
    n_jobs: int | None


class TermCounterState(TypedDict):
    """The saved form of `TermCounter`."""

    parameters: _SavedParameters
    terms: VocabularyState


class TermCounter(TransformerMixin, BaseEstimator):
    """Count words in any script and emoji, excluding markup, handles, boilerplate and stop words.

    Parameters
    ----------
    language
        The stop word lists: "auto", "none", or names or ISO 639-1 codes separated by commas.
        With several languages, each list applies to the documents in its language.
    stem
        Count stems instead of words. Each column is named by its most frequent unstemmed word.
        `stop_words` and `keep_words` then apply to every inflection.
    max_words
        Keep at most this many words, those that contribute most to I(word; document). None keeps
        all.
    min_documents
        The minimum number of distinct documents that contain a word: by default 2, or 1 below 50
        documents.
    stop_words
        Additional words to ignore.
    keep_words
        Words that are always counted.
    keep_boilerplate
        Count repeated passages and quoted replies like any other text.
    n_jobs
        The number of threads.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each word.

    Examples
    --------
    >>> TermCounter().fit(["The system is down", "Not my bill"]).get_feature_names_out().tolist()
    ['bill', 'down', 'not', 'system']
    """

    def __init__(
        self,
        *,
        language: str = "auto",
        stem: bool = False,
        max_words: int | None = TermSettings.max_words,
        min_documents: int | None = None,
        stop_words: Iterable[str] = (),
        keep_words: Iterable[str] = (),
        keep_boilerplate: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.language = language
        self.stem = stem
        self.max_words = max_words
        self.min_documents = min_documents
        self.stop_words = stop_words
        self.keep_words = keep_words
        self.keep_boilerplate = keep_boilerplate
        self.n_jobs = n_jobs

    def fit(self, X: ColumnLike, y: object = None) -> Self:
        """Fit the vocabulary.

        Parameters
        ----------
        X
            Strings in a list, an array or a series, or a `Corpus`.
        y
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ColumnLike, y: object = None) -> sparse.csr_array:  # type: ignore[override]
        """Fit the vocabulary, and count its terms.

        Parameters
        ----------
        X
            Strings in a list, an array or a series, or a `Corpus`.
        y
            Ignored.

        Returns
        -------
        csr_array
            The documents-by-words counts.
        """
        parameters = self.get_params()  # type: ignore[no-untyped-call]
        n_jobs = parameters.pop("n_jobs")
        term_counts = count_terms(coerce_corpus(X).texts, TermSettings(**parameters), n_jobs=n_jobs)
        self.terms_ = term_counts.vocabulary
        return term_counts.counts

    def transform(self, X: ColumnLike) -> sparse.csr_array:
        """Count the terms of the fitted vocabulary.

        Parameters
        ----------
        X
            Strings in a list, an array or a series, or a `Corpus`.

        Returns
        -------
        csr_array
            The documents-by-words counts.
        """
        check_is_fitted(self)
        return self.terms_.count_terms(coerce_corpus(X).texts, n_jobs=self.n_jobs)[0]

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Get the column names of the count matrix.

        Parameters
        ----------
        input_features
            Ignored.

        Returns
        -------
        ndarray
            The word of each column.
        """
        check_is_fitted(self)
        return self.terms_.words.to_numpy()

    @property
    def vocabulary_(self) -> dict[str, int]:
        """The column of each word."""
        return {word: column for column, word in enumerate(self.terms_.words)}

    def to_state(self) -> TermCounterState:
        """Export the fitted transformer for a model file.

        Returns
        -------
        dict
            The constructor arguments and the vocabulary.
        """
        check_is_fitted(self)
        word_lists = {
            "stop_words": to_word_list(self.stop_words),
            "keep_words": to_word_list(self.keep_words),
        }
        parameters = self.get_params()  # type: ignore[no-untyped-call]
        return {"parameters": parameters | word_lists, "terms": self.terms_.to_state()}

    @classmethod
    def from_state(cls, state: TermCounterState) -> Self:
        """Restore a fitted transformer.

        Parameters
        ----------
        state
            The output of `to_state`.

        Returns
        -------
        TermCounter
            The fitted transformer.
        """
        counter = cls(**state["parameters"])
        counter.terms_ = Vocabulary.from_state(state["terms"])
        return counter

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
