"""Refuse a model's settings before any work is done."""

from collections.abc import Sequence

from buyagain.errors import UsageError


def check_range(model: object, **limits: tuple[float, float]) -> None:
    for name, (least, most) in limits.items():
        if not least <= getattr(model, name) <= most:
            raise UsageError(
                f"The setting {name} is {getattr(model, name)}. "
                f"Give a number from {least:,} to {most:,}."
            )


def check_choice(model: object, name: str, choices: Sequence[str]) -> None:
    if getattr(model, name) not in choices:
        raise UsageError(
            f"There is no {name} {getattr(model, name)!r}. Choose from: {', '.join(choices)}."
        )
