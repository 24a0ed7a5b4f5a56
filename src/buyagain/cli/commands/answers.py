"""The commands that answer with a table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

import typer

import buyagain
from buyagain.cli.options import flag, refuse
from buyagain.keys import keys_of
from buyagain.ranking.rules import Rules
from buyagain.settings import checked_mode
from buyagain.workflows.settings import DuePolicy, Engine, OnModel, ProductRules, Reading

At = Annotated[str | None, flag("The day to answer for.", "DATE", default="after the newest order")]
Out = Annotated[
    str | None, flag("A .csv, .parquet or .jsonl file, or a database URL with ?table=NAME.", "FILE")
]
Customer = Annotated[
    list[str] | None, flag("Whom to answer for, if not everyone. May be repeated.", "ID")
]
History = Annotated[
    list[str] | None, flag("Answer for the customers in these orders alone.", "ORDERS")
]


class _Answering(NamedTuple):
    model: "buyagain.Recommender"
    history: Any
    write: Callable[[Any, Any, str | None], int]  # takes batches, their schema and a path


@contextmanager
def _answering(
    on: OnModel, out: str | None, engine: Engine, history: list[str] | None = None, **reading: Any
) -> Iterator[_Answering]:
    """Check the destination, and open the model and any history on an engine."""
    from buyagain.output import files

    if not engine.is_spark:
        files.check_destination(out, history or ())
        model = buyagain.load(on.folder, on.database)
        # A history keeps its own customer ids.
        read = model.read(history, reading | {"known_customers": None}) if history else None
        yield _Answering(model, read, files.write_table)
        return

    from buyagain.spark import answers, parts, sessions
    from buyagain.storage.folder import current_version

    parts.check_destination(out, history or ())
    current_version(on.folder)  # refuse a wrong folder before Spark starts
    with sessions.command_session(engine.master) as session:
        unread = answers.Unread(history, reading) if history else None
        yield _Answering(
            answers.load(on.folder, on.database, session=session), unread, parts.write_answers
        )


def _engine_for(
    context: typer.Context, engine: Engine, customer: Customer, history: History
) -> Engine:
    refuse(context, () if history else keys_of(Reading), "without --history")
    return Engine() if engine.is_spark and customer else engine  # a few customers need no cluster


def recommend(
    context: typer.Context,
    on: OnModel,
    rules: Rules,
    reading: Reading,
    engine: Engine,
    customer: Customer = None,
    history: History = None,
    mode: Annotated[str, flag("again, basket or discover.")] = "again",
    at: At = None,
    k: Annotated[int, flag("Products for each customer.", None, "-k")] = 10,
    model: Annotated[str | None, flag("Answer with a simple model instead.", "NAME")] = None,
    out: Out = None,
) -> None:
    """List what each customer needs again, their next basket, or products new to them."""
    from buyagain.recommender.answering.lists import RECOMMENDATIONS

    asked, engine = checked_mode(mode), _engine_for(context, engine, customer, history)
    with _answering(on, out, engine, history, **reading.options) as (opened, read, write):
        batches = opened.recommendations(
            customer or None, history=read, mode=asked, at=at, k=k, rules=rules, model=model
        )
        write(batches, RECOMMENDATIONS, out)


def due(
    context: typer.Context,
    on: OnModel,
    rules: Rules,
    reading: Reading,
    engine: Engine,
    at: At = None,
    within: Annotated[int, flag("Give the chance of a reorder in so many days.", "DAYS")] = 28,
    horizon: Annotated[
        int | None,
        flag("Dates suppose a reorder in so many days.", "DAYS", default="two gaps, at least 28"),
    ] = None,
    min_probability: Annotated[float, flag("Leave out rows below this, from 0 to 1.", "P")] = 0.0,
    customer: Customer = None,
    history: History = None,
    by_customer: Annotated[bool, flag("List each customer's next order and lapse risk.")] = False,
    out: Out = None,
) -> None:
    """Say how likely each reorder is, and on which day to expect it."""
    from buyagain.recommender.answering.due import DUE, OUTLOOK, DueSettings

    if by_customer:
        refuse(context, keys_of(Rules, "within horizon min-probability"), "with --by-customer")
    engine = _engine_for(context, engine, customer, history)
    with _answering(on, out, engine, history, **reading.options) as (model, read, write):
        if by_customer:
            write(model.outlook_batches(customer or None, read, at), OUTLOOK, out)
        else:
            settings = DueSettings(within, horizon, min_probability)
            write(model.due_batches(customer or None, read, at, settings, rules), DUE, out)


def products(
    on: OnModel,
    rules: ProductRules,
    engine: Engine,
    within: Annotated[int, flag("Give the units reordered in so many days.", "DAYS")] = 28,
    lead_days: Annotated[int | None, flag("The notice, as in `remind`.", "DAYS")] = None,
    at: At = None,
    out: Out = None,
) -> None:
    """List each product's cycle, the day to remind, its repeat rates and its coming reorders."""
    with _answering(on, out, engine) as (model, _, write):
        table = model.products(
            within=within, lead_days=lead_days, at=at, rules=rules, frame="arrow"
        )
        write(table, table.schema, out)


def customers(
    on: OnModel,
    rules: ProductRules,
    policy: DuePolicy,
    engine: Engine,
    product: Annotated[str | None, flag("List who is likeliest to reorder this.", "ID")] = None,
    within: Annotated[
        int | None,
        flag("The days of spend or, with --product, of its chance.", "DAYS", default="365; 28"),
    ] = None,
    at: At = None,
    out: Out = None,
) -> None:
    """List each customer's stage, their spend so far and the spend to expect."""
    with _answering(on, out, engine) as (model, _, write):
        write(*model.customer_rows(product, within, at, rules, policy), out)


def together(
    on: OnModel,
    rules: Rules,
    product: Annotated[
        list[str] | None, flag("Answer for this alone. May be repeated.", "ID")
    ] = None,
    k: Annotated[int, flag("Partners for each product.", None, "-k")] = 10,
    out: Out = None,
) -> None:
    """List the products that are bought in one basket with a product."""
    with _answering(on, out, Engine()) as (model, _, write):
        table = model.bought_together(product or None, k=k, rules=rules, frame="arrow")
        write(table, table.schema, out)
