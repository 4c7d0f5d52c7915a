"""The stored formats of features, networks and checkpoints: their keys, and files of version 1."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close

import srkit

FIXTURES = Path(__file__).parent / "data/b467440"
SMALL_OPTIONS = "--batch 4 --explore 200 --steps 100 --pretraining 20 --max-steps 50"
SETTINGS_KEYS = (
    "method features hidden gamma policy explore steps max_steps epsilon pretraining updates"
    " rounds batch alpha weights_only seed target_interval"
)


def read_header(path):
    """Return the JSON description and the array names of a safetensors file."""
    content = Path(path).read_bytes()
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return json.loads(header.pop("__metadata__")["srkit"]), set(header)


def read_description(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("srkit.json"))


def assert_keys(value, expected):
    assert set(value) == set(expected.split())


def test_feature_keys_match_the_snapshot():
    srkit.features(srkit.roam(duration=5, seed=1), basis="place:3").save("positions.npz")
    content = read_description("positions.npz")
    assert content["format_version"] == 2
    assert_keys(
        content,
        "kind format_version srkit_version summary settings features contexts columns at space",
    )
    assert_keys(
        content["settings"],
        "method count alpha reward_alpha gamma tau lambda penalty trace starts_as_identity",
    )
    assert_keys(content["space"]["positions"], "axes basis arena visited")
    assert_keys(content["space"]["positions"]["arena"], "extent shape is_floor")
    assert_keys(content["space"]["positions"]["basis"], "place")
    srkit.features([0, 1, 0], features=np.eye(2)).save("states.npz")
    assert_keys(read_description("states.npz")["space"]["states"], "states terminal")


def test_version_1_features_load_without_loss():
    original_description = read_description(FIXTURES / "features.npz")
    loaded_features = srkit.load(FIXTURES / "features.npz")
    assert_close(loaded_features.psi(), np.load(FIXTURES / "features.npz")["fields"])
    loaded_features.save("copy.npz")
    original_description["settings"]["penalty"] = None
    copied_description = read_description("copy.npz")
    assert copied_description == {
        **original_description,
        "format_version": 2,
        "srkit_version": copied_description["srkit_version"],
    }


def test_network_and_checkpoint_keys_match_the_snapshot():
    gymnasium = pytest.importorskip("gymnasium")

    class InterruptedEnvironment(gymnasium.Wrapper):
        def step(self, action):
            if Path("model/checkpoint.safetensors").exists():
                raise InterruptedError
            return self.env.step(action)

    with pytest.raises(InterruptedError):
        srkit.train("dqn", InterruptedEnvironment(gymnasium.make("CartPole-v1")), "model", seed=1)
    header, arrays = read_header("model/checkpoint.safetensors")
    assert_keys(header, "kind format_version srkit_version description")
    assert header["format_version"] == 2
    model, progress = header["description"]
    assert_keys(model, "settings senses task metrics notes")
    assert_keys(model["settings"], SETTINGS_KEYS)
    assert_keys(model["senses"], "layout actions grammar tasks states")
    assert_keys(model["senses"]["layout"], "shape is_bytes")
    assert_keys(model["metrics"][0], "stage steps updates reward loss spread rank")
    assert_keys(model["notes"], "summary view pixels terminal fingerprint score environment")
    assert_keys(
        progress, "spells steps pretrained updates settled is_adjusted tasks tallies action_masks"
    )
    assert_keys(
        {name.split(".")[0] for name in arrays},
        "input encoder head adam frames transitions next_masks",
    )


def test_version_1_network_loads_without_loss():
    srkit.load(FIXTURES / "network").save("copy")
    (original_header, original_arrays), (copied_header, copied_arrays) = (
        read_header(directory / "model.safetensors")
        for directory in (FIXTURES / "network", Path("copy"))
    )
    original_header["description"]["settings"]["target_interval"] = 50
    assert (copied_header["description"], copied_arrays) == (
        original_header["description"],
        original_arrays,
    )
    assert Path("copy/metrics.csv").read_text() == (FIXTURES / "network/metrics.csv").read_text()


@pytest.mark.parametrize(
    ("checkpoint", "finished", "options"),
    [
        (
            "training_unfinished",
            "network",
            "--pixels 8 --features 8 --hidden 8 --updates 10000 --rounds 2 --gamma 0.8 --seed 1",
        ),
        # Version 1 took 4,000 updates by default, at any gamma.
        ("training_with_init_unfinished", "network_with_init", "--init first --gamma 0.99"),
    ],
)
def test_version_1_checkpoint_resumes_with_its_schedule(command, checkpoint, finished, options):
    shutil.copytree(FIXTURES / checkpoint, "model")
    shutil.copytree(FIXTURES / "network", "first")
    assert (
        "resuming from update"
        in command(f"train dsr t-maze {SMALL_OPTIONS} {options} -o model").stderr
    )
    actual, expected = (
        pd.read_csv(path / "metrics.csv") for path in (Path("model"), FIXTURES / finished)
    )
    assert actual[["stage", "updates"]].equals(expected[["stage", "updates"]])
    # Rounding differs between processors, and training amplifies it.
    assert np.nanmedian(np.abs(actual.loss / expected.loss - 1)) < 0.05
