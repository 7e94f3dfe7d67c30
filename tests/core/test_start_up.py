"""Import cost and the kernel cache, each in a new interpreter."""

from tests.core.interpreter import run_python


def test_help_imports_no_heavy_library():
    code = """
import sys
from bitsift.cli.app import run_command_line
run_command_line(["--help"])
print(*sys.modules)
"""
    assert not {"numpy", "polars", "numba"} & set(run_python(code).stdout.split())


def test_compile_callback_runs_only_on_cache_miss(tmp_path):
    code = """
from bitsift.data.progress import compile_callbacks
from bitsift.information.kernels import xlogx
compile_callbacks.append(lambda: print("compiling"))
xlogx(2.0), xlogx(2)
"""
    outputs = [run_python(code, NUMBA_CACHE_DIR=str(tmp_path)).stdout for _ in range(2)]
    assert outputs == ["compiling\n", ""]


def test_kernels_run_without_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    unwritable_cache = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file/cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    code = "from bitsift.information.kernels import xlogx; print(xlogx(1.0))"
    assert run_python(code, **unwritable_cache).stdout == "0.0\n"
