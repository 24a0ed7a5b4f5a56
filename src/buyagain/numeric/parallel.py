"""Work in threads, with the same results on any number of them."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from threading import Semaphore
from typing import Any, TypeVar

from buyagain.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

# By default LightGBM's idle threads spin so long that on a busy machine a fit takes ten times
# as long. OpenMP reads this when it is first loaded.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")


def thread_count() -> int:
    """Return BUYAGAIN_THREADS, or else the number of cores that this process may use."""
    asked = os.environ.get("BUYAGAIN_THREADS")
    if asked is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not asked.isdecimal() or int(asked) < 1:
        raise UsageError(f"BUYAGAIN_THREADS is {asked!r}. Set it to a whole number from 1.")
    return int(asked)


def one_blas_thread() -> AbstractContextManager[object]:
    """Within this, matrix products give the same sums however many cores there are."""
    limits: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limits


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (kernels multiply with SciPy's BLAS, so it must be among them)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def run_in_parallel(*jobs: Callable[[], Any]) -> list[Any]:
    """Return the jobs' results. The first runs in this thread, with progress and Ctrl-C."""
    with one_blas_thread():  # else the first job to finish would lift the limit for the others
        if thread_count() == 1 or not jobs:
            return [job() for job in jobs]
        pool = ThreadPoolExecutor(thread_count() - 1)
        try:
            others = [pool.submit(job) for job in jobs[1:]]
            results = {0: jobs[0]()}
            for place in range(len(jobs) - 1, 0, -1):  # this thread takes those not yet begun
                other = others[place - 1]
                results[place] = jobs[place]() if other.cancel() else other.result()
            return [results[place] for place in range(len(jobs))]
        finally:
            pool.shutdown(cancel_futures=True)


def thread_map(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Yield work(item) in order. Unlike Executor.map, this does not run ahead without bound."""
    threads = thread_count()
    if isinstance(items, Sized) and len(items) < 2:  # a new thread also means fresh memory
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    # Ctrl-C can strike while the pool starts a thread, which it then never joins. So all work
    # takes a permit, and none is under way once they have all been taken back.
    pool, permits, is_over = ThreadPoolExecutor(threads), Semaphore(threads), False

    def run(item: Item) -> Result:
        with permits:
            if is_over:
                raise CancelledError
            return work(item)

    try:
        for item in items:
            pending.append(pool.submit(run, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        is_over = True
        pool.shutdown(cancel_futures=True)
        for _ in range(threads):
            permits.acquire()
        permits.release(threads)
