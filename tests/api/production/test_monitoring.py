"""The alert rules, by real promtool, and the metrics that they read, on a real hub."""

import functools
import re
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from hostward.api.hosts import Host
from hostward.api.network_definitions import AddressRange
from hostward.api.users import HostUser
from hostward.link.connection import Refused
from tests.support.chart import ROOT, render
from tests.support.clusterctl import only
from tests.support.networks import add_southbound_hosts, attach, define, pool
from tests.support.promtool import program as promtool_program
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually

FILE = ROOT / "deploy/monitoring/alerts.yaml"
RULES = {rule["alert"]: rule for group in yaml.safe_load(FILE.read_text())["groups"] for rule in group["rules"]}
WELL = {
    "ready": "1+0",
    "leader": "1+0",
    "data_free_bytes": f"{2**29}+0",
    "store_size_bytes": "79+0",
    "store_quota_bytes": "100+0",
    'reconciles_total{controller="pools"}': "0+60",
    'reconcile_failures_total{controller="pools"}': "0+6",
    'queue_depth{controller="pools"}': "900+0",
    'refusals_total{reason="UNKNOWN"}': "0+1",
    'hosts{phase="Running"}': "20+0",
    'hosts{phase="Pending"}': "500+0",
    'hosts_offline{phase="Available"}': "4+0",
    'hosts_offline{phase="Running"}': "0+0",
    'machines{phase="Running"}': "20+0",
    'upgrades{phase="Running"}': "1+0",
    'not_ready{kind="HostUser"}': "1+0",
}
"""Series, as `first+step` a minute, that stop just short of each rule."""
ILL = [
    ({"ready": "0+0"}, {"HubDown": {}, "ReplicaNotReady": {"instance": "a"}}),
    ({"leader": "0+0"}, {"NoLeader": {}}),
    ({"data_free_bytes": f"{2**29 - 1}+0"}, {"DiskNearlyFull": {"instance": "a"}}),
    ({"store_size_bytes": "80+0"}, {"StoreNearlyFull": {"instance": "a"}}),
    ({'reconcile_failures_total{controller="pools"}': "0+40"}, {"ReconcilesFailing": {"controller": "pools"}}),
    ({'queue_depth{controller="pools"}': "2000+0"}, {"QueueBacklog": {"controller": "pools", "": 2000}}),
    ({'refusals_total{reason="UNKNOWN"}': "0+9"}, {"AgentsRefused": {"reason": "UNKNOWN"}}),
    ({'hosts_offline{phase="Running"}': "1+0"}, {"HostsOffline": {"": 1}, "ManyHostsOffline": {"": 5}}),
    ({'hosts{phase="Quarantined"}': "2+0"}, {"HostsQuarantined": {"": 2}}),
    ({'machines{phase="Failed"}': "2+0"}, {"MachinesFailed": {"": 2}}),
    ({'machines{phase="Pending"}': "2+0"}, {"MachinesPending": {"": 2}}),
    ({'upgrades{phase="Halted"}': "2+0"}, {"UpgradeHalted": {"": 2}}),
    ({'not_ready{kind="HostwardCluster"}': "2+0"}, {"ClustersNotReady": {"": 2}}),
    ({"pools_short": "2+0"}, {"PoolsShort": {"": 2}}),
    ({"networks_nearly_full": "2+0"}, {"NetworksNearlyFull": {"": 2}}),
    ({"networks_full": "2+0"}, {"NetworksFull": {"": 2}}),
    ({"hosts_with_revoked_keys": "2+0"}, {"RevocationsPending": {"": 2}}),
]
"""What differs from WELL, and all that then fires: each with its labels, and under "" the value in its summary."""


