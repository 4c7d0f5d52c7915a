"""Small cases with closed-form answers. Each guards against a common implementation error."""

import numpy as np
import pytest
from reference_sr import assert_close

import srkit

PATH = [(0, 1), (1, 2), (2, 3)]


def test_terminating_path_has_geometric_occupancies():
    expected = [1, 0.9, 0.81, 0.729]
    assert_close(srkit.solve(PATH, directed=True, gamma=0.9).row(0), expected)
    assert_close(srkit.learn([[0, 1, 2, 3]] * 3, alpha=1, gamma=0.9).row(0), expected)


def test_absorbing_state_accumulates_visits():
    solved_sr = srkit.solve([*PATH, (3, 3)], directed=True, gamma=0.9)
    assert_close(solved_sr.column(3), [7.29, 8.1, 9, 10])
    assert_close(solved_sr.matrix[:, 3], [7.29, 8.1, 9, 10])


@pytest.mark.parametrize(
    ("count", "expected_times_3"), [("current", [[4, 2], [2, 4]]), ("next", [[2, 4], [4, 2]])]
)
def test_two_state_cycle_matches_the_closed_form(count, expected_times_3):
    assert_close(3 * srkit.solve([(0, 1)], gamma=0.5, count=count).matrix, expected_times_3)
    assert_close(
        3 * srkit.learn([0, 1] * 500, gamma=0.5, alpha=0.5, count=count).matrix, expected_times_3
    )


def test_nothing_is_learned_across_episodes():
    assert srkit.learn([[0, 1]] * 500, gamma=0.5).matrix[1, 0] == 0
    assert srkit.learn([0, 1] * 500, gamma=0.5).matrix[1, 0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("trace", ["dutch", "accumulating", "replacing"])
def test_lambda_1_learns_an_episode_in_one_pass(trace):
    learned_sr = srkit.learn([0, 1, 2], alpha=1, gamma=0.5, lambda_=1, trace=trace)
    assert_close(learned_sr.row(0), [1, 0.5, 0.25])


def test_gamma_1_requires_termination():
    assert_close(srkit.solve([(0, 1)], directed=True, gamma=1).matrix, [[1, 1], [0, 1]])
    assert_close(srkit.learn([0, 1], alpha=1, gamma=1).matrix, [[1, 1], [0, 1]])
    with pytest.raises(ValueError, match='state "0" cannot reach a terminal state'):
        srkit.solve([(0, 1)], gamma=1)
    with pytest.raises(ValueError, match='state "0" cannot reach a terminal state'):
        srkit.learn([0, 1, 0], gamma=1)


def test_undirected_path_is_not_symmetric():
    matrix = srkit.solve(PATH[:2], gamma=0.5).matrix
    assert_close([matrix[0, 1], matrix[1, 0]], [2 / 3, 1 / 3])
    assert_close(np.sort(np.linalg.eigvals(matrix)), [2 / 3, 1, 2])


def test_directed_ring_has_complex_eigenvalues():
    values = np.linalg.eigvals(srkit.solve("ring:3", directed=True, gamma=0.5).matrix)
    assert_close(values[np.argsort(values.imag)], [0.71429 - 0.24744j, 2, 0.71429 + 0.24744j], 1e-5)


@pytest.mark.parametrize("gamma", [0.5, 0.99, 0.99999])
def test_single_row_is_solved_without_forming_an_80_gb_matrix(gamma):
    state_count = 100_000
    row = srkit.solve(f"ring:{state_count}", directed=True, gamma=gamma).row(1)
    assert_close(row, gamma ** np.arange(state_count) / (1 - gamma**state_count), 1e-10)


def test_gamma_0_gives_the_identity_or_the_transition_matrix():
    assert_close(srkit.solve("path:3", gamma=0).matrix, np.eye(3))
    p = [[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]]
    assert_close(srkit.solve("path:3", gamma=0, count="next").matrix, p)


def test_walk_has_its_length_and_follows_the_weights():
    edges = [("a", "b", 1), ("a", "c", 3), ("b", "a", 1), ("c", "a", 1)]
    steps = srkit.walk(edges, directed=True, steps=5000, seed=1).to_frame()
    assert len(steps) == 5000
    assert set(zip(steps["from"], steps.to, strict=True)) == {edge[:2] for edge in edges}
    assert list(steps["from"][1:]) == list(steps.to[:-1])
    standard_error = (0.75 * 0.25 / 2500) ** 0.5
    assert abs((steps.to == "c").sum() / 2500 - 0.75) < 4 * standard_error


def test_state_without_outgoing_edges_starts_a_new_episode():
    steps = srkit.walk("path:3", directed=True, start=1, steps=5).to_frame()
    assert steps.to_numpy().tolist() == [[1, 2, 1], [2, 3, 1], [1, 2, 2], [2, 3, 2], [1, 2, 3]]
