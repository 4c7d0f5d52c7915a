"""The last commit installs by each method, outside the checkout, and learns the expected SR."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from reference_sr import assert_close

pytestmark = pytest.mark.slow


def run_process(*arguments, **options):
    subprocess.run(list(map(str, arguments)), check=True, **options)


def check_learn_command(program, project):
    data = project / "python/tests/data/successr"
    options = "--gamma 0,0.4,0.8 --count next --bidirectional -o sr.csv --plot sr.png"
    run_process(program, "learn", data / "karate.csv", *options.split())
    assert_close(pd.read_csv("sr.csv"), pd.read_csv(data / "karate_expected.csv"))
    assert Path("sr.png").read_bytes().startswith(b"\x89PNG")


def check_pip_install(package, project):
    run_process(sys.executable, "-m", "venv", "clean")
    run_process("clean/bin/pip", "install", "--quiet", package)
    check_learn_command("clean/bin/srkit", project)
    run_process("clean/bin/python", "-c", "import srkit; srkit.learn([1, 2, 1]).plot('own.pdf')")
    assert Path("own.pdf").read_bytes().startswith(b"%PDF")


def test_pip_install_from_git(project):
    check_pip_install(f"git+{project.as_uri()}", project)


@pytest.mark.parametrize("build_arguments", ["sdist", "build --release --locked"])
def test_pip_install_from_a_distribution(project, build_arguments):
    run_process("git", "clone", "--quiet", project, "clone")
    run_process(
        sys.executable, "-m", "maturin", *build_arguments.split(), "--out", "../dist", cwd="clone"
    )
    (package,) = Path("dist").iterdir()
    check_pip_install(package, project)


def test_cargo_install(project):
    options = ["--quiet", "--locked", "--root=.", "--git", project.as_uri()]
    run_process("cargo", "install", *options, "srkit-cli")
    check_learn_command("bin/srkit", project)
