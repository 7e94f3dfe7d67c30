"""The text that an encoder sees: each document without its markup and boilerplate."""

import numpy as np
import polars as pl

from bitsift.documents.features.boilerplate import Boilerplate
from bitsift.documents.text.preprocessing import QUOTE_MARKER, preprocess_texts
from bitsift.documents.text.tokenizer import tokenize
from bitsift.documents.text.tokenizer_kernels import BOUNDARY_MASK

#: The separator for each type of token boundary, from adjacent words to a line break.
_SEPARATORS = (" ", ", ", ". ", ". ")


def extract_content_texts(texts: pl.Series, boilerplate: Boilerplate) -> pl.Series:
    """Remove from each text what the word counts also exclude, apart from stop words.

    Parameters
    ----------
    texts
        The original documents.
    boilerplate
        The passages and quoted replies to exclude.

    Returns
    -------
    Series
        The preprocessed texts. One that contains boilerplate is rebuilt from its other tokens.
    """
    contents = preprocess_texts(texts).str.replace_all(rf"[\s{QUOTE_MARKER}]+", " ")
    contents = contents.str.strip_chars()
    if not len(texts) or not (len(boilerplate.passage_hashes) or boilerplate.drop_quotes):
        return contents
    tokens = tokenize(texts)
    is_excluded, documents = boilerplate.mask_tokens(tokens), tokens.get_document_indices()
    affected = np.unique(documents[is_excluded])
    is_kept = ~is_excluded & np.isin(documents, affected)
    separators = pl.Series(_SEPARATORS).gather(tokens.boundaries[is_kept] & BOUNDARY_MASK)
    pieces = separators + tokens.words.gather(tokens.ids[is_kept])
    rebuilt = (
        pl.DataFrame({"document": documents[is_kept], "text": pieces})
        .group_by("document", maintain_order=True)
        .agg(pl.col("text").str.join("").str.strip_chars_start(" ,."))
    )
    return contents.scatter(affected, "").scatter(rebuilt["document"], rebuilt["text"])
