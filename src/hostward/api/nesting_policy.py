"""The admission policy by which the store refuses a capability's `config` that is nested too deeply to be read.

A CRD's own rules cannot look into a free-form field.
"""

from typing import Any

from hostward.api.capabilities import ClusterCapability
from hostward.base.json_text import NESTING_LIMIT

_NAME = "hostward-config-depth"


def manifests() -> list[dict[str, Any]]:
    kind = ClusterCapability.KIND
    rule = {"apiGroups": [kind.group], "apiVersions": ["*"], "resources": [kind.plural]}
    # What is stored already may stay, or the hub could not remove its finalizer.
    is_changed = "has(object.spec.config) && (oldObject == null || oldObject.spec.?config != object.spec.?config)"
    policy = {
        "matchConstraints": {"resourceRules": [{**rule, "operations": ["CREATE", "UPDATE"]}]},
        "matchConditions": [{"name": "config-is-changed", "expression": is_changed}],
        "validations": [
            {
                "expression": _is_within("dyn(object.spec).config", NESTING_LIMIT),
                "message": f"spec.config has more than {NESTING_LIMIT} levels of lists and objects",
            }
        ],
    }
    binding = {"policyName": _NAME, "validationActions": ["Deny"]}
    specs = {"ValidatingAdmissionPolicy": policy, "ValidatingAdmissionPolicyBinding": binding}
    return [
        {"apiVersion": "admissionregistration.k8s.io/v1", "kind": name, "metadata": {"name": _NAME}, "spec": spec}
        for name, spec in specs.items()
    ]


def _is_within(value: str, levels: int) -> str:
    """CEL has no recursion, so each level is written out."""
    if not levels:
        return f"type({value}) != map && type({value}) != list"
    items = f"(type({value}) == map ? {value}.map(k, {value}[k]) : type({value}) == list ? {value} : [])"
    return f"{items}.all(v{levels}, {_is_within(f'v{levels}', levels - 1)})"
