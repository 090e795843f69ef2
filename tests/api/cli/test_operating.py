"""`status`, `why`, `host logs` and completion, against a hub."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.base.errors import HostwardError
from hostward.kube.edits import patch_as_read
from tests.support.hub import environment
from tests.support.networks import TeamMember
from tests.support.simulated_host import State
from tests.support.waiting import eventually


async def test_status_leads_to_why_and_that_to_the_log_and_the_retry(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    simulated.install_ends, simulated.output = State.FAILED, "the API endpoint \x1b[2Jtimed out"
    await site.machine()
    await site.reaches(Host, simulated.name, "InstallFailed")

    status = await site.cli("status", "--check")
    assert (status.code, status.out.splitlines()[0]) == (1, "1 host: 0 healthy, 1 needs you")
    (group,) = (await site.cli("status", "-o", "json")).json()["groups"]
    why = await site.cli(*group["command"].split()[1:])
    assert "Install failed at step 1 of 1 (work), exit 1:\n  the API endpoint timed out\n" in why.out
    (answer,) = (await site.cli("why", simulated.name, "-o", "json")).json()
    assert [hop["kind"] for hop in answer["chain"]] == ["host", "machine", "task"]
    logs, retry = (step["command"].split()[1:] for step in answer["next"])
    assert "  1. work: Failed, exit 1\n      the API endpoint timed out\n" in (await site.cli(*logs)).out
    assert "Install failed" in (await site.cli(*logs, "--follow")).error(1)

    simulated.install_ends = None
    assert (await site.cli(*retry, "--no-wait")).code == 0
    task = await eventually(lambda: simulated.got("task")[1:])
    words = ["-m", "hostward", "host", "logs", simulated.name, "-f", "--kubeconfig", site.hub.kubeconfig]
    following = await asyncio.create_subprocess_exec(sys.executable, *words, stdout=subprocess.PIPE)
    assert (await following.stdout.readline()).startswith(b"Install (")
    await simulated.report(task[0].id, State.SUCCEEDED, "joined")
    assert (await following.communicate())[0] == b"  1. work: Succeeded, exit 0\n      joined\nInstall succeeded.\n"
    await site.register_node()
    await site.reaches(Host, simulated.name, "Running")
    tasks = (await site.cli("host", "logs", simulated.name, "--all", "-o", "json")).json()
    assert [each["status"]["phase"] for each in tasks][-1] == "Succeeded"
    assert (await site.cli("status", "--check")).out == "1 host: 1 healthy\nNothing needs you.\n"
    assert (await site.cli("why", "m")).out.startswith(f"Nothing is wrong with machine {site.team}/m.")


async def test_bash_completes_names_from_the_store(site):
    await site.open_for_machines()
    await site.machine("web-1")
    await site.reaches(HostwardMachine, "web-1", "NoMatch")
    script = 'source <(hostward completion bash); COMP_POINT=${#COMP_LINE}; _hostward; echo "${COMPREPLY[@]}"'
    variables = environment(site.hub.home) | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    variables["COMP_LINE"] = f"hostward --kubeconfig {site.hub.kubeconfig} machine retry -n {site.team} w"
    done = await asyncio.to_thread(
        subprocess.run, ["bash", "-c", script], env=variables, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("web-1\n", "")


async def test_the_administrators_role_can_tell_whether_a_hub_leads_and_a_lesser_one_is_told_that_it_cannot(site):
    member = await TeamMember.of(site)
    subjects, path = [{"kind": "User", "name": member.name}], "/apis/rbac.authorization.k8s.io/v1/clusterrole"
    rules = [{"apiGroups": ["hostward.dev"], "resources": ["hosts"], "verbs": ["list"]}]
    await site.client.request("POST", f"{path}s", {"metadata": {"name": site.team}, "rules": rules})
    for role, warnings in (site.team, 2), ("hostward-admin", 0):
        binding = {"metadata": {"name": f"{site.team}-{warnings}"}, "subjects": subjects}
        await site.client.request(
            "POST", f"{path}bindings", binding | {"roleRef": {"kind": "ClusterRole", "name": role}}
        )

        async def warns(count=warnings):
            return len((await member.cli("status", "-o", "json")).json()["warnings"]) == count

        await eventually(warns, interval=0.3)


async def test_an_edit_is_stopped_by_a_new_annotation_unless_it_ignores_that_one(site):
    read = await site.get(Host, (await site.enrol()).name)
    await site.client.patch(read, {"metadata": {"annotations": {"example.com/note": "new"}}}, checked=False)
    with pytest.raises(HostwardError, match="has changed meanwhile"):
        await patch_as_read(site.client, read, {"spec": {"approved": False}})
    edited = await patch_as_read(
        site.client, read, {"spec": {"approved": False}}, ignored_annotations=["example.com/note"]
    )
    assert not edited.spec.approved


async def test_a_command_is_not_stopped_by_a_status_that_the_hub_has_written_since_it_looked(site):
    simulated = await site.enrol()
    read = await site.get(Host, simulated.name)
    simulated.facts.kernel = "newer"
    await simulated.send_facts()
    await site.until(Host, simulated.name, lambda host: host.status.facts.kernel == "newer")
    with pytest.raises(HostwardError, match="has changed meanwhile"):
        await patch_as_read(site.client, read, {"spec": {"approved": False}}, "facts")
    assert not (await patch_as_read(site.client, read, {"spec": {"approved": False}})).spec.approved
    with pytest.raises(HostwardError, match="has changed meanwhile"):
        await patch_as_read(site.client, read, {"spec": {"approved": True}})
