"""The files of a pretrained encoder, in a local directory or on the Hugging Face Hub."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

lazy import httpx2
lazy import huggingface_hub
lazy from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, RemoteEntryNotFoundError
lazy from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]
lazy from tqdm import tqdm

from bitsift.data.progress import report_progress

WEIGHTS_FILE, TOKENIZER_FILE, CONFIG_FILE = "model.safetensors", "tokenizer.json", "config.json"
#: Files of the sentence-transformers layout, which a plain transformer lacks.
MODULES_FILE, POOLING_FILE = "modules.json", "1_Pooling/config.json"
SENTENCE_CONFIG_FILE = "sentence_bert_config.json"
_OPTIONAL_FILES = (MODULES_FILE, POOLING_FILE, SENTENCE_CONFIG_FILE)
_PROBE_TIMEOUT_SECONDS = 3
_DOWNLOAD_ATTEMPTS = 3


class EncoderUnavailableError(Exception):
    """The encoder cannot be loaded. The message gives the cause."""


@dataclass(frozen=True)
class EncoderFiles:
    """A directory with the files of an encoder.

    Attributes
    ----------
    name
        The repository on the Hub, or the absolute path of a local directory.
    revision
        The commit of the repository; None for a local directory.
    directory
        The location of the files.
    """

    name: str
    revision: str | None
    directory: Path

    @classmethod
    def locate(cls, name: str, revision: str | None = None) -> Self:
        """Find an encoder locally, or download it. A cached one causes no network request.

        Parameters
        ----------
        name
            A local directory, or a repository on the Hub. The owner defaults to
            ``sentence-transformers``.
        revision
            The commit of the repository; by default the cached or else the latest one.

        Returns
        -------
        EncoderFiles
        """
        if Path(name).expanduser().is_dir():
            directory = Path(name).expanduser().resolve()
            for file_name in (CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE):
                if not (directory / file_name).is_file():
                    raise EncoderUnavailableError(f"the directory has no {file_name}")
            return cls(str(directory), None, directory)
        repository = name if "/" in name else f"sentence-transformers/{name}"
        try:
            validate_repo_id(repository)
        except ValueError:
            raise EncoderUnavailableError("it is neither a directory nor a Hub model") from None
        directory = _find_cached(repository, revision) or _download(repository, revision)
        return cls(repository, directory.name, directory)

    def compute_fingerprint(self) -> str:
        """Hash the location, sizes and modification times of the required files."""
        stats = [
            (self.directory / name).stat() for name in (WEIGHTS_FILE, TOKENIZER_FILE, CONFIG_FILE)
        ]
        identity = repr((str(self.directory), [(stat.st_size, stat.st_mtime_ns) for stat in stats]))
        return hashlib.sha256(identity.encode()).hexdigest()[:24]

    def read_json(self, file_name: str) -> Any:
        """Return the parsed content of a JSON file, or an empty dict if it does not exist."""
        path = self.directory / file_name
        return json.loads(path.read_bytes()) if path.is_file() else {}


def _find_cached(repository: str, revision: str | None) -> Path | None:
    """Return the cached snapshot if every file is either present or recorded as non-existent."""
    entries = [
        huggingface_hub.try_to_load_from_cache(repository, file_name, revision=revision)
        for file_name in (WEIGHTS_FILE, TOKENIZER_FILE, CONFIG_FILE, *_OPTIONAL_FILES)
    ]
    if None in entries or not all(isinstance(entry, str) for entry in entries[:3]):
        return None
    return Path(str(entries[0])).parent


def _download(repository: str, revision: str | None) -> Path:
    url = huggingface_hub.hf_hub_url(repository, WEIGHTS_FILE, revision=revision)
    for attempt in range(1, _DOWNLOAD_ATTEMPTS + 1):
        try:
            # The client's own timeouts and retries take minutes on a machine without a network.
            huggingface_hub.get_hf_file_metadata(url, timeout=_PROBE_TIMEOUT_SECONDS)
        except (OSError, httpx2.HTTPError, EntryNotFoundError) as error:
            raise EncoderUnavailableError(_describe_failure(error)) from None
        try:
            return _download_files(repository, revision)
        except (OSError, OverflowError, httpx2.HTTPError, EntryNotFoundError) as error:
            if attempt == _DOWNLOAD_ATTEMPTS:
                raise EncoderUnavailableError(_describe_failure(error)) from None
    raise AssertionError("unreachable")


def _download_files(repository: str, revision: str | None) -> Path:
    class DownloadProgress(tqdm):  # type: ignore[misc]
        """Forwards the client's byte counts to the progress callback."""

        def __init__(self, total: int | None = None, initial: int = 0, **_: object) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: int = 1) -> None:
            self.n += n
            report_progress(f"Downloading {repository}", self.n, self.total or self.n)

    for file_name in (*_OPTIONAL_FILES, CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE):
        try:
            path = huggingface_hub.hf_hub_download(
                repository, file_name, revision=revision, tqdm_class=DownloadProgress
            )
        except RemoteEntryNotFoundError:
            if file_name not in _OPTIONAL_FILES:
                raise
    return Path(path).parent


def _describe_failure(error: Exception) -> str:
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        return f"the Hub answered {status}; it needs {WEIGHTS_FILE} and {TOKENIZER_FILE}"
    return f"it is not cached, and the download failed with {type(error).__name__}"
