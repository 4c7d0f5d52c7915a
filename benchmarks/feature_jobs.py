"""Benchmarks of successor features and of analyses."""

import subprocess
from functools import partial
from pathlib import Path

import kernels
import numpy as np
from job import Job, JobIterator, compute_max_relative_error
from scipy import sparse
from scipy.sparse.linalg import eigsh

import srkit


def create_linear_features_job(width: int, steps: int) -> Job:
    features = np.random.default_rng(0).random((steps + 1, width))
    alpha = 0.1 / (features**2).sum(axis=1).max()
    return Job(
        lambda: srkit.features(features, alpha=alpha, gamma=0.9, init="zero").matrix,
        "numba",
        lambda: kernels.learn_linear_features(features, alpha, 0.9),
        target=4,
    )


def create_spectrum_job(width: int) -> Job:
    grid = kernels.create_grid(width)
    inverse_sqrt_degrees = sparse.diags(np.asarray(grid.sum(axis=1)).ravel() ** -0.5)
    normalized_adjacency = (inverse_sqrt_degrees @ grid @ inverse_sqrt_degrees).tocsc()
    return Job(
        lambda: srkit.analyze("spectrum", grid, components=20),
        "SciPy's `eigsh`",
        lambda: eigsh(normalized_adjacency, k=20, sigma=1 + 1e-6),
        target=2,
        compute_discrepancy=lambda baseline_result, srkit_result: compute_max_relative_error(
            np.sort(baseline_result[0])[::-1], srkit_result.transition_eigenvalues
        ),
    )


def create_subgoals_job(room_width: int, program: str, directory: Path) -> Job:
    maze = np.full((2 * room_width + 1, 2 * room_width + 1), ".")
    maze[room_width, :] = maze[:, room_width] = "#"
    maze[room_width, [room_width // 3, -room_width // 2]] = maze[
        [room_width // 2, -room_width // 3], room_width
    ] = "."
    (directory / "rooms.txt").write_text("\n".join(map("".join, maze)))
    argv = [program, "analyze", "subgoals", str(directory / "rooms.txt"), "--kind", "doors"]

    def run_subgoals() -> None:
        assert subprocess.run(argv, check=True, capture_output=True).stdout.count(b"\n") == 5

    return Job(run_subgoals, memory_command=argv)


def list_jobs(scale: int, program: str, directory: Path) -> JobIterator:
    """`scale` multiplies the work."""
    step_count, width, room_width = 20_000 * scale, round(300 * scale**0.5), round(159 * scale**0.5)
    yield (
        f"Linear features, {step_count:,} steps, 400 features",
        partial(create_linear_features_job, 400, step_count),
    )
    yield f"20 eigenvectors of a {width}×{width} grid", partial(create_spectrum_job, width)
    name = f"Subgoals in four rooms of {4 * room_width**2 + 4:,} states"
    yield name, partial(create_subgoals_job, room_width, program, directory)
