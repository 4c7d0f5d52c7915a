"""srkit replaces or removes only the files that it wrote."""

import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from reference_sr import assert_close, learn_td_sr

import srkit

FIXTURES = Path(__file__).parent / "data/b467440"
TRAIN = "train dqn t-maze --pixels 8 --hidden 8 --explore 50 --steps 0 --updates 5"
COMMANDS = {
    "fit": "fit data.csv y~x",
    "run": "run t-maze --episodes 2 --runs 1",
    "recover": "recover data.csv y~x --parameters intercept=0,x=1,sigma=1 --replicates 3 --seed 1",
    "reproduce": "reproduce dayan1993 --runs 2",
    "train": TRAIN,
}


@pytest.fixture(autouse=True)
def _write_data(_change_to_tmp_path):
    Path("data.csv").write_text("x,z,y\n1,0,2\n2,1,5\n3,1,5\n4,0,9\n")


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).glob("[!.]*")}


@pytest.mark.parametrize(
    ("subcommand", "name"),
    [
        ("fit", "fit.json"),
        ("fit", "report.html"),
        ("run", "run.json"),
        ("recover", "recovery.jsonl"),
        ("recover", "parameters.csv"),
        ("reproduce", "claims.csv"),
        ("reproduce", "curves.pdf"),
        ("train", "model.safetensors"),
        ("train", "checkpoint.safetensors"),
    ],
)
def test_foreign_file_is_not_replaced(command, subcommand, name):
    Path("out").mkdir()
    Path("out", name).write_text("{}\n")
    assert command.run(COMMANDS[subcommand], "-o", "out").returncode != 0
    assert read_files("out") == {name: b"{}\n"}


@pytest.mark.parametrize("subcommand", COMMANDS)
def test_result_replaces_its_previous_files_and_writes_a_manifest(command, subcommand):
    for _ in range(2):
        command(COMMANDS[subcommand], "-o", "out")
    manifest = json.loads(Path("out/srkit-manifest.json").read_text())
    assert list(manifest) == ["kind", "format_version", "srkit_version", "files"]
    assert list(manifest["files"][0]) == ["result", "name", "crc32"]
    unlisted_files = read_files("out").keys() - {entry["name"] for entry in manifest["files"]}
    assert unlisted_files <= {"srkit-manifest.json", "recovery.jsonl"}


def test_only_unmodified_manifest_files_are_removed(command):
    command(COMMANDS["run"], "--log", "-o", "out")
    command(COMMANDS["run"], "-o", "out")
    assert not Path("out/steps.csv").exists()
    Path("out/steps.csv").write_text("mine")
    command(COMMANDS["run"], "-o", "out")
    assert "steps.csv" in command.run(COMMANDS["run"], "--log", "-o", "out").stderr
    Path("out/episodes.csv").write_text("edited")
    assert "episodes.csv" in command.run(COMMANDS["run"], "-o", "out").stderr
    assert [read_files("out")[name] for name in ("steps.csv", "episodes.csv")] == [
        b"mine",
        b"edited",
    ]


def test_resumed_recovery_preserves_fit_files(command):
    command("fit data.csv y~x -o x/")
    command("fit data.csv y~1 -o null/")
    command("recover x --null null --replicates 2 --seed 1 -o out/")
    command("fit data.csv y~x -o out/")
    fit_files = read_files("x").keys() - {"srkit-manifest.json", "fit.json", "report.html"}
    command("recover x --null null --replicates 3 --seed 1 -o out/")
    assert all(read_files("out")[name] == read_files("x")[name] for name in fit_files)


def test_released_output_is_replaced_but_user_files_are_preserved(command):
    shutil.copytree(FIXTURES / "run", "run")
    Path("run/successor.csv").write_text("mine\n")
    assert "successor.csv" in command.run(COMMANDS["run"], "-o", "run").stderr
    command(COMMANDS["run"], "--agent", "q-learning", "--log", "-o", "run")
    assert Path("run/successor.csv").read_text() == "mine\n"
    assert set(pd.read_csv("run/steps.csv").agent) == {"q-learning"}
    for subcommand, name in {"fit": "fit", "train": "network", "reproduce": "reproduction"}.items():
        command(COMMANDS[subcommand], "-o", shutil.copytree(FIXTURES / name, name))


def test_concurrent_fits_never_mix_their_files():
    fits = [srkit.fit("data.csv", f"y ~ {term}") for term in "xz"]
    for _ in range(15):
        with ThreadPoolExecutor(2) as executor:
            list(executor.map(lambda fit: fit.save("out"), fits))
        term = srkit.load("out").model.formula[-1]
        assert term in pd.read_csv("out/subjects.csv")
        assert term in set(pd.read_csv("out/group.csv").parameter)


def test_input_data_of_a_fit_is_never_replaced(command, tmp_path):
    command("fit data.csv y~x -o results/full/")
    assert str(tmp_path) not in Path("results/full/fit.json").read_text()
    shutil.copytree(FIXTURES / "fit", "released")
    shutil.copy(FIXTURES / "trials.csv", ".")
    for command_line in "simulate full -o ../data.csv", "simulate ../released -o ../trials.csv":
        process = command.run(command_line, cwd="results")
        assert (process.returncode, "would replace an input" in process.stderr) == (2, True)


def test_released_srs_open_and_their_schema_is_unchanged():
    sweep, trials = srkit.load(FIXTURES / "learned.npz"), pd.read_csv(FIXTURES / "trials.csv")
    blocks = [rows.node - 1 for _, rows in trials[trials.id == 2].groupby("block")]
    assert_close(sweep.where(id=2, gamma=0.5)[0].matrix, learn_td_sr(blocks, 15, gamma=0.5))
    for name in "learned.npz", "solved.npz":
        srkit.load(FIXTURES / name).save("copy.npz")
        released_metadata, copied_metadata = (
            zipfile.Path(path, "srkit.json") for path in (FIXTURES / name, "copy.npz")
        )
        expected = json.loads(released_metadata.read_bytes()) | {"srkit_version": srkit.__version__}
        assert json.loads(copied_metadata.read_bytes()) == expected
