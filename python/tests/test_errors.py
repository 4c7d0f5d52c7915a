"""Invalid input gives a clear error, and existing files are preserved."""

import multiprocessing
import os
import resource
import signal
import subprocess
import threading
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import srkit

FILES = {
    "walk.csv": "subject,node\n1,a\n1,b\n1,a\n",
    "empty.csv": "",
    "header.csv": "from,to\n",
    "negative.csv": "from,to,weight\na,b,1\nb,c,-2\n",
    "two-weights.csv": "from,to,weight\na,b,1\nb,a,2\n",
    "wordy.csv": "from,to,weight\na,b,1\nb,c,heavy\n",
    "gap.csv": "subject,node\n1,a\n,b\n",
    "ragged.txt": "#..\n#.\n",
    "rewards.csv": "state,reward\n1,1\n35,1\n",
    "out.csv": "the old table",
    "out.png": "the old figure",
}
ERROR_CASES = [
    ("learn walk.csv --state node --gamma 1.5", 2, "`--gamma` must be from 0 to 1, not 1.5"),
    ("learn walk.csv --state node --alpha 0", 2, "`--alpha` must be above 0 and at most 1, not 0"),
    ("learn walk.csv --state node --gamma 0.5 --horizon 2", 2, "not both"),
    ("learn walk.csv --state node --lambda 0.5 --bidirectional", 2, "needs `--lambda` 0"),
    ("learn walk.csv --state node --count nxt", 2, 'did you mean "next"?'),
    ("learn walk.csv", 2, "name one with `--state`"),
    ("learn walk.csv --state nod", 1, 'walk.csv: there is no column "nod"; did you mean "node"?'),
    ("learn walk.csv --state node --states a,c", 1, 'row 3, column "node": there is no state "b"'),
    ("learn gap.csv --by subject", 1, 'gap.csv, row 3, column "subject": the cell is missing'),
    ("learn empty.csv", 1, "empty.csv: the file is empty"),
    ("learn header.csv", 1, "no rows below the header"),
    ("learn absent.csv", 1, "absent.csv: No such file"),
    ("learn out.csv", 1, "no rows"),
    ("solve negative.csv", 1, 'negative.csv, row 3, column "weight": the weight -2 is negative'),
    ("solve two-weights.csv", 1, "`--directed`"),
    ("solve wordy.csv", 1, 'row 3, column "weight": "heavy" is not a'),
    ("solve ragged.txt", 1, "ragged.txt: line 2"),
    ("solve karat", 1, 'did you mean "karate"?'),
    ("solve karate --reward rewards.csv", 1, 'rewards.csv, row 3: there is no state "35"'),
    ("solve ring:900000", 1, "`--rows`"),
    ("learn walk.csv --state node --reward-alpha 0.5", 2, "needs a column of `--reward`"),
    ("learn walk.csv --state node --rows a --columns b", 2, "only one of"),
    ("solve ragged.txt --weight w", 2, "apply only to an edge list"),
    ("run t-maze --runs 0", 2, "`--runs` must be from 1 to 100,000,000, not 0"),
    ("transfer t-maze --agent q_learning --known-weights", 2, "q-learning has no weights"),
    # This would take hours if the computation preceded the validation.
    ("transfer t-maze --steps 1000000000 --kind curve", 2, 'did you mean "curves"?'),
]


@pytest.fixture
def input_files():
    for name, content in FILES.items():
        Path(name).write_text(content)
    yield
    assert {path.name: path.read_text() for path in Path().iterdir()} == FILES


@pytest.mark.usefixtures("input_files")
@pytest.mark.parametrize(
    ("command_line", "exit_code", "message"), ERROR_CASES, ids=[case[0] for case in ERROR_CASES]
)
def test_cli_error_names_the_cause_and_preserves_existing_output(
    command, command_line, exit_code, message
):
    process = command.run(command_line, "-o", "out.csv", "--plot", "out.png")
    assert message in process.stderr
    assert process.returncode == exit_code


def test_npz_output_for_a_table_is_rejected_before_running(command):
    process = command.run("run four-rooms --steps 1000000000000 --runs 1 -o runs.npz", timeout=60)
    assert (process.returncode, "only a table" in process.stderr) == (2, True)


@pytest.mark.usefixtures("input_files")
def test_output_never_replaces_an_input(command):
    process = command.run("learn walk.csv --state node -o", Path("walk.csv").resolve())
    assert (process.returncode, "would replace an input" in process.stderr) == (2, True)


