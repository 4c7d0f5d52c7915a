"""How columns become regressors, and which estimates are degenerate."""

import numpy as np
import pandas as pd
import pytest
import reference_models
import statsmodels.api as sm
import statsmodels.formula.api as smf
from reference_models import OPTIONS
from scipy import stats

import srkit


def has_warning(fit, text):
    return any(text in warning for warning in fit.warnings)


@pytest.fixture
def table():
    table = reference_models.simulate_study(subjects=6, rows=80)
    return table.assign(cued=table.kind == "b", zero=0.0, one=1.0)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("rt ~ x:cued", ["intercept", "x:cued=false", "x:cued=true"]),
        ("rt ~ 0 + cued", ["cued=false", "cued=true"]),
        ("rt ~ cued + x + x:cued", ["intercept", "cued", "x", "x:cued"]),
    ],
)
def test_boolean_is_a_two_level_category(table, formula, names):
    weights = srkit.fit(table, formula).group[1:]
    assert weights.parameter.tolist() == names
    np.testing.assert_allclose(weights.estimate, smf.ols(formula, table).fit().params)


def test_numeric_text_is_a_category_unless_converted():
    x = ["1", "1.0", "1.1", "1.10", "2", "3"]
    table = pd.DataFrame({"x": 3 * x, "y": np.random.default_rng(1).normal(size=18)})
    slope = np.polyfit(table.x.astype(float), table.y, 1)[0]
    assert srkit.fit(table, "y ~ numeric(x)").subjects.x[0] == pytest.approx(slope)
    assert "x=1.10" in srkit.Model(table, "y ~ x").parameters
    assert srkit.Model(table, "y ~ C(x, ref=1.10)").parameters[2:] == [
        f"x={level}" for level in x if level != "1.10"
    ]
    subjects = srkit.fit(table, "y ~ 1", subject="x", method="ml").subjects
    assert subjects.x.tolist() == x
    np.testing.assert_allclose(subjects.intercept, table.groupby("x").y.mean()[x])


def test_numeric_option_labels_are_categories():
    counts = {1: 10, 2: 40, 7: 20}
    choices = np.repeat(list(counts), list(counts.values()))
    table = pd.DataFrame({"left": 1, "middle": 2, "right": 7, "choice": choices})
    subject = srkit.fit(table, "choice ~ option", options=OPTIONS).subjects.iloc[0]
    assert [subject["option=2"], subject["option=7"]] == pytest.approx(np.log([4, 2]))
    with pytest.raises(
        ValueError, match=r'"0\.1" could be a label or a magnitude.*numeric\(option'
    ):
        srkit.Model(table / 10, "choice ~ option", options=OPTIONS)


def test_rows_with_one_option_are_reported():
    table = {"a": [1, 1, 1, 1, 1], "b": [2, 2, 2, None, 2], "y": [1, 2, 2, 1, None]}
    methods = srkit.fit(pd.DataFrame(table), "y ~ option", options=["a", "b"]).methods
    assert "left out 1 without a response and 1 with only one option" in methods


@pytest.mark.parametrize("method", ["hierarchical", "ml"])
@pytest.mark.parametrize(
    ("redundant", "reason"),
    [
        ("recency(node, alpha=0.2):zero", '"recency:zero" was left out, because it is 0'),
        ("recency(node, alpha=0.2):one", 'it is exactly collinear with "recency"'),
        ("sr(node):zero", '"sr:zero" was left out, because it is 0'),
    ],
)
def test_redundant_product_with_a_learned_term_is_omitted(table, method, redundant, reason):
    formula, options = "rt ~ recency(node, alpha=0.2)", {"subject": "id", "method": method}
    fit = srkit.fit(table, f"{formula} + {redundant}", **options)
    assert has_warning(fit, reason)
    pd.testing.assert_frame_equal(fit.group, srkit.fit(table, formula, **options).group)


def test_learned_term_that_is_identically_zero_is_omitted(table):
    table["y"] = reference_models.sample_choices(
        np.random.default_rng(1), table, 0 * table[OPTIONS].to_numpy()
    )
    table["row"], options = (
        table.index,
        {"options": OPTIONS, "subject": "id", "method": "hierarchical"},
    )
    fit = srkit.fit(table, "y ~ repeat(row) + numeric(option)", **options)
    assert fit.model.parameters == ["option"]
    assert has_warning(fit, '"repeat" was left out, because it is 0 on every scored row')
    with pytest.raises(ValueError, match=r'no term to fit; "repeat" was left out'):
        srkit.fit(table, "y ~ repeat(row)", **options)


@pytest.mark.parametrize("seed", range(3))
def test_divergent_weight_is_marked_and_omitted_from_the_group_mean(seed):
    """As alpha approaches 0, the term's variation is proportional to alpha."""
    table = reference_models.simulate_study(seed, subjects=20, rows=100)
    table["rt"] = np.random.default_rng(seed).normal(size=len(table))
    fit = srkit.fit(table, "rt ~ sr(node) + x", subject="id", method="ml", seed=1)
    subjects, means = fit.subjects, fit.group.set_index("parameter").estimate
    is_divergent = subjects["sr.alpha"] < 1e-5
    assert is_divergent.any()
    assert (subjects.status[is_divergent] == "bound").all()
    assert has_warning(fit, "grow without limit")
    assert abs(means["sr"]) < subjects.sr[~is_divergent].abs().max()
    assert means["x"] == pytest.approx(subjects.x.mean())


