"""Deep successor learning."""

import numpy as np
from job import Job, JobIterator

import srkit


def create_dsr_job() -> Job:
    import dsr_in_torch

    states, images = srkit.train("dsr", "pond", updates=0).observe("pond")
    table = srkit.World("pond").to_frame()
    state_indices = {state: index for index, state in enumerate(states)}
    nonterminal_indices = table.state[::4].map(state_indices).to_numpy()
    next_states, rewards = np.zeros((len(states), 4), int), np.zeros(len(states))
    next_states[nonterminal_indices] = table.next.map(state_indices).to_numpy().reshape(-1, 4)
    rewards[next_states[nonterminal_indices].ravel()] = table.reward
    values = np.zeros(len(states))
    for _ in range(200):
        exact_q = (rewards + 0.95 * values)[next_states[nonterminal_indices]]
        values[nonterminal_indices] = exact_q.max(axis=1)

    def train_in_torch() -> np.ndarray:
        terminal_mask, start_states = (rewards == 1).tolist(), np.flatnonzero(rewards == 0)
        maze = dsr_in_torch.Maze(
            next_states.tolist(), rewards.tolist(), terminal_mask, start_states, 100
        )
        return dsr_in_torch.train(images, maze, 100)

    def compute_suboptimal_fraction(q: np.ndarray) -> float:
        chosen_values = exact_q[
            np.arange(len(nonterminal_indices)), q[nonterminal_indices].argmax(axis=1)
        ]
        return np.mean(chosen_values < values[nonterminal_indices] - 1e-9)

    return Job(
        lambda: srkit.train("dsr", "pond", seed=100).q(images),
        "PyTorch",
        train_in_torch,
        target=1,
        compute_discrepancy=lambda *q_values: max(map(compute_suboptimal_fraction, q_values)),
        tolerance=0.05,
        max_rounds=3,
    )


def list_jobs() -> JobIterator:
    yield "DSR, from pixels to an optimal policy", create_dsr_job
