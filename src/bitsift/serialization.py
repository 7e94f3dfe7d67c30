"""Saving and loading of fitted models.

A model file is a zip archive of ``model.json`` and NumPy arrays. It contains no pickle, and
loading instantiates only the classes in `KINDS`. A model exports its state with ``to_state()``, as
a dict of JSON values, numeric arrays and other models, and is restored by ``from_state(state)``.
"""

import io
import json
import os
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from bitsift.data.atomic_write import create_staging_directory
from bitsift.data.errors import InputError
from bitsift.data.types import FilePath
from bitsift.migrations import migrate_state

FORMAT_VERSION = 2
MAX_UNCOMPRESSED_BYTES = 2**30
#: The name of the model file in an output directory.
MODEL_FILE_NAME = "model.bitsift"

#: The class of each saved kind. The keys are part of the file format, so they must not change when
#: a class is renamed. The classes are given by name, so that only the required module is imported.
KINDS = frozendict(
    ClusterModel="bitsift.documents.clustering.model:ClusterModel",
    SequentialIB="bitsift.documents.bottleneck.estimators:SequentialIB",
    AgglomerativeIB="bitsift.documents.bottleneck.estimators:AgglomerativeIB",
    TwoPhaseIB="bitsift.documents.bottleneck.estimators:TwoPhaseIB",
    WordClusterer="bitsift.documents.bottleneck.estimators:WordClusterer",
    TermCounter="bitsift.documents.features.term_counter:TermCounter",
    Discretizer="bitsift.markov.series.discretizer:Discretizer",
    MarkovModel="bitsift.markov.estimator:MarkovModel",
    SequenceModel="bitsift.markov.symbols.sequence_model:SequenceModel",
    SeriesModel="bitsift.markov.model.series_model:SeriesModel",
)

_HEADER_MEMBER = "model.json"
_FORMAT_NAME = "bitsift"
#: The exceptions that a corrupt archive or an invalid state can raise during loading.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(model: object, path: FilePath) -> None:
    """Save a fitted model. The file is written atomically.

    Parameters
    ----------
    model
        A fitted estimator or model, or a result that has a ``model`` attribute.
    path
        The file to write. An existing file is replaced.
    """
    model = getattr(model, "model", model)
    _get_kind(model)  # `save_state` would also accept a dict or a list.
    save_state(model, Path(path))


def load(path: FilePath) -> Any:
    """Load a saved model. No code from the file is executed.

    Parameters
    ----------
    path
        A model file, or an output directory that contains ``model.bitsift``.

    Returns
    -------
    object
        An instance of the class that was saved.
    """
    path = Path(path)
    if path.is_dir():
        path /= MODEL_FILE_NAME
    if not path.is_file():
        raise InputError(f"{path} does not exist. Use the {MODEL_FILE_NAME} of an earlier run.")
    return _read_archive(path, _decode_model)


def save_state(state: object, path: Path) -> None:
    """Write any state atomically, in the format of a model file.

    Parameters
    ----------
    state
        JSON values, arrays and models, nested in dicts, lists and tuples.
    path
        The file to write.
    """
    arrays: list[np.ndarray] = []
    encoded = _encode_value(state, arrays)
    header = {"format": _FORMAT_NAME, "version": FORMAT_VERSION, "model": encoded}
    members = {_HEADER_MEMBER: json.dumps(header).encode()}
    for index, array in enumerate(arrays):
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        members[f"{index}.npy"] = buffer.getvalue()
    if (size := sum(map(len, members.values()))) > MAX_UNCOMPRESSED_BYTES:
        raise InputError(f"The model has {size:,} bytes, above the 1 GiB limit of a model file.")

    with create_staging_directory(path) as staging_directory:
        staged_path = staging_directory / "model"
        with staged_path.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, content in members.items():
                    # A default ZipInfo has a fixed timestamp, so equal models give equal files.
                    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
            file.flush()
            os.fsync(file.fileno())
        staged_path.replace(path)


def load_state(path: Path, kind: str | None = None) -> Any:
    """Read a state that `save_state` wrote.

    Parameters
    ----------
    path
        The file to read.
    kind
        The kind of state, which selects the migration from an earlier format version.

    Returns
    -------
    object
        The saved state, with tuples as lists.
    """

    def decode_state(value: object, archive: zipfile.ZipFile, version: int) -> object:
        return migrate_state(kind, _decode_value(value, archive, version), version)

    return _read_archive(path, decode_state)


def _read_archive(path: Path, decode: Callable[[object, zipfile.ZipFile, int], object]) -> object:
    """Validate the size, format and version of an archive, and decode its content."""
    file = path.open("rb")  # Outside `try`, because an unreadable file is not a corrupt one.
    try:
        with file, zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
                raise ValueError("its uncompressed size exceeds 1 GiB")
            header = json.loads(archive.read(_HEADER_MEMBER))
            if header["format"] != _FORMAT_NAME:
                raise ValueError(f"expected format {_FORMAT_NAME!r}, got {header['format']!r}")
            if header["version"] <= FORMAT_VERSION:
                return decode(header["model"], archive, header["version"])
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{path} is damaged or is not a bitsift model ({error}). "
            f"Use the {MODEL_FILE_NAME} of an earlier run."
        ) from None
    raise InputError(
        f"{path} has model format version {header['version']}, and this release reads up to "
        f"version {FORMAT_VERSION}. Upgrade bitsift."
    )


def _get_kind(model: object) -> str:
    """Return the key in `KINDS` of the class of `model`, without importing any module."""
    for kind, qualified_name in KINDS.items():
        module_name, _, class_name = qualified_name.partition(":")
        if getattr(sys.modules.get(module_name), class_name, None) is type(model):
            return kind
    raise InputError(
        f"Cannot save a {type(model).__name__}. The supported classes are {', '.join(KINDS)}."
    )


def _encode_value(value: object, arrays: list[np.ndarray]) -> object:
    """Convert `value` to JSON types, appending its arrays to `arrays`.

    Every JSON object is a type tag, so a dict key from user data cannot be mistaken for a tag.
    """
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, dict | frozendict):
        return {"dict": {key: _encode_value(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [item if type(item) is str else _encode_value(item, arrays) for item in value]
    if hasattr(value, "to_state"):
        return {"kind": _get_kind(value), "state": _encode_value(value.to_state(), arrays)}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # The generator was consumed by fitting, so its state reproduces nothing.
    return value.item() if isinstance(value, np.generic) else value


def _decode_value(value: object, archive: zipfile.ZipFile, version: int) -> object:
    """Invert `_encode_value`, reading arrays from `archive`."""
    if isinstance(value, list):
        return [_decode_value(item, archive, version) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.load(io.BytesIO(archive.read(f"{value['array']}.npy")), allow_pickle=False)
    if "dict" in value:
        return {key: _decode_value(item, archive, version) for key, item in value["dict"].items()}
    return _decode_model(value, archive, version)


def _decode_model(value: object, archive: zipfile.ZipFile, version: int) -> object:
    if not isinstance(value, dict) or "kind" not in value:
        raise ValueError("it contains no model")
    if value["kind"] not in KINDS:
        raise ValueError(f"unknown model kind {value['kind']!r}")
    state = migrate_state(value["kind"], _decode_value(value["state"], archive, version), version)
    return resolve_name(KINDS[value["kind"]]).from_state(state)
