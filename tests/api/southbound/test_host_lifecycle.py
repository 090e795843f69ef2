"""A southbound host from `host add` to `host release`. Here no command is run."""

import base64
import gzip
import random
import re

import pytest

from hostward.api.cluster_api import DELETE_FOR_MOVE
from hostward.api.core import Node, NodeSpec, Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import AGENT_STATUS, HOST_CLEANUP_FINALIZER
from hostward.api.provider_ids import provider_id_of
from tests.support.hub_site import BOOTSTRAP_SECRET, CLOUD_CONFIG, message_of, reason_of
from tests.support.southbound import StockAgent, outcome
from tests.support.southbound_site import wait_for_action
from tests.support.waiting import eventually


def script_in(command):
    return gzip.decompress(base64.b64decode(re.search(r"'([^']+)'", command)[1])).decode()


async def set_bootstrap(site, text):
    await site.change(Secret, "cloud-config", data={"value": text.encode()})


async def test_a_host_is_installed_survives_a_restart_is_removed_and_waits_for_release(site):
    agent = await site.with_install_due()
    assert await agent.beat("INACTIVE") == "REGISTER"
    assert await site.agent_status() == "inactive"
    await set_bootstrap(site, CLOUD_CONFIG.replace(BOOTSTRAP_SECRET, "rotated-since-the-task-was-made"))
    install, uninstall = await agent.register()
    assert "rotated-since-the-task-was-made" in script_in(install)
    assert await agent.beat("INSTALL_IN_PROGRESS") == "NONE"
    assert await site.agent_status() == "in-progress"
    await site.reaches(Host, agent.name, "Installing")
    assert await agent.beat("ACTIVE") == "NONE"
    assert await site.agent_status() == "active"
    await site.register_node()
    await site.reaches(Host, agent.name, "Running")

    assert await agent.beat("INACTIVE") == "REGISTER"
    confirm, same_uninstall = await agent.register()
    assert same_uninstall == uninstall
    assert "rotated" not in script_in(confirm) + script_in(uninstall)
    assert await agent.beat("ACTIVE") == "NONE"

    await site.start_deletion()
    await site.reaches(Host, agent.name, "Cleaning")
    assert await agent.beat("ACTIVE") == "DEREGISTER"
    assert await agent.register() == (confirm, uninstall)
    assert await agent.beat("UNINSTALL_IN_PROGRESS") == "NONE"
    assert HOST_CLEANUP_FINALIZER in (await site.get(HostwardMachine, "m")).metadata.finalizers
    assert await agent.beat("INACTIVE") == "NONE"
    await site.gone(HostwardMachine, "m")
    await site.gone(Node, agent.name)
    host = await site.reaches(Host, agent.name, "Unchecked")
    assert host.status.phase == "Quarantined"
    assert f"hostward host release {agent.name}" in message_of(host)
    assert await agent.beat("INACTIVE") == "NONE"

    await site.machine("next")
    await site.reaches(HostwardMachine, "next", "NoFreeHost")
    assert (await site.cli("host", "release", agent.name)).code == 0
    await wait_for_action(agent, "INACTIVE", "REGISTER")
    assert (await agent.register())[1] != uninstall


async def test_heartbeats_write_nothing_while_nothing_changes(site):
    agent = await site.with_node()
    await site.reaches(Host, agent.name, "Running")

    async def versions():
        found = (await site.get(Host, agent.name), await site.get(HostwardMachine, "m"), await site.task())
        return [each.metadata.resource_version for each in found]

    before = await versions()
    assert {await agent.beat("ACTIVE") for _ in range(50)} == {"NONE"}
    assert await versions() == before
    for code, status in [("ERROR", "error"), ("ACTIVE", "active")] * 3:
        await agent.beat(code)
        assert await site.agent_status() == status


@pytest.mark.extended
async def test_a_report_that_needed_nothing_is_answered_anew_after_each_change(site):
    agent = await site.add_host()

    async def settle(code):
        assert {await agent.beat(code) for _ in range(3)} == {"NONE"}

    await settle("INACTIVE")
    await site.machine()
    await wait_for_action(agent, "INACTIVE", "REGISTER")
    await agent.register()
    await settle("ACTIVE")
    await site.change(HostwardMachine, "m", metadata={"annotations": {AGENT_STATUS: None}})

    async def mended():
        await agent.beat("ACTIVE")
        return await site.agent_status() == "active"

    await eventually(mended)
    await site.pause(Host, agent.name)
    await site.start_deletion()
    await settle("ACTIVE")
    await site.pause(Host, agent.name, False)
    await wait_for_action(agent, "ACTIVE", "DEREGISTER")


async def test_an_install_is_run_three_times_and_then_waits_for_a_retry(site):
    agent = await site.with_install_due()
    for action in ("REGISTER", "REGISTER", "NONE"):  # the last run is asked for only after a pause
        assert [await agent.beat("INACTIVE") for _ in range(2)] == [action, action]
        assert await agent.register() == await agent.register()  # as after a lost answer
    assert await agent.beat("INACTIVE") == "NONE"
    failed = await site.reaches(HostwardMachine, "m", "InstallFailed")
    assert "3 times" in message_of(failed)
    assert "journalctl -u cluster-agent" in message_of(failed)
    assert (await outcome(agent.register())).startswith("FAILED_PRECONDITION: Machine m has no install to run.")
    assert (await site.cli("machine", "retry", "m", "--no-wait")).code == 0
    await wait_for_action(agent, "INACTIVE", "REGISTER")


