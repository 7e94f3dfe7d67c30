"""A parser of trees in bracket notation, such as ``(S (NP dogs) (VP bark))``."""

import numpy as np

from bitsift.data.errors import InputError
from bitsift.information.kernels import kernel
from bitsift.treebank.arrays import (
    DEPTH_LIMIT_MESSAGE,
    LABEL_LIMIT_MESSAGE,
    MAX_DEPTH,
    MAX_LABELS,
    Treebank,
)

_OPEN, _CLOSE, _SPACE, _LINE_FEED, _TAG_OPEN, _TAG_CLOSE = b"() \n<>"
#: Outside a tree, these start a comment, a Penn Treebank copyright banner or an XML tag.
_COMMENT_PREFIXES = tuple(b"#%;*<")

#: The error codes of `_scan_brackets`.
_UNCLOSED, _UNOPENED, _OUTER_TEXT, _EMPTY_NODE, _TOO_DEEP, _TOO_MANY_LABELS = range(1, 7)
_ERROR_MESSAGES = frozendict(
    {
        _UNCLOSED: "the tree that starts here is never closed. Add the missing ')'",
        _UNOPENED: "this ')' is unmatched. Remove it, or add the missing '('",
        _OUTER_TEXT: "there is text outside any tree. Check the preceding brackets, or start the "
        "line with # if it is a comment",
        _EMPTY_NODE: "the brackets are empty. Remove them, or write a literal bracket as -LRB- or "
        "-RRB-",
        _TOO_DEEP: DEPTH_LIMIT_MESSAGE,
        _TOO_MANY_LABELS: LABEL_LIMIT_MESSAGE,
    }
)


def parse_brackets(
    content: bytes | bytearray, source: str = "the text", *, line_noun: str = "line"
) -> Treebank:
    """Parse trees in bracket notation. Line breaks are insignificant.

    Parameters
    ----------
    content
        UTF-8 text.
    source
        The name of the input, for messages.
    line_noun
        The word for a line of `content` in messages.

    Returns
    -------
    Treebank

    Examples
    --------
    >>> parse_brackets(b"(S (NP dogs) (VP bark))").label_names
    ('S', 'NP', 'VP')
    """
    max_nodes = content.count(b"(")
    levels, labels, word_counts = (np.zeros(max_nodes, np.int32) for _ in range(3))
    label_spans = np.zeros((min(max_nodes, MAX_LABELS) + 1, 2), np.int64)
    hash_table = np.zeros(2 << len(label_spans).bit_length(), np.int32)
    text = np.frombuffer(memoryview(content).toreadonly(), np.uint8)
    error_code, offset, n_nodes, n_labels, n_comments = _scan_brackets(
        text, levels, labels, word_counts, label_spans, hash_table
    )
    if error_code:
        excerpt = content[offset : offset + 40].decode(errors="ignore").splitlines()[0]
        line_number = content.count(b"\n", 0, offset) + 1
        raise InputError(
            f"{source}, {line_noun} {line_number}, at {excerpt!r}: {_ERROR_MESSAGES[error_code]}."
        )
    names = tuple(content[start:end].decode() for start, end in label_spans[:n_labels].tolist())
    notes = ("Skipped the comments and tags between the trees.",) if n_comments else ()
    return Treebank(levels[:n_nodes], labels[:n_nodes], word_counts[:n_nodes], names, source, notes)


@kernel
def _scan_brackets(
    text: np.ndarray,
    levels: np.ndarray,
    labels: np.ndarray,
    word_counts: np.ndarray,
    label_spans: np.ndarray,
    hash_table: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """Fill the node arrays, and `label_spans` with the byte range of each label's first occurrence.

    Return an error code (0 for success), its offset, and the counts of nodes, labels and comments.
    """

    # Numba inlines closures. A separate kernel would update the arrays' reference counts per token.
    def find_token_end(i: int) -> int:
        """Stop at ASCII whitespace or a bracket. Treebank words can contain no-break spaces."""
        while i < len(text) and text[i] > _SPACE and text[i] != _OPEN and text[i] != _CLOSE:
            i += 1
        return i

    def find_slot(start: int, end: int) -> int:
        """Probe linearly for the slot that stores this label's code plus one, or a free slot."""
        digest = np.int64(0)
        for i in range(start, end):
            digest = (digest * 1000003 + np.int64(text[i])) & 0xFFFFFFFF
        slot = int(digest * 1640531527 >> 16) & (len(hash_table) - 1)
        while hash_table[slot]:
            stored_start = label_spans[hash_table[slot] - 1, 0]
            is_equal = label_spans[hash_table[slot] - 1, 1] - stored_start == end - start
            for i in range(end - start):
                is_equal = is_equal and text[stored_start + i] == text[start + i]
            if is_equal:
                break
            slot = (slot + 1) & (len(hash_table) - 1)
        return slot

    node_stack = np.empty(MAX_DEPTH + 1, np.int64)
    i = depth = n_nodes = n_labels = n_comments = tree_start = 0
    while i < len(text):
        if text[i] == _OPEN:
            if depth > MAX_DEPTH:
                return _TOO_DEEP, tree_start, 0, 0, 0
            tree_start = i if depth == 0 else tree_start
            start = i + 1
            while start < len(text) and text[start] <= _SPACE:
                start += 1
            if start < len(text) and text[start] == _CLOSE:
                return _EMPTY_NODE, i, 0, 0, 0
            i = find_token_end(start)
            slot = find_slot(start, i)
            if hash_table[slot] == 0:
                if n_labels == MAX_LABELS:
                    return _TOO_MANY_LABELS, tree_start, 0, 0, 0
                label_spans[n_labels, 0], label_spans[n_labels, 1] = start, i
                n_labels += 1
                hash_table[slot] = n_labels
            levels[n_nodes], labels[n_nodes] = depth, hash_table[slot] - 1
            node_stack[depth] = n_nodes
            n_nodes, depth = n_nodes + 1, depth + 1
        elif text[i] == _CLOSE:
            if depth == 0:
                return _UNOPENED, i, 0, 0, 0
            i, depth = i + 1, depth - 1
        elif text[i] <= _SPACE:
            i += 1
        elif depth:
            word_counts[node_stack[depth - 1]] += 1
            i = find_token_end(i)
        else:
            end = _find_comment_end(text, i)
            if end == i:
                return _OUTER_TEXT, i, 0, 0, 0
            i, n_comments = end, n_comments + 1
    return _UNCLOSED if depth else 0, tree_start, n_nodes, n_labels, n_comments


@kernel
def _find_comment_end(text: np.ndarray, start: int) -> int:
    """Return the end offset of the comment at `start`, or `start` if there is none.

    A tag ends at its '>', since a tree may follow on the same line.
    """
    i = start
    if text[start] in _COMMENT_PREFIXES:
        while i < len(text) and text[i] != _LINE_FEED:
            i += 1
            if text[start] == _TAG_OPEN and text[i - 1] == _TAG_CLOSE:
                break
    return i
