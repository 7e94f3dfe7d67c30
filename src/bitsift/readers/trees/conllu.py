"""Dependency trees in CoNLL-U, the format of Universal Dependencies."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from bitsift.data.errors import InputError, check_choice
from bitsift.information.kernels import kernel
from bitsift.treebank.arrays import DEPTH_LIMIT_MESSAGE, MAX_DEPTH, Treebank, concatenate_treebanks

_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_LABEL_COLUMNS = ("upos", "xpos", "deprel", "form", "lemma", "feats", "misc")


def parse_conllu(blocks: Iterable[str], source: str, *, label: str | None = None) -> Treebank:
    """Parse CoNLL-U text.

    Parameters
    ----------
    blocks
        Consecutive blocks of the text, split anywhere.
    source
        The file name, for messages.
    label
        The column of the node labels. By default UPOS, or XPOS if UPOS is unspecified.

    Returns
    -------
    Treebank
        One tree per sentence, with one node per word.
    """
    column = None if label is None else label.strip().lower()
    if column is not None:
        check_choice("label", column, _LABEL_COLUMNS)
    treebanks = []
    for lines in _iter_sentence_batches(blocks):
        words = _parse_words(lines, column or "upos", source)
        if column is None and len(words):
            # Some parsers write only language-specific tags.
            column = "xpos" if (words["label"] == "_").all() else "upos"
            words = words if column == "upos" else _parse_words(lines, column, source)
        order, levels = _sort_preorder(words, source)
        names = words["label"].unique(maintain_order=True)
        labels = words["label"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32)
        word_counts = np.ones(len(order), np.int32)
        treebanks.append(Treebank(levels, labels[order], word_counts, tuple(names), source))
    note = f"Took each word's label from {str(column).upper()}; --label names another column."
    return replace(concatenate_treebanks(treebanks), guesses=() if label else (note,))


def _iter_sentence_batches(blocks: Iterable[str]) -> Iterator[pl.DataFrame]:
    """Yield frames of numbered lines, split at the last sentence start of each block."""
    pending: list[str] = []
    line_number = 1
    for block in chain(blocks, [None]):
        boundary = 0 if block is None else max(block.rfind("\n1\t"), block.rfind("\n1 "))
        if boundary < 0 and block is not None:
            pending.append(block)
            continue
        lines = pl.Series("text", "".join([*pending, (block or "")[:boundary]]).split("\n"))
        yield lines.to_frame().with_row_index("line", line_number)
        pending, line_number = [(block or "")[boundary + 1 :]], line_number + len(lines)


def _parse_words(lines: pl.DataFrame, label_column: str, source: str) -> pl.DataFrame:
    """Return each word's line, ID, head and label, excluding multiword ranges and empty nodes."""
    text, fields = pl.col("text"), pl.col("fields")
    rows = (
        lines.with_columns(text.str.strip_chars(" \t\ufeff"))
        # A spreadsheet quotes a comment that contains a comma.
        .filter(~text.str.contains(r'^("?#|$|\d+[-.]\d+\s)'))
        .with_columns(fields=text.str.split("\t"))
    )
    if (rows["fields"].list.len() == 1).any():
        # Text that is copied from a web page has spaces instead of tabs.
        tokens = text.str.extract_all(r"[^ ]+")
        rows = rows.with_columns(
            fields=pl.when(fields.list.len() == 1).then(tokens).otherwise(fields)
        )

    def reject_rows(is_invalid: pl.Expr, message: str) -> None:
        if len(invalid := rows.filter(is_invalid)):
            raise InputError(f"{source}, line {invalid['line'][0]}: {message}.")

    reject_rows(fields.list.len() != len(_COLUMNS), "a word needs 10 columns, separated by tabs")
    word_id, head = pl.col("id"), pl.col("head")
    rows = rows.select(
        "line",
        id=fields.list.get(0).str.to_integer(strict=False),
        head=fields.list.get(_COLUMNS.index("head")).str.strip_chars().str.to_integer(strict=False),
        label=fields.list.get(_COLUMNS.index(label_column)).str.strip_chars(),
    )
    reject_rows(word_id.is_null(), "the ID, in column 1, must be an integer")
    reject_rows(head.is_null(), "the HEAD, in column 7, must be an integer. Parse the text first")
    is_gap = (word_id != 1) & (word_id != word_id.shift(1, fill_value=0) + 1)
    reject_rows(is_gap, "the IDs of a sentence must be consecutive from 1. A line may be missing")
    rows = rows.with_columns(sentence=(word_id == 1).cum_sum())
    is_in_range = head.is_between(0, pl.len().over("sentence"))
    reject_rows(~is_in_range, "the HEAD is not a word of this sentence")
    n_roots = (head == 0).sum().over("sentence")
    reject_rows(n_roots != 1, "the sentence that starts here needs exactly one word with HEAD 0")
    return rows


def _sort_preorder(words: pl.DataFrame, source: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the word indices in preorder, and the depth of each in that order."""
    ids, heads = words["id"].to_numpy(), words["head"].to_numpy()
    parents = np.where(heads == 0, -1, np.arange(len(ids)) - ids + heads)
    order, levels = _traverse_forest(parents)
    if len(order) < len(ids):
        unreachable = int(np.setdiff1d(np.arange(len(ids)), order)[0])
        raise InputError(
            f"{source}, line {words['line'][unreachable]}: the HEAD chain of this word contains a "
            "cycle and does not reach the root. Correct the HEAD column."
        )
    if levels.max(initial=0) > MAX_DEPTH:
        raise InputError(
            f"{source}, line {words['line'][int(order[levels.argmax()])]}: {DEPTH_LIMIT_MESSAGE}."
        )
    return order, levels


@kernel
def _traverse_forest(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Traverse a forest in preorder. Nodes that are unreachable from a root are omitted."""
    n_nodes = len(parents)
    # The last element, at index -1, is a virtual parent of all roots.
    first_child, next_sibling = np.empty(n_nodes + 1, np.int64), np.empty(n_nodes, np.int64)
    first_child[:] = -1
    for node in range(n_nodes - 1, -1, -1):
        next_sibling[node] = first_child[parents[node]]
        first_child[parents[node]] = node
    order, levels = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int32)
    node, level, n_visited = first_child[n_nodes], 0, 0
    while node >= 0:
        order[n_visited], levels[n_visited] = node, level
        n_visited += 1
        if first_child[node] >= 0:
            node, level = first_child[node], level + 1
            continue
        while level > 0 and next_sibling[node] < 0:
            node, level = parents[node], level - 1
        node = next_sibling[node]
    return order[:n_visited], levels[:n_visited]
