"""When a reorder will come: one curve by the day, and the dates and risks that are read from it."""

from buyagain.timing.curve import Curves
from buyagain.timing.model import EVIDENCE, USUAL_WINDOW, Due, Forecasts, Outlook, Timing
from buyagain.timing.training import fit_timing

__all__ = [
    "EVIDENCE",
    "USUAL_WINDOW",
    "Curves",
    "Due",
    "Forecasts",
    "Outlook",
    "Timing",
    "fit_timing",
]
