"""Runs real `hostward hub` processes on loopback, and the `hostward` command in the test's process."""

import asyncio
import contextlib
import io
import itertools
import json
import logging
import os
import random
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from prometheus_client.parser import text_string_to_metric_families

from hostward.cli.main import main
from hostward.install.parent_death import with_parent_death_signal
from tests.support import chart
from tests.support.processes import child_pids
from tests.support.store import CACHE

# Above the store's ports, and below those that the kernel lends to outgoing connections.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_OWN_PORTS = range(30000 + _WORKER, 32700, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_PORTS = itertools.cycle(random.SystemRandom().sample(_OWN_PORTS, len(_OWN_PORTS)))


def free_port():
    for port in itertools.islice(_PORTS, len(_OWN_PORTS)):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def environment(home):
    """Return the environment of a user with an empty home folder and the shared cache."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "KUBE", "HOSTWARD_", "GRPC_"))}
    kept["HOSTWARD_RELEASE_MIRROR"] = "none"  # no hub of a test may look for a release on the internet
    kept["HOSTWARD_STORE_MIRROR"] = os.environ.get("HOSTWARD_STORE_MIRROR", "none")
    return kept | {"HOME": str(home), "XDG_CACHE_HOME": str(CACHE.parent), "no_proxy": "127.0.0.1,127.0.0.2"}


def with_defaults(words, defaults):
    """Add each default option that `words` lacks. A command would refuse an option that is given twice."""
    given = {str(word).partition("=")[0] for word in words}
    return [*words, *(word for flag, value in defaults.items() if flag not in given for word in (flag, value))]


def _record(line):
    with contextlib.suppress(ValueError):
        if isinstance(found := json.loads(line), dict):
            return found
    return {}


class Hub:
    """A hub process, which can be stopped and started again, and which dies with the test run.

    With no `kubeconfig` it runs an embedded store. In a test it is `confined` to the chart's service account, and fails
    the test if the store refuses it anything.
    """

    def __init__(self, home, kubeconfig=None, confined="PYTEST_VERSION" in os.environ):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.data_dir = self.home / "data"
        self.kubeconfig = kubeconfig or self.data_dir / "kubeconfig"
        self.store_flags = ["--kubeconfig", kubeconfig] if kubeconfig else ["--data-dir", self.data_dir]
        self.link_port, self.web_port, self.health_port = free_port(), free_port(), free_port()
        self.process = None
        self.program = [sys.executable, "-m", "hostward"]
        self.variables = {}
        self._refusals = self.home / "refusals"
        if confined:
            (rights := self.home / "rights.json").write_text(json.dumps(chart.hubs_rights()))
            self.program = [sys.executable, "-P", Path(__file__).with_name("confined_hub.py"), rights, self._refusals]

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if self.process and self.process.poll() is None:
            self.stop(signal.SIGKILL)
        print(self.log[-3000:])
        if self._refusals.exists():
            refused = "\n".join(sorted(set(self._refusals.read_text().splitlines())))
            raise AssertionError(f"The chart's role lacks rights. See scripts/chart_files.py.\n{refused}")
        if self.process and not failure and self._is_json:
            for line in self.output.split("\n")[:-1] + (self.home / "log").read_text().split("\n")[:-1]:
                assert {"event", "level", "timestamp"} <= _record(line).keys(), f"not a JSON log line: {line}"

    def launch(self, *flags, ports=True):
        usual = {"--health-port": self.health_port, "--log-format": "json"}
        usual |= {"--link-port": self.link_port, "--web-port": self.web_port} if ports else {}
        command = [*map(str, [*self.program, "hub", *self.store_flags, *with_defaults(flags, usual)])]
        self._is_json = "text" not in flags
        with (self.home / "out").open("w") as out, (self.home / "log").open("w") as log:
            self.process = subprocess.Popen(
                with_parent_death_signal(command, {}, inherit=True),
                env=environment(self.home) | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
                start_new_session=True,
            )
        return self

    def wait_until_ready(self):
        deadline = time.monotonic() + 180
        while "Next, in another terminal" not in self.output:
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.05)
        return self

    def start(self, *flags, ports=True):
        return self.launch(*flags, ports=ports).wait_until_ready()

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(60)

    @contextlib.contextmanager
    def frozen(self):
        """Suspend the hub for the length of a block. An embedded hub's store keeps running."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @property
    def output(self):
        return (self.home / "out").read_text()

    @property
    def log(self):
        """The hub's log. If an error ended the hub, the last line is that error as plain text."""
        *lines, rest = ((self.home / "log").read_text() if self.process else "").split("\n")
        if lines and (last := _record(lines[-1])).get("level") == "critical":
            lines[-1] = "\n".join(filter(None, (last.get("exception"), last["event"])))
        return "\n".join([*lines, rest])

    def children(self):
        return child_pids(self.process.pid)

    def health(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{self.health_port}{path}", timeout=20) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.health("/metrics")[1])
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@dataclass(frozen=True)
class Result:
    """The exit code and output of a command."""

    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def error(self, code):
        """Assert that the command failed with this code and one line of error, and return that line."""
        assert self.code == code, self
        assert self.err.startswith("Error: "), self
        assert self.err.count("\n") == 1, self
        assert "this is a bug" not in self.err
        return self.err


class _Terminal(io.StringIO):
    def isatty(self):
        return True


async def hostward(home, *words, typed=None, piped=b"", **variables):
    """Run the command in this process, one at a time. With `typed`, its input is a terminal."""

    def run():
        out, err = io.StringIO(), io.StringIO()
        stdin = io.TextIOWrapper(io.BytesIO(piped)) if typed is None else _Terminal(typed)
        with (
            mock.patch.multiple(sys, argv=["hostward", *map(str, words)], stdin=stdin, stdout=out, stderr=err),
            mock.patch.dict(os.environ, environment(home) | variables, clear=True),
        ):
            try:
                main()
            except SystemExit as end:
                return Result(end.code or 0, out.getvalue(), err.getvalue())
            finally:
                logging.disable(logging.NOTSET)
        return Result(0, out.getvalue(), err.getvalue())

    return await asyncio.to_thread(run)
