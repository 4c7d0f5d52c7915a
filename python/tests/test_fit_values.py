"""The value terms, against reference implementations and the corresponding agents."""

import numpy as np
import pandas as pd
import pytest
import reference_agents
from scipy import special

import srkit

TERMS = ["sr_value", "mb_value", "mf_value"]


def simulate_steps(world, **options):
    steps = srkit.run(world, log=True, seed=1, **options).steps
    option_columns = [column for column in steps if column.startswith("option")]
    return steps, {"options": option_columns, "subject": "run", "episode": "episode"}


@pytest.fixture(scope="module")
def trials():
    """Trials with some truncated episodes and some missing choices."""
    steps, options = simulate_steps(reference_agents.TASK, beta=2, episodes=40, max_steps=3, runs=1)
    return steps.assign(action=steps.action.mask(steps.index % 17 == 9)), options


def compute_reference_values(term, steps, alpha, gamma, extra_rate):
    """Return each row's values of the two actions, before that row's update."""
    q, h, w = np.zeros((6, 2)), np.zeros((6, 2, 6)), np.zeros(6)
    z, reward_alpha, lambda_ = np.zeros((6, 2)), extra_rate, extra_rate
    p, one_hot, row_values, pending_pair = np.zeros((6, 2, 6)), np.eye(6), [], None
    answered_steps = steps.dropna(subset="action")
    p[answered_steps.state, answered_steps.action.astype(int), answered_steps.next] = 1
    p /= np.maximum(p.sum(2, keepdims=True), 1)
    for row, is_last in zip(steps.itertuples(), steps.episode.diff(-1) != 0, strict=True):
        values = {
            "sr_value": h @ w,
            "mb_value": reference_agents.compute_optimal_values(gamma, p, w),
            "mf_value": q,
        }
        row_values.append(values[term][row.state].copy())
        previous_pair, pending_pair = pending_pair, None
        z *= gamma * lambda_ * (previous_pair is not None)
        if np.isnan(row.action):
            continue
        pair = row.state, int(row.action)
        z[pair] = 1
        q += alpha * z * (row.reward + gamma * q[row.next].max() * (not is_last) - q[pair])
        p[pair] += alpha * (one_hot[row.next] - p[pair])
        w[row.next] += reward_alpha * (row.reward - w[row.next])
        if previous_pair:
            h[previous_pair] += alpha * (one_hot[row.state] + gamma * h[pair] - h[previous_pair])
        if is_last:
            h[pair] += alpha * (one_hot[row.next] - h[pair])
        else:
            pending_pair = pair
    return np.array(row_values)


@pytest.mark.parametrize("term", TERMS)
def test_likelihood_and_gradient_match_the_reference(trials, term):
    steps, options = trials
    rate_names = ["alpha", "gamma", "lambda" if term == "mf_value" else "reward_alpha"]
    formula = f"action ~ {term}(state, reward, next=next, {rate_names[2]}=free)"
    model = srkit.Model(steps, formula, **options)
    assert model.parameters == [*(f"{term}.{name}" for name in rate_names), term]

    def compute_expected(parameters):
        log_probabilities = special.log_softmax(
            parameters[-1] * compute_reference_values(term, steps, *parameters[:-1]), 1
        )
        chosen_actions = steps.action.dropna().astype(int)
        return log_probabilities[chosen_actions.index, chosen_actions].sum()

    point = np.array([0.3, 0.8, 0.4, 3])
    numerical_gradient = [
        (compute_expected(point + step) - compute_expected(point - step)) / 2e-5
        for step in 1e-5 * np.eye(len(point))
    ]
    assert model.log_likelihood(point)[0] == pytest.approx(compute_expected(point), abs=1e-9)
    assert model.gradient(point)[0] == pytest.approx(numerical_gradient, rel=1e-5)


@pytest.mark.parametrize("term", TERMS)
def test_next_state_defaults_to_the_chosen_option(term):
    table = pd.DataFrame(
        [(1, 2, 3, 2, 0), (2, 4, 5, 4, 1), (1, 2, 3, 3, 0), (3, 5, 6, 6, 2), (2, 4, 5, 5, 0)] * 3
        + [(3, 5, 6, 5, 0), (1, 2, 3, 2, 0)],
        columns=["state", "left", "right", "choice", "reward"],
    ).assign(entered=lambda rows: rows.choice)
    models = [
        srkit.Model(
            table,
            f"choice ~ {term}(state, reward, gamma=1{next_setting})",
            options=["left", "right"],
        )
        for next_setting in ("", ", next=entered")
    ]
    implicit_log_likelihood, explicit_log_likelihood = (
        model.log_likelihood([0.5] * len(model.parameters)) for model in models
    )
    assert implicit_log_likelihood == explicit_log_likelihood
    assert implicit_log_likelihood != pytest.approx(17 * np.log(0.5), abs=0.1)


