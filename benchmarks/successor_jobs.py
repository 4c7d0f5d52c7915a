"""Benchmarks of learning and solving."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import kernels
import numpy as np
import pandas as pd
from job import BENCHMARK_DIRECTORY, Job, JobIterator, compute_max_relative_error
from scipy import sparse
from scipy.sparse.linalg import bicgstab

import srkit


def create_td_job(states: int, steps: int, target: float) -> Job:
    walk = kernels.simulate_torus_walk(states, steps)
    codes = np.unique(walk, return_inverse=True)[1]
    state_count = codes.max() + 1
    return Job(
        lambda: srkit.learn(codes, alpha=0.1, gamma=0.9, count="next").matrix,
        "numba",
        lambda: kernels.learn_td(codes, state_count, 0.1, 0.9),
        target=target,
    )


def create_traces_job(states: int, steps: int, target: float) -> Job:
    walk = kernels.simulate_torus_walk(states, steps)
    return Job(
        lambda: srkit.learn(walk, alpha=0.1, gamma=0.9, lambda_=0.8, count="next").matrix,
        "numba",
        lambda: kernels.learn_td_with_traces(walk, states, 0.1, 0.9, 0.8),
        target=target,
    )


def create_sweep_job(steps: int) -> Job:
    walk = kernels.simulate_torus_walk(34, steps)
    alphas, gammas = np.linspace(0.05, 1, 20), np.linspace(0, 0.95, 20)
    return Job(
        lambda: [sr.matrix for sr in srkit.learn(walk, alpha=alphas, gamma=gammas, count="next")],
        "numba, 2 threads",
        lambda: kernels.learn_sweep(walk, 34, alphas, gammas),
        target=2,
    )


def create_full_matrix_job(weights: object, target: float) -> Job:
    system = np.eye(weights.shape[0]) - 0.9 * kernels.normalize_rows(sparse.csr_array(weights))
    return Job(
        lambda: srkit.solve(weights, gamma=0.9).matrix,
        "`numpy.linalg.inv`",
        lambda: np.linalg.inv(system),
        target=target,
    )


def create_values_job(width: int) -> Job:
    grid = kernels.create_grid(width)
    system = (sparse.eye(width**2) - 0.99 * kernels.normalize_rows(grid)).tocsr()
    rewards = np.random.default_rng(0).random(width**2)
    script = (
        f"import kernels, numpy, srkit; r = numpy.random.default_rng(0).random({width**2});"
        f"srkit.solve(kernels.create_grid({width}), gamma=0.99).values(r)"
    )
    return Job(
        lambda: srkit.solve(grid, gamma=0.99).values(rewards),
        "SciPy's `bicgstab`",
        lambda: bicgstab(system, rewards, rtol=1e-10)[0],
        target=2,
        tolerance=1e-7,
        memory_command=[sys.executable, "-c", script],
    )


def create_cli_job(rows: int, has_other_columns: bool, program: str, directory: Path) -> Job:
    table = pd.DataFrame({"state": kernels.simulate_torus_walk(34, rows - 1)})
    if has_other_columns:
        table.insert(0, "subject", np.arange(rows) // 5000)
        table.insert(1, "trial", np.arange(rows) % 5000)
        table["rt"] = np.random.default_rng(0).lognormal(6, 0.3, rows).round(1)
    data, baseline_output, srkit_output = (
        str(directory / name) for name in ("data.csv", "theirs.txt", "ours.csv")
    )
    table.to_csv(data, index=False)
    learn_command = [
        program,
        "learn",
        data,
        "--state",
        "state",
        "--count",
        "next",
        "-o",
        srkit_output,
    ]
    run_command = partial(subprocess.run, check=True, capture_output=True)
    return Job(
        lambda: run_command(learn_command),
        "pandas and numba",
        lambda: run_command(
            [sys.executable, BENCHMARK_DIRECTORY / "pandas_script.py", data, baseline_output]
        ),
        target=5,
        compute_discrepancy=lambda *_: compute_max_relative_error(
            np.loadtxt(baseline_output).ravel(), pd.read_csv(srkit_output)["successor_value"]
        ),
        memory_command=learn_command,
    )


def create_startup_job(program: str, directory: Path) -> Job:
    (directory / "tiny.csv").write_text("state\n1\n2\n1\n")
    learn_command = [program, "learn", directory / "tiny.csv"]
    return Job(lambda: subprocess.run(learn_command, check=True, capture_output=True), target=0.02)


def list_jobs(scale: int, program: str, directory: Path) -> JobIterator:
    """`scale` multiplies the work."""
    step_count = 1_000_000 * scale
    for state_count, target in ((15, 1.3), (34, 1.3), (400, 2), (2500, 2)):
        yield (
            f"TD, {step_count:,} steps, {state_count:,} states",
            partial(create_td_job, state_count, step_count, target),
        )
    yield "TD, 600 steps, 15 states", partial(create_td_job, 15, 600, 1 / 3)
    yield "TD, 600 steps, 34 states", partial(create_td_job, 34, 600, 1 / 3)
    yield (
        f"Sweep of 400 settings, {step_count // 20:,} steps, 34 states",
        partial(create_sweep_job, step_count // 20),
    )
    for state_count, target in ((15, 2.5), (34, 5), (400, 15)):
        yield (
            f"Traces, {step_count:,} steps, {state_count} states",
            partial(create_traces_job, state_count, step_count, target),
        )
    grid_width, size = round(50 * scale**0.25), round(2000 * scale ** (1 / 3))
    yield (
        f"Whole SR of a {grid_width}×{grid_width} grid",
        lambda: create_full_matrix_job(kernels.create_grid(grid_width), 10),
    )
    sample_dense_weights = partial(np.random.default_rng(0).random, (size, size))
    yield (
        f"Whole SR of a dense chain of {size:,}",
        lambda: create_full_matrix_job(sample_dense_weights(), 1),
    )
    width = round(1000 * scale**0.5)
    yield f"Values on a {width:,}×{width:,} grid, γ 0.99", partial(create_values_job, width)
    for column_count in (1, 4):
        name = f"`srkit learn`, {5 * step_count:,} rows × {column_count} of CSV"
        yield name, partial(create_cli_job, 5 * step_count, column_count > 1, program, directory)
    yield "`srkit learn`, 3 rows of CSV", partial(create_startup_job, program, directory)
