"""The shop's own questions: totals of `products` and `customers`, learned from all its orders."""

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from buyagain.evaluation.results import Evaluation
from buyagain.recommender.core import Recommender
from buyagain.recommender.lifecycle.fitting import learn
from buyagain.report.products import label
from buyagain.tables.spend import spend_days
from buyagain.tables.stages import Stage
from buyagain.timing import USUAL_WINDOW

LISTED = 15
# What each stage means, in the order of a customer's life.
STAGES = {
    Stage.NEW: "One order, which should still last",
    Stage.ON_SCHEDULE: "Have come back, and are not yet due",
    Stage.SUBSCRIBED: "Get deliveries without being asked",
    Stage.DUE: "Running out, or have just run out: remind them",
    Stage.SLIPPING: "Used to come back, and are overdue: win them back",
    Stage.LAPSED: "Most likely gone",
}


class Totals(NamedTuple):
    """Sums over some customers. Money is None where none of them has an amount."""

    customers: int
    spent: float | None
    expected_orders: float
    expected_spend: float | None
    value_at_risk: float | None
    offer_subscription: int

    @classmethod
    def of(cls, customers: pa.Table) -> "Totals":
        return cls(len(customers), *(pc.sum(customers[name]).as_py() for name in cls._fields[1:]))


class Answers(NamedTuple):
    everyone: Totals
    stages: dict[str, Totals]
    without_amounts: int  # customers
    spend_days: int
    # The rest is for the next `demand_days`.
    demand_days: int
    units: float
    revenue: float | None
    products: list[dict[str, Any]]  # rows of `products`, those with most demand
    are_thin: bool  # no product has enough repeat buyers for a cycle of its own


def answers_of(evaluation: Evaluation) -> Answers:
    data = evaluation.all_data
    model = Recommender(learn(data, "frequency", [], {}, promotions=evaluation.promotions))
    customers, products = model.customers(frame="arrow"), model.products(frame="arrow")
    by_demand = [(name, "descending") for name in ("expected_revenue", "expected_units")]
    rows = products.sort_by(by_demand).slice(0, LISTED).to_pylist()
    for row in rows:
        row["name"] = label(data.catalogue, data.catalogue.number(row["product"]))
    return Answers(
        everyone=Totals.of(customers),
        stages={name: Totals.of(customers.filter(pc.field("stage") == name)) for name in STAGES},
        without_amounts=customers["spent"].null_count,
        spend_days=spend_days(model.fitted_timing()),
        demand_days=USUAL_WINDOW,
        units=pc.sum(products["expected_units"]).as_py(),
        revenue=pc.sum(products["expected_revenue"]).as_py(),
        products=rows,
        are_thin=all(row == "thin" for row in products["evidence"].to_pylist()),
    )
