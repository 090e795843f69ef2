import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.errors import InputError
from hostward.bootstrap import cluster_settings as settings

CONFIG = "kind: KubeletConfiguration\nfailSwapOn: false\n---\n\n---\nkind: InitConfiguration\nskipPhases: [a]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_configuration_is_read_as_people_save_it(encoding, ending):
    found = settings.read_config(CONFIG.replace("\n", ending).encode(encoding), "It")
    assert found == {
        "KubeletConfiguration": {"kind": "KubeletConfiguration", "failSwapOn": False},
        "InitConfiguration": {"kind": "InitConfiguration", "skipPhases": ["a"]},
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kind: Pod", "may hold one each of"),
        (f"{CONFIG}---\nkind: InitConfiguration", "may hold one each of"),
        ("kind: InitConfiguration\napiVersion: kubeadm.k8s.io/v1beta3", "kubeadm config migrate"),
        ("kind: ClusterConfiguration\nnetworking: {podSubnet: x}", "sets networking.podSubnet"),
        ("kind: ClusterConfiguration\nnetworking: 5", "networking must be a mapping"),
        (f"{CONFIG}---\na: [\n", "line 10"),
        ("- a", "must hold YAML mappings"),
        ("#" * (settings.LIMIT + 1), "limit of 1,000,000"),
    ],
    ids=range(8),
)
def test_a_wrong_configuration_is_refused_by_its_cause(text, words):
    with pytest.raises(InputError, match=words):
        settings.read_config(text.encode(), "It")


@pytest.mark.parametrize("name", ["etcd+json.json", "etcd0+merge.yaml", "kubeletconfiguration.yaml", "etcd.json"])
def test_a_patch_keeps_its_name_through_a_secret(name):
    assert settings.read_settings({settings.patch_key(name): b"{}"}, "It").patches == {name: "{}"}


@pytest.mark.parametrize("name", ["..", "etcd.yml", "etcd/../x.yaml", "notes.yaml"])
def test_a_patch_that_kubeadm_would_ignore_is_refused(name):
    with pytest.raises(InputError, match="would pass over"):
        settings.read_settings({f"patch.{name}": b"{}"}, "It")


def test_flags_are_joined_and_taints_replaced():
    ours, theirs = {"n": {"name": "a", "args": [1], "taints": []}}, {"n": {"args": [2], "taints": ["t"]}}
    assert settings.merged(ours, theirs) == {"n": {"name": "a", "args": [1, 2], "taints": ["t"]}}


_WORDS = (
    "---\n",
    "kind: ",
    "List\n",
    "items: ",
    "metadata: ",
    "{name: a}\n",
    "[",
    "]",
    "1\n",
    "apiVersion: v1\n",
    "- ",
)


@given(st.lists(st.sampled_from(_WORDS)).map("".join))
def test_any_manifest_gives_named_objects_or_a_refusal(text):
    with contextlib.suppress(InputError):
        assert {each["metadata"]["name"] for each in settings.read_manifest(text.encode(), "It")} == {"a"}
