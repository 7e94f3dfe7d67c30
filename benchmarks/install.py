"""Check clean installations: ``python -m benchmarks.install [wheel|git|read_only]``.

The checks need uv and a package index.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import bitsift
from benchmarks.harness import ROOT, print_table, run_parts, time_call
from bitsift.cli.app import COMMANDS

EXAMPLE_COMMANDS = [command for command in COMMANDS if command != "rename"]
NOBODY_UID = 65534
USER_SCRIPT = """
import bitsift
from bitsift import *
reveal_type(bitsift.cluster_documents(["text"]).k)
"""


def run_uv(*arguments):
    return subprocess.check_output(["uv", "--quiet", *map(str, arguments)], text=True)


@contextmanager
def create_environment(*requirements):
    """Change to a temporary directory, and install `requirements` in a new .venv there."""
    for name in ("NUMBA_CACHE_DIR", "VIRTUAL_ENV", "XDG_CACHE_HOME"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        run_uv("venv", "--python", sys.executable)
        run_uv("pip", "install", "--compile-bytecode", *requirements)
        subprocess.run([".venv/bin/python", "--version"], check=True)
        print(flush=True)
        yield Path(directory)


def time_example(command, **options):
    """Return the seconds that a command's example takes, including its report."""
    arguments = [Path(".venv/bin/bitsift").absolute(), command, "--example", "--quiet"]
    return time_call(subprocess.run, arguments, check=True, **options)[0]


def time_examples():
    """Time each example with an empty kernel cache, and with a populated one."""
    rows = []
    for command in EXAMPLE_COMMANDS:
        for cache_file in Path(".venv").rglob("*.nb[ic]"):
            cache_file.unlink()
        cold_seconds, warm_seconds = (round(time_example(command), 1) for _ in range(2))
        rows.append(
            {"Command": f"`{command}`", "First run, s": cold_seconds, "Again, s": warm_seconds}
        )
    print_table(rows)


def check_types():
    """Check that mypy infers a type for each public name in a user's script."""
    lines = (f"reveal_type({name})\n" for name in bitsift.__all__)
    Path("script.py").write_text(USER_SCRIPT + "".join(lines))
    report = subprocess.check_output([".venv/bin/mypy", "script.py"], text=True)
    if 'is "Any"' in report:
        raise SystemExit(report)
    print(f"mypy sees the types of all {len(bitsift.__all__)} public names.\n")


def check_wheel_install():
    """A wheel built from the checkout's source archive."""
    with tempfile.TemporaryDirectory() as dist:
        run_uv("build", "--out-dir", dist, ROOT)
        with create_environment(*Path(dist).glob("*.whl")):
            time_examples()
            run_uv("pip", "install", "mypy")
            check_types()


def check_git_install():
    """The last commit, installed from a git URL."""
    with create_environment(f"git+{ROOT.as_uri()}"):
        time_examples()


def check_read_only_install():
    """A read-only installation, with a writable and with a read-only home directory."""
    with create_environment(ROOT) as directory:
        (user_directory := directory / "user").mkdir()
        options = {"cwd": user_directory}
        if os.getuid() == 0:  # Root bypasses file permissions.
            options |= {"user": NOBODY_UID, "group": NOBODY_UID, "extra_groups": []}
            shutil.chown(user_directory, NOBODY_UID)
        for path in (directory, *(directory / ".venv").glob("**/")):
            path.chmod(0o555)

        def time_with_home(command, home):
            return round(time_example(command, env=os.environ | {"HOME": str(home)}, **options), 1)

        rows = []
        for name, home in {"writable": user_directory, "read-only": directory}.items():
            cold_seconds, warm_seconds = (time_with_home("trees", home) for _ in range(2))
            rows.append({"Home": name, "`trees`, s": cold_seconds, "Again": warm_seconds})
        print_table(rows)
        for command in EXAMPLE_COMMANDS:
            time_with_home(command, directory)
        assert not any((directory / ".venv").rglob("*.nb[ic]")), "The installation was modified."
        print("Every example ran with neither the install nor the home writable.\n")


if __name__ == "__main__":
    run_parts(wheel=check_wheel_install, git=check_git_install, read_only=check_read_only_install)
