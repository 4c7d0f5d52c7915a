"""Networks, against exact values."""

import pickle
import subprocess
import time
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from reference_sr import assert_close

import srkit

MAZE = "S..1\nS#w.\nSS.S"
SMALL = {"explore": 1000, "steps": 1000, "pretraining": 150, "updates": 1500, "hidden": 64}
SMALL |= {"features": 16, "batch": 32, "gamma": 0.8, "max_steps": 50, "seed": 1}
TINY = {**SMALL, "explore": 200, "steps": 100, "pretraining": 20, "updates": 20, "pixels": 8}


def compute_exact_q(maze, gamma=0.8, rewards=None, reduce=np.max):
    """Return Q by state and action, with NaN for terminal states."""
    world = srkit.World(maze)
    table, state_indices = (
        world.to_frame(),
        {state: index for index, state in enumerate(world.states)},
    )
    nonterminal_indices, next_states = (
        table.state[::4].map(state_indices),
        table.next.map(state_indices).to_numpy(),
    )
    transition_rewards = table.reward.to_numpy() if rewards is None else rewards[next_states]
    q, values = np.full((len(state_indices), 4), np.nan), np.zeros(len(state_indices))
    for _ in range(200):
        q[nonterminal_indices] = (transition_rewards + gamma * values[next_states]).reshape(-1, 4)
        values[nonterminal_indices] = reduce(q[nonterminal_indices], axis=1)
    return q


def assert_learned(actual, exact, tolerance):
    is_nonterminal = ~np.isnan(exact)
    assert_close(actual[is_nonterminal], exact[is_nonterminal], tolerance)


def format_flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())


@pytest.fixture(scope="module")
def dsr():
    return srkit.train("dsr", MAZE, pixels=16, **{**SMALL, "hidden": 256, "updates": 3000})


def test_dsr_learns_the_optimal_values_from_pixels(dsr):
    observations = dsr.observe(MAZE)[1]
    assert (observations.shape, dsr.score) == ((11, 16, 16, 3), 1)
    assert_learned(dsr.q(observations), compute_exact_q(MAZE), 0.03)
    assert_close(dsr.psi(observations) @ dsr.weights, dsr.q(observations), 1e-5)
    assert_close(dsr.q(observations[2]), dsr.q(observations)[2], 1e-5)


def test_dqn_learns_the_optimal_values_from_pixels():
    dqn = srkit.train("dqn", MAZE, pixels=8, **SMALL)
    assert_learned(dqn.q(dqn.observe(MAZE)[1]), compute_exact_q(MAZE), 0.03)
    with pytest.raises(ValueError, match="neither ψ nor w"):
        dqn.psi(dqn.observe(MAZE)[1])


def test_refitting_only_weights_tracks_a_tripled_reward(dsr):
    states, observations = dsr.observe(MAZE)
    rewards = 3.0 * (np.array(states) == "r1c4")
    tripled_reward_maze = MAZE.replace("1", "3")
    retrained_network = srkit.train(
        "dsr", tripled_reward_maze, init=dsr, weights_only=True, explore=500, seed=1
    )
    for updated_network in (
        dsr.refit(observations, rewards),
        dsr.with_weights(3 * dsr.weights),
        retrained_network,
    ):
        assert_learned(updated_network.q(observations), compute_exact_q(tripled_reward_maze), 0.15)
        assert np.array_equal(updated_network.psi(observations), dsr.psi(observations))


def test_uniform_policy_successor_features_evaluate_any_reward():
    maze = MAZE.replace("1", ".")
    options = {**SMALL, "updates": 2500, "hidden": 128}
    network = srkit.train("dsr", maze, policy="uniform", pixels=8, **options)
    observations = network.observe(maze)[1]
    for rewards in np.eye(len(observations))[[0, 5, 10]]:
        exact_q = compute_exact_q(maze, rewards=rewards, reduce=np.mean)
        assert_learned(network.refit(observations, rewards).q(observations), exact_q, 0.1)


