"""srkit's DSR algorithm, as an optimised PyTorch baseline.

It stores each distinct image once, caches φ once the encoder is frozen, computes the targets of 50
updates in one batch, and uses fused Adam. The maze is a table, and its images are pre-rendered.
"""

import numpy as np
import torch
from torch import nn

FEATURES, HIDDEN, BATCH, GAMMA, TARGET_INTERVAL = 64, 256, 64, 0.95, 50
EXPLORE, STEPS, PRETRAINING, UPDATES = 5000, 10_000, 500, 4000


class Maze:
    """A tabular maze: each state's `next_states` by action, and its `rewards` on arrival."""

    def __init__(self, next_states, rewards, terminal, starts, seed):
        self.next_states, self.rewards, self.terminal = next_states, rewards, terminal
        self.starts, self.rng, self.steps = starts, np.random.default_rng(seed), []

    def collect_steps(self, step_count, greedy_actions=None):
        while len(self.steps) < step_count:
            state = self.rng.choice(self.starts)
            for draw, action in zip(
                self.rng.random(500), self.rng.integers(4, size=500), strict=True
            ):
                chosen_action = (
                    action if greedy_actions is None or draw < 0.2 else greedy_actions[state]
                )
                self.steps.append(
                    (state, chosen_action, state := self.next_states[state][chosen_action])
                )
                if self.terminal[state]:
                    break


def learn_features(images, rewards, entered_states):
    encoder = nn.Sequential(
        *(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 2, 2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(512, FEATURES - 2), nn.Tanh()),
    )
    decoder = nn.Sequential(
        *(nn.Linear(FEATURES - 2, 512), nn.ReLU(), nn.Unflatten(1, (32, 4, 4))),
        *(nn.ConvTranspose2d(32, 16, 2, 2), nn.ReLU(), nn.ConvTranspose2d(16, 3, 4, 4)),
    )
    reward_head = nn.Linear(FEATURES - 2, 1)
    optimizer = torch.optim.Adam(
        nn.ModuleList([encoder, decoder, reward_head]).parameters(), fused=True
    )
    rewarded_states = entered_states[rewards[entered_states] != 0]
    for _ in range(PRETRAINING):
        batch = entered_states[torch.randint(len(entered_states), (BATCH,))]
        batch[4::5] = rewarded_states[torch.randint(len(rewarded_states), (BATCH // 5,))]
        inputs = images[batch]
        features = encoder(inputs)
        loss = nn.functional.mse_loss(decoder(features), inputs)
        optimizer.zero_grad()
        (loss + nn.functional.mse_loss(reward_head(features)[:, 0], rewards[batch])).backward()
        optimizer.step()
    centred_features = encoder(images).detach().double()
    centred_features -= centred_features.mean(0)
    variances, principal_axes = torch.linalg.eigh(
        centred_features.T @ centred_features / len(centred_features)
    )
    whitened_features = (
        centred_features
        @ principal_axes
        * (variances + 1e-3 * variances[-1]).rsqrt()
        @ principal_axes.T
    )
    return nn.functional.pad(nn.functional.pad(whitened_features, (1, 0), value=1), (0, 1))


def fit_weights(phi, rewards, entered_states):
    weighted_phi = phi.T * torch.bincount(entered_states, minlength=len(phi))
    return torch.linalg.solve(
        weighted_phi @ phi + 1e-3 * torch.eye(FEATURES), weighted_phi @ rewards.double()
    )


def train(images, maze, seed):
    """Train DSR, and return Q by state and action."""
    torch.manual_seed(seed)
    images = torch.tensor(images).permute(0, 3, 1, 2).float()
    images -= images.mean(0)
    rewards, nonterminal_mask = torch.tensor(maze.rewards).float(), ~torch.tensor(maze.terminal)
    maze.collect_steps(EXPLORE)
    steps = torch.tensor(maze.steps)
    phi = learn_features(images / images.std(), rewards, steps[:, 2])
    householder_vector = fit_weights(phi, rewards, steps[:, 2])
    householder_vector[[0, -1]] = 0
    householder_vector[1] += householder_vector.norm() * householder_vector[1].sign()
    phi -= (
        2
        * torch.outer(phi @ householder_vector, householder_vector)
        / (householder_vector @ householder_vector)
    )
    w, phi = fit_weights(phi, rewards, steps[:, 2]).float(), phi.float()
    cumulants, w[-1] = phi.clone(), 1
    cumulants[:, -1] = rewards - phi @ w
    loss_projections = torch.stack([4 * w, 0.8 * torch.eye(FEATURES)[-1]], 1)

    hidden_layer = nn.Linear(FEATURES, HIDDEN)
    output_weights, bias = (
        nn.Parameter(torch.empty(4, row_count, FEATURES).uniform_(-1, 1) / HIDDEN**0.5)
        for row_count in (HIDDEN, 1)
    )
    carries_value = torch.isin(torch.arange(FEATURES), torch.tensor([0, 1, FEATURES - 1]))
    connectivity_mask = (carries_value == (torch.arange(HIDDEN) % 2 == 0)[:, None]).float()
    optimizer = torch.optim.Adam([*hidden_layer.parameters(), output_weights, bias], fused=True)

    def compute_psi(rows):
        return hidden_layer(rows).relu() @ (output_weights * connectivity_mask) + bias

    projection_weights = torch.cat([w[:-1], cumulants[:, -1].square().mean()[None] + 1e-6])
    for update_count in range(0, UPDATES, TARGET_INTERVAL):
        optimizer.param_groups[0]["lr"] = 1e-3 * min(
            1, 2 - (2 * update_count + TARGET_INTERVAL) / UPDATES
        )
        with torch.no_grad():
            all_psi = compute_psi(phi)
            values, greedy_actions = (all_psi @ w).max(0)
            bootstrap_psi = all_psi[greedy_actions, torch.arange(len(phi))]
            bootstrap_psi += torch.outer(
                values.clamp(-0.5 / (1 - GAMMA), 1) - values,
                projection_weights / (projection_weights @ w),
            )
            targets = cumulants + GAMMA * nonterminal_mask[:, None] * bootstrap_psi
        maze.collect_steps(
            EXPLORE + STEPS * (update_count + TARGET_INTERVAL) // UPDATES, greedy_actions.tolist()
        )
        steps = torch.cat([steps, torch.tensor(maze.steps[len(steps) :]).reshape(-1, 3).long()])
        steps_by_action = (steps[steps[:, 1] == action] for action in range(4))
        batches = [
            action_steps[torch.randint(len(action_steps), (TARGET_INTERVAL, BATCH // 4))]
            for action_steps in steps_by_action
        ]
        for batch in torch.stack(batches, 1):
            errors = compute_psi(phi[batch[..., 0]]) - targets[batch[..., 2]]
            optimizer.zero_grad()
            (errors.square().mean() + (errors @ loss_projections).square().mean()).backward()
            optimizer.step()
    return (compute_psi(phi) @ w).T.numpy(force=True)
