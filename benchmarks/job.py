"""A benchmark job: an optimised baseline, and the srkit call that replaces it."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

BENCHMARK_DIRECTORY = Path(__file__).parent


def compute_max_relative_error(expected: Any, actual: Any) -> float:
    """Return the largest absolute difference, relative to the largest magnitude in `expected`."""
    return np.abs(np.asarray(expected) - np.asarray(actual)).max() / np.abs(expected).max()


def start_session(*command: object) -> Callable[[str], float]:
    """Start `command`, and return a function that sends it a line and parses the number it prints.

    The process stays alive, so that its startup time is excluded.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(list(map(str, command)), **pipes)

    def evaluate(line: str) -> float:
        print(line, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return evaluate


@dataclass
class Job:
    run_srkit: Callable[[], object]
    baseline_name: str = ""
    baseline: Callable[[], object] | None = None
    target: float | None = None
    """The minimum speed-up or, with no baseline, the maximum time in seconds."""
    compute_discrepancy: Callable[[Any, Any], float] = compute_max_relative_error
    """The discrepancy between the results of the baseline and of srkit."""
    tolerance: float = 1e-10
    memory_command: list[str] | None = None
    """A command that runs only the srkit call, to measure its peak memory."""
    max_rounds: int = 1000


JobIterator = Iterator[tuple[str, Callable[[], Job]]]
"""Each job's name, and a function that creates the job."""
