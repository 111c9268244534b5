"""The peer for scale.py: LightGBM with its defaults, from a CSV file read by pyarrow.

lightgbm_job.py train DATA MODEL
lightgbm_job.py predict MODEL DATA OUTPUT
"""

import sys


class WithoutExtras:
    """LightGBM imports these if it finds them, and this job need not wait for that."""

    @staticmethod
    def find_spec(name: str, *rest: object) -> None:
        if name in ("pandas", "sklearn", "matplotlib"):
            raise ModuleNotFoundError(name)


sys.meta_path.insert(0, WithoutExtras)

import lightgbm as lgb  # noqa: E402
import numpy as np  # noqa: E402
import pyarrow as pa  # noqa: E402
from big_table import LABEL_COUNTS, labels  # noqa: E402
from pyarrow import compute, csv  # noqa: E402


def features(table: pa.Table) -> np.ndarray:
    columns = [table[f"x{j}"] for j in range(14)]
    columns += [
        compute.index_in(table[f"c{j}"], pa.array(labels(n))) for j, n in enumerate(LABEL_COUNTS)
    ]
    return np.array([column.to_numpy() for column in columns]).T


if sys.argv[1] == "train":
    data = csv.read_csv(sys.argv[2])
    bad = compute.equal(data["class"], "bad").to_numpy()
    rows = lgb.Dataset(features(data), bad, categorical_feature=list(range(14, 20)))
    lgb.train({"objective": "binary", "verbose": -1}, rows).save_model(sys.argv[3])
else:
    p = lgb.Booster(model_file=sys.argv[2]).predict(features(csv.read_csv(sys.argv[3])))
    answers = pa.array(["good", "bad"]).take((p > 1 / 6).astype(np.int8))  # the cut-off for ratio 5
    csv.write_csv(pa.table({"prediction": answers}), sys.argv[4])
