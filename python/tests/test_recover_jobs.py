"""Replicates are identical on every executor, and are persisted in the journal."""

import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import srkit

JOURNAL = Path("recovery/recovery.jsonl")
REPLICATES = 24


@pytest.fixture(scope="module")
def fit(project):
    trials = pd.read_csv(project / "examples/reaction_times.csv").query("id <= 12")
    return srkit.fit(
        trials,
        "rt ~ sr(node)",
        family="lognormal",
        subject="id",
        group="age",
        method="hierarchical",
    )


@pytest.fixture(scope="module")
def local_recovery(fit):
    return srkit.recover(fit, replicates=REPLICATES, seed=1)


def assert_same_recovery(recovery, other):
    assert recovery.kinds == other.kinds
    for kind in recovery.kinds:
        pd.testing.assert_frame_equal(
            recovery.to_frame(kind), other.to_frame(kind), check_exact=True
        )


def count_finished_replicates():
    return JOURNAL.read_bytes().count(b"\n") - 1 if JOURNAL.exists() else 0


def wait_for_replicates(count):
    deadline = time.monotonic() + 120
    while count_finished_replicates() < count:
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_recovery_is_independent_of_threads_and_executor(fit, local_recovery):
    options = {"replicates": REPLICATES, "seed": 1}
    assert_same_recovery(srkit.recover(fit, threads=1, **options), local_recovery)
    with ThreadPoolExecutor(3) as executor:
        assert_same_recovery(srkit.recover(fit, executor=executor, **options), local_recovery)


def test_null_test_and_power_run_in_a_process_pool(fit):
    options = {"test": "sr", "sizes": [5], "replicates": 3, "seed": 1}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert_same_recovery(
            srkit.recover(fit, executor=executor, **options), srkit.recover(fit, **options)
        )


def test_dask_recovery_survives_a_killed_worker(fit, local_recovery):
    options = {"replicates": REPLICATES, "seed": 1}
    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "."}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, **cluster_options
        ) as cluster,
        Client(cluster) as client,
    ):
        workers = list(client.run(os.getpid).values())
        assert len({*workers, os.getpid()}) == 3
        assert_same_recovery(srkit.recover(fit, executor=client, **options), local_recovery)

        counts_at_kill = []

        def kill_worker():
            wait_for_replicates(2)
            os.kill(workers[0], signal.SIGKILL)
            counts_at_kill.append(count_finished_replicates())

        kill_thread = threading.Thread(target=kill_worker)
        kill_thread.start()
        assert_same_recovery(
            srkit.recover(fit, executor=client, folder="recovery", **options), local_recovery
        )
        kill_thread.join()
        assert counts_at_kill[0] < REPLICATES - 2
        assert workers[0] not in client.run(os.getpid).values()


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGTERM])
def test_killed_command_resumes_from_its_journal(command, fit, local_recovery, stop_signal):
    fit.save("full")
    command_line = f"recover full --replicates {REPLICATES} -o recovery"
    with subprocess.Popen(
        [*command.argv, *command_line.split(), "--seed=1", "--threads=1"]
    ) as process:
        wait_for_replicates(2)
        assert "another recovery is running here" in capture_resume_error(fit)
        process.send_signal(stop_signal)
    finished_count = count_finished_replicates()
    assert 2 <= finished_count < REPLICATES
    assert len(srkit.load("recovery").to_frame("replicates").replicate.unique()) == finished_count
    with JOURNAL.open("ab") as journal:
        journal.write(b'{"job":{"model":0,"si')

    assert f"kept {finished_count} data sets from an earlier run" in command(command_line).stderr
    assert count_finished_replicates() == REPLICATES
    assert_same_recovery(srkit.load("recovery"), local_recovery)
    saved_table = pd.read_csv("recovery/parameters.csv")
    pd.testing.assert_frame_equal(saved_table, local_recovery.to_frame(), check_exact=True)


def capture_resume_error(fit, **options):
    with pytest.raises(ValueError, match="recovery") as raised:
        srkit.recover(fit, folder="recovery", **options)
    return str(raised.value)


