"""Work on shards in threads, holding only a few results at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache, partial
from operator import call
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


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """Return the jobs' results, worked out side by side. All of them can report progress."""
    with one_blas_thread():  # else the first job to finish would lift the limit for the others
        in_context = [partial(copy_context().run, job) for job in jobs]
        return list(thread_map(call, in_context))


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield work(item) in order. Unlike Executor.map, this does not run ahead without bound."""
    threads = thread_count()
    if isinstance(items, Sized) and len(items) < 2:  # a new thread also means fresh memory
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
