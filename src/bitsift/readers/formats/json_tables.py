"""Location of the table inside a JSON value, such as an API response or a pandas export."""

from collections.abc import Iterator, Sequence

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_list, quote_value
from bitsift.readers.core.cell_patterns import CellType, classify_cell

#: A decoded JSON value whose numbers are left as strings.
type JsonNode = str | bool | list[JsonNode] | JsonObject | None
type JsonObject = dict[str, JsonNode]
type _KeyPath = tuple[str, ...]

#: A table is selected automatically if it has this many times the characters of any other.
_DOMINANCE_RATIO = 3
_MAX_SEARCH_DEPTH = 4


def find_records(
    value: JsonNode, source: str, sheet: str | int | None, inference_notes: list[str]
) -> list[JsonNode]:
    """Return the records of the table with the dotted key `sheet`, or of the dominant table.

    Examples
    --------
    >>> find_records({"site": "7", "hourly": {"rain": ["0", "2"]}}, "", None, [])
    [{'rain': '0'}, {'rain': '2'}]
    """
    tables = {".".join(path): rows for path, rows in _iter_tables(value, ()) if rows or not path}
    if len(tables) < 2:
        return next(iter(tables.values()), [value])
    if sheet in tables:
        return tables[str(sheet)]
    sizes = {
        name: len(rows) * len(str(rows[:20])) / len(rows[:20]) for name, rows in tables.items()
    }
    max_size = max(sizes.values())
    candidates = [name for name, size in sizes.items() if size * _DOMINANCE_RATIO > max_size]
    if sheet is not None or len(candidates) > 1:
        raise InputError(
            t"{source} has several lists that could be the data: {format_list(tables, 20)}. "
            t"Select one with {Argument('sheet')}."
        )
    inference_notes.append(
        f"Read the list {quote_value(candidates[0])}, which holds the most data (--sheet)."
    )
    return tables[candidates[0]]


def to_record(value: JsonNode) -> JsonObject:
    """Return an object unchanged, and wrap any other value as the text of a document."""
    return value if isinstance(value, dict) else {"text": value}


def _iter_tables(value: JsonNode, path: _KeyPath) -> Iterator[tuple[_KeyPath, list[JsonNode]]]:
    """Yield the key path and the records of each candidate table in `value`."""
    if isinstance(value, list):
        yield path, _convert_row_arrays(value, None)
    elif not isinstance(value, dict) or not value or len(path) > _MAX_SEARCH_DEPTH:
        return
    elif isinstance(names := value.get("columns"), list) and isinstance(
        data := value.get("data"), list
    ):
        yield path, _attach_index(_convert_row_arrays(data, names), value.get("index"))
    elif records := _convert_keyed_object(value, is_root=not path):
        yield path, records
    else:
        columns = {
            key: item
            for key, item in value.items()
            if isinstance(item, list) and item and not isinstance(item[0], dict | list)
        }
        if len({len(column) for column in columns.values()}) == 1:
            rows = zip(*columns.values(), strict=True)
            yield path or tuple(columns)[:1], [dict(zip(columns, row, strict=True)) for row in rows]
        else:
            yield from (((*path, key), column) for key, column in columns.items())
        for key in (key for key in value if key not in columns):
            yield from _iter_tables(value[key], (*path, key))


def _convert_row_arrays(items: list[JsonNode], names: Sequence[JsonNode] | None) -> list[JsonNode]:
    """Convert equally long arrays to records. Unnamed arrays of words are left as documents."""
    rows = [item for item in items if isinstance(item, list)]
    if len(rows) < len(items) or len(set(map(len, rows))) != 1:
        return items
    width = len(rows[0])
    if names is None:
        first_types, last_types = ({classify_cell(str(cell)) for cell in rows[i]} for i in (0, -1))
        if CellType.VALUE not in last_types:
            return items
        names, rows = (rows[0], rows[1:]) if first_types == {CellType.TEXT} else ([], rows)
    if len(set(map(str, names))) != width:
        names = [f"column {number}" for number in range(1, width + 1)]
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]


def _attach_index(records: list[JsonNode], index: JsonNode) -> list[JsonNode]:
    """Add the index of pandas' ``orient="split"`` as the column ``key``, unless it starts at 0."""
    if not isinstance(index, list) or index[:1] == ["0"] or len(index) != len(records):
        return records
    return [{"key": key, **to_record(item)} for key, item in zip(index, records, strict=True)]


def _convert_keyed_object(value: JsonObject, *, is_root: bool) -> list[JsonNode]:
    """Convert ``{row: text}``, ``{row: {column: cell}}`` or ``{column: {row: cell}}``."""
    if is_root and len(value) > 4 and all(isinstance(item, str) for item in value.values()):
        return [{"key": key, "text": item} for key, item in value.items()]
    objects = {key: item for key, item in value.items() if isinstance(item, dict)}
    if len(objects) < len(value):
        return []
    first = next(iter(objects.values()))
    if not all(item.keys() & first.keys() for item in objects.values()):
        return []
    if all(classify_cell(key) is CellType.VALUE for key in first):
        index: dict[str, JsonObject] = {} if "0" in first else {"key": {key: key for key in first}}
        columns = index | objects
        row_keys = dict.fromkeys(key for item in objects.values() for key in item)
        return [{name: column.get(key) for name, column in columns.items()} for key in row_keys]
    has_only_containers = all(isinstance(cell, dict | list) for cell in first.values())
    if has_only_containers or (len(value) < 5 and "0" not in value):
        return []
    return [item if "0" in value else {"key": key, **item} for key, item in objects.items()]
