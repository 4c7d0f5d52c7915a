"""Bayesian fits, against numerical integration, their priors and known parameters.

No test depends on the draws of a particular seed. A Monte Carlo estimate may be `MAX_Z` standard
errors from its exact value, and a posterior mean `MAX_Z` posterior SDs from the simulated truth.
"""

import re

import numpy as np
import pandas as pd
import pytest
import reference_models
from reference_models import OPTIONS, Recency
from scipy import optimize, special, stats

import srkit

MAX_Z = 5
MIN_ESS = 50
"""Below this effective sample size, a Monte Carlo standard error is itself unreliable."""
SHORT_RUN = {"chains": 2, "warmup": 100, "draws": 100}
LONG_RUN = {"chains": 2, "warmup": 200, "draws": 500}
MINIMAL_RUN = {"chains": 1, "warmup": 20, "draws": 20}
PRIOR_DRAW_COUNT = 2000


def fit_bayes(table, formula, **options):
    return srkit.fit(table, formula, **{"subject": "id", "seed": 1} | SHORT_RUN | options)


def get_group(fit):
    return fit.group.set_index(["parameter", "term"])


def simulate_regressions(subject_count=6, row_count=30):
    """Return trials whose mean intercept is 1 and whose mean slope is 0.8."""
    rng = np.random.default_rng(1)
    ids = np.repeat(range(subject_count), row_count)
    table = pd.DataFrame({"id": ids, "age": rng.uniform(8, 25, subject_count)[ids]})
    table["x"] = rng.normal(size=len(ids))
    table["x"] -= table.x.mean()
    intercepts, slopes, log_sigmas = rng.normal([1, 0.8, -0.5], [0.6, 0.2, 0.3], (6, 3))[ids].T
    return table.assign(y=rng.normal(intercepts + slopes * table.x, np.exp(log_sigmas)))


def compute_recency(nodes, alpha):
    return reference_models.evaluate_sequence(Recency(alpha), nodes, 0 * nodes)[:, 0]


def compute_mcse(rows):
    """Return the Monte Carlo standard errors of the estimates in `rows` of a group table."""
    assert np.min(rows.ess) > MIN_ESS
    return rows.se / np.sqrt(rows.ess)


def assert_interval_matches(limits, distribution, sample_size):
    """Check that `limits` are the 2.5% and 97.5% quantiles of a sample of `distribution`."""
    tail_probabilities = [distribution.cdf(limits[0]), distribution.sf(limits[1])]
    # The tail probability of an order statistic has a beta distribution.
    order_statistic = stats.beta(0.025 * sample_size, 0.975 * sample_size)
    lower, upper = order_statistic.interval(1 - 2 * stats.norm.sf(MAX_Z))
    assert all(lower < probability < upper for probability in tail_probabilities)


def assert_recovers_means(fit, true_means, max_se):
    rows = get_group(fit).xs("mean", level="term").loc[list(true_means)]
    assert (abs(rows.estimate - list(true_means.values())) < MAX_Z * rows.se).all()
    assert rows.se.max() < max_se


