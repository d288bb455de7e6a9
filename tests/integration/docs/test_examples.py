"""The shell commands and Python examples in the documentation, run in each page's order."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer.main

from muse_online.cli import create_app
from support.doc_pages import PAGES
from support.processes import ROOT, run_muse, start_daemon, wait_until

DOCUMENTED_URL = "http://127.0.0.1:8000"
GWOSC_CONFIG = "mirror.toml"
EXECUTED_PROGRAMS = ("muse", "curl", "mkdir")

# These take minutes to hours, need a cluster or an observatory, or contact an external host. They are only parsed.
PARSE_ONLY_PATTERN = re.compile(
    r"configs/(et-2l-45|\$name|catalog)|runs/(et-2l-45|\$name)"
    r"|--scheduler|--noise-days|--arrakis|/dev/shm|--webhook|--install-completion"
)
# Replacements that run the same commands on less data.
COMMAND_REPLACEMENTS = {
    "--duration 1800": "--duration 100",
    "--duration 4000": "--duration 500",
    "--speed 1 --ring 300 --duration 7200": "--speed 100 --ring 300 --duration 100",
    "et-2l-45 --waveform sasi --injections 200": "--waveform short --injections 20",
    "calibrate runs/quick-exported": "calibrate runs/quick-exported --duration 500",
    "make demo": "muse demo",
    "curl -N": "curl --max-time 1 -N",
}
TRAINING_CONFIG_REPLACEMENTS = {
    "count = 10_000": "count = 100",
    "duration = 2400": "duration = 120",
    "glitches = 2000": "glitches = 50",
    "epochs = 3": "epochs = 1\nepoch_examples = 64",
    "validation_examples = 1024": "validation_examples = 128",
}


class CommandRunner(ExitStack):
    """Runs documented commands with at most one daemon at a time, and stops the daemon on exit."""

    def __init__(self, frames):
        super().__init__()
        self._frames = frames
        self._daemon_url = None

    def run_command(self, program, arguments):
        if program == "mkdir":
            Path(arguments[0]).mkdir()
        elif program == "curl":
            self._run_curl(arguments)
        elif arguments[0] in ("run", "demo"):
            self._restart_daemon(arguments)
        elif arguments[0] == "triggers" and arguments[1].startswith("--"):  # no source, so it queries the daemon
            run_muse(*arguments, self._ensure_daemon())
        else:
            run_muse(*arguments)

    def _run_curl(self, arguments):
        daemon_url = self._ensure_daemon()
        arguments = [argument.replace(DOCUMENTED_URL, daemon_url) for argument in arguments]
        assert subprocess.run(["curl", "--fail", "--noproxy", "*", *arguments], capture_output=True).stdout

    def _restart_daemon(self, arguments):
        self.close()
        _, client = self.enter_context(start_daemon(*arguments))
        if "--watch" not in arguments:
            wait_until(lambda: client.get("/status").json()["processed_gps"])
        self._daemon_url = str(client.base_url)

    def _ensure_daemon(self):
        """Return the daemon's URL, starting a replay if the page has not started a daemon."""
        if self._daemon_url is None:
            self._restart_daemon(["run", self._frames])
        return self._daemon_url


def get_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def apply_replacements(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def parse_commands(page):
    """Yield the program and arguments of each shell command, without `MUSE_` variable assignments or `&`."""
    script = "".join(get_code_blocks(page, "sh")).replace("\\\n", " ")
    for line in apply_replacements(script, COMMAND_REPLACEMENTS).splitlines():
        tokens = [token for token in shlex.split(line, comments=True) if not re.match(r"MUSE_\w+=|&", token)]
        if tokens:
            yield tokens[0], tokens[1:]


def assert_repository_paths_exist(arguments):
    for argument in arguments:
        if re.match(r"(configs|deploy)/[^$]*$", argument):
            assert (ROOT / argument).exists()


@pytest.fixture
def working_directory(page, frames, scanned, gwosc, tmp_path, monkeypatch):
    """Change to a directory with the configs, and with the inputs that `page` uses but does not create."""
    monkeypatch.chdir(tmp_path)
    training_config = shutil.copytree(ROOT / "configs", tmp_path / "configs") / "train-quick.toml"
    training_config.write_text(apply_replacements(training_config.read_text(), TRAINING_CONFIG_REPLACEMENTS))
    (tmp_path / GWOSC_CONFIG).write_text(f'gwosc_host = "{gwosc.host}"')
    inputs = {"FRAME_DIRECTORY": frames, "frames": frames, "yesterday": frames, "today": frames, "results": scanned}
    for name, target in inputs.items():
        if f"--output {name}" not in page.read_text():
            (tmp_path / name).symlink_to(target)


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("page", [page for page in PAGES if get_code_blocks(page, "sh")], ids=lambda page: page.stem)
def test_page_examples_run(page, frames):
    subcommands = typer.main.get_command(create_app()).commands
    with CommandRunner(frames) as runner:
        for program, arguments in parse_commands(page):
            if "--gwosc" in arguments:
                arguments.extend(["--config", GWOSC_CONFIG])
            if program == "muse" and arguments[0] in subcommands:
                subcommands[arguments[0]].make_context(arguments[0], arguments[1:])  # raises on invalid options
            if program not in EXECUTED_PROGRAMS or PARSE_ONLY_PATTERN.search(" ".join(arguments)):
                assert_repository_paths_exist(arguments)
            else:
                runner.run_command(program, arguments)

    # The Python examples read the files that the shell commands wrote. A block without imports is only a fragment.
    for code in get_code_blocks(page, "python"):
        if "import" in code:
            subprocess.run([sys.executable, "-c", code], check=True)
