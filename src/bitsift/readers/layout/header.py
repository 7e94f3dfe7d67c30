"""Detection of the header and the first data row among titles, comments and unit rows."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import zip_longest

from bitsift.readers.core.cell_patterns import (
    TEXT_NAMES,
    CellType,
    is_common_column_name,
    is_unit_like,
)
from bitsift.readers.layout.row_profile import COMMENT_PREFIX, Row, RowProfile, is_comment


@dataclass(frozen=True)
class Layout:
    """The position of a table in a grid.

    Attributes
    ----------
    header_index
        The index of the row of column names, or None.
    data_start
        The index of the first data row.
    value_columns
        The indices of the numeric and date columns.
    """

    header_index: int | None
    data_start: int
    value_columns: list[int]


def detect_layout(
    head: list[Row],
    header_index: int | None = None,
    *,
    has_header: bool = True,
    is_all_text: bool = False,
) -> Layout:
    """Detect the header and the first data row.

    Parameters
    ----------
    head
        The first rows of the file.
    header_index
        The index of the header, if the user specified it.
    has_header
        False if the user specified that there is no header.
    is_all_text
        Treat no column as numeric.

    Returns
    -------
    Layout

    Examples
    --------
    >>> detect_layout([("Site 4", None), ("day", "depth"), (None, "m"), ("1", "2"), ("2", "3")])
    Layout(header_index=1, data_start=3, value_columns=[0, 1])
    """
    profile = RowProfile(head, is_all_text)
    if header_index is None and has_header:
        if _has_unquoted_text_header(profile):
            header_index = profile.non_blank[0]
        elif profile.value_columns:
            header_index = _find_value_table_header(profile)
        else:
            header_index = _find_text_table_header(profile)
    indices, start = profile.non_blank, 0
    if header_index is not None:
        data_rows = (i for i in indices if i > header_index and not _is_metadata_row(profile, i))
        start = next(data_rows, len(head))
    elif has_header and profile.value_columns:
        start = next(
            (
                i
                for i in indices
                if profile.count_type(i, CellType.VALUE) or profile.is_full_width(i)
            ),
            0,
        )
        start = next((i for i in indices if i >= start and not is_comment(head[i])), start)
    return Layout(header_index, start, profile.value_columns)


def _has_unquoted_text_header(profile: RowProfile) -> bool:
    """Return whether the first row names a last text column whose separators are unquoted."""
    first_index = profile.non_blank[0]
    names = [cell for cell in profile.rows[first_index] if cell]
    return (
        1 < len(names) < len(profile.populated_columns)
        and not profile.count_type(first_index, CellType.VALUE)
        and names[-1].lower() in TEXT_NAMES
    )


def _find_value_table_header(profile: RowProfile) -> int | None:
    """Find the header of a table with at least one numeric or date column."""
    rows, indices = profile.rows, profile.non_blank
    data_start = next(
        (i for i in indices if profile.is_data_row(i) and profile.is_full_width(i)), None
    )
    if data_start is None:
        data_start = next((i for i in indices if profile.is_data_row(i)), len(rows))
    candidates = [i for i in indices if i < data_start and profile.is_header_candidate(i)]
    if (index := _find_header_after_metadata(profile, data_start, candidates)) is not None:
        return index
    if candidates:
        return max(candidates, key=lambda i: _score_header(profile, i))
    if data_start < len(rows) and _is_numeric_header(profile, data_start):
        return data_start
    # A header may name only some of the columns.
    preceding = [i for i in indices if i < data_start and not is_comment(rows[i])]
    return preceding[-1] if preceding and profile.count_cells(preceding[-1]) > 1 else None


def _find_header_after_metadata(
    profile: RowProfile, data_start: int, earlier_candidates: list[int]
) -> int | None:
    """Find a header within 60 rows after `data_start`, since export metadata can resemble data."""
    rows, stop = profile.rows, min(data_start + 60, profile.data_sample[-1])
    complete_row_count = 0
    for index in (i for i in profile.non_blank if data_start < i < stop):
        value_count = profile.count_type(index, CellType.VALUE)
        complete_row_count += value_count == len(profile.value_columns) > 1
        if complete_row_count > 2:
            break
        if (
            profile.is_header_candidate(index)
            and not is_comment(rows[index])
            and not profile.has_recurring_text(index)
        ):
            width = profile.count_cells(index)
            is_widest = all(profile.count_cells(i) < width for i in profile.non_blank if i < index)
            is_separated = (
                profile.is_after_blank_row(index) and width >= len(profile.populated_columns) > 1
            )
            is_new = all(rows[i] != rows[index] for i in earlier_candidates)
            if is_new and (is_widest or (is_separated and 2 * index < len(rows) + data_start)):
                return index
    return None


def _score_header(profile: RowProfile, index: int) -> tuple[float, ...]:
    """Compute the sort key of a header candidate. Distinct cells count twice, as units repeat."""
    rows = profile.rows
    cells = [cell for j in profile.populated_columns if (cell := rows[index][j])]
    is_metadata = cells[0].endswith((":", "=")) or (
        index + 1 < len(rows) and not any(rows[index + 1])
    )
    score = (len(cells) + len(set(cells))) * (0.7 if is_comment(rows[index]) else 1)
    score *= 0.9 if profile.is_unit_row(index) and index != profile.non_blank[0] else 1
    return (
        score,
        -abs(profile.count_cells(index) - len(profile.populated_columns)),
        not is_metadata,
        profile.has_common_name(index),
        profile.is_after_blank_row(index),
        -index,
    )


def _is_numeric_header(profile: RowProfile, index: int) -> bool:
    """Return whether the row's numbers are column names: years, depths, or 0, 1, 2."""
    row, value_columns = profile.rows[index], profile.value_columns
    starts_with_text = profile.get_cell_types(index)[0] is CellType.TEXT
    if starts_with_text and (0 in value_columns or is_common_column_name(row[0] or "")):
        return True
    cells = [row[j] or "" for j in value_columns if j or row[j]]
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    first_number = int(cells[0])
    if [int(cell) for cell in cells] != list(range(first_number, first_number + len(cells))):
        return False
    data_cells = [profile.rows[i][j] or "0" for i in profile.data_sample for j in value_columns[1:]]
    if first_number == 0:
        return not all(cell.isdecimal() for cell in data_cells)
    return 1800 < first_number < 2100 and not any(cell in cells for cell in data_cells)


