"""Reads and checks what a user adds to a cluster that the hub creates: kubeadm's configuration, patches and a pod
network.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import yaml

from hostward.api.releases import minor_of
from hostward.base.bounded_yaml import Map, load_yaml
from hostward.base.errors import InputError
from hostward.base.files import decode_text
from hostward.base.json_text import decode_json
from hostward.base.text import counted, quoted
from hostward.bootstrap.kubeadm_fields import Problem, field_problems

LIMIT = 1_000_000
CONFIG_KEY, MANIFEST_KEY, PATCH_PREFIX = "kubeadm", "pod-network", "patch."
KUBEADM_API = "kubeadm.k8s.io/v1beta4"
KINDS = {
    **dict.fromkeys(("InitConfiguration", "ClusterConfiguration", "JoinConfiguration"), KUBEADM_API),
    "KubeletConfiguration": "kubelet.config.k8s.io/v1beta1",
    "KubeProxyConfiguration": "kubeproxy.config.k8s.io/v1alpha1",
}
_LEAVE_OUT = "Leave it out."
_FOR_PATCHES = "Leave it out, and give --kubeadm-patches."
_MANAGED_FIELDS = {
    "ClusterConfiguration": {
        "kubernetesVersion": "Leave it out, and give --version.",
        "controlPlaneEndpoint": "Leave it out, and give --endpoint.",
        "networking.podSubnet": "Leave it out, and give --pod-subnet.",
        "networking.serviceSubnet": "Leave it out, and give --service-subnet.",
        "certificatesDir": _LEAVE_OUT,
        "etcd.external": _LEAVE_OUT,
    },
    "InitConfiguration": {"nodeRegistration.name": _LEAVE_OUT, "localAPIEndpoint": _LEAVE_OUT, "patches": _FOR_PATCHES},
    "JoinConfiguration": {
        **dict.fromkeys(("nodeRegistration.name", "discovery", "controlPlane"), _LEAVE_OUT),
        "patches": _FOR_PATCHES,
    },
}
"""By kind, the fields that Hostward sets, each with what to do instead."""
_MOST_PROBLEMS = 50
_TARGETS = "etcd|kube-apiserver|kube-controller-manager|kube-scheduler|kubeletconfiguration|corednsdeployment"
_PATCH = re.compile(rf"({_TARGETS})[-_A-Za-z0-9]*(\+(strategic|merge|json))?\.(yaml|json)")
_SEPARATOR = re.compile(r"^---[ \t]*(?:#.*)?$", re.MULTILINE)

Json = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """A cluster's own kubeadm configuration and patches."""

    config: Mapping[str, Json] = field(default_factory=dict, repr=False)
    """The configuration's documents, by kind."""
    patches: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The text of each patch, by file name."""


def read_settings(data: Mapping[str, bytes], what: str) -> Settings:
    """Read the settings from a Secret's data. `what` names the Secret in errors."""
    patches = {}
    for key, content in data.items():
        if key.startswith(PATCH_PREFIX):
            name = re.sub(r"\.(strategic|merge|json)(?=\.\w+$)", r"+\1", key.removeprefix(PATCH_PREFIX))
            patches[name] = decode_text(content, f"{what}, key {patch_key(name)},")
    return Settings(read_config(data.get(CONFIG_KEY, b""), f"{what}, key {CONFIG_KEY},"), patches)


def patch_key(name: str) -> str:
    """Return the Secret key for a patch file. A key cannot contain a plus sign, so a dot replaces it."""
    if not _PATCH.fullmatch(name):
        raise InputError(f"kubeadm would pass over the patch {quoted(name)}. Name it as in etcd+strategic.yaml.")
    return PATCH_PREFIX + name.replace("+", ".")


def read_config(data: bytes, what: str) -> dict[str, Json]:
    """Read a cluster's stored kubeadm file, by kind.

    It refuses only what Hostward itself cannot work with. A cluster that exists must take new nodes even if its file
    has a field that kubeadm merely warns of. `check_config` is for a cluster that is yet to be made.
    """
    documents, problems = _read_kinds(data, what)
    _refuse(problems, what)
    return {kind: _without_nulls(_plain(document)) for kind, document in documents}


def check_config(data: bytes, what: str, version: str | None = None) -> None:
    """Check a kubeadm file whole, as that version's kubeadm will read it, and name all that is wrong in one error."""
    documents, problems = _read_kinds(data, what)
    if not (documents or problems):
        raise InputError(f"{what} holds no configuration. Put kubeadm's settings into it, or leave the file out.")
    for kind, document in documents:
        problems += field_problems(
            document, kind, minor_of(version) if version else None, _MANAGED_FIELDS.get(kind, ())
        )
    _refuse(problems, what)


def check_patch(name: str, data: bytes, what: str) -> None:
    """Check that kubeadm can parse a patch. Only kubeadm can tell whether it applies."""
    is_json_patch = "+json." in name
    documents = [document for _, document in _parsed(data, what) if document is not None]
    for document in documents:
        if isinstance(document, InputError):
            raise document
        if not isinstance(document, list if is_json_patch else dict):
            expected = "a list of operations" if is_json_patch else "a mapping, unless its name has +json"
            raise InputError(f"{what} must hold {expected}.")
    if not documents:
        raise InputError(f"{what} is empty. Remove it from the folder.")


