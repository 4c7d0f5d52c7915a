"""Every term under every family: its likelihood, its gradient, and recovery of its parameters."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
import reference_models
from reference_models import (
    EXPERIENCE,
    OPTIONS,
    RING,
    Recency,
    Successor,
    evaluate_pairs,
    evaluate_sequence,
)
from scipy import stats

import srkit


@dataclass
class Term:
    """A term, with {} in `text` for its queried column, and its reference implementation."""

    text: str
    rates: dict
    weight: float
    settings: dict = field(default_factory=dict)
    source: str | None = None

    @property
    def name(self):
        return self.text.split("(")[0]

    def create_learner(self, rates):
        rates = {name.replace("lambda", "lambda_"): value for name, value in rates.items()}
        if self.name == "recency":
            return Recency(**rates)
        learner = Successor(**rates, **self.settings)
        if self.source == "graph":
            return learner.solve_on_ring()
        return learner.learn_experience() if self.source == "experience" else learner

    def compute_values(self, table, rates, is_choice):
        if self.source:
            return evaluate_pairs(
                self.create_learner(rates), table[OPTIONS if is_choice else "node"], table.goal
            )
        states, queries = (table.y, table[OPTIONS]) if is_choice else (table.node, None)
        return evaluate_sequence(
            self.create_learner(rates), states.to_numpy(), table.block.to_numpy(), queries
        )

    def create_model(self, table, family, **extra_options):
        source_options = {"graph": {"graph": RING}, "experience": {"experience": EXPERIENCE}}
        options = source_options.get(self.source, {}) | {"episode": "block", "family": family}
        if family == "choice":
            return srkit.Model(
                table,
                f"y ~ {self.text.format('option')}",
                options=OPTIONS,
                **options,
                **extra_options,
            )
        return srkit.Model(table, f"y ~ {self.text.format('node')} + x", **options, **extra_options)


RATES = {"alpha": 0.25, "gamma": 0.5}
RATES_WITH_LAMBDA = RATES | {"lambda": 0.6}
TERMS = [
    Term("sr({})", RATES, 4),
    Term("sr({}, lambda=free)", RATES_WITH_LAMBDA, 4),
    Term("sr({}, gamma=0)", {"alpha": 0.25}, 3),
    Term(
        "sr({}, lambda=free, trace=accumulating)", RATES_WITH_LAMBDA, 4, {"trace": "accumulating"}
    ),
    Term(
        "sr({}, alpha=0.3, lambda=free, trace=replacing)",
        {"gamma": 0.6, "lambda": 0.5},
        4,
        {"alpha": 0.3, "trace": "replacing"},
    ),
    Term("sr({}, count=current)", RATES, 4, {"count": "current"}),
    Term(
        "sr({}, init=zero, bidirectional=true)", RATES, 4, {"init": "zero", "bidirectional": True}
    ),
    Term("sr({}, read=surprisal)", RATES, -1, {"read": "surprisal"}),
    Term("sr({}, read=entropy)", RATES, 3, {"read": "entropy"}),
    Term("sr({}, read=error, lambda=free)", RATES_WITH_LAMBDA, -2, {"read": "error"}),
    Term("recency({})", {"alpha": 0.3}, -3),
    Term("sr({}, goal)", {"gamma": 0.6}, 8, source="graph"),
    Term(
        "sr({}, goal, count=current, symmetric=true)",
        {"gamma": 0.6},
        5,
        {"count": "current", "symmetric": True},
        "graph",
    ),
    Term("sr({}, goal, read=surprisal)", {"gamma": 0.5}, -1, {"read": "surprisal"}, "graph"),
    Term("sr({}, goal, lambda=free)", RATES_WITH_LAMBDA, 6, source="experience"),
    Term(
        "sr({}, goal, init=identity, bidirectional=true)",
        RATES,
        6,
        {"init": "identity", "bidirectional": True},
        "experience",
    ),
    Term(
        "sr({}, goal, gamma=0.3, read=entropy)",
        {"alpha": 0.25},
        3,
        {"gamma": 0.3, "read": "entropy"},
        "experience",
    ),
]
FAMILIES = [
    ("normal", {"sigma": 0.3}),
    ("lognormal", {"sigma": 0.3}),
    ("shifted-lognormal", {"shift": 0.6, "sigma": 0.3}),
    ("gamma", {"shape": 9.0}),
    ("bernoulli", {}),
    ("bernoulli", {"lapse": 0.15}),
    ("choice", {}),
    ("choice", {"lapse": 0.15}),
]
parametrize_families = pytest.mark.parametrize(("family", "family_parameters"), FAMILIES)
# The entropy of the last choice's successors is constant across options.
parametrize_terms_and_families = pytest.mark.parametrize(
    ("term", "family", "family_parameters"),
    [
        pytest.param(
            term, family, family_parameters, id=f"{term.text}-{family}-{len(family_parameters)}"
        )
        for term in TERMS
        for family, family_parameters in FAMILIES
        if (term.text, family) != ("sr({}, read=entropy)", "choice")
    ],
)


def create_parameters(term, family, family_parameters, intercept=0.2):
    fixed_coefficients = {} if family == "choice" else {"intercept": intercept, "x": 0.4}
    rates = {f"{term.name}.{rate}": value for rate, value in term.rates.items()}
    return rates | family_parameters | {term.name: term.weight} | fixed_coefficients


def generate_random_responses(family):
    """Return responses that follow no model. Some responses and some states are missing."""
    rng = np.random.default_rng(1)
    table = reference_models.simulate_design(rng, 150)
    if family == "choice":
        table["y"] = reference_models.sample_choices(rng, table, 0 * table[OPTIONS].to_numpy())
    else:
        table["y"] = rng.integers(2, size=150) if family == "bernoulli" else rng.gamma(4, size=150)
    table["y"] = table.y.mask(rng.random(150) < 0.05)
    return table.assign(
        node=table.node.mask(rng.random(150) < 0.03), included=rng.random(150) < 0.9
    )


def compute_reference_log_likelihood(term, table, family, family_parameters, rates):
    values = term.weight * term.compute_values(table, rates, family == "choice")
    is_scored = (table.y.notna() & table.included).to_numpy() & ~np.isnan(values[:, 0])
    rows = table[is_scored]
    if family == "choice":
        is_chosen = rows[OPTIONS].eq(rows.y, axis=0).to_numpy()
        return np.log(
            reference_models.compute_choice_probabilities(values[is_scored], **family_parameters)[
                is_chosen
            ]
        ).sum()
    predictors = values[is_scored, 0] + 0.2 + 0.4 * rows.x
    distribution = reference_models.create_distribution(
        family, predictors, family_parameters, rows.y.min()
    )
    return (distribution.logpmf if family == "bernoulli" else distribution.logpdf)(rows.y).sum()


@parametrize_terms_and_families
def test_likelihood_matches_the_reference_and_gradient_matches_finite_differences(
    term, family, family_parameters
):
    table, values_by_name = (
        generate_random_responses(family),
        create_parameters(term, family, family_parameters),
    )
    model = term.create_model(table, family, score="included", lapse="lapse" in family_parameters)
    assert model.parameters == list(values_by_name)
    assert model.log_likelihood(values_by_name) == pytest.approx(
        [compute_reference_log_likelihood(term, table, family, family_parameters, term.rates)],
        rel=1e-10,
    )

    point = np.array(list(values_by_name.values()))
    steps = 1e-6 * np.eye(len(point))
    numerical_gradient = [
        (model.log_likelihood(point + step) - model.log_likelihood(point - step))[0] / 2e-6
        for step in steps
    ]
    assert model.gradient(point)[0] == pytest.approx(
        numerical_gradient, rel=1e-6, abs=1e-6 * np.abs(numerical_gradient).max()
    )


@pytest.mark.parametrize(
    "rates", [(0, 0.5, 0.5), (1, 0.5, 1), (0.3, 0, 0.5), (0.3, 0.5, 0), (0.3, 0.99, 1)]
)
def test_likelihood_and_gradient_are_correct_at_rate_bounds(rates):
    term, table = TERMS[1], generate_random_responses("normal")
    rates = dict(zip(RATES_WITH_LAMBDA, rates, strict=True))
    values_by_name = create_parameters(Term(term.text, rates, term.weight), "normal", {"sigma": 2})
    value, gradient = term.create_model(
        table, "normal", score="included"
    ).log_likelihood_and_gradient(values_by_name)
    assert value == pytest.approx(
        [compute_reference_log_likelihood(term, table, "normal", {"sigma": 2}, rates)], rel=1e-10
    )
    for index, name in enumerate(rates):
        backward_value, forward_value = (
            compute_reference_log_likelihood(
                term, table, "normal", {"sigma": 2}, rates | {name: rates[name] + step}
            )
            for step in (-1e-6, 1e-6)
        )
        assert gradient[0, index] == pytest.approx(
            (forward_value - backward_value) / 2e-6, rel=1e-5, abs=1e-5
        )


def test_interactions_multiply_learned_terms_columns_and_categories():
    table = generate_random_responses("normal").assign(time=np.arange(150) + 1.0)
    model = srkit.Model(
        table, "y ~ sr(node)*kind + sr(node):recency(node):x + log(time)", episode="block"
    )
    values_by_name = {
        "sr.alpha": 0.2,
        "sr.gamma": 0.6,
        "recency.alpha": 0.4,
        "sigma": 2,
        "sr": 1,
        "sr:kind=b": 2,
    }
    values_by_name |= {"sr:recency:x": 3, "intercept": 4, "kind=b": 5, "log(time)": -1}
    assert model.parameters == list(values_by_name)

    def compute_expected(alpha, gamma, rate):
        sr, recency = (
            evaluate_sequence(learner, table.node, table.block)[:, 0]
            for learner in (Successor(alpha, gamma), Recency(rate))
        )
        is_b = table.kind == "b"
        predictors = (
            sr + 2 * sr * is_b + 3 * sr * recency * table.x + 4 + 5 * is_b - np.log(table.time)
        )
        return np.nansum(stats.norm(predictors, 2).logpdf(table.y))

    point = np.array([0.2, 0.6, 0.4])
    assert model.log_likelihood(values_by_name) == pytest.approx(
        [compute_expected(*point)], rel=1e-10
    )
    numerical_gradient = [
        (compute_expected(*point + step) - compute_expected(*point - step)) / 2e-6
        for step in 1e-6 * np.eye(3)
    ]
    assert model.gradient(values_by_name)[0, :3] == pytest.approx(numerical_gradient, rel=1e-6)


def test_experience_is_learned_per_subject():
    table = pd.concat([generate_random_responses("normal").assign(id=name) for name in ("a", "b")])
    sequences = {"a": EXPERIENCE, "b": EXPERIENCE[::-1]}
    experience = pd.concat(
        [pd.DataFrame({"id": name, "state": states}) for name, states in sequences.items()]
    )
    values_by_name, formula = (
        create_parameters(Term("sr(", RATES, 4), "normal", {"sigma": 2}),
        "y ~ sr(node, goal) + x",
    )
    joint_log_likelihoods = srkit.Model(
        table, formula, subject="id", experience=experience
    ).log_likelihood(values_by_name)
    separate_log_likelihoods = [
        srkit.Model(table[table.id == name], formula, experience=sequences[name]).log_likelihood(
            values_by_name
        )[0]
        for name in sequences
    ]
    assert joint_log_likelihoods.tolist() == separate_log_likelihoods
    assert separate_log_likelihoods[0] != separate_log_likelihoods[1]


def simulate_responses(term, family, family_parameters, rng, row_count):
    """Return responses simulated by the reference implementation, and their true parameters."""
    table, lapse = (
        reference_models.simulate_design(rng, row_count),
        family_parameters.get("lapse", 0),
    )
    if family != "choice":
        values = np.nan_to_num(term.compute_values(table, term.rates, False)[:, 0])
        intercept = -term.weight * values.mean()
        predictors = term.weight * values + intercept + 0.4 * table.x
        table["y"] = reference_models.create_distribution(
            family, predictors, family_parameters, 1
        ).rvs(random_state=rng)
        scored_responses = table.y[(table.block.diff() == 0) | bool(term.source)]
        family_parameters = (
            family_parameters | {"shift": family_parameters["shift"] / scored_responses.min()}
            if "shift" in family_parameters
            else family_parameters
        )
        return table, create_parameters(term, family, family_parameters, intercept)
    if term.source:
        table["y"] = reference_models.sample_choices(
            rng, table, term.weight * term.compute_values(table, term.rates, True), lapse
        )
        return table, create_parameters(term, family, family_parameters)
    learner, choices, is_episode_start = (
        term.create_learner(term.rates),
        [],
        (table.block.diff() != 0).to_numpy(),
    )
    for choice_set, is_first in zip(table[OPTIONS].to_numpy(), is_episode_start, strict=True):
        if is_first:
            learner.reset_episode()
        previous_choice = None if is_first else choices[-1]
        values = [
            np.nan
            if np.isnan(b)
            else 0
            if is_first
            else learner.compute_value(previous_choice, int(b))
            for b in choice_set
        ]
        choices.append(
            int(
                rng.choice(
                    choice_set,
                    p=reference_models.compute_choice_probabilities(
                        term.weight * np.array(values), lapse
                    ),
                )
            )
        )
        if not is_first or term.name == "recency":
            learner.learn(previous_choice, choices[-1])
    return table.assign(y=choices), create_parameters(term, family, family_parameters)


def check_recovery(term, family, family_parameters):
    table, true_parameters = simulate_responses(
        term, family, family_parameters, np.random.default_rng(2), 4000
    )
    model = term.create_model(table, family, lapse="lapse" in family_parameters)
    fit = model.fit(seed=1)
    # Twice the log-likelihood ratio of the estimates to the truth is chi-squared distributed.
    log_likelihood_ratio = -fit.subjects.nll[0] - model.log_likelihood(true_parameters)[0]
    assert 0 <= 2 * log_likelihood_ratio < stats.chi2.isf(1e-4, len(true_parameters))
    if family not in ("bernoulli", "choice"):
        assert fit.subjects.loc[0, list(true_parameters)].to_dict() == pytest.approx(
            true_parameters, abs=0.2, rel=0.2
        )
    # A term with no detectable effect would also pass the first check, so require an effect.
    assert -model.log_likelihood(true_parameters | {term.name: 0})[0] > fit.subjects.nll[0] + 20


@pytest.mark.parametrize("term", TERMS, ids=lambda term: term.text)
def test_each_term_is_recovered(term):
    check_recovery(term, *FAMILIES[1])


@parametrize_families
@pytest.mark.parametrize("term", [TERMS[0], TERMS[11]], ids=lambda term: term.text)
def test_each_family_is_recovered(term, family, family_parameters):
    check_recovery(term, family, family_parameters)


@pytest.mark.slow
@parametrize_terms_and_families
def test_each_term_is_recovered_under_each_family(term, family, family_parameters):
    check_recovery(term, family, family_parameters)


@pytest.mark.parametrize(("family", "family_parameters"), FAMILIES[:4])
def test_simulated_continuous_responses_follow_their_distribution(family, family_parameters):
    term, table = (
        TERMS[0],
        reference_models.simulate_design(np.random.default_rng(3), 3000).assign(y=2.0),
    )
    simulated_table = term.create_model(table, family).simulate(
        create_parameters(term, family, family_parameters), seed=1
    )
    predictors = (
        term.weight * np.nan_to_num(term.compute_values(table, term.rates, False)[:, 0])
        + 0.2
        + 0.4 * table.x
    )
    quantiles = reference_models.create_distribution(family, predictors, family_parameters, 2).cdf(
        simulated_table.y
    )
    assert stats.kstest(quantiles, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(("family", "family_parameters"), FAMILIES[4:])
@pytest.mark.parametrize("term", [TERMS[0], TERMS[10], TERMS[11]], ids=lambda term: term.text)
def test_simulated_choices_are_consistent_with_the_likelihood(term, family, family_parameters):
    table, true_parameters = (
        reference_models.simulate_design(np.random.default_rng(4), 1500),
        create_parameters(term, family, family_parameters, -0.5),
    )
    simulated_table = term.create_model(table, family, lapse=bool(family_parameters)).simulate(
        true_parameters, seed=1
    )
    model = term.create_model(simulated_table, family, lapse=bool(family_parameters))
    log_likelihood_ratio = (
        -model.fit(seed=1).subjects.nll[0] - model.log_likelihood(true_parameters)[0]
    )
    assert 0 <= 2 * log_likelihood_ratio < stats.chi2.isf(1e-4, len(true_parameters))


@pytest.mark.parametrize("weight", [-1e9, 1e9])
@pytest.mark.parametrize(
    "term", [term for term in TERMS if "entropy" not in term.text], ids=lambda term: term.text
)
def test_greedy_simulation_chooses_the_highest_reference_value(term, weight):
    table = reference_models.simulate_design(np.random.default_rng(5), 300)
    true_parameters = create_parameters(term, "choice", {}) | {term.name: weight}
    simulated_table = term.create_model(table, "choice").simulate(true_parameters, seed=1)
    values = np.sign(weight) * term.compute_values(simulated_table, term.rates, is_choice=True)
    is_chosen = simulated_table[OPTIONS].to_numpy() == simulated_table[["y"]].to_numpy()
    is_continuation = (table.block.diff() == 0).to_numpy()
    regrets = (
        np.nanmax(values[is_continuation], axis=1)
        - values[is_continuation][is_chosen[is_continuation]]
    )
    assert regrets.max() < 1e-7
