"""What a run of `remind` came to."""

from collections import Counter
from dataclasses import dataclass
from datetime import date

from buyagain.messages.policy import LeftOut


@dataclass(frozen=True)
class ReminderSummary:
    day: date
    listed: int
    # Customers with a product due who are not listed, each under the first reason that applied.
    left_out: Counter[LeftOut]
    # The day's list was fixed by an earlier run.
    is_rerun: bool
    # Reminders from an earlier day whose list never arrived. They keep their ids.
    carried_over: int
    # The limit that applied although none was given, and with `send` what this run did.
    limit: int | None = None
    sent: int = 0
    rejected: int = 0
    declined: int = 0  # and still owed
    is_sending: bool = False
    dry_run: bool = False
    is_look: bool = False  # a dry run only because the folder's lists go out another way

    def __str__(self) -> str:
        lines = [f"Reminders for {self.day}: {self.listed:,}."]
        if self.is_sending and not self.dry_run:
            counts = {"Sent now": self.sent, "Rejected": self.rejected, "Still owed": self.declined}
            lines[0] += "".join(
                f" {what}: {n:,}." for what, n in counts.items() if n or what == "Sent now"
            )
        if self.is_rerun and self.dry_run:
            lines.append("This day was listed before. These settings would have given this list.")
        elif self.is_rerun:
            lines.append("This day was listed before, so this is that list, less anyone excluded.")
        if self.carried_over:
            lines.append(f"Taken over from a run that did not finish: {self.carried_over:,}.")
        if self.left_out:
            lines.append("Customers with a product due who were left out:")
        lines += [f"{count:>9,}  {reason}" for reason, count in self.left_out.most_common()]
        if self.limit and self.left_out[LeftOut.OVER_LIMIT]:
            lines.append(
                f"At most {self.limit:,} go out today, to spread a backlog or a sudden rise over "
                "the next days. --limit N sends more."
            )
        if not self.listed and self.left_out[LeftOut.NO_CONSENT]:
            lines.append("If your e-mail tool checks consent, say so: --consent-checked-elsewhere.")
        if self.is_look:
            lines.append(
                "Nothing was sent or recorded, as this shop's reminders go out another way. To "
                "send by hand, give --send. To count this list as sent, give --no-dry-run."
            )
        elif self.dry_run:
            lines.append(f"Nothing was {'sent or ' * self.is_sending}recorded: this is a dry run.")
        return "\n".join(lines)
