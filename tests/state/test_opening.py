import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from buyagain.errors import StorageError, UsageError
from buyagain.state import Event, Line, erasures, open_state, tables
from buyagain.state.schema import VERSION_TABLE
from tests.live import record

ORDER = Event("ann", "1001", 20_000, [Line("tea")])


def test_a_folder_without_a_database_stays_so_and_sqlalchemy_is_not_imported(tmp_path):
    program = (
        "import sys; from buyagain.state import open_state; "
        "print(open_state(sys.argv[1], create=False), 'sqlalchemy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    assert printed.split() == ["None", "False"]
    assert list(tmp_path.iterdir()) == []


def test_sqlite_is_for_the_owner_only_and_syncs_every_commit(tmp_path):
    with open_state(tmp_path) as state:
        record(state, [ORDER])
        assert (tmp_path / "state.db-wal").exists()
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
        with state.writing() as connection:
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


def test_workers_that_start_together_build_the_declared_tables_once(tmp_path, database):
    def start(_):
        with open_state(tmp_path, database) as state:
            return state.identity

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(start, range(3)))) == 1

    with open_state(tmp_path, database) as state, state.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        for name, table in tables.metadata.tables.items():
            built = sa.inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert built == table.primary_key.columns.keys()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (f"UPDATE {VERSION_TABLE} SET version_num = '99'", "format 99, from a newer release"),
        (f"DROP TABLE {VERSION_TABLE}", "another program's tables"),
    ],
)
def test_a_database_that_is_not_ours_to_change_is_refused(tmp_path, database, change, message):
    with open_state(tmp_path, database) as state, state.writing() as connection:
        connection.exec_driver_sql(change)
    with pytest.raises(StorageError, match=message):
        open_state(tmp_path, database)


def test_a_damaged_file_is_refused_and_left_alone(tmp_path):
    (tmp_path / "state.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="db: file is not a database"):
        open_state(tmp_path)
    assert (tmp_path / "state.db").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(
    "url",
    ["hunter2", "mysql://me:hunter2@127.0.0.1/shop", "postgresql://me:p@hunter2@127.0.0.1/shop"],
)
def test_a_bad_url_is_refused_without_being_repeated(tmp_path, url):
    with pytest.raises(UsageError, match="PostgreSQL URL") as raised:
        open_state(tmp_path, url)
    assert "hunter2" not in str(raised.value)


def test_the_folder_remembers_postgresql_but_not_its_password(
    tmp_path, postgres_server, postgres_url, monkeypatch
):
    password = postgres_server.password
    with open_state(tmp_path, f"{postgres_url}?password={password}") as state:
        record(state, [ORDER])
    assert [path.name for path in tmp_path.iterdir()] == ["database.json"]
    assert password not in (tmp_path / "database.json").read_text()

    with pytest.raises(StorageError, match="give the full URL with --database"):
        open_state(tmp_path)
    with pytest.raises(StorageError, match="does not hold that state") as raised:
        open_state(tmp_path, postgres_server.create_database())
    assert password not in str(raised.value)
    assert not (tmp_path / "state.db").exists()

    for name, value in (("PGPASSWORD", password), ("BUYAGAIN_DATABASE", postgres_url)):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            with open_state(tmp_path, create=False) as state:
                assert len(state.customer("ann").events) == 1


def test_state_moves_from_sqlite_to_postgresql_once_nothing_is_using_it(tmp_path, postgres_url):
    with open_state(tmp_path) as state:
        record(state, [ORDER])
        erasures.forget(state, ["bob"])
        with pytest.raises(StorageError, match="is in use"):
            open_state(tmp_path, postgres_url)

    with open_state(tmp_path, postgres_url) as state:
        assert record(state, [ORDER]) == ["duplicate"]
        assert state.customer("bob").forgotten
    assert list(tmp_path.glob("state.db*")) == []


def test_two_databases_in_use_are_not_merged(tmp_path, tmp_path_factory, postgres_url):
    for folder, url in ((tmp_path, None), (tmp_path_factory.mktemp("replica"), postgres_url)):
        with open_state(folder, url) as state:
            record(state, [ORDER])

    with pytest.raises(StorageError, match="Both"):
        open_state(tmp_path, postgres_url)
    with open_state(tmp_path) as state:
        assert state.is_local
        assert record(state, [ORDER]) == ["duplicate"]
