"""How often the experiment report's statistics are wrong, on simulated and real customers."""

import numpy as np
import pyarrow.parquet as pq

from benchmarks.tables import arguments, publish
from buyagain.experiments.significance import lift

PLANTED = 0.07
TESTS = 10_000


def simulated(random, customers, share=0.5, planted=0.0, spread=1.5):
    """Return who is treated, and each measure's values and denominators.

    Activity is log-normal: at a spread of 1.5, 1% of the customers bring 20% of the orders.
    """
    treated = random.random(customers) < share
    boost = 1 + planted * treated
    activity = random.lognormal(0, spread, customers)
    views = 1 + random.poisson(activity)
    clicks = random.poisson(views * random.beta(0.7, 6, customers) * boost)
    orders = random.poisson(0.3 * activity * boost)
    revenue = orders * random.lognormal(3, 0.5, customers)
    return treated, {"click-through": (clicks, views), "orders": (orders,), "revenue": (revenue,)}


def compared(treated, columns):
    return lift(*(column[arm] for column in columns for arm in (~treated, treated)))


def error_rates(draw, tests, planted):
    """Return each measure's share of tests that were significant, and that covered `planted`."""
    outcomes = {}
    for _ in range(tests):
        treated, measures = draw()
        for name, columns in measures.items():
            result = compared(treated, columns)
            covers = result.low is not None and result.low <= planted <= result.high
            outcomes.setdefault(name, []).append((result.p_value < 0.05, covers))
    return {name: np.mean(pairs, axis=0) for name, pairs in outcomes.items()}


def real_fortnight(path):
    """Return the orders and revenue of each customer who ordered in a data set's last 14 days."""
    orders = pq.read_table(path).to_pandas(date_as_object=False)
    last = orders[orders["date"] > orders["date"].max() - np.timedelta64(14, "D")]
    by_customer = last.groupby("customer")
    return by_customer["date"].nunique().to_numpy(), by_customer["amount"].sum().to_numpy()


def main():
    options = arguments(__doc__).parse_args()
    random = np.random.default_rng(0)

    def simulation(customers, **more):
        return lambda planted: simulated(random, customers, planted=planted, **more)

    def resampled(name):
        orders, revenue = real_fortnight(options.data / name / "orders.parquet")

        def draw(planted):
            rows = random.integers(len(orders), size=min(len(orders), 2000))
            treated = random.random(len(rows)) < 0.5
            boost = 1 + planted * treated
            return treated, {"orders": (orders[rows] * boost,), "revenue": (revenue[rows] * boost,)}

        return draw

    shops = {
        "Simulated, 2,000": simulation(2000),
        "Simulated, 500": simulation(500),
        "Simulated, 2,000, 10% treated": simulation(2000, share=0.1),
        "Complete Journey": resampled("complete_journey"),
        "Online Retail": resampled("online_retail"),
    }
    rows = []
    for name, draw in shops.items():
        alike = error_rates(lambda draw=draw: draw(0.0), TESTS, 0.0)
        lifted = error_rates(lambda draw=draw: draw(PLANTED), TESTS, PLANTED)
        cells = [
            f"{alike[goal][0]:.1%} / {lifted[goal][1]:.1%}" if goal in alike else ""
            for goal in ("click-through", "orders", "revenue")
        ]
        rows.append([name, *cells])
    header = ["Customers", "Click-through", "Orders", "Revenue"]
    publish("experiment_errors", header, rows, options.write)


if __name__ == "__main__":
    main()
