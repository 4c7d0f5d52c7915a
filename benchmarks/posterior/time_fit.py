"""Time one fit: `python time_fit.py JOB_PICKLE RESULT_PICKLE`. See `samplers.run_srkit`."""

import pickle
import resource
import sys
import time
from pathlib import Path

import numpy as np

import srkit


def main() -> None:
    job_path, result_path = map(Path, sys.argv[1:])
    table, formula, options = pickle.loads(job_path.read_bytes())
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    draws = srkit.fit(table, formula, method="bayes", **options).draws
    wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result = {
        "parameters": [str(name) for name in draws["parameters"]],
        "draws": np.stack([draws["mean"], draws["slope"][..., 0], draws["sd"]], axis=2),
        "gradients_per_draw": float(draws["n_steps"].mean()),
        "divergence_count": int(draws["diverging"].sum()),
        "wall_seconds": wall_seconds,
        "cpu_seconds": cpu_seconds,
        "peak_bytes": peak_memory * (1 if sys.platform == "darwin" else 1024),
    }
    result_path.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    main()
