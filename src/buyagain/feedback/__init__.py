"""Learning the widget's order from its impressions, its clicks and the purchases that follow."""

from buyagain.feedback.learning import learn
from buyagain.feedback.policy import Policy, load_policy, set_shuffle_chance

__all__ = ["Policy", "learn", "load_policy", "set_shuffle_chance"]
