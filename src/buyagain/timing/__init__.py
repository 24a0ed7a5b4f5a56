"""When a reorder will come: probabilities, due dates, and the risk that a customer has lapsed."""

from buyagain.timing.model import EVIDENCE, USUAL_WINDOW, Due, Outlook, Timing
from buyagain.timing.training import fit_timing

__all__ = ["EVIDENCE", "USUAL_WINDOW", "Due", "Outlook", "Timing", "fit_timing"]
