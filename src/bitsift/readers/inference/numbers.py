"""Parsing of formatted numbers: decimal commas, thousands separators, signs and units."""

import re
from dataclasses import dataclass

import polars as pl

from bitsift.data.errors import Argument
from bitsift.data.formatting import quote_value
from bitsift.readers.core.cell_patterns import is_unit_like
from bitsift.readers.core.options import ReaderOptions
from bitsift.readers.inference.censored import CENSORING_PATTERN, substitute_censored_values
from bitsift.readers.inference.inference_log import AmbiguityError, AmbiguityKind, InferenceLog

DECIMAL_COMMA_NOTE = "Read decimal commas in {columns} (--decimal)."

_UNAMBIGUOUS_DECIMAL_COMMA = re.compile(r"-?\d+,(\d\d?|\d{4,})")
_MARK_NAMES = frozendict({".": "point", ",": "comma"})
#: The thousands separator that accompanies each decimal mark.
_GROUPING_MARKS = frozendict({".": ",", ",": "."})
_FOOTNOTE = r"(\d) ?[*#†]+$"
_CURRENCY_PREFIX = r"^([-+(]?)[$€£¥] ?"
_UNIT_SUFFIX = r"\d( ?(?:%(?:RH|rh|rF)|[%‰€$£]|°[CF]?)| \p{L}[\p{L}/]{0,7}\d?|\p{L}[\p{L}/]{0,7})$"
#: A labelled point of a rating scale, such as "5 - Very good".
_SCALE_LABEL = r"^(\d+)(?: - | ?[=:] | \()\p{L}.*$"


@dataclass(frozen=True)
class NumberStrings:
    """The strings of a numeric column.

    Attributes
    ----------
    column
        The original column.
    distinct
        Its distinct non-null cells.
    normalized
        `distinct`, reduced to digits, points, commas, sign and exponent.
    unit
        The unit suffix that was removed, if any.
    """

    column: pl.Series
    distinct: pl.Series
    normalized: pl.Series
    unit: str | None = None

    def match_decimal_mark(self, mark: str) -> pl.Series:
        """Mask the strings with a point or comma that are valid under decimal `mark`."""
        group = f"[{_GROUPING_MARKS[mark]}]"
        grouped = rf"[1-9]\d{{0,2}}(?:{group}\d\d)*(?:{group}\d{{3}})+(?:[{mark}]\d*)?"
        pattern = rf"^[-+]?(?:{grouped}|\d+[{mark}]\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?$"
        return self.normalized.str.contains(pattern)

    def compute_point_evidence(self) -> int:
        """Count the strings that require a decimal point, minus those that require a comma."""
        return int(self.match_decimal_mark(".").sum()) - int(self.match_decimal_mark(",").sum())


def parse_decimal_commas(column: pl.Series) -> pl.Series | None:
    """Parse in one pass if one of the first 8 cells has a decimal comma and no cell has a point."""
    head = column.head(8).to_list()
    has_comma = any(_UNAMBIGUOUS_DECIMAL_COMMA.fullmatch(cell or "") for cell in head)
    if not has_comma or column.str.contains(".", literal=True).any():
        return None
    return column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def normalize_number_strings(column: pl.Series) -> NumberStrings:
    """Strip censoring qualifiers, units, footnote marks and grouping spaces from distinct cells."""
    distinct = text = column.drop_nulls().unique(maintain_order=True)
    unit = None
    if distinct.str.contains("[^0-9.,-]|.-").any():
        text = distinct.str.normalize("NFKC").str.replace_all("[−–‐]", "-")
        text = text.str.replace(CENSORING_PATTERN, "").str.replace(_CURRENCY_PREFIX, "${1}")
        text = text.str.replace(_FOOTNOTE, "${1}")
        suffixes = text.str.extract(_UNIT_SUFFIX).drop_nulls()
        if text.str.contains(r"^\d+$").any():
            text = text.str.replace(_SCALE_LABEL, "${1}")
        if 2 * len(suffixes) > len(text) and suffixes.n_unique() == 1 and _is_unit(suffixes[0]):
            unit = suffixes[0]
            text = text.str.strip_suffix(unit)
        text = text.str.replace(r"^\((.+)\)$|^([^-]+)-$", "-${1}${2}")  # Accounting negatives.
        text = text.str.replace(r"(\d)[dD]([-+]\d+)$", "${1}e${2}")  # Fortran exponents.
        is_grouped = text.str.contains(r"^[-+]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d*)?$")
        text = text.str.replace_all("[ '’]", "").zip_with(is_grouped, text)
    return NumberStrings(column, distinct, text, unit)


def _is_unit(suffix: str) -> bool:
    """Return whether `suffix` is a unit. Unknown letters without a space may belong to a code."""
    return not suffix.isalpha() or is_unit_like(suffix)


