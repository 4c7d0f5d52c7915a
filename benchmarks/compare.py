"""Time srkit against compiled baselines, and print the table. Run it with `benchmarks/run`."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import agent_jobs
import deep_jobs
import feature_jobs
import fit_jobs
import r_jobs
import successor_jobs
from job import BENCHMARK_DIRECTORY, Job

# A child's peak RSS starts from its parent's, so the measuring parent must be a small process.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_seconds(call: Callable[[], object]) -> float:
    """Return the mean time of `call`, repeated for at least 20 ms."""
    start_time, call_count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start_time) < 0.02 or not call_count:
        call()
        call_count += 1
    return elapsed / call_count


def measure_interleaved(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    """Return the median time of each of `calls`, alternating between them for `rounds` rounds."""
    times = []
    for call in calls * rounds:
        # The previous call's threads spin before they sleep.
        time.sleep(0.15)
        times.append(measure_seconds(call))
    return [statistics.median(times[index :: len(calls)]) for index in range(len(calls))]


def measure_peak_memory(process: list[str], directory: Path | None = None) -> str:
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *process]
    peak_memory = int(
        subprocess.run(command, check=True, capture_output=True, cwd=directory).stdout
    )
    return f"{peak_memory / (1e6 if sys.platform == 'darwin' else 1e6 / 1024):,.0f} MB"


def format_duration(seconds: float) -> str:
    unit, scale = next(
        pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]
    )
    return f"{seconds / scale:.3g} {unit}"


def measure_job(name: str, job: Job, rounds: int) -> list[str]:
    """Return the table columns from `baseline` to `met`."""
    if job.baseline is None:
        (srkit_seconds,) = measure_interleaved([job.run_srkit], rounds)
        if job.target is None:
            return ["", "", format_duration(srkit_seconds), "", "", ""]
        status = "yes" if srkit_seconds < job.target else "no"
        target = f"under {format_duration(job.target)}"
        return ["", "", format_duration(srkit_seconds), "", target, status]
    difference = job.compute_discrepancy(job.baseline(), job.run_srkit())
    if not difference <= job.tolerance:
        sys.exit(f"{name}: the results differ by {difference:.2g}, which is over {job.tolerance}")
    baseline_seconds, srkit_seconds = measure_interleaved([job.baseline, job.run_srkit], rounds)
    ratios = [f"{baseline_seconds / srkit_seconds:.3g}×", f"{job.target:.2g}×"]
    status = "yes" if baseline_seconds / srkit_seconds >= job.target else "no"
    durations = map(format_duration, (baseline_seconds, srkit_seconds))
    return [job.baseline_name, *durations, *ratios, status]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="run only the jobs whose name contains this text"
    )
    parser.add_argument("--scale", type=int, default=1, help="multiply the work by this factor")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--command", default=str(BENCHMARK_DIRECTORY.parent / "target/release/srkit")
    )
    options = parser.parse_args()

    print("| job | baseline | it took | srkit | speed-up | target | met | peak memory |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        jobs = [
            *successor_jobs.list_jobs(options.scale, options.command, Path(directory)),
            *feature_jobs.list_jobs(options.scale, options.command, Path(directory)),
            *fit_jobs.list_jobs(Path(directory)),
            *agent_jobs.list_jobs(options.scale),
            *deep_jobs.list_jobs(),
            *r_jobs.list_jobs(Path(directory)),
        ]
        for name, create_job in jobs:
            if options.only in name:
                job = create_job()
                columns = [name, *measure_job(name, job, min(options.rounds, job.max_rounds))]
                command = job.memory_command
                columns.append(measure_peak_memory(command, BENCHMARK_DIRECTORY) if command else "")
                print("|", " | ".join(columns), "|", flush=True)


if __name__ == "__main__":
    main()