def test_journal_accepts_more_replicates_but_not_other_settings(fit, local_recovery):
    srkit.recover(fit, replicates=3, seed=1, folder="recovery")
    original_journal = JOURNAL.read_bytes()
    assert "with the seed 1" in capture_resume_error(fit, seed=2)
    assert "with other options" in capture_resume_error(fit, parameters={"sr": 0})
    assert "with other options" in capture_resume_error(fit, method="ml")
    with pytest.raises(ValueError, match="of something else"):
        srkit.recover(fit, replicates=1, seed=2).save("recovery")
    assert JOURNAL.read_bytes() == original_journal
    assert_same_recovery(
        srkit.recover({"renamed": fit}, replicates=REPLICATES, folder="recovery"), local_recovery
    )
    assert (
        srkit.recover(fit, replicates=2, folder="recovery").to_frame("replicates").replicate.max()
        == 2
    )
    assert pd.read_csv("recovery/replicates.csv").replicate.max() == REPLICATES


def test_executor_failure_preserves_finished_replicates(fit, local_recovery):
    class FailingExecutor(ThreadPoolExecutor):
        submit_count = 0

        def submit(self, function, *arguments):
            self.submit_count += 1
            return super().submit(
                self.raise_connection_error if self.submit_count == 4 else function, *arguments
            )

        def raise_connection_error(self, *_):
            wait_for_replicates(3)
            raise ConnectionError("the cluster is gone")

    options = {"replicates": REPLICATES, "seed": 1, "folder": "recovery"}
    with FailingExecutor(1) as executor, pytest.raises(ConnectionError, match="is gone"):
        srkit.recover(fit, executor=executor, **options)
    recovery = srkit.recover(fit, **options)
    assert "kept 3 data sets" in recovery.summary
    assert_same_recovery(recovery, local_recovery)


def test_recovery_is_saved_pickled_and_drawn(local_recovery):
    local_recovery.save("saved")
    assert_same_recovery(srkit.load("saved"), local_recovery)
    assert_same_recovery(pickle.loads(pickle.dumps(local_recovery)), local_recovery)
    assert Path("saved/parameters.png").read_bytes().startswith(b"\x89PNG")
    correlation = local_recovery.to_frame().correlation[0]
    assert f"Recovered, mean r = {correlation:.2f}".replace("-", "−") in local_recovery.plot().svg


def test_plotting_a_test_without_null_replicates_is_an_error(fit):
    srkit.recover(fit, test="sr", sizes=[4], replicates=1, seed=1, folder="test")
    journal = Path("test/recovery.jsonl")
    header, *outcomes = journal.read_text().splitlines(keepends=True)
    error_count = 0
    for outcome in outcomes:
        journal.write_text(header + outcome)
        try:
            srkit.load("test").plot(kind="test")
        except ValueError as error:
            error_count += "anything to draw" in str(error)
    assert error_count > 0


def test_format_1_recovery_loads(project):
    Path("old").mkdir()
    shutil.copy(project / "python/tests/data/recovery_format_1.jsonl", "old/recovery.jsonl")
    recovery = srkit.load("old")
    assert recovery.to_frame("parameters").set_index("parameter").truth["sr"].tolist() == -2
    assert all(len(recovery.to_frame(kind)) for kind in recovery.kinds)
    assert len(recovery.kinds) == 7


def test_cli_accepts_a_formula_and_rejects_an_invalid_kind_before_running(command):
    pd.DataFrame({"x": range(9)}).to_csv("design.csv", index=False)
    command_line = (
        "recover design.csv y~x --parameters x=2,intercept=0,sigma=1 --seed 1 --replicates"
    )
    expected = srkit.recover(
        "design.csv", "y~x", parameters={"x": 2, "intercept": 0, "sigma": 1}, seed=1, replicates=5
    )
    pd.testing.assert_frame_equal(
        command.read_table(command_line, 5), expected.to_frame(), check_dtype=False
    )
    process = command.run(command_line, 10**6, "--kind=power", "-o", "recovery")
    assert (process.returncode, count_finished_replicates()) == (2, 0)
    assert "`--kind` power needs one model, and `--sizes`" in process.stderr
