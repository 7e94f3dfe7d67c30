"""Trees as nested JSON: one tree, an array of trees, or one tree per line."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
lazy from concurrent.futures import ThreadPoolExecutor

from bitsift.data.errors import InputError
from bitsift.treebank.arrays import DEPTH_LIMIT_MESSAGE, Treebank
from bitsift.treebank.conversion import TreebankBuilder

_DECODER = json.JSONDecoder()
_WHITESPACE = re.compile(r"\s*")
_TREE_ARRAY_START = re.compile(r"\[\s*(?=[\[{\]])")
#: The keys under which a wrapper object may store a tree or an array of trees.
_WRAPPER_KEYS = ("trees", "tree", "root")
#: Decoding a tree of the maximum depth takes between 16 and 32 MiB of stack on x86-64 Linux.
_LARGE_STACK_BYTES = 128 * 2**20


def parse_json_trees(blocks: Iterable[str], source: str, *, label: str | None = None) -> Treebank:
    """Parse JSON incrementally, with one top-level value in memory as Python objects at a time.

    Parameters
    ----------
    blocks
        Consecutive blocks of the text, split anywhere.
    source
        The file name, for messages.
    label
        The key of the node labels. By default it is detected.

    Returns
    -------
    Treebank
    """
    builder, tree_count = TreebankBuilder(label), 0
    for line_number, value in _iter_values(iter(blocks), source):
        for tree in _unwrap_trees(value):
            tree_count += 1
            builder.add_tree(tree, f"{source}, line {line_number} (tree {tree_count})")
    return builder.to_treebank(source)


def _unwrap_trees(value: object) -> list[object]:
    if isinstance(value, dict) and "children" not in value:
        for key in _WRAPPER_KEYS:
            content = value.get(key)
            if isinstance(content, list) and all(isinstance(item, dict | list) for item in content):
                return content
            if isinstance(content, dict | list):
                return [content]
    return [value]


def _skip_whitespace(text: str, offset: int) -> int:
    return match.end() if (match := _WHITESPACE.match(text, offset)) else offset


def _iter_values(blocks: Iterator[str], source: str) -> Iterator[tuple[int, object]]:
    """Yield each top-level value, or each item of a top-level array of trees, with its line."""
    buffer, offset, line_number, column_offset = "", 0, 1, 0
    is_in_array = is_exhausted = False
    while offset < len(buffer) or is_in_array or not is_exhausted:
        try:
            values, next_is_in_array, end = _parse_next(buffer, offset, is_in_array)
        except json.JSONDecodeError as error:
            if is_exhausted:
                line_number += buffer.count("\n", offset, error.pos)
                column = error.colno + column_offset * (error.lineno == 1)
                raise InputError(
                    f"{source}, line {line_number}, column {column}: invalid JSON ({error.msg}). "
                    "Correct it at that position."
                ) from None
            end = len(buffer)
        if end < len(buffer) or is_exhausted:
            yield from ((line_number, value) for value in values)
            line_number += buffer.count("\n", offset, end)
            offset, is_in_array = end, next_is_in_array
            continue
        # The value may continue in the next block. Doubling the buffer bounds the retry count.
        line_start = buffer.rfind("\n", 0, offset) + 1
        column_offset = offset - line_start + column_offset * (line_start == 0)
        parts, missing_length = [buffer[offset:]], len(buffer) - offset + 1
        while missing_length > 0 and not is_exhausted:
            block = next(blocks, None)
            parts.append(block or "")
            missing_length, is_exhausted = missing_length - len(parts[-1]), block is None
        buffer, offset = "".join(parts), 0


def _parse_next(text: str, offset: int, is_in_array: bool) -> tuple[list[object], bool, int]:
    """Consume a value, whitespace, or a bracket of the outer array.

    Return a list of at most one value, the new `is_in_array`, and the new offset.
    """
    if (start := _skip_whitespace(text, offset)) > offset:
        return [], is_in_array, start
    if is_in_array and text.startswith("]", offset):
        return [], False, offset + 1
    if not is_in_array and (array_start := _TREE_ARRAY_START.match(text, offset)):
        return [], True, array_start.end()
    value, end = _decode_value(text, offset)
    return [value], is_in_array, _skip_item_separator(text, end) if is_in_array else end


def _skip_item_separator(text: str, offset: int) -> int:
    """Return the offset of the next item, or of the closing bracket."""
    offset = _skip_whitespace(text, offset)
    if text.startswith(",", offset):
        return _skip_whitespace(text, offset + 1)
    if not text.startswith("]", offset):
        raise json.JSONDecodeError("Expecting ',' or ']'", text, offset)
    return offset


def _decode_value(text: str, offset: int) -> tuple[object, int]:
    try:
        return _DECODER.raw_decode(text, offset)
    except RecursionError:
        return _decode_in_large_stack(text, offset)


def _decode_in_large_stack(text: str, offset: int) -> tuple[object, int]:
    """Decode in a new thread: only the size of the C stack limits the depth that `json` reads."""
    with ThreadPoolExecutor(1) as executor:
        previous_size = threading.stack_size(_LARGE_STACK_BYTES)
        try:
            future = executor.submit(_DECODER.raw_decode, text, offset)
        finally:
            threading.stack_size(previous_size)
    try:
        return future.result()
    except RecursionError:
        raise json.JSONDecodeError(DEPTH_LIMIT_MESSAGE, text, offset) from None
