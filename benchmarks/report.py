"""What `--report` adds to `evaluate` on Complete Journey."""

import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import buyagain
from benchmarks.tables import arguments, publish


def main():
    options = arguments(__doc__).parse_args()
    data = options.data / "complete_journey"
    # The report looks into the last test week alone, so one fold costs it as much as four.
    evaluation = buyagain.evaluate(
        data / "orders.parquet", products=data / "products.parquet", folds=1
    )
    with tempfile.TemporaryDirectory() as scratch:
        path, start = Path(scratch, "report.html"), time.process_time()
        from buyagain.report import write_report

        write_report(evaluation, path)
        row = [f"{time.process_time() - start:.1f} s", f"{path.stat().st_size / 1e6:.1f} MB"]
    row.append("with" if find_spec("umap") else "without")
    publish("report", ["Processor time added", "File", "Product map"], [row], options.write)


if __name__ == "__main__":
    main()
