"""The outlook's lapse risk beside BG/NBD's, against who then stayed away."""

import sys

import numpy as np

from benchmarks.datasets import SETS, WEB_SHOPS, training_data
from benchmarks.due import MIN_IN_BAND, TEST_DAYS
from benchmarks.tables import arguments, publish
from benchmarks.who_and_when import TEST
from buyagain.days import to_day
from buyagain.models.bgnbd_likelihood import Buyers, chance_alive, fit_bgnbd
from buyagain.timing import fit_timing
from buyagain.timing.model import LAPSE_DAYS


def main() -> None:
    parser, rows, missed = arguments(__doc__), [], []
    parser.add_argument("--validation", action="store_true", help="on the days before the test's")
    asked = parser.parse_args()
    for name in SETS | WEB_SHOPS:
        whole = training_data(asked.data, name)
        if asked.validation:
            whole = whole.until(to_day(TEST[name][0]) if name in TEST else whole.day - TEST_DAYS)
        ahead = min(LAPSE_DAYS, (whole.day - int(whole.sample.days.min())) // 2)
        data = whole.until(whole.day - ahead)
        past, later = whole.sample.before(data.day), whole.sample.since(data.day).baskets
        outlook = fit_timing(data).of(past, data.statistics()).outlook(data.day)
        has_come = np.diff(later.starts) > 0
        away = ~has_come[outlook.customers]
        first = past.baskets.days[past.baskets.starts[outlook.customers]]
        buyers = Buyers(outlook.orders - 1, outlook.last - first, data.day - first)
        rival = 1 - chance_alive(buyers, fit_bgnbd(buyers))

        # A few customers' windows reach past the data, which cannot make their risk look right.
        risks, bands = outlook.lapse_risk, np.minimum(outlook.lapse_risk * 10, 9).astype(int)
        level, is_full = away.sum() / risks.sum(), np.bincount(bands) >= MIN_IN_BAND
        ratios = np.bincount(bands, away)[is_full] / np.bincount(bands, risks * level)[is_full]
        worst = f"{np.abs(ratios - 1).max():.1%} of {len(ratios)}" if len(ratios) else "none"
        for label, group in ("everyone", risks >= 0), ("risk over 0.5", risks > 0.5):
            shares = (f"{column[group].mean():.0%}" for column in (away, risks, rival))
            rows.append([name, label, f"{group.sum():,}", *shares, worst if group.all() else ""])
        missed += [name] if (np.abs(ratios - 1) > 0.2).any() else []
    header = ["", "who", "customers", "stayed away", "`lapse_risk`", "MBG/NBD", "worst band"]
    publish("lapse", header, rows, asked.write and not asked.validation)
    if missed and not asked.validation:
        sys.exit(f"A band is over 20% off on {', '.join(missed)}.")


if __name__ == "__main__":
    main()
