"""Makes the CustomResourceDefinitions from the models. A field's description is the string that follows it."""

import ast
import functools
import inspect
import itertools
import sys
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import inspect as types

from hostward.api import cluster_api
from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.api_servers import ApiServerSet
from hostward.api.capabilities import CapabilityCheckpoint, ClusterCapability
from hostward.api.checks import ClusterCheck
from hostward.api.cluster_locks import ClusterLock
from hostward.api.clusters import HostwardCluster
from hostward.api.host_checks import HostCheck
from hostward.api.hosts import Host
from hostward.api.init_locks import ClusterInitLock
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Condition, ObjectMeta
from hostward.api.network_bindings import NetworkBindingTable
from hostward.api.network_definitions import AddressLease, NetworkDefinition
from hostward.api.networks import Network, NetworkBroker
from hostward.api.operations import NodeOperation
from hostward.api.pod_ranges import NodePodRange
from hostward.api.pools import HostGrant, HostPool
from hostward.api.releases import KubernetesRelease
from hostward.api.restores import RestoreHold, RestoreRun
from hostward.api.rosters import AccessRoster
from hostward.api.schema import INFRASTRUCTURE_GROUP, Column, OwnResource, Rule
from hostward.api.tasks import HostTask
from hostward.api.templates import HostwardClusterTemplate, HostwardMachineTemplate
from hostward.api.tokens import JoinToken
from hostward.api.upgrade_runs import UpgradeRun
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser, HostUserID

Schema = dict[str, Any]

# The API server's own check of a date-time lets through any character before the fraction, any offset, and more text
# after a second T. It checks the day of the month, which a pattern could not.
_TIME = {
    "type": "string",
    "format": "date-time",
    "pattern": "^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$",
}
_BEYOND_PYTHONS_YEARS = "^(0000|9999-12-31.23:59:59[.]999999[5-9])"
_PYTHONS_SPACES = r"\s\v\x1c-\x1f\x85\p{Z}"

_NETWORK_KINDS = (NetworkDefinition, NetworkBindingTable, NetworkBroker, AddressLease, Network)
KINDS: tuple[type[OwnResource], ...] = (
    *(JoinToken, Host, HostGrant, KubernetesRelease),
    *(HostPool, HostwardCluster, HostwardMachine, HostTask, NodeMaintenance, ClusterUpgrade, ClusterCheck),
    *(NodeOperation, ClusterLock, UpgradeRun),
    *(HostwardClusterTemplate, HostwardMachineTemplate),
    *(ClusterInitLock, ApiServerSet, NodePodRange, HostCheck),
    *(HostUser, HostUserID, AccessRoster),
    *_NETWORK_KINDS,
    *(ClusterCapability, CapabilityCheckpoint),
    *(AgentUpgrade, AgentMove),
    *(RestoreHold, RestoreRun),
)


def definition(model: type[OwnResource]) -> Schema:
    kind, schema = model.KIND, _schema(types.type_info(model))
    schema["properties"] = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, **schema["properties"]}
    schema["properties"]["spec"] |= {} if "spec" in schema["required"] else {"default": {}}
    schema["required"].remove("metadata")
    columns = [
        _present(name=column.name, type=column.type, jsonPath=column.path, priority=1 if column.wide else None)
        for column in (*model.COLUMNS, Column("Age", ".metadata.creationTimestamp", "date"))
    ]
    paths = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    scale = {"scale": paths} if model.SCALES else {}
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "additionalPrinterColumns": columns,
        **({"subresources": {"status": {}, **scale}} if "status" in schema["properties"] else {}),
        "schema": {"openAPIV3Schema": _present(**schema)},
    }
    names = {"kind": kind.name, "listKind": f"{kind.name}List", "plural": kind.plural, "singular": kind.name.lower()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}", "labels": _labels(model)},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {**names, "categories": ["hostward"]},
            "versions": [version],
        },
    }


def _labels(model: type[OwnResource]) -> dict[str, str]:
    labels = {cluster_api.CLUSTERCTL_LABEL: "", cluster_api.PROVIDER_LABEL: cluster_api.PROVIDER}
    if model.KIND.group == INFRASTRUCTURE_GROUP:
        labels[f"{cluster_api.GROUP}/{cluster_api.CONTRACT}"] = model.KIND.version
    if model.FOLLOWS_A_MOVE:
        labels[cluster_api.MOVE_LABEL] = ""
    return labels


