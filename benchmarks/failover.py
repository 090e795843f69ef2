"""Cuts the power of a control plane, and times the API proxy against keepalived and the `kubernetes` Service."""

import itertools
import json
import statistics
import time

from benchmarks.measuring import Result
from hostward.wire import api_proxy
from tests.support.failover_cluster import LOGIN, PYTHON, FailoverCluster, Writer
from tests.support.lab import running_lab
from tests.support.lab_site import main_pid, until

ROUNDS, LOAD_SECONDS = 3, 60
_NAMES = (f"writer-{number}" for number in itertools.count())
_TIME_REQUESTS = """
import http.client, json, ssl, statistics, sys, time
context = ssl.create_default_context(cafile=sys.argv[1] + "/ca.crt")
connections = [http.client.HTTPSConnection(server, context=context) for server in sys.argv[2:]]
samples = [[] for _ in connections]
for _ in range(500):
    for connection, found in zip(connections, samples):
        began = time.perf_counter()
        connection.request("GET", "/version")
        connection.getresponse().read()
        found.append(1000 * (time.perf_counter() - began))
print(json.dumps(list(map(statistics.median, samples))))
"""
_BARE_MEMORY = "import ssl; ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT); print(open('/proc/self/status').read())"


def power_cuts():
    with running_lab(hosts=4) as lab:
        shop = FailoverCluster(lab)
        shop.start()
        yield _added_time(shop)
        yield _ejections_under_load(shop)
        shop.run_pod("client", shop.worker.name, "exec sleep 86400")
        for is_leader in False, True:
            rounds = [_cut(shop, is_leader=is_leader) for _ in range(ROUNDS)]
            print(rounds)
            by_proxy, by_keepalived, by_service = map(statistics.median, zip(*rounds, strict=True))
            if is_leader:
                yield Result("the same, if it was etcd's leader", by_proxy, by_keepalived, None, "s", "")
            else:
                target = min(2, by_keepalived / 2)
                yield Result("a power cut to the next write", by_proxy, by_keepalived, target, "s", "2 s; half of it")
                yield Result("the same, to the Service's last failure", by_service, by_keepalived, None, "s", "")
        yield _memory(shop)


def _added_time(shop):
    servers = api_proxy.ENDPOINT, f"{shop.servers_of(shop.worker)[0].address}:6443"
    figure, baseline = json.loads(shop.worker.run(PYTHON, "-I", "-B", "-c", _TIME_REQUESTS, LOGIN, *servers).stdout)
    return Result("a request through the API proxy", figure, baseline, baseline + 1, "ms", "baseline + 1 ms")


def _ejections_under_load(shop):
    """Each host runs four busy loops, which makes eight for each core."""

    def ejections():
        return sum(host.journal(api_proxy.UNIT, 10_000).count("A connection leaves") for host in shop.lab.hosts)

    writer, before = Writer(shop.worker, next(_NAMES)), ejections()
    loops = f"for each in 1 2 3 4; do timeout {LOAD_SECONDS} sh -c 'while :; do :; done' & done; wait"
    for host in shop.lab.hosts:
        host.run("systemd-run", "sh", "-c", loops)
    time.sleep(LOAD_SECONDS + 5)
    writer.stop()
    return Result("connections closed under full CPU load", ejections() - before, 0, 0, "", "none")


def _memory(shop):
    def peak(status):
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    figure = max(peak(host.read(f"/proc/{main_pid(host, api_proxy.UNIT)}/status")) for host in shop.lab.hosts)
    baseline = peak(shop.worker.run(PYTHON, "-I", "-B", "-c", _BARE_MEMORY).stdout)
    return Result("the API proxy's peak memory", figure, baseline, 20, "MiB", "20 MiB")


def _cut(shop, *, is_leader):
    """Cut the control plane that the worker uses, while it holds the virtual IP. Give each client's outage."""
    victim, *others = shop.servers_of(shop.worker)
    _give_virtual_ip(shop, victim, others)
    _give_leadership(shop, victim if is_leader else others[0])
    until(lambda: victim.address in shop.worker.sh("iptables-save -t nat | grep default/kubernetes"))
    in_pod = ("nsenter", "--net", "--target", shop.worker.sh("pgrep -fx 'sleep 86400'"))
    writers = [
        Writer(shop.worker, next(_NAMES)),
        Writer(shop.worker, next(_NAMES), f"{shop.virtual_ip}:6443", "fresh"),
        Writer(shop.worker, next(_NAMES), "10.96.0.1:443", "fresh", in_pod),
    ]
    cut_at = time.time()
    victim.power_cut()
    until(lambda: victim.address not in shop.worker.sh("iptables-save -t nat | grep default/kubernetes"))
    for writer in writers:
        writer.wait_for_write()
        writer.stop()
    victim.power_on()
    shop.wait_until_ready(victim)
    by_proxy, by_keepalived, by_service = (writer.writes() for writer in writers)
    last_failure = max((each.ended for each in by_service if each.result == "unconnected"), default=cut_at)
    return _outage(by_proxy, cut_at), _outage(by_keepalived, cut_at), last_failure - cut_at


def _outage(writes, cut_at):
    """Give the time between the two successes around the first failure that follows the cut."""
    failed_at = next(each.ended for each in writes if each.ended > cut_at and not each.succeeded)
    successes = [each.ended for each in writes if each.succeeded]
    return min(each for each in successes if each > failed_at) - max(each for each in successes if each < failed_at)


def _give_virtual_ip(shop, host, others):
    for other in others:
        other.run("systemctl", "stop", api_proxy.VIRTUAL_IP_UNIT)
    until(lambda: shop.holders() == [host])
    for other in others:
        other.run("systemctl", "start", api_proxy.VIRTUAL_IP_UNIT)


def _give_leadership(shop, host):
    def is_leader():
        (own,) = json.loads(shop.etcdctl(host.name, "endpoint", "status"))
        member = own["Status"]["header"]["member_id"]
        if own["Status"]["leader"] != member:
            endpoints = ",".join(f"https://{each.address}:2379" for each in shop.control_planes)
            shop.etcdctl(host.name, f"--endpoints={endpoints}", "move-leader", f"{member:x}")
        return own["Status"]["leader"] == member

    until(is_leader)
