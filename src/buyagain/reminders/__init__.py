"""The day's list of reorder reminders, and what reminding has achieved."""

from buyagain.messages.policy import LeftOut, Policy
from buyagain.messages.suppression import read_suppression_list
from buyagain.reminders.lift import ReminderLift, reminder_lift
from buyagain.reminders.listing import remind
from buyagain.reminders.planning import ReminderPlan, reminder_plan
from buyagain.reminders.summary import ReminderSummary

__all__ = [
    "LeftOut",
    "Policy",
    "ReminderLift",
    "ReminderPlan",
    "ReminderSummary",
    "read_suppression_list",
    "remind",
    "reminder_lift",
    "reminder_plan",
]
