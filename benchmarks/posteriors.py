"""Time srkit's posterior sampling against nutpie and CmdStan, and print the tables.

The measure is the lowest bulk effective sample size (ESS) of any group mean, slope or SD, per
second, including warm-up. The jobs on published data need SRKIT_DATA, and example-cmdstan needs
CmdStan in the directory that CMDSTAN names. Peak memory includes Python and pandas.
"""

import argparse
import itertools
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import arviz
import numpy as np
import pandas as pd
from posterior.density import Study, build_example_study, build_published_study
from posterior.samplers import Run, Settings, run_cmdstan, run_nutpie, run_srkit

import srkit

EXAMPLE_PATH = Path(__file__).resolve().parents[1] / "examples/reaction_times.csv"
MAX_STANDARDISED_DIFFERENCE = 5
"""The limit on the difference between two samplers' posterior means, in Monte Carlo SEs."""


@dataclass
class Dataset:
    table: pd.DataFrame
    formula: str
    options: dict[str, Any]
    study: Study | None = None
    """The same data and model for a baseline."""


@dataclass
class Baseline:
    name: str
    sample: Callable[[Study, Settings, Path], Run]
    draw_count: int
    """The number of draws per chain at which two chains reach an ESS of about 400."""
    target: float
    """The minimum ratio of srkit's ESS per second to the baseline's."""


@dataclass
class PosteriorJob:
    load_dataset: Callable[[], Dataset]
    baseline: Baseline | None = None
    needs_published_data: bool = False
    max_bytes: float = np.inf


def load_example() -> Dataset:
    table = pd.read_csv(EXAMPLE_PATH)
    return Dataset(
        table,
        "rt ~ sr(node) + recency(node) + log(trial)",
        {"family": "lognormal", "subject": "id", "score": "correct", "episode": "block"},
        build_example_study(table),
    )


def load_published() -> Dataset:
    table = pd.read_csv(Path(os.environ["SRKIT_DATA"]) / "graph-reaction-times/model_data.csv")
    return Dataset(
        table,
        "rt ~ sr(node, lambda=free) + recency(node) + within_block_trial + C(block_num)"
        " + C(stim_id) + C(target_button, ref=j)",
        {"family": "shifted-lognormal", "subject": "subject_id", "score": "isValid"},
        build_published_study(table),
    )


def load_two_step() -> Dataset:
    """Return the published model, as docs/studies/two-step-development.md gives it."""
    trials = pd.read_csv(Path(os.environ["SRKIT_DATA"]) / "two-step-development/trials.csv.gz")
    trials = trials.query("choice1 > 0 and (8 <= trial <= 9 or trial > 9 and state2 * choice2 > 0)")
    trials = trials.assign(previous=trials.groupby("subject").choice1.shift()).query("trial > 9")
    end_state = 10 * trials.state2 + trials.choice2
    stages = [
        trials.assign(stage=1, state=1, action=trials.choice1, next=trials.state2, reward=0),
        trials.assign(stage=2, state=trials.state2, action=trials.choice2, next=end_state),
    ]
    decisions = pd.concat(stages).sort_values(["subject", "trial", "stage"])
    world = pd.DataFrame(
        [(1, 1, 2, 0.7), (1, 1, 3, 0.3), (1, 2, 2, 0.3), (1, 2, 3, 0.7)]
        + [(state, action, 10 * state + action, 1) for state in (2, 3) for action in (1, 2)],
        columns=["state", "action", "next", "probability"],
    )
    return Dataset(
        decisions.assign(left=1, right=2, stage1=2 - decisions.stage),
        "action ~ mf_value(state, reward, next=next, gamma=1, lambda=free, target=chosen):C(stage)"
        " + mb_value(state, reward, next=next, gamma=1, alpha=0):stage1 + is(previous):stage1",
        {
            "options": ["left", "right"],
            "subject": "subject",
            "episode": "trial",
            "world": world.assign(reward=0),
            "tie": {"mb_value.reward_alpha": "mf_value.alpha"},
        },
    )


def simulate_subjects(subject_count: int) -> Dataset:
    """Simulate `subject_count` new subjects from a fit of the example, on its sequences."""
    example = load_example()
    options = example.options | {"group": "age", "method": "hierarchical"}
    fit = srkit.fit(example.table, example.formula, **options)
    tables = (fit.simulate(new_subjects=True, seed=seed) for seed in itertools.count())
    subjects = (rows for table in tables for _, rows in table.groupby("id"))
    table = pd.concat(next(subjects).assign(id=number) for number in range(subject_count))
    return Dataset(table, example.formula, example.options)


JOBS = {
    "example-nutpie": PosteriorJob(load_example, Baseline("C and nutpie", run_nutpie, 800, 3)),
    "published-nutpie": PosteriorJob(
        load_published,
        Baseline("C and nutpie", run_nutpie, 3000, 3),
        needs_published_data=True,
        max_bytes=500e6,
    ),
    "example-cmdstan": PosteriorJob(load_example, Baseline("CmdStan", run_cmdstan, 800, 300)),
    "example": PosteriorJob(load_example),
    "published": PosteriorJob(load_published, needs_published_data=True),
    "two-step": PosteriorJob(load_two_step, needs_published_data=True),
    "simulated-100": PosteriorJob(partial(simulate_subjects, 100)),
    "simulated-1000": PosteriorJob(partial(simulate_subjects, 1000)),
}
# The rows with nutpie already include the default fits of the example and the published study.
DEFAULT_JOBS = ["example-nutpie", "published-nutpie", "two-step", "simulated-100", "simulated-1000"]


