"""The live database's tables. A change here needs a revision in `migrations/versions`.

Days are day numbers. Forgetting a customer clears every table that has a `customer` column.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Integer,
    MetaData,
    SmallInteger,
    Table,
    Text,
)

metadata = MetaData()

# Secrets that replicas share, and the database's identity.
settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

# Copies of orders and refunds, until the ledger holds them. `sequence` rises in commit order.
events = Table(
    "events",
    metadata,
    Column("sequence", BigInteger, primary_key=True, autoincrement=False),
    Column("customer", Text, nullable=False, index=True),
    Column("order", Text, nullable=False, index=True),  # for a refund, the order that it undoes
    Column("shop_id", BigInteger, index=True),
    Column("body", Text, nullable=False),
)

# Each person's latest choice, under an id or an address. `at` counts microseconds from 1970.
consents = Table(
    "consents",
    metadata,
    Column("customer", Text, primary_key=True),
    Column("subscribed", Boolean, nullable=False),
    Column("at", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

stock = Table(
    "stock",
    metadata,
    Column("product", Text, primary_key=True),
    Column("available", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

hidden = Table(
    "hidden",
    metadata,
    Column("customer", Text, primary_key=True),
    Column("product", Text, primary_key=True),
    sqlite_with_rowid=False,
)

# A row is an `Erasure`.
forgotten = Table(
    "forgotten",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("standing", Text, nullable=False, server_default="erased"),
    Column("day", Integer, nullable=False, server_default="0"),
    Column("changed", BigInteger, nullable=False, server_default="0"),
    sqlite_with_rowid=False,
)

# A day is here once its whole list is in `reminders`. `staged` is where its file is being made.
reminder_days = Table(
    "reminder_days",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("status", Text, nullable=False),
    Column("staged", Text),
)

reminders = Table(
    "reminders",
    metadata,
    Column("customer", Text, primary_key=True),
    Column("day", Integer, primary_key=True, index=True),
    Column("id", Text, nullable=False),
    Column("held_out", Boolean, nullable=False),
    Column("items", Text, nullable=False),
    Column("outcome", Text),  # a `Fate`
    Column("kind", Text, nullable=False, server_default="refill"),
    Column("address", Text, index=True),
    Column("failures", Integer, nullable=False, server_default="0"),
)

# What each destination holds. `person` is the customer's keyed hash, so that a row outlasts
# `forget` until the destination has erased them too.
published = Table(
    "published",
    metadata,
    Column("destination", Text, primary_key=True),
    Column("address", Text, primary_key=True),
    Column("person", Text, nullable=False),
    Column("digest", Text, nullable=False),
    sqlite_with_rowid=False,
)

experiments = Table(
    "experiments",
    metadata,
    Column("name", Text, primary_key=True),
    Column("control", Text, nullable=False),
    Column("treatment", Text, nullable=False),
    Column("share", Float, nullable=False),
    Column("goal", Text, nullable=False),
    Column("salt", Text, nullable=False),
    Column("first_day", Integer, nullable=False),
    Column("last_day", Integer, nullable=False),
    Column("stopped", Boolean, nullable=False),
)

# The key makes an event count once however often it is sent. Its order keeps each customer's
# events together, so that a report reads them in one pass without sorting.
widget_events = Table(
    "widget_events",
    metadata,
    Column("experiment", Text, primary_key=True),
    Column("customer", Text, primary_key=True),
    Column("view", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", SmallInteger, primary_key=True, autoincrement=False),
    Column("product", Text, primary_key=True),
    Column("day", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# Each answer of the widget that showed something new in its page view, numbered within that view.
# `cards` is JSON, in the order shown: one row a list costs a tenth as much to write as one a card.
widget_lists = Table(
    "widget_lists",
    metadata,
    Column("customer", Text, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("view", BigInteger, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("experiment", Text, nullable=False),
    Column("arm", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("shuffle_chance", Float, nullable=False),
    Column("shuffled", Boolean, nullable=False),
    Column("size", Integer, nullable=False),
    Column("cards", Text, nullable=False),
)

# The chance of a shuffle, and the correction that was learned from feedback.
widget_settings = Table(
    "widget_settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
