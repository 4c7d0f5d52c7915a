"""The command line, Python and R have the same options and defaults."""

import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess

import pytest

import srkit

SUBCOMMANDS = [
    "learn",
    "solve",
    "walk",
    "fit",
    "compare",
    "simulate",
    "recover",
    "run",
    "reproduce",
]
SUBCOMMANDS += ["analyze", "features", "roam", "transfer", "train", "predict"]
R_SUBCOMMANDS = [
    "learn",
    "solve",
    "walk",
    "run",
    "features",
    "analyze",
    "fit",
    "compare",
    "recover",
]


def parse_help_options(command, subcommand):
    """Return a mapping from each option's Python keyword to its help text."""
    help_text = command(subcommand, "--help").stdout.split("\nExample")[0]
    blocks = re.split(r"\n {2,6}(?:-\w, )?--", help_text)[1:]
    pairs = (re.match(r"([\w-]+)(.*)", " ".join(block.split())).groups() for block in blocks)
    reserved_keywords = {"lambda": "lambda_", "from": "from_"}
    return {
        reserved_keywords.get(name, name.replace("-", "_")): help_text for name, help_text in pairs
    }


def assert_defaults_match(entries, options):
    """Compare the default in each `(name, documentation)` with the one in the command's help."""
    # A default that names another option is spelled differently in each language.
    matches = {name: re.search(r"Default: ([^`\\]*)\.$", text) for name, text in entries}
    defaults = {name: match[1] for name, match in matches.items() if match and name in options}
    assert defaults
    for name, default in defaults.items():
        assert f"[default: {default}]" in options[name]


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_python_options_and_defaults_match_the_cli(command, subcommand):
    function, options = getattr(srkit, subcommand), parse_help_options(command, subcommand)
    parameters = inspect.signature(function).parameters.values()
    keywords = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.kind == parameter.KEYWORD_ONLY
    }
    keywords = {name: keywords[name] for name in keywords.keys() - {"folder", "executor"}}
    # None leaves each default to Rust, which also writes it into the command's help.
    assert keywords == dict.fromkeys(options.keys() - {"help", "output", "plot", "kind"})
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(function), re.M)
    assert_defaults_match(entries, options)


@pytest.mark.parametrize("subcommand", R_SUBCOMMANDS)
def test_r_options_and_defaults_match_the_cli(command, project, subcommand):
    page = (project / f"r/man/sr_{subcommand}.Rd").read_text()
    keywords = re.findall(r"(\w+) = (\w+)", re.search(r"\\usage\{(.*?)\n\}", page, re.S)[1])
    options = {
        name.rstrip("_"): help_text
        for name, help_text in parse_help_options(command, subcommand).items()
    }
    expected = dict.fromkeys(options.keys() - {"help", "output", "plot", "kind"}, "NULL")
    assert {
        name: value for name, value in keywords if name not in ("formula", "folder")
    } == expected
    # R draws the seed with its own generator.
    entries = re.findall(r"^\\item\{(?!seed)(\w+)\}\{(.*?)\}\n(?=\n|\})", page, re.M | re.S)
    assert_defaults_match(entries, options)


@pytest.mark.parametrize("subcommand", [*SUBCOMMANDS, "completions"])
def test_help_of_each_subcommand_has_an_example(command, subcommand):
    assert f"\n  srkit {subcommand} " in command(subcommand, "--help").stdout


def test_bash_completes_an_option(command):
    script = command("completions bash").stdout
    completion_request = (
        "COMP_WORDS=(srkit recover --rep); COMP_CWORD=2; _srkit srkit --rep; echo $COMPREPLY"
    )
    process = subprocess.run(
        ["bash", "-c", script + completion_request], capture_output=True, text=True, check=True
    )
    assert process.stdout.split() == ["--replicates"]


def test_docstring_examples_pass():
    names = [f"srkit.{module.name}" for module in pkgutil.iter_modules(srkit.__path__)]
    results = [doctest.testmod(importlib.import_module(name)) for name in ["srkit", *names]]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
