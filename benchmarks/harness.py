"""Shared benchmark utilities: public data paths, timers, table output and the kernel cache."""

import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent


def use_fresh_kernel_cache():
    """Key Numba's cache on the compiled functions that kernels share.

    Numba invalidates a kernel when its own file changes, but not when a callee in another file
    does. Kernels call across files only into `information`, so the key is the hash of its kernel
    files.
    """
    files = sorted((ROOT / "src/bitsift/information").glob("*kernels.py"))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
    os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".numba_cache" / digest)


def get_data_path(name):
    """Return the path of `name` in the public data directory, which BITSIFT_DATA specifies."""
    if "BITSIFT_DATA" not in os.environ:
        sys.exit("Set BITSIFT_DATA to the directory of public data; see docs/benchmarks.md.")
    return Path(os.environ["BITSIFT_DATA"]) / name


def time_call(function, *args, repeats=1, clock=time.perf_counter, **kwargs):
    """Return the minimum duration of `repeats` calls in seconds, and the last return value."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        value = function(*args, **kwargs)
        seconds.append(clock() - start)
    return min(seconds), value


# A child process inherits its parent's peak memory, so a small intermediate process measures it.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def time_process(*command):
    """Run a program, and return its wall time in seconds and peak memory in MB."""
    arguments = [sys.executable, "-c", _MEASUREMENT_SCRIPT, *map(str, command)]
    seconds, megabytes = subprocess.check_output(arguments).split()
    return float(seconds), float(megabytes)


def time_command(*arguments):
    """Run ``bitsift`` as a subprocess, and return the same values as `time_process`."""
    return time_process(sys.executable, "-m", "bitsift", *arguments)


def print_table(rows):
    """Print a list of dicts as a Markdown table."""
    print("| " + " | ".join(rows[0]) + " |\n|" + "---|" * len(rows[0]))
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row.values())
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def run_parts(**parts):
    """Run the parts that the command line names, or all of them."""
    use_fresh_kernel_cache()
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"Unknown part {unknown.pop()!r}. Choose from: {', '.join(parts)}.")
    for name in sys.argv[1:] or parts:
        print(f"### {name}\n\n{parts[name].__doc__ or ''}\n", flush=True)
        parts[name]()