def _schema(info: types.Type) -> Schema:
    """Make the schema of one type.

    The API server accepts a list for a string that has a format. A `not` with a pattern refuses that too.
    """
    match info:
        case types.Metadata():
            return _schema(info.type) | (info.extra_json_schema or {}) | _rules((info.extra or {}).get("rules", ()))
        case types.UnionType():
            schemas = [_schema(member) for member in info.types if not isinstance(member, types.NoneType)]
            if [schema["type"] for schema in schemas] == ["integer", "string"]:
                return _present(**{"x-kubernetes-int-or-string": True}, maxLength=schemas[1].get("maxLength"))
            (only,) = schemas
            return only
        case types.StructType():
            return {"type": "object"} if info.cls is ObjectMeta else _object(info)
        case types.StrType():
            pattern = info.pattern and _for_go(info.pattern)
            return _present(type="string", minLength=info.min_length, maxLength=info.max_length, pattern=pattern)
        case types.IntType():
            return _present(type="integer", format="int64", minimum=info.ge, maximum=info.le)
        case types.BoolType():
            return {"type": "boolean"}
        case types.DateTimeType():
            return _TIME | {"not": {"pattern": _BEYOND_PYTHONS_YEARS}}
        case types.LiteralType():
            return {"type": "string", "enum": list(info.values)}
        case types.EnumType():
            return {"type": "string", "enum": [member.value for member in info.cls]}
        case types.BytesType():
            return {"type": "string", "format": "byte", "not": {"pattern": "[^A-Za-z0-9+/=]"}}
        case types.DictType(value_type=types.AnyType()):
            return {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        case types.DictType():
            values = _schema(info.value_type)
            return _present(type="object", maxProperties=info.max_length, additionalProperties=values)
        case types.VarTupleType():
            item = info.item_type
            schema = _present(type="array", minItems=info.min_length, maxItems=info.max_length, items=_schema(item))
            if isinstance(item, types.StructType) and item.cls is Condition:
                schema |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
            return schema
    raise TypeError(f"a CRD has no form for {info}")


def _for_go(pattern: str) -> str:
    """Make "anything but a space" refuse in the API server all that it refuses in Python, which knows more spaces."""
    return pattern.replace(r"\S", r"[^\s]").replace(r"[^\s", f"[^{_PYTHONS_SPACES}")


def _object(info: types.StructType) -> Schema:
    descriptions = {name: text for base in reversed(info.cls.__mro__) for name, text in _field_docs(base).items()}
    properties = {}
    for field in info.fields:
        schema = _schema(field.type) | _present(description=descriptions.get(field.name))
        # A spec shows its defaults, so that printer columns and CEL rules find them.
        if info.cls.__name__.endswith("Spec") and isinstance(field.default, int | str) and field.default != "":
            schema["default"] = msgspec.to_builtins(field.default)
        properties[field.encode_name] = schema
    required = [field.encode_name for field in info.fields if field.required]
    schema = _present(description=info.cls.__doc__, type="object", required=required, properties=properties)
    return schema | _rules(getattr(info.cls, "RULES", ()))


def _rules(rules: Iterable[Rule]) -> Schema:
    checks = [_present(rule=r.rule, message=r.message, messageExpression=r.message_expression) for r in rules]
    return _present(**{"x-kubernetes-validations": checks})


def _present(**fields: Any) -> Schema:
    return {name: value for name, value in fields.items() if value is not None and value != []}


def _field_docs(cls: type) -> dict[str, str]:
    return _module_docs(cls.__module__).get(cls.__name__, {}) if cls.__module__.startswith("hostward.") else {}


@functools.cache
def _module_docs(module: str) -> dict[str, dict[str, str]]:
    classes = (n for n in ast.parse(inspect.getsource(sys.modules[module])).body if isinstance(n, ast.ClassDef))
    return {
        node.name: {
            ast.unparse(field.target): " ".join(ast.literal_eval(text.value).split())
            for field, text in itertools.pairwise(node.body)
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
        }
        for node in classes
    }