def test_zero_held_out_likelihood_keeps_the_subject_in_every_model(command):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"id": np.repeat([1, 2], 60), "y": 5 + rng.lognormal(0, 0.8, 120)})
    table.loc[0, "y"] = 1
    fits = {
        family: srkit.fit(table, "y ~ 1", family=family, subject="id", method="ml", seed=1)
        for family in ("lognormal", "shifted-lognormal")
    }
    expected = 0
    for _, responses in table.groupby("id").y:
        for row, response in responses.items():
            log_responses = np.log(responses.drop(row))
            expected += stats.lognorm.logpdf(
                response, log_responses.std(ddof=0), 0, np.exp(log_responses.mean())
            )
    for name, fit in fits.items():
        fit.save(name)
    comparison = srkit.compare(fits, folds=60)
    assert comparison.held_out.tolist() == pytest.approx([expected, -np.inf])
    assert comparison.held_out_subjects.tolist() == [2, 2]
    stderr = command("compare lognormal shifted-lognormal --folds 60").stderr
    assert "shifted-lognormal gives zero likelihood to held-out rows of 1 subject" in stderr


def test_separated_training_fold_lowers_the_held_out_likelihood():
    x = np.linspace(-1, 1, 20)
    table = pd.DataFrame({"x": x, "y": (x > 0) & (x < 1)})
    fits = [srkit.fit(table, formula, family="bernoulli") for formula in ("y ~ 1", "y ~ x")]
    expected = 9 * np.log(8 / 19) + 11 * np.log(10 / 19)
    held_out = srkit.compare(fits, folds=20).held_out
    assert held_out[0] == pytest.approx(expected)
    assert held_out[1] < expected - 100


def simulate_items(subject_count, row_count, level_count=40):
    rng, total_row_count = np.random.default_rng(2), subject_count * row_count
    table = pd.DataFrame(
        {"id": np.repeat(range(subject_count), row_count), "x": rng.normal(size=total_row_count)}
    )
    table["item"], table["block"] = (
        rng.integers(level_count, size=total_row_count),
        rng.integers(10, size=total_row_count),
    )
    item_effects = rng.normal(0, 0.4, (subject_count, level_count))[table.id, table.item]
    return table.assign(
        y=np.exp(item_effects + 0.3 * table.x + rng.normal(0, 0.4, total_row_count))
    )


def test_many_levels_agree_with_statsmodels():
    table = simulate_items(1, 1500)
    table["is_high"] = (table.y > table.groupby("item").y.transform("quantile", 0.7)).astype(int)
    terms = "C(block) + C(item) + x"
    gamma = sm.families.Gamma(sm.families.links.Log())
    for family, response, reference in (
        ("normal", "y", smf.ols(f"y ~ {terms}", table).fit()),
        ("gamma", "y", smf.glm(f"y ~ {terms}", table, family=gamma).fit(tol=1e-13)),
        ("bernoulli", "is_high", smf.logit(f"is_high ~ {terms}", table).fit(disp=False)),
    ):
        weights = srkit.fit(table, f"{response} ~ {terms}", family=family).group.tail(50)
        np.testing.assert_allclose(weights.estimate, reference.params, atol=1e-6)
        if family != "gamma":
            np.testing.assert_allclose(weights.se, reference.bse, rtol=1e-5)


def test_hierarchical_evidence_with_many_levels_matches_a_dense_laplace_approximation():
    table = simulate_items(5, 400).assign(is_high=lambda rows: rows.y > 1)
    fit = srkit.fit(
        table,
        "is_high ~ C(item)",
        family="bernoulli",
        subject="id",
        iterations=3,
        method="hierarchical",
    )
    means, variances, expected = fit.group.estimate.to_numpy(), fit.group.variance.to_numpy(), 0
    for subject, rows in table.groupby("id"):
        design = np.column_stack([np.ones(len(rows)), np.eye(40)[rows.item, 1:]])
        mode = fit.subjects.loc[subject, fit.model.parameters].to_numpy(float)
        probabilities = stats.logistic.cdf(design @ mode)
        precision = design.T * probabilities * (1 - probabilities) @ design + np.diag(1 / variances)
        gradient = design.T @ (rows.is_high - probabilities) - (mode - means) / variances
        assert gradient @ np.linalg.solve(precision, gradient) < 1e-4
        expected += stats.bernoulli.logpmf(rows.is_high, probabilities).sum()
        expected += stats.norm.logpdf(mode, means, np.sqrt(variances)).sum()
        expected -= np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
    assert srkit.compare({"a": fit, "b": fit}).log_evidence[0] == pytest.approx(expected)
