"""The first fit on a machine has a second process compile kernels beside it.

numba compiles one function at a time. `precompile` fills the cache from the last kernel that a fit
needs, while the fit does so from the first.
"""

import atexit
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import cache

from buyagain.models.registry import AUTO, create
from buyagain.numeric.kernels import Kernel
from buyagain.numeric.parallel import thread_count
from buyagain.ranking import selection
from buyagain.timing import examples

# Up to about here, a fit needs no machine code at all, and up to the second only the curve does.
TINY_LINES, FEW_LINES = 100, 3_000
# Seconds. Beyond a few lines, trying a kernel for longer only puts off its compiling.
SHORT_PATIENCE = 0.05


def compile_ahead(lines: int, models: Iterable[str], due: bool) -> None:
    """Prepare to fit so many order lines with these models."""
    if lines <= TINY_LINES or Kernel.patience <= SHORT_PATIENCE:
        return
    if lines > FEW_LINES:
        Kernel.patience = SHORT_PATIENCE
    if lines > FEW_LINES and any(name == AUTO or create(name).per_mode for name in models):
        _precompile("boosted", unless=selection._select)
    elif due:
        _precompile("decayed", unless=examples._exposures)


@cache
def _precompile(model: str, unless: Callable[..., object]) -> None:
    """Start the second process, unless that kernel shows that this is not the first such fit."""
    if isinstance(unless, Kernel) and not unless.was_ever_compiled and thread_count() > 1:
        command = [sys.executable, "-Pm", "buyagain.recommender.lifecycle.precompile", model]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        atexit.register(process.kill)
