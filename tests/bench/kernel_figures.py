"""The peer of `kubectl pm report` on a kernel.log: each container's peak, percentiles and totals, with pandas."""

import json
import sys
import time

import pandas as pd


def figures(rows: pd.DataFrame) -> dict[str, float]:
    return {
        "readings": len(rows),
        "high_water_bytes": float(rows["peak_bytes"].max()),
        "heap_bytes": float(rows["anon_bytes"].max()),
        "throttled_periods": float(rows["throttled_periods"].sum()),
        "cpu_seconds": float((rows["cpu_millicores"] * rows["window_seconds"]).sum() / 1000),
    } | {f"{name}_p95": float(rows[name].quantile(0.95)) for name in ("cpu_millicores", "memory_bytes")}


if __name__ == "__main__":
    # Timed here, so that pandas is not charged for Python's start or its own import.
    start = time.perf_counter()
    groups = pd.read_csv(sys.argv[1]).groupby(["namespace", "pod", "container"])
    containers = {container: figures(rows) for (_, _, container), rows in groups}
    json.dump({"seconds": time.perf_counter() - start, "containers": containers}, sys.stdout)
