"""The base class of all analysis results, and its serialization to result.json."""

import datetime
import html
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from bitsift.data.terminal import escape_control_characters
from bitsift.data.types import JsonValue
lazy from bitsift.reports.charts.base import Chart
lazy from bitsift.reports.page import build_page, render_html

SCHEMA_VERSION = 1
#: A corrected p-value at or below this level is significant.
SIGNIFICANCE_LEVEL = 0.05

#: Field metadata that excludes a large or non-JSON attribute from result.json.
NOT_IN_JSON = frozendict(json=False)

#: With the integers, the data types for which Polars writes the same JSON values as Python.
_NATIVE_JSON_DTYPES = (pl.String, pl.Boolean, pl.Float32, pl.Float64)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_DEFAULT_NULL_REASON = "Undefined or infinite for this input."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """The base class of all analysis results.

    Each field name, in a subclass and in the dataclasses that it contains, is a public key of
    result.json unless the field is marked `NOT_IN_JSON`. A Polars frame is written as a list of
    records.

    Attributes
    ----------
    settings
        The options of the analysis.
    seed
        The random seed, or None if it was not an integer.
    notes
        One sentence for each inference about the input and each preprocessing step.
    """

    #: The command name. With underscores, it also names the report module in `bitsift.reports`.
    kind: ClassVar[str]
    #: For each key that may be null, the reason.
    null_reasons: ClassVar[Mapping[str, str]] = frozendict()
    schema_version: ClassVar[int] = SCHEMA_VERSION

    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    notes: tuple[str, ...] = ()

    def summary(self) -> str:
        """Summarize the result.

        Returns
        -------
        str
            A few lines of plain text, as the command prints them.
        """
        raise NotImplementedError

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables of the output directory.

        Returns
        -------
        dict of str to polars.DataFrame
            The tables, keyed by file name without ``.csv``.
        """
        values = ((item.name, getattr(self, item.name)) for item in fields(self))
        return {name: value for name, value in values if isinstance(value, pl.DataFrame)}

    def charts(self) -> dict[str, Chart]:
        """Return the charts of the report.

        Returns
        -------
        dict of str to Chart
            The charts, keyed by name. Each one renders in a notebook and has a `save` method.
        """
        return dict(build_page(self).charts)

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to JSON types.

        Returns
        -------
        dict
            The parsed content of result.json.
        """
        content: dict[str, Any] = json.loads(self.to_json())
        return content

    def to_json(self) -> str:
        """Serialize the result as strict JSON.

        Returns
        -------
        str
            The content of result.json. NaN and infinity become null, and the key
            ``null_reasons`` gives the reason for each key that has a null value.
        """
        null_keys: set[str] = set()
        header = {"schema_version": self.schema_version, "analysis": self.kind}
        content = header | _get_json_fields(self)
        encoded = {key: _encode_json(value, key, null_keys) for key, value in content.items()}
        reasons = {
            key: self.null_reasons.get(key, _DEFAULT_NULL_REASON)
            for key in sorted(null_keys - {"seed"})
        }
        encoded["null_reasons"] = json.dumps(reasons)
        return "{" + ", ".join(f'"{key}": {text}' for key, text in encoded.items()) + "}"

    def __repr__(self) -> str:
        return escape_control_characters(self.summary())

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(render_html(self))}" '
            'style="width:100%;height:720px;border:0"></iframe>'
        )


def _get_json_fields(record: object) -> dict[str, object]:
    """Return the fields of a dataclass instance that are not marked `NOT_IN_JSON`."""
    assert is_dataclass(record)
    names = (item.name for item in fields(record) if item.metadata.get("json", True))
    return {name: getattr(record, name) for name in names}


def _encode_json(value: object, key: str, null_keys: set[str]) -> str:
    """Encode one top-level value. Polars encodes a frame many times faster than `json` does."""
    if isinstance(value, pl.DataFrame):
        columns = [_flatten_column(column) for column in value]
        if all(each.dtype.is_integer() or each.dtype in _NATIVE_JSON_DTYPES for each in columns):
            null_keys.update(column.name for column in columns if _has_undefined_values(column))
            text = value.write_json()
            return text if text.isascii() else _NON_ASCII.sub(_escape_non_ascii, text)
    return json.dumps(_to_json_value(value, key, null_keys), allow_nan=False)


def _flatten_column(column: pl.Series) -> pl.Series:
    """Return the elements of a list or array column, and any other column unchanged."""
    if isinstance(column.dtype, pl.List):
        return column.filter(column.list.len().ne_missing(0)).explode()
    return column.explode() if isinstance(column.dtype, pl.Array) else column


def _has_undefined_values(column: pl.Series) -> bool:
    return column.has_nulls() or (column.dtype.is_float() and not column.is_finite().all())


def _escape_non_ascii(match: re.Match[str]) -> str:
    return json.dumps(match[0])[1:-1]


def _to_json_value(value: object, key: str, null_keys: set[str]) -> JsonValue:
    """Convert `value` to JSON types, adding the key of each undefined value to `null_keys`."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biu":
        integers: JsonValue = value.tolist()
        return integers
    if isinstance(value, pl.DataFrame):
        value = value.to_dicts()
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif is_dataclass(value):
        value = _get_json_fields(value)

    if isinstance(value, Mapping):
        # A setting of None is a default, not an undefined value.
        keys = set() if key == "settings" else null_keys
        return {str(name): _to_json_value(item, str(name), keys) for name, item in value.items()}
    if isinstance(value, list | tuple | pl.Series):
        return [_to_json_value(item, key, null_keys) for item in value]
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        null_keys.add(key)
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if isinstance(value, str | int | float) else str(value)