class InterceptPosterior:
    """The posterior of `y ~ 1` under the default priors, on a grid of its four group parameters.

    A subject's intercept is integrated out in closed form, and their log sigma by quadrature.
    """

    def __init__(self, table):
        unit, log_sd = 2.5 * table.y.std(ddof=0), np.log(table.y.std(ddof=0))
        self.axes = {
            ("intercept", "mean"): table.y.mean() + unit * np.linspace(-1.5, 1.5, 61),
            ("intercept", "sd"): unit * np.arange(0.025, 2.5, 0.05),
            ("sigma", "mean"): log_sd + np.linspace(-1.5, 1.5, 41),
            ("sigma", "sd"): np.arange(0.04, 2, 0.08),
        }
        mean, sd, sigma_mean, sigma_sd = np.ix_(*self.axes.values())
        self.prior = stats.norm.pdf(mean, table.y.mean(), unit) * stats.norm.pdf(sd, 0, unit)
        self.prior = self.prior * stats.norm.pdf(sigma_mean, log_sd) * stats.norm.pdf(sigma_sd)
        log_sigmas = log_sd + np.arange(-2, 2, 0.04)
        weights = 0.04 * stats.norm.pdf(log_sigmas[:, None, None], sigma_mean[0], sigma_sd[0])
        variances, self.likelihoods = np.exp(2 * log_sigmas), []
        for _, y in table.groupby("id").y:
            densities = stats.norm.pdf(y.mean(), mean, np.sqrt(sd**2 + variances / len(y)))
            densities *= np.exp(-len(y) * y.var(ddof=0) / 2 / variances) / np.sqrt(len(y))
            densities *= (2 * np.pi * variances) ** ((1 - len(y)) / 2)
            self.likelihoods.append(np.tensordot(densities[:, :, 0], weights, 1))
        self.joint = self.prior * np.prod(self.likelihoods, axis=0)

    def compute_moments(self, key):
        """Return the mean, the SD and the kurtosis of the group parameter `key`."""
        axis, values = list(self.axes).index(key), self.axes[key]
        masses = self.joint.sum(tuple({0, 1, 2, 3} - {axis})) / self.joint.sum()
        mean = masses @ values
        variance = masses @ (values - mean) ** 2
        return mean, np.sqrt(variance), masses @ (values - mean) ** 4 / variance**2

    def predict_subject(self, index):
        """Return a subject's log density given the others, and its relative SD over their draws."""
        masses = self.prior.copy()
        for likelihood in self.likelihoods[:index] + self.likelihoods[index + 1 :]:
            masses *= likelihood
        density = np.average(self.likelihoods[index], weights=masses)
        mean_square = np.average((self.likelihoods[index] / density) ** 2, weights=masses)
        return np.log(density), np.sqrt(mean_square - 1)


@pytest.fixture
def table():
    return simulate_regressions()


@pytest.fixture(scope="module")
def slope_fit():
    return fit_bayes(simulate_regressions(), "y ~ x", **LONG_RUN)


@pytest.fixture(scope="module")
def intercept_fit():
    return fit_bayes(simulate_regressions(), "y ~ 1", **LONG_RUN)


@pytest.fixture(scope="module")
def intercept_posterior():
    return InterceptPosterior(simulate_regressions())


def test_default_fit_of_several_subjects_samples_until_it_converges(table):
    fit = srkit.fit(table, "y ~ x", subject="id", group="age", seed=1)
    assert (fit.method, fit.converged) == ("bayes", True)
    assert fit.group.term.tolist() == 3 * ["mean", "age", "sd"]
    assert fit.group.rhat.max() < 1.01
    assert fit.group.ess.min() >= 400
    assert "in 4 chains" in str(fit)
    for name in fit.model.parameters:
        lower, upper = fit.subjects[f"{name}.lower"], fit.subjects[f"{name}.upper"]
        assert fit.subjects[name].between(lower, upper).all()
    assert srkit.fit(table, "y ~ x").method == "ml"


def test_seed_gives_the_same_draws_on_any_number_of_threads(table):
    fits = [
        fit_bayes(table, "y ~ x", **MINIMAL_RUN | {"chains": 3}, seed=seed, threads=thread_count)
        for seed, thread_count in ((1, 1), (1, 3), (2, 3))
    ]
    assert fits[0].group.equals(fits[1].group)
    assert fits[0].subjects.equals(fits[1].subjects)
    assert not fits[0].group.equals(fits[2].group)


def test_random_intercept_posterior_matches_numerical_integration(
    intercept_fit, intercept_posterior
):
    for key, row in get_group(intercept_fit).iterrows():
        mean, sd, kurtosis = intercept_posterior.compute_moments(key)
        assert abs(row.estimate - mean) < MAX_Z * compute_mcse(row), key
        # Squared deviations have about half the effective sample size of the draws under NUTS.
        assert abs(row.se / sd - 1) < MAX_Z * np.sqrt((kurtosis - 1) / (2 * row.ess)), key


def test_posterior_is_equivariant_to_units(table):
    rescaled_table = table.assign(y=1000 * table.y, x=table.x / 1e4, age=365 * table.age + 1e5)
    expected, actual = (
        get_group(fit_bayes(rows, "y ~ x", group="age", **LONG_RUN))
        for rows in (table, rescaled_table)
    )
    factors = np.outer([1, 1000, 1e7], [1, 1 / 365, 1]).ravel()
    actual[["estimate", "se"]] = actual[["estimate", "se"]].div(factors, axis=0)
    actual.loc[("sigma", "mean"), "estimate"] -= np.log(1000)
    errors = np.hypot(compute_mcse(actual), compute_mcse(expected))
    assert (abs(actual.estimate - expected.estimate) < MAX_Z * errors).all()


