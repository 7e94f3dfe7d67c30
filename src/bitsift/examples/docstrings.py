"""The docstrings of the installed SciPy, for ``bitsift topics --example``."""

import re
import warnings
from importlib import import_module

import polars as pl

from bitsift.data.corpus import Corpus

_SUBPACKAGES = ("linalg", "ndimage", "optimize", "signal", "special", "stats")
# The sections after the description and the parameters are code, references and boilerplate.
_DESCRIPTION_END = (
    r"\n\s*(?:Notes|References|Examples|Extra Parameters)\n\s*-+\n"
    r"|\*\*Array API|The documentation is written assuming"
)


def load_docstring_corpus() -> Corpus:
    """Load the docstrings of six SciPy subpackages.

    Returns
    -------
    Corpus
        One document per function or class, with its subpackage as the known label.
    """
    rows = []
    with warnings.catch_warnings(action="ignore"):
        for subpackage in _SUBPACKAGES:
            module = import_module(f"scipy.{subpackage}")
            for name in sorted(module.__all__):
                member = getattr(module, name)
                text = re.split(_DESCRIPTION_END, member.__doc__ or "")[0].strip()
                text = re.sub(r"\A(?:\w+\(.*\)\s+)+", "", text)  # Call signatures.
                if callable(member) and len(text) > 200:
                    rows.append((f"{subpackage}.{name}", subpackage, text))
    frame = pl.DataFrame(rows, ["id", "subpackage", "text"], orient="row")
    return Corpus(
        frame["text"], frame["id"], frame["subpackage"], frame, frame, "SciPy's docstrings"
    )
