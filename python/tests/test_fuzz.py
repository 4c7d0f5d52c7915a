"""Mutation fuzzing: every input gives a result or an error, and never a panic or a hang.

Inputs are valid ones with a few random mutations. A saved file is mutated inside its container, so
that the mutation reaches srkit's own parser. A failure prints the seed, and leaves the input in the
test's directory.
"""

import contextlib
import io
import json
import random
import re
import shutil
import struct
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import srkit

DATA = Path(__file__).parent / "data"
SPECIAL_TOKENS = [
    *"~+-*:(),=`'\"|#.\n\r\t S0123456789éα\0😀",
    "1e308",
    "-1",
    "nan",
    "inf",
    "1e-320",
    "free",
]
SPECIAL_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    7,
    2**32 - 1,
    2**63,
    0.5,
    -1e308,
    1e308,
    "",
    "x",
    [],
    [0],
    {},
]
EXPECTED_ERRORS = (ValueError, OSError, MemoryError)


def mutate_text(text, rng):
    characters = list(text)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(characters) + 1)
        end, copy_start = start + rng.choice([0, 0, 1, 1, 3, 12]), rng.randrange(len(text))
        replacements = [
            [],
            [rng.choice(SPECIAL_TOKENS)],
            text[copy_start : copy_start + rng.randint(1, 12)],
        ]
        characters[start:end] = rng.choice(replacements)
    return "".join(characters)


def mutate_json(value, rng):
    """Return `value` with one random node replaced, deleted or duplicated."""
    if not isinstance(value, list | dict) or not value or rng.random() < 0.04:
        neighbors = [value + 1, value - 1, -value] if type(value) in (int, float) else []
        return rng.choice(SPECIAL_VALUES + 4 * neighbors)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.08:
        del value[key]
    elif rng.random() < 0.08 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = mutate_json(value[key], rng)
    return value


def mutate_array(array, rng):
    special_values = [0, 1, 3, 10**6] + [-1, np.nan, np.inf, 1e308] * (array.dtype.kind == "f")
    if rng.random() < 0.5 and array.size and array.dtype.kind in "fiu":
        array = array.copy()
        array.flat[rng.randrange(array.size)] = rng.choice(special_values)
        return array
    flat_array = array.ravel()
    return rng.choice(
        [flat_array, flat_array[1:], flat_array[:0], np.tile(array, 2), array[None], np.zeros(3)]
    )