def test_narrow_priors_fix_a_mean_an_sd_and_a_slope(table):
    prior = "x=normal(0.3,0.001),sd(intercept)=normal(2,0.001),intercept~age=normal(0.05,0.0001)"
    fit = fit_bayes(table, "y ~ x", group="age", prior=prior, **LONG_RUN)
    rows = get_group(fit).loc[[("x", "mean"), ("intercept", "sd"), ("intercept", "age")]]
    # The likelihood moves each estimate by under 0.02 SDs of its prior.
    prior_sds = np.array([0.001, 0.001, 0.0001])
    tolerances = MAX_Z * compute_mcse(rows) + 0.02 * prior_sds
    assert (abs(rows.estimate - [0.3, 2, 0.05]) < tolerances).all()
    assert (abs(rows.se / prior_sds - 1) < MAX_Z / np.sqrt(rows.ess)).all()
    assert "normal(0.3, 0.001) for x" in fit.methods


@pytest.mark.parametrize(
    ("prior", "distribution"),
    [("beta(2,5)", stats.beta(2, 5)), ("uniform(0.6,0.99)", stats.uniform(0.6, 0.39))],
)
def test_bounded_prior_of_a_rate_is_on_the_natural_scale(prior, distribution):
    """The term's weight is held at 0, so the posterior of its rate is the prior."""
    table = simulate_regressions(3, 8).assign(node=lambda rows: rows.index % 3)
    prior = f"recency.alpha={prior},recency=normal(0,1e-6),sd(recency)=half-normal(1e-6)"
    fit = fit_bayes(table, "y ~ recency(node)", prior=prior, **LONG_RUN)
    row = get_group(fit).loc["recency.alpha", "mean"]
    assert abs(row.estimate - distribution.expect(special.ndtri)) < MAX_Z * compute_mcse(row)
    assert_interval_matches([row.natural_lower, row.natural_upper], distribution, row.ess / 2)


def test_prior_only_draws_follow_the_specified_priors(table):
    prior = (
        "recency.alpha=beta(2,5),sigma=gamma(3,scale=2),x=student-t(4,1,2),"
        "x~age=normal(0.1,0.02),sd(x)=exponential(rate=4),sd(sigma)=half-normal(0.2)"
    )
    options = {"prior_only": True, "chains": 1, "draws": PRIOR_DRAW_COUNT, "group": "age"}
    table["node"] = table.index % 3
    fit = fit_bayes(table, "y ~ recency(node) + x", prior=prior, **options)
    group = get_group(fit)
    for key, prefix, distribution in (
        (("recency.alpha", "mean"), "natural_", stats.beta(2, 5)),
        (("sigma", "mean"), "natural_", stats.gamma(3, scale=2)),
        (("x", "mean"), "", stats.t(4, 1, 2)),
        (("x", "age"), "", stats.norm(0.1, 0.02)),
        (("x", "sd"), "", stats.expon(scale=0.25)),
        (("sigma", "sd"), "", stats.halfnorm(scale=0.2)),
    ):
        limits = group.loc[key, [f"{prefix}lower", f"{prefix}upper"]].tolist()
        assert_interval_matches(limits, distribution, PRIOR_DRAW_COUNT)
    assert "from the prior alone" in str(fit)


def test_prior_only_draws_follow_the_default_priors(table):
    table = table.assign(y=40 * table.y + 500, x=table.x / 7)
    options = {"prior_only": True, "chains": 1, "draws": PRIOR_DRAW_COUNT, "group": "age"}
    group, response_sd = get_group(fit_bayes(table, "y ~ x", **options)), table.y.std(ddof=0)
    for name, location, unit in (
        ("sigma", np.log(response_sd), 1),
        ("intercept", table.y.mean(), 2.5 * response_sd),
        ("x", 0, response_sd / table.x.std(ddof=0)),
    ):
        distributions = {
            "mean": stats.norm(location, unit),
            "age": stats.norm(0, unit / 2 / table.age.std(ddof=0)),
            "sd": stats.halfnorm(scale=unit),
        }
        for term, distribution in distributions.items():
            row = group.loc[name, term]
            assert abs(row.estimate - distribution.mean()) < MAX_Z * compute_mcse(row), (name, term)
            assert_interval_matches([row.lower, row.upper], distribution, PRIOR_DRAW_COUNT)


