"""`read_trees`: bracketed, CoNLL-U and JSON files, with the format detected from the content."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

from bitsift.data.errors import Argument, InputError
from bitsift.data.formatting import format_count, format_list
from bitsift.data.types import FilePath
from bitsift.readers.core.decoding import NotTextError, iter_text_blocks
from bitsift.readers.core.source import escape_file_name, open_source
from bitsift.readers.formats.directory import SkipReason, list_files
from bitsift.readers.trees.conllu import parse_conllu
from bitsift.readers.trees.json_trees import parse_json_trees
from bitsift.treebank.arrays import Treebank, concatenate_treebanks
from bitsift.treebank.bracket_parser import parse_brackets

#: Whitespace, XML tags and comments before the first tree.
_PREAMBLE = re.compile(r'(?:\s+|<[^>\n]*>?|(?:[#%;*]|"#|//).*)*+')
_SIGNATURES = frozendict(
    brackets=re.compile(r"\("),
    json=re.compile(r'\{|\[\s*[\[\]{"\d-]'),
    conllu=re.compile(r"\d+(-\d+)?(\t[^\t\n]*\t|( +\S+){9} *$)", re.MULTILINE),
)
#: Newick also uses parentheses, but with commas between the children and the label after them.
_NEWICK_SIGNATURE = re.compile(r"\([(\s]*+[^\s(),;]*+,[^;]*+(?<!\s);")


class _NoTreesError(InputError):
    """A file has no tree signature or no trees. In a directory, it is skipped."""


def read_trees(
    paths: FilePath | Iterable[FilePath], *, label: str | None = None, encoding: str | None = None
) -> Treebank:
    """Read labelled trees from files or directories.

    Parameters
    ----------
    paths
        One file or directory, or several. A file contains bracketed trees, CoNLL-U or nested JSON,
        and may be compressed.
    label
        The CoNLL-U column (UPOS by default) or the JSON key of the node labels.
    encoding
        The text encoding. By default it is detected.

    Returns
    -------
    Treebank
        The trees of all files, in order.
    """
    inputs = [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))
    if not inputs:
        raise InputError("`paths` is empty. Specify at least one file of trees.")
    treebanks = [
        _read_directory(path, label, encoding)
        if path.is_dir()
        else _read_file(path, escape_file_name(path.name), label, encoding)
        for path in inputs
    ]
    suffix = f" and {len(treebanks) - 1} more" if len(treebanks) > 1 else ""
    return replace(concatenate_treebanks(treebanks), source=treebanks[0].source + suffix)


def _read_directory(directory: Path, label: str | None, encoding: str | None) -> Treebank:
    files, unlisted = list_files(directory)
    treebanks, skipped = [], []
    for name, path in files.items():
        with suppress(_NoTreesError, NotTextError):
            if Path(path).stat().st_size:
                treebanks.append(_read_file(Path(path), name, label, encoding))
                continue
        skipped.append(name)
    if not treebanks:
        raise InputError(f"{directory} contains no file of bracketed, CoNLL-U or JSON trees.")
    trees = concatenate_treebanks(treebanks)
    notes = trees.guesses
    for reason, names in unlisted.items():
        if reason not in (SkipReason.HIDDEN_FILE, SkipReason.HIDDEN_DIRECTORY):
            skipped += names
    if skipped:
        notes += (
            f"Skipped {format_count(len(skipped), 'file')} without trees: {format_list(skipped)}.",
        )
    return replace(trees, source=escape_file_name(directory.resolve().name), guesses=notes)


def _read_file(path: Path, name: str, label: str | None, encoding: str | None) -> Treebank:
    notes: list[str] = []
    with open_source(path) as source:
        blocks = iter_text_blocks(source, encoding, notes)
        first_block = next(blocks, "")
        start = preamble.end() if (preamble := _PREAMBLE.match(first_block)) else 0
        file_format = _detect_format(first_block, start, name)
        # Blank lines replace the preamble, which preserves the line numbers in errors.
        blocks = chain(["\n" * first_block.count("\n", 0, start) + first_block[start:]], blocks)
        if file_format == "conllu":
            trees = parse_conllu(blocks, name, label=label)
        elif file_format == "json":
            trees = parse_json_trees(blocks, name, label=label)
        elif label is not None:
            raise InputError(
                t"{name} contains bracketed trees, which have one label per node. "
                t"Remove {Argument('label', label)}."
            )
        else:
            content = bytearray()
            for block in blocks:
                content += block.encode()
            trees = parse_brackets(content, name)
    if not len(trees.levels):
        raise _build_no_trees_error(name)
    return replace(trees, guesses=(*notes, *trees.guesses))


def _build_no_trees_error(name: str) -> _NoTreesError:
    return _NoTreesError(f"{name} contains no trees. Use a file with at least one.")


def _detect_format(text: str, start: int, name: str) -> str:
    """Return the key of `_SIGNATURES` that matches `text` at offset `start`."""
    if start == len(text):
        raise _build_no_trees_error(name)
    if _NEWICK_SIGNATURE.match(text, start):
        raise InputError(
            f"{name} is in Newick format, which is not supported. Write its trees as nested JSON, "
            "or with each label after its opening bracket, as in (S (NP dogs) (VP bark))."
        )
    for file_format, signature in _SIGNATURES.items():
        if signature.match(text, start):
            return file_format
    line_number = text.count("\n", 0, start) + 1
    raise _NoTreesError(
        f"{name}, line {line_number}: this is not the start of a bracketed tree, a CoNLL-U "
        "sentence or JSON. Prefix a title or a comment with #, and remove any id before a tree."
    )
