"""Timed runs of srkit, nutpie and CmdStan. Times include warm-up, and exclude compilation."""

import multiprocessing
import pickle
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import nutpie
import pandas as pd
from nutpie.compiled_pyfunc import from_pyfunc

from .density import (
    LAMBDA_INDEX,
    SHIFT_INDEX,
    STATE_COUNT,
    THETA_COUNT,
    Posterior,
    Study,
    compute_default_prior,
)

DIRECTORY = Path(__file__).resolve().parent
MAX_TREE_DEPTH = 7
"""Both baselines need at most this depth once they are tuned. It shortens their warm-up."""
# A child's peak RSS starts from its parent's, so a small process starts the measured one.
LAUNCH_SCRIPT = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"


@dataclass(frozen=True)
class Settings:
    chains: int
    warmup: int
    draws: int
    """The number of draws per chain."""
    seed: int


@dataclass
class Run:
    parameters: list[str]
    draws: np.ndarray
    """Shaped (chain, draw, [mean, slope per year, SD], parameter), on the fitting scale."""
    gradients_per_draw: float
    divergence_count: int
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int | None = None


def run_srkit(table: pd.DataFrame, formula: str, options: dict[str, Any], directory: Path) -> Run:
    """Fit `table` in a new process. `options` must name one `group` covariate."""
    job_path, result_path = directory / "job.pickle", directory / "result.pickle"
    job_path.write_bytes(pickle.dumps((table, formula, options)))
    command = [sys.executable, DIRECTORY / "time_fit.py", job_path, result_path]
    subprocess.run([sys.executable, "-c", LAUNCH_SCRIPT, *command], check=True)
    return Run(**pickle.loads(result_path.read_bytes()))


def compile_density(directory: Path) -> Path:
    library = directory / "subject_density.so"
    flags = ["-O3", "-march=native", "-ffast-math", "-shared", "-fPIC"]
    libraries = ["-lmvec", "-lm"] if sys.platform == "linux" else ["-lm"]
    source = DIRECTORY / "subject_density.c"
    subprocess.run(["cc", *flags, source, "-o", library, *libraries], check=True)
    return library


def run_nutpie_chain(study: Study, library: Path, settings: Settings, chain_index: int) -> Run:
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    posterior = Posterior(study, library)

    def compute_log_density(position: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):
            return posterior.compute_log_density(position)

    def expand_position(position: np.ndarray) -> dict[str, np.ndarray]:
        return {"group": posterior.compute_group(position).ravel()}

    model = from_pyfunc(
        posterior.dimension,
        lambda: compute_log_density,
        lambda *seeds: expand_position,
        [np.dtype("float64")],
        [(posterior.group_size,)],
        ["group"],
        make_initial_point_fn=posterior.sample_initial_position,
    )
    trace = nutpie.sample(
        model,
        tune=settings.warmup,
        draws=settings.draws,
        chains=1,
        cores=1,
        seed=settings.seed * settings.chains + chain_index,
        maxdepth=MAX_TREE_DEPTH,
        low_rank_modified_mass_matrix=True,
        save_warmup=False,
        progress_bar=False,
    )
    draws = trace.posterior.group.to_numpy().reshape(1, settings.draws, 3, -1)
    return Run(
        study.list_parameters(),
        draws / np.array([[1], [study.age.std()], [1]]),
        float(trace.sample_stats.n_steps.mean()),
        int(trace.sample_stats.diverging.sum()),
        time.perf_counter() - wall_start,
        time.process_time() - cpu_start,
    )


def run_nutpie(study: Study, settings: Settings, directory: Path) -> Run:
    """Run each chain in its own process, to avoid the GIL. Process startup is not timed."""
    run_chain = partial(run_nutpie_chain, study, compile_density(directory), settings)
    with ProcessPoolExecutor(settings.chains, multiprocessing.get_context("spawn")) as pool:
        runs = list(pool.map(run_chain, range(settings.chains)))
    return Run(
        study.list_parameters(),
        np.concatenate([run.draws for run in runs]),
        float(np.mean([run.gradients_per_draw for run in runs])),
        sum(run.divergence_count for run in runs),
        max(run.wall_seconds for run in runs),
        sum(run.cpu_seconds for run in runs),
    )


def list_stan_indices(study: Study) -> list[int]:
    """Return each parameter's index in reaction_times.stan, which also has the unused ones."""
    return [*study.free_indices, *range(THETA_COUNT, THETA_COUNT + 2 + len(study.fixed_names))]


def build_stan_data(study: Study) -> dict[str, Any]:
    subject_count, row_count = study.nodes.shape
    indices = list_stan_indices(study)
    location, unit = np.zeros(indices[-1] + 1), np.ones(indices[-1] + 1)
    location[indices], unit[indices] = compute_default_prior(study)
    scored_rows = [np.flatnonzero(scored) + 1 for scored in study.scored]
    return {
        "subject_count": subject_count,
        "row_count": row_count,
        "state_count": STATE_COUNT,
        "fixed_count": len(study.fixed_names),
        "has_traces": int(LAMBDA_INDEX in study.free_indices),
        "has_shift": int(SHIFT_INDEX in study.free_indices),
        "node": study.nodes + 1,
        "is_start": study.starts,
        "scored_rows": [
            np.pad(rows, (0, row_count - len(rows)), constant_values=1) for rows in scored_rows
        ],
        "scored_count": [len(rows) for rows in scored_rows],
        "design": study.design.transpose(0, 2, 1),
        "rt": study.rt,
        "covariate": study.standardise_age(),
        "prior_location": location,
        "prior_unit": unit,
    }


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_cmdstan(study: Study, settings: Settings, directory: Path) -> Run:
    program = shutil.copy(DIRECTORY / "reaction_times.stan", directory)
    model = cmdstanpy.CmdStanModel(stan_file=program, stanc_options={"O1": True})
    wall_start, cpu_start = time.perf_counter(), get_child_cpu_seconds()
    fit = model.sample(
        build_stan_data(study),
        chains=settings.chains,
        parallel_chains=settings.chains,
        iter_warmup=settings.warmup,
        iter_sampling=settings.draws,
        seed=settings.seed,
        inits=0.1,
        max_treedepth=MAX_TREE_DEPTH,
        output_dir=directory,
        show_progress=False,
    )
    seconds = time.perf_counter() - wall_start, get_child_cpu_seconds() - cpu_start
    draws = np.stack([fit.stan_variable(f"group_{name}") for name in ("mean", "slope", "sd")], 1)
    draws = draws.reshape(settings.chains, settings.draws, 3, -1)[..., list_stan_indices(study)]
    return Run(
        study.list_parameters(),
        draws / np.array([[1], [study.age.std()], [1]]),
        float(fit.method_variables()["n_leapfrog__"].mean()),
        int(fit.divergences.sum()),
        *seconds,
    )
