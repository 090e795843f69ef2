"""A custom resource to test with."""

from msgspec import field

from hostward.api.meta import Condition, Kind, Model, ObjectMeta, Resource


class WidgetStatus(Model):
    phase: str = ""
    notes: dict[str, str] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class Widget(Resource):
    KIND = Kind("test.hostward.dev", "v1", "Widget", "widgets", namespaced=True)
    size: int = 0
    status: WidgetStatus = field(default_factory=WidgetStatus)


CRD = Kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
WIDGETS = {
    "metadata": {"name": "widgets.test.hostward.dev"},
    "spec": {
        "group": "test.hostward.dev",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


def widget(namespace, name, size=0, **metadata):
    return Widget(metadata=ObjectMeta(name=name, namespace=namespace, **metadata), size=size)
