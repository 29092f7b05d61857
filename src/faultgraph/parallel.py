"""Running many tasks side by side: on this machine's cores, or on a Dask cluster."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Thread
from typing import Any, TypeVar

from faultgraph.errors import InputError
from faultgraph.extras import require

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, float], None]  # the stage, and how much of it is done

_FEWEST_FOR_PROCESSES = 8  # small tasks; fewer are done before a process has started
_WAIT_FOR_WORKERS_S = 20


def no_progress(stage: str, done: float) -> None:
    """A `Progress` that tells nobody."""


def run_all(
    work: Callable[..., Result],
    tasks: Iterable[tuple],
    count: int,
    progress: Callable[[float], None] = lambda done: None,
    dask: str | None = None,
    jobs: int | None = None,
    threads: bool = False,
) -> Iterator[Result]:
    """`work(*task)` for each of `count` tasks, in their order. `dask` is the address of a scheduler.

    By default there are as many `jobs` as cores: processes, or `threads` for work that frees the GIL.
    """
    if jobs is None:
        jobs = cores() if threads or count >= _FEWEST_FOR_PROCESSES else 1
    results = _on_cluster(work, tasks, dask) if dask else _here(work, tasks, min(jobs, count), threads)
    for done, result in enumerate(results, 1):
        progress(done / count)
        yield result


def ahead(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map` on threads that keep only a few items ahead of its reader, so that memory stays flat."""
    if threads == 1:
        yield from map(work, items)
        return
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


@contextmanager
def meanwhile(
    tasks: Sequence[Callable[[], Result]], stopped: Event | None = None
) -> Iterator[Callable[[], list[Result]]]:
    """Start tasks that free the GIL on the other cores.

    Yields `finish`, which runs on this thread those not yet begun, and returns all results in order.
    On leaving, as after Ctrl+C, `stopped` is set to tell long tasks that nobody waits for them.
    """
    pool = ThreadPoolExecutor(max(cores() - 1, 1))
    futures = [pool.submit(task) for task in tasks]

    def finish() -> list[Result]:
        run_here = {n: tasks[n]() for n in reversed(range(len(tasks))) if futures[n].cancel()}
        return [run_here[n] if n in run_here else future.result() for n, future in enumerate(futures)]

    try:
        yield finish
    finally:
        if stopped:
            stopped.set()
        pool.shutdown(cancel_futures=True)


def cores() -> int:
    import joblib

    return joblib.cpu_count()


def one_thread_each() -> Any:
    """Keep matrix products to one thread. Their pools spin while they wait, and stall on a busy machine."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def end_with_parent() -> None:
    """For a worker process: end once the process that started it is gone, even if that was killed."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _here(work: Callable[..., Result], tasks: Iterable[tuple], jobs: int, threads: bool) -> Iterator[Result]:
    if jobs <= 1:
        with one_thread_each():
            yield from (work(*task) for task in tasks)
        return
    import joblib

    backend = {"backend": "threading"} if threads else {"backend": "loky", "initializer": end_with_parent}
    parallel = joblib.Parallel(jobs, return_as="generator", batch_size=1, max_nbytes=None, **backend)
    with one_thread_each():
        yield from parallel(joblib.delayed(work)(*task) for task in tasks)


def _on_cluster(work: Callable[..., Result], tasks: Iterable[tuple], address: str) -> Iterator[Result]:
    """Not through joblib, which would run the tasks here if the cluster had a single thread."""
    require("dask", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f'No Dask scheduler answers at "{address}". Check the address, such as tcp://host:8786.'
        ) from error
    with client:
        for future in [client.submit(partial(work, *task), pure=False) for task in tasks]:
            while not future.done():  # the tasks come first, since they make some clusters start workers
                with suppress(TimeoutError):
                    future.exception(timeout=_WAIT_FOR_WORKERS_S)
                if not future.done() and not client.nthreads():
                    raise InputError(
                        f'The Dask scheduler at "{address}" has no workers. '
                        f"Start one with `dask worker {address}`, or leave --dask out."
                    )
            yield future.result()
