"""Each command on a tiny and on a large input, of kinds that srkit was not tuned on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from job import BENCHMARK_DIRECTORY

import srkit

RT_FORMULA = "rt ~ sr(node) + recency(node) + log(trial)"
MODEL_OPTIONS = {"family": "lognormal", "subject": "id", "score": "correct", "episode": "block"}
MODEL_OPTIONS |= {"method": "hierarchical"}
SHORT_TRAINING = {"explore": 200, "steps": 100, "pretraining": 20, "updates": 20, "seed": 1}


@dataclass
class Case:
    name: str
    command: str
    source: str | Callable[[], Any]
    """A built-in name, or a function that writes a file or directories and returns their paths."""
    options: dict[str, Any] = field(default_factory=dict)
    argument: str = ""
    """A formula, the name of an analysis or a method, or the world that a network is applied to."""
    output: str | None = None
    """A file to write, instead of building the table in memory."""


def create_csv_factory(
    name: str, generate_columns: Callable[[np.random.Generator], Any]
) -> Callable[[], str]:
    @cache
    def write_csv() -> str:
        pd.DataFrame(generate_columns(np.random.default_rng(1))).to_csv(f"{name}.csv", index=False)
        return f"{name}.csv"

    return write_csv


def sample_words(rng: np.random.Generator, word_count: int, row_count: int) -> Any:
    """Sample words with Zipf-distributed frequencies."""
    return np.char.add("word-", (rng.zipf(1.2, row_count) % word_count).astype(str))


def sample_scale_free_edges(rng: np.random.Generator, node_count: int) -> dict[str, Any]:
    sources = np.repeat(np.arange(1, node_count), 3)
    edges = np.unique([sources, (sources * rng.random(len(sources)) ** 2).astype(int)], axis=1)
    return {"from": edges[0], "to": edges[1]}


def sample_directed_edges(rng: np.random.Generator, node_count: int) -> dict[str, Any]:
    sources = np.repeat(np.arange(node_count), 4)
    edges = np.unique([sources, rng.integers(node_count, size=len(sources))], axis=1)
    return {"from": edges[0], "to": edges[1], "weight": rng.random(edges.shape[1]).round(3) + 1}


def load_study(copies: int, subjects: int = 40, trials: int = 400) -> Any:
    rows = pd.read_csv(BENCHMARK_DIRECTORY.parent / "examples/reaction_times.csv")
    rows = rows[(rows.id <= subjects) & (rows.trial <= trials)]
    return pd.concat(rows.assign(id=rows.id + 40 * copy) for copy in range(copies))


def create_fits_factory(name: str, *size: int) -> Callable[[], list[str]]:
    @cache
    def save_fits() -> list[str]:
        for formula, directory in (
            (RT_FORMULA, f"{name}-full"),
            ("rt ~ recency(node)", f"{name}-rival"),
        ):
            srkit.fit(load_study(*size), formula, **MODEL_OPTIONS).save(directory)
        return [f"{name}-full", f"{name}-rival"]

    return save_fits


def create_choice_fit_factory(trials: int) -> Callable[[], str]:
    @cache
    def save_fit() -> str:
        rng, row_count = np.random.default_rng(1), 10 * trials
        left = rng.integers(9, size=row_count)
        table = {"id": np.arange(row_count) // trials, "left": left, "right": (left + 4) % 9}
        table["choice"] = np.where(rng.random(row_count) < 0.5, left, table["right"])
        model = {"family": "choice", "subject": "id", "options": ["left", "right"], "method": "ml"}
        formula = "choice ~ sr(option, alpha=0.2, gamma=0.5) + recency(option, alpha=0.3)"
        srkit.fit(table, formula, **model).save("choices")
        return "choices"

    return save_fit


@cache
def save_network() -> str:
    srkit.train("dsr", "pond", **SHORT_TRAINING).save("network")
    return "network"


def list_tiny_cases() -> Iterator[Case]:
    steps_factory = create_csv_factory("steps", lambda rng: {"state": rng.integers(7, size=50)})
    trials_factory, fits_factory = (
        create_csv_factory("trials", lambda _: load_study(1, 3, 60)),
        create_fits_factory("small", 1, 3, 60),
    )
    path_factory = create_csv_factory(
        "short-path", lambda _: srkit.roam(duration=2, seed=1).to_frame()
    )
    yield Case("50 steps", "learn", steps_factory)
    yield Case("karate", "solve", "karate")
    yield Case("karate, drawn", "solve", "karate", output="figure.png")
    yield Case("50 steps", "walk", "karate", {"steps": 50})
    yield Case("3 subjects", "fit", trials_factory, MODEL_OPTIONS, RT_FORMULA)
    yield Case("3 subjects", "compare", fits_factory)
    yield Case("3 subjects", "simulate", lambda: fits_factory()[0], {"seed": 1})
    yield Case("2 replicates", "recover", lambda: fits_factory()[0], {"replicates": 2, "seed": 1})
    yield Case("5 episodes", "run", "t-maze", {"episodes": 5, "runs": 1})
    yield Case(
        "100 samples", "features", path_factory, {"position": ["x", "y"], "basis": "place:9"}
    )
    yield Case("spectrum of karate", "analyze", "karate", argument="spectrum")
    yield Case("100 samples", "roam", "four-rooms", {"duration": 2})
    yield Case("2 tasks", "transfer", "t-maze", {"tasks": 2, "steps": 50, "runs": 1})
    yield Case("40 updates", "train", "pond", SHORT_TRAINING, "dsr")
    yield Case("57 states", "predict", save_network, argument="pond")
    yield Case("devaluation, twice", "reproduce", "devaluation", {"runs": 2, "seed": 1})


def list_large_cases(scale: int) -> Iterator[Case]:
    row_count, node_count = 1_000_000 * scale, 100_003 * scale
    text_factory = create_csv_factory(
        "text", lambda rng: {"word": sample_words(rng, 997, row_count)}
    )
    episodes_factory = create_csv_factory(
        "episodes",
        lambda rng: {"trial": np.arange(row_count) // 3, "state": sample_words(rng, 37, row_count)},
    )
    groups_factory = create_csv_factory(
        "groups",
        lambda rng: {
            "id": np.arange(row_count) % (row_count // 100),
            "s": rng.integers(13, size=row_count),
        },
    )
    walk_factory = create_csv_factory(
        "walk", lambda _: srkit.walk("lattice:7x9", steps=row_count // 20, seed=1).to_frame()
    )
    scale_free_graph = create_csv_factory(
        "hubs", lambda rng: sample_scale_free_edges(rng, node_count)
    )
    small_scale_free_graph = create_csv_factory(
        "small-hubs", lambda rng: sample_scale_free_edges(rng, 1501)
    )
    directed_graph = create_csv_factory(
        "arrows", lambda rng: sample_directed_edges(rng, node_count)
    )
    path_factory = create_csv_factory(
        "path", lambda _: srkit.roam(duration=2000 * scale, seed=1).to_frame()
    )
    trials_factory, fits_factory = (
        create_csv_factory("study", lambda _: load_study(5 * scale)),
        create_fits_factory("large", scale),
    )
    sweep_options = {"alpha": "0.02:1:0.02", "gamma": "0:0.95:0.05"}
    trace_options = {"state": "state", "episode": "trial", "lambda": 0.7}
    place_cell_options = {"time": "t", "position": ["x", "y"], "basis": "place:211"}
    agent_options = {"agent": ["sr-dyna", "sr-mb", "model-based"], "runs": 10 * scale, "seed": 1}
    yield Case("1 M words of 997", "learn", text_factory)
    yield Case("333,333 episodes, traces", "learn", episodes_factory, trace_options)
    yield Case("10,000 groups", "learn", groups_factory, {"state": "s", "by": "id"})
    yield Case("1,000 settings, 63 states", "learn", walk_factory, sweep_options)
    yield Case(
        "a row of 100,003, scale-free", "solve", scale_free_graph, {"rows": 1, "gamma": 0.99}
    )
    yield Case("a row of 100,003, directed", "solve", directed_graph, {"rows": 1, "directed": True})
    yield Case("all of 1,501, scale-free", "solve", small_scale_free_graph)
    yield Case("the same, as CSV", "solve", small_scale_free_graph, output="table.csv")
    yield Case("the same, as Parquet", "solve", small_scale_free_graph, output="table.parquet")
    yield Case("the same, drawn", "solve", small_scale_free_graph, output="figure.png")
    yield Case(
        "100 panels, drawn", "solve", "karate", {"gamma": "0:0.99:0.01"}, output="figure.png"
    )
    yield Case("1 M steps, scale-free", "walk", scale_free_graph, {"steps": row_count})
    yield Case("200 subjects", "fit", trials_factory, MODEL_OPTIONS, RT_FORMULA)
    yield Case(
        "200 subjects, ml",
        "fit",
        trials_factory,
        MODEL_OPTIONS | {"method": "ml", "seed": 1},
        "rt ~ sr(node)",
    )
    yield Case("40 subjects, 5 folds", "compare", fits_factory, {"folds": 5})
    yield Case("40 subjects", "simulate", lambda: fits_factory()[0], {"seed": 1})
    yield Case(
        "10 × 10,000 choices", "simulate", create_choice_fit_factory(10_000 * scale), {"seed": 1}
    )
    yield Case("20 replicates", "recover", lambda: fits_factory()[0], {"replicates": 20, "seed": 1})
    yield Case("3 planners in four rooms", "run", "four-rooms", agent_options)
    yield Case("100,000 samples, 211 cells", "features", path_factory, place_cell_options)
    yield Case("spectrum of 100,003, scale-free", "analyze", scale_free_graph, argument="spectrum")
    yield Case("similarity of 1,501", "analyze", small_scale_free_graph, argument="similarity")
    yield Case(
        "first occupancy of 1,501", "analyze", small_scale_free_graph, argument="first-occupancy"
    )
    yield Case("1 M samples", "roam", "four-rooms", {"duration": 20_000 * scale})
    yield Case("20 tasks", "transfer", "t-maze", {"runs": 2 * scale, "seed": 1})
    yield Case("DSR in a pond", "train", "pond", {"updates": 1000 * scale, "seed": 1}, "dsr")
    yield Case("momennejad2017", "reproduce", "momennejad2017", {"runs": 100 * scale, "seed": 1})