def summarise_run(run: Run) -> pd.DataFrame:
    """Return the posterior mean, its Monte Carlo SE, ESS and R-hat of each group parameter."""
    columns = {"mean": np.mean, "mcse": arviz.mcse, "ess": arviz.ess, "rhat": arviz.rhat}
    rows = {
        (parameter, term): [
            np.asarray(compute(run.draws[:, :, term_index, parameter_index])).item()
            for compute in columns.values()
        ]
        for parameter_index, parameter in enumerate(run.parameters)
        for term_index, term in enumerate(["mean", "age", "sd"])
    }
    return pd.DataFrame(rows, index=list(columns)).T.sort_index()


def check_agreement(name: str, expected: pd.DataFrame, actual: pd.DataFrame) -> None:
    if not expected.index.equals(actual.index):
        sys.exit(
            f"{name}: the parameters differ: {expected.index.symmetric_difference(actual.index)}"
        )
    differences = (actual["mean"] - expected["mean"]).abs() / np.hypot(actual.mcse, expected.mcse)
    # The baselines report the intercept at the means of the numeric columns, and srkit at 0.
    differences = differences.drop("intercept").fillna(np.inf)
    message = (
        f"{name}: the posterior means differ by at most {differences.max():.1f} Monte Carlo SEs,"
        f" for {differences.idxmax()}"
    )
    if differences.max() > MAX_STANDARDISED_DIFFERENCE:
        sys.exit(f"{message}, which is over {MAX_STANDARDISED_DIFFERENCE}")
    print(message, file=sys.stderr)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


def print_run(name: str, sampler: str, run: Run, summary: pd.DataFrame) -> None:
    print_row(
        name,
        sampler,
        "{} × {:,}".format(*run.draws.shape[:2]),
        f"{run.gradients_per_draw:.0f}",
        run.divergence_count,
        f"{summary.rhat.max():.3f}",
        f"{summary.ess.min():,.0f}",
        f"{run.wall_seconds:,.1f}",
        f"{run.cpu_seconds:,.1f}",
        f"{summary.ess.min() / run.wall_seconds:.3g}",
        f"{run.peak_bytes / 1e6:,.0f} MB" if run.peak_bytes else "",
    )


def measure_job(name: str, arguments: argparse.Namespace, directory: Path) -> list[str] | None:
    """Print a row for each sampler, and return the row of speed-ups if the job has a baseline."""
    job = JOBS[name]
    dataset, baseline = job.load_dataset(), job.baseline
    draw_count = arguments.draws or (baseline.draw_count if baseline else 1000)
    settings = Settings(arguments.chains, arguments.warmup, draw_count, arguments.seed)
    options = dataset.options | {
        "group": "age",
        "seed": settings.seed,
        "threads": arguments.threads,
    }
    if arguments.same_settings:
        options |= asdict(settings)
    run = run_srkit(dataset.table, dataset.formula, options, directory)
    summary = summarise_run(run)
    print_run(name, "srkit", run, summary)
    if baseline is None:
        return None

    baseline_run = baseline.sample(dataset.study, settings, directory)
    baseline_summary = summarise_run(baseline_run)
    print_run(name, baseline.name, baseline_run, baseline_summary)
    check_agreement(name, baseline_summary, summary)
    ess_ratio = summary.ess.min() / baseline_summary.ess.min()
    speed_up = ess_ratio * baseline_run.wall_seconds / run.wall_seconds
    cpu_speed_up = ess_ratio * baseline_run.cpu_seconds / run.cpu_seconds
    target = f"{baseline.target}×"
    if np.isfinite(job.max_bytes):
        target += f", under {job.max_bytes / 1e6:.0f} MB"
    status = "yes" if speed_up >= baseline.target and run.peak_bytes < job.max_bytes else "no"
    return [name, baseline.name, f"{speed_up:,.1f}×", f"{cpu_speed_up:,.1f}×", target, status]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jobs",
        nargs="+",
        choices=JOBS,
        default=DEFAULT_JOBS,
        help=f"by default {', '.join(DEFAULT_JOBS)}; example-cmdstan takes over an hour",
    )
    parser.add_argument(
        "--chains", type=int, default=2, help="the baseline's chains, one process each"
    )
    parser.add_argument("--warmup", type=int, default=400, help="the baseline's warm-up iterations")
    parser.add_argument(
        "--draws", type=int, help="the baseline's draws per chain; by default, for an ESS near 400"
    )
    parser.add_argument(
        "--same-settings",
        action="store_true",
        help="run srkit with --chains, --warmup and --draws instead of its defaults",
    )
    parser.add_argument("--threads", type=int, default=2, help="srkit's threads")
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    warnings.simplefilter("ignore", srkit.FitWarning)
    # The baseline's processes inherit this limit, so that their BLAS threads do not compete.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print_header(
        *("job", "sampler", "draws", "gradients per draw", "divergences", "highest R-hat"),
        *("lowest ESS", "wall s", "CPU s", "ESS per wall s", "peak memory"),
    )
    comparisons = []
    with tempfile.TemporaryDirectory() as directory:
        for name in arguments.jobs:
            if JOBS[name].needs_published_data and not os.environ.get("SRKIT_DATA"):
                print(f"{name} is skipped, because SRKIT_DATA is not set", file=sys.stderr)
            elif comparison := measure_job(name, arguments, Path(directory)):
                comparisons.append(comparison)
    if comparisons:
        print()
        print_header("job", "baseline", "speed-up", "speed-up in CPU time", "target", "met")
        for comparison in comparisons:
            print_row(*comparison)


if __name__ == "__main__":
    main()