@pytest.fixture
def promtool():
    program = promtool_program()

    def run(*words, given=""):
        done = subprocess.run([program, *words], input=given, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def case(changes, firing):
    """Two replicas report the fleet, and no rule may count it twice. Only the first reports on itself."""
    series = [
        {"series": f'hostward_{name}{{instance="{replica}"}}'.replace("}{", ","), "values": f"{values}x70"}
        for name, values in (WELL | changes).items()
        for replica in ("a" if name in ("ready", "leader") or name.endswith("_bytes") else "ab")
    ]

    def alerts(name):
        if (found := firing.get(name.removeprefix("Hostward"))) is None:
            return []
        texts = {
            key: re.sub(r"\{\{ \$(?:labels\.(\w+)|value) \}\}", lambda mark: str(found[mark[1] or ""]), text)
            for key, text in RULES[name]["annotations"].items()
        }
        return [{"exp_labels": RULES[name]["labels"] | {k: v for k, v in found.items() if k}, "exp_annotations": texts}]

    late = [{"eval_time": "65m", "alertname": name, "exp_alerts": alerts(name)} for name in RULES]
    early = [{"eval_time": "4m", "alertname": name, "exp_alerts": []} for name in RULES]
    return {"interval": "1m", "input_series": series, "alert_rule_test": early + late}


def test_each_rule_fires_on_its_own_trouble_and_on_no_other(promtool, tmp_path):
    assert {f"Hostward{name}" for _, firing in ILL for name in firing} == set(RULES)
    tests = {"rule_files": [str(FILE)], "tests": [case({}, {}), *(case(*each) for each in ILL)]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    promtool("test", "rules", tmp_path / "tests.yaml")


def test_the_chart_has_the_same_rules_and_scrapes_the_health_port(promtool, tmp_path):
    objects = render(monitoring={"serviceMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}})
    assert only("PrometheusRule", objects)["spec"] == yaml.safe_load(FILE.read_text())
    promtool("check", "rules", FILE)
    monitor = only("ServiceMonitor", objects)["spec"]
    chosen = [
        each for each in objects if monitor["selector"]["matchLabels"].items() <= each["metadata"]["labels"].items()
    ]
    assert [port["name"] for port in only("Service", chosen)["spec"]["ports"]] == [monitor["endpoints"][0]["port"]]


async def test_all_that_a_rule_reads_is_served_and_no_label_names_an_object(site, promtool):
    simulated = await site.enrol()
    await site.open_for_machines()
    with pytest.raises(Refused, match="does not know"):
        await site.simulate().connect()
    text = site.hub.health("/metrics")[1]
    promtool("check", "metrics", given=text)
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert "hostward_data_free_bytes" not in text  # this hub is not embedded
    for rule in (
        rule for alert, rule in RULES.items() if alert not in ("HostwardDiskNearlyFull", "HostwardStoreNearlyFull")
    ):
        for name, label, values in re.findall(r'(hostward_\w+)(?:\{(\w+)\W+"(.*?)"\})?', rule["expr"]):
            served = [sample.labels.get(label, "") for sample in samples if sample.name == name]
            assert set(values.split("|")) <= set(served), (name, values)
    assert simulated.name not in text
    assert site.team not in text
    manual = (ROOT / "docs/reference/monitoring.md").read_text()
    names = {*RULES, *(sample.name for sample in samples if sample.name.startswith("hostward_"))}
    assert [name for name in names if f"`{name}`" not in manual] == []


async def test_short_pools_and_full_networks_are_counted(site):
    def read():
        names = ("pools_short", "pool_hosts_missing", "networks_nearly_full", "networks_full")
        return [site.hub.metric(f"hostward_{name}") for name in names]

    await site.grant()
    await add_southbound_hosts(site, 9)
    await pool(site, 12)
    await define(site, range=AddressRange(start="10.20.0.101", end="10.20.0.110"))
    assert read()[2:] == [0, 0]
    await attach(site)
    await eventually(lambda: read() == [1, 3, 1, 0], 60, 0.2)
    await add_southbound_hosts(site, 3)
    await eventually(lambda: read() == [0, 0, 1, 1], 60, 0.2)


async def test_a_revoked_key_is_counted_while_an_offline_host_has_it(site):
    def read():
        return [site.hub.metric(f"hostward_{name}") for name in ("revocations_pending", "hosts_with_revoked_keys")]

    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine()
    await site.until(Host, simulated.name, lambda host: host.status.phase == "Installing")
    assert (await site.cli("user", "add", "dana", "--key", Key().line)).code == 0
    await site.until(HostUser, "dana", lambda user: user.status.confirmed)
    assert (read(), site.hub.metric("hostward_hosts_offline", phase="Installing")) == ([0, 0], 0)
    await site.go_offline(simulated)
    await site.client.delete(await site.get(HostUser, "dana"))
    await eventually(lambda: read() == [1, 1] and site.hub.metric("hostward_hosts_offline", phase="Installing") == 1)
    await simulated.connect()
    await eventually(lambda: read() == [0, 0])

    kept, lost = Key(), Key()
    await site.cli("user", "add", "erin", "--key", kept.line, "--key", lost.line)
    await site.go_offline(simulated)
    await site.change(HostUser, "erin", spec={"keys": [kept.line]})
    await eventually(lambda: read() == [1, 1])
    named = functools.partial(site.hub.metric, "hostward_revocation_pending_info", host=simulated.name)
    assert (named(key=lost.fingerprint), named(key=kept.fingerprint)) == (1, 0)
    await simulated.connect()
    await eventually(lambda: (read(), named()) == ([0, 0], 0))
