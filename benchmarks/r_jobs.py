"""The R package against the Python package. It must be installed, with `Rscript` on the path."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fit_jobs
import numpy as np
import pandas as pd
from job import BENCHMARK_DIRECTORY, Job, JobIterator, start_session

import srkit


def start_r_session(setup_code: str) -> Callable[[str], float]:
    evaluate = start_session("Rscript", BENCHMARK_DIRECTORY / "time.R")
    evaluate(f"{setup_code}; 0")
    return evaluate


def create_learn_job(states: int, label: str, directory: Path) -> Job:
    steps = srkit.walk(f"ring:{states}", steps=1_000_000, seed=1).to_frame().map(label.format)
    steps.to_csv(directory / "steps.csv", index=False)
    table = pd.read_csv(directory / "steps.csv")
    evaluate = start_r_session(f"steps <- read.csv({str(directory / 'steps.csv')!r})")
    return Job(
        lambda: evaluate("sr_learn(steps)$successor_value[[2]]"),
        "srkit in Python",
        lambda: srkit.learn(table).to_frame().successor_value[1],
        target=1 / 1.5,
    )


def create_fit_job(path: Path) -> Job:
    table, evaluate = pd.read_csv(path), start_r_session(f"trials <- read.csv({str(path)!r})")
    options = 'subject = "subject_id", score = "isValid", score_first = TRUE, group = "age"'
    options += ', method = "hierarchical"'
    call = f'sr_fit(trials, "{fit_jobs.RT_FORMULA}", "shifted-lognormal", {options})'
    return Job(
        lambda: evaluate(f"{call}$group$estimate[[1]]"),
        "srkit in Python",
        lambda: np.float64(fit_jobs.fit_reaction_times(table).group.estimate[0]),
        target=1 / 1.5,
        max_rounds=5,
    )


def list_jobs(directory: Path) -> JobIterator:
    if not shutil.which("Rscript"):
        print("R is skipped, because Rscript is not on the path", file=sys.stderr)
        return
    for state_count, label in (34, "{}"), (34, "s{}"), (400, "{}"), (2500, "{}"):
        name = f"R: a table of 1,000,000 steps, {state_count:,} states{', text' * (label != '{}')}"
        yield name, partial(create_learn_job, state_count, label, directory)
    if published := os.environ.get("SRKIT_DATA"):
        path = Path(published).resolve() / "graph-reaction-times/model_data.csv"
        yield "R: hierarchical fit, 106 subjects", partial(create_fit_job, path)
