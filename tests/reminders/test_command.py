import sys


def test_the_list_goes_to_standard_output_and_the_counts_to_standard_error(run, folder, tmp_path):
    (tmp_path / "stop.txt").write_text("C27@example.com\n")
    options = "--holdout", 0, "--suppress", tmp_path / "stop.txt", "--exclude", "filters"

    done = run("remind", folder, "--at", "2025-09-01", *options)

    assert done.code == 0
    assert len(done.out.splitlines()) == 1 + 31
    assert "filters" not in done.out
    assert "Reminders for 2025-09-01: 31." in done.err
    assert "2  no recorded marketing consent" in done.err
    assert "1  on the suppression list" in done.err
    assert "31  reminded recently" in run("remind", folder, "--at", "2025-09-02").err


def test_a_list_shown_on_a_terminal_is_not_recorded(run, folder, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    done = run("remind", folder, "--at", "2025-09-01")

    assert "House blend" in done.out
    assert "Nothing was recorded" in done.err
    assert not (folder / "state.db").exists()


def test_stale_orders_and_a_missing_suppression_list_stop_the_run(run, folder):
    for options, message in (
        ((), "newest order is from 2025-08-31"),
        (("--at", "2025-09-01", "--suppress", "absent.csv"), "absent.csv"),
    ):
        done = run("remind", folder, *options)
        assert (done.code, done.out) == (2, "")
        assert message in done.err


def test_the_list_does_not_overwrite_the_suppression_list(run, folder, tmp_path):
    stop = tmp_path / "stop.csv"
    stop.write_text("c27\n")

    assert run("remind", folder, "--at", "2025-09-01", "--suppress", stop, "--out", stop).code == 2
    assert stop.read_text() == "c27\n"
