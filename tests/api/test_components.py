"""The files for clusterctl, on a real API server. clusterctl itself is not run: the tests fill in its variables."""

import asyncio
import json
import re
import subprocess

import pytest
import yaml

import hostward
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.templates import HostwardMachineTemplate
from hostward.base import certs
from hostward.base.supervise import running
from hostward.hub.runtime import addresses
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.lab.cluster_api import bootstrap_data, clusters, credentials, kinds, manifests
from tests.support import hub as hubs
from tests.support.chart import ACCOUNT
from tests.support.clusterctl import FOLDER, FOR_GENERATE, filled, kubeadm_specs, only
from tests.support.hub_site import site_on
from tests.support.kubectl import kubectl_for
from tests.support.lab_cluster_api import REAL_CRDS
from tests.support.store import start_store
from tests.support.waiting import eventually

FOR_INIT = {"HOSTWARD_IMAGE": "example.com/hostward:0.1.0", "HOSTWARD_ADVERTISE": "127.0.0.1"}


@pytest.fixture(scope="module")
def components():
    return filled("infrastructure-components.yaml", FOR_INIT)


@pytest.fixture(scope="module")
def template():
    return filled("cluster-template.yaml", FOR_GENERATE)


class Management:
    def __init__(self, store, home):
        self.kubeconfig, self.home = store.kubeconfig, home
        self.kubectl = kubectl_for(store.kubeconfig, home)

    def create(self, objects, *flags):
        """An unknown field fails, and so does a warning, such as that a pod breaks its namespace's security level."""
        return self.kubectl("create", "--validate=strict", "--warnings-as-errors", "-f", "-", *flags, given=objects)


@pytest.fixture(scope="module")
def management(tmp_path_factory, components):
    """A store that no hub has touched, with the components and Cluster API's kinds in it."""

    async def install_cluster_api():
        async with Client(load_kubeconfig([store.kubeconfig])) as client:
            await kinds.install(client, kinds.definitions(REAL_CRDS))

    home = tmp_path_factory.mktemp("management")
    with start_store(home / "store") as store:
        made = Management(store, home)
        made.create(components)
        asyncio.run(install_cluster_api())
        yield made


def test_the_components_keep_clusterctls_rules(components):
    assert only("Namespace", components)["metadata"]["name"] == "hostward-system"
    assert {each["metadata"].get("namespace") for each in components} == {None, "hostward-system"}
    assert {each["metadata"]["labels"]["cluster.x-k8s.io/provider"] for each in components} == {
        "infrastructure-hostward"
    }
    pod = only("Deployment", components)["spec"]["template"]
    (manager,) = pod["spec"]["containers"]
    assert manager["name"] == "manager"
    service = only("Service", components)["spec"]
    assert service["selector"].items() <= pod["metadata"]["labels"].items()
    ports = {port["name"]: port["containerPort"] for port in manager["ports"]}
    assert ports == {"link": addresses.LINK_PORT, "web": addresses.WEB_PORT, "health": addresses.HEALTH_PORT}
    assert all(ports[port["targetPort"]] == port["port"] for port in service["ports"])


def test_the_metadata_names_this_release_and_the_contract_on_the_crds(components):
    metadata = yaml.safe_load((FOLDER / "metadata.yaml").read_text())
    assert (metadata["apiVersion"], metadata["kind"]) == ("clusterctl.cluster.x-k8s.io/v1alpha3", "Metadata")
    contracts = {f"{each['major']}.{each['minor']}": each["contract"] for each in metadata["releaseSeries"]}
    label = f"cluster.x-k8s.io/{contracts[hostward.__version__.rpartition('.')[0]]}"
    provided = [each for each in components if each["metadata"]["name"].endswith(".infrastructure.cluster.x-k8s.io")]
    assert [each["metadata"]["labels"][label] for each in provided] == ["v1alpha1"] * 4


