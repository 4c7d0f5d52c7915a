"""NumPy reference implementations of the SR."""

from itertools import pairwise

import numpy as np


def learn_td_sr(episodes, state_count, alpha=0.1, gamma=0.9, lambda_=0.0, initial=None):
    """Return the SR after TD(λ) with dutch traces, counting from the current state."""
    m = np.eye(state_count) if initial is None else np.array(initial, float)
    one_hot = np.eye(state_count)
    for episode in episodes:
        z = np.zeros(state_count)
        for state, next_state in pairwise(episode):
            z[state] = (1 - alpha) * z[state] + 1
            error = one_hot[state] + gamma * m[next_state] - m[state]
            m[z > 0] += alpha * np.outer(z[z > 0], error)
            z *= gamma * lambda_
    return m


def solve_sr(weights, gamma=0.9):
    """Return (I − γP)⁻¹, where P is `weights` with each row normalised."""
    weights = np.asarray(weights, float)
    p = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    return np.linalg.inv(np.eye(len(p)) - gamma * p)


def assert_close(actual, expected, tolerance=1e-12):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)
