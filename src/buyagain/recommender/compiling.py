"""The first large fit on a machine has a second process compile kernels beside it.

numba compiles one function at a time. `precompile` fills the cache from the last kernel that a fit
needs, while the fit does so from the first.
"""

import atexit
import subprocess
import sys
from collections.abc import Iterable

from buyagain.kernels import Kernel
from buyagain.models.registry import AUTO, create
from buyagain.parallel import thread_count
from buyagain.ranking import selection

# Up to about here, a whole fit is quicker as plain Python.
FEW_LINES = 3_000
# Seconds. Beyond a few lines, trying a kernel for longer only puts off its compiling.
SHORT_PATIENCE = 0.05


def compile_ahead(lines: int, models: Iterable[str]) -> None:
    """Prepare to fit so many order lines. A simple model needs too few kernels for help."""
    if lines <= FEW_LINES or Kernel.patience <= SHORT_PATIENCE:
        return
    Kernel.patience = SHORT_PATIENCE
    is_first = not getattr(selection._select, "was_ever_compiled", True)
    trains_ranker = any(name == AUTO or create(name).per_mode for name in models)
    if is_first and trains_ranker and thread_count() > 1:
        command = [sys.executable, "-Pm", "buyagain.recommender.precompile"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        atexit.register(process.kill)