@pytest.mark.parametrize("new_subjects", [False, True])
def test_simulation_from_a_prior_only_fit_is_prior_predictive(new_subjects):
    prior = (
        "intercept=normal(100,4),sd(intercept)=normal(3,1e-6),"
        "sigma=normal(0,1e-6),sd(sigma)=half-normal(1e-6)"
    )
    fit = fit_bayes(simulate_regressions(2, 2), "y ~ 1", prior=prior, prior_only=True, draws=2000)
    responses = np.array(
        [fit.simulate(new_subjects=new_subjects, seed=seed).y for seed in range(200)]
    )
    # The mean of all rows, and the differences between subjects and between a subject's rows.
    for statistics, distribution in (
        (responses.mean(1), stats.norm(100, np.sqrt(16 + 9 / 2 + 1 / 4))),
        (responses[:, 0] - responses[:, 2], stats.norm(0, np.sqrt(20))),
        (responses[:, 0] - responses[:, 1], stats.norm(0, np.sqrt(2))),
    ):
        assert stats.kstest(statistics, distribution.cdf).pvalue > 1e-5


def test_two_subjects_are_fitted_with_a_warning_and_one_is_rejected():
    fit = fit_bayes(simulate_regressions(2), "y ~ x")
    assert any(warning.startswith("With 2 subjects, the SDs") for warning in fit.warnings)
    assert np.isfinite(fit.group[["estimate", "se", "lower", "upper"]]).all(axis=None)
    assert (fit.subjects["x.lower"] > 0).all()
    with pytest.raises(ValueError, match="needs several subjects, and has 1"):
        fit_bayes(simulate_regressions(1), "y ~ x", method="bayes")


@pytest.mark.parametrize("separated_count", [1, 6])
def test_perfect_separation_is_regularized(table, separated_count):
    is_separated = table.id < separated_count
    is_flipped = ~is_separated & (table.index % 3 == 0)
    fit = fit_bayes(table.assign(y=(table.x > 0) ^ is_flipped), "y ~ x", family="bernoulli")
    assert set(fit.subjects.status) == {"ok"}
    assert (fit.subjects["x.lower"][:separated_count] > 0).all()
    assert fit.subjects.x.idxmax() < separated_count
    # The likelihood increases with the slope, so only the prior keeps the group mean finite.
    assert 0 < get_group(fit).estimate["x", "mean"] < MAX_Z * 2.5 / table.x.std()


@pytest.mark.parametrize(("response", "status"), [(np.nan, "no rows"), (500.0, "constant")])
def test_unfittable_subject_is_reported_and_does_not_affect_others(table, response, status):
    """x is categorical, so that no mean over rows differs in rounding between the two fits."""
    table["x"] = np.where(table.x > 0, "high", "low")
    options = MINIMAL_RUN | {"group": "age"}
    expected = fit_bayes(table[table.id != 2], "y ~ x", **options)
    fit = fit_bayes(table.assign(y=table.y.mask(table.id == 2, response)), "y ~ x", **options)
    assert fit.subjects.status[2] == status
    assert fit.subjects.drop(columns=["id", "n", "status"]).iloc[2].isna().all()
    assert any('no fit for 1 subject ("2")' in warning for warning in fit.warnings)
    pd.testing.assert_frame_equal(fit.group, expected.group)
    pd.testing.assert_frame_equal(fit.subjects.drop(2).reset_index(drop=True), expected.subjects)
    for new_subjects in False, True:
        assert fit.simulate(new_subjects=new_subjects, seed=1).y.isna().equals(table.id == 2)
    comparison = srkit.compare({"a": fit, "b": fit}, by_subject=True)
    assert comparison.id.tolist() == 2 * [0, 1, 3, 4, 5]
    assert np.isfinite(comparison.elpd).all()


def test_too_few_draws_are_reported_before_other_warnings(table):
    table.loc[table.id == 2, "y"] = np.nan
    with pytest.warns(srkit.FitWarning, match="did not converge in 20 draws"):
        fit = fit_bayes(table, "y ~ x", draws=20)
    assert not fit.converged
    assert len(fit.warnings) > 1
    assert re.match(r"The chains did not converge.*should be 400.*`draws`", fit.warnings[0])
    assert "The chains did not converge" in fit.methods


