"""The origin of a numeric covariate changes only the weights that are reported at its zero."""

import numpy as np
import pandas as pd
import pytest
import reference_models
import statsmodels.formula.api as smf
from reference_models import OPTIONS
from scipy import special, stats

import srkit

FAMILIES = ["normal", "lognormal", "shifted-lognormal", "gamma", "bernoulli", "choice"]
LEARNER = "recency(node, alpha=0.3)"


def simulate_trials(family, seed, subject_count=8, row_count=120):
    """Return trials in which the weights of x, z and kind vary by subject."""
    rng, tables = np.random.default_rng(seed), []
    for subject in range(subject_count):
        table = reference_models.simulate_design(rng, row_count).assign(
            id=subject, age=rng.uniform(8, 25)
        )
        table["z"], table["cued"] = rng.normal(size=row_count), rng.random(row_count) < 0.5
        weights = rng.normal(0.2, 0.2, 4)
        predictor = weights @ [np.ones(row_count), table.x, table.z, table.kind == "b"]
        if family == "choice":
            table["y"] = reference_models.sample_choices(
                rng, table, table[OPTIONS].to_numpy() * predictor[:, None]
            )
        elif family == "bernoulli":
            table["y"] = rng.random(row_count) < special.expit(predictor)
        else:
            table["y"] = 1 + np.exp(predictor + rng.normal(0, 0.4, row_count))
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def assert_shift_invariant(table, formula, offset, slope_names, **options):
    """`slope_names` maps each weight that is reported at x = 0 to its interaction with x."""
    original_fit, shifted_fit = (
        srkit.fit(table.assign(x=table.x + constant), formula, subject="id", seed=1, **options)
        for constant in (0, offset)
    )
    is_invariant = ~original_fit.group.parameter.isin(slope_names)
    pd.testing.assert_frame_equal(
        shifted_fit.group[is_invariant], original_fit.group[is_invariant], rtol=1e-4, atol=1e-7
    )
    expected = original_fit.subjects.copy()
    for name, slope in slope_names.items():
        expected[name] -= offset * expected[slope]
    pd.testing.assert_frame_equal(shifted_fit.subjects, expected, rtol=1e-4, atol=1e-6)
    assert srkit.compare({"a": original_fit, "b": shifted_fit}).difference.max() < 1e-5


@pytest.mark.parametrize("method", ["hierarchical", "ml", "pooled"])
@pytest.mark.parametrize("family", FAMILIES)
def test_offset_changes_no_slope_p_value_or_evidence(family, method):
    seed = FAMILIES.index(family)
    table, offset = simulate_trials(family, seed), np.random.default_rng(seed).uniform(10, 3000)
    options = {"family": family, "method": method, "group": "age"}
    if family == "choice":
        formula, slope_names = "y ~ numeric(option) * x", {"option": "option:x"}
        options["options"] = OPTIONS
    else:
        formula, slope_names = "y ~ x * z + kind", {"intercept": "x", "z": "x:z"}
    assert_shift_invariant(table, formula, offset, slope_names, **options)


@pytest.mark.parametrize(
    ("formula", "slope_names"),
    [
        ("y ~ x * kind", {"intercept": "x", "kind=b": "x:kind=b"}),
        ("y ~ x * cued", {"intercept": "x", "cued": "x:cued"}),
        ("y ~ 0 + kind + x", {"kind=a": "x", "kind=b": "x"}),
        ("y ~ 0 + kind + x:kind", {"kind=a": "x:kind=a", "kind=b": "x:kind=b"}),
        ("y ~ z + z:x", {"z": "z:x"}),
        (f"y ~ {LEARNER} * x", {"intercept": "x", "recency": "recency:x"}),
        (
            "y ~ x * z * kind",
            {"intercept": "x", "z": "x:z", "kind=b": "x:kind=b", "z:kind=b": "x:z:kind=b"},
        ),
    ],
)
def test_offset_invariance_holds_in_interactions(formula, slope_names):
    table = simulate_trials("normal", 10)
    assert_shift_invariant(table, formula, -1e4, slope_names, method="hierarchical")


@pytest.mark.parametrize("category", ["kind", "cued"])
def test_slopes_nested_in_a_category_are_offset_invariant(category):
    table = simulate_trials("normal", 11)
    original_fit, shifted_fit = (
        srkit.fit(
            table.assign(x=table.x + offset),
            f"y ~ {category} + x:{category}",
            subject="id",
            method="hierarchical",
        )
        for offset in (0, 500)
    )
    pd.testing.assert_frame_equal(shifted_fit.group.tail(2), original_fit.group.tail(2), rtol=1e-6)
    np.testing.assert_allclose(
        shifted_fit.trials.prediction, original_fit.trials.prediction, rtol=1e-6
    )


