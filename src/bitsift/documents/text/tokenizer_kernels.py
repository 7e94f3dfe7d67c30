"""Kernels that split text into tokens, and hash and count them."""

import numpy as np

from bitsift.information.kernels import kernel

# Character classes. UNSPACED letters belong to scripts without spaces between words.
LETTER, COMBINING_MARK, UNSPACED, SPACE, JOINER, SUFFIX = range(6)
OTHER, TERMINATOR, NEWLINE, QUOTE_LINE, QUOTE_REMAINDER = range(6, 11)
# A country flag is two regional indicators. A subdivision flag is an emoji followed by tags.
EMOJI, REGIONAL_INDICATOR, EMOJI_TAG = range(11, 14)

# Types of boundary between a token and the previous one, from the weakest to the strongest.
ADJACENT, PUNCTUATION, SENTENCE, LINE = range(4)
BOUNDARY_MASK = 3
#: The bit that is set in the boundary of a token in a quoted reply.
QUOTED_FLAG = 4

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _update_hash(state: np.uint64, value: np.uint64) -> np.uint64:
    """Mix `value` into a running hash. Saved models store these hashes, so it must not change."""
    state = (state ^ value) * _HASH_MULTIPLIER
    return state ^ (state >> np.uint64(32))


@kernel
def _find_grapheme_end(classes: np.ndarray, index: int, end: int) -> int:
    """Return the end of the letter at `index`, including its combining marks."""
    index += 1
    while index < end and classes[index] == COMBINING_MARK:
        index += 1
    return index


@kernel
def _find_word_end(classes: np.ndarray, index: int, end: int) -> int:
    """Return the end of the word at `index`. "don't", "mod_rewrite" and "c++" are single words."""
    start = index
    while index < end and (
        classes[index] <= COMBINING_MARK
        or (classes[index] == JOINER and index + 1 < end and classes[index + 1] == LETTER)
    ):
        index += 1
    if index - start == 1:
        while index < end and index - start < 3 and classes[index] == SUFFIX:
            index += 1
    return index


@kernel
def _find_emoji_end(classes: np.ndarray, index: int, end: int) -> int:
    """Return the end of the emoji at `index`. A flag or a joined sequence is a single emoji."""
    if classes[index] == REGIONAL_INDICATOR:
        is_pair = index + 1 < end and classes[index + 1] == REGIONAL_INDICATOR
        return index + 2 if is_pair else index + 1
    index += 1
    # The zero-width joiner has the class COMBINING_MARK.
    while index + 1 < end and classes[index] == COMBINING_MARK and classes[index + 1] == EMOJI:
        index += 2
    while index < end and classes[index] == EMOJI_TAG:
        index += 1
    return index