@pytest.mark.parametrize("method", ["dsr", "dqn"])
def test_recorded_transitions_bootstrap_unless_terminal_and_allow_action_rewards(method):
    # Action 0 is a self-transition with reward 1. Action 1 has reward 2, and continues from the
    # first state but terminates in the second. The reward is thus not a function of the next state.
    states, actions = np.resize([0, 0, 1, 1], 40), np.resize([0, 1], 40)
    data = {
        "observations": np.eye(2)[states],
        "next_observations": np.eye(2)[states | actions],
        "actions": actions,
        "rewards": 1 + actions,
        "terminated": states & actions,
    }
    options = {"gamma": 0.6, "features": 8, "hidden": 32, "batch": 8, "updates": 1500, "seed": 1}
    network = srkit.train(method, data, pretraining=50, **options)
    assert_close(network.q(np.eye(2)), [[3.1, 3.5], [2.5, 2]], 0.02)
    np.savez("steps.npz", **{name: np.asfortranarray(array) for name, array in data.items()})
    file_network = srkit.train(method, "steps.npz", pretraining=50, **options)
    assert np.array_equal(file_network.q(np.eye(2)), network.q(np.eye(2)))


def create_task(*rows):
    return pd.DataFrame(rows, columns=["state", "action", "next", "reward"])