@pytest.mark.parametrize("formula", ["y ~ 0 + x", "y ~ x:z", "y ~ x:kind"])
def test_origin_is_kept_where_the_model_depends_on_it(formula):
    table = simulate_trials("normal", 12).assign(x=lambda rows: rows.x + 5)
    fit = srkit.fit(table, formula, subject="id", method="hierarchical")
    np.testing.assert_allclose(-fit.model.log_likelihood(fit.subjects), fit.subjects.nll)
    assert "grand means" not in fit.methods


def test_one_subject_keeps_standard_errors_far_from_the_origin():
    table = simulate_trials("normal", 13, subject_count=1)
    expected = smf.ols("y ~ x + z", table).fit()
    group = srkit.fit(table.assign(x=table.x + 1.7e9), "y ~ x + z").group.set_index("parameter")
    np.testing.assert_allclose(group.se[["x", "z"]], expected.bse[["x", "z"]], rtol=1e-5)


def test_raw_intercept_agrees_with_a_mixed_model_of_the_centred_covariate():
    table = reference_models.simulate_study(subjects=40).assign(y=lambda rows: 10 * np.log(rows.rt))
    table["x"] -= table.x.mean()
    mixed_model = smf.mixedlm(
        "y ~ x", table, groups="id", re_formula="1", vc_formula={"x": "0 + x"}
    )
    mixed_model, contrast = mixed_model.fit(reml=False, method="powell"), np.array([1, -20])
    expected_se = np.sqrt(contrast @ mixed_model.cov_params().iloc[:2, :2] @ contrast * 40 / 39)
    fit = srkit.fit(table.assign(x=table.x + 20), "y ~ x", subject="id", method="hierarchical")
    intercept = fit.group.set_index("parameter").loc["intercept"]
    assert intercept.estimate == pytest.approx(
        contrast @ mixed_model.fe_params, abs=0.1 * expected_se
    )
    assert intercept.se == pytest.approx(expected_se, rel=0.02)
    expected_variance = mixed_model.cov_re.iloc[0, 0] + 400 * mixed_model.vcomp[0]
    assert intercept.variance == pytest.approx(expected_variance, rel=0.05)


def test_null_slope_far_from_the_origin_has_the_p_value_of_a_t_test():
    rng = np.random.default_rng(14)
    x = rng.normal(50, 2, 60)
    for _ in range(5):
        slopes = rng.normal(0, 0.03, (25, 1))
        y = rng.normal(6, 0.2, (25, 1)) + slopes * (x - x.mean()) + rng.normal(0, 0.2, (25, 60))
        table = {"id": np.repeat(range(25), 60), "x": np.tile(x, 25), "y": y.ravel()}
        expected = stats.ttest_1samp(np.polyfit(x, y.T, 1)[0], 0).pvalue
        p_value = srkit.fit(table, "y ~ x", subject="id", method="hierarchical").group.p.iloc[-1]
        assert p_value == pytest.approx(expected, abs=0.05)


@pytest.fixture(scope="module")
def shifted_fits():
    table = simulate_trials("bernoulli", 15)
    return [
        srkit.fit(
            table.assign(x=table.x + offset),
            "y ~ x",
            family="bernoulli",
            subject="id",
            method="hierarchical",
        )
        for offset in (0, 700)
    ]


def test_new_subjects_and_cross_validation_are_offset_invariant(shifted_fits):
    original_fit, shifted_fit = shifted_fits
    shifted_fit.save("shifted")
    simulated_table = srkit.load("shifted").simulate(new_subjects=True, seed=1)
    assert simulated_table.y.equals(original_fit.simulate(new_subjects=True, seed=1).y)
    comparison = srkit.compare({"original": original_fit, "shifted": shifted_fit}, folds=4)
    assert comparison.held_out_difference.abs().max() < 1e-6


@pytest.mark.parametrize(
    "overrides", [{}, {"parameters": {"x": 0}}, {"spread": {"x": 0.5, "intercept": 0.1}}]
)
def test_recovery_of_a_slope_is_offset_invariant(shifted_fits, overrides):
    original_recovery, shifted_recovery = (
        srkit.recover(fit, replicates=3, seed=1, **overrides).to_frame().query("parameter == 'x'")
        for fit in shifted_fits
    )
    pd.testing.assert_frame_equal(shifted_recovery, original_recovery, rtol=1e-5)


def test_specified_intercept_refers_to_the_uncentred_origin(shifted_fits):
    overrides = {"intercept": -70, "x": 0.1}
    recovery = srkit.recover(shifted_fits[1], parameters=overrides, replicates=1, seed=1)
    assert recovery.to_frame().set_index("parameter").truth.to_dict() == pytest.approx(overrides)
