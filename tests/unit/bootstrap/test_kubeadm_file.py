"""The check of a kubeadm file, by itself and beside the real kubeadm."""

import asyncio
import contextlib
import re
import subprocess

import pytest
import yaml
from hypothesis import given, seed
from hypothesis import settings as examples
from hypothesis import strategies as st

from hostward.base.errors import InputError
from hostward.bootstrap import cluster_settings as settings
from hostward.bootstrap import kubeadm_schema as schema
from hostward.install import programs
from tests.support.store import CACHE

VERSION = "1.34.3"
FRAME = {
    "InitConfiguration": {"localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}},
    "ClusterConfiguration": {"kubernetesVersion": VERSION},
}
"""What Hostward adds, and without which kubeadm would look at this machine's routes and ask the internet."""
SOCKET = {"nodeRegistration": {"criSocket": "unix:///nowhere/containerd.sock"}}


@pytest.fixture(scope="module")
def kubeadm(tmp_path_factory):
    program = asyncio.run(programs.fetch(CACHE, f"kubernetes-node=={VERSION}")) / "bin/kubeadm"
    file = tmp_path_factory.mktemp("kubeadm") / "config.yaml"

    def run(text, *words):
        file.write_text(text)
        return subprocess.run([program, "config", *words, file], capture_output=True, text=True, timeout=60)

    return run


def problems(text, version=None):
    try:
        settings.check_config(text.encode(), "It", version)
    except InputError as error:
        return [line.strip() for line in str(error).splitlines()[1:]] or [str(error)]
    return []


def as_hostward_writes(text):
    theirs = {document["kind"]: document for document in yaml.safe_load_all(text)}
    theirs["InitConfiguration"] = settings.merged(SOCKET, theirs.get("InitConfiguration", {}))
    return settings.dump_config(
        settings.merged(FRAME.get(kind, {}), theirs.get(kind, {})) | {"kind": kind, "apiVersion": settings.KINDS[kind]}
        for kind in FRAME | theirs
    )


def test_one_message_names_every_problem_with_its_line():
    text = """\
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
apiServer:
  extraArgs:
  - {name: --v, value: 2}
scheduler: {extraArgs: {v: "2"}}
---
kind: KubeletConfiguration
maxPods: "200"
failSwapon: false
---
kind: Pod
---
a: [
"""
    found = problems(text)
    assert [int(line.split()[1].rstrip(":")) for line in found] == [2, 5, 5, 6, 9, 10, 12, 13]
    for words in (
        "give --version",
        "no dashes",
        "Put it in quotes",
        "{name: NAME",
        "Did you mean failSwapOn?",
        "not valid",
    ):
        assert any(words in line for line in found), words


@pytest.mark.parametrize("text", ["", "\n", "# nothing\n---\n", "{}"])
def test_an_empty_file_is_refused(text):
    assert "holds no configuration" in problems(text)[0]


def test_a_field_is_judged_by_the_clusters_version():
    text = "kind: KubeletConfiguration\nmergeDefaultEvictionSettings: true\n"
    assert problems(text, "v1.32.0") == ["line 2: mergeDefaultEvictionSettings needs Kubernetes 1.33 or newer."]
    assert problems(text, "v1.33.0") == problems(text) == []
    assert problems("kind: KubeletConfiguration\nnewThing: 1\n", "v1.99.0") == []


def test_no_message_quotes_a_secret():
    secret = "k3Zq9x.Hh27Lq0PzV81mTe4"
    found = problems(f"kind: InitConfiguration\nbootstrapTokens: [{{token: {secret}}}]\n{secret}: 1\n")
    assert (len(found), any(secret in line for line in found)) == (2, False)


def test_stored_settings_still_open_with_what_the_check_would_refuse():
    stored = b'kind: KubeletConfiguration\nmaxPods: "200"\nmaxpods: 1\n'
    assert settings.read_settings({"kubeadm": stored}, "It").config["KubeletConfiguration"]["maxpods"] == 1
    assert settings.read_settings({"kubeadm": b""}, "It").config == {}


def test_a_null_does_not_replace_a_value_of_hostwards():
    theirs = settings.read_config(b"kind: InitConfiguration\nnodeRegistration: {taints: null}", "It")
    merged = settings.merged({"nodeRegistration": {"taints": []}}, theirs["InitConfiguration"])
    assert merged["nodeRegistration"] == {"taints": []}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [("etcd.yaml", "", "is empty"), ("etcd+json.yaml", "a: b", "list of operations"), ("etcd.json", "{", "not valid")],
)
def test_a_patch_that_kubeadm_could_not_parse_is_refused(name, text, words):
    with pytest.raises(InputError, match=words):
        settings.check_patch(name, text.encode(), "It")


