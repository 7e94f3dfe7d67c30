"""``bitsift patterns``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from bitsift.cli.options import DEFAULT_RUN_OPTIONS, Flag, RunOptions
from bitsift.cli.read_options import DEFAULT_READ_OPTIONS, ReadOptions, RepeatableOption
from bitsift.cli.runner import check_input, run_analysis
from bitsift.data.errors import InputError
lazy from bitsift.cvm.api import measure_patterns
lazy from bitsift.cvm.result import PatternResult
lazy from bitsift.data.sequences import Sequences
lazy from bitsift.examples.patterns import make_example_sequences
lazy from bitsift.readers.sequences import read_sequences

#: A string option whose value may start with a hyphen, as a sequence of + and - does.
SymbolString = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Sequences in a file")
@dataclass(frozen=True, kw_only=True)
class SequenceOptions:
    """The options that select the sequences in a file.

    Parameters
    ----------
    lines
        Read each line of a text file as a separate sequence.
    text
        The column of documents.
    id
        The column that identifies each document.
    columns
        The columns to use, separated by commas. By default, all numeric and two-symbol columns.
    exclude
        The columns to exclude, separated by commas.
    group
        The column that identifies replicates, such as tanks or sites.
    time
        The time column. A missing time step breaks the chain.
    ignore_time
        Treat the rows as evenly spaced, in file order.
    """

    lines: Flag = False
    text: RepeatableOption = None
    id: str | None = None
    columns: RepeatableOption = None
    exclude: RepeatableOption = None
    group: str | None = None
    time: RepeatableOption = None
    ignore_time: Flag = False


DEFAULT_SEQUENCE_OPTIONS = SequenceOptions()


def run_patterns(
    input: Path | None = None,
    /,
    *,
    string: SymbolString = None,
    encode: Literal["auto", "vowels", "dna", "median", "change", "symbols"] = "auto",
    vowels: str | None = None,
    states: SymbolString = None,
    word_breaks: Flag = False,
    ring: Annotated[bool, Parameter(negative="--open", show_default=False)] = True,
    estimator: Literal["general", "equiprobable", "averaging"] = "general",
    interval: Literal["block", "wald", "likelihood", "exact"] = "block",
    window: int | None = None,
    stride: int | None = None,
    cluster: Flag = False,
    grid: Flag = False,
    lattice: Literal["zigzag", "square"] = "zigzag",
    sequences: SequenceOptions = DEFAULT_SEQUENCE_OPTIONS,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Measure whether the two states of a sequence alternate or clump.

    Parameters
    ----------
    input
        A text, FASTA or grid file, a table of series or documents, or a directory of such files.
    string
        A sequence to measure instead of a file.
    encode
        The mapping to two states: consonant or vowel, purine or pyrimidine, above or below the
        median, rising or falling, or two symbols.
    vowels
        The letters that are vowels. By default aeiouy and the Greek and Cyrillic vowels.
    states
        The symbols of A and of B, such as AG,CT; any other is a gap. With A alone, the rest are B.
    word_breaks
        Break the chain between words.
    ring
        Use periodic boundaries for each sequence without gaps (the default), or open ones.
    estimator
        Only general is consistent at unequal state fractions. averaging is Maren's method.
    interval
        Only block accounts for dependence beyond the nearest neighbour.
    window
        Also estimate h in windows of this many units, and detect change points.
    stride
        The number of units between the starts of consecutive windows.
    cluster
        Cluster the sequences of a collection by their pattern measures.
    grid
        Interpret the input as the rows of a two-dimensional grid.
    lattice
        The grid's lattice: zigzag has odd rows shifted half a cell; use square for an image.
    """
    if input and string is not None:
        raise InputError("Pass an input or --string, not both.")
    if not input and sequences != DEFAULT_SEQUENCE_OPTIONS:
        raise InputError("Options such as --lines and --columns select from a file. Pass a file.")
    check_input(input or string is not None, run)

    def load_input() -> Sequences | str:
        if input:
            return _read_input(input, grid, sequences, reading)
        return make_example_sequences() if string is None else string

    def compute_result() -> PatternResult:
        return measure_patterns(
            load_input(),
            encode=encode,
            vowels=vowels,
            states=states,
            word_breaks=word_breaks,
            ring=ring,
            estimator=estimator,
            interval=interval,
            window=window,
            stride=stride,
            cluster=cluster,
            grid=grid,
            lattice=lattice,
            random_state=run.seed,
            n_jobs=run.jobs,
        )

    run_analysis("patterns", run, compute_result, input)


def _read_input(
    path: Path, grid: bool, options: SequenceOptions, read_options: ReadOptions
) -> Sequences:
    return read_sequences(
        path,
        grid=grid,
        lines=options.lines,
        text=options.text,
        id=options.id,
        columns=options.columns,
        exclude=options.exclude,
        group=options.group,
        time=False if options.ignore_time else options.time,
        **read_options.to_keywords(),
    )
