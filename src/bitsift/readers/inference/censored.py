"""Substitution of censored values, such as <0.25 or 10+."""

import polars as pl

from bitsift.data.formatting import format_list
from bitsift.readers.core.cells import sample_cells
from bitsift.readers.core.options import ReaderOptions
from bitsift.readers.inference.inference_log import InferenceLog

_LEFT_CENSORED = r"^(?:<=?|≤) ?| or (?:less|fewer)$"
_RIGHT_CENSORED = r"^(?:>=?|≥) ?|\b\+$| or more$"
#: Matches the qualifier that marks a number as a censoring limit.
CENSORING_PATTERN = f"{_LEFT_CENSORED}|{_RIGHT_CENSORED}"


def substitute_censored_values(
    numbers: pl.Series, qualifiers: pl.Series, options: ReaderOptions, log: InferenceLog
) -> pl.Series:
    """Replace the `numbers` that `qualifiers` marks as censored, per `options.censored`."""
    is_left = (qualifiers.str.contains(_LEFT_CENSORED) & numbers.is_not_null()).fill_null(False)
    is_right = (qualifiers.str.contains(_RIGHT_CENSORED) & numbers.is_not_null()).fill_null(False)
    numbers = numbers.cast(pl.Float64)
    if options.censored == "missing":
        left_substitute = right_substitute = "missing"
        numbers = numbers.set(is_left | is_right, None)
    elif options.censored == "half":
        left_substitute, right_substitute = "half that limit", "that limit"
        numbers = (numbers / 2).zip_with((is_left & (numbers > 0)).fill_null(False), numbers)
    else:
        left_substitute = right_substitute = "that limit"
    sides = (is_left, "below", left_substitute), (is_right, "above", right_substitute)
    for mask, side, substitute in sides:
        if mask.any():
            log.add_note(
                f"Read {{values}} {side} a limit in {{columns}} as {substitute} (--censored).",
                numbers.name,
                int(mask.sum()),
            )
    return numbers


def merge_qualifier_columns(
    columns: dict[str, pl.Series], options: ReaderOptions, log: InferenceLog
) -> None:
    """Apply each column of ``<`` and ``>`` to an adjacent numeric column, then delete it."""
    names = list(columns)
    for index, name in enumerate(names):
        qualifiers = columns[name]
        if qualifiers.dtype != pl.String or not sample_cells(qualifiers).is_in([*"<>="]).any():
            continue
        if (qualifiers.str.len_chars() > 2).any() or not qualifiers.is_in(["<", ">"]).any():
            continue
        adjacent = [*names[index + 1 : index + 2], *names[index - 1 : index]]
        targets = [
            other for other in adjacent if other in columns and columns[other].dtype.is_numeric()
        ]
        # The next column takes precedence, unless the qualifier's name starts with the other's.
        targets.sort(key=lambda other: not name.startswith(other))
        if targets:
            target = targets[0]
            columns[target] = substitute_censored_values(columns[target], qualifiers, options, log)
            log.add_note(
                f"Applied the signs {format_list(sorted(qualifiers.drop_nulls().unique()))} in "
                "{columns} to the numbers beside them (--censored).",
                name,
            )
            del columns[name]
