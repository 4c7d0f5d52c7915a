"""Benchmarks of fits to the published data, in the directory that SRKIT_DATA names."""

import itertools
import os
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import reaction_times
from job import Job, JobIterator

import srkit

RT_FORMULA = (
    "rt ~ sr(node, lambda=free) + recency(node) + within_block_trial + C(block_num) + C(stim_id)"
    " + C(target_button, ref=j)"
)
OPTIONS = {"subject": "subject_id", "score": "isValid", "score_first": True, "group": "age"}
OPTIONS |= {"method": "hierarchical"}
BASELINE_ITERATIONS = 50


def fit_reaction_times(table: object) -> srkit.Fit:
    return srkit.fit(table, RT_FORMULA, family="shifted-lognormal", **OPTIONS)


def compute_max_standardized_difference(
    published: Path, baseline_estimates: np.ndarray, fit: srkit.Fit
) -> float:
    table = pd.read_csv(published, index_col="parameter")
    standard_errors = pd.concat({"mean": table.se, "age": table.age_se})
    millisecond_estimates = pd.DataFrame(baseline_estimates, ["mean", "age"], reaction_times.NAMES)
    millisecond_estimates.loc["mean", "intercept"] += np.log(1000)
    group = fit.group.set_index(["term", "parameter"])
    differences = (group.estimate - millisecond_estimates.stack()[group.index]) / standard_errors[
        group.index
    ]
    return differences.abs().max(skipna=False)


def build_fit_command(path: Path) -> list[str]:
    formula = f"{RT_FORMULA!r}, family='shifted-lognormal', **{OPTIONS}"
    return [sys.executable, "-c", f"import srkit; srkit.fit({str(path)!r}, {formula})"]


def create_hierarchical_job(path: Path) -> Job:
    subjects, table = reaction_times.read_subjects(path), pd.read_csv(path)
    return Job(
        lambda: fit_reaction_times(table),
        f"numba and SciPy, {BASELINE_ITERATIONS} iterations",
        lambda: list(itertools.islice(reaction_times.iterate_em(subjects), BASELINE_ITERATIONS))[
            -1
        ][0],
        target=20,
        compute_discrepancy=partial(
            compute_max_standardized_difference, path.with_name("published_group.csv")
        ),
        tolerance=1,
        memory_command=build_fit_command(path),
        max_rounds=3,
    )


def create_simulated_study_job(path: Path, count: int, directory: Path) -> Job:
    """Simulate `count` subjects from the fit, each on the sequence of a published subject."""
    fit = fit_reaction_times(pd.read_csv(path))
    studies = (fit.simulate(new_subjects=True, seed=seed) for seed in itertools.count())
    subjects = (rows for study in studies for _, rows in study.groupby("subject_id"))
    table = pd.concat(next(subjects).assign(subject_id=number) for number in range(count))
    table.to_parquet(directory / "many.parquet")
    return Job(
        lambda: fit_reaction_times(table),
        memory_command=build_fit_command(directory / "many.parquet"),
        max_rounds=3,
    )


def create_choices_job(directory: Path) -> Job:
    options = {"options": ["opt1_id", "opt2_id"], "subject": "sitting", "method": "ml", "seed": 1}
    fit = partial(srkit.fit, pd.read_csv(directory / "choices.csv"), **options)
    graph_formula = "sub_choice ~ sr(option, endpoint_id, count=current)"
    experience_formula = (
        "sub_choice ~ sr(option, endpoint_id, alpha=0.1, init=identity, bidirectional=true)"
    )
    return Job(
        lambda: (
            fit(graph_formula, graph=directory / "friendships.csv"),
            fit(experience_formula, experience=directory / "experience.csv"),
        )
    )


def create_recovery_job(path: Path) -> Job:
    """The target is the time of 120 fits."""
    table, times = pd.read_csv(path), []
    for _ in range(3):
        start_time, fit = time.perf_counter(), fit_reaction_times(table)
        times.append(time.perf_counter() - start_time)
    return Job(lambda: srkit.recover(fit, seed=1), target=120 * min(times), max_rounds=1)


def list_jobs(directory: Path) -> JobIterator:
    if not os.environ.get("SRKIT_DATA"):
        print("The fits are skipped, because SRKIT_DATA is not set", file=sys.stderr)
        return
    warnings.simplefilter("ignore", srkit.FitWarning)
    data_directory = Path(os.environ["SRKIT_DATA"]).resolve()
    reaction_times_path = data_directory / "graph-reaction-times/model_data.csv"
    yield "Hierarchical fit, 106 subjects", partial(create_hierarchical_job, reaction_times_path)
    for subject_count in 100, 1000:
        name = f"Hierarchical fit, {subject_count:,} simulated subjects"
        yield (
            name,
            partial(create_simulated_study_job, reaction_times_path, subject_count, directory),
        )
    yield (
        "Recovery of that fit of 106, 100 replicates",
        partial(create_recovery_job, reaction_times_path),
    )
    yield "576 fits of choices", partial(create_choices_job, data_directory / "social-navigation")