def mutate_npz(path, rng):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    name = rng.choice([*entries, *4 * ["srkit.json"]])
    if rng.random() < 0.05:
        del entries[name]
    elif name.endswith(".json"):
        entries[name] = json.dumps(mutate_json(json.loads(entries[name]), rng)).encode()
    else:
        array, buffer = np.load(io.BytesIO(entries[name])), io.BytesIO()
        np.save(buffer, mutate_array(array, rng))
        entries[name] = buffer.getvalue()
    with zipfile.ZipFile("changed.npz", "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return "changed.npz"


def try_calls(*calls):
    for call in calls:
        with contextlib.suppress(*EXPECTED_ERRORS):
            call()


def try_report_outputs(report):
    for kind in report.kinds:
        try_calls(lambda kind=kind: report.to_frame(kind), lambda kind=kind: report.plot(kind=kind))


def fuzz_formula(rng):
    rows = np.arange(24)
    trials = {
        "y": 1 + rows % 5,
        "s": rows % 3,
        "a": rows % 2,
        "b": 1 - rows % 2,
        "c": rows // 2 % 2,
    }
    formula, options = rng.choice(
        [
            ("y ~ sr(s, lambda=free, read=surprisal) * C(a, ref=1) + log(y):`c` - 1", {}),
            (
                "y ~ 0 + recency(s, alpha=0.5, name=r) + sr(s, a, symmetric=true)",
                {"graph": 1 - np.eye(3)},
            ),
            ("c ~ mf_value(s, y, gamma=0) + repeat(s) + sr(option)", {"options": ["a", "b"]}),
        ]
    )
    srkit.fit(trials, mutate_text(formula, rng), starts=1, seed=1, **options)


def fuzz_prior(rng):
    rows = np.arange(24)
    trials = {"y": 1 + rows % 5, "s": rows % 3, "x": rows % 7, "id": rows // 8, "age": rows // 8}
    group_priors = "sd(x)=half-normal(1),x~age=student-t(3,0,1),sigma=exponential(scale=2)"
    prior, options = rng.choice(
        [
            (group_priors, {"chains": 2, "warmup": 10, "draws": 10}),
            (group_priors, {"prior_only": True, "draws": 10}),
            ("intercept=cauchy(0,1),sigma=gamma(2,rate=1)", {"method": "map", "starts": 1}),
        ]
    )
    prior += ",recency.alpha=beta(2,2),x=uniform(-1,1),recency=normal(0,1)"
    # A mutation of the text rarely parses, so most cases replace only a number.
    if rng.random() < 0.3:
        prior = mutate_text(prior, rng)
    else:
        number = rng.choice(list(re.finditer(r"-?\d", prior)))
        replacement = rng.choice(["0", "-3", "0.5", "1e-99", "1e-9", "1e9", "1e99"])
        prior = prior[: number.start()] + replacement + prior[number.end() :]
    formula = "y ~ recency(s) + x"
    fit = srkit.fit(trials, formula, subject="id", group="age", prior=prior, seed=1, **options)
    try_calls(lambda: repr(fit), lambda: fit.methods, lambda: fit.trials, fit.plot)
    try_calls(lambda: fit.simulate(seed=1), lambda: srkit.compare({"a": fit, "b": fit}))


def fuzz_maze(rng):
    maze = mutate_text("#####\n#S.1#\n#.#a#\n#..2#\n#####\n", rng)
    try_calls(
        lambda: srkit.solve(maze).plot(rows=srkit.solve(maze).states[:1]),
        lambda: srkit.solve(maze, policy="optimal").values(),
        lambda: srkit.run(maze, episodes=1, runs=1, max_steps=9).plot(kind="values"),
        lambda: srkit.roam(maze, duration=1).plot(),
    )


def fuzz_range(rng):
    text = mutate_text("0.1,0:0.9:0.3", rng)
    try_calls(
        lambda: srkit.solve("ring:3", gamma=text).to_frame(),
        lambda: srkit.roam(extent=mutate_text("0:1,-2:2.5", rng), duration=1).plot(),
        lambda: srkit.walk(mutate_text(rng.choice(["grid:3x4", "tree:2"]), rng), steps=3),
        lambda: srkit.features(np.eye(2)[[0, 1, 0]], basis=mutate_text("tiles:2:2", rng)),
    )


def fuzz_table(rng):
    text = 'a title\n\nfrom;to;weight\n"a";b;1,5\nb;c;2\nc;a;1\n'
    Path("changed.csv").write_text(mutate_text(text, rng), "utf-8")
    try_calls(lambda: srkit.learn("changed.csv").plot(), lambda: srkit.solve("changed.csv").matrix)


def fuzz_phases(rng):
    text = '[[phase]]\nepisodes = 2\nrewards = {r1c3 = 2}\n[[phase]]\nsteps = 3\nwalls = ["r2c2"]\n'
    Path("changed.toml").write_text(mutate_text(text, rng), "utf-8")
    srkit.run("S.1\n...", phases="changed.toml", runs=1, max_steps=9).plot()


def fuzz_saved_sr(rng):
    visits = pd.DataFrame({"s": list("abcab"), "g": [1, 1, 1, 2, 2], "a": [0, 1, 0, 0, 1], "r": 1})
    rng.choice(
        [
            lambda: srkit.learn(visits, state="s", by="g", action="a", reward="r", terminal="c"),
            lambda: srkit.learn([1, 2, 3], graph="ring:3", columns=[2], gamma=[0, 0.5]),
            lambda: srkit.solve("..\n.#", gamma=[0, 0.5], rows="r1c1"),
            lambda: srkit.solve("S.1", policy="optimal", values=True),
        ]
    )().save("original.npz")
    sr = srkit.load(mutate_npz("original.npz", rng))
    try_calls(sr.to_frame, sr.plot, lambda: repr(sr), lambda: sr.save("again.npz"))
    try_calls(lambda: srkit.analyze("spectrum", sr).plot(), lambda: srkit.learn([1, 2], init=sr))


def fuzz_saved_features(rng):
    path = np.random.default_rng(1).random((9, 2))
    rng.choice(
        [
            lambda: srkit.features(path, basis="place:4", arena="..\n.#", weights=[1, 0, 0, 0]),
            lambda: srkit.features(path, basis=rng.choice(["tiles:2:2", "fourier:1"])),
            lambda: srkit.features([0, 1, 0], features=np.eye(2), weights={"a": [1, 2]}),
        ]
    )().save("original.npz")
    features = srkit.load(mutate_npz("original.npz", rng))
    try_calls(features.psi, lambda: features.values(at=path))
    try_report_outputs(features)


def fuzz_saved_fit(rng):
    document = json.loads((DATA / "fit_format_1.json").read_text())
    Path("changed.json").write_text(json.dumps(mutate_json(document, rng)))
    fit = srkit.load("changed.json")
    try_calls(
        lambda: repr(fit), lambda: fit.methods, lambda: fit.subjects, lambda: fit.trials, fit.plot
    )
    try_calls(lambda: fit.simulate(new_subjects=True, seed=1), lambda: fit.plot(kind="estimates"))
    try_calls(lambda: srkit.compare({"a": fit, "b": fit}, by_subject=True))
    try_calls(lambda: srkit.recover(fit, replicates=1, iterations=2, starts=1))


def fuzz_saved_posterior(rng):
    rows = np.arange(24)
    trials = {"y": 1 + rows % 5, "x": rows % 7, "id": rows // 8}
    sampler_options = {"chains": 2, "warmup": 10, "draws": 10, "seed": 1}
    if not Path("original").exists():
        srkit.fit(trials, "y ~ x", subject="id", **sampler_options).save("original")
    shutil.copytree("original", "changed", dirs_exist_ok=True)
    if rng.random() < 0.5:
        shutil.move(mutate_npz("original/draws.npz", rng), "changed/draws.npz")
    else:
        document = json.loads(Path("original/fit.json").read_text())
        document["estimates"] = mutate_json(document["estimates"], rng)
        Path("changed/fit.json").write_text(json.dumps(document))
    fit = srkit.load("changed")
    try_calls(lambda: repr(fit), lambda: fit.methods, lambda: fit.group, lambda: fit.subjects)
    try_calls(lambda: fit.simulate(seed=1), lambda: fit.simulate(new_subjects=True, seed=1))
    try_calls(lambda: srkit.compare({"a": fit, "b": fit}), lambda: fit.save("again"))
    try_calls(lambda: srkit.recover(fit, replicates=1, **sampler_options))


def fuzz_saved_recovery(rng):
    lines = list(map(json.loads, (DATA / "recovery_format_1.jsonl").read_text().splitlines()))
    index = rng.choice([0, rng.randrange(len(lines))])
    lines[index] = mutate_json(lines[index], rng)
    Path("recovery.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    recovery = srkit.load("recovery.jsonl")
    try_calls(lambda: repr(recovery))
    try_report_outputs(recovery)


def fuzz_saved_network(rng):
    content = (DATA / "network_format_1.safetensors").read_bytes()
    (header_length,) = struct.unpack("<Q", content[:8])
    header = json.loads(content[8 : 8 + header_length])
    key = rng.choice(list(header["__metadata__"]))
    with contextlib.suppress(json.JSONDecodeError):
        metadata = mutate_json(json.loads(header["__metadata__"][key]), rng)
        header["__metadata__"][key] = json.dumps(metadata)
    text = json.dumps(header if rng.random() < 0.8 else mutate_json(header, rng)).encode()
    Path("changed.safetensors").write_bytes(
        struct.pack("<Q", len(text)) + text + content[8 + header_length :]
    )
    network = srkit.load("changed.safetensors")
    try_calls(lambda: repr(network), lambda: try_report_outputs(srkit.predict(network, "S.1")))
    try_report_outputs(network)


TARGETS = [fuzz_formula, fuzz_prior, fuzz_maze, fuzz_range, fuzz_table, fuzz_phases]
TARGETS += [
    fuzz_saved_sr,
    fuzz_saved_features,
    fuzz_saved_fit,
    fuzz_saved_posterior,
    fuzz_saved_recovery,
    fuzz_saved_network,
]


@pytest.mark.parametrize("seed_count", [25, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input_gives_a_result_or_an_error(target, seed_count):
    warnings.simplefilter("ignore")
    for seed in range(seed_count):
        print(f"\rseed {seed}", end="")
        with contextlib.suppress(*EXPECTED_ERRORS):
            target(random.Random(seed))
