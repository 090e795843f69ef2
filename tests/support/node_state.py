"""Runs real `hostward node-state` processes on loopback, and creates Nodes for them to watch."""

import asyncio
import contextlib
import json
import secrets
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from hostward.install.parent_death import with_parent_death_signal
from hostward.wire.notice import PREFIX
from tests.support.hub import environment, free_port, with_defaults
from tests.support.waiting import eventually

NOON = "2030-01-01T12:00:00Z"
_MERGE = "application/merge-patch+json"


def taint(key, value="", **more):
    return {"spec": {"taints": [{"key": key, "value": value, "effect": "NoSchedule", **more}]}}


def condition(type_, status="True", reason="", message=""):
    fields = {"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": NOON}
    return {"status": {"conditions": [fields]}}


def notices(**by_id):
    """Return a patch that adds notices to a Node. Each value is a notice's fields, or its raw text."""
    texts = {
        PREFIX + name: json.dumps({"since": NOON} | each) if isinstance(each, dict) else each
        for name, each in by_id.items()
    }
    return {"metadata": {"annotations": texts}}


SHUTDOWN = condition("Ready", "False", "KubeletNotReady", "node is shutting down")
READY = condition("Ready", "True", "KubeletReady")


class Nodes:
    """Creates, patches and deletes Nodes in a store."""

    def __init__(self, client):
        self._client = client

    async def add(self, changes=None, name=None):
        name = name or f"node-{secrets.token_hex(4)}"
        # As a kubelet's has, since the API server notes no writes to an object that was made with a name alone.
        labels = {"kubernetes.io/os": "linux"}
        await self._client.request("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels}})
        await self.change(name, changes or {})
        return name

    async def change(self, name, changes):
        path = f"/api/v1/nodes/{name}{'/status' if 'status' in changes else ''}"
        await self._client.request("PATCH", path, changes, content_type=_MERGE)

    async def delete(self, name):
        await self._client.request("DELETE", f"/api/v1/nodes/{name}")


def launch(home, *words, variables=None, **options):
    command = [sys.executable, "-m", "hostward", "node-state", *map(str, words)]
    environ = {name: value for name, value in environment(home).items() if name != "NODE_NAME"} | (variables or {})
    return subprocess.Popen(with_parent_death_signal(command, {}, inherit=True), env=environ, text=True, **options)


class Replica:
    """One node-state server process."""

    def __init__(self, home, kubeconfig, *flags):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._home, self._log = home, home / f"log-{self.port}"
        self._words = with_defaults(flags, {"--kubeconfig": kubeconfig, "--port": self.port})

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.log, self.log

    def start(self):
        with self._log.open("a") as log:
            self.process = launch(self._home, *self._words, stderr=log)
        return self

    @property
    def log(self):
        return self._log.read_text()

    async def ask(self, path, method="GET", port=None):
        """Send a request with `path` unescaped, and return the status, headers and body."""
        reader, writer = await asyncio.open_connection("127.0.0.1", port or self.port)
        with contextlib.closing(writer):
            writer.write(f"{method} {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n".encode("latin-1"))
            head, _, body = (await reader.read()).decode().partition("\r\n\r\n")
        first, *lines = head.split("\r\n")
        return int(first.split()[1]), dict(line.split(": ", 1) for line in lines), body

    async def answers(self, path, status=200):
        async def check():
            assert self.process.poll() is None, self.log
            with contextlib.suppress(OSError):
                return (await self.ask(path))[0] == status

        await eventually(check, 60)
        return self

    async def ready(self):
        return await self.answers("/readyz")

    async def state(self, name, query=""):
        status, _, body = await self.ask(f"/v1/nodes/{name}{query}")
        assert status == 200, body
        return json.loads(body)

    async def says(self, name, **fields):
        async def check():
            answer = await self.state(name)
            assert {field: answer.get(field) for field in fields} == fields, answer
            return answer

        return await eventually(check, 40)

    async def shows(self, name, value, **labels):
        async def check():
            families = text_string_to_metric_families((await self.ask("/metrics"))[2])
            samples = [each for family in families for each in family.samples]
            found = [
                each.value for each in samples if (each.name, each.labels) == (f"hostward_node_state_{name}", labels)
            ]
            assert found == [value]
            return True

        await eventually(check)
