"""Compares `cluster create` and `cluster check` with scripts, and a tunnelled list of Nodes with a direct one."""

import asyncio
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import yaml

from benchmarks.by_hand import KUBELET, delete_pods, reset, start_pods
from benchmarks.measuring import Result, medians, timed
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.base.supervise import for_each_concurrently
from hostward.bootstrap.cluster_settings import KINDS
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store
from hostward.hub.workloads.connect import ClusterConnection, read_kubeconfig
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.lab import images, kubeadm_settings
from tests.support.lab import running_lab
from tests.support.provisioned_cluster import ProvisionedCluster

VERSION, ROUNDS, NODES = "1.34.3", 3, 200


def creation():
    """Time `cluster create` against a script that ends when DNS is available.

    The hosts have a runtime and a CNI file, so the script installs no pod network.
    """
    with running_lab(hosts=3) as lab:
        shop = ProvisionedCluster(lab)
        figure, baseline = medians(ROUNDS, lambda: _by_hostward(shop), lambda: _by_script(shop))
    return [Result("cluster create, three hosts", figure, baseline, 1.25 * baseline, "s", "1.25 x baseline")]


def check():
    with running_lab(hosts=3) as lab:
        shop = ProvisionedCluster(lab)
        shop.create()
        shop.log_in()
        figure, baseline = medians(5, lambda: timed(lab.hostward, "cluster", "check", shop.name), lambda: _pods(shop))
    return [Result("cluster check, three nodes", figure, baseline, baseline + 10, "s", "baseline + 10 s")]


def _pods(shop):
    """Return the time to start one pod on each node. Deleting the pods is not counted."""
    seconds = timed(start_pods, shop.kubectl, [host.name for host in shop.lab.hosts])
    delete_pods(shop.kubectl)
    return seconds


def tunnel():
    with running_lab(hosts=1) as lab:
        shop = ProvisionedCluster(lab)
        shop.create("--tunnel")
        return asyncio.run(_lists(lab))


def _by_hostward(shop):
    seconds = timed(shop.create)
    shop.lab.hostward("cluster", "delete", shop.name)
    return seconds


def _by_script(shop):
    lab, token = shop.lab, "abcdef.0123456789abcdef"
    (first, *others), files = lab.hosts, f"{lab.mirror_url}/v{VERSION}/bin/linux/{images.architecture()}"
    kubeadm_settings.write_settings(lab.folder)
    config = {each["kind"]: each for each in yaml.safe_load_all((lab.path / "kubeadm/config.yaml").read_text())}
    config["InitConfiguration"] = {"kind": "InitConfiguration", "localAPIEndpoint": {"advertiseAddress": first.address}}
    config["InitConfiguration"] |= {"bootstrapTokens": [{"token": token}]}
    config["ClusterConfiguration"] |= {"kubernetesVersion": VERSION, "networking": {"podSubnet": "10.244.0.0/16"}}
    first.write(
        "/run/init.yaml", yaml.safe_dump_all({**each, "apiVersion": KINDS[kind]} for kind, each in config.items())
    )
    join = f"kubeadm join {first.address}:6443 --token {token} --discovery-token-unsafe-skip-ca-verification"

    began = time.perf_counter()
    first.sh(f"{KUBELET.format(files=files, address=first.address)}kubeadm init --config /run/init.yaml")
    shop.kubeconfig.write_text(first.read("/etc/kubernetes/admin.conf"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda host: host.sh(KUBELET.format(files=files, address=host.address) + join), others))
    names = [f"node/{host.name}" for host in lab.hosts]
    for name in names:
        shop.kubectl("wait", "--for=create", name, "--timeout=2m")
    shop.kubectl("wait", "--for=condition=Ready", *names, "--timeout=2m")
    shop.kubectl("wait", "--for=condition=Available", "-n", "kube-system", "deployment/coredns", "--timeout=5m")
    seconds = time.perf_counter() - began
    for host in reversed(lab.hosts):
        reset(lab, host)
    return seconds


async def _lists(lab):
    """Time lists by the route that a person's kubectl takes, which has one hop more than the hub's own."""
    async with Client(load_kubeconfig([lab.kubeconfig])) as store:
        cluster = await store.get(HostwardCluster, ProvisionedCluster.name, "default")
        connection = ClusterConnection(await read_kubeconfig(store, cluster))
        async with connection.client() as direct, reaching(Store(store, "default"), cluster) as tunnelled:
            one = await _compare("a list of 1 Node", tunnelled, direct)
            real = await direct.request("GET", "/api/v1/nodes/host-1")
            await for_each_concurrently(lambda number: _copy(direct, real, number), range(NODES - 1), 4)
            await asyncio.sleep(10)
            return [one, await _compare(f"a list of {NODES} Nodes", tunnelled, direct)]


async def _copy(client, real, number):
    node = msgspec.json.decode(real)
    await client.request("POST", Node.KIND.path(), {"metadata": {"name": f"copy-{number}"}, "status": node["status"]})


async def _compare(name, *clients):
    samples = [[], []]
    for _ in range(60):
        for client, found in zip(clients, samples, strict=True):
            began = time.perf_counter()
            await client.list(Node)
            found.append(1000 * (time.perf_counter() - began))
    figure, baseline = (statistics.median(found[10:]) for found in samples)
    return Result(f"{name}, tunnelled", figure, baseline, 2 * baseline, "ms", "2 x baseline")
