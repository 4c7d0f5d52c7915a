"""Benchmarks of agents: a complete interaction loop, and a complete paper."""

from functools import partial

import numpy as np
from job import Job, JobIterator
from numba import njit, prange

import srkit

ALPHA, GAMMA, EPSILON, MAX_STEPS = 0.1, 0.9, 0.1, 1000


@njit(fastmath=True)
def select_action(h, w, state, q):
    """Return an ε-greedy action and a greedy action, equal if possible. Ties break at random."""
    for action in range(4):
        total = 0.0
        for j in range(len(w)):
            total += h[state, action, j] * w[j]
        q[action] = total
    max_value, greedy_action, tie_count = q.max(), 0, 0
    for action in range(4):
        if q[action] == max_value:
            tie_count += 1
            if tie_count == 1 or np.random.random() * tie_count < 1:  # noqa: NPY002
                greedy_action = action
    selected_action = np.random.randint(4) if np.random.random() < EPSILON else greedy_action  # noqa: NPY002
    return selected_action, selected_action if q[selected_action] == max_value else greedy_action


@njit(fastmath=True)
def run_sr_q(next_states, start, goal, episode_count, seed):
    """Return the length of each episode."""
    np.random.seed(seed)  # noqa: NPY002
    n = len(next_states)
    h, w, q = np.zeros((n, 4, n)), np.zeros(n), np.zeros(4)
    lengths = np.zeros(episode_count, np.int64)
    for episode in range(episode_count):
        state = start
        action, _ = select_action(h, w, state, q)
        while state != goal and lengths[episode] < MAX_STEPS:
            row, state = h[state, action], next_states[state, action]
            action, greedy_action = select_action(h, w, state, q)
            next_row = h[state, greedy_action]  # The goal's rows stay zero.
            for j in range(n):
                row[j] = (1 - ALPHA) * row[j] + ALPHA * GAMMA * next_row[j]
            row[state] += ALPHA
            w[state] += ALPHA * ((state == goal) - w[state])
            lengths[episode] += 1
    return lengths


def run_all_seeds(next_states, start, goal, episode_count, run_count):
    lengths = np.empty((run_count, episode_count), np.int64)
    for run in prange(run_count):
        lengths[run] = run_sr_q(next_states, start, goal, episode_count, run)
    return lengths


def create_four_rooms_job(runs: int, episodes: int, is_parallel: bool, target: float) -> Job:
    world = srkit.World("four-rooms")
    goal = len(world.states) - 1
    next_states = np.full((goal + 1, 4), goal)
    next_states[:goal] = world.to_frame()["next"].map(world.states.index).to_numpy().reshape(-1, 4)
    run_compiled_seeds = njit(run_all_seeds, parallel=is_parallel)
    return Job(
        lambda: srkit.run("four-rooms", episodes=episodes, runs=runs, seed=1).episodes["steps"],
        "numba, 2 threads" if is_parallel else "numba",
        lambda: run_compiled_seeds(next_states, 0, goal, episodes, runs),
        target,
        # The two sides use different random streams, so only their means are comparable.
        compute_discrepancy=lambda baseline_result, srkit_result: abs(
            srkit_result.mean() / baseline_result.mean() - 1
        ),
        tolerance=0.15 if runs == 1 else 0.03,
    )


def list_jobs(scale: int) -> JobIterator:
    single_run, many_runs = (1, 10_000 * scale), (100, 1000 * scale)
    for (run_count, episode_count), *job_options in (
        (single_run, False, 1.5),
        (many_runs, False, 3),
        (many_runs, True, 1.5),
    ):
        name = f"`sr-q` in four rooms, {run_count} × {episode_count:,} episodes"
        yield name, partial(create_four_rooms_job, run_count, episode_count, *job_options)
    reproduce_russek = partial(srkit.reproduce, "russek2017", runs=500, seed=1)
    yield "The whole Russek table, 500 runs", partial(Job, reproduce_russek, max_rounds=1)
