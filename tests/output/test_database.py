import sqlite3
from datetime import date

import pyarrow as pa
import pytest
import sqlalchemy as sa

from buyagain.errors import StorageError, UsageError
from buyagain.output.files import write_table

ROWS = pa.table(
    {
        "customer": pa.array(["007", "'; DROP TABLE due; --\t\\", None]).dictionary_encode(),
        "order": pa.array([1, None, 2**40]),
        "probability": [0.25, None, 1.0],
        "date": [date(2025, 1, 6), None, date(2025, 2, 1)],
        "durable": [True, False, None],
    }
)
SCHEMA = ROWS.schema.set(0, pa.field("customer", pa.string()))


@pytest.fixture
def url(database, tmp_path):
    return database or f"sqlite:///{tmp_path}/shop.db"


@pytest.fixture
def sql(url):
    engine = sa.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
    )

    def sql(text):
        with engine.begin() as connection:
            if text == "all":
                table = sa.Table("due", sa.MetaData(), autoload_with=connection)
                return [row._asdict() for row in connection.execute(table.select())]
            result = connection.exec_driver_sql(text)
            return result.scalar() if result.returns_rows else None

    return sql


def test_a_table_is_replaced_with_its_types_and_its_views_stay(url, sql):
    write_table(ROWS, SCHEMA, f"{url}?table=due")
    assert sql("all") == ROWS.to_pylist()
    sql("CREATE VIEW soon AS SELECT customer FROM due")

    assert write_table(ROWS[:1], SCHEMA, f"{url}?table=due") == 1
    assert sql("SELECT count(*) FROM soon") == 1

    sql("DROP VIEW soon")
    write_table(ROWS, pa.schema([SCHEMA.field("order")]), f"{url}?table=due")
    assert sql("all") == ROWS.select(["order"]).to_pylist()


@pytest.mark.parametrize("schema", [SCHEMA, SCHEMA.remove(1)], ids=["same columns", "others"])
def test_a_write_that_fails_leaves_the_old_rows(url, sql, schema):
    def failing():
        yield ROWS[:1]
        raise KeyboardInterrupt

    write_table(ROWS, SCHEMA, f"{url}?table=due")
    with pytest.raises(KeyboardInterrupt):
        write_table(failing(), schema, f"{url}?table=due")

    assert sql("all") == ROWS.to_pylist()


def test_a_table_that_buyagain_did_not_write_is_left_alone(url, sql):
    write_table(ROWS, SCHEMA, f"{url}?table=due")
    sql("ALTER TABLE due RENAME TO kept")
    sql("CREATE TABLE due AS SELECT * FROM kept")
    sql("CREATE VIEW seen AS SELECT * FROM kept")

    for name in ("due", "DUE", "kept", "seen"):
        with pytest.raises(UsageError, match="did not write"):
            write_table(ROWS[:1], SCHEMA, f"{url}?table={name}")
    assert sql("SELECT count(*) FROM due") == sql("SELECT count(*) FROM kept") == 3


def test_commands_take_a_url(model_folder, run, tmp_path):
    file = tmp_path / "shop.db"
    commands = {
        "recommend": [],
        "due": [],
        "together": [],
        "remind": ["--at", "2025-05-01", "--consent-checked-elsewhere"],
    }
    for name, flags in commands.items():
        assert run(name, model_folder, *flags, "--out", f"sqlite:///{file}?table={name}").code == 0
        assert sqlite3.connect(file).execute(f"SELECT count(*) FROM {name}").fetchone()[0] > 10

    assert file.stat().st_mode & 0o077 == 0
    assert "?table=" in run("due", model_folder, "--out", f"sqlite:///{file}").err
    live = run("due", model_folder, "--out", f"sqlite:///{model_folder}/state.db?table=due")
    assert "live database" in live.err


def test_no_message_holds_the_password(postgres_url):
    wrong = sa.make_url(postgres_url).set(password="hunter2").render_as_string(False)

    with pytest.raises(StorageError) as refusal:
        write_table(ROWS, SCHEMA, f"{wrong}?table=due")
    assert "hunter2" not in str(refusal.value)
