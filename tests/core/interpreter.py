import os
import subprocess
import sys


def run_python(code, **environment):
    """Run `code` in a new interpreter with additional environment variables; require success."""
    process = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process
