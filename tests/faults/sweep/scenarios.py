"""Defines the scenarios. Each is a list of stages, and each stage starts from the state that the one before left."""

import base64
import hashlib
import secrets
from datetime import timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hostward.agent.access.paths import key_file
from hostward.api.names import DECLARED_MAC, HOST_NAME_LABEL
from hostward.base.clock import now
from hostward.hub.runtime.addresses import LINK_PORT, WEB_PORT
from hostward.wire.token import HubAddress, Token, secret_hash
from tests.faults.sweep.agents import JOINED, SIDE_EFFECTS_FILE, ClusterAgent, SandboxHost
from tests.faults.sweep.recorder import TEAM, at
from tests.support.ssh_keys import Key

PASSWORD = "correct-horse-battery-staple"
CLOUD_CONFIG = f"""#cloud-config
write_files:
- path: /etc/example/password
  content: {PASSWORD}
runcmd:
- echo install >>{SIDE_EFFECTS_FILE}; mkdir -p /etc/kubernetes; echo joined >{JOINED}
"""
LEAVER, LOST, KEPT = (Key(private=Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32)) for n in range(3))
NOT_REPEATABLE = {"runcmd", "run the script"}
AT_ONCE = {"noticePeriod": "0s"}


async def _token(world, port=LINK_PORT, **spec):
    token = Token(HubAddress("127.0.0.1", port, WEB_PORT, world.worker.ca), "join", secrets.token_urlsafe(24))
    expiry = f"{now() + timedelta(hours=1):%FT%TZ}"
    await world.create("JoinToken", "join", spec={"secretHash": secret_hash(token.secret), "expiresAt": expiry, **spec})
    world.secrets += [token.secret, token.encode().split(".")[1], PASSWORD]
    world.token = token
    return token


async def _secret(world, name, text, key="value"):
    await world.create("Secret", name, data={key: base64.b64encode(text.encode()).decode()})


async def _open_for_machines(world):
    await world.create("HostGrant", "team", spec={"namespace": TEAM, "maxHosts": 2})
    await world.create("HostPool", "default")
    await _secret(world, "cloud-config", CLOUD_CONFIG)
    await _secret(world, "edge-kubeconfig", world.worker.kubeconfig)
    await world.create("HostwardCluster", "edge")


async def _machine(world, name, host):
    spec = {"cluster": "edge", "bootstrap": {"dataSecretName": "cloud-config"}, "drain": AT_ONCE}
    await world.create("HostwardMachine", name, spec=spec | {"hostSelector": {"matchLabels": {HOST_NAME_LABEL: host}}})


async def _pod(world, name, node, grace=0):
    # An owner of a version that is not served is one that the garbage collector cannot find missing.
    owner = {"apiVersion": "test.hostward.dev/v0", "kind": "ReplicaSet", "name": "o", "uid": "u", "controller": True}
    spec = {"nodeName": node, "containers": [{"name": "c", "image": "none"}], "terminationGracePeriodSeconds": grace}
    await world.create("Pod", name, {"ownerReferences": [owner]}, spec=spec | {"automountServiceAccountToken": False})


async def enrol(world):
    world.add(SandboxHost(world, "h1", await _token(world, uses=5, autoApprove=True)))
    await world.reaches("Host", "h1", "Available")


async def install(world):
    await _open_for_machines(world)
    await _machine(world, "m1", "h1")
    await world.reaches("HostwardMachine", "m1", "NodeReady")


async def second_node(world):
    world.add(SandboxHost(world, "h2", world.token))
    await _machine(world, "m2", "h2")
    await world.reaches("HostwardMachine", "m2", "NodeReady")


async def maintenance(world):
    """Drain and reboot a node. The pod's replacement has the same name, as in a StatefulSet."""
    await _pod(world, "web", "h1")
    await world.create("NodeMaintenance", "x", spec={"cluster": "edge", "node": "h1", "reboot": True, **AT_ONCE})
    await world.until(
        "the reboot", lambda: at(world.recorder.get("NodeMaintenance", "x"), "status/phase") == "Succeeded"
    )
    await world.until(
        "its agent", lambda: at(world.recorder.get("Host", "h1"), "status/link/bootID") == world.agents[0].boot
    )
    await world.delete("NodeMaintenance", "x")
    await _pod(world, "web", "h1")


async def upgrade_first(world):
    """Start an upgrade, and stop when the second node is waiting for a pod to end."""
    await _pod(world, "slow", "h2", grace=3600)
    await _secret(world, "patch", f"#!/bin/sh\necho upgrade >>{SIDE_EFFECTS_FILE}\n")
    script = {"secretName": "patch", "reboot": True}
    spec = {"cluster": "edge", "type": "script", "script": script, "drain": AT_ONCE, "maxUnavailable": 1}
    await world.create("ClusterUpgrade", "u", spec=spec)
    await world.until("an eviction", lambda: at(world.recorder.get("Pod", "slow"), "metadata/deletionTimestamp"))