@pytest.mark.integration
@pytest.mark.parametrize(
    ("kind", "fields", "is_valid"),
    [
        ("KubeletConfiguration", 'maxPods: "200"', False),
        ("KubeletConfiguration", "maxPods: 200.0", True),
        ("KubeletConfiguration", "maxPods: 3000000000", False),
        ("KubeletConfiguration", "maxpods: 200", False),
        ("KubeletConfiguration", "syncFrequency: 1d", False),
        ("KubeletConfiguration", "kubeReserved: {cpu: 1}", False),
        ("KubeletConfiguration", "failSwapOn: no", True),
        ("KubeProxyConfiguration", "conntrack: {min: null, udpTimeout: 1m30s}", True),
        ("ClusterConfiguration", "apiServer: {extraArgs: [{name: v, value: 2}]}", False),
        ("ClusterConfiguration", "apiServer: {extraArgs: [{name: a, value: 'y'}, {name: b, value: '1e3'}]}", True),
        ("ClusterConfiguration", "apiServer: {certSANs: [Not_a_name]}", False),
        ("ClusterConfiguration", "apiServer: {certSANs: ['*.example.com', 10.0.0.1, '::1']}", True),
        ("ClusterConfiguration", "imageRepository: https://registry.example", False),
        ("ClusterConfiguration", "imageRepository: 10.0.0.1:5000/k8s", True),
        ("ClusterConfiguration", "featureGates: {SidecarContainers: true}", False),
        ("InitConfiguration", "nodeRegistration: {imagePullPolicy: never}", False),
    ],
)
def test_it_agrees_with_kubeadm(kubeadm, kind, fields, is_valid):
    text = f"kind: {kind}\n{fields}\n"
    assert (not problems(text)) == is_valid
    # `validate` reads only kubeadm's own kinds. Listing images reads the kubelet's and kube-proxy's too.
    words = ("images", "list", "--config") if kind.startswith("Kube") else ("validate", "--config")
    done = kubeadm(as_hostward_writes(text), *words)
    assert (done.returncode == 0 and "unknown field" not in done.stderr) == is_valid, done.stderr


_TEXTS = (
    *("1s", "1", "/a", "a", "Always", "NoSchedule", "Webhook", "systemd", "ipvs", "RSA-2048", "authentication"),
    *("system:bootstrappers:a", "a" * 64, "a" * 6 + "." + "a" * 16),
)


def filled(shape):
    """Give a value that has every field of the shape."""
    match shape:
        case dict():
            known = {name: each for name, each in shape.items() if getattr(each, "minor", 0) <= 34}
            return {name: filled(each) for name, each in known.items() if name not in ("timeAdded", "expires")}
        case schema.ListOf():
            return [filled(shape.item)]
        case schema.MapOf():
            return {"a": filled(shape.value)}
        case schema.Since() | schema.Required():
            return filled(shape.shape)
        case schema.Either():
            return filled(shape.first)
        case schema.Text():
            return next(text for text in _TEXTS if re.fullmatch(shape.pattern, text))
    return {str: "a", bool: False, float: 0.5, dict: {}}.get(shape, 1)


@pytest.mark.integration
@pytest.mark.parametrize("kind", ["InitConfiguration", "ClusterConfiguration", *sorted(settings.KINDS)[3:]])
def test_kubeadm_knows_every_field_of_the_table_by_that_type(kubeadm, kind):
    text = yaml.safe_dump({"kind": kind, **filled(schema.SCHEMAS[kind])})
    assert problems(text) == []
    said = kubeadm(as_hostward_writes(text), "images", "list", "--config").stderr
    assert not re.search("unknown field|unmarshal|error decoding", said), said


@pytest.mark.integration
def test_what_kubeadm_prints_is_usable_once_the_named_fields_are_gone(kubeadm):
    old = as_hostward_writes("kind: ClusterConfiguration").replace("v1beta4", "v1beta3")
    migrated = kubeadm(old, "migrate", "--old-config").stdout
    named = re.findall(r"Hostward sets (\S+) of the (\w+)", "\n".join(problems(migrated)))
    assert len(named) == len(problems(migrated)) == 5
    documents = {document["kind"]: document for document in yaml.safe_load_all(migrated)}
    for path, kind in named:
        outer, _, name = path.rpartition(".")
        del documents[kind].get(outer, documents[kind])[name]
    assert problems(yaml.safe_dump_all(documents.values())) == []


def test_the_example_token_is_refused():
    assert (
        "anyone could join"
        in problems("kind: InitConfiguration\nbootstrapTokens: [{token: abcdef.0123456789abcdef}]")[0]
    )


_NAMES = st.sampled_from(["apiServer", "extraArgs", "name", "etcd", "local", "networking", "logging", "maxPods", "a"])
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
_VALUES = st.recursive(_SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner, max_size=3))


@seed(1)
@examples(max_examples=150, deadline=None)
@given(st.sampled_from(sorted(settings.KINDS)), st.dictionaries(_NAMES, _VALUES, max_size=3))
def test_any_file_is_refused_or_can_be_read_from_the_store(kind, fields):
    data = yaml.safe_dump({"kind": kind, **fields}).encode()
    with contextlib.suppress(InputError):
        settings.check_config(data, "It")
        try:
            assert kind in settings.read_config(data, "It")
        except InputError as error:
            pytest.fail(str(error))
