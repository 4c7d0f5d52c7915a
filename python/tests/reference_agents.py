"""A small MDP, and reference implementations of the agents' update rules."""

import numpy as np
import pandas as pd

STATE_COUNT, ACTION_COUNT = 6, 2
TERMINAL_STATES = [4, 5]
ARRIVAL_REWARDS = np.array([0, 0.2, 0, -0.1, 1, -0.5])
"""The reward for entering each state."""
TASK = pd.DataFrame(
    [
        *[(0, 0, 1, 0.8), (0, 0, 2, 0.2), (0, 1, 2, 0.7), (0, 1, 5, 0.3)],
        *[(1, 0, 3, 0.9), (1, 0, 0, 0.1), (1, 1, 5, 0.6), (1, 1, 1, 0.4)],
        *[(2, 0, 5, 0.5), (2, 0, 0, 0.5), (2, 1, 4, 0.8), (2, 1, 3, 0.2)],
        *[(3, 0, 4, 1.0), (3, 1, 2, 0.3), (3, 1, 5, 0.7)],
    ],
    columns=["state", "action", "next", "probability"],
).assign(reward=lambda rows: ARRIVAL_REWARDS[rows.next])
P = np.zeros((STATE_COUNT, ACTION_COUNT, STATE_COUNT))
P[TASK.state, TASK.action, TASK.next] = TASK.probability


def compute_successor(policy, gamma):
    return np.linalg.inv(np.eye(STATE_COUNT) - gamma * np.einsum("sa,sat->st", policy, P))


def compute_policy_values(policy, gamma):
    return P @ compute_successor(policy, gamma) @ ARRIVAL_REWARDS


def compute_optimal_values(gamma, p=P, rewards=ARRIVAL_REWARDS):
    q = np.zeros(p.shape[:2])
    while np.abs(q - (q := p @ (rewards + gamma * q.max(1)))).max() > 1e-14:
        pass
    return q


def pivot_by_state_action(frame, column):
    """Return the mean of `column` by state and action, with zeros for terminal states."""
    means = frame.groupby(["state", "action"])[column].mean().unstack()
    return means.reindex(range(STATE_COUNT), fill_value=0).to_numpy()


class ReferenceAgent:
    """A tabular agent of the kind `agent`, updated by the rules in the manual."""

    def __init__(self, agent, alpha, gamma, reward_alpha=0, lambda_=0, reward_rule="delta"):
        self.agent, self.alpha, self.gamma = agent, alpha, gamma
        self.reward_alpha, self.lambda_, self.uses_td_rewards = (
            reward_alpha,
            lambda_,
            reward_rule == "td",
        )
        self.q, self.z = np.zeros((2, STATE_COUNT, ACTION_COUNT))
        self.v, self.r, self.w = np.zeros((3, STATE_COUNT))
        self.h, self.p = np.zeros((2, STATE_COUNT, ACTION_COUNT, STATE_COUNT))
        self.m, self.policy = (
            np.eye(STATE_COUNT),
            np.full((STATE_COUNT, ACTION_COUNT), 1 / ACTION_COUNT),
        )
        self.visited = np.zeros(STATE_COUNT)

    def compute_values(self):
        if self.agent in ("q-learning", "sarsa"):
            return self.q
        if self.agent in ("sr-q", "sr-sarsa"):
            return self.h @ self.r
        if self.agent == "model-based":
            return compute_optimal_values(self.gamma, self.p, self.r)
        if self.agent != "td" and not self.uses_td_rewards:
            return P @ self.m @ self.r
        state_values = self.v if self.agent == "td" else self.m @ self.w
        return P @ (
            self.r + self.gamma * state_values * ~np.isin(range(STATE_COUNT), TERMINAL_STATES)
        )

    def learn(self, state, action, reward, next_state, next_action):
        """Update from one transition, and return the reward prediction error.

        `next_action` is None if the transition terminates.
        """
        discount, one_hot = self.gamma * (next_action is not None), np.eye(STATE_COUNT)
        values = self.compute_values()
        if (
            self.agent in ("q-learning", "sr-q")
            and values[next_state, next_action or 0] < values[next_state].max()
        ):
            next_action = values[next_state].argmax()
        error = reward - self.r[next_state]
        self.r[next_state] += self.reward_alpha * error
        if self.agent in ("td", "q-learning", "sarsa"):
            return self.learn_values(state, action, reward, next_state, next_action or 0, discount)
        if self.agent in ("sr-q", "sr-sarsa"):
            target = one_hot[next_state] + discount * self.h[next_state, next_action or 0]
            self.h[state, action] += self.alpha * (target - self.h[state, action])
        elif self.agent == "model-based":
            rate = self.alpha if self.p[state, action].any() else 1
            self.p[state, action] += rate * (one_hot[next_state] - self.p[state, action])
        elif self.agent == "sr-td":
            target = (
                one_hot[state]
                + (discount if self.uses_td_rewards else self.gamma) * self.m[next_state]
            )
            self.m[state] += self.alpha * (target - self.m[state])
        else:
            self.policy[state] += 0.1 * (np.eye(ACTION_COUNT)[action] - self.policy[state])
            self.visited[state] = 1
            self.m = compute_successor(self.policy * self.visited[:, None], self.gamma)
        if self.uses_td_rewards:
            row = self.m[state]
            error = reward + discount * self.m[next_state] @ self.w - row @ self.w
            self.w += self.reward_alpha * error * row / (row @ row)
        return error

    def learn_values(self, state, action, reward, next_state, next_action, discount):
        if self.agent == "td":
            table, traces, current_index, next_index = self.v, self.z[:, 0], state, next_state
        else:
            table, traces, current_index, next_index = (
                self.q,
                self.z,
                (state, action),
                (next_state, next_action),
            )
        if self.agent == "q-learning" and table[current_index] < table[state].max():
            traces[:] = 0
        error = reward + discount * table[next_index] - table[current_index]
        traces[current_index] = 1
        table += self.alpha * error * traces
        traces *= discount * self.lambda_
        return error
