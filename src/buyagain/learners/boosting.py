"""Growing trees with LightGBM, with the same result on any number of threads."""

from collections.abc import Sequence
from typing import Any

from buyagain.learners.examples import Examples
from buyagain.learners.forest import Forest
from buyagain.numeric.arrays import FloatArray
from buyagain.numeric.parallel import thread_count
from buyagain.progress import report

ROWS_PER_THREAD = 50_000


class Boosting:
    """Bins the examples at once. That can be done while the scores to start from are learned."""

    def __init__(
        self,
        examples: Examples,
        names: Sequence[str],
        weights: FloatArray | None = None,
        **parameters: Any,
    ) -> None:
        import lightgbm

        fixed = {"deterministic": True, "force_col_wise": True, "seed": 0, "verbosity": -1}
        threads = min(thread_count(), len(examples.bought) // ROWS_PER_THREAD + 1)
        self._parameters = {**fixed, "num_threads": threads, **parameters}
        self._data = lightgbm.Dataset(
            examples.features.T,
            examples.bought,
            weight=weights,
            group=None if parameters["objective"] == "binary" else examples.sizes,
            feature_name=list(names),
            params=self._parameters,
        ).construct()

    def grow(self, trees: int, start: FloatArray) -> Forest:
        """Return the trees to add to the rows' scores in `start`."""
        import lightgbm

        def grown(state: Any) -> None:
            report("Growing trees", state.iteration + 1, trees)

        data = self._data.set_init_score(start)
        booster = lightgbm.train(self._parameters, data, trees, callbacks=[grown])
        return Forest(booster.model_to_string())
