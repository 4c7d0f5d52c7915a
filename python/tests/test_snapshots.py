"""Pins the help texts, the Python and R signatures, and the seeded output of each command.

After an intended change, run `SRKIT_UPDATE_SNAPSHOTS=1 pytest python/tests/test_snapshots.py`, and
review the diff.
"""

import inspect
import io
import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import srkit

SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"
MAX_ROW_COUNT = 40
REACTION_TIME_MODEL = (
    'examples/reaction_times.csv "rt ~ sr(node) + recency(node)" --subject id --score correct'
)
FIT = f"fit {REACTION_TIME_MODEL} --family lognormal --method hierarchical --seed 1"
ONE_STEP_FIT = FIT.replace("sr(node)", "sr(node, gamma=0)")
ROAM = "roam --duration 60 --seed 1"
# Long training diverges between processors, since Adam amplifies differences in rounding.
TRAIN = (
    "train dqn t-maze --pixels 8 --features 8 --hidden 8 --explore 200 --steps 20 --updates 4"
    " --seed 1 -o network/"
)

# The last command line of each case prints the table that is pinned.
SEEDED_CASES = {
    "learn": ["learn examples/karate_walk.csv --lambda 0.5 --rows 1"],
    "solve": ["solve community --gamma 0.8 --rows 1,6"],
    "walk": ["walk karate --steps 30 --seed 1"],
    "fit": [FIT],
    "compare": [f"{FIT} -o full/", f"{ONE_STEP_FIT} -o one-step/", "compare full/ one-step/"],
    "simulate": [f"{FIT} -o full/", "simulate full/ --seed 1"],
    "recover": [f"{FIT} -o full/", "recover full/ --replicates 2 --seed 1"],
    "run": ["run t-maze --agent q-learning,sr-td,model-based --episodes 6 --runs 2 --seed 1"],
    "transfer": ["transfer object-rooms --collect --tasks 2 --steps 500 --runs 2 --seed 1"],
    "roam": [ROAM],
    "features": [
        f"{ROAM} -o path.csv",
        "features path.csv --time t --position x,y --basis place:16 --tau 1",
    ],
    "analyze": ["analyze subgoals four-rooms --kind doors"],
    "train": [TRAIN, "predict network/ t-maze"],
    "predict": ["predict data/b467440/network/ t-maze"],
    "reproduce": ["reproduce momennejad2017 --runs 2 --seed 1"],
}
COMMANDS = [*SEEDED_CASES, "completions"]


def read_snapshot(name, actual):
    """Return the snapshot called `name`, which in update mode is first replaced by `actual`."""
    path = SNAPSHOT_DIRECTORY / name
    if os.environ.get("SRKIT_UPDATE_SNAPSHOTS"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(actual, encoding="utf-8")
    return path.read_text(encoding="utf-8")


def format_signature(name, function):
    """Return one line for `name` and one for each parameter, without annotations."""
    lines = [name]
    for parameter in inspect.signature(function).parameters.values():
        suffix = " (keyword)" if parameter.kind is parameter.KEYWORD_ONLY else ""
        lines.append(f"    {parameter.replace(annotation=parameter.empty)}{suffix}")
    return lines


@pytest.mark.parametrize("name", ["srkit", *COMMANDS])
def test_help_matches_snapshot(command, name):
    actual = command("--help" if name == "srkit" else f"{name} --help").stdout
    assert actual == read_snapshot(f"help/{name}.txt", actual)


def test_every_command_has_a_snapshot(command):
    listing = command("--help").stdout.split("Commands:")[1].split("\n\n")[0]
    assert set(re.findall(r"^  (\w+)", listing, re.M)) == {*COMMANDS, "help"}


def test_python_signatures_match_snapshot():
    lines = []
    for name in srkit.__all__:
        item = getattr(srkit, name)
        if inspect.isfunction(item):
            lines += format_signature(name, item)
            continue
        for member_name, member in inspect.getmembers(item):
            if member_name == "__init__" and name in ("Agent", "Learner", "Model", "World"):
                lines += format_signature(name, member)
            elif member_name.startswith("_") or issubclass(item, Warning):
                continue
            elif inspect.isroutine(member) and callable(member):
                lines += format_signature(f"{name}.{member_name}()", member)
            else:
                lines.append(f"{name}.{member_name}")
    actual = "\n".join(lines) + "\n"
    assert actual == read_snapshot("python_signatures.txt", actual)


def test_r_signatures_match_snapshot(project):
    """Reads the usage sections of R's manual, which `R CMD check` holds equal to the code."""
    lines = []
    for page in sorted(project.glob("r/man/*.Rd")):
        for usage in re.findall(r"^\\usage\{\n(.*?)^\}", page.read_text("utf-8"), re.M | re.S):
            lines += usage.splitlines()
    actual = "\n".join(lines) + "\n"
    assert actual == read_snapshot("r_signatures.txt", actual)


@pytest.mark.parametrize("name", SEEDED_CASES)
def test_seeded_output_matches_snapshot(command, project, name):
    Path("examples").symlink_to(project / "examples")
    Path("data").symlink_to(project / "python/tests/data")
    for line in SEEDED_CASES[name]:
        output = command("", *shlex.split(line)).stdout
    actual = "".join(output.splitlines(keepends=True)[: MAX_ROW_COUNT + 1])
    expected = read_snapshot(f"output/{name}.csv", actual)
    # SIMD levels round differently, and iterative fits and f32 networks amplify that.
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(actual)), pd.read_csv(io.StringIO(expected)), rtol=1e-3, atol=1e-4
    )
