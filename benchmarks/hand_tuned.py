"""What users gain from the tree evaluator, the tournament and the fast path, on Ta-Feng. Needs wrk.

Each call is made as it is, and again with the plain code in benchmarks/plain.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

import buyagain
from benchmarks.service import load, queries_of
from benchmarks.tables import arguments, publish
from buyagain.days import to_date
from tests.service.running import serving

BATCHES = ["recommend(mode='basket', k=30)", "recommend(model='mpg')"]
TIMER = """
import sys, timeit, buyagain
model = buyagain.load(sys.argv[1])
print(min(timeit.repeat("model." + sys.argv[2], number=1, repeat=6, globals=locals())))
"""


def batch_ms(folder, call, environment):
    command = [sys.executable, "-c", TIMER, folder, call]
    return float(subprocess.check_output(command, env=os.environ | environment)) * 1000


def request_ms(folder, queries, environment):
    """Return the mean round trip of each route, in the best of three runs."""
    with serving(folder, "--at", to_date(buyagain.load(folder).day), environment=environment) as s:
        routes = [
            [("/recommend", "", json.dumps(query)) for query in queries.values()],
            [(f"/v1/recommendations?customer={one}", s.key, "") for one in queries],
        ]
        return [1000 / max(load(s, requests, 1).rate for _ in range(3)) for requests in routes]


def main():
    options = arguments(__doc__).parse_args()
    orders, products = (options.data / f"ta_feng/{name}.parquet" for name in ("orders", "products"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        model = buyagain.fit(orders, products=products, due=False, out=folder)
        queries = queries_of(pq.read_table(orders), to_date(model.day))
        plain = {"PYTHONPATH": str(Path(__file__).parent / "plain")}
        # A cache of its own, or numba would load the kernels that call the tournament.
        heap = plain | {"NUMBA_CACHE_DIR": f"{scratch}/kernels", "PLAIN": "heap"}
        found = [
            ("Tournament, or heap", call, batch_ms(folder, call, {}), batch_ms(folder, call, heap))
            for call in BATCHES
        ]
        for call in BATCHES[0], "recommend()":
            times = [batch_ms(folder, call, one) for one in ({}, plain | {"PLAIN": "trees"})]
            found.append(("Tree evaluator, or a numba loop", call, *times))
        routes = ["POST /recommend", "GET /v1/recommendations"]
        times = [request_ms(folder, queries, one) for one in ({}, plain | {"PLAIN": "routing"})]
        found += [("Fast path, or Litestar", *row) for row in zip(routes, *times, strict=True)]
    rows = [
        [code, f"`{call}`", f"{tuned:,.2f}", f"{plain:,.2f}", f"{1 - tuned / plain:.0%}"]
        for code, call, tuned, plain in found
    ]
    publish("hand-tuned", ["Code", "Call", "Tuned, ms", "Plain, ms", "Saved"], rows, options.write)


if __name__ == "__main__":
    main()
