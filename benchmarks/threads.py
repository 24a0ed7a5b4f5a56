"""Score every customer on one thread and on two, without start-up or writing a file."""

import os
import timeit

import buyagain
from benchmarks.tables import arguments, publish
from buyagain.settings import FITTED_MODES


def main() -> None:
    asked, rows = arguments(__doc__, data=False).parse_args(), []
    shop = buyagain.simulate(40_000, 43_000, seed=1)
    model = buyagain.fit(shop.orders(), products=shop.catalogue(), due=False)
    for mode in FITTED_MODES:

        def score(mode=mode) -> int:
            return sum(map(len, model.recommendations(mode=mode, k=30)))

        seconds = []
        for threads in "12":
            os.environ["BUYAGAIN_THREADS"] = threads
            seconds.append(min(timeit.repeat(score, number=1, repeat=3)))
        rows.append([mode, *(f"{s:.2f} s" for s in seconds), f"{seconds[0] / seconds[1]:.2f}×"])
    publish("threads", ["Mode", "One thread", "Two threads", "Gain"], rows, asked.write)


if __name__ == "__main__":
    main()
