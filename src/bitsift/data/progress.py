"""Progress callbacks. Analyses report progress through them and never print."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: Called with the label of a stage, its completed step count and its total step count.
type ProgressCallback = Callable[[str, int, int], None]

_progress_callback: ContextVar[ProgressCallback | None] = ContextVar("progress", default=None)

#: Each is called once, from any thread, when the first kernel starts to compile.
compile_callbacks: list[Callable[[], object]] = []


@contextmanager
def watch_progress(callback: ProgressCallback) -> Iterator[None]:
    """Register a progress callback for the duration of a ``with`` block.

    Parameters
    ----------
    callback
        Receives the arguments of every `report_progress` call in the current context.
    """
    with _progress_callback.set(callback):
        yield


def report_progress(label: str, completed: int = 0, total: int = 1) -> None:
    """Call the progress callback, if one is registered.

    Parameters
    ----------
    label
        The name of the stage.
    completed, total
        The completed and the total number of steps in the stage.
    """
    if callback := _progress_callback.get():
        callback(label, completed, total)


def report_compiling() -> None:
    """Call and remove the `compile_callbacks`, after a miss in the kernel cache."""
    while compile_callbacks:
        compile_callbacks.pop()()
