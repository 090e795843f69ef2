"""Provides valid inputs for each parser, which cover as many of its branches as possible."""

import base64
import gzip
from pathlib import Path

import msgspec
import yaml
from cryptography.hazmat.primitives.asymmetric import ec

from hostward.agent.access.desired import desired_account
from hostward.api.meta import ObjectMeta
from hostward.api.pools import HostPool
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.certs import new_authority
from hostward.hub.backup import file
from hostward.wire import access, capabilities, hub_move, topology
from hostward.wire import link_pb2 as pb
from hostward.wire.token import HubAddress, Token
from tests.support import objects
from tests.support.restore_scenario import backup_of
from tests.support.ssh_keys import Key

KUBEADM = b"""apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer: {certSANs: [a], extraArgs: [{name: v, value: "2"}]}
networking: {dnsDomain: a}
---
kind: KubeletConfiguration
maxPods: 50
"""
_MODULES = (
    "users:\n- default\n- {name: ops, groups: [adm], sudo: [ALL=ALL], shell: /bin/sh, ssh_authorized_keys: [KEY]}",
    "groups: [a, {b: [root]}]\nntp: {enabled: true, ntp_client: chrony, servers: [a], pools: [b]}",
    "disk_setup:\n  /dev/sdb: {table_type: gpt, layout: [50, [50, 82]], overwrite: true}",
    "fs_setup:\n- {device: /dev/sdb, partition: 1, filesystem: ext4, label: a, extra_opts: [-F]}",
    "mounts:\n- [LABEL=a, /data, auto, defaults, '0', '2']\n- [sdb.1, /b]",
    "bootcmd: [[cloud-init-per, once, a, echo]]\nruncmd:\n- [sh, -c, 'a | b']\n- if a; then $(b `c`) <<E; fi",
    "write_files:\n- {path: /a, content: YQ==, encoding: b64, permissions: '0644', owner: 'a:b', append: true}",
    f"write_files:\n- path: /a\n  encoding: gz\n  defer: true\n  content: !!binary "
    f"{base64.b64encode(gzip.compress(b'a', mtime=0)).decode()}",
)
_TEMPLATE = """## template: jinja
#cloud-config
runcmd:
- echo {{ ds.meta_data.local_hostname | lower }} {{ v1["instance_id"] }} {# a #}
"""


def cloud_configs():
    files = sorted((Path(__file__).parents[1] / "unit/bootstrap/cloud_config/samples").glob("*.yaml"))
    written = [_TEMPLATE, *(f"#cloud-config\n{body}\n".replace("KEY", Key().bare) for body in _MODULES)]
    return [*(path.read_bytes() for path in files), *map(str.encode, written), gzip.compress(written[1].encode())]


def tokens():
    text = Token(HubAddress("hub.example", 7443, 7444, new_authority("a").certificate.decode()), "a", "b").encode()
    version, body, ca = text.encode().split(b".")
    return [text.encode(), b".".join([version, b"BODY", ca]) + b"\n" + base64.b64decode(body)]


def key_files():
    key, other = Key(), Key(private=ec.generate_private_key(ec.SECP256R1()))
    options = 'restrict,command="a \\"b\\"",from="10.0.0.0/8",permitopen="a:1",expiry-time="20400101"'
    texts = f"# a\n{key.line}\r\n{other.line}\n", f"{options} {key.line}", key.rfc_4716(["Comment: a\\", "b"])
    return [*map(str.encode, texts), key.line.encode("utf-16")]


def agent_messages():
    nic = pb.Nic(name="eth0", mac="02:00:00:00:00:01", addresses=["10.0.0.2/24"], lower=["a"], dynamic=["b"])
    logind = pb.Logind(files=[pb.DelayFile(path="/a", seconds=5)], delayed_by=["kubelet"])
    facts = pb.Facts(unix_time=1, hostname="a", nics=[nic], disks=[pb.Disk(name="sda", size_bytes=1)], logind=logind)
    facts.MergeFrom(pb.Facts(footprint=["/a"], record="c1", free_mib=1, smbios=pb.Smbios(uuid="a")))
    step = pb.StepReport(number=1, name="a", state=3, exit_code=1, output="a\nabcdef.0123456789abcdef")
    held = pb.SettingReport(name="access", state=setting_states()[0])
    bodies = {"facts": facts, "proof": pb.Proof(facts=facts, settings=[held])}
    bodies["task_report"] = pb.TaskReport(id="a/b/c", state=3, step_count=2, steps=[step])
    return [pb.AgentMessage(**{name: body}).SerializeToString() for name, body in bodies.items()]


def _account():
    return access.Account("team/dana", "dana", 70000, (Key().line,), sudo=True, groups=("adm",), expires=1)


def setting_states():
    held, problem = desired_account(_account()).observed, access.Problem("Conflict", "Why.", "team/dana")
    state = access.State((held,), (held,), (problem,), access.Repair(1, "a"))
    return [msgspec.json.encode(each) for each in (state, hub_move.State(arrived=True, problem="a"))]


def users_settings():
    account = msgspec.Raw(msgspec.json.encode(_account()))
    return [msgspec.json.encode(access.Document(1, (account,), "c1", (70001,), (70002,), (access.Problem("A", "b"),)))]


def batches():
    item = topology.Item(kind="Pod", name="a", namespace="b", labels={"a": "b"}, node="n", claims=("c",), wanted=1)
    batch = capabilities.Batch({item.id: msgspec.Raw(msgspec.json.encode(item))}, ["a"], ["b"], stale=True)
    return [msgspec.json.encode(batch)]


def backups():
    meta = ObjectMeta(name="a", namespace="team", generation=2)
    user = HostUser(metadata=meta, spec=HostUserSpec(login="a", keys=(Key().line,)))
    machine = objects.machine(provider_id="p", status={"conditions": objects.ready(True)})
    data = file.encode(
        backup_of(
            objects.host(**objects.CLAIMED), machine, objects.cluster(), objects.task(), user, HostPool(metadata=meta)
        )
    )
    return [data, gzip.decompress(data.split(b"\n", 2)[2])]


def kubeconfigs():
    pair = new_authority("a")
    ca, key = (base64.b64encode(each).decode() for each in (pair.certificate, pair.key))
    cluster = {"server": "https://hub.example:6443/a", "certificate-authority-data": ca, "tls-server-name": "a"}
    named = {"clusters": [{"name": "c", "cluster": cluster}], "current-context": "x"}
    named["contexts"] = [{"name": "x", "context": {"cluster": "c", "user": "u", "namespace": "n"}}]
    users = {"token": "a"}, {"client-certificate-data": ca, "client-key-data": key}
    return [yaml.safe_dump({**named, "users": [{"name": "u", "user": user}]}).encode() for user in users]