def _find_text_table_header(profile: RowProfile) -> int | None:
    """Find the header of an all-text table, by common names or by contrast with the other rows."""
    rows, width = profile.rows, len(profile.populated_columns)
    candidates = [
        i for i in profile.non_blank[:30] if profile.is_full_width(i)
    ] or profile.non_blank
    for index in candidates[:10]:
        cell_count = profile.count_cells(index)
        is_named = profile.has_common_name(index) and cell_count >= width
        if is_named and not profile.has_recurring_text(index):
            is_below_title = profile.is_after_blank_row(index) or all(
                profile.count_cells(i) < cell_count or is_comment(rows[i])
                for i in profile.non_blank
                if i < index
            )
            if is_below_title:
                return index
    index = next((i for i in candidates if width == 1 or not is_comment(rows[i])), candidates[0])
    if profile.has_recurring_text(index) and not profile.has_common_name(index):
        return None
    for j, cell in enumerate(rows[index]):
        question_count = sum((rows[i][j] or "").endswith("?") for i in profile.data_sample)
        if cell and cell.endswith(("?", ":")) and 5 * question_count < len(profile.data_sample):
            return index
    has_sentence = any(
        cell and (cell.count(" ") > 3 or len(cell) > 60 or re.search("[.!。]$|, |，", cell))
        for cell in rows[index]
    )
    return None if has_sentence and not profile.has_common_name(index) else index


def _is_metadata_row(profile: RowProfile, index: int) -> bool:
    """Return whether a row below the header holds units, formats, limits or a comment."""
    row, value_columns = profile.rows[index], profile.value_columns
    is_horizontal_rule = all(re.fullmatch(":?-{3}[-+]*:?", cell) for cell in row if cell)
    if not value_columns or (is_horizontal_rule and "+" in (row[0] or "")):
        return is_horizontal_rule
    text_count = profile.count_type(index, CellType.TEXT)
    value_count = profile.count_type(index, CellType.VALUE)
    if profile.is_undated_metadata(index) or profile.is_subheader(index):
        return True
    if value_count:
        # A dimensionless quantity has a numeric unit.
        numeric_unit_count = sum(row[j] in ("1", "1e-3", "1e-6") for j in value_columns)
        return numeric_unit_count == value_count and text_count > 0 and profile.is_unit_row(index)
    if profile.has_recurring_text(index):
        return False
    if text_count == 0:
        cells = [cell for cell in row if cell]
        return all(map(is_unit_like, cells)) and cells != ["-"]
    has_unit = any(is_unit_like(row[j] or "") for j in value_columns)
    return text_count > 1 or has_unit or (is_comment(row) and 0 in value_columns)


def build_column_names(header: Row, group_row: Row = ()) -> list[str]:
    """Normalise the names in `header`. The `group_row` above it qualifies duplicate or empty ones.

    Examples
    --------
    >>> build_column_names(("#day", "mean", "mean"), (None, "Air", "Water"))
    ['day', 'Air mean', 'Water mean']
    """
    names = [" ".join(unicodedata.normalize("NFC", cell or "").split()) for cell in header]
    if names[0].startswith(("#", "% ", "// ")):
        names[0] = COMMENT_PREFIX.sub("", names[0], count=1) or names[0]
    non_empty = [name for name in names if name]
    if len(set(non_empty)) == len(non_empty) and (names[0] or sum(map(bool, group_row)) < 2):
        return names
    group, qualified_names = "", []
    for name, group_cell in zip_longest(names, group_row):
        group = group_cell or group
        if not name:
            qualified_names.append(group_cell or "")
        else:
            is_unique = non_empty.count(name) == 1
            qualified_names.append(name if is_unique else f"{group} {name}".strip())
    return qualified_names
