"""Models that other packages install, under the entry point group `buyagain.models`."""

import inspect
from dataclasses import MISSING, fields
from functools import cache
from typing import TYPE_CHECKING, Any

from buyagain.errors import PluginError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "buyagain.models"


def installed() -> dict[str, list["EntryPoint"]]:
    """Return the entry points by name. This imports none of them."""
    from importlib.metadata import entry_points

    found: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=GROUP):
        found.setdefault(point.name, []).append(point)
    return dict(sorted(found.items()))


@cache
def load(name: str) -> Any:
    """Import an installed model's class, and check what would otherwise fail much later."""
    from buyagain.models.base import Model

    point, *others = installed()[name]
    if others:
        raise PluginError(
            f"Both {point.value} and {others[0].value} are installed as the model {name!r}. "
            "Uninstall or rename one."
        )
    try:
        kind = point.load()
    except Exception as error:
        raise PluginError(
            f"The model {name!r} is installed, but {point.value} cannot be imported: "
            f"{type(error).__name__}: {error}. Repair or reinstall its package."
        ) from error
    if not (inspect.isclass(kind) and issubclass(kind, Model)):
        fix = "Derive it from buyagain.Model or buyagain.PastProductsModel"
    elif inspect.isabstract(kind):
        fix = f"Give it the method {' and '.join(sorted(kind.__abstractmethods__))}"
    elif getattr(kind, "name", None) != name:
        fix = f"Give it the attribute name = {name!r}, as its entry point is called"
    elif "__dataclass_fields__" not in vars(kind):
        fix = "Decorate it with @dataclass, so that its fields are saved"
    elif bare := [f.name for f in fields(kind) if f.init and f.default is MISSING]:
        fix = f"Give the setting {bare[0]} a plain default, or make it field(init=False)"
    else:
        return kind
    raise PluginError(f"{point.value} cannot serve as the model {name!r}. {fix}.")
