"""Simulate a two-step study, and write it and Stan's posterior summary to python/tests/data.

It needs CmdStan in the directory that CMDSTAN names, and takes about five minutes. Before sampling,
it checks that the Stan program's log-likelihood equals srkit's.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import Any

import arviz
import cmdstanpy
import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import srkit

DIRECTORY = Path(__file__).resolve().parent
DATA_DIRECTORY = DIRECTORY.parents[1] / "python/tests/data"
FORMULA = (
    "action ~ mf_value(state, reward, next=next, gamma=1, lambda=free)"
    " + mb_value(state, reward, next=next, gamma=1) + repeat(state):C(stage)"
)
OPTIONS = {"options": ["option1", "option2"], "subject": "subject", "episode": "trial"}
GZIP_OPTIONS = {"method": "gzip", "mtime": 0}
SUBJECT_COUNT, TRIAL_COUNT, RATE_COUNT = 20, 100, 4
TRUE_PARAMETERS = pd.DataFrame.from_dict(
    {
        "mf_value.alpha": (0.0, 0.0, 0.4),
        "mf_value.lambda": (0.3, 0.0, 0.4),
        "mb_value.alpha": (-0.7, 0.0, 0.4),
        "mb_value.reward_alpha": (0.0, 0.03, 0.4),
        "mf_value": (2.0, 0.0, 0.6),
        "mb_value": (3.0, 0.1, 0.8),
        "repeat:stage=1": (0.8, 0.0, 0.3),
        "repeat:stage=2": (0.2, 0.0, 0.2),
    },
    orient="index",
    columns=["mean", "age", "sd"],
)
"""The group's mean, slope per year and SD, on the fitting scale."""


class Learner:
    """The formula's terms. State 0 is the first stage, and states 1 and 2 are the second."""

    def __init__(self, rates: np.ndarray) -> None:
        self.alpha, self.lambda_, self.transition_alpha, self.reward_alpha = rates
        self.q, self.last_choice = np.zeros((2, 3, 2))
        self.transitions, self.end_rewards = np.full((2, 2), 0.5), np.zeros((2, 2))

    def compute_regressors(self, state: int) -> np.ndarray:
        """Return the regressors in `state`, shaped (weight, action)."""
        planned_values = np.vstack([self.transitions @ self.end_rewards.max(1), self.end_rewards])
        repeats = np.outer([state == 0, state > 0], self.last_choice[state])
        return np.vstack([self.q[state], planned_values[state], repeats])

    def learn_trial(self, first_action: int, state: int, second_action: int, reward: int) -> None:
        reward_error = reward - self.q[state, second_action]
        first_error = self.q[state].max() - self.q[0, first_action]
        self.q[0, first_action] += self.alpha * (first_error + self.lambda_ * reward_error)
        self.q[state, second_action] += self.alpha * reward_error
        transition_error = np.eye(2)[state - 1] - self.transitions[first_action]
        self.transitions[first_action] += self.transition_alpha * transition_error
        end = state - 1, second_action
        self.end_rewards[end] += self.reward_alpha * (reward - self.end_rewards[end])
        self.last_choice[[0, state]] = np.eye(2)[[first_action, second_action]]


