"""A directory of text files, with one document per file."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from email.errors import MessageError
from enum import Enum
from pathlib import Path

import polars as pl

from bitsift.data.errors import InputError
from bitsift.data.formatting import format_count, format_list
from bitsift.data.text_store import BATCH_BYTES, spill_frames
from bitsift.readers.core import limits
from bitsift.readers.core.cells import RawTable
from bitsift.readers.core.decoding import (
    DecodingError,
    NotTextError,
    detect_encoding,
    is_notable_encoding,
    iter_text_blocks,
)
from bitsift.readers.core.source import escape_file_name, open_source
from bitsift.readers.formats.mail import extract_email_text, is_email

_SYSTEM_NAMES = frozenset({"thumbs.db", "desktop.ini", "__macosx", "__pycache__"})


class SkipReason(Enum):
    """Why a directory entry is not read. The value is the noun for the inference note."""

    UNREADABLE_DIRECTORY = "unreadable folder"
    HIDDEN_DIRECTORY = "hidden folder"
    OUTPUT_DIRECTORY = "results folder"
    UNREADABLE_FILE = "unreadable file"
    HIDDEN_FILE = "hidden file"
    EMPTY_FILE = "empty file"
    BINARY_FILE = "binary file"
    UNDECODABLE_FILE = "undecodable file"
    UNDECODABLE_EMAIL = "undecodable e-mail"


#: The relative names of the skipped entries, by reason.
type SkippedEntries = defaultdict[SkipReason, list[str]]


def read_directory(directory: Path, encoding: str | None) -> RawTable:
    """Read the text files of a directory, recursively.

    Parameters
    ----------
    directory
        The root directory.
    encoding
        The encoding of all files, or None to detect it for each.

    Returns
    -------
    RawTable
        One row per file, with the columns ``file``, ``folder`` and ``text``.
    """
    source = escape_file_name(directory.resolve().name)
    files, skipped = list_files(directory)
    format_counts: Counter[str] = Counter()
    batches = spill_frames(_iter_document_batches(files, source, encoding, skipped, format_counts))
    notes = [
        f"Skipped {format_count(len(names), reason.value)}: {format_list(names, 3)}."
        for reason, names in skipped.items()
    ]
    if not sum(map(len, batches)):
        problem = f"{directory} contains no text files."
        raise InputError(" ".join([problem, *notes, "Specify another directory."]))
    notes += [
        f"Read {format_count(count, 'file')} as {description}."
        for description, count in format_counts.items()
    ]
    return RawTable(pl.concat(batches, rechunk=False), source, notes)


def _iter_document_batches(
    files: dict[str, str],
    source: str,
    encoding: str | None,
    skipped: SkippedEntries,
    format_counts: Counter[str],
) -> Iterator[pl.DataFrame]:
    schema = dict.fromkeys(("file", "folder", "text"), pl.String)
    rows: list[tuple[str, str, str]] = []
    total_length = yielded_length = 0
    for name, path in files.items():
        document = _read_document(path, name, encoding, format_counts)
        if isinstance(document, SkipReason):
            skipped[document].append(name)
            continue
        rows.append((name, name.rpartition("/")[0] or ".", document))
        total_length += len(document)
        limits.check_byte_count(source, total_length)
        if total_length - yielded_length > BATCH_BYTES:
            yield pl.DataFrame(rows, schema, orient="row")
            rows, yielded_length = [], total_length
    yield pl.DataFrame(rows, schema, orient="row")


def list_files(root: Path) -> tuple[dict[str, str], SkippedEntries]:
    """List the files of a directory recursively, following each symbolic link once.

    Parameters
    ----------
    root
        The directory.

    Returns
    -------
    files : dict
        The path of each file by its name relative to `root`, sorted by name.
    skipped : dict
        The hidden and unreadable entries and bitsift's output directories, by `SkipReason`.
    """
    stack = [("", str(root))]
    visited, files = set(), []
    skipped: SkippedEntries = defaultdict(list)
    while stack:
        prefix, directory = stack.pop()
        if (real_path := os.path.realpath(directory)) in visited:
            continue
        visited.add(real_path)
        try:
            entries = sorted(os.scandir(directory), key=lambda item: (item.is_symlink(), item.name))
        except OSError:
            skipped[SkipReason.UNREADABLE_DIRECTORY].append(prefix or ".")
            continue
        for entry in reversed(entries):
            name = prefix + escape_file_name(entry.name)
            if entry.name.startswith((".", "~$")) or entry.name.lower() in _SYSTEM_NAMES:
                reason = SkipReason.HIDDEN_DIRECTORY if entry.is_dir() else SkipReason.HIDDEN_FILE
                skipped[reason].append(name)
            elif entry.is_file():
                files.append((name, entry.path))
            elif not entry.is_dir():
                skipped[SkipReason.UNREADABLE_FILE].append(name)
            elif Path(entry.path, ".bitsift-files.json").exists():
                skipped[SkipReason.OUTPUT_DIRECTORY].append(name)
            else:
                stack.append((name + "/", entry.path))
    return dict(sorted(files)), skipped


def _read_document(
    path: str, name: str, encoding: str | None, format_counts: Counter[str]
) -> str | SkipReason:
    """Return a file's text or the reason to skip it, and count an inferred encoding or format."""
    if not os.access(path, os.R_OK):
        return SkipReason.UNREADABLE_FILE
    if Path(path).stat().st_size == 0:
        return SkipReason.EMPTY_FILE
    if path.lower().endswith(".zip"):
        return SkipReason.BINARY_FILE
    blocks, length = [], 0
    try:
        with open_source(path) as source:
            file_encoding = encoding or detect_encoding(source)
            for block in iter_text_blocks(source, file_encoding, []):
                blocks.append(block)
                length += len(block)
                limits.check_byte_count(f"The document {name}", length, limits.MAX_LINE_BYTES)
    except NotTextError:
        return SkipReason.BINARY_FILE
    except DecodingError:
        if encoding is None:
            raise
        # Detection, which identifies binary files, does not run if `encoding` is specified.
        return SkipReason.UNDECODABLE_FILE
    if encoding is None and is_notable_encoding(file_encoding):
        format_counts[f"{file_encoding} (--encoding)"] += 1
    text = "".join(blocks).strip()
    if is_email(text):
        try:
            text = extract_email_text(text)
        except LookupError, ValueError, MessageError:
            return SkipReason.UNDECODABLE_EMAIL
        format_counts["e-mail: the subject and the body"] += 1
    return text or SkipReason.EMPTY_FILE
