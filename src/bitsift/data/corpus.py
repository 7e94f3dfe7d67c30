"""`Corpus`, the container for documents and their metadata."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.table import coerce_series, find_column, is_lossy_conversion
from bitsift.data.types import LabelsLike

_MAX_LISTED_VALUES = 12


@dataclass(frozen=True)
class Corpus:
    """Documents and their metadata columns.

    Attributes
    ----------
    texts
        One string per document. A missing text is the empty string.
    ids
        The document identifiers, as raw text. None numbers the documents from 0.
    truth
        Ground-truth labels. They are used to evaluate a result, never to fit a model.
    columns
        Every column of the input table as raw text, to be copied into the assignments.
    typed_columns
        The same columns, parsed as numbers, dates and strings.
    source
        The name of the input, for messages and titles.
    guesses
        One note for each inference that the reader made about the input.
    text_columns
        The columns that the user selected as the text, if any.
    """

    texts: pl.Series
    ids: pl.Series | None = None
    truth: pl.Series | None = None
    columns: pl.DataFrame | None = None
    typed_columns: pl.DataFrame | None = None
    source: str = "the documents"
    guesses: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    def get_values(self, column: object, parameter: str) -> pl.Series | None:
        """Resolve an argument that is a column name or one value per document.

        Parameters
        ----------
        column
            The name of a metadata column, a sequence of one value per document, or None.
        parameter
            The name of the Python parameter that received `column`, for error messages.

        Returns
        -------
        polars.Series or None
            One value per document, or None if `column` is None.
        """
        if column is None:
            return None
        if not isinstance(column, str):
            values = coerce_series(column).alias(str(getattr(column, "name", None) or "group"))
            if len(values) != len(self):
                raise InputError(
                    t"{Argument(parameter)} has {len(values):,} values for {len(self):,} documents."
                )
            return values
        if self.columns is None or self.typed_columns is None:
            raise InputError(
                t"{Argument(parameter, column)}: the documents have no column {column!r}. "
                t"Pass one value per document instead."
            )
        name = find_column(self.columns.columns, column, self.source)
        raw, typed = self.columns[name], self.typed_columns[name]
        return raw if is_lossy_conversion(raw, typed) else typed

    def attach_truth(self, truth: LabelsLike | None) -> Corpus:
        """Check that the corpus is not empty, and attach ground-truth labels.

        Parameters
        ----------
        truth
            A column name or one label per document. None keeps the current labels.

        Returns
        -------
        Corpus
            The same documents, with `truth` set.
        """
        if not len(self):
            raise InputError("There are no documents. Pass at least one.")
        return self if truth is None else replace(self, truth=self.get_values(truth, "truth"))

    def filter(self, keep: Sequence[bool] | np.ndarray | pl.Series, description: str) -> Corpus:
        """Select documents by a Boolean mask.

        Parameters
        ----------
        keep
            One Boolean per document.
        description
            A description of the subset, which is appended to `source`.

        Returns
        -------
        Corpus
            The selected documents. Without `ids`, their indices in this corpus become their ids.
        """
        mask = pl.Series(keep)
        ids = pl.int_range(len(self), eager=True).alias("id") if self.ids is None else self.ids
        return replace(
            self,
            texts=self.texts.filter(mask),
            ids=ids.filter(mask),
            truth=None if self.truth is None else self.truth.filter(mask),
            columns=None if self.columns is None else self.columns.filter(mask),
            typed_columns=None if self.typed_columns is None else self.typed_columns.filter(mask),
            source=f"{self.source}, {description}",
        )

    def where(self, column: str, value: str) -> Corpus:
        """Select documents by the value of a metadata column.

        Parameters
        ----------
        column
            The name of the column.
        value
            The value to match, ignoring case and surrounding whitespace.

        Returns
        -------
        Corpus
            The matching documents.
        """
        columns = pl.DataFrame() if self.columns is None else self.columns
        name = find_column(columns.columns, column, self.source)
        cells = columns[name].cast(pl.String).str.strip_chars()
        mask = (cells.str.to_lowercase() == value.strip().lower()).fill_null(False)
        if not mask.any():
            distinct = cells.drop_nulls().unique(maintain_order=True).head(_MAX_LISTED_VALUES)
            raise InputError(
                f"{self.source}: no row has {name} = {value!r}. "
                f"The column contains {', '.join(map(repr, distinct))}."
            )
        return self.filter(mask, f"{name} = {value}")


def coerce_corpus(texts: object) -> Corpus:
    """Convert documents in any supported container to a `Corpus`.

    Parameters
    ----------
    texts
        A `Corpus`, or strings in a list, an array, a series, a one-column frame or a dict. The
        keys of a dict become the ids.

    Returns
    -------
    Corpus
        The documents, with missing values as empty strings.

    Examples
    --------
    >>> coerce_corpus(["one", None]).texts.to_list()
    ['one', '']
    """
    if isinstance(texts, Corpus):
        return texts
    if isinstance(texts, str | bytes) or not hasattr(texts, "__iter__"):
        raise InputError(
            f"Expected several documents, got a single {type(texts).__name__}. "
            "To read a file, use read_corpus."
        )
    if isinstance(texts, Mapping):
        return replace(coerce_corpus(texts.values()), ids=coerce_series(texts.keys()).alias("id"))
    series = coerce_series(_extract_text_column(texts))
    is_text = isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum)
    if not is_text and series.null_count() < len(series):
        raise InputError(f"Expected documents as strings, got {series.dtype}.")
    return Corpus(series.cast(pl.String).fill_null("").alias("text"))


def _extract_text_column(texts: object) -> object:
    """Return the only column of a two-dimensional input, and any other input unchanged."""
    shape: tuple[int, ...] = getattr(texts, "shape", ())
    if len(shape) != 2:
        return texts
    if hasattr(texts, "toarray") or (isinstance(texts, np.ndarray) and texts.dtype.kind in "biuf"):
        raise InputError(
            "Expected documents as strings, got a numeric matrix. "
            "Counts go to the estimators, such as SequentialIB or scikit-learn's NMF."
        )
    if shape[1] != 1 or not hasattr(texts, "__getitem__"):
        raise InputError(f"Expected one column of text, got {shape[1]}. Select one.")
    return texts[texts.columns[0]] if hasattr(texts, "columns") else texts[:, 0]
