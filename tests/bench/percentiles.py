"""The peer of `kubectl pm report`: reads a usage.log with pandas, and prints each container's percentiles."""

import json
import sys
import time

import numpy as np
import pandas as pd

RANKS = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "max": 1.0}


def percentiles(path: str) -> dict[str, dict[str, dict[str, float]]]:
    groups = pd.read_csv(path).groupby(["namespace", "pod", "container"])
    return {
        container: {column: nearest_ranks(rows[column]) for column in ("cpu_millicores", "memory_bytes")}
        for (_, _, container), rows in groups
    }


def nearest_ranks(values: pd.Series) -> dict[str, float]:
    found = np.quantile(values, list(RANKS.values()), method="inverted_cdf")
    return dict(zip(RANKS, map(float, found)))


if __name__ == "__main__":
    # Timed here, so that pandas is not charged for Python's start or its own import.
    start = time.perf_counter()
    containers = percentiles(sys.argv[1])
    json.dump({"seconds": time.perf_counter() - start, "containers": containers}, sys.stdout)