def fit_bimodal_responses(log_likelihood_advantage):
    """Fit a fast trace minus a slow one, whose likelihood has a mode on each side of alpha 0.5.

    The mixture is solved for so that the fast mode has `log_likelihood_advantage` over the slow.
    """
    rng = np.random.default_rng(1)
    nodes = reference_models.simulate_walk(rng, 60)
    alphas = np.linspace(0.05, 0.95, 19)
    traces = stats.zscore([compute_recency(nodes, alpha)[1:] for alpha in alphas], axis=1)

    def build_signal(slow_weight):
        return stats.zscore(traces[-1] - slow_weight * traces[1])

    def compute_advantage(slow_weight):
        correlations = traces @ build_signal(slow_weight) / 59
        log_likelihoods = -6 * 59 / 2 * np.log(1.01 - correlations**2)
        return log_likelihoods[alphas > 0.5].max() - log_likelihoods[alphas < 0.5].max()

    slow_weight = optimize.brentq(lambda x: compute_advantage(x) - log_likelihood_advantage, 0.7, 2)
    table = pd.DataFrame({"id": np.repeat(range(6), 60), "node": np.tile(nodes, 6)})
    table["y"] = rng.normal(np.tile([np.nan, *build_signal(slow_weight)], 6), 0.1)
    prior = "sd(recency.alpha)=half-normal(0.05)"
    return fit_bayes(table, "y ~ recency(node)", prior=prior, chains=8, draws=50)


def test_no_chain_stays_in_a_negligible_mode():
    fit = fit_bimodal_responses(log_likelihood_advantage=40)
    assert fit.draws["parameters"][0] == "recency.alpha"
    assert (fit.draws["mean"][:, :, 0] > 0).all()


def test_chains_in_different_modes_are_reported():
    fit = fit_bimodal_responses(log_likelihood_advantage=0)
    assert not fit.converged
    pattern = r'The chains are in different modes.*"recency.alpha" is about (\S+) .* but (\S+) in'
    lower_mode, upper_mode = map(float, re.match(pattern, fit.warnings[0]).groups())
    assert lower_mode < 0.5 < upper_mode


@pytest.mark.parametrize(
    "family",
    ["normal", "lognormal", "shifted-lognormal", "gamma", "ex-gaussian", "bernoulli", "choice"],
)
def test_each_family_recovers_a_slope(family):
    rng = np.random.default_rng(1)
    table = reference_models.simulate_design(rng, 240).assign(id=np.repeat(range(6), 40))
    predictors = table.x.to_numpy()
    formula, name, options, max_se = "y ~ x", "x", {}, 0.1
    if family == "choice":
        formula, name, options, max_se = "y ~ numeric(option)", "option", {"options": OPTIONS}, 0.5
        table["y"] = reference_models.sample_choices(rng, table, table[OPTIONS].to_numpy())
    elif family == "ex-gaussian":
        table["y"] = rng.normal(predictors, 0.2) + rng.exponential(0.3, 240)
    else:
        max_se = 0.6 if family == "bernoulli" else max_se
        parameters = {"sigma": 0.3, "shape": 10, "shift": float(family == "shifted-lognormal")}
        distribution = reference_models.create_distribution(family, predictors, parameters, 1)
        table["y"] = distribution.rvs(random_state=rng)
    fit = fit_bayes(table, formula, family=family, chains=1, **options)
    assert_recovers_means(fit, {name: 1}, max_se)
    assert -fit.model.log_likelihood(fit.subjects) == pytest.approx(fit.subjects.nll)


def test_cell_means_far_from_zero_are_not_shrunk_to_zero(table):
    table["cond"] = table.index % 3
    table["y"] = np.random.default_rng(2).normal(500 + 10 * table.cond, 5)
    fit = fit_bayes(table, "y ~ 0 + C(cond)")
    assert_recovers_means(fit, {"cond=0": 500, "cond=1": 510, "cond=2": 520}, max_se=2)


def test_category_with_many_levels_is_recovered_where_subjects_lack_some():
    rng = np.random.default_rng(1)
    effects = np.append(0, rng.normal(size=14))
    table = pd.DataFrame({"id": np.repeat(range(6), 60), "item": np.arange(360) % 15})
    table = table[table.item != table.id + 1]
    table = table.assign(y=rng.normal(effects[table.item], 0.3))
    fit = fit_bayes(table, "y ~ C(item)", chains=1)
    assert_recovers_means(fit, {f"item={item}": effects[item] for item in range(1, 15)}, 0.4)
    widths = fit.subjects["item=1.upper"] - fit.subjects["item=1.lower"]
    assert np.isfinite(widths).all()