async def test_no_further_run_undoes_a_node_that_has_joined(site):
    agent = await site.with_install_due()
    await agent.register()
    spec = NodeSpec(provider_id=provider_id_of(await site.get(HostwardMachine, "m")))
    await site.client.create(Node(metadata=ObjectMeta(name=agent.name), spec=spec))
    await site.until(HostwardMachine, "m", lambda machine: machine.status.node)
    assert await agent.beat("INACTIVE") == "REGISTER"
    assert "revert" not in script_in((await agent.register())[0])
    assert await agent.beat("INACTIVE") == "NONE"
    assert "its Node had joined" in message_of(await site.reaches(HostwardMachine, "m", "InstallFailed"))


async def test_a_free_host_is_quarantined_while_it_says_active_and_freed_if_it_was_offered_nothing(site):
    agent = await site.add_host()
    assert await agent.beat("ACTIVE") == "NONE"
    await site.reaches(Host, agent.name, "LeftOver")
    assert await agent.beat("INACTIVE") == "NONE"
    await site.reaches(Host, agent.name, "Available")
    await site.client.delete(await site.get(Secret, "cloud-config"))
    await site.machine()
    await site.reaches(HostwardMachine, "m", "BootstrapMissing")
    await agent.beat("INACTIVE")
    await site.client.delete(await site.get(HostwardMachine, "m"))
    await site.gone(HostwardMachine, "m")
    await site.reaches(Host, agent.name, "Available")


async def test_active_is_no_success_unless_the_agent_has_the_command(site):
    agent = await site.with_install_due()
    for _ in range(2):  # before any run, and after one that failed
        assert await agent.beat("ACTIVE") == "NONE"
        task = await site.task()
        assert not task.ended
        assert "systemctl restart cluster-agent" in message_of(task)
        await agent.register()
        await agent.beat("INACTIVE")


@pytest.mark.extended
async def test_an_agent_that_is_refused_never_comes_to_run_an_empty_command(site):
    agent, commands = await site.with_install_due(), []
    await site.client.delete(await site.get(Secret, "cloud-config"))
    assert "There is no Secret cloud-config" in await outcome(agent.register())

    async def execute(command):
        commands.append(command)
        return not command.endswith("exit 1")

    async with StockAgent(agent, execute).running():
        await eventually(lambda: len(commands) > 3)
        assert all("There is no Secret cloud-config" in command for command in commands)
        assert reason_of(await site.task()) == "Blocked"
        await site.secret("cloud-config", CLOUD_CONFIG)
        await site.reaches(HostwardMachine, "m", "WaitingForNode")
    assert BOOTSTRAP_SECRET in script_in(commands[-1])


async def test_a_large_script_fits_or_is_refused_by_name(site):
    def with_file(content):
        return f"#cloud-config\nwrite_files:\n- path: /etc/large\n  content: {content}\n"

    agent = await site.with_install_due()
    await set_bootstrap(site, with_file("text " * 60_000))
    assert len((await agent.register())[0]) < 128 * 1024 < len(script_in((await agent.register())[0]))
    await set_bootstrap(site, with_file("x" + random.Random(1).randbytes(120_000).hex()))
    assert re.match("FAILED_PRECONDITION: .*limit is 128 KiB", await outcome(agent.register()))
    assert "limit is 128 KiB" in message_of(await site.reaches(HostwardMachine, "m", "InstallFailed"))
    assert await agent.beat("INACTIVE") == "NONE"


async def test_a_host_that_was_away_during_a_forced_deletion_is_told_to_uninstall(site):
    agent = await site.with_node()
    uninstall = (await agent.register())[1]
    await site.cli("machine", "delete", "m", "--force")
    assert "never run" in message_of(await site.reaches(Host, agent.name, "Unchecked"))
    assert await agent.beat("ACTIVE") == "DEREGISTER"
    host = await site.until(Host, agent.name, lambda host: "whether the uninstall worked" in message_of(host))
    assert reason_of(host) == "Unchecked"
    assert (await agent.register())[1] == uninstall

    assert await agent.beat("INACTIVE") == "NONE"
    assert "told to uninstall" in (await site.cli("host", "release", agent.name, "--clean")).out
    await wait_for_action(agent, "INACTIVE", "DEREGISTER")
    assert (await agent.register())[1] == uninstall
    assert await agent.beat("INACTIVE") == "NONE"
    assert (await site.get(Host, agent.name)).status.phase == "Quarantined"

    await site.cli("host", "release", agent.name)
    await site.reaches(Host, agent.name, "Available")
    assert await agent.beat("ACTIVE") == "NONE"
    assert (await outcome(agent.register())).startswith("NOT_FOUND")


async def test_a_paused_or_moved_machine_is_never_uninstalled(site):
    agent = await site.with_node()
    await site.pause(HostwardMachine, "m")
    await site.client.delete(await site.get(HostwardMachine, "m"))
    assert [await agent.beat(code) for code in ("INACTIVE", "ACTIVE")] == ["NONE", "NONE"]
    assert HOST_CLEANUP_FINALIZER in (await site.get(HostwardMachine, "m")).metadata.finalizers

    await site.change(HostwardMachine, "m", metadata={"annotations": {DELETE_FOR_MOVE: ""}})
    await site.gone(HostwardMachine, "m")
    assert [await agent.beat(code) for code in ("INACTIVE", "ACTIVE")] == ["NONE", "NONE"]


@pytest.mark.extended
async def test_a_host_that_has_lost_its_install_is_not_asked_on_every_heartbeat(site, kubectl):
    agent = await site.with_node()
    for _ in range(3):
        assert await agent.beat("INACTIVE") == "REGISTER"
        await agent.register()
    assert await agent.beat("INACTIVE") == "NONE"

    async def warned():
        return "If it was wiped" in await kubectl("get", "events", "-n", site.team)

    await eventually(warned)
    await agent.beat("ACTIVE")
    assert await agent.beat("INACTIVE") == "REGISTER"