@pytest.mark.extended
async def test_a_hub_with_only_the_service_accounts_rights_serves_a_machine(management, components, tmp_path):
    kubeconfig = yaml.safe_load(management.kubeconfig.read_text())
    token = management.kubectl("create", "token", "hostward-hub", "-n", "hostward-system").strip()
    kubeconfig["users"][0]["user"] = {"token": token}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    (manager,) = only("Deployment", components)["spec"]["template"]["spec"]["containers"]
    flags = [
        flag.replace("0.0.0.0", "127.0.0.1") for flag in manager["args"] if not re.search("in-cluster|-port=", flag)
    ]
    with hubs.Hub(tmp_path, tmp_path / "kubeconfig", confined=False) as hub:
        await asyncio.to_thread(hub.start, *flags)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert hub.health(manager[probe]["httpGet"]["path"])[0] == 200
        hub.kubeconfig = management.kubeconfig  # the test itself is an administrator
        async with site_on(hub) as site, running(clusters.run(site.client)):
            await site.open_for_machines()
            simulated = await site.enrol()
            assert simulated.name in (await site.cli("host", "list")).out
            await serve_a_machine(site, management)
            await site.until(Host, simulated.name, lambda host: host.status.phase == "Available")
        assert hub.stop() == 0
        assert "forbidden" not in hub.log.lower()
    audit = map(json.loads, (management.home / "store/logs/audit.log").read_text().splitlines())
    own = [entry for entry in audit if entry["user"].get("username") == ACCOUNT]
    assert own
    assert [entry["requestURI"] for entry in own if entry["responseStatus"]["code"] == 403] == []


async def serve_a_machine(site, management):
    """From a Cluster's making to its deletion. The store plays the workload cluster too."""
    await site.secret("shop-kubeconfig", management.kubeconfig.read_text())
    objects = manifests.cluster("shop", "127.0.0.1") + manifests.machine("shop", "m", {})
    objects.remove(only("KubeadmConfig", objects))
    machine = only("Machine", objects)["spec"]
    machine["bootstrap"] = {"dataSecretName": "cloud-config"}
    del machine["version"]
    named = {"apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha1", "metadata": {"name": "t"}}
    objects.append(named | {"kind": "HostwardMachineTemplate", "spec": {"template": {"spec": {}}}})
    management.create(objects, "-n", site.team)
    await site.register_node("m")
    await site.until(HostwardMachineTemplate, "t", lambda template: template.status.node_info)
    phase = ["get", "machines", "m", "-n", site.team, "-o", "jsonpath={.status.phase}"]
    await eventually(lambda: management.kubectl(*phase) == "Running")
    management.kubectl("delete", "clusters", "shop", "-n", site.team, "--wait=false")
    await site.gone(HostwardMachine, "m")
    await site.gone(HostwardCluster, "shop")


@pytest.mark.parametrize(
    "request_",
    [
        "list secrets --all-namespaces",
        "create pods -n hostward-system",
        "create clusterrolebindings",
        "create hostgrants",
        "patch machines.cluster.x-k8s.io -n default",
        "patch customresourcedefinitions/machines.cluster.x-k8s.io",
    ],
)
def test_the_service_account_may_not(management, request_):
    assert management.kubectl("auth", "can-i", *request_.split(), "--as", ACCOUNT, check=False) == "no\n"


async def test_the_service_account_writes_no_secret_but_its_own(management):
    def makes(name, labels, **rest):
        metadata = {"name": name, "labels": labels, "annotations": {"kubernetes.io/service-account.name": "default"}}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **rest}
        return management.kubectl("create", "-f", "-", "--dry-run=server", "--as", ACCOUNT, given=[secret], check=False)

    own = {"app.kubernetes.io/managed-by": "hostward-hub"}
    await eventually(lambda: not makes("plain", {}))
    assert makes("own", own)
    assert not makes("token", own, type="kubernetes.io/service-account-token")
    management.kubectl("create", "secret", "generic", "theirs")
    for words in ("delete", "secret", "theirs"), ("label", "secret", "theirs", *map("=".join, own.items())):
        assert not management.kubectl(*words, "--as", ACCOUNT, check=False)