def parse_numbers(
    strings: NumberStrings, table_mark: str | None, options: ReaderOptions, log: InferenceLog
) -> pl.Series:
    """Parse a column of formatted numbers.

    Parameters
    ----------
    strings
        The column, from `normalize_number_strings`.
    table_mark
        The decimal mark of the other columns. It disambiguates 1,234 and 1.234 if the column's
        own cells do not.
    options
        Supplies `decimal` and `censored`.
    log
        Receives the inferences.

    Returns
    -------
    polars.Series
        Floats; null for a cell that is not a number.
    """
    name, distinct = strings.column.name, strings.distinct
    values = _parse_distinct(strings, table_mark, options.decimal, log)
    if distinct.str.contains(_FOOTNOTE).any():
        log.add_note("Dropped footnote marks from the numbers in {columns} (--as-text).", name)
    if (distinct.str.contains(_SCALE_LABEL) & values.is_not_null()).any():
        log.add_note("Dropped the words from the scale in {columns} (--as-text).", name)
    if strings.unit:
        unit = quote_value(strings.unit.strip())
        log.add_note(f"Dropped the unit {unit} from the numbers in {{columns}} (--as-text).", name)
    numbers = strings.column.replace_strict(distinct, values, default=None)
    if distinct.str.contains(CENSORING_PATTERN).any():
        numbers = substitute_censored_values(numbers, strings.column, options, log)
    return numbers


def _parse_distinct(
    strings: NumberStrings, table_mark: str | None, specified_mark: str | None, log: InferenceLog
) -> pl.Series:
    name, text, evidence = strings.column.name, strings.normalized, strings.compute_point_evidence()
    mark = specified_mark or ("." if evidence > 0 else "," if evidence else table_mark)
    is_valid = {candidate: strings.match_decimal_mark(candidate) for candidate in ".,"}
    if mark is None:
        _check_default_mark(strings, is_valid[","] & is_valid["."])
        mark = "."
    other_mark = _GROUPING_MARKS[mark]
    values = _parse_with_mark(text, mark, is_valid[mark])
    if specified_mark:
        return values
    uses_other_mark = is_valid[other_mark] & ~is_valid[mark]
    is_grouped = is_valid[mark] & text.str.contains(other_mark, literal=True)
    # Among numbers below 100, a rare 1,234 is a typing error for 1.234.
    is_small = not (values.filter(~is_grouped).abs() >= 100).any()
    if evidence and is_small and 10 * is_grouped.sum() < len(values):
        uses_other_mark = uses_other_mark | (is_grouped & is_valid[other_mark])
        is_grouped = is_grouped & ~is_valid[other_mark]
    if mark == "," and text.str.contains(",", literal=True).any():
        log.add_note(DECIMAL_COMMA_NOTE, name)
    other_name = _MARK_NAMES[other_mark]
    if is_grouped.any():
        log.add_note(f"Took {other_name}s as thousands marks in {{columns}} (--decimal).", name)
    if not uses_other_mark.any():
        return values
    log.add_note(
        f"Read a stray decimal {other_name} in {{values}} of {{columns}} (--decimal).",
        name,
        int(strings.column.is_in(strings.distinct.filter(uses_other_mark).implode()).sum()),
    )
    other_values = _parse_with_mark(text, other_mark, is_valid[other_mark])
    return other_values.zip_with(uses_other_mark, values)


def _parse_with_mark(text: pl.Series, mark: str, is_valid: pl.Series) -> pl.Series:
    canonical = text.str.replace_all(_GROUPING_MARKS[mark], "", literal=True).str.replace(",", ".")
    is_number = is_valid | ~text.str.contains("[.,]")
    return canonical.cast(pl.Float64, strict=False).set(~is_number, None)


def _check_default_mark(strings: NumberStrings, is_ambiguous: pl.Series) -> None:
    """Raise `AmbiguityError` for 1,234, and for 1.234 among three-digit integers such as 987."""
    ambiguous, text = strings.distinct.filter(is_ambiguous), strings.normalized
    is_among_hundreds = len(ambiguous) > 2 and text.str.contains(r"^\d{3}$").sum() > 2
    is_numeric = 2 * text.str.contains(r"^[-+\d.,]+$").sum() > len(text)
    if is_numeric and (ambiguous.str.contains(",").any() or is_among_hundreds):
        raise AmbiguityError(
            AmbiguityKind.DECIMAL_MARK,
            (strings.column == ambiguous[0]).arg_max() or 0,
            t"the mark in {quote_value(ambiguous[0])} could start the decimals or group the "
            t"thousands. Give {Argument('decimal', 'point')} or {Argument('decimal', 'comma')}.",
        )
