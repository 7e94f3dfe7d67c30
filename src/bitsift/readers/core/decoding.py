"""Decoding of a file's bytes to text."""

import io
from collections.abc import Iterator

lazy import chardet

from bitsift.data.errors import Argument, InputError
from bitsift.data.types import FilePath
from bitsift.readers.core import limits
from bitsift.readers.core.source import Source, open_source

#: chardet's candidates. With its default set, it detects a lone degree sign as Thai or Urdu.
#: ISO-8859-2 is excluded because it would be selected for Windows-1252 text with "µ" or "±".
_CANDIDATE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"),
    *("cp932", "euc-jp", "iso-2022-jp", "cp949", "gb18030", "big5"),
)


class NotTextError(InputError):
    """chardet classifies a file as binary."""


class DecodingError(InputError):
    """A file is not valid in the specified or detected encoding."""


def read_text(path: FilePath, *, encoding: str | None = None) -> tuple[str, list[str]]:
    r"""Read a text file.

    Parameters
    ----------
    path
        The file, optionally compressed.
    encoding
        The text encoding. By default it is detected.

    Returns
    -------
    text : str
        The content, with every line ending translated to ``\n``.
    inference_notes : list of str
        A note on the detected encoding, unless it is ASCII or UTF-8.

    Raises
    ------
    InputError
        If the file is missing, empty, binary, undecodable, corrupt or too large.
    """
    notes: list[str] = []
    with open_source(path) as source:
        text = "".join(iter_text_blocks(source, encoding, notes))
    if not text or text.isspace():
        raise InputError(f"{source.name} is empty: it contains only blank lines.")
    return text, notes


def detect_encoding(source: Source) -> str:
    """Return chardet's encoding for the start of `source`, or raise `NotTextError`.

    An ASCII sample gives UTF-8, its superset, because non-ASCII text may follow the sample.

    Parameters
    ----------
    source
        The open file. Its stream position is unchanged.

    Returns
    -------
    str
        The name of the encoding.
    """
    sample = source.stream.peek()
    result = chardet.detect(sample, max_bytes=len(sample), include_encodings=_CANDIDATE_ENCODINGS)
    if result["encoding"] is None:
        raise NotTextError(
            t"{source.name} is a binary file ({result['mime_type']}), not text. Export its content "
            t"as text or CSV, or specify {Argument('encoding')}."
        )
    return "utf-8" if result["encoding"] == "ascii" else result["encoding"]


def is_notable_encoding(encoding: str) -> bool:
    """Return whether a detected `encoding` gets an inference note. UTF-8 does not.

    Parameters
    ----------
    encoding
        The output of `detect_encoding`.

    Returns
    -------
    bool
        False for UTF-8, with or without a byte-order mark.
    """
    return not encoding.lower().startswith("utf-8")


def iter_text_blocks(
    source: Source, encoding: str | None, inference_notes: list[str]
) -> Iterator[str]:
    """Decode a file incrementally, with universal newlines and without a byte-order mark.

    Parameters
    ----------
    source
        The open file.
    encoding
        The text encoding, or None to detect it.
    inference_notes
        Receives a note on the detected encoding.

    Yields
    ------
    str
        Blocks of a few million characters, which end at a line feed if possible.
    """
    if encoding is None:
        encoding = detect_encoding(source)
        if is_notable_encoding(encoding):
            inference_notes.append(f"Read the text as {encoding} (--encoding).")
    try:
        with io.TextIOWrapper(source.stream, encoding) as text:
            prefix = "\N{BYTE ORDER MARK}"  # The utf-8 and utf-16-le codecs keep it as text.
            while block := text.read(source.block_size) + text.readline(source.block_size):
                yield block.removeprefix(prefix)
                prefix = ""
    except (LookupError, TypeError, UnicodeError) as error:
        error_type = DecodingError if isinstance(error, UnicodeError) else InputError
        raise error_type(
            t"{source.name} cannot be decoded as {encoding} ({error}). Specify its "
            t"{Argument('encoding')}, such as utf-8, cp1252 or utf-16."
        ) from None


def iter_line_blocks(
    source: Source, encoding: str | None, inference_notes: list[str]
) -> Iterator[str]:
    """Like `iter_text_blocks`, but each block ends with a line feed, and line length is limited.

    Parameters
    ----------
    source, encoding, inference_notes
        See `iter_text_blocks`.

    Yields
    ------
    str
        Blocks of complete lines. A missing final line feed is appended.
    """
    remainder = ""
    for block in iter_text_blocks(source, encoding, inference_notes):
        end = block.rfind("\n") + 1
        if end:
            yield remainder + block[:end]
        remainder = block[end:] if end else remainder + block
        limits.check_byte_count(f"A line of {source.name}", len(remainder), limits.MAX_LINE_BYTES)
    if remainder:
        yield remainder + "\n"
