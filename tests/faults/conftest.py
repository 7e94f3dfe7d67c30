import subprocess
import sys

import pytest


@pytest.fixture
def start_process(tmp_path):
    """Start ``bitsift`` as a subprocess in `tmp_path`, after running the Python code `setup`."""
    processes = []

    def start_bitsift(*arguments, setup="", **streams):
        script = f"{setup}\nfrom bitsift.cli.app import main\nmain()"
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [sys.executable, "-c", script, *map(str, arguments)]
        processes.append(subprocess.Popen(command, cwd=tmp_path, text=True, **streams))
        return processes[-1]

    yield start_bitsift
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def take_snapshot(tmp_path):
    """Map every path under `tmp_path`, including hidden ones and directories, to its content."""
    return lambda: {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
