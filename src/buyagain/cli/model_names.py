"""Help that names the installed models. They are looked up only when help is shown."""

from typing import Any

from typer.core import TyperCommand

from buyagain.models.registry import model_names


class ListingModels(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        for option in self.params:
            if option.name in ("model", "models"):
                option.help += f" Choose from: {', '.join(model_names())}."  # type: ignore[attr-defined]
        super().format_help(ctx, formatter)
