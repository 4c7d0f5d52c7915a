"""`fix`, `tie` and `reset`, against equivalent models that have none."""

import re

import numpy as np
import pandas as pd
import pytest
from reference_models import OPTIONS, simulate_design

import srkit

FORMULA = "y ~ sr(node) + recency(node) + x"
TRUTH = {"sr.alpha": 0.3, "sr.gamma": 0.5, "recency.alpha": 0.3, "sigma": 0.2}
TRUTH |= {"sr": -2, "recency": 1, "intercept": 5, "x": 1}
SHORT_CHAINS = {"chains": 2, "warmup": 60, "draws": 60}
METHODS = ["ml", "pooled", "map", "hierarchical", "bayes"]


@pytest.fixture(scope="module")
def trials():
    rng = np.random.default_rng(0)
    table = pd.concat([simulate_design(rng, 140).assign(id=index) for index in range(5)])
    table = table.assign(y=1.0, z=rng.normal(size=len(table))).reset_index(drop=True)
    table["choice"] = table.left.where(rng.random(len(table)) < 0.5, table.middle)
    return srkit.Model(table, FORMULA, subject="id", score_first=True).simulate(TRUTH, seed=1)


def fit_model(table, formula, method, **options):
    options |= SHORT_CHAINS if method == "bayes" else {}
    return srkit.fit(table, formula, subject="id", method=method, seed=1, **options)


def get_means(fit):
    return fit.group.query("term == 'mean'").set_index("parameter").natural


@pytest.mark.filterwarnings("ignore::srkit.FitWarning")
@pytest.mark.parametrize("method", METHODS)
def test_fixed_and_tied_weights_equal_an_offset_and_a_summed_column(trials, method):
    options = {"fix": {"x": 0.5, "recency.alpha": 0.3}, "tie": {"z": "goal"}}
    actual = fit_model(trials, "y ~ 0 + recency(node) + x + goal + z", method, **options)
    table = trials.assign(y=trials.y - 0.5 * trials.x, goal=trials.goal + trials.z)
    expected = fit_model(table, "y ~ 0 + recency(node, alpha=0.3) + goal", method)
    assert actual.model.parameters == expected.model.parameters
    assert get_means(actual).to_numpy() == pytest.approx(get_means(expected).to_numpy(), rel=1e-4)


@pytest.mark.filterwarnings("ignore::srkit.FitWarning")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fix", [{"sr": -2}, {"sigma": 0.2, "sr.gamma": 0.5}])
def test_every_estimator_recovers_a_tied_rate(trials, method, fix):
    fit = fit_model(trials, FORMULA, method, fix=fix, tie={"recency.alpha": "sr.alpha"})
    assert set(fit.model.parameters) == set(TRUTH) - {"recency.alpha", *fix}
    assert get_means(fit)["sr.alpha"] == pytest.approx(0.3, abs=0.1)


@pytest.mark.filterwarnings("ignore::srkit.FitWarning")
@pytest.mark.parametrize("method", METHODS)
def test_fit_save_and_recover_work_with_only_fixed_weights(trials, method):
    options = {"options": OPTIONS, "fix": {"recency": 4}}
    model = srkit.Model(trials, "choice ~ recency(option)", subject="id", **options)
    table = model.simulate({"recency.alpha": 0.5}, seed=1)
    fit = fit_model(table, "choice ~ recency(option)", method, **options)
    assert get_means(fit).to_dict() == pytest.approx({"recency.alpha": 0.5}, abs=0.15)
    fit.save("fit")
    loaded_fit = srkit.load("fit")
    assert loaded_fit.trials.prediction.equals(fit.trials.prediction)
    assert "constrained by recency = 4" in loaded_fit.methods
    recovery = srkit.recover(loaded_fit, replicates=2, seed=1)
    assert set(recovery.to_frame().parameter) == {"recency.alpha"}


@pytest.mark.filterwarnings("ignore::srkit.FitWarning")
def test_the_intercepts_prior_follows_the_offset_of_a_boolean_response(trials):
    table = trials.assign(correct=trials.y > trials.y.median())
    options = {"family": "bernoulli", "fix": {"x": 1}}
    expected = get_means(fit_model(table, "correct ~ x", "bayes", **options)).intercept - 100
    fit = fit_model(table.assign(x=table.x + 100), "correct ~ x", "bayes", **options)
    assert get_means(fit).intercept == pytest.approx(expected, abs=0.2)


