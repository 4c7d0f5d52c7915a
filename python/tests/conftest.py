import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest


class Command:
    """Runs the installed `srkit` command in the current directory."""

    argv = (sys.executable, "-m", "srkit")

    def run(self, command_line, *extra_arguments, **options):
        arguments = [*self.argv, *command_line.split(), *map(str, extra_arguments)]
        return subprocess.run(arguments, capture_output=True, text=True, check=False, **options)

    def __call__(self, command_line, *extra_arguments, **options):
        process = self.run(command_line, *extra_arguments, **options)
        assert process.returncode == 0, process.stderr
        return process

    def read_table(self, command_line, *extra_arguments, **options):
        stdout = self(command_line, *extra_arguments, **options).stdout
        return pd.read_csv(io.StringIO(stdout))


@pytest.fixture(autouse=True)
def _change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    return Command()


@pytest.fixture(scope="session")
def project():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def published():
    assert os.environ.get("SRKIT_DATA"), "set SRKIT_DATA to the directory of published data"
    return Path(os.environ["SRKIT_DATA"])
