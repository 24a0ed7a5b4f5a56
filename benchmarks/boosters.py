"""Train XGBoost or CatBoost on saved rows. `benchmarks.recipe` runs this in their environment."""

import sys
import time

import numpy as np
from catboost import CatBoostRanker
from xgboost import XGBRanker

library, source, target = sys.argv[1:]
rows = dict(np.load(source))
trees, rate, leaves = (rows[name].item() for name in ("trees", "learning_rate", "leaves"))
lists = np.arange(len(rows["sizes"])).repeat(rows["sizes"])

start = time.perf_counter()
if library == "xgboost":
    ranker = XGBRanker(
        objective="rank:ndcg", n_estimators=trees, learning_rate=rate, max_leaves=leaves,
        max_depth=0, grow_policy="lossguide", max_bin=64, colsample_bytree=0.5, reg_lambda=50,
    ).fit(rows["train"], rows["bought"], qid=lists)  # fmt: skip
else:
    # Its trees are slow to grow and weaker one by one, so it takes half as many longer steps.
    ranker = CatBoostRanker(
        loss_function="YetiRank", iterations=trees // 2, learning_rate=4 * rate, depth=6,
        border_count=63, rsm=0.5, verbose=False, allow_writing_files=False,
    ).fit(rows["train"], rows["bought"], group_id=lists)  # fmt: skip
seconds = time.perf_counter() - start
np.savez(target, scores=ranker.predict(rows["test"]), seconds=seconds)
