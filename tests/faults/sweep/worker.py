"""A worker process of the sweep, which has a store of its own and runs one scenario after another."""

import asyncio
import contextlib
import dataclasses
import functools
import itertools
import json
import logging
import multiprocessing
import os
import subprocess
import tempfile
import threading
import traceback
from dataclasses import dataclass
from pathlib import Path

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # as the command does before it imports gRPC
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.update(GOGC="400", GOMAXPROCS="1")

import uvloop
import yaml

from hostward.api.core import Namespace
from hostward.api.hub_address import PublishedAddress
from hostward.api.meta import ObjectMeta
from hostward.cli.commands.hub.log import is_worth_logging
from hostward.hub.runtime import addresses, store_setup
from hostward.hub.runtime.signing import Keys
from hostward.kube.access import Credentials
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from tests.faults.sweep import hubs, interceptor, scenario_run
from tests.faults.sweep.mutants import MUTANTS
from tests.faults.sweep.recorder import TEAM, StoreRecorder, at
from tests.faults.sweep.scenarios import NOT_REPEATABLE, SCENARIOS
from tests.support import confined_hub
from tests.support.store import start_store
from tests.support.waiting import eventually


@dataclass
class Outcome:
    """The result of one stage."""

    record: scenario_run.StageRecord | None = None
    fired: bool = False
    uncertain: bool = False
    problem: str = ""
    trace: str = ""


class Worker(logging.Handler):
    """Owns the store, and collects the log of the hubs that run on it."""

    def __init__(self, parent, rights):
        super().__init__()
        self.folder, self._rights, self._world = Path(tempfile.mkdtemp(dir=parent)), rights, None
        self.host_key, self._numbers = self.folder / "host-key", itertools.cycle(range(2, 250))
        self._running = start_store(self.folder / "store")  # its programs die with this process
        self._store = self._running.__enter__()
        self.kubeconfig = self._store.kubeconfig.read_text()
        self.kubeconfig_key = yaml.safe_load(self.kubeconfig)["users"][0]["user"]["client-key-data"][60:120]
        self.loop = uvloop.new_event_loop()
        self.loop.run_until_complete(self._set_up())

    def next_address(self):
        """Each hub has a loopback address of its own, so that no two workers want one port."""
        return f"127.{1 + os.getpid() // 256 % 250}.{os.getpid() % 256}.{next(self._numbers)}"

    async def _set_up(self):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.host_key], check=True)
        self.client = client = Client(load_kubeconfig([self._store.kubeconfig]))
        await store_setup.install_kinds(client)
        authority = await store_setup.load_authority(client)
        self.ca, keys = authority.certificate.decode(), Keys.of(authority)
        ports = {"link_port": addresses.LINK_PORT, "web_port": addresses.WEB_PORT}
        address = PublishedAddress(host="127.0.0.1", **ports, ca=self.ca, name=keys.hub, signer_key=keys.public_key)
        await store_setup.publish_address(client, address)
        await client.create(Namespace(metadata=ObjectMeta(name=TEAM)))
        token = await confined_hub.install(client, self._rights)
        self.hub_access = dataclasses.replace(client.access, credentials=Credentials(token=token))
        await self._wait_for_the_collector()
        self.recorder = StoreRecorder(client)
        self._following = asyncio.create_task(self._run_recorder())
        await self.recorder.begun.wait()
        interceptor.install()
        hubs.patch_hub()
        logging.getLogger().addHandler(self)
        logging.getLogger("hostward").setLevel(logging.INFO)

    async def _run_recorder(self):
        try:
            await self.recorder.run()
        except Exception:
            traceback.print_exc()
            os._exit(1)

    async def _wait_for_the_collector(self):
        """Wait for the garbage collector, which takes up to half a minute to learn of new kinds."""
        pools = f"/apis/hostward.dev/v1alpha1/namespaces/{TEAM}/hostpools"
        kind = {"apiVersion": "hostward.dev/v1alpha1", "kind": "HostPool"}
        metadata = {"name": "orphan", "ownerReferences": [kind | {"name": "gone", "uid": "gone"}]}
        await self.client.request("POST", pools, kind | {"metadata": metadata})

        async def is_collected():
            return b"orphan" not in await self.client.request("GET", pools)

        await eventually(is_collected, 300, 0.3)

    def emit(self, record):
        if self._world:
            text = self.format(record)
            self._world.look_for_secrets(text.encode())
            self._world.trace.append(f"        {record.levelname} {text}")
            if record.levelno >= logging.ERROR and is_worth_logging(record):
                self._world.report_problem(f"An error was logged: {text}")

    async def run(self, scenario, clean, injections):
        """Return each stage's Outcome, up to the last stage that has an injection or the first that fails."""
        outcomes = {}
        async with scenario_run.ScenarioRun(self) as self._world:
            for stage in SCENARIOS[scenario]:
                name = stage.__name__
                outcomes[name] = outcome = Outcome()
                try:
                    outcome.record = await self._world.run_stage(stage, clean.get(name), injections.get(name))
                except scenario_run.Uncertain:
                    outcome.uncertain = True
                    outcome.problem = self._why_not_uncertain(clean.get(name), injections.get(name))
                except Exception as error:
                    outcome.problem = str(error) if isinstance(error, AssertionError) else repr(error)
                outcome.fired = bool(self._world.fault and self._world.fault.fired)
                if outcome.problem or not clean:
                    logs = (f"--- {agent.name}\n{agent.log}" for agent in self._world.agents)
                    outcome.trace = "\n".join([*self._world.trace, *logs])
                if not outcome.record or (injections and injections.keys() <= outcomes.keys()):
                    break
            self._world = None
        return outcomes

    def _why_not_uncertain(self, clean, injection):
        if not (injection and injection[0] == "crash" and ": " in injection[1]):
            return "A task is uncertain, though no agent died."
        tasks = (task for task in self.recorder.all("HostTask") if at(task, "status/phase") == "Uncertain")
        if steps := {at(task, "status/steps", [{}])[-1].get("name") for task in tasks} - NOT_REPEATABLE:
            return f"A step that is safe to repeat is called uncertain: {steps}"
        again = [line for line in self._world.state() - clean.state if ":/deeds " in line]
        return f"It was done again: {again}" if again else ""


@functools.cache
def _worker(parent, rights):
    def die_with_parent():
        multiprocessing.parent_process().join()
        os._exit(1)

    os.setsid()  # or Linux gives all workers together the share of the processor that each store gets
    threading.Thread(target=die_with_parent, daemon=True).start()
    return Worker(parent, json.loads(rights))


def run_scenario(parent, rights, scenario, clean, injections, mutant=""):
    """Run one scenario in this process. The first call starts the process's store."""
    instance = _worker(parent, rights)
    with MUTANTS[mutant].patch() if mutant else contextlib.nullcontext():
        return instance.loop.run_until_complete(instance.run(scenario, clean, injections))
