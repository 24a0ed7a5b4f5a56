"""A/B tests of the widget: who gets which arm, what came of it, and how long that takes to tell."""

from buyagain.experiments.duration import durations
from buyagain.experiments.power import Duration
from buyagain.experiments.results import Results, results
from buyagain.experiments.schedule import Experiment, arm_of, create, find, listed, running, stop

__all__ = [
    "Duration",
    "Experiment",
    "Results",
    "arm_of",
    "create",
    "durations",
    "find",
    "listed",
    "results",
    "running",
    "stop",
]
