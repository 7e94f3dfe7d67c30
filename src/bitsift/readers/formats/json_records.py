"""JSON and JSON Lines files, with one row per record."""

import json
import re
from collections.abc import Iterable, Iterator

import polars as pl

from bitsift.data.errors import InputError
from bitsift.data.text_store import Collector
from bitsift.readers.core import limits
from bitsift.readers.formats.json_tables import JsonNode, JsonObject, find_records, to_record
from bitsift.readers.formats.nested_columns import POLARS_ERRORS, flatten_frame

#: Whitespace, commas, comments and Markdown code fences are skipped between top-level values.
_VALUE_SEPARATOR = re.compile(r"(?:[\s,]+|(?://|#|```).*)*")


def read_json_lines(blocks: Iterable[str], source: str, collect: Collector) -> pl.DataFrame:
    """Parse one record per line. A key that a record lacks is null in its row."""
    frames = collect(_iter_block_frames(blocks, source))
    return _drop_null_parent_columns(pl.concat(frames, how="diagonal_relaxed", rechunk=False))


def read_json(
    text: str, source: str, sheet: str | int | None, inference_notes: list[str]
) -> pl.DataFrame:
    """Parse the table inside a single JSON value, or one record per top-level value."""
    values = list(_iter_values(text, source, 1))
    if len(values) == 1:
        values = find_records(values[0], source, sheet, inference_notes)
    return _drop_null_parent_columns(_build_frame(values, source))


def _drop_null_parent_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop the all-null column of a key that is null in some records and an object in others."""
    parents = {name[: dot.start()] for name in frame.columns for dot in re.finditer(r"\.", name)}
    return pl.DataFrame(
        [column for column in frame if column.name not in parents or column.count()]
    )


def _iter_block_frames(blocks: Iterable[str], source: str) -> Iterator[pl.DataFrame]:
    line_number, n_rows = 1, 0
    for block in blocks:
        _check_key_count(block, source)
        lines = pl.Series([block]).str.split("\n")[0]
        frame = _parse_with_polars(block, lines)
        if frame is None:
            frame = _build_frame(list(_iter_values(block, source, line_number)), source)
        line_number, n_rows = line_number + len(lines) - 1, n_rows + len(frame)
        limits.check_shape(source, n_rows, frame.width)
        yield frame


def _check_key_count(block: str, source: str) -> None:
    """Apply the cell limit before parsing sparse records with many keys, such as word counts."""
    if _count_keys(block[:50_000]) > 100:
        limits.check_shape(source, block.count("\n"), _count_keys(block), limits.MAX_SHEET_CELLS)


def _count_keys(text: str) -> int:
    keys: pl.Series = pl.Series([text]).str.extract_all(r'[^"\\\n]+" ?:')[0]
    return keys.n_unique()


def _parse_with_polars(block: str, lines: pl.Series) -> pl.DataFrame | None:
    """Parse well-formed, shallow records. Return None if the block needs the `json` module."""
    array_counts, object_counts = (lines.str.count_matches(char, literal=True) for char in "[{")
    try:
        # Polars' parser has no nesting limit, and would overflow the stack.
        for line in lines.filter((array_counts > 100) | (object_counts > 100)):
            json.loads(line)
        frame = pl.read_ndjson(block.encode(), infer_schema_length=None)
    except (*POLARS_ERRORS, ValueError, RecursionError):
        return None
    if frame.width == 0 or max(map(_compute_nesting_depth, frame.dtypes)) > 2:
        return None
    return flatten_frame(frame)


def _compute_nesting_depth(dtype: object) -> int:
    if isinstance(dtype, pl.Struct):
        return 1 + max((_compute_nesting_depth(field.dtype) for field in dtype.fields), default=0)
    return 1 + _compute_nesting_depth(dtype.inner) if isinstance(dtype, pl.List) else 0


def _iter_values(text: str, source: str, first_line_number: int) -> Iterator[JsonNode]:
    """Yield the top-level values in `text`, with numbers left as strings."""
    decoder = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=str)
    offset = 0
    while (gap := _VALUE_SEPARATOR.match(text, offset)) and (offset := gap.end()) < len(text):
        try:
            value, offset = decoder.raw_decode(text, offset)
        except RecursionError:
            raise _build_depth_error(source) from None
        except json.JSONDecodeError as error:
            # For a truncated record, the decoder reports the start of the next line.
            error_offset = offset if text[offset] == "{" and error.colno == 1 else error.pos
            line_number = first_line_number + text.count("\n", 0, min(error_offset, len(text) - 1))
            raise InputError(
                f"{source}, line {line_number:,}, is not valid JSON ({error.msg}). "
                "Correct or remove that line."
            ) from None
        yield value


def _build_depth_error(source: str) -> InputError:
    return InputError(
        f"{source} nests deeper than the limit of {limits.MAX_JSON_DEPTH} levels. "
        "Export flat records."
    )


def _build_frame(values: list[JsonNode], source: str) -> pl.DataFrame:
    rows = [dict(_flatten_record(to_record(value), "", source, 1)) for value in values]
    names = dict.fromkeys(name for row in rows for name in row)
    limits.check_shape(source, len(rows), len(names))
    return pl.DataFrame(
        [pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names]
    )


def _flatten_record(
    record: JsonObject, prefix: str, source: str, depth: int
) -> Iterator[tuple[str, str | None]]:
    """Yield each dotted key with its value. The items of an array are joined with commas."""
    if depth > limits.MAX_JSON_DEPTH:
        raise _build_depth_error(source)
    for key, value in record.items():
        name = _replace_lone_surrogates(prefix + key)
        if isinstance(value, dict):
            yield from _flatten_record(value, name + ".", source, depth + 1)
        elif isinstance(value, list):
            items_by_name: dict[str, list[str]] = {} if value else {name: []}
            for item in value:
                for item_name, text in _flatten_record({name: item}, "", source, depth + 1):
                    items_by_name.setdefault(item_name, []).extend([] if text is None else [text])
            for item_name, texts in items_by_name.items():
                yield item_name, ", ".join(texts) or None
        elif isinstance(value, bool):
            yield name, str(value).lower()
        else:
            yield name, value and _replace_lone_surrogates(value)


def _replace_lone_surrogates(text: str) -> str:
    """Replace unpaired surrogates, which remain where UTF-16 text was truncated, with ``?``."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()
