"""FASTA and FASTQ files."""

import re
from collections.abc import Iterable

import polars as pl

from bitsift.data.errors import InputError
from bitsift.data.sequences import Sequences

_FASTA_SUFFIXES = (".fa", ".fasta", ".fna", ".fas", ".ffn", ".faa")
_FASTA_SIGNATURE = re.compile(r"(?:\s|[;#].*)*+>.*\n(?:\s|[;>].*)*+[A-Za-z*-]{10,}", re.ASCII)
_FASTA_HEADER = re.compile(r"\n>[ \t]*(\S*).*")
#: Four lines: the identifier, the bases, a plus sign and the quality scores.
_FASTQ_RECORD = re.compile(r"^@[ \t]*+(\S*+).*\n([A-Za-z.]*+)\n\+.*\n.*", re.MULTILINE)
_SAMPLE_RESIDUES = 100_000


def is_fasta(head: str, suffix: str) -> bool:
    """Return whether the first characters or the extension indicate FASTA or FASTQ.

    Parameters
    ----------
    head
        The start of the decoded text.
    suffix
        The file extension, as in `Source.suffix`.

    Returns
    -------
    bool
        True if `suffix` is a FASTA extension or `head` matches either format.
    """
    is_fastq = _FASTQ_RECORD.match(head.lstrip())
    return bool(is_fastq or suffix in _FASTA_SUFFIXES or _FASTA_SIGNATURE.match(head))


def parse_fasta(blocks: Iterable[str], source: str, inference_notes: list[str]) -> Sequences:
    """Parse FASTA or FASTQ text.

    Parameters
    ----------
    blocks
        Consecutive blocks of the text.
    source
        The file name, for messages.
    inference_notes
        The notes so far. Receives one if a record is a protein.

    Returns
    -------
    Sequences
        One sequence per record, identified by the first word of its header.
    """
    content = "".join(["\n", *blocks])
    split_records = _split_fastq if re.match(r"\s*@", content) else _split_fasta
    ids, texts = (pl.Series(values, dtype=pl.String) for values in split_records(content, source))
    if texts.str.contains_any([";", "#"]).any():
        texts = texts.str.replace_all(r"(?m)^[;#].*", "")
    # These are the amino acid letters that are not also IUPAC nucleotide codes.
    prefixes = texts.str.slice(0, _SAMPLE_RESIDUES)
    amino_acid_counts = prefixes.str.count_matches("[EFILPQefilpq]")
    protein_indices = (amino_acid_counts > 0.05 * prefixes.str.len_bytes()).arg_true()
    if len(protein_indices):
        inference_notes.append(f"The record {ids[protein_indices[0]]!r} is not DNA.")
    encode = "symbols" if len(protein_indices) else "dna"
    return Sequences(texts, ids, encode=encode, source=source, guesses=tuple(inference_notes))


def _split_fastq(content: str, source: str) -> tuple[list[str], list[str]]:
    """Return the identifiers and the sequences."""
    parts = _FASTQ_RECORD.split(content)
    if unmatched := re.search(r"\S.{0,40}", "".join(parts[::3])):
        raise InputError(
            f"In {source}, the record {unmatched[0]!r} lacks one of FASTQ's four lines. "
            "Copy the complete file again."
        )
    return parts[1::3], parts[2::3]


def _split_fasta(content: str, source: str) -> tuple[list[str], list[str]]:
    """Return the identifiers and the sequences. `source` identifies one that has no header."""
    parts = [source, *_FASTA_HEADER.split(content)]
    has_headerless_record = len(parts) == 2 or re.search(r"^[ \t]*[^;#\s]", parts[1], re.MULTILINE)
    start = 0 if has_headerless_record else 2
    return parts[start::2], parts[start + 1 :: 2]
