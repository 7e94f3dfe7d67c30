"""Execution of the parallel map on the workers of a Dask cluster."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from joblib import parallel_config
lazy from distributed import Client, Future

from bitsift.data.errors import InputError

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 60
_UPLOAD_CACHE_SIZE = 8

#: For each client, an LRU cache from the id of an uploaded object to the object and its future.
_upload_caches: WeakKeyDictionary[Client, dict[int, tuple[object, Future]]] = WeakKeyDictionary()


@contextmanager
def use_scheduler(address: str) -> Iterator[None]:
    """Run the parallel maps of a ``with`` block on a Dask cluster.

    Parameters
    ----------
    address
        The address of the scheduler, such as ``tcp://host:8786``.
    """
    try:
        client_class = Client
    except ImportError:
        raise InputError(
            f"Connecting to the scheduler at {address} needs Dask. "
            'Run pip install ".[dask]" in a checkout of bitsift.'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = client_class(address, timeout=_CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot connect to a Dask scheduler at {address}: {error}") from None
    with client, parallel_config(backend="dask"):
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {address} has no workers after "
                f"{_WORKER_TIMEOUT_SECONDS} s. Start one."
            ) from None
        yield


class _Opaque[Value]:
    """A wrapper that prevents Dask from traversing a value in search of nested tasks.

    It is not a dataclass, because Dask traverses those too.
    """

    def __init__(self, value: Value) -> None:
        self.value = value


def map_on_workers[Output](
    client: Client,
    function: Callable[..., Output],
    tasks: list[object],
    shared: tuple[object, ...],
) -> Iterator[Output]:
    """Yield ``function(task, *shared)`` for each task in order, computed on the cluster.

    The shared data is uploaded once, and each worker fetches it on first use.
    """
    uploaded = [_upload_value(client, value) for value in shared]
    futures = [
        client.submit(_unwrap_and_call, _Opaque((function, task)), *uploaded, pure=False)
        for task in tasks
    ]
    try:
        for future in futures:
            yield future.result()
    finally:
        client.cancel(futures)


def _upload_value(client: Client, value: object) -> object:
    """Return a cached future of the wrapped value or, for a scalar, the wrapped value itself."""
    if value is None or isinstance(value, int | float | str):
        return _Opaque(value)
    cache = _upload_caches.setdefault(client, {})
    # The cache keeps a reference to the value, so its id cannot be reused.
    _, future = cache.pop(id(value), (None, None))
    if future is None:
        # Scattered data is lost if its worker fails. The scheduler can recompute a task's result.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = client.submit(_return_unchanged, _Opaque(value), pure=False)
    cache[id(value)] = value, future
    if len(cache) > _UPLOAD_CACHE_SIZE:
        del cache[next(iter(cache))]
    return future


def _return_unchanged(wrapper: _Opaque[object]) -> _Opaque[object]:
    return wrapper


def _unwrap_and_call[Output](
    call: _Opaque[tuple[Callable[..., Output], object]], *shared: _Opaque[object]
) -> Output:
    function, task = call.value
    return function(task, *(wrapper.value for wrapper in shared))
