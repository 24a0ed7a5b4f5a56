"""The kinds of message. A new one is a module here and a line below."""

from buyagain.messages.kinds import refill

KINDS = {kind.name: kind for kind in [
    refill.KIND,
]}  # fmt: skip
