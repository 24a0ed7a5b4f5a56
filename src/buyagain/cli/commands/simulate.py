"""`buyagain simulate`"""

from dataclasses import dataclass
from pathlib import Path

from buyagain.errors import UsageError
from buyagain.keys import key


@dataclass(frozen=True)
class Simulate:
    customers: int | None = key(None, "How many customers, if not 1000 or a web shop's 10000.")
    products: int | None = key(None, "How many products, if not 500.")
    days: int | None = key(None, "How many days of orders, if not 120 or a web shop's 1096.")
    seed: int = key(0, "The same seed gives the same shop.")
    sparse: bool = key(False, "Most people order only once or twice.")
    web_shop: bool = key(False, "Few products, long cycles, subscriptions and a sale.")
    start: str | None = key(
        None, "The first day, if not that of 2025 or a web shop's 2023.", "DATE"
    )
    out: str | None = key(None, "Write the orders here: .csv, .parquet or .jsonl.", "FILE")
    catalogue: str | None = key(None, "Also write names, categories, brands and prices.", "FILE")
    run_outs: str | None = key(None, "Also write the web shop's true run-out days.", "FILE")
    # Not --promotions: that key in buyagain.toml names the user's own calendar.
    calendar: str | None = key(None, "Also write the web shop's sale days.", "FILE")


def simulate(own: Simulate) -> None:
    """Make up a shop's orders, to try buyagain without data of your own."""
    from buyagain import simulation
    from buyagain.output import files

    asked = dict(vars(own))
    out, catalogue, run_outs, calendar = map(
        asked.pop, ["out", "catalogue", "run_outs", "calendar"]
    )
    paths = [path for path in (out, catalogue, run_outs, calendar) if path]
    for place, path in enumerate(paths):
        files.check_destination(path)
        if Path(path).resolve() in [Path(other).resolve() for other in paths[:place]]:
            raise UsageError(f"Two outputs are both {path}. Give each a file of its own.")
    shop = simulation.simulate(**asked)
    extras = {catalogue: shop.catalogue}
    if isinstance(shop, simulation.WebShop):
        extras |= {run_outs: shop.run_outs, calendar: shop.promotions}
    elif run_outs or calendar:
        raise UsageError("Only the web shop has run-out days and sales to write. Add --web-shop.")
    files.write_table(shop.batches(), shop.schema, out)
    for destination, make in extras.items():
        if destination:
            table = make()
            files.write_table(table, table.schema, destination)
