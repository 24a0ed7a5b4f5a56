import subprocess
import sys
from datetime import datetime

import pytest

from buyagain.days import to_day
from buyagain.errors import UsageError
from buyagain.service.clock import Clock


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--origin", "shop.example.com/"], "not an origin"),
        (["--timezone", "Mars/Olympus"], "not a time zone"),
        (["--at", "soon"], "not a date"),
    ],
)
def test_a_bad_option_is_refused_before_anything_starts(run, model_folder, options, named):
    result = run("serve", model_folder, "--port", 0, *options)

    assert result.code == 2 and named in result.err


def test_a_folder_that_is_no_model_is_left_as_it_is(run, tmp_path):
    result = run("serve", tmp_path, "--port", 0)

    assert result.code == 2 and "not a model folder" in result.err
    assert not any(tmp_path.iterdir())


def test_a_port_is_never_shared_with_another_instance(run, service):
    result = run("serve", service.folder, "--port", service.url.rpartition(":")[2])

    assert result.code == 2 and "already in use" in result.err


def test_a_damaged_model_stops_the_start_with_one_message(model_folder):
    next(model_folder.glob("versions/*/ledger.0.arrow")).write_text("")
    command = [
        sys.executable,
        "-m",
        "buyagain",
        "serve",
        model_folder,
        "--port",
        "0",
        "--workers",
        "2",
    ]

    result = subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert result.returncode == 2
    assert result.stderr.count("is damaged") == 1 and "Traceback" not in result.stderr


def test_a_timestamps_day_is_the_shops():
    late = "2025-01-31T22:40:00-05:00"

    assert Clock(None, None).day_of_event(late) == to_day("2025-01-31")
    assert Clock("Europe/London", None).day_of_event(late) == to_day("2025-02-01")
    assert Clock("America/New_York", None).moment("2025-02-01T03:40:00Z") == datetime(
        2025, 1, 31, 22, 40
    )
    assert Clock("Pacific/Kiritimati", None).today() > Clock("Pacific/Pago_Pago", None).today()
    with pytest.raises(UsageError, match="not a date"):
        Clock("America/New_York", None).moment("0001-01-01T00:00:00Z")