def test_continuous_state_column_is_rejected_before_allocation(command):
    Path("out.csv").write_text("old")
    np.savetxt("rt.csv", np.arange(200_000) / 7, header="rt", comments="")
    process = command.run("learn rt.csv -o out.csv")
    assert "200,000 states would take 320.0 GB" in process.stderr
    assert 'is the column "rt" continuous?' in process.stderr
    assert (process.returncode, Path("out.csv").read_text()) == (1, "old")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: srkit.learn([0, 1], lambda_=2), ValueError, "`lambda_` must be from 0 to 1"),
        (lambda: srkit.learn([0, 1], gamma=np.nan), ValueError, "not NaN"),
        (lambda: srkit.learn([0, 1], gamma=[]), ValueError, "one or more numbers"),
        (lambda: srkit.learn([0, 1], threads=0), ValueError, "`threads` must be from 1"),
        (lambda: srkit.learn([0, 1], init=np.eye(3)), ValueError, "`init`"),
        (lambda: srkit.learn([0, 1], directed=True), ValueError, "only to a `graph`"),
        (lambda: srkit.solve(nx.path_graph(3), directed=True), ValueError, "contradicts"),
        (
            lambda: srkit.analyze("fields", srkit.solve("ring:3", count="next"), count="current"),
            ValueError,
            "already learned or solved",
        ),
        (lambda: srkit.solve(nx.DiGraph([(1, 2)]), directed=False), ValueError, "contradicts"),
        (lambda: srkit.learn([]), ValueError, "no transition"),
        (lambda: srkit.learn(5), ValueError, "this int is not"),
        (lambda: srkit.learn([{}, {}]), ValueError, "a dict cannot be a state"),
        (lambda: srkit.learn({"from": [1], "to": [1, 2]}), ValueError, "has 2 rows"),
        (lambda: srkit.learn("absent.csv"), FileNotFoundError, "absent.csv"),
        (lambda: srkit.learn(np.arange(200_000)), MemoryError, "continuous"),
        (
            lambda: srkit.learn(
                {"s": np.arange(10**5) % 999, "a": np.arange(10**5)}, state="s", action="a"
            ),
            MemoryError,
            '999 states and 100,000 actions .* is the column "a" continuous',
        ),
        (lambda: srkit.solve(np.ones((2, 3))), ValueError, "must be square"),
        (lambda: srkit.solve(np.array([[0, np.nan], [1, 0]])), ValueError, r"entry \[0, 1\]"),
        (lambda: srkit.solve("karate").values([1, 2]), ValueError, "2 rewards given for 34"),
        (lambda: srkit.solve("karate", gamma=1 - 1e-14).matrix, ValueError, "rounding"),
        (lambda: srkit.solve("karate").save("absent/sr.csv"), OSError, "absent/sr.csv"),
        (lambda: srkit.walk("karate", steps=-1), ValueError, "`steps` must be"),
        (lambda: srkit.Learner(["home"]).step("home", "hom"), ValueError, "did you mean"),
    ],
)
def test_python_raises_builtin_exception_types(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_divergence_is_an_error():
    walk = srkit.walk("karate", steps=5000, seed=1)
    with pytest.raises(ValueError, match="diverged with accumulating traces"):
        srkit.learn(walk, alpha=0.5, gamma=0.99, lambda_=1, trace="accumulating")


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("first_command", "second_command"),
    [
        ("solve ring:3 -o out.csv", "solve karate -o out.csv"),
        ("solve ring:3 -o out.npz", "solve grid:9x9 -o out.npz"),
        ("solve ring:3 -o out.parquet", "solve grid:9x9 -o out.parquet"),
        ("solve ring:3 -o out.csv --plot out.png", "solve ring:4 -o out.csv --plot out.png"),
        ("run t-maze --episodes 2 -o out/", "run t-maze --episodes 3 -o out/"),
        ("fit data.csv y~1 -o out/", "fit data.csv y~x -o out/"),
    ],
)
def test_write_failure_preserves_existing_output(command, first_command, second_command):
    def cap_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, 5_000))

    Path("data.csv").write_text("x,y\n1,2\n2,5\n3,5\n4,9\n")
    command(first_command)
    original_files = read_all_files()
    process = command.run(second_command, preexec_fn=cap_file_size)
    assert (process.returncode, "File too large" in process.stderr) == (1, True)
    assert read_all_files() == original_files


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT])
def test_signal_during_write_preserves_existing_output(command, stop_signal):
    Path("out.csv").write_text("old")
    command_line = [*command.argv, "solve", "grid:70x70", "-o", "out.csv"]
    with subprocess.Popen(command_line, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        time.sleep(0.3)
        process.send_signal(stop_signal)
    assert (process.returncode, read_all_files()) == (-stop_signal, {Path("out.csv"): b"old"})


@pytest.mark.parametrize(
    "command_line",
    [
        "learn wide.csv --state s",
        "learn wide.csv --state s --by k",
        "learn wide.csv --state k --gamma 0:1:0.00001 --alpha 0.01:1:0.01",
        "solve ring:60000000 --rows 1",
        "solve grid:160x160 --plot sr.png",
        "walk karate --steps 400000000",
        "fit wide.csv y~sr(s)",
        "recover wide.csv y~1 --subject k --parameters intercept=0,sigma=1 --sizes 99999",
        "run four-rooms --episodes 3000000 --log",
        "features wide.csv --position y --basis place:9000 --method lstd",
        "roam --duration 6e6",
        "transfer t-maze --tasks 1000000",
        "analyze spectrum grid:300x300 --components 3000",
    ],
)
def test_job_above_the_memory_limit_is_rejected(command, command_line):
    row_indices = np.arange(40_000)
    np.savetxt(
        "wide.csv",
        np.c_[row_indices, row_indices % 99, row_indices / 7],
        delimiter=",",
        header="s,k,y",
        comments="",
    )
    process = command.run(
        f"{command_line} --threads 2",
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
    )
    assert (process.returncode, " of memory, and " in process.stderr) == (1, True), process.stderr


def test_broken_pipe_exits_successfully(command):
    command_line = [*command.argv, "solve", "grid:20x20"]
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"error" not in process.stderr.read()
    assert process.returncode == 0


def test_sigint_interrupts_a_long_call():
    # A background job starts with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer thread also verifies that the GIL is released.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        srkit.learn(np.arange(10_000_000) % 20, alpha="0.001:1:0.001", lambda_="0.01:1:0.01")


def solve_first_entry(gamma):
    return srkit.solve("grid:20x20", gamma=gamma).matrix[0, 0]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_creates_a_new_thread_pool():
    expected = [solve_first_entry(0.5), solve_first_entry(0.9)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(solve_first_entry, [0.5, 0.9]).get(60) == expected
