"""Telling the lab's hub of the hosts, the cluster and the releases."""

from collections.abc import Iterable
from concurrent.futures import Executor

from hostward.base.errors import HostwardError
from hostward.lab import cluster, mirror, runtime
from hostward.lab.hosts import Host
from hostward.lab.hub import Hub


def enrol(hub: Hub, hosts: list[Host], pool: Executor) -> None:
    """Enrol and approve each host once. What a user has done to it since, such as revoking it, is left alone."""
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
    """Feed the line to the host's shell. It holds a token, so it is on no command line of this machine."""
    done = host.run(["sh"], input=line + "\n", capture_output=True, text=True, timeout=300 * host.slowness)
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())[-500:]
        raise HostwardError(f"The enrolment line failed on {host.name} with exit code {done.returncode}: {said}")
    return str(done.stdout + done.stderr)


def add_cluster(hub: Hub) -> None:
    hub.run("cluster", "add", cluster.NAME, "--cluster-kubeconfig", str(hub.folder.cluster_kubeconfig))


def add_releases(hub: Hub, versions: Iterable[str]) -> None:
    record = hub.folder.load()
    for version in versions:
        hub.run("release", "add", version, "--from-url", mirror.url(record), *runtime.release_flags(record))
