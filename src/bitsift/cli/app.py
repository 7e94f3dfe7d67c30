"""The ``bitsift`` program: command registration, and the message and exit status of each error."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from bitsift import __version__
from bitsift.cli.flags import format_flag
from bitsift.data.errors import InputError
from bitsift.data.progress import compile_callbacks
from bitsift.data.terminal import escape_control_characters

#: The command ``a-b`` is the function ``run_a_b`` in the module ``bitsift.cli.commands.a_b``.
COMMANDS = (
    "cluster",
    "assign",
    "rename",
    "topics",
    "choose-k",
    "drivers",
    "simulate",
    "patterns",
    "trees",
    "inspect",
)

_COMPILE_NOTICE = "Compiling for this machine. Only the first run waits for that.\n"
_EXIT_ERROR = 2
# By shell convention, 128 plus the number of SIGINT or SIGPIPE.
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


def main() -> None:
    """Run the command line in `sys.argv`, and exit with its status."""
    # SIGTERM raises KeyboardInterrupt, so that it triggers the same cleanup as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # The libraries allocate a million long-lived objects. Scanning them for reference cycles,
    # during import and again at exit, would take a fifth of the time of a small job.
    gc.set_threshold(200_000)
    if "--quiet" not in sys.argv:
        compile_callbacks.append(lambda: sys.stderr.write(_COMPILE_NOTICE))
    status = run_command_line(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run_command_line(tokens: Sequence[str]) -> int:
    """Run one command line, printing any expected error as a single line.

    Parameters
    ----------
    tokens
        The arguments, without the program name.

    Returns
    -------
    int
        The exit status: 0 for success, 2 for invalid input or a failed write, 130 after an
        interrupt, and 141 if standard output was closed.
    """
    try:
        _build_app(tokens)(list(tokens), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        return _report_error(f"{error} See --help.")
    except InputError as error:
        return _report_error(error.format_message(format_flag))
    except BrokenPipeError:
        # Without this redirection, the flush at interpreter exit would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        return _report_error(f"{location}{error.strerror or error}. No results were changed.")
    except MemoryError:
        return _report_error("Out of memory. Use a subset of the input, or fewer --jobs.")
    except KeyboardInterrupt:
        return _report_error("Interrupted.", _EXIT_INTERRUPTED)
    return 0


def _build_app(tokens: Sequence[str]) -> App:
    app = App(
        name="bitsift",
        help="Find structure in unlabelled data, measure it in bits, and test it against chance.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    # Registration parses a command's docstring, so only the requested command is registered.
    commands = [tokens[0]] if tokens and tokens[0] in COMMANDS else COMMANDS
    for index, command in enumerate(commands):
        name = command.replace("-", "_")
        function = getattr(import_module(f"bitsift.cli.commands.{name}"), f"run_{name}")
        app.command(function, name=command, sort_key=index)
    return app


def _report_error(message: str, status: int = _EXIT_ERROR) -> int:
    sys.stderr.write(f"bitsift: {escape_control_characters(message)}\n")
    return status
