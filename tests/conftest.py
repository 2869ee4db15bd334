import importlib
import json
import logging
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from tallygram.cli.main import cli

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

PEER_PROGRAMS = Path(os.environ.get("LM_BENCH_DIR", Path.home() / ".cache/lm-bench")) / "bin"


def missing(what):
    """Peers are optional for a contributor, and required by .ci/run."""
    (pytest.fail if os.environ.get("TALLYGRAM_REQUIRE_PEERS") else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="session")
def program():
    search = f"{PEER_PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    return lambda name: shutil.which(name, path=search) or missing(name)


@pytest.fixture(scope="session")
def library():
    def find(name):
        try:
            return importlib.import_module(name)
        except ImportError:
            missing(name)

    return find


@pytest.fixture(scope="session")
def kenlm(library):
    return library("kenlm")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def notes(caplog):
    """The notes so far, as one text, less the one about compiling."""
    caplog.set_level(logging.WARNING, "tallygram")
    return lambda: "\n".join(message for message in caplog.messages if not message.startswith("Compiling"))


class Command:
    """Runs the command line in this process."""

    def _invoke(self, arguments):
        return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)

    def __call__(self, *arguments):
        result = self._invoke(arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"), parse_constant=pytest.fail)

    def error(self, *arguments):
        result = self._invoke(arguments)
        assert result.exit_code != 0, result.output
        return result.stderr


@pytest.fixture
def run():
    return Command()