def simulate_steps(rng: np.random.Generator) -> pd.DataFrame:
    """Return two rows per trial. Each end state's reward probability is redrawn every 20 trials."""

    def sample_action(logits: np.ndarray) -> int:
        return int(rng.random() < expit(logits[1] - logits[0]))

    rows, ages = [], rng.uniform(8, 25, SUBJECT_COUNT).round(1)
    for subject, age in enumerate(ages, 1):
        means = TRUE_PARAMETERS["mean"] + TRUE_PARAMETERS.age * (age - ages.mean())
        x = rng.normal(means, TRUE_PARAMETERS.sd)
        learner, weights = Learner(ndtr(x[:RATE_COUNT])), x[RATE_COUNT:]
        reward_probabilities = rng.uniform(0.05, 0.95, (TRIAL_COUNT // 20, 2, 2)).repeat(20, 0)
        for trial, probabilities in enumerate(reward_probabilities, 1):
            first_action = sample_action(weights @ learner.compute_regressors(0))
            state = 1 + (first_action if rng.random() < 0.7 else 1 - first_action)
            second_action = sample_action(weights @ learner.compute_regressors(state))
            reward = int(rng.random() < probabilities[state - 1, second_action])
            learner.learn_trial(first_action, state, second_action, reward)
            end_state = 10 * state + second_action + 1
            rows.append((subject, age, trial, 1, 0, first_action + 1, state, 0))
            rows.append((subject, age, trial, 2, state, second_action + 1, end_state, reward))
    columns = ["subject", "age", "trial", "stage", "state", "action", "next", "reward"]
    return pd.DataFrame(rows, columns=columns).assign(option1=1, option2=2)


def build_stan_data(steps: pd.DataFrame) -> dict[str, Any]:
    """Return the data of two_step.stan, with the units of srkit's default priors."""
    action, state, reward = (
        steps[column].to_numpy().reshape(SUBJECT_COUNT, TRIAL_COUNT, 2)
        for column in ("action", "state", "reward")
    )
    regressors = np.zeros((SUBJECT_COUNT, 2, TRIAL_COUNT, 4, 2))  # axis 1 is the stage
    for subject in range(SUBJECT_COUNT):
        learner = Learner(ndtr(np.zeros(RATE_COUNT)))
        for trial in range(TRIAL_COUNT):
            first_action, second_action = action[subject, trial] - 1
            second_state = state[subject, trial, 1]
            regressors[subject, 0, trial] = learner.compute_regressors(0)
            regressors[subject, 1, trial] = learner.compute_regressors(second_state)
            learner.learn_trial(
                first_action, second_state, second_action, reward[subject, trial, 1]
            )
    regressor_sd = np.sqrt(regressors.var(axis=-1).mean(axis=(0, 1, 2)))
    repeats = regressors[..., 2:, :].sum(axis=-2) @ [1, -1]
    ages = steps.groupby("subject").age.first().to_numpy()
    return {
        "subject_count": SUBJECT_COUNT,
        "trial_count": TRIAL_COUNT,
        "first_action": action[..., 0],
        "second_state": state[..., 1],
        "second_action": action[..., 1],
        "reward": reward[..., 1],
        "is_action_1": 2 - action.transpose(0, 2, 1).reshape(SUBJECT_COUNT, -1),
        "repeats": repeats.reshape(SUBJECT_COUNT, -1),
        "covariate": (ages - ages.mean()) / ages.std(),
        "prior_unit": np.concatenate([np.ones(RATE_COUNT), 2.5 / regressor_sd]),
    }


def check_log_likelihood(steps: pd.DataFrame, stan_fit: cmdstanpy.CmdStanMCMC) -> None:
    """Check each subject's log-likelihood against srkit's, at up to 20 draws of `stan_fit`."""
    model = srkit.Model(steps, FORMULA, **OPTIONS)
    assert model.parameters == list(TRUE_PARAMETERS.index), model.parameters
    natural = stan_fit.stan_variable("x")[:20].copy()
    natural[..., :RATE_COUNT] = ndtr(natural[..., :RATE_COUNT])
    actual = np.array([model.log_likelihood(parameters) for parameters in natural])
    error = np.abs(actual - stan_fit.stan_variable("log_likelihood")[:20]).max()
    print(f"Stan's and srkit's log-likelihoods differ by at most {error:.1e}", flush=True)
    assert error < 1e-9


def summarise_draws(stan_fit: cmdstanpy.CmdStanMCMC, age_sd: float) -> pd.DataFrame:
    terms = {"mean": ("group_mean", 1), "age": ("group_slope", age_sd), "sd": ("group_sd", 1)}
    rows = []
    for index, parameter in enumerate(TRUE_PARAMETERS.index):
        for term, (variable, divisor) in terms.items():
            draws = stan_fit.stan_variable(variable)[:, index].reshape(stan_fit.chains, -1)
            draws = draws / divisor
            diagnostics = float(arviz.ess(draws)), float(arviz.rhat(draws))
            rows.append((parameter, term, draws.mean(), draws.std(ddof=1), *diagnostics))
    return pd.DataFrame(rows, columns=["parameter", "term", "estimate", "se", "ess", "rhat"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chains", type=int, default=2)
    parser.add_argument("--warmup", type=int, default=400)
    parser.add_argument("--draws", type=int, default=2000, help="draws per chain")
    parser.add_argument("--build-directory", type=Path, help="keeps Stan's executable and draws")
    options = parser.parse_args()

    steps = simulate_steps(np.random.default_rng(0))
    steps.to_csv(DATA_DIRECTORY / "two_step.csv.gz", index=False, compression=GZIP_OPTIONS)
    data = build_stan_data(steps)
    print("Prior units:", data["prior_unit"], flush=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.build_directory or temporary_directory
        model = cmdstanpy.CmdStanModel(
            stan_file=shutil.copy2(DIRECTORY / "two_step.stan", directory)
        )
        common = {"data": data, "seed": 1, "sig_figs": 17, "show_progress": False}
        initial_point = model.sample(
            chains=1, fixed_param=True, iter_sampling=1, adapt_engaged=False, inits=1, **common
        )
        check_log_likelihood(steps, initial_point)
        stan_fit = model.sample(
            chains=options.chains,
            parallel_chains=1,
            iter_warmup=options.warmup,
            iter_sampling=options.draws,
            inits=0.5,
            output_dir=directory,
            **common,
        )
        check_log_likelihood(steps, stan_fit)
        summary = summarise_draws(stan_fit, steps.groupby("subject").age.first().std(ddof=0))
        print(summary.to_string(), f"\n{stan_fit.divergences.sum()} divergences")
    summary.to_csv(DATA_DIRECTORY / "two_step_posterior.csv", index=False, float_format="%.5g")


if __name__ == "__main__":
    main()
