"""The exact SR of a policy whose transitions can terminate in states that are not terminal."""

import numpy as np
import pytest
from test_gymnasium_contract import TableEnvironment, compute_action_values, generate_table

import srkit


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("policy", "reduce", "gamma"),
    [("optimal", np.nanmax, 0.8), ("uniform", np.nanmean, 0.8), ("uniform", np.nanmean, 1)],
)
def test_values_match_value_iteration_and_survive_saving(seed, policy, reduce, gamma):
    table, masks = generate_table(seed, branch_count=3)
    solved_sr = srkit.solve(TableEnvironment(table, masks), policy=policy, gamma=gamma)
    expected = reduce(compute_action_values(table, masks, reduce, gamma), axis=1)
    assert solved_sr.values() == pytest.approx(expected, abs=1e-9)
    solved_sr.save("sr.npz")
    assert srkit.load("sr.npz").values() == pytest.approx(expected, abs=1e-9)


def test_terminating_transition_does_not_count_as_a_visit():
    table = [[[(0.5, 1 - state, 1, False), (0.5, state, 0, True)]] for state in (0, 1)]
    expected = np.linalg.inv([[1, -0.5], [-0.5, 1]])
    assert srkit.solve(TableEnvironment(table), gamma=1).matrix == pytest.approx(expected)
