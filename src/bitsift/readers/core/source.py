"""Opening and decompression of input files, with the size limits enforced."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Buffer, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedReader, RawIOBase
from os import PathLike
from pathlib import Path, PurePath

from bitsift.data.errors import InputError
from bitsift.data.types import FilePath
from bitsift.readers.core import limits

type _BinaryStream = (
    BufferedReader | gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile | zipfile.ZipExtFile
)

_BLOCK_BYTES = 4 * limits.MIB
#: The size of the read buffer, and thus of the sample for encoding detection.
_BUFFER_BYTES = 4 * limits.MIB
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
_MAX_DEFLATE_RATIO = 1032


class _LimitedStream(RawIOBase):
    """A stream that enforces the size limits, and converts read errors to `InputError`."""

    def __init__(
        self, name: str, stream: _BinaryStream, compressed_file: BufferedReader | None
    ) -> None:
        self.name, self._stream, self._compressed_file = name, stream, compressed_file
        self._byte_count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        with _convert_read_errors(self.name):
            size = self._stream.readinto(buffer)
        self._byte_count += size
        limits.check_byte_count(self.name, self._byte_count)
        if self._compressed_file and self._compressed_file.seekable():
            _check_compression_ratio(self.name, self._compressed_file.tell(), self._byte_count)
        return size


@dataclass(frozen=True)
class Source:
    """An open file that is decompressed while it is read.

    Attributes
    ----------
    name
        The file name, for messages.
    suffix
        The lower-case file extension, ignoring compression suffixes such as ``.gz``.
    head
        The first bytes of the content, for format detection.
    size
        An estimate of the content's size in bytes, available before it is read.
    stream
        The decompressed content. Reading it raises `InputError` at corrupt data or a size limit.
    """

    name: str
    suffix: str
    head: bytes
    size: int
    stream: BufferedReader

    @property
    def block_size(self) -> int:
        """The number of bytes or characters to read at a time."""
        return _BLOCK_BYTES

    def iter_blocks(self) -> Iterator[bytes]:
        """Yield the content in blocks of `block_size` bytes."""
        while block := self.stream.read(self.block_size):
            yield block

    def read_bytes(self) -> bytes:
        """Read the entire content."""
        return b"".join(self.iter_blocks())


@contextmanager
def open_source(path: FilePath) -> Iterator[Source]:
    """Open an input file.

    Parameters
    ----------
    path
        An uncompressed, gzip, bzip2 or xz file, or a zip archive with one member.

    Yields
    ------
    Source
        The open file, which is not empty.
    """
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected a file name as `path`, got {type(path).__name__}.")
    path = Path(path)
    name = member_name = escape_file_name(path.name)
    with ExitStack() as stack:
        file = stack.enter_context(_open_file(path))
        size = path.stat().st_size
        limits.check_byte_count(name, size)
        stream: _BinaryStream = file
        signature = file.peek(64)
        with _convert_read_errors(name):
            if signature.startswith(b"\x1f\x8b"):
                size = _estimate_gzip_size(name, file, size) if file.seekable() else size
                stream = stack.enter_context(gzip.open(file))
            elif signature.startswith(b"BZh91AY"):
                stream = stack.enter_context(bz2.open(file))
            elif signature.startswith(b"\xfd7zXZ"):
                stream = stack.enter_context(lzma.open(file))
            if path.suffix.lower() == ".zip" and signature:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                member = _get_single_member(archive, name)
                member_stream = stack.enter_context(archive.open(member))
                assert isinstance(member_stream, zipfile.ZipExtFile)
                stream, member_name = member_stream, member.filename
            head = stream.peek(64)
        if not head:
            raise InputError(f"{name} is empty. Check that it was saved or copied completely.")
        limited = _LimitedStream(name, stream, None if stream is file else file)
        content: BufferedReader = stack.enter_context(BufferedReader(limited, _BUFFER_BYTES))
        yield Source(name, _get_format_suffix(member_name), head, size, content)


def escape_file_name(name: str) -> str:
    """Replace the undecodable bytes of a file name with backslash escapes.

    Parameters
    ----------
    name
        A file name, which may contain surrogate escapes.

    Returns
    -------
    str
        A name that can be encoded as UTF-8.
    """
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def build_corruption_error(name: str, cause: BaseException) -> InputError:
    """Build the error for a file that its format's library failed to parse with `cause`.

    Parameters
    ----------
    name
        The file name to report.
    cause
        The library's exception. The first line of its message is quoted, up to 200 characters.

    Returns
    -------
    InputError
        The error, for the caller to raise.
    """
    reason = str(cause).strip().partition("\n")[0][:200]
    return InputError(f"{name} is corrupt or truncated ({reason}). Save or copy it again.")


def _get_format_suffix(name: str) -> str:
    suffixes = [suffix.lower() for suffix in reversed(PurePath(name).suffixes)]
    return next((suffix for suffix in suffixes if suffix not in _COMPRESSION_SUFFIXES), "")


def _open_file(path: Path) -> BufferedReader:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the file name and directory.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a directory. Specify a file in it.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be opened ({error.strerror}). Check its name and permissions."
        ) from None


@contextmanager
def _convert_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise build_corruption_error(name, error) from None


def _estimate_gzip_size(name: str, file: BufferedReader, compressed_size: int) -> int:
    """Read the decompressed size from the gzip trailer, and fail early if it exceeds the limit."""
    file.seek(max(compressed_size - 4, 0))
    declared_size = int.from_bytes(file.read(4), "little")
    file.seek(0)
    # A truncated file has no trailer, so its last four bytes are arbitrary.
    if declared_size > compressed_size * _MAX_DEFLATE_RATIO:
        return compressed_size
    if declared_size > limits.MAX_BYTES:
        raise InputError(
            f"{name} is truncated, or decompresses to more than the limit of "
            f"{limits.MAX_BYTES // limits.MIB:,} MiB. Copy it again, or pass a subset."
        )
    return declared_size if declared_size < compressed_size * 20 else compressed_size


def _check_compression_ratio(name: str, compressed_size: int, decompressed_size: int) -> None:
    max_size = max(limits.MAX_LINE_BYTES, compressed_size * limits.MAX_COMPRESSION_RATIO)
    if decompressed_size > max_size:
        raise InputError(
            f"{name} exceeds the compression ratio limit of {limits.MAX_COMPRESSION_RATIO}. "
            "If the content is valid, decompress it first."
        )


def _get_single_member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        raise InputError(f"{name} contains {len(members):,} files, expected 1. Extract it first.")
    limits.check_byte_count(name, members[0].file_size)
    return members[0]