def test_a_sum_of_tied_regressors_is_omitted_if_it_is_collinear(trials):
    table = trials.assign(w=trials.x + trials.z)
    with pytest.warns(srkit.FitWarning, match="exactly collinear"):
        fit = srkit.fit(table, "y ~ x + z + w", tie={"z": "x"})
    assert fit.model.parameters == ["sigma", "intercept", "x"]


@pytest.mark.filterwarnings("ignore::srkit.FitWarning")
def test_recover_rejects_a_fixed_shift_and_a_tied_test_term(trials):
    table = trials.assign(y=np.exp(trials.y))
    fit = fit_model(table, "y ~ x", "ml", family="shifted-lognormal", fix={"shift": 0.5})
    with pytest.raises(ValueError, match="a fixed shift is a fraction of the smallest response"):
        srkit.recover(fit, replicates=1)
    with pytest.raises(ValueError, match='"sr" cannot be tested'):
        srkit.recover(fit_model(trials, FORMULA, "ml", tie={"recency": "sr"}), test="sr")


def test_the_command_line_takes_names_with_commas_and_equals_signs(trials, command):
    trials.to_csv("trials.csv", index=False)
    formula = "y ~ poly(x, 2) + z:C(kind) + goal"
    options = ["--fix", "poly(x, 2)2=0,goal=1", "--tie", "z:kind=a = z:kind=b"]
    group = command.read_table("fit trials.csv", formula, *options)
    assert list(group.parameter) == ["sigma", "intercept", "poly(x, 2)1", "z:kind=b"]
    process = command.run("fit trials.csv", formula, "--tie", "z:kind=a=z:kind=b")
    assert process.returncode == 2
    assert "a space on each side" in process.stderr


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ sr(node, lambda=free) + recency(node)", {}),
        ("choice ~ sr(option) + repeat(option)", {"options": OPTIONS}),
        ("choice ~ mf_value(node, x, gamma=0) + sr_value(node, x, gamma=0)", {"options": OPTIONS}),
    ],
)
def test_a_reset_equals_a_new_subject(trials, formula, options):
    options = options | {"states": range(6)}
    model = srkit.Model(trials, formula, subject="id", reset="block", **options)
    separate_model = srkit.Model(trials, formula, subject=["id", "block"], **options)
    values = dict(zip(model.parameters, np.linspace(0.2, 0.8, len(model.parameters)), strict=True))
    expected = separate_model.log_likelihood(values).reshape(5, 2).sum(1)
    assert model.log_likelihood(values) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tie": {"sr": "x", "x": "recency", "recency": "sr"}}, "cycle: sr = x = recency = sr"),
        ({"tie": {"sr.alpha": "sigma"}}, "different ranges: one is from 0 to 1, and the other"),
        ({"tie": {"sr.alpha": "sr.lambda"}}, '"sr.lambda" is fixed at 0, so it is not estimated'),
        ({"tie": {"sr.alpha": "recency.alpa"}}, 'did you mean "recency.alpha"'),
        ({"tie": {"sr": "x"}, "fix": {"sr": 1}}, '"sr" is given two values'),
        ({"tie": {"sr": 1}}, "must be a dict from names to names"),
        ({"fix": {"sr.gama": 0.5}}, 'did you mean "sr.gamma"'),
        ({"fix": {"sr.gamma": 1}}, '"sr.gamma" must be at least 0 and below 1, not 1'),
        ({"fix": {"sr.alpha": 0}}, "alpha must be above 0"),
        ({"fix": {"sigma": -1}}, '"sigma" must be above 0, not -1'),
        ({"fix": {"x": np.inf}}, '"x" must be a finite number'),
        ({"fix": TRUTH}, "leaves no parameter to estimate"),
        ({"reset": "sesion"}, 'no column "sesion"'),
    ],
)
def test_invalid_constraints_name_their_cause(trials, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        srkit.Model(trials, FORMULA, **options)


def test_a_constraint_cannot_contradict_the_formula(trials):
    with pytest.raises(ValueError, match=re.escape('"sr.gamma" is already fixed at 0.5')):
        srkit.Model(trials, "y ~ sr(node, gamma=0.5)", fix={"sr.gamma": 0.9})
