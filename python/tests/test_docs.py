"""Every example in the manual runs, and prints the documented output."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]


def find_code_blocks(page):
    return re.findall(r"^```(console|pycon)\n(.*?)^```", page.read_text(), re.M | re.S)


def check_console(block):
    """Run each `$ command` in `block`, and compare its exit status and any documented output."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command_line, expected_output in re.findall(
        r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M
    ):
        process = subprocess.run(
            command_line,
            shell=True,
            check=False,
            env={**os.environ, "PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (process.returncode != 0) == ("error:" in expected_output), process.stdout
        is_match = doctest.OutputChecker().check_output(
            expected_output or "...", process.stdout, doctest.ELLIPSIS
        )
        assert is_match, f"$ {command_line}\n{process.stdout}"


@pytest.mark.parametrize("page", list(filter(find_code_blocks, PAGES)), ids=lambda page: page.name)
def test_examples_print_the_documented_output(page):
    Path("examples").symlink_to(PROJECT / "examples")
    namespace = {}
    for language, block in find_code_blocks(page):
        if language == "console":
            check_console(block)
            continue
        test = doctest.DocTestParser().get_doctest(block, namespace, page.name, str(page), 0)
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert runner.run(test, clear_globs=False).failed == 0
        namespace = test.globs


def list_long_examples():
    """Yield the pages whose `sh` blocks show no output, being slow or needing published data."""
    for page in sorted(PROJECT.glob("docs/papers/*.md")):
        trains_network = page.stem in ("kulkarni2016", "zhang2017", "zhu2017")
        yield pytest.param(page, marks=[pytest.mark.slow] * trains_network, id=page.name)
    marks = [pytest.mark.slow, pytest.mark.published]
    yield pytest.param(PROJECT / "docs/published-fits.md", marks=marks, id="published-fits.md")


@pytest.mark.parametrize("page", list(list_long_examples()))
def test_long_examples_run_at_a_small_size(page, request):
    if page.name == "published-fits.md":
        for data_set in "graph-reaction-times", "social-navigation":
            for file in (request.getfixturevalue("published") / data_set).glob("*.csv"):
                Path(file.name).symlink_to(file.resolve())
    text = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S))
    text = re.sub(
        r"--replicates \d+", "--replicates 1", re.sub(r"(reproduce \w+)", r"\1 --runs 2", text)
    )
    lines = re.findall(r"^srkit (?:.*\\\n)*.*\n", text, re.M)
    assert lines
    check_console("".join(f"$ {line}" for line in lines))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
