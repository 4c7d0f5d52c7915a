"""Time each command through the CLI, Python, R and Rust: `benchmarks/run --frontends`.

The CLI's time includes process startup, and reading and writing CSV. The other front ends start
from a table in memory, or from a fit's directory, and end with the main table in memory.
"""

import argparse
import contextlib
import json
import keyword
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import cases
import pandas as pd
from cases import Case
from compare import format_duration, measure_peak_memory, measure_seconds
from job import BENCHMARK_DIRECTORY, start_session

import srkit

RELEASE_DIRECTORY = BENCHMARK_DIRECTORY.parent / "target/release"
R_COMMANDS = {"learn", "solve", "walk", "fit", "compare", "recover", "run", "features", "analyze"}

Timer = Callable[[], float]


def list_positional_arguments(case: Case, source: Any) -> list[Any]:
    extra_arguments = [case.argument] if case.argument else []
    if case.command in ("analyze", "train"):
        return [*extra_arguments, source]
    return [source, *extra_arguments]


def is_file(source: Any) -> bool:
    return str(source).endswith(".csv")


def build_command_line(case: Case, source: Any) -> list[str]:
    argv = [str(RELEASE_DIRECTORY / "srkit"), case.command]
    argv += source if isinstance(source, list) else list_positional_arguments(case, source)
    for name, value in case.options.items():
        text = ",".join(value) if isinstance(value, list) else value
        argv.append(f"--{name}" if value is True else f"--{name}={text}")
    if case.command == "train":
        return [*argv, "--output", "trained"]
    if case.output and case.output.endswith(".png"):
        return [*argv, "--plot", case.output, "--output", "result.npz"]
    return [*argv, "--output", case.output] if case.output else argv


def create_cli_timer(case: Case, source: Any) -> Timer:
    redirections = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return partial(
        measure_seconds,
        lambda: subprocess.run(build_command_line(case, source), check=True, **redirections),
    )


def create_python_timer(case: Case, source: Any) -> Timer:
    arguments = list_positional_arguments(case, pd.read_csv(source) if is_file(source) else source)
    options = {name + "_" * keyword.iskeyword(name): value for name, value in case.options.items()}

    def call() -> object:
        result = getattr(srkit, case.command)(*arguments, **options)
        if case.output:
            return (result.plot if case.output.endswith(".png") else result.save)(case.output)
        if hasattr(result, "to_frame"):
            return result.to_frame()
        return getattr(result, {"fit": "group", "reproduce": "claims"}.get(case.command, "shape"))

    return partial(measure_seconds, call)


def format_r_value(value: Any) -> str:
    if isinstance(value, list):
        return f"c({', '.join(map(format_r_value, value))})"
    return "table" if is_file(value) else "TRUE" if value is True else json.dumps(value)


def create_r_timer(evaluate: Callable[[str], float], case: Case, source: Any) -> Timer:
    if is_file(source):
        evaluate(f"table <- read.csv({source!r}); 0")
    keywords = [f"{name} = {format_r_value(value)}" for name, value in case.options.items()]
    arguments = [*map(format_r_value, list_positional_arguments(case, source)), *keywords]
    call = f"sr_{case.command}({', '.join(arguments)})"
    if case.command == "simulate":
        call = f"simulate(sr_load({source!r}))"
    if case.output:
        writer_name = "plot" if case.output.endswith(".png") else "sr_save"
        call = f"{writer_name}({call}, file = {case.output!r})"
    return partial(evaluate, f"measure_seconds(\\() {call})")


def create_rust_timer(evaluate: Callable[[str], float], case: Case, source: Any) -> Timer:
    request = {"command": case.command, "argument": case.argument, "source": source}
    request |= {"options": case.options, "output": case.output}
    return partial(evaluate, json.dumps(request))


def format_best_time(timer: Timer | None, rounds: int) -> str:
    if timer is None:
        return ""
    first_seconds = timer()
    return format_duration(
        min([first_seconds, *(timer() for _ in range(rounds - 1 if first_seconds < 2 else 0))])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="run only the cases whose command or name contains this text"
    )
    parser.add_argument(
        "--scale", type=int, default=1, help="multiply the large inputs by this factor"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    print("| command | input | CLI | Python | R | Rust | CLI peak memory |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        rust_session = start_session(RELEASE_DIRECTORY / "examples/time")
        has_r = shutil.which("Rscript") is not None
        r_session = start_session("Rscript", BENCHMARK_DIRECTORY / "time.R") if has_r else None
        for case in (*cases.list_tiny_cases(), *cases.list_large_cases(options.scale)):
            if options.only not in f"{case.command} {case.name}":
                continue
            source = case.source() if callable(case.source) else case.source
            runs_in_r = has_r and case.command in R_COMMANDS | {"simulate"}
            timers = [
                create_cli_timer(case, source),
                create_python_timer(case, source),
                create_r_timer(r_session, case, source) if runs_in_r else None,
                create_rust_timer(rust_session, case, source),
            ]
            times = [format_best_time(timer, options.rounds) for timer in timers]
            memory = measure_peak_memory(build_command_line(case, source))
            print("|", " | ".join([case.command, case.name, *times, memory]), "|", flush=True)
        if r_session:
            # R prints an error on exit if its working directory was deleted.
            r_session("setwd(R.home()); 0")


if __name__ == "__main__":
    main()
