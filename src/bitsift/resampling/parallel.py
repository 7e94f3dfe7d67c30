"""The parallel map that all analyses use, on local threads or on the workers of a Dask cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import lru_cache, partial
from multiprocessing.pool import ThreadPool
from operator import call
from typing import cast

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
lazy from distributed import Client

from bitsift.data.errors import Argument, InputError
from bitsift.data.progress import report_progress
from bitsift.resampling.scheduler import map_on_workers

_get_cpu_count = lru_cache(cpu_count)


def parallel_map[Output](
    function: Callable[..., Output],
    tasks: Iterable[object],
    *,
    shared: tuple[object, ...] = (),
    n_jobs: int | None = None,
    label: str | None = None,
    local: bool = False,
) -> list[Output]:
    """Compute ``[function(*shared, task) for task in tasks]`` in parallel.

    Parameters
    ----------
    function
        A module-level function that does not modify `shared` and spends its time in code that
        releases the GIL. It runs with one BLAS and one OpenMP thread.
    tasks
        The last argument of each call, such as a seed.
    shared
        The leading arguments, which all calls share.
    n_jobs
        The number of threads; -1 is all cores. None is one, or the value configured in joblib.
    label
        The name of this stage in progress reports. None reports no progress.
    local
        Whether to use threads even if a Dask cluster is active, for tasks that are cheaper than
        the transfer of their data.

    Returns
    -------
    list
        The return values, in the order of `tasks`.

    Examples
    --------
    >>> parallel_map(pow, [1, 2, 3], shared=(2,), n_jobs=2)
    [2, 4, 8]
    """
    if n_jobs == 0:
        raise InputError(
            t"{Argument('n_jobs')} cannot be 0. Pass a thread count, or -1 for all cores."
        )
    tasks = list(tasks)
    outputs: list[Output] = []
    run_task = partial(_run_task, function)
    # The BLAS limit is process-wide. Without this outer limit, a task that finishes would restore
    # the thread count while other tasks still run.
    with limit_native_threads():
        if not local and (client := _get_dask_client()):
            results = map_on_workers(client, run_task, tasks, shared)
        else:
            results = _map_on_threads(lambda task: run_task(task, *shared), tasks, n_jobs)
        if label:
            report_progress(label, 0, len(tasks))
        for output in results:
            outputs.append(output)
            if label:
                report_progress(label, len(outputs), len(tasks))
    return outputs


def _map_on_threads[Task, Output](
    function: Callable[[Task], Output], tasks: list[Task], n_jobs: int | None
) -> Iterator[Output]:
    """Map on a `ThreadPool`. joblib's pool polls for results, which adds 10 ms to every map."""
    if n_jobs is None:
        n_jobs = min(effective_n_jobs(None), _get_cpu_count())
    thread_count = min(n_jobs if n_jobs > 0 else _get_cpu_count() + 1 + n_jobs, len(tasks))
    if thread_count < 2:
        yield from map(function, tasks)
        return
    with ThreadPool(thread_count) as pool:
        yield from pool.imap(function, tasks)


def _run_task[Output](function: Callable[..., Output], task: object, *shared: object) -> Output:
    with limit_native_threads():
        return function(*shared, task)


def run_concurrently[First, Second](
    first: Callable[[], First], second: Callable[[], Second], *, n_jobs: int | None
) -> tuple[First, Second]:
    """Run two independent stages on threads, so that their serial parts overlap.

    Parameters
    ----------
    first, second
        The stages. They run in sequence if a Dask cluster is active.
    n_jobs
        The number of threads, as for `parallel_map`.

    Returns
    -------
    tuple
        The return values of `first` and `second`.
    """
    # Each thread needs its own copy of the context, which contains the progress callback.
    stages = [partial(copy_context().run, stage) for stage in (first, second)]
    with limit_native_threads():
        outputs = tuple(_map_on_threads(call, stages, 1 if _get_dask_client() else n_jobs))
    return cast(tuple[First, Second], outputs)


def limit_native_threads() -> AbstractContextManager[object]:
    """Limit BLAS and OpenMP to one thread, which fixes the order of floating-point sums.

    Returns
    -------
    context manager
        Restores the previous limits on exit.
    """
    limiter: AbstractContextManager[object] = _get_controller(len(sys.modules)).limit(limits=1)
    return limiter


@lru_cache(maxsize=1)
def _get_controller(module_count: int) -> ThreadpoolController:
    """Scan for thread pools. `module_count` is the cache key, since an import may load a pool."""
    return ThreadpoolController()


def _get_dask_client() -> Client | None:
    """Return the client of joblib's Dask backend, if that backend is active."""
    return getattr(get_active_backend()[0], "client", None)
