"""Converts objects to and from the API's JSON."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from hostward.api.meta import Key, Model, Resource
from hostward.base.json_text import cut_nesting, decode_json
from hostward.kube.errors import KubeError
from hostward.kube.salvage import salvage

T = TypeVar("T", bound=Resource)
V = TypeVar("V")


class Header(Model):
    """The fields that identify an object. They can be read even if the rest of it cannot."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _WithHeader(Model):
    metadata: Header


class ListMeta(Model):
    """The metadata of a list."""

    resource_version: str = ""
    next_page: str = msgspec.field(name="continue", default="")


class Page(Model):
    """One page of a list, with its items not yet decoded."""

    metadata: ListMeta
    items: list[msgspec.Raw] | None = None


class WatchEvent(Model):
    """One line of a watch."""

    type: str
    object: msgspec.Raw


def decode(data: bytes | msgspec.Raw, shape: type[V]) -> V:
    try:
        return decode_json(data, type=shape)
    except ValueError:
        raise KubeError("The server's answer is not that of a Kubernetes API. Check its address.") from None


def header_of(data: bytes | msgspec.Raw) -> Header:
    return decode(data, _WithHeader).metadata


def body_of(data: bytes | msgspec.Raw) -> dict[str, Any]:
    """Decode an object into plain values, with the fields that its model lacks or refuses."""
    return decode(cut_nesting(bytes(data)), dict[str, Any])


def decode_object(data: bytes | msgspec.Raw, cls: type[T]) -> T:
    try:
        return decode_json(data, type=cls)
    except ValueError as error:
        if cls.SALVAGED and "metadata" in (body := body_of(data)):
            return salvage(body, cls)
        header = header_of(data)
        raise KubeError(f"Cannot read {cls.KIND.name} {Key(header.namespace, header.name)}: {error}.") from None


def to_json(value: object) -> Any:
    """Convert Models, times and bytes into plain dicts, lists and text."""
    return msgspec.to_builtins(value, enc_hook=_other_mapping)


def manifest_of(obj: Resource) -> dict[str, Any]:
    return {"apiVersion": obj.KIND.api_version, "kind": obj.KIND.name, **to_json(obj)}


def merge_patch(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Give the smallest JSON merge patch (RFC 7386) that turns `old` into `new`."""
    patch: dict[str, Any] = {name: None for name in old if name not in new}
    for name, value in new.items():
        before = old.get(name)
        if before != value:
            both_objects = isinstance(before, Mapping) and isinstance(value, Mapping)
            patch[name] = merge_patch(old[name], value) if both_objects else value
    return patch


def _other_mapping(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
