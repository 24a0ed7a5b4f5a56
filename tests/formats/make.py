"""Keep small folders of today's format, from simulated orders: `python -m tests.formats.make N`.

Run it once for each new format version. Later releases must read what it wrote, so it never
replaces a folder.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import buyagain
from buyagain.settings import MODES
from buyagain.state import Event, Line, open_state, widget_log
from tests.live import record

TODAY = "2025-04-02"
REMIND = "--at", TODAY, "--consent-checked-elsewhere", "--holdout", "0"
# Every model that learns, with settings that keep it small.
LEARNING = {
    "als": {"factors": 4},
    "bgnbd": {},
    "boosted": {"trees": 3},
    "itemknn": {},
    "logistic": {},
    "retailhero": {"trees": 3},
    "tifuknn": {},
}


def answers(folder):
    """What the folder and its database say, in a form that JSON keeps."""
    model, asked = buyagain.load(folder, verify=True), ["C000001", "C000002", "newcomer"]
    tables = {mode: model.recommend(asked, mode=mode, at=TODAY, k=4) for mode in MODES}
    tables["due"] = model.due(asked, at=TODAY, min_probability=0.5)
    tables["outlook"] = model.outlook(asked, at=TODAY)
    tables["together"] = model.bought_together("P00001", k=3)
    found = {name: table.to_pylist() for name, table in tables.items()}
    return json.loads(json.dumps(found, default=str))


def make(place, name):
    folder, shop = place / "model", buyagain.simulate(customers=30, products=40, days=90, seed=9)
    model = buyagain.fit(
        shop.orders(), products=shop.catalogue(), model=name, out=folder, **LEARNING[name]
    )

    def command(*words):
        subprocess.run([sys.executable, "-m", "buyagain", *map(str, words)], check=True)

    command("forget", folder, "--customer", "C000003")
    command("experiment", "create", folder, "launch", "--start", TODAY)
    with open_state(folder) as state:
        best = model.recommend("C000001", k=2)["product"].to_pylist()
        record(state, [Event("newcomer", "1001", model.day, [Line("P00002", 2.0, 5.0)])])
        state.set_stock({best[0]: False})
        state.hide("C000001", best[1])
        cards = [widget_log.LoggedCard(best[0], 0, 0.5)]
        served = widget_log.ServedList(
            "C000001", model.day + 1, 1, "launch", "fitted", "again", cards
        )
        widget_log.write(state, [served], [])
    command("remind", folder, *REMIND, "--out", place / "reminders.csv")
    (place / "answers.json").write_text(json.dumps(answers(folder), indent=1) + "\n")
    for lock in folder.glob("*.lock"):
        lock.unlink()


if __name__ == "__main__":
    (kept := Path(__file__).parent / sys.argv[1]).mkdir()
    for name in LEARNING:
        with tempfile.TemporaryDirectory() as scratch:
            make(Path(scratch), name)
            shutil.make_archive(kept / name, "xztar", scratch)