async def upgrade_last(world):
    await world.delete("Pod", "slow")
    await world.reaches("ClusterUpgrade", "u", "Succeeded")


async def take_back(world):
    """Delete a machine. Then reuse its names, for a machine that finds no host and for somebody else's Node."""
    await _pod(world, "web", "h1")
    await world.delete("HostwardMachine", "m1")
    await world.until("the Node to go", lambda: not world.recorder.get("Node", "h1"))
    await world.create("Node", "h1")
    await _machine(world, "m1", "none")
    await world.reaches("Host", "h1", "Available")


async def two_users(world):
    await enrol(world)
    await world.create("HostGrant", "team", spec={"namespace": TEAM})
    await world.create("HostPool", "default", spec={"replicas": 1})
    await world.create("HostUser", "dana", spec={"login": "dana", "keys": [LEAVER.line], "sudo": True})
    await world.create("HostUser", "eli", spec={"login": "eli", "keys": [LOST.line, KEPT.line]})
    await world.until("the keys", lambda: _keys_on(world.agents[0]) == {LEAVER, LOST, KEPT})


def _keys_on(host):
    text = host.read(key_file("dana")) + host.read(key_file("eli"))
    return {key for key in (LEAVER, LOST, KEPT) if key.data in text}


async def revoke_keys(world):
    host, allowed = world.agents[0], {LEAVER, LOST, KEPT}

    def watch():
        found = _keys_on(host)
        if KEPT not in found or not found <= allowed:
            world.report_problem("A revoked key came back, or one that was not revoked went.")
        allowed.intersection_update(found)

    world.watchers.append(watch)
    await world.delete("HostUser", "dana")
    await world.until("a user to go", lambda: "dana" not in host.read("/etc/passwd"))
    await world.quiet(0.6)
    await world.change("HostUser", "eli", spec={"keys": [KEPT.line]})
    await world.until("a key to go", lambda: _keys_on(host) == {KEPT})


async def add_spare_hosts(world):
    """Create identical hosts that a pool can take with no agent connected."""
    for number in range(3):
        name = hashlib.sha256(bytes([number])).hexdigest()[:10]
        metadata = {"annotations": {DECLARED_MAC: f"02:00:00:00:00:0{number}"}}
        guid = f"00000000-0000-4000-8000-00000000000{number}"
        await world.create("Host", name, metadata, spec={"southboundGUID": guid, "approved": True})
    await world.create("HostGrant", "team", spec={"namespace": TEAM, "maxHosts": 2})
    await world.create(
        "NetworkDefinition", "lan", spec={"cidr": "10.20.0.0/24", "users": [{"kind": "Team", "name": TEAM}]}
    )


def _with_address(world):
    return sum(bool(at(host, "status/addresses")) for host in world.recorder.all("Host"))


async def lend_with_addresses(world):
    await world.create("HostPool", "default", spec={"replicas": 2})
    await world.create("Network", "lan", spec={"definition": "lan", "pools": [{"poolName": "default"}]})
    await world.until("two addresses", lambda: _with_address(world) == 2)


async def give_addresses_back(world):
    await world.delete("HostPool", "default")
    await world.delete("Network", "lan")
    await world.until("no address", lambda: not (_with_address(world) or world.recorder.all("AddressLease")))


async def topology_runs(world):
    await _secret(world, "edge-kubeconfig", world.worker.kubeconfig)
    cluster, agent = await world.create("HostwardCluster", "edge"), ClusterAgent(world)
    named = {"namespace": TEAM, "name": "edge", "uid": cluster["metadata"]["uid"]}
    await _secret(
        world, "agent", (await _token(world, agent.listener.getsockname()[1], cluster=named)).encode(), "token"
    )
    await _pod(world, "web", "h1")
    world.add(agent)
    spec = {"cluster": "edge", "capability": "topology", "config": {"kinds": ["Pod"]}}
    await world.create("ClusterCapability", "topology", spec=spec)
    await world.reaches("ClusterCapability", "topology", "Running")
    await world.until("a checkpoint", lambda: world.recorder.all("CapabilityCheckpoint"))


async def uninstall_capability(world):
    await world.change("ClusterCapability", "topology", spec={"uninstall": {"deleteStoredData": True}})
    await world.reaches("ClusterCapability", "topology", "Uninstalled")
    await world.delete("ClusterCapability", "topology")
    await world.until("its data to go", lambda: not world.recorder.all("CapabilityCheckpoint"))


SCENARIOS = {
    "node": (enrol, install, maintenance, second_node, upgrade_first, upgrade_last, take_back),
    "users": (two_users, revoke_keys),
    "network": (add_spare_hosts, lend_with_addresses, give_addresses_back),
    "capability": (topology_runs, uninstall_capability),
}
SETUP_STAGES = (second_node, two_users, add_spare_hosts, topology_runs)
"""Stages that only prepare for the next, and get no faults."""
