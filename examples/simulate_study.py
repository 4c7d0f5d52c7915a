"""Generate the simulated study of the guide to fitting. Run it from the project root."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

import srkit

SUBJECT_COUNT, TRIAL_COUNT = 40, 400
rng = np.random.default_rng(1)
ids = np.arange(1, SUBJECT_COUNT + 1)
ages = rng.uniform(8, 25, SUBJECT_COUNT).round(1)


def simulate_trials(subject: int, age: float) -> pd.DataFrame:
    nodes = srkit.walk("community", steps=TRIAL_COUNT, seed=subject)["to"]
    trial_index, is_correct = np.arange(TRIAL_COUNT), rng.random(TRIAL_COUNT) < 0.95
    columns = {"block": 1 + trial_index // 200, "trial": 1 + trial_index, "node": nodes}
    return pd.DataFrame({"id": subject, "age": age, **columns, "correct": is_correct.astype(int)})


def sample_subject_values(mean: float, deviation: float, slope: float = 0) -> np.ndarray:
    return rng.normal(mean + slope * (ages - ages.mean()), deviation)


reaction_times = srkit.simulate(
    pd.concat(map(simulate_trials, ids.tolist(), ages)),
    "rt ~ sr(node) + recency(node) + log(trial)",
    family="lognormal",
    subject="id",
    episode="block",
    seed=1,
    parameters={
        "id": ids,
        "sr.alpha": ndtr(sample_subject_values(-0.84, 0.3)),
        "sr.gamma": 0.99 * ndtr(sample_subject_values(0.27, 0.3, slope=0.08)),
        "recency.alpha": ndtr(sample_subject_values(-0.52, 0.3)),
        "sigma": np.exp(sample_subject_values(-1.6, 0.15)),
        "sr": sample_subject_values(-1.5, 0.4),
        "recency": sample_subject_values(-0.4, 0.15),
        "intercept": sample_subject_values(6.7, 0.15, slope=-0.02),
        "log(trial)": sample_subject_values(-0.04, 0.02),
    },
)
reaction_times.astype({"rt": int}).to_csv("examples/reaction_times.csv", index=False)

# Which of two members of the karate club is closer to a third?
members = rng.permuted(np.tile(np.arange(1, 35), (20 * 100, 1)), axis=1)[:, :3]
choice_trials = pd.DataFrame(members, columns=["goal", "left", "right"])
choice_trials.insert(0, "id", np.repeat(np.arange(1, 21), 100))
srkit.simulate(
    choice_trials,
    "choice ~ sr(option, goal)",
    options=["left", "right"],
    graph="karate",
    subject="id",
    seed=1,
    parameters={
        "id": np.arange(1, 21),
        "sr.gamma": 0.99 * ndtr(rng.normal(0.55, 0.3, 20)),
        "sr": rng.normal(40, 10, 20),
    },
).to_csv("examples/choices.csv", index=False)
