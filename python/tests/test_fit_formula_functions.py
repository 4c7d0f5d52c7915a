"""The functions of a formula that do not learn, against columns that NumPy computes."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

import srkit

CHOICE_OPTIONS = {"options": ["left", "right"]}


@pytest.fixture
def trials():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (90, 4)), columns=["x", "z", "left_value", "rt"])
    return table.assign(
        right_value=rng.normal(size=90),
        left=rng.choice(["a", "b"], 90),
        right=rng.choice(["c", "d"], 90),
        previous=rng.choice(["a", "b", "c", "unseen", None], 90),
        choice=lambda rows: rows.left.where(rng.random(90) < 0.5, rows.right),
        id=np.arange(90) // 30,
    )


def compute_orthonormal_polynomials(x, degree):
    q, r = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return (q * np.sign(np.diag(r)))[:, 1:]


@pytest.mark.parametrize(
    ("term", "names", "compute_columns"),
    [
        ("I(x ^ 2)", ["I(x^2)"], lambda x, z: x**2),
        ("I(-(x + 1)/z*2)", ["I(-(x+1)/z*2)"], lambda x, z: -(x + 1) / z * 2),
        ("I(x >= 2, name=high)", ["high"], lambda x, z: x >= 2),
        ("log(x + 1e-1)", ["log(x+1e-1)"], lambda x, z: np.log(x + 0.1)),
        ("sqrt(x)", ["sqrt(x)"], lambda x, z: np.sqrt(x)),
        ("scale(x)", ["scale(x)"], lambda x, z: (x - x.mean()) / x.std(ddof=1)),
        (
            "poly(x, 3)",
            ["poly(x, 3)1", "poly(x, 3)2", "poly(x, 3)3"],
            lambda x, z: compute_orthonormal_polynomials(x, 3),
        ),
        (
            "poly(log(x), degree=2, raw=TRUE)",
            ["poly(log(x), 2)1", "poly(log(x), 2)2"],
            lambda x, z: np.log(x)[:, None] ** [1, 2],
        ),
    ],
)
def test_weights_are_those_of_least_squares(trials, term, names, compute_columns):
    design = np.c_[np.ones(90), compute_columns(trials.x.to_numpy(), trials.z.to_numpy())]
    expected = np.linalg.lstsq(design, np.log(trials.rt))[0]
    estimates = srkit.fit(trials, f"log(rt) ~ {term}").subjects[["intercept", *names]]
    assert estimates.iloc[0].to_numpy() == pytest.approx(expected, rel=1e-8)


def test_centring_keeps_the_columns_of_a_polynomial_distinct(trials):
    options = {"subject": "id", "method": "hierarchical"}
    actual = srkit.fit(trials, "rt ~ poly(x, 2, raw=true) * z", **options)
    expected = srkit.fit(trials.assign(x2=trials.x**2), "rt ~ (x + x2) * z", **options)
    assert actual.group.estimate.to_numpy() == pytest.approx(expected.group.estimate.to_numpy())


def test_a_log_response_is_simulated_in_the_units_of_its_column(trials):
    model = srkit.Model(trials, "log(rt) ~ x")
    simulated_rt = model.simulate({"intercept": 1, "x": 2, "sigma": 1e-9}, seed=1).rt
    assert simulated_rt.to_numpy() == pytest.approx(np.exp(1 + 2 * trials.x.to_numpy()))
    with pytest.raises(ValueError, match="only one is a likelihood of the response's logarithm"):
        srkit.compare([model.fit(), srkit.fit(trials, "rt ~ x", family="gaussian")])


def test_per_option_regressors_match_a_reference_softmax(trials):
    formula = "choice ~ each(left_value, right_value, name=value) + is(previous)"
    model = srkit.Model(trials, formula, **CHOICE_OPTIONS)
    options = trials[["left", "right"]]
    logits = 0.7 * trials[["left_value", "right_value"]].to_numpy()
    logits -= 1.3 * options.eq(trials.previous, axis=0).to_numpy()
    expected = special.log_softmax(logits, axis=1)[options.eq(trials.choice, axis=0)].sum()
    assert model.log_likelihood({"value": 0.7, "is(previous)": -1.3}) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("choice ~ each(x, z, rt)", CHOICE_OPTIONS, "3 columns, and needs one for each of the 2"),
        ("choice ~ each(x)", CHOICE_OPTIONS, "1 column, and needs one for each of the 2"),
        ("choice ~ is(choice)", CHOICE_OPTIONS, "the response cannot predict itself"),
        ("log(choice) ~ option", CHOICE_OPTIONS, "takes the column itself"),
        ("log(rt) ~ x", {"family": "lognormal"}, "takes the column itself"),
        ("rt ~ I(left == 'x')", {}, "an expression has no text values"),
        ("rt ~ each(x, z)", {}, "needs `options`"),
        ("log(right_value) ~ x", {}, "has no logarithm"),
        ("sqrt(rt) ~ x", {}, "a column or its log()"),
        ("rt ~ I(sqrt(x - 2))", {}, "is undefined or too large"),
        ("rt ~ I(x +)", {}, "needs a column or a number"),
        ("rt ~ I(sin(x))", {}, "only log, exp, sqrt and abs"),
        ("rt ~ I(y^2)", {}, 'no column "y"'),
        ("rt ~ scale(0*x)", {}, "has 1 distinct value, and needs at least 2"),
        ("rt ~ poly(id, 3)", {}, "has 3 distinct values, and needs at least 4"),
        ("rt ~ poly(x, 1.5)", {}, "an integer from 1 to 20"),
    ],
)
def test_invalid_calls_name_their_cause(trials, formula, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        srkit.Model(trials, formula, **options)