def test_the_template_is_accepted_by_every_crd_that_the_store_has(management, template):
    """Where a kind has no CRD here, its kubeadm part is tried as a KubeadmConfig."""
    served = management.kubectl("get", "crds", "-o", "jsonpath={.items[*].spec.names.kind}").split()
    configs = [
        {
            "apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2",
            "kind": "KubeadmConfig",
            "metadata": {"name": name},
            "spec": spec,
        }
        for name, spec in kubeadm_specs(template).items()
    ]
    tried = [each for each in template if each["kind"] in served] + configs
    assert {"Cluster", "HostwardCluster", "HostwardMachineTemplate"} <= {each["kind"] for each in tried}
    management.create(tried, "--dry-run=server")


def test_every_reference_in_the_template_leads_to_one_of_its_objects(template):
    def references(value):
        if isinstance(value, dict):
            yield from [(value["apiGroup"], value["kind"], value["name"])] if "apiGroup" in value else []
            for each in value.values():
                yield from references(each)

    objects = {(each["apiVersion"].partition("/")[0], each["kind"], each["metadata"]["name"]) for each in template}
    roots = {("cluster.x-k8s.io", "Cluster", "shop"), ("cluster.x-k8s.io", "MachineDeployment", "shop-workers")}
    assert {found for each in template for found in references(each)} == objects - roots


def test_the_templates_rollouts_ask_for_no_spare_host(template):
    for kind in ("KubeadmControlPlane", "MachineDeployment"):
        assert only(kind, template)["spec"]["rollout"]["strategy"]["rollingUpdate"]["maxSurge"] == 0


@pytest.mark.parametrize("role", ["init", "control-plane", "worker"])
async def test_the_templates_bootstrap_data_passes_check(template, tmp_path, role):
    cluster, specs = only("Cluster", template), kubeadm_specs(template)
    cluster = cluster | {"spec": cluster["spec"] | only("HostwardCluster", template)["spec"]}
    keys = dict.fromkeys(credentials.KEY_FILES, certs.new_authority("shop"))
    if role == "init":
        data = bootstrap_data.for_init(specs["control-plane"], cluster, "v1.34.3", keys)
    else:
        token = "abcdef.0123456789abcdef"
        data = bootstrap_data.for_join(specs[role], cluster, token, keys, control_plane=role != "worker")
    (tmp_path / "data").write_bytes(data)
    checked = await hubs.hostward(tmp_path, "bootstrap", "check", tmp_path / "data")
    assert checked.code == 0, checked.err
    assert ("/etc/kubernetes/manifests/kube-vip.yaml" in checked.out) == (role != "worker")


@pytest.mark.parametrize(("config", "wanted"), [("kubeadm.yaml", "super-admin"), ("kubeadm-join-config.yaml", "admin")])
def test_only_the_first_nodes_kube_vip_gets_super_admin(management, template, tmp_path, config, wanted):
    spec = kubeadm_specs(template)["control-plane"]
    manifest = tmp_path / "etc/kubernetes/manifests/kube-vip.yaml"
    for path, content in {manifest: spec["files"][0]["content"], tmp_path / "run/kubeadm" / config: ""}.items():
        path.parent.mkdir(parents=True)
        path.write_text(content)
    script = re.sub(r" (?=/run/kubeadm/|/etc/kubernetes/manifests/)", " .", "\n".join(spec["preKubeadmCommands"]))
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    pod = yaml.safe_load(manifest.read_text())
    assert pod["spec"]["volumes"][0]["hostPath"]["path"] == f"/etc/kubernetes/{wanted}.conf"
    assert pod["spec"]["containers"][0]["volumeMounts"][0]["mountPath"] == "/etc/kubernetes/admin.conf"
    management.create([pod], "--dry-run=server")
