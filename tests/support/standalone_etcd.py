"""Runs the store's etcd as the hub starts it, but with no API server and with a TCP port for the test."""

import base64
import contextlib
import json
import subprocess
import time
import urllib.request

from hostward.install.parent_death import with_parent_death_signal
from hostward.install.store import commands
from tests.support.hub import free_port

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class StandaloneEtcd:
    """A client for the JSON gateway of a running etcd."""

    def __init__(self, process, url):
        self.process, self._url = process, url

    def call(self, path, **body):
        with _DIRECT.open(f"{self._url}/v3/{path}", json.dumps(body).encode(), timeout=60) as response:
            return json.load(response)

    def put(self, key, value="", **more):
        self.call("kv/put", key=_base64(key), value=_base64(value), **more)

    def delete(self, key):
        self.call("kv/deleterange", key=_base64(key))

    def everything(self):
        """Return each key with its value, revisions and lease."""
        found = self.call("kv/range", key=_base64("\0"), range_end=_base64("\0")).get("kvs", [])
        return {base64.b64decode(each["key"]).decode(): each for each in found}


@contextlib.contextmanager
def standalone_etcd(bin_dir, folder, *flags):
    """Run etcd on a `DataFolder` for the length of a block, and end it with SIGKILL."""
    command, url = commands.etcd(bin_dir, folder), f"http://127.0.0.1:{free_port()}"
    for path in (folder.etcd, folder.run, folder.logs):
        path.mkdir(0o700, parents=True, exist_ok=True)
    for socket in command.sockets:
        socket.unlink(missing_ok=True)
    words = [str(command.program), *command.arguments, f"--listen-client-urls={url}", *flags]
    words = [word for word in words if not word.startswith("--listen-client-urls=unix:")]
    with (
        (log := folder.logs / "lone-etcd.log").open("w") as output,
        subprocess.Popen(
            with_parent_death_signal(words, {}, inherit=False), cwd=folder.run, stdout=output, stderr=output
        ) as process,
    ):
        try:
            etcd, deadline = StandaloneEtcd(process, url), time.monotonic() + 120
            while not _answers(etcd):
                assert process.poll() is None, log.read_text()[-3000:]
                assert time.monotonic() < deadline, log.read_text()[-3000:]
                time.sleep(0.02)
            yield etcd
        finally:
            process.kill()


def _answers(etcd):
    try:
        etcd.call("kv/range", key=_base64("-"))
    except OSError:
        return False
    return True


def _base64(text):
    return base64.b64encode(text.encode()).decode()
