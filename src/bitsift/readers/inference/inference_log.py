"""The record of type inferences and of unresolved ambiguities."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from bitsift.data.errors import InputError, Message
from bitsift.data.formatting import format_count, format_list
from bitsift.readers.core.notes import format_as_note


class AmbiguityKind(Enum):
    """The property of a column that its values do not determine."""

    DECIMAL_MARK = auto()
    DATE_ORDER = auto()
    INCOMPLETE_DATE = auto()


@dataclass(frozen=True)
class Ambiguity:
    """A deferred error, raised only if the caller needs the ambiguous column."""

    kind: AmbiguityKind
    message: Message


class AmbiguityError(Exception):
    """A column has two valid interpretations, as its cell at `row_index` shows."""

    def __init__(self, kind: AmbiguityKind, row_index: int, message: Message) -> None:
        super().__init__(kind, row_index)
        self.kind, self.row_index, self.message = kind, row_index, message


@dataclass
class InferenceLog:
    """Inference notes and ambiguities, by column.

    Attributes
    ----------
    ambiguities
        The deferred error of each ambiguous column, by column name.
    zone_normalized_columns
        The datetime columns that were converted to one zone by their own UTC offsets.
    """

    ambiguities: dict[str, Ambiguity] = field(default_factory=dict)
    zone_normalized_columns: set[str] = field(default_factory=set)
    _counts_by_template: dict[str, dict[str, int]] = field(default_factory=dict)

    def add_note(self, template: str, column: str, value_count: int = 0) -> None:
        """Record an inference. Those with the same template are merged into one note.

        Parameters
        ----------
        template
            A sentence, in which ``{columns}`` expands to the list of affected columns and
            ``{values}`` to the total number of affected values.
        column
            The name of the affected column.
        value_count
            The number of affected values in it.
        """
        counts = self._counts_by_template.setdefault(template, {})
        counts[column] = counts.get(column, 0) + int(value_count)

    def discard_notes(self, column: str) -> None:
        """Remove the notes on `column`."""
        for counts in self._counts_by_template.values():
            counts.pop(column, None)

    def format_notes(self, columns: Collection[str] | None = None) -> list[str]:
        """Format the notes and ambiguities of `columns`, by default of all columns.

        Examples
        --------
        >>> log = InferenceLog()
        >>> for name in "ab":
        ...     log.add_note("Rounded {values} in {columns}.", name, 2)
        >>> log.format_notes()
        ["Rounded 4 values in 'a' and 'b'."]
        """
        notes = []
        for template, counts in self._counts_by_template.items():
            if names := [name for name in counts if columns is None or name in columns]:
                total = format_count(sum(counts[name] for name in names), "value")
                notes.append(
                    template.replace("{values}", total).replace("{columns}", format_list(names))
                )
        return notes + [
            f"{format_as_note(InputError(ambiguity.message))} Until then it is kept as text."
            for name, ambiguity in self.ambiguities.items()
            if columns is None or name in columns
        ]

    def get_ambiguous_columns(self, kind: AmbiguityKind) -> set[str]:
        """Return the names of the columns with an ambiguity of this `kind`."""
        return {name for name, ambiguity in self.ambiguities.items() if ambiguity.kind is kind}

    def raise_if_ambiguous(self, columns: Collection[str]) -> None:
        """Raise the deferred `InputError` of the first ambiguous column among `columns`."""
        for name, ambiguity in self.ambiguities.items():
            if name in columns:
                raise InputError(ambiguity.message)