def test_elpd_prefers_the_true_model(slope_fit, intercept_fit):
    fits = {"intercept": intercept_fit, "slope": slope_fit}
    actual = srkit.compare(fits).set_index("model")
    elpds = srkit.compare(fits, by_subject=True).pivot(index="id", columns="model", values="elpd")
    assert actual.parameters.tolist() == [4, 6]
    assert actual.elpd.tolist() == pytest.approx(elpds.sum().tolist())
    assert actual.elpd_se.tolist() == pytest.approx(6 * stats.sem(elpds))
    assert actual.elpd_difference["slope"] == actual.difference["slope"] == 0
    difference_se = 6 * stats.sem(elpds.slope - elpds.intercept)
    assert actual.elpd_difference_se["intercept"] == pytest.approx(difference_se)
    assert actual.elpd_difference["intercept"] < -2 * difference_se


def test_elpd_and_folds_match_numerical_integration(table, intercept_fit, intercept_posterior):
    expected, relative_sds = np.transpose(
        [intercept_posterior.predict_subject(k) for k in range(6)]
    )
    # Every fold must converge, so that its effective sample size is at least 400.
    laplace_fit = fit_bayes(table, "y ~ 1", method="hierarchical", **dict.fromkeys(SHORT_RUN))
    held_out = srkit.compare(
        {"a": intercept_fit, "b": laplace_fit}, folds=6, by_subject=True
    ).held_out
    assert (abs(held_out[:6] - expected) < MAX_Z * relative_sds / np.sqrt(400 / 2)).all()

    actual = srkit.compare({"a": intercept_fit, "b": intercept_fit}, by_subject=True)[:6]
    is_reliable = actual.pareto_k < 0.7
    assert is_reliable.sum() >= 3
    # Below that k, the relative variance of smoothed importance weights is at most about 4.
    tolerance = MAX_Z * np.sqrt(4 / intercept_fit.group.ess.min())
    assert abs(actual.elpd - expected)[is_reliable].max() < tolerance


def test_comparison_with_laplace_em_has_no_elpd(table, slope_fit):
    fits = {
        "bayes": slope_fit,
        "em": srkit.fit(table, "y ~ 1", subject="id", method="hierarchical"),
    }
    actual = srkit.compare(fits)
    assert "elpd" not in actual
    assert actual.difference[1] > 2 * actual.se[1] > 0
    with pytest.raises(ValueError, match="only one is hierarchical"):
        srkit.compare(
            {"bayes": slope_fit, "map": srkit.fit(table, "y ~ x", subject="id", method="map")}
        )


def test_prior_only_fit_is_not_compared(table, slope_fit):
    prior_fit = fit_bayes(table, "y ~ x", prior_only=True)
    with pytest.raises(ValueError, match=r"prior.*`prior_only` has no likelihood to compare"):
        srkit.compare({"posterior": slope_fit, "prior": prior_fit})


def test_simulation_from_a_posterior_includes_its_uncertainty(table, intercept_fit):
    sample_count, group = 200, get_group(intercept_fit)
    same_means, new_means = (
        np.array(
            [
                intercept_fit.simulate(new_subjects=new_subjects, seed=seed).y
                for seed in range(sample_count)
            ]
        )
        .reshape(sample_count, 6, 30)
        .mean(2)
        for new_subjects in (False, True)
    )
    errors = stats.sem(same_means)
    assert (abs(same_means.mean(0) - intercept_fit.subjects.intercept) < MAX_Z * errors).all()
    # The intercept's posterior variance nearly doubles the variance of a mean of 30 rows.
    variance_ratios = same_means.var(0) / (intercept_fit.subjects.sigma**2 / 30)
    assert variance_ratios.mean() == pytest.approx(2, abs=0.1 + MAX_Z * 2 * np.sqrt(2 / 1200))
    differences = new_means.mean(0) - group.estimate["intercept", "mean"]
    assert (abs(differences) < MAX_Z * stats.sem(new_means)).all()
    # New subjects of one data set share a draw of the group mean.
    products = (new_means[:, :3].mean(1) - new_means.mean()) * (
        new_means[:, 3:].mean(1) - new_means.mean()
    )
    assert abs(products.mean() - group.se["intercept", "mean"] ** 2) < MAX_Z * stats.sem(products)


