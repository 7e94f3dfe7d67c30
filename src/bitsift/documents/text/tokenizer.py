"""Tokenization of text in any script into a stream of word ids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.data.errors import InputError
from bitsift.data.text_store import split_by_size
from bitsift.documents.text import tokenizer_kernels
from bitsift.documents.text.preprocessing import (
    QUOTE_MARKER,
    TOKENIZER_VERSION,
    UNSPACED_SCRIPTS,
    preprocess_texts,
)
from bitsift.resampling import parallel_map

MAX_DOCUMENT_BYTES = 100_000_000
#: Matches a letter of a script that has no spaces between words.
UNSPACED_LETTER = f"[{UNSPACED_SCRIPTS}]"
#: Matches the first character of an emoji. Legal signs, arrows and list bullets are punctuation.
EMOJI_START = (
    r"[[\p{Extended_Pictographic}\p{Regional_Indicator}]"
    r"--[\p{So}--\p{Emoji}]--[©®\u2190-\u21ff\u25a0-\u25ff]]"
)
#: The value of `Tokens.word_hashes` for every word with a digit.
DIGIT_WORD_HASH = np.uint64(1)

_BLOCK_BYTES = 2_000_000
_BLOCK_TOKENS = 500_000
# A later pattern overrides an earlier one. A character that matches none has the class OTHER.
_CHARACTER_CLASSES = (
    (r"[\p{L}\p{N}]", tokenizer_kernels.LETTER),
    (rf"[{UNSPACED_LETTER}&&\p{{L}}]", tokenizer_kernels.UNSPACED),
    (r"[\p{M}\u200c\u200d]", tokenizer_kernels.COMBINING_MARK),
    (r"[\s\-]", tokenizer_kernels.SPACE),
    (r"['_]", tokenizer_kernels.JOINER),
    (r"[+#]", tokenizer_kernels.SUFFIX),
    (r"[.!?:|。।؟]", tokenizer_kernels.TERMINATOR),
    (r"[\n\r\u2028\u2029]", tokenizer_kernels.NEWLINE),
    (">", tokenizer_kernels.QUOTE_LINE),
    (QUOTE_MARKER, tokenizer_kernels.QUOTE_REMAINDER),
)
_EMOJI_CLASSES = (
    (EMOJI_START, tokenizer_kernels.EMOJI),
    (r"\p{Regional_Indicator}", tokenizer_kernels.REGIONAL_INDICATOR),
)
_EMOJI_TAGS = slice(0xE0020, 0xE0080)


@dataclass(frozen=True)
class Tokens:
    """The token stream of a corpus. Its length is the number of documents.

    Attributes
    ----------
    ids
        For each token, its index in `words`.
    boundaries
        For each token, the type of boundary before it and its quotation flag, as defined in
        `tokenizer_kernels`.
    offsets
        Document i has the tokens from ``offsets[i]`` up to ``offsets[i + 1]``.
    words
        The distinct words.
    word_hashes
        For each distinct word, a hash that is the same in every corpus. All words with digits have
        one hash, so that passages which differ only in a reference number match.
    """

    ids: np.ndarray
    boundaries: np.ndarray
    offsets: np.ndarray
    words: pl.Series
    word_hashes: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def select_documents(self, documents: np.ndarray) -> Tokens:
        """Return the tokens of the documents with the given indices."""
        lengths = np.diff(self.offsets)[documents]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        indices = np.repeat(self.offsets[documents] - offsets[:-1], lengths) + np.arange(
            offsets[-1]
        )
        return replace(
            self, ids=self.ids[indices], boundaries=self.boundaries[indices], offsets=offsets
        )

    def iter_blocks(self) -> Iterator[Tokens]:
        """Yield blocks of whole documents that fit in the CPU cache."""
        for start, stop in split_by_size(np.diff(self.offsets), _BLOCK_TOKENS):
            span = slice(self.offsets[start], self.offsets[stop])
            offsets = self.offsets[start : stop + 1] - span.start
            yield replace(
                self, ids=self.ids[span], boundaries=self.boundaries[span], offsets=offsets
            )

    def get_document_indices(self) -> np.ndarray:
        """Return the document index of each token."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def is_quoted(self) -> np.ndarray:
        """Return a mask of the tokens in quoted replies."""
        return self.boundaries >= tokenizer_kernels.QUOTED_FLAG

    def count_by_document(self, columns: np.ndarray, n_columns: int) -> sparse.csr_array:
        """Build a count matrix from each token's column. Tokens with column -1 are skipped."""
        counts, indices, indptr = tokenizer_kernels.count_tokens(columns, self.offsets, n_columns)
        arrays = counts.copy(), indices.copy(), indptr.astype(np.int32)
        return sparse.csr_array(arrays, shape=(len(self), n_columns))


