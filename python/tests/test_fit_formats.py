"""The stored formats of fits and recoveries: their keys, and files that commit b467440 saved."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference_models

import srkit

FIXTURES = Path(__file__).parent / "data/b467440"
ADDED_GROUP_COLUMNS = ["lower", "upper", "natural_lower", "natural_upper", "rhat", "ess"]
COEFFICIENT_KEYS = (
    "parameter term estimate se p natural variance interval natural_interval rhat ess"
)
FORMULA_ARGUMENTS = (
    "design.csv y~x --subject id --parameters x=2,intercept=0,sigma=1 --spread x=0.5,intercept=1"
)


def collect_keys(value, path="", keys=None):
    """Return a mapping from the path of each JSON object to its keys, joined by spaces."""
    keys = {} if keys is None else keys
    if isinstance(value, dict):
        keys[path] = " ".join(dict.fromkeys([*keys.get(path, "").split(), *value]))
        for key, child in value.items():
            collect_keys(child, f"{path}/{key}", keys)
    elif isinstance(value, list):
        for child in value:
            collect_keys(child, path, keys)
    return keys


def read_journal(directory):
    lines = Path(directory, "recovery.jsonl").read_text().splitlines()
    return [json.loads(command_line) for command_line in lines]


@pytest.fixture(scope="module")
def fit():
    table = reference_models.simulate_study(subjects=4, rows=40)
    return srkit.fit(
        table,
        "rt ~ sr(node, goal) + x",
        subject="id",
        graph=reference_models.RING,
        method="hierarchical",
    )


def test_fit_keys_match_the_snapshot(fit):
    fit.save("fit")
    content = json.loads(Path("fit/fit.json").read_text())
    assert (content["format_version"], content["revision"]) == (3, "2")
    assert collect_keys(content) == {
        "": "kind format_version srkit_version revision estimates source study input",
        "/input": "notes files original_rows spellings",
        "/estimates": "method seed converged starts iterations max_iterations warnings group"
        " centred_variances subjects critical_warning_count group_sds prior priors sampler",
        "/estimates/group": COEFFICIENT_KEYS,
        "/estimates/subjects": "status nll log_evidence natural unidentified divergent_weights"
        " objective intervals",
        "/study": "formula options parts knowledge table",
        "/study/options": "family subject score score_first episode options lapse group states"
        " categories",
        "/study/knowledge": "graph",
        "/study/knowledge/graph": "states edges",
        "/study/table": "labels numbers",
        "/study/table/labels": "name levels codes",
        "/study/table/numbers": "name cells",
    }


def test_posterior_keys_match_the_snapshot(fit):
    fit.model.fit(chains=1, warmup=10, draws=10, seed=1).save("fit")
    keys = collect_keys(json.loads(Path("fit/fit.json").read_text()))
    assert keys["/estimates/group_sds"] == COEFFICIENT_KEYS
    assert keys["/estimates/sampler"] == "chains warmup transitions thinning divergences prior_only"


def test_recovery_keys_match_the_snapshot(fit):
    srkit.recover(fit, test="sr", sizes=[4], replicates=1, seed=1, folder="recovery")
    header, *outcomes = read_journal("recovery")
    assert header["format_version"] == 2
    assert collect_keys(header) == {
        "": "kind format_version srkit_version fingerprint layout",
        "/layout": "seed models subjects test has_observed_history sampler warnings",
        "/layout/models": "name method parameters terms size",
        "/layout/models/parameters": "name scale",
        "/layout/subjects": "labels",
        "/layout/subjects/labels": "name levels codes",
        "/layout/test": "name statistic",
    }
    assert collect_keys(outcomes) == {
        "": "job scores recovered failure",
        "/job": "model size replicate",
        "/scores": "fitted converged cost criterion",
        "/recovered": "group subjects individuals",
        "/recovered/group": "truth estimate se p interval",
        "/recovered/individuals": "truths estimates correlation partial_correlation",
    }


@pytest.mark.parametrize("name", ["fit", "choice_fit", "value_fit", "model_revision/fit"])
def test_format_1_fit_keeps_its_tables_and_likelihood(name):
    srkit.load(FIXTURES / name).save("saved_again")
    for fit in srkit.load(FIXTURES / name), srkit.load("saved_again"):
        for table in "group", "subjects", "trials":
            expected = pd.read_csv(FIXTURES / name / f"{table}.csv")
            actual = getattr(fit, table)
            if table == "group":
                actual = actual.drop(columns=ADDED_GROUP_COLUMNS)
            pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-9)
        log_likelihoods = fit.model.log_likelihood(fit.subjects)
        np.testing.assert_allclose(-log_likelihoods, fit.subjects.nll, rtol=1e-7)


def assert_same_replicates(directory, expected_directory):
    actual, expected = (
        srkit.load(path).to_frame("replicates") for path in (directory, expected_directory)
    )
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-6)


def test_unfinished_format_1_recovery_resumes_with_its_original_estimator(command):
    shutil.copytree(FIXTURES / "recovery_unfinished", "recovery")
    stderr = command("recover --replicates 6 -o recovery", FIXTURES / "fit").stderr
    assert "kept 3 data sets" in stderr
    assert "saved in format 1" in stderr
    assert read_journal("recovery")[:4] == read_journal(FIXTURES / "recovery")[:4]
    assert_same_replicates("recovery", FIXTURES / "recovery")


@pytest.mark.parametrize(
    ("name", "arguments"), [("recovery", "fit"), ("formula_recovery", FORMULA_ARGUMENTS)]
)
def test_format_1_recovery_of_a_changed_model_resumes(command, name, arguments):
    shutil.copytree(FIXTURES / "model_revision", ".", dirs_exist_ok=True)
    journal = Path(name, "recovery.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    assert "kept 1 data set" in command(f"recover {arguments} --replicates 3 -o {name}").stderr
    assert_same_replicates(name, FIXTURES / "model_revision" / name)


def test_format_1_journal_rejects_replicates_of_the_current_estimator(command):
    shutil.copytree(FIXTURES / "model_revision", ".", dirs_exist_ok=True)
    command(f"recover {FORMULA_ARGUMENTS} --method hierarchical --replicates 4 --seed 1 -o current")
    with pytest.raises(ValueError, match="holds a recovery of something else"):
        srkit.load("current").save("formula_recovery")


def test_journal_of_another_version_opens_but_does_not_resume(fit):
    srkit.recover(fit, replicates=1, seed=1, folder="recovery")
    header, outcome = read_journal("recovery")
    content = f"{json.dumps(header | {'srkit_version': '0.0.7'})}\n{json.dumps(outcome)}\n{{"
    Path("recovery/recovery.jsonl").write_text(content)
    with pytest.raises(ValueError, match=r"version 0\.0\.7 started this recovery"):
        srkit.recover(fit, replicates=2, folder="recovery")
    assert Path("recovery/recovery.jsonl").read_text() == content
    assert srkit.load("recovery").seed == 1


def test_recovery_inherits_the_iteration_limit_of_a_saved_fit(fit):
    fit.model.fit(method="hierarchical", iterations=1).save("fit")
    assert "2 of 2 fits did not converge" in srkit.recover("fit", replicates=2, seed=1).warnings[0]
    overridden_recovery = srkit.recover("fit", replicates=2, seed=1, iterations=300)
    assert not any("did not converge" in warning for warning in overridden_recovery.warnings)