@kernel
def find_tokens(
    classes: np.ndarray, document_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each token's span and boundary, and the cumulative token count of each document."""
    spans = np.empty((len(classes), 2), np.int32)
    boundaries = np.empty(len(classes), np.uint8)
    token_ends = np.empty(len(document_ends), np.int64)
    n_tokens, index = 0, 0
    for document, end in enumerate(document_ends):
        boundary, line_flag, remainder_flag, bigram_second = LINE, 0, 0, -1
        while index < end:
            character_class, next_index = classes[index], index + 1
            if character_class in (LETTER, UNSPACED, EMOJI, REGIONAL_INDICATOR):
                if character_class == LETTER:
                    next_index = stop = _find_word_end(classes, index, end)
                elif character_class != UNSPACED:
                    next_index = stop = _find_emoji_end(classes, index, end)
                    boundary = max(boundary, PUNCTUATION)
                else:
                    next_index = stop = _find_grapheme_end(classes, index, end)
                    if next_index < end and classes[next_index] == UNSPACED:
                        stop = _find_grapheme_end(classes, next_index, end)
                        bigram_second = next_index
                    elif bigram_second == index:  # The last letter of a run is already in a bigram.
                        index = next_index
                        continue
                spans[n_tokens, 0], spans[n_tokens, 1] = index, stop
                boundaries[n_tokens] = boundary + (line_flag | remainder_flag)
                n_tokens += 1
                boundary = ADJACENT if character_class == LETTER else PUNCTUATION
            elif character_class == NEWLINE:
                boundary, line_flag = LINE, 0
            elif character_class == QUOTE_LINE and boundary == LINE:
                line_flag = QUOTED_FLAG
            elif character_class == QUOTE_REMAINDER:
                remainder_flag = QUOTED_FLAG
            elif character_class == TERMINATOR and (
                next_index == end or classes[next_index] != LETTER
            ):
                boundary = max(boundary, SENTENCE)
            elif character_class != SPACE:
                boundary = max(boundary, PUNCTUATION)
            index = next_index
        token_ends[document] = n_tokens
    return spans[:n_tokens], boundaries[:n_tokens], token_ends


@kernel
def hash_spans(characters: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each span."""
    hashes = np.empty(len(spans), np.uint64)
    for span in range(len(spans)):
        state = _HASH_MULTIPLIER
        for index in range(spans[span, 0], spans[span, 1]):
            state = _update_hash(state, np.uint64(characters[np.uint32(index)]))
        hashes[span] = state
    return hashes


@kernel
def factorize_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an id per hash, in order of appearance, and the first index of each id.

    The hash table uses linear probing, and quadruples in size when it is half full.
    """
    ids = np.empty(len(hashes), np.int32)
    first_indices = np.empty(len(hashes), np.int64)
    distinct = np.empty(len(hashes), np.uint64)
    slots = np.full(1024, -1, np.int32)
    n_distinct, index = 0, 0
    while index < len(hashes):
        mask = np.uint64(len(slots) - 1)
        while index < len(hashes) and 2 * n_distinct < len(slots):
            slot = hashes[index] & mask
            while slots[slot] >= 0 and distinct[slots[slot]] != hashes[index]:
                slot = (slot + np.uint64(1)) & mask
            if slots[slot] < 0:
                slots[slot] = n_distinct
                distinct[n_distinct], first_indices[n_distinct] = hashes[index], index
                n_distinct += 1
            ids[index] = slots[slot]
            index += 1
        if index < len(hashes):
            slots = np.full(4 * len(slots), -1, np.int32)
            mask = np.uint64(len(slots) - 1)
            for hash_id in range(n_distinct):
                slot = distinct[hash_id] & mask
                while slots[slot] >= 0:
                    slot = (slot + np.uint64(1)) & mask
                slots[slot] = hash_id
    return ids, first_indices[:n_distinct]


@kernel
def join_spans(characters: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Concatenate the characters of the spans, with a space after each span."""
    length = 0
    for span in range(len(spans)):
        length += spans[span, 1] - spans[span, 0] + 1
    joined = np.empty(length, np.uint32)
    n_written = 0
    for span in range(len(spans)):
        for index in range(spans[span, 0], spans[span, 1]):
            joined[n_written] = characters[index]
            n_written += 1
        joined[n_written] = 32
        n_written += 1
    return joined


@kernel
def count_tokens(
    columns: np.ndarray, offsets: np.ndarray, n_columns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count tokens by document and column.

    Parameters
    ----------
    columns
        The column of each token, or -1 to skip it.
    offsets
        The index of each document's first token, followed by the token count.
    n_columns
        The number of columns.

    Returns
    -------
    counts, indices, indptr : ndarray
        The arrays of a CSR matrix, with unsorted indices.
    """
    counts = np.empty(len(columns), np.int32)
    indices = np.empty(len(columns), np.int32)
    indptr = np.zeros(len(offsets), np.int64)
    last_entry = np.full(n_columns, -1, np.int64)
    nnz = 0
    for document in range(len(offsets) - 1):
        row_start = nnz
        for token in range(offsets[document], offsets[document + 1]):
            column = columns[token]
            if column < 0:
                continue
            if last_entry[column] < row_start:
                last_entry[column], indices[nnz], counts[nnz] = nnz, column, 0
                nnz += 1
            counts[last_entry[column]] += 1
        indptr[document + 1] = nnz
    return counts[:nnz], indices[:nnz], indptr


@kernel
def hash_passages(
    token_hashes: np.ndarray, boundaries: np.ndarray, offsets: np.ndarray, window: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hash the passage that starts at each token.

    Parameters
    ----------
    token_hashes, boundaries
        The word hash and the boundary of each token.
    offsets
        The index of each document's first token, followed by the token count.
    window
        A passage is a whole sentence or line of fewer than `window` tokens, or else the next
        `window` tokens of the line.

    Returns
    -------
    hashes, lengths : ndarray
        One value per token. The length is 0 where no passage starts.
    """
    hashes = np.zeros(len(token_hashes), np.uint64)
    lengths = np.zeros(len(token_hashes), np.uint8)
    for document in range(len(offsets) - 1):
        # The loop runs backwards, so these count the tokens up to the end of the sentence and line.
        to_sentence_end, to_line_end = 0, 0
        for token in range(offsets[document + 1] - 1, offsets[document] - 1, -1):
            to_sentence_end, to_line_end = to_sentence_end + 1, to_line_end + 1
            boundary = boundaries[token] & BOUNDARY_MASK
            if boundary >= SENTENCE and to_sentence_end < window:
                lengths[token] = to_sentence_end
            elif to_line_end >= window:
                lengths[token] = window
            state = _HASH_MULTIPLIER
            for step in range(lengths[token]):
                state = state * _HASH_MULTIPLIER + token_hashes[np.uint64(token + step)]
            hashes[token] = _update_hash(state, np.uint64(lengths[token]))
            to_sentence_end = 0 if boundary >= SENTENCE else to_sentence_end
            to_line_end = 0 if boundary == LINE else to_line_end
    return hashes, lengths


@kernel
def mask_passages(hashes: np.ndarray, lengths: np.ndarray, selected: np.ndarray) -> np.ndarray:
    """Build a mask of the tokens in selected passages.

    Parameters
    ----------
    hashes, lengths
        The output of `hash_passages`.
    selected
        The hashes of the passages to mask, sorted.

    Returns
    -------
    ndarray
        One boolean per token.
    """
    # A filter on the top 18 bits avoids most binary searches.
    has_prefix = np.zeros(1 << 18, np.bool_)
    for passage_hash in selected:
        has_prefix[passage_hash >> np.uint64(46)] = True
    mask = np.zeros(len(hashes), np.bool_)
    for token, passage_hash in enumerate(hashes):
        if not has_prefix[passage_hash >> np.uint64(46)]:
            continue
        low, high = 0, len(selected) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if selected[middle] < passage_hash else (low, middle)
        if selected[low] == passage_hash:
            for step in range(lengths[token]):
                mask[token + step] = True
    return mask
