"""The one way a numba kernel is declared. It is compiled only once that is worth the wait.

Compiling takes about half a second a kernel, and a small shop's whole fit takes less than that as
plain Python. So a kernel must give the same bits either way: widen a float32 or an int32 yourself
before it meets a Python number, as numba would and numpy would not.
"""

import gc
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from types import FunctionType
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numba.core import config, types
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# A cautious guess at plain Python's time for each element of the arguments.
SECONDS_PER_ELEMENT = 2e-6
# Each call counts for at least this, so that a program that calls often gets machine code.
SECONDS_PER_CALL = 1e-3
OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
INNER_OPTIONS = {"no_cpython_wrapper": True}


class _SharedCache(FunctionCache):  # type: ignore[misc]
    def save_overload(self, sig: Any, data: Any) -> None:
        """Two processes that saved at once could file one's code under the other's types."""
        from filelock import FileLock

        with FileLock(f"{self.cache_path}/kernels.lock"):
            super().save_overload(sig, data)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """Compiled code is cached on disk, and releases the GIL, so threads scale."""

    # How long each kernel may run as plain Python before it is compiled.
    patience: ClassVar[float] = 0.6
    # The kernels and argument types that have run as plain Python, in order.
    interpreted: ClassVar[dict[tuple["Kernel", tuple[Any, ...]], None]] = {}

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=dict(OPTIONS))
        self._cache = _SharedCache(function)
        self.seconds_spent = 0.0

    def _compile_for_args(self, *args: Any) -> Any:
        """numba asks here for what to call when it holds no machine code for these types."""
        expected = self.seconds_spent + SECONDS_PER_ELEMENT * sum(a.size for a in _arrays(args))
        if expected < self.patience and not self.was_ever_compiled:
            return self._interpret
        return super()._compile_for_args(*args)

    def compile(self, sig: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # numba makes so many objects that collecting takes a tenth of its time
        try:
            return super().compile(sig)
        finally:
            if collecting:
                gc.enable()

    @cached_property
    def _numba_type_(self) -> types.Dispatcher:
        """What other kernels call. It is compiled sooner without a way in from Python."""
        function = FunctionType(self.py_func.__code__, self.py_func.__globals__)
        function.__qualname__ += ".inner"  # which names its files in the cache
        self._inner = CPUDispatcher(function, targetoptions=OPTIONS | INNER_OPTIONS)
        self._inner._cache = _SharedCache(function)
        return types.Dispatcher(self._inner)

    @cached_property
    def was_ever_compiled(self) -> bool:
        return bool(self._cache._cache_file._load_index())

    @cached_property
    def plain(self) -> Callable[..., Any]:
        """The function as plain Python, with the kernels that it calls likewise."""
        code, names = self.py_func.__code__, self.py_func.__globals__
        called = {n: names[n].plain for n in code.co_names if isinstance(names.get(n), Kernel)}
        return FunctionType(code, names | called)

    def _interpret(self, *args: Any) -> Any:
        self.interpreted[self, tuple(map(self.typeof_pyval, args))] = None
        started = time.thread_time()
        before = [(array, array.copy()) for array in _arrays(args) if array.flags.writeable]
        try:
            with np.errstate(all="ignore"):
                return self.plain(*args)
        except (ArithmeticError, ValueError):  # where machine code gives NaN or infinity
            for array, values in before:
                array[...] = values
            return super()._compile_for_args(*args)(*args)
        finally:
            self.seconds_spent += max(time.thread_time() - started, SECONDS_PER_CALL)


class _CompiledKernel(Kernel):
    patience = 0


def kernel(function: Function) -> Function:
    return function if config.DISABLE_JIT else cast(Function, Kernel(function))


def compiled_kernel(function: Function) -> Function:
    """Declare a kernel that Python cannot run, or whose work its arguments' size does not show."""
    return function if config.DISABLE_JIT else cast(Function, _CompiledKernel(function))


def _arrays(value: object) -> Iterator[np.ndarray[Any, Any]]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _arrays(item)