def dump_config(documents: Iterable[Json]) -> str:
    """Write documents so that kubeadm reads every string as a string."""
    return yaml.dump_all(documents, Dumper=_KubeadmDumper)


class _KubeadmDumper(yaml.SafeDumper):
    """Also quotes what Go's YAML parser, unlike PyYAML, would take for a truth value or a number, as `y` or `1e3`."""


_KubeadmDumper.add_implicit_resolver(
    "tag:yaml.org,2002:bool", re.compile(r"^([yYnN]|[-+]?[.0-9][-+_.0-9A-Fa-fOoXx]*)$"), list("yYnN-+.0123456789")
)


def _read_kinds(data: bytes, what: str) -> tuple[list[tuple[str, Map]], list[Problem]]:
    """Return the documents that are of a known kind and version, and the problems with the file's structure."""
    documents: list[tuple[str, Map]] = []
    problems: list[Problem] = []
    for line, document in _parsed(data, what, subject="the document that begins here"):
        if isinstance(document, InputError):
            problems.append(Problem(line, str(document)))
            continue
        if not isinstance(document, Map | None):
            problems.append(Problem(line, "the file must hold YAML mappings, and this document is not one."))
            continue
        if not document:
            continue
        kind, line = document.get("kind"), document.lines.get("kind", document.line)
        if not isinstance(kind, str) or kind not in KINDS or kind in dict(documents):
            problems.append(Problem(line, f"the file may hold one each of {', '.join(KINDS)}, and nothing else."))
        elif document.get("apiVersion", KINDS[kind]) != KINDS[kind]:
            message = f"the {kind} must be {KINDS[kind]}. See: kubeadm config migrate"
            problems.append(Problem(document.lines["apiVersion"], message))
        else:
            documents.append((kind, document))
            problems += _managed_field_problems(document, kind)
    return documents, problems


def _managed_field_problems(document: Map, kind: str) -> Iterator[Problem]:
    for path, advice in _MANAGED_FIELDS.get(kind, {}).items():
        outer, _, name = path.rpartition(".")
        parent = document.get(outer) if outer else document
        if not isinstance(parent, Map | None):
            yield Problem(document.lines[outer], f"{outer} must be a mapping.")
        elif parent and parent.get(name) is not None:
            yield Problem(parent.lines[name], f"Hostward sets {path} of the {kind} itself. {advice}")


def _refuse(problems: Iterable[Problem], what: str) -> None:
    found = sorted(set(problems))
    lines = [f"  line {line}: {message}" for line, message in found[:_MOST_PROBLEMS]]
    if len(found) > _MOST_PROBLEMS:
        lines.append(f"  and {len(found) - _MOST_PROBLEMS:,} more")
    if found:
        raise InputError("\n".join([f"{what} has {counted(len(found), 'problem')}:", *lines]))


def _without_nulls(value: Any) -> Any:
    """Drop null fields. kubeadm reads one as left out, so it must not replace a value of Hostward's."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def read_manifest(data: bytes, what: str) -> list[Json]:
    """Parse a YAML manifest into Kubernetes objects, and unpack any `List`."""
    documents = _documents(data, what)
    objects: list[Json] = []
    for document in documents:
        objects += _items(document) if document.get("kind") == "List" else [document]
    for number, each in enumerate(objects, 1):
        metadata = each.get("metadata") if isinstance(each, dict) else None
        names = [each.get("apiVersion"), each.get("kind"), metadata.get("name")] if isinstance(metadata, dict) else []
        if not (names and all(name and isinstance(name, str) for name in names)):
            raise InputError(f"{what}: object {number} lacks its apiVersion, kind or metadata.name.")
    if not objects:
        raise InputError(f"{what} holds no Kubernetes object.")
    return objects


def merged(below: Json, above: Json) -> Json:
    """Merge two configurations. Lists are joined, except for taints. For any other field in both, `above` wins."""
    result = dict(below)
    for key, value in above.items():
        old = result.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            value = merged(old, value)
        elif isinstance(old, list) and isinstance(value, list) and key != "taints":
            value = [*old, *value]
        result[key] = value
    return result


def _items(document: Json) -> list[Any]:
    items = document.get("items")
    return items if isinstance(items, list) else [items]


def _documents(data: bytes, what: str) -> list[Json]:
    found = []
    for line, document in _parsed(data, what):
        if isinstance(document, InputError):
            raise document
        if not isinstance(document, dict | None):
            raise InputError(f"{what} must hold YAML mappings, and the one that begins at line {line} is not.")
        if document:
            found.append(_plain(document))
    return found


def _parsed(data: bytes, what: str, subject: str = "") -> Iterator[tuple[int, Any]]:
    """Return each document with its first line. One that is not valid YAML is given as its error, about `subject`."""
    if len(data) > LIMIT:
        raise InputError(f"{what} is larger than the limit of {LIMIT:,} bytes.")
    lines, bytes_left, errors = 0, 2 * LIMIT, 0
    for text in _SEPARATOR.split(decode_text(data, what)):
        try:
            document = load_yaml(text, subject or what, bytes_left, lines.__add__)
            bytes_left -= len(msgspec.json.encode(document)) if document else 0
        except InputError as error:
            document, errors = error, errors + 1
        yield lines + 1, document
        if errors > len(KINDS):  # a document that breaks a limit has used up no bytes, so their number is bounded too
            return
        lines += text.count("\n")


def _plain(document: Json) -> Any:
    return decode_json(msgspec.json.encode(document))
