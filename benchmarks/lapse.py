"""The outlook's lapse risk beside BG/NBD's, against who then stayed away."""

import numpy as np

from benchmarks.datasets import SETS, dataset
from benchmarks.tables import arguments, publish
from buyagain.recommender.builder import LedgerBuilder
from buyagain.settings import Settings
from buyagain.statistics.bgnbd import Buyers, chance_alive, fit_bgnbd
from buyagain.timing import fit_timing
from buyagain.timing.examples import NEVER, days_to_next
from buyagain.timing.signals import orders_of

AWAY_DAYS = 112
LONG_AGO = 100


def main() -> None:
    asked, rows = arguments(__doc__).parse_args(), []
    for name in [name for name in SETS if name != "Ta-Feng"]:  # which has only 120 days
        given = dataset(asked.data, name)
        whole = LedgerBuilder.of(given["orders"], given["products"]).training_data(Settings())
        data = whole.until(whole.day - AWAY_DAYS)
        past = orders_of(whole.sample.before(data.day))
        away = days_to_next(past, orders_of(whole.sample), data.day) == NEVER
        pairs = past.pairs
        buyers = Buyers(pairs.counts - 1, pairs.last - pairs.first, data.day - pairs.first)
        outlook = fit_timing(data, light=True).outlook(past, data.day)
        risks = outlook.lapse_risk[outlook.orders > 0]
        columns = away, risks, 1 - chance_alive(buyers, fit_bgnbd(buyers))
        groups = {
            "everyone": np.ones_like(away),
            "lapse risk over 0.5": risks > 0.5,
            f"one order, over {LONG_AGO} days ago": (pairs.counts == 1) & (buyers.age > LONG_AGO),
        }
        for label, group in groups.items():
            shares = (f"{column[group].mean():.0%}" for column in columns)
            rows.append([name, label, f"{group.sum():,}", *shares])
    header = ["", "who", "customers", "stayed away", "mean `lapse_risk`", "1 − P(alive), MBG/NBD"]
    publish("lapse", header, rows, asked.write)


if __name__ == "__main__":
    main()