def tokenize(
    texts: pl.Series, *, n_jobs: int | None = None, version: int = TOKENIZER_VERSION
) -> Tokens:
    """Preprocess texts and split them into words, emoji and, in unspaced scripts, letter bigrams.

    Parameters
    ----------
    texts
        One string per document.
    n_jobs
        The number of threads.
    version
        The version of the rules. See `TOKENIZER_VERSION`.

    Returns
    -------
    Tokens
        The token stream, with words numbered in order of first occurrence.

    Examples
    --------
    >>> tokenize(pl.Series(["Don't use C++", "東京都"])).words.to_list()
    ["don't", 'use', 'c++', '東京', '京都']
    """
    byte_counts = texts.str.len_bytes().to_numpy()
    if len(texts) and byte_counts.max() > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"Document {byte_counts.argmax() + 1} is larger than 100 MB, the limit per document. "
            "Split it into several."
        )
    text_blocks = [texts[start:stop] for start, stop in split_by_size(byte_counts, _BLOCK_BYTES)]
    tokenize_block = partial(_tokenize_block, version=version)
    blocks = parallel_map(
        tokenize_block, text_blocks, n_jobs=n_jobs, label="Finding the words", local=True
    )
    hashes = np.concatenate([block.word_hashes for block in blocks])
    global_ids, first_indices = tokenizer_kernels.factorize_hashes(hashes)
    id_offsets = np.cumsum([0, *(len(block.word_hashes) for block in blocks)])
    for block, id_offset in zip(blocks, id_offsets, strict=False):
        block.ids[:] = global_ids[id_offset:].take(block.ids)
    lengths = np.concatenate([[0], *(np.diff(block.offsets) for block in blocks)])
    words = pl.concat([block.words for block in blocks]).gather(first_indices)
    has_digit = words.str.contains("[0-9]").to_numpy()
    return Tokens(
        ids=np.concatenate([block.ids for block in blocks]),
        boundaries=np.concatenate([block.boundaries for block in blocks]),
        offsets=np.cumsum(lengths),
        words=words,
        word_hashes=np.where(has_digit, DIGIT_WORD_HASH, hashes[first_indices]),
    )


def _tokenize_block(texts: pl.Series, version: int) -> Tokens:
    texts = preprocess_texts(texts, version=version)
    characters = np.frombuffer(texts.str.join("").item().encode("utf-32-le"), np.uint32)
    bit_length = int(characters.max(initial=255)).bit_length()
    classes = _build_class_table(bit_length, has_emoji=version >= 2).take(characters)
    document_ends = np.cumsum(texts.str.len_chars().to_numpy(), dtype=np.int64)
    spans, boundaries, token_ends = tokenizer_kernels.find_tokens(classes, document_ends)
    hashes = tokenizer_kernels.hash_spans(characters, spans)
    ids, first_indices = tokenizer_kernels.factorize_hashes(hashes)
    joined = tokenizer_kernels.join_spans(characters, spans[first_indices])
    text = joined.tobytes().decode("utf-32-le")
    words = pl.Series("word", [text]).str.split(" ").explode().head(len(first_indices))
    offsets = np.concatenate([[0], token_ends])
    return Tokens(ids, boundaries.copy(), offsets, words, hashes[first_indices])


@cache
def _build_class_table(bit_length: int, *, has_emoji: bool) -> np.ndarray:
    """Build the lookup table of character classes for code points of up to `bit_length` bits."""
    code_points = np.arange(min(2**bit_length, 0x32400), dtype=np.uint32)  # No letter is higher.
    code_points[0xD800:0xE000] = code_points[0] = 1  # Surrogates are not valid characters.
    characters = pl.Series(code_points.view("U1"))
    classes = np.full(2**bit_length, tokenizer_kernels.OTHER, np.uint8)
    for pattern, character_class in _CHARACTER_CLASSES + (_EMOJI_CLASSES if has_emoji else ()):
        classes[characters.str.contains(pattern).arg_true().to_numpy()] = character_class
    classes[_EMOJI_TAGS] = tokenizer_kernels.EMOJI_TAG
    return classes