AGENTS = {
    "sr-q": "sr_value",
    "sr-sarsa": "sr_value",
    "model-based": "mb_value",
    "q-learning": "mf_value",
}


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("task", ["two-step", "maze"])
def test_bic_over_20_subjects_selects_the_generating_agent(project, task, agent):
    design = {"world": task, "beta": 5}
    if task == "maze":
        examples = project / "examples"
        design = {
            "world": examples / "maze.txt",
            "phases": examples / "changing_rewards.toml",
            "beta": 10,
        }
    steps, options = simulate_steps(
        **design, agent=agent, alpha=0.3, known_map=agent == "model-based"
    )
    options |= {"method": "ml", "starts": 2, "seed": 1}
    fits = {
        term: srkit.fit(steps, f"action ~ {term}(state, reward, next=next)", **options)
        for term in TERMS
    }
    assert srkit.compare(fits).set_index("model").bic.idxmin() == AGENTS[agent]
    assert fits[AGENTS[agent]].subjects[AGENTS[agent]].median() == pytest.approx(
        design["beta"], rel=0.25
    )


def test_mixture_weights_and_rates_are_recovered():
    agent_options = {
        "agent": "hybrid",
        "mix": "q-learning,model-based",
        "weight": 0.25,
        "known_map": True,
    }
    steps, options = simulate_steps(
        "two-step", **agent_options, alpha=0.3, gamma=0.9, beta=8, runs=40
    )
    terms = (f"{term}(state, reward, next=next, gamma=0.9)" for term in ("mf_value", "mb_value"))
    fit = srkit.fit(steps, "action ~ " + " + ".join(terms), method="hierarchical", **options)
    true_parameters = [*special.ndtri([0.3] * 3), 2, 6]
    assert np.abs((fit.group.estimate - true_parameters) / fit.group.se).max() < 3
    fit.save("fit")
    assert srkit.load("fit").trials.mb_value.equals(fit.trials.mb_value)
    assert "by Q-learning" in fit.methods
    with pytest.raises(ValueError, match="simulate an agent in the task with run"):
        fit.simulate()


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("mf_value(state)", {}, "takes a column of states and one of rewards"),
        ("mf_value(state, reward, reward_alpha=0.1)", {}, 'has no setting "reward_alpha"'),
        ("sr_value(state, reward, next=nxt)", {}, 'did you mean "next"'),
        ("sr_value(option, reward)", {}, "must be one column"),
        ("sr_value(state, reward)", {"reward": np.nan}, 'row 1, column "reward": .* write 0'),
        ("mf_value(state, reward)", {"state": "here"}, "no choice leads to the state of the trial"),
        ("mb_value(state, reward, next=next)", {"next": np.nan}, "row 1.*no next state"),
    ],
)
def test_invalid_value_term_is_rejected(trials, formula, change, message):
    with pytest.raises(ValueError, match=message):
        srkit.Model(trials[0].assign(**change), f"action ~ {formula}", **trials[1])


def test_value_term_needs_options(trials):
    with pytest.raises(ValueError, match="so it needs `options`"):
        srkit.Model(trials[0], "step ~ mf_value(state, reward)")


def test_discontinuous_rows_are_counted(trials):
    steps, options = trials
    formula = "action ~ mf_value(state, reward, next=next)"
    assert not any(
        "following row" in warning for warning in srkit.fit(steps, formula, **options).warnings
    )
    discontinuous_steps = steps.drop(steps.index[steps.step.shift(-1) == 3][:1])
    warnings = srkit.fit(discontinuous_steps, formula, **options).warnings
    assert any("the next state on 1 row is not" in warning for warning in warnings)


@pytest.mark.parametrize("column", ["state", "option"])
def test_repeat_marks_the_last_choice_across_trials(trials, column):
    steps, options = trials
    states = steps.state if column == "state" else 0 * steps.state
    previous_choice = steps.action.groupby(states).ffill().groupby(states).shift()
    table = srkit.fit(steps, f"action ~ repeat({column})", **options).trials
    assert table["repeat.option2"].tolist() == (previous_choice == 1).tolist()
    assert table.scored.sum() == steps.action.count()


def test_laplace_standard_errors_do_not_depend_on_rounding_errors_at_a_kink():
    settings = {"mix": ["q-learning", "model-based"], "weight": 0.5, "beta": 6, "alpha": 0.3}
    steps = srkit.run(
        "two-step", agent="hybrid", known_map=True, runs=40, seed=1, log=True, **settings
    ).steps
    formula = (
        "action ~ mf_value(state, reward, next=next, gamma=0.9)"
        " + mb_value(state, reward, next=next, gamma=0.9)"
    )
    options = {"options": ["option1", "option2"], "subject": "run", "episode": "episode"}
    expected, *others = (
        srkit.fit(
            steps.assign(reward=factor * steps.reward), formula, method="hierarchical", **options
        ).group.se.to_numpy()
        for factor in (1, 1 + 1e-12, 1 - 1e-11)
    )
    for actual in others:
        assert actual == pytest.approx(expected, rel=0.1)