@pytest.mark.parametrize("method", ["dsr", "dqn", "vsp"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_learning_is_invariant_to_reward_scale(method, unit):
    options = {**TINY, "updates": 600, "pixels": None}
    initial_network = srkit.train(
        method, create_task(("a", "x", "e", 1), ("a", "y", "e", 2)), **options
    )
    bandit = create_task(("a", "x", "e", unit), ("a", "y", "e", 2 * unit))
    for init in [None] if method == "vsp" else [None, initial_network]:
        assert_close(
            srkit.train(method, bandit, init=init, **options).q([1, 0]) / unit, [1, 2], 0.05
        )


def test_unsupported_or_mismatched_task_table_is_rejected():
    options, rows = {**TINY, "pixels": None}, [("a", "x", "e", 1), ("a", "y", "e", 2)]
    network = srkit.train("dsr", create_task(*rows), **options)
    with pytest.raises(ValueError, match="depends on the action"):
        srkit.train("dsr", create_task(*rows), init=network, weights_only=True, **options)
    for old_label, new_label, noun in [("a", "start", "states"), ("x", "z", "actions")]:
        with pytest.raises(ValueError, match=f"the model's {noun} are"):
            srkit.predict(network, create_task(*rows).replace(old_label, new_label))
    with pytest.raises(ValueError, match='"b" lacks some actions'):
        srkit.train("dsr", create_task(*rows, ("b", "x", "e", 0)), **options)


def test_dsr_solves_frozen_lake():
    environment = gymnasium.make("FrozenLake-v1", is_slippery=False)
    options = {**SMALL, "explore": 4000, "features": 24}
    q, state = srkit.train("dsr", environment, **options).q(np.eye(16)), environment.reset()[0]
    for _ in range(6):
        state, reward, *_ = environment.step(q[state].argmax())
    assert reward == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", [100, 101, 102])
def test_dsr_balances_cart_pole(seed):
    environment = gymnasium.make("CartPole-v1")
    network = srkit.train("dsr", environment, gamma=0.99, steps=30_000, updates=10_000, seed=seed)
    step_count = 0
    for episode in range(10):
        observations, end_flags = environment.reset(seed=episode)[0], [False]
        while not any(end_flags):
            observations, _, *end_flags, _ = environment.step(network.q(observations).argmax())
            step_count += 1
    # Random actions last about 22 steps.
    assert step_count / 10 > 100


def test_previous_task_is_retained_after_training_a_new_one(dsr):
    other_maze = "1..S\n.#wS\nSS.S"
    network = srkit.train("dsr", other_maze, init=dsr, **{**SMALL, "hidden": None})
    assert (network.tasks, network.score) == ([1, 2], 1)
    first_task = pickle.loads(pickle.dumps(network)).for_task(1)
    assert_learned(first_task.q(network.observe(MAZE)[1]), compute_exact_q(MAZE), 0.05)


def test_first_person_view_has_a_state_for_each_heading():
    network = srkit.train("dsr", "S.1", view="first-person", **{**SMALL, "pixels": 8})
    q = srkit.predict(network, "S.1").to_frame().groupby("state").value.max()
    assert_close(q[["r1c2-right", "r1c1-right", "r1c1-up", "r1c1-left"]], 0.8 ** np.arange(4), 0.03)


def test_vsp_learns_household_by_imitation_and_transfers_by_weights():
    options = {"explore": 1000, "pretraining": 400, "batch": 32, "seed": 1}
    hard_task_network = srkit.train("vsp", "household:hard", steps=200, updates=100, **options)
    assert hard_task_network.score > 0.9
    easy_task_network = srkit.train(
        "vsp", "household:easy", init=hard_task_network, weights_only=True, **options
    )
    assert easy_task_network.score > 0.9
    observations = np.zeros((32, 32, 4), np.uint8)
    assert np.array_equal(
        easy_task_network.for_task("hard").q(observations), hard_task_network.q(observations)
    )
    assert_close(
        easy_task_network.psi(observations) @ easy_task_network.weights,
        easy_task_network.q(observations),
        1e-4,
    )


def test_killed_training_resumes_to_an_identical_network(command):
    options = {**SMALL, "pixels": 8, "updates": 4000, "hidden": 8, "batch": 4, "rounds": 2}
    command_line, checkpoint = (
        f"train dsr pond {format_flags(options)}",
        Path("model/checkpoint.safetensors"),
    )
    with subprocess.Popen([*command.argv, *command_line.split(), "-o", "model"]) as process:
        while process.poll() is None and not checkpoint.exists():
            time.sleep(0.01)
        process.kill()
    content = checkpoint.read_bytes()
    assert (
        "unfinished run had `--gamma` 0.8"
        in command.run(f"train dsr pond -o model {format_flags({**options, 'gamma': 0.5})}").stderr
    )
    assert "another world" in command.run(f"{command_line} --slip 0.1 -o model").stderr
    assert "unfinished" in command.run("predict model pond").stderr
    checkpoint.write_bytes(content[:-100])
    assert "truncated or corrupt" in command.run(f"{command_line} -o model").stderr
    checkpoint.write_bytes(content)
    assert "resuming from update" in command(f"{command_line} -o model").stderr
    assert not checkpoint.exists()
    resumed_network, uninterrupted_network = (
        srkit.load("model"),
        srkit.train("dsr", "pond", **options),
    )
    observations = uninterrupted_network.observe("pond")[1]
    assert np.array_equal(
        resumed_network.psi(observations), uninterrupted_network.psi(observations)
    )
    assert resumed_network.to_frame().equals(uninterrupted_network.to_frame())


def test_cli_predictions_match_python_and_feed_linear_features(command, dsr):
    dsr.save("model")
    Path("maze.txt").write_text(MAZE)
    states, observations = dsr.observe(MAZE)
    for kind in ("q", "phi", "psi", "weights"):
        table = command.read_table(f"predict model maze.txt --kind {kind} --plot {kind}.png")
        expected = dsr.weights if kind == "weights" else getattr(dsr, kind)(observations)
        if kind in ("q", "psi"):
            expected[states.index("r1c4")] = 0
        assert_close(table.select_dtypes(float).to_numpy().ravel(), expected.ravel(), 1e-5)
    Path("r.csv").write_text("state,reward\nr1c4,3\n")
    tripled_values = command.read_table("predict model maze.txt --reward r.csv").value.to_numpy()
    assert_learned(tripled_values.reshape(-1, 4), 3 * compute_exact_q(MAZE), 0.15)

    walk = srkit.walk(MAZE, steps=2000, seed=1)
    np.save("film.npy", observations[[states.index(state) for state in walk["from"]]])
    command("predict model film.npy --kind phi -o phi.csv")
    command("features phi.csv --inputs phi --method lstd -o sf.npz")
    linear_features, visits = (
        srkit.load("sf.npz"),
        pd.get_dummies(walk["from"])[states].to_numpy(float),
    )
    tabular_sr = srkit.features(visits, method="lstd").psi(np.eye(11))
    assert_close(
        linear_features.psi(dsr.phi(observations)), tabular_sr @ dsr.phi(observations), 1e-2
    )


def test_format_1_network_loads(project):
    network = srkit.load(project / "python/tests/data/network_format_1.safetensors")
    assert_close(network.q(network.observe("S.1")[1])[:2].max(axis=1), [0.8, 1], 0.05)


def test_invalid_observations_and_corrupt_files_are_rejected(dsr):
    observations = dsr.observe(MAZE)[1]
    for invalid_observations, message in [
        (observations[:, :8], "11×8×16×3, and the model takes any number × 16×16×3"),
        (observations / 256, "observation 1: .* integers from 0 to 255"),
        (observations[:0], "no observations"),
    ]:
        with pytest.raises(ValueError, match=message):
            dsr.q(invalid_observations)
    with pytest.raises(ValueError, match="16 finite numbers"):
        dsr.with_weights([1, 2])
    with pytest.raises(ValueError, match="16×16×3 bytes and 4 actions, but here there are 8×8×3"):
        srkit.train("dsr", MAZE, init=dsr, pixels=8)
    dsr.save("model")
    with pytest.raises(ValueError, match="would replace an input"):
        srkit.train("dsr", MAZE, "model", init="model")
    unchanged_network = srkit.train("dsr", MAZE, init=dsr, weights_only=True, explore=0, updates=1)
    assert np.array_equal(unchanged_network.weights, dsr.weights)
    model_path = Path("model/model.safetensors")
    content = model_path.read_bytes()
    for length in (0, 5, 200, len(content) - 1):
        model_path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated or corrupt"):
            srkit.load("model")


@pytest.mark.parametrize(
    ("method", "source", "options", "message"),
    [
        ("dsr", MAZE, {"alpha": 1, "pretraining": 200}, "features collapsed"),
        ("dsr", MAZE, {"alpha": 1, "pretraining": 0, "updates": 300}, "diverged"),
        ("dsr", "S#\n##", {}, "every observation so far is the same"),
        ("dsr", MAZE, {"gamma": 1}, "below 1"),
        ("dsr", MAZE, {"pixels": 2}, "from 8"),
        ("dsr", MAZE, {"weights_only": True}, "needs a trained model"),
        ("dsn", MAZE, {}, "dsr"),
        ("vsp", "household:cup-table", {"pixels": None}, "no task"),
        ("dsr", "household:easy,hard", {"pixels": None}, "one task at a time"),
        ("dsr", gymnasium.make("Pendulum-v1"), {}, "discrete actions"),
        ("dsr", {"observations": [0]}, {}, "need next_observations"),
    ],
)
def test_invalid_input_error_names_the_cause(method, source, options, message):
    with pytest.raises(ValueError, match=message):
        srkit.train(method, source, **{**TINY, **options})


def test_oversized_replay_buffer_is_rejected_before_training():
    with pytest.raises(MemoryError, match="replay buffer"):
        srkit.train("vsp", "household", steps=10**9)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kulkarni2016", "zhang2017", "zhu2017"])
def test_deep_paper_claims_hold(name):
    claims = srkit.reproduce(name, seed=100).claims
    # The manual reports that transfer is no faster to a maze whose goal has moved.
    assert set(claims.claim[~claims.holds]) <= {"transfer is faster when the goal has moved"}


def test_checkpoint_does_not_resume_with_different_observations(command):
    observations = np.random.default_rng(1).random((50, 3))
    steps = {"actions": np.arange(50) % 2, "rewards": np.arange(50), "terminated": np.zeros(50)}
    np.savez("steps.npz", observations=observations, next_observations=observations[::-1], **steps)
    command_line = "train dqn steps.npz --updates 100000000 --hidden 8 --batch 4 -o model"
    with subprocess.Popen([*command.argv, *command_line.split()]) as process:
        while process.poll() is None and not Path("model/checkpoint.safetensors").exists():
            time.sleep(0.01)
        process.kill()
    np.savez(
        "steps.npz", observations=2 * observations, next_observations=observations[::-1], **steps
    )
    assert "another world" in command.run(command_line, timeout=60).stderr


def test_predictions_use_the_terminal_states_of_training():
    network = srkit.train("dsr", MAZE, terminal=["r3c1"], start=["r1c1"], **TINY)
    q = srkit.predict(network, MAZE).to_frame().groupby("state").value.agg(np.any)
    assert q.index[~q].tolist() == ["r3c1"]
    with pytest.raises(ValueError, match="2 weights given for 16 features"):
        srkit.predict(network, MAZE, weights=[1, 2])
