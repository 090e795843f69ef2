"""Registers the lab's hosts, cluster and releases with its hub."""

from collections.abc import Iterable
from concurrent.futures import Executor

from hostward.base.errors import HostwardError
from hostward.lab import cluster, mirror, runtime
from hostward.lab.hosts import Host
from hostward.lab.hub import Hub


def enrol(hub: Hub, hosts: list[Host], pool: Executor) -> None:
    """Enrol and approve the hosts that have never been enrolled, so that a revocation by the user is not undone."""
    record = hub.folder.load()
    new = [host for host in hosts if not record.host(host.name).enrolled]
    if not new:
        return
    line = hub.read("token", "create", "--uses", str(len(new)))["command"]
    list(pool.map(lambda host: paste(host, line), new))
    hub.run("host", "approve", *(host.name for host in new))
    with hub.folder.editing() as record:
        for host in new:
            record.host(host.name).enrolled = True


def paste(host: Host, line: str) -> str:
    """Run an enrolment line on a host, and return its output.

    The line holds a token, so it goes to the shell's standard input and appears on no command line of this machine.
    """
    done = host.run(["sh"], input=line + "\n", capture_output=True, text=True, timeout=300 * host.slowness)
    if done.returncode:
        output = " ".join((done.stderr or done.stdout).split())[-500:]
        raise HostwardError(f"The enrolment line failed on {host.name} with exit code {done.returncode}: {output}")
    return str(done.stdout + done.stderr)


def add_cluster(hub: Hub) -> None:
    hub.run("cluster", "add", cluster.NAME, "--cluster-kubeconfig", str(hub.folder.cluster_kubeconfig))


def add_releases(hub: Hub, versions: Iterable[str]) -> None:
    record = hub.folder.load()
    for version in versions:
        hub.run("release", "add", version, "--from-url", mirror.url(record), *runtime.release_flags(record))
