"""The lazy exports of `bitsift`, each in a new interpreter in which none is resolved yet."""

import subprocess
import sys
from pathlib import Path

import bitsift
from tests.core.interpreter import run_python


def test_import_and_dir_load_no_third_party_library():
    code = """
import sys, bitsift
assert set(bitsift.__all__) <= set(dir(bitsift))
print(*sys.modules)
"""
    assert not {"numpy", "polars", "numba", "sklearn"} & set(run_python(code).stdout.split())


def test_star_import_binds_real_objects():
    run_python("""
import inspect, bitsift
namespace = {}
exec("from bitsift import *", namespace)
for name in bitsift.__all__:
    assert callable(namespace[name]) or inspect.ismodule(namespace[name]), name
    assert namespace[name] is getattr(bitsift, name), name
""")


def test_concurrent_first_access_resolves_every_name():
    run_python("""
import threading, bitsift
from concurrent.futures import ThreadPoolExecutor
names = bitsift.__all__ * 2
barrier = threading.Barrier(len(names), timeout=60)

def resolve_name(name):
    barrier.wait()
    return getattr(bitsift, name)

with ThreadPoolExecutor(len(names)) as executor:
    values = list(executor.map(resolve_name, names))
assert values == [getattr(bitsift, name) for name in names]
""")


def test_exports_unpickle_in_another_process():
    pickled = run_python("""
import inspect, pickle, bitsift
values = {name: getattr(bitsift, name) for name in bitsift.__all__}
values = {name: value for name, value in values.items() if not inspect.ismodule(value)}
print(pickle.dumps((values, bitsift.SequentialIB(3))).hex())
""").stdout
    run_python(f"""
import pickle, bitsift
values, estimator = pickle.loads(bytes.fromhex({pickled!r}))
assert all(value is getattr(bitsift, name) for name, value in values.items())
assert type(estimator) is bitsift.SequentialIB
""")


def test_help_documents_every_function_and_class():
    text = run_python("import bitsift; help(bitsift)").stdout
    callables = [name for name in bitsift.__all__ if callable(getattr(bitsift, name))]
    assert [name for name in callables if f" {name}(" not in text] == []


def test_mypy_infers_a_type_for_every_export(tmp_path):
    expressions = [
        'bitsift.cluster_documents(["text"]).k',
        *bitsift.__all__,
        *(f"bitsift.{name}" for name in bitsift.__all__),
    ]
    lines = ["import bitsift", "from bitsift import *", *map("reveal_type({})".format, expressions)]
    script = tmp_path / "script.py"
    script.write_text("\n".join(lines))
    # In the project's directory, mypy reuses the cache of its check of src.
    process = subprocess.run(
        [sys.executable, "-m", "mypy", script],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    messages = [line for line in process.stdout.splitlines() if "script.py:" in line]
    assert len(messages) == len(expressions), process.stdout
    assert messages[0].endswith('int"')
    assert [line for line in messages if "Revealed type" not in line or 'is "Any"' in line] == []