def test_recovery_from_a_posterior_uses_a_short_chain_and_resumes(slope_fit):
    slope_fit.save("fit")
    srkit.recover("fit", replicates=1, seed=1, folder="recovery")
    resumed_recovery = srkit.recover("fit", replicates=3, folder="recovery")
    recovery = srkit.recover(slope_fit, replicates=3, seed=1)
    assert "each refit is a short run, with 1 chain of 300 draws" in recovery.summary
    assert "kept 1 data set" in resumed_recovery.summary
    replicates = recovery.to_frame("replicates")
    pd.testing.assert_frame_equal(resumed_recovery.to_frame("replicates"), replicates)
    assert replicates.groupby("parameter").truth.nunique().tolist() == [3, 3, 3]
    assert (abs(replicates.estimate - replicates.truth) < MAX_Z * replicates.se).all()
    with pytest.raises(ValueError, match=r"holds a recovery .* with other options"):
        srkit.recover("fit", replicates=4, draws=50, folder="recovery")


def test_recovery_from_a_posterior_can_refit_by_laplace_em(slope_fit):
    recovery = srkit.recover(slope_fit, method="hierarchical", replicates=2, seed=1)
    assert "short run" not in recovery.summary
    assert recovery.to_frame().parameter.tolist() == ["sigma", "intercept", "x"]


def test_learned_term_is_tested_from_a_posterior_with_a_prior_on_it():
    rng = np.random.default_rng(1)
    nodes = reference_models.simulate_walk(rng, 30)
    table = pd.DataFrame({"id": np.repeat(range(4), 30), "node": np.tile(nodes, 4)})
    table["y"] = rng.normal(np.tile(5 * compute_recency(nodes, 0.3), 4), 0.2)
    fit = fit_bayes(table, "y ~ recency(node, alpha=0.3)", prior="recency=normal(0,10)")
    recovery = srkit.recover(fit, test="recency", replicates=19, warmup=40, draws=20, seed=1)
    assert recovery.to_frame().p.tolist() == [0.05]
    assert recovery.to_frame().statistic[0] > 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "sr.gama=normal(0,1)"}, 'did you mean "sr.gamma"'),
        ({"prior": "sd(sigm)=half-normal(1)"}, 'did you mean "sigma"'),
        ({"prior": "sr~aeg=normal(0,1)"}, '"aeg" is not a covariate.*"age"'),
        ({"prior": "sr.gamma=uniform(0,2)"}, "outside the parameter's range, 0 to 0.99"),
        ({"prior": "sr.gamma=normal(50,1)"}, "outside the parameter's range.*probit scale"),
        ({"prior": "sigma=uniform(-1,1)"}, "outside the parameter's range, above 0"),
        ({"prior": "sd(sr)=normal(-5,1)"}, "outside the parameter's range, above 0"),
        ({"prior": "sigma=normal(0,1e9)", "prior_only": True}, "so wide that its draws overflow"),
        ({"chains": 0}, "`chains` must be from 1 to 64"),
        ({"draws": 9}, "`draws` must be from 10"),
        ({"warmup": 9}, "`warmup` must be from 10"),
        ({"method": "bayes", "starts": 2}, "`starts` applies only to"),
        ({"method": "hierarchical"}, "`chains` applies only to `method` bayes"),
    ],
)
def test_invalid_options_are_rejected(table, options, message):
    table["node"] = table.index % 3
    with pytest.raises(ValueError, match=message):
        fit_bayes(table, "y ~ sr(node)", group="age", **MINIMAL_RUN | options)


def test_predictions_are_averaged_over_the_draws():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(5), 6), "x": rng.normal(size=30)})
    table["y"] = np.exp(table.x + rng.normal(size=30))
    options = {"subject": "id", "family": "lognormal", "chains": 2, "draws": 50, "seed": 1}
    fit = srkit.fit(table, "y ~ x", **options)
    assert list(fit.draws["parameters"]) == ["sigma", "intercept", "x"]
    sigma, intercept, weight = np.moveaxis(fit.draws["subject"][:, :, table.id], -1, 0)
    expected = np.exp(intercept + weight * table.x.to_numpy() + sigma**2 / 2).mean(axis=(0, 1))
    np.testing.assert_allclose(fit.trials.prediction, expected, rtol=1e-10)
