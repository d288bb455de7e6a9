"""MUSE installed by pip, outside the checkout and without the dependencies of its extras."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from muse_online import __version__
from support import processes
from support.outputs import read_triggers
from support.processes import (
    ROOT,
    get_error_message,
    get_status_codes,
    get_triggers,
    run_muse,
    start_daemon,
    wait_until,
)

SOURCE_NAMES = {"pyproject.toml", "README.md", "LICENSE", ".gitignore", "muse_online", "offline"}


def find_dependencies(distribution_name):
    """Return the names of the transitive dependencies of `distribution_name`, excluding extras."""
    direct_dependencies = {
        requirement.name
        for requirement in map(Requirement, distribution(distribution_name).requires or [])
        if not requirement.marker or requirement.marker.evaluate({"extra": ""})
    }
    return direct_dependencies.union(*map(find_dependencies, direct_dependencies))


def create_source_repository(repository):
    def select_ignored_names(directory, names):
        return set(names) - SOURCE_NAMES if Path(directory) == ROOT else ()

    shutil.copytree(ROOT, repository, ignore=select_ignored_names)
    git_command = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in ["init", "-q"], ["add", "."], ["commit", "-qm", "test"]:
        subprocess.run([*git_command, *arguments], check=True)


def link_dependencies(environment):
    """Symlink the dependencies from the current environment, which avoids downloading them again."""
    (site_packages,) = environment.glob("lib/*/site-packages")
    top_level_names = {file.parts[0] for name in find_dependencies("muse-online") for file in distribution(name).files}
    for name in top_level_names - {"..", "__pycache__"}:
        (site_packages / name).symlink_to(Path(sysconfig.get_path("purelib"), name))


@pytest.fixture(scope="module")
def installed_executable(tmp_path_factory):
    """The `muse` executable of a new virtual environment, installed from a git URL through a wheel."""
    directory = tmp_path_factory.mktemp("installation")
    repository, environment = directory / "source", directory / "venv"
    create_source_repository(repository)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip_command = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "-q", "--no-deps"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.delenv("PYTHONPATH", raising=False)
        subprocess.run([*pip_command, f"git+{repository.as_uri()}"], check=True)
    shutil.rmtree(repository)
    link_dependencies(environment)
    return environment / "bin/muse"


@pytest.fixture(autouse=True)
def use_installed_executable(installed_executable, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "MUSE", installed_executable)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)


def test_demo_serves_a_supernova_and_the_dashboard_until_its_duration_ends():
    with start_daemon("demo", "--duration", 3) as (process, client):
        wait_until(lambda: any(trigger["snr"] > 20 for trigger in get_triggers(client, max_far=1.2e-5)))
        assert get_status_codes(client, "/", "/dashboard/main.js") == [200, 200]
        assert process.wait(30) == 0


def test_scan_matches_the_checkout(frames, scanned, tmp_path):
    run_muse("scan", frames, "--slides", 0, "--output", "scan")
    assert read_triggers(tmp_path / "scan") == read_triggers(scanned)


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("export . --output x", "train"),
        ("evaluate et-2l-45 --output x", "train"),
        ("calibrate et-2l-45 --output x --scheduler tcp://{address}", "cluster"),
        ("run --arrakis grpc://{address} --channel H1:X --port 0", "arrakis"),
        ("run --config kafka.toml --port 0", "alerts"),
    ],
)
def test_error_names_the_missing_extra(tmp_path, closed_address, command, extra):
    config = f'watch = true\npaths = ["."]\n[kafka]\n"bootstrap.servers" = "{closed_address}"\n'
    (tmp_path / "kafka.toml").write_text(config)
    assert f"`{extra}` extra" in get_error_message(*command.format(address=closed_address).split())


def test_version_matches_the_package_and_the_citation_file():
    assert run_muse("--version").stdout == f"muse {__version__}\n"
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()


def test_bash_completion_completes_an_option(installed_executable):
    variables = os.environ | {"_MUSE_COMPLETE": "complete_bash", "COMP_WORDS": "muse scan --gw", "COMP_CWORD": "2"}
    assert subprocess.run([installed_executable], env=variables, capture_output=True, text=True).stdout == "--gwosc\n"
