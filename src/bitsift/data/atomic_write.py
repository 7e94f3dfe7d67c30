"""Atomic writes of files and directories: write to a staging directory, then rename."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

#: A callable that writes one file to the given path.
type FileWriter = Callable[[Path], object]


@contextmanager
def create_staging_directory(target: Path) -> Iterator[Path]:
    """Create a hidden temporary directory, and remove it on exit.

    Parameters
    ----------
    target
        The final path of the output. Its parent directory is created if necessary.

    Yields
    ------
    Path
        A sibling of `target`. Both are on one file system, so a rename between them is atomic.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=".bitsift-", dir=target.parent))
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
