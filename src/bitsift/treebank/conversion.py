"""Conversion of NLTK trees, nested lists, nested mappings and strings to a `Treebank`."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count
from bitsift.data.table import Table, coerce_table
from bitsift.treebank.arrays import (
    DEPTH_LIMIT_MESSAGE,
    LABEL_LIMIT_MESSAGE,
    MAX_DEPTH,
    MAX_LABELS,
    Treebank,
)
from bitsift.treebank.bracket_parser import parse_brackets

type _MappingNode = Mapping[object, object]

_LABEL_KEYS = ("label", "tag", "type", "name", "value", "id")
_TEXT_KEYS = ("word", "text", "token")
#: Tuples, because an inline union would be rebuilt in `isinstance` for each of millions of nodes.
_SEQUENCE_TYPES = (list, tuple)
_NODE_TYPES = (dict, list, tuple)
_LABEL_KEY_HINT = t"Specify the key of the node labels with {Argument('label')}"


def coerce_treebank(trees: object, *, label: str | None = None) -> Treebank:
    """Convert trees to a `Treebank`.

    Parameters
    ----------
    trees
        A `Treebank`; one NLTK tree, mapping or string of bracketed trees; or an iterable or a
        one-column frame of NLTK trees, bracketed strings, nested lists or nested mappings.
    label
        The key of the node labels in mappings. By default it is detected.

    Returns
    -------
    Treebank

    Examples
    --------
    >>> coerce_treebank([["S", ["NP", "dogs"], ["VP", "bark"]]]).levels.tolist()
    [0, 1, 1]
    """
    if isinstance(trees, Treebank):
        return trees
    if isinstance(trees, PathLike) or (isinstance(trees, str) and "(" not in trees):
        raise InputError(f"Expected trees, but got {trees!r}. Read a file with read_trees.")
    if isinstance(trees, str):
        return parse_brackets(trees.encode(errors="replace"))
    if hasattr(trees, "columns") or isinstance(trees, Table):
        trees = _extract_single_column(coerce_table(trees))
    if not isinstance(trees, Iterable):
        raise InputError(f"Expected trees, but got {type(trees).__name__}.")
    is_single_tree = hasattr(trees, "label") or isinstance(trees, Mapping)
    items: list[object] = [trees] if is_single_tree else list(trees)
    if items and (_is_bracketed_string(items[0]) or all(isinstance(item, str) for item in items)):
        return _parse_strings(items)
    builder = TreebankBuilder(label)
    for number, tree in enumerate(items, start=1):
        builder.add_tree(tree, f"Tree {number}")
    return builder.to_treebank()


def _extract_single_column(table: Table) -> list[object]:
    if table.frame.width != 1:
        raise InputError(
            f"Expected one column of trees, but got {format_count(table.frame.width, 'column')}. "
            "Pass only the column that contains them."
        )
    return table.frame.to_series().to_list()


def _is_bracketed_string(value: object) -> bool:
    return isinstance(value, str) and "(" in value


def _parse_strings(items: list[object]) -> Treebank:
    lines = []
    for number, item in enumerate(items, start=1):
        if not isinstance(item, str):
            raise InputError(f"Tree {number}: {_format_type_error('a bracketed string', item)}.")
        # An unclosed tree would continue into the next string.
        if item.count("(") != item.count(")"):
            raise InputError(
                f"In string {number}, the brackets are unbalanced. Pass complete trees."
            )
        lines.append(item.replace("\n", " "))
    content = "\n".join(lines).encode(errors="replace")
    return parse_brackets(content, "the trees", line_noun="string")


def _format_type_error(expected: str, value: object) -> str:
    # pandas represents a missing value as NaN or NA.
    if value is None or (not _is_node(value) and str(value) in ("nan", "<NA>")):
        return "it is missing. Remove the missing trees"
    return f"expected {expected}, but got {type(value).__name__}"


class TreebankBuilder:
    """Flattens nested trees into a `Treebank`, one at a time and without recursion.

    A node is an NLTK tree, a list whose first item is its label, or a mapping with a label and
    children. Other non-null children are words.

    Parameters
    ----------
    label_key
        The key of the node labels in mappings. By default it is detected from the first mapping.
    """

    def __init__(self, label_key: str | None = None) -> None:
        self._label_key: object = label_key
        self._inference_notes: list[str] = []
        self._label_codes: dict[str, int] = {}
        self._levels, self._labels, self._word_counts = array("i"), array("i"), array("i")

    def add_tree(self, tree: object, location: str) -> None:
        """Append a tree.

        Parameters
        ----------
        tree
            The root node.
        location
            The prefix of any error message.
        """
        try:
            if not _is_node(tree):
                raise InputError(_format_type_error("a tree", tree))
            self._append_nodes(tree)
        except InputError as error:
            raise InputError(t"{location}: {error}.") from None

    def to_treebank(self, source: str = "the trees") -> Treebank:
        """Build the treebank.

        Parameters
        ----------
        source
            The name of the input, for messages and titles.

        Returns
        -------
        Treebank
            The trees that were added so far.
        """
        buffers = self._levels, self._labels, self._word_counts
        levels, labels, word_counts = (np.frombuffer(buffer, np.int32) for buffer in buffers)
        names, notes = tuple(self._label_codes), tuple(self._inference_notes)
        return Treebank(levels, labels, word_counts, names, source, notes)

    def _append_nodes(self, root: object) -> None:
        codes, stack = self._label_codes, [(root, 0)]
        while stack:
            node, level = stack.pop()
            if level > MAX_DEPTH:
                raise InputError(DEPTH_LIMIT_MESSAGE)
            label, children = self._unpack_node(node)
            word_count = 0
            for child in reversed(children):
                if type(child) is not str and _is_node(child):
                    stack.append((child, level + 1))
                elif child is not None:
                    word_count += 1
            self._levels.append(level)
            self._labels.append(codes.setdefault(_format_label(label), len(codes)))
            self._word_counts.append(word_count)
        if len(codes) > MAX_LABELS:
            raise InputError(LABEL_LIMIT_MESSAGE)

    def _unpack_node(self, node: Any) -> tuple[object, Sequence[object]]:
        """Return the label and the children of a node, which is duck-typed."""
        if hasattr(node, "label"):
            # In an NLTK chunk tree, a word is a (token, tag) tuple.
            return str(node.label()), ["" if type(child) is tuple else child for child in node]
        if isinstance(node, _SEQUENCE_TYPES):
            if not node:
                raise InputError("a node is an empty list. Start each list with its label")
            return ("", node) if _is_node(node[0]) else (node[0], node[1:])
        key = self._label_key or self._detect_label_key(node)
        if key not in node:
            raise InputError(t"a node has no {key!r}, only {_format_keys(node)}. {_LABEL_KEY_HINT}")
        children = node.get("children")
        if not isinstance(children, _SEQUENCE_TYPES):
            children = _find_children(node, key)
        return node[key], children or _split_leaf_text(node)

    def _detect_label_key(self, node: _MappingNode) -> object:
        keys = {str(key).lower(): key for key in node}
        key = next((keys[name] for name in _LABEL_KEYS if name in keys), None)
        if key is None:
            raise InputError(t"no label was found among {_format_keys(node)}. {_LABEL_KEY_HINT}")
        if key != "label":
            self._inference_notes.append(
                f"Took each node's label from {key!r}; --label names another key."
            )
        self._label_key = key
        return key


def _is_node(value: object) -> bool:
    return isinstance(value, _NODE_TYPES) or hasattr(value, "keys")


def _format_keys(node: _MappingNode) -> str:
    return ", ".join(repr(key) for key in list(node)[:12]) or "nothing"


def _format_label(label: object) -> str:
    if isinstance(label, (str, int)):
        return str(label)
    if label is None:
        return ""
    if _is_node(label):
        raise InputError(f"a label is a {type(label).__name__}, not a string or a number")
    # JSON does not distinguish 3 from 3.0.
    return str(label).removesuffix(".0") if isinstance(label, Real) else str(label)


def _find_children(node: _MappingNode, label_key: object) -> list[object]:
    """Find the child nodes under arbitrary keys, such as "left" and "right"."""
    children: list[object] = []
    for value in node.values():
        if isinstance(value, _SEQUENCE_TYPES):
            if any(isinstance(item, Mapping) and label_key in item for item in value):
                children.extend(value)
        elif isinstance(value, dict) and label_key in value:
            children.append(value)
    return children


def _split_leaf_text(leaf: _MappingNode) -> list[str]:
    return next((text.split() for key in _TEXT_KEYS if isinstance(text := leaf.get(key), str)), [])
