"""Reads an object of which some fields are unreadable, as an earlier release's schema may have let through.

Such an object must not break a list, and must not vanish from one either: a controller would take it for deleted, and
nobody would remove its finalizer. So each bad field gets its default, and is named in `metadata.unreadable`.
"""

import math
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import inspect as types
from msgspec.structs import replace

from hostward.api.meta import Resource
from hostward.base.json_text import is_nested_too_deeply

T = TypeVar("T", bound=Resource)

_BLANKS: dict[type[types.Type], object] = {
    types.DateTimeType: datetime.fromtimestamp(0, UTC),  # so that whatever expires has expired
    types.StrType: "",
    types.BytesType: b"",
    types.IntType: 0,
    types.BoolType: False,
    types.VarTupleType: (),
}


def salvage(body: dict[str, Any], cls: type[T]) -> T:
    """Make a resource of whatever can be read of its decoded JSON."""
    unreadable: list[str] = []
    found: T = _read_struct(_with_whole_numbers(body), cls, "", unreadable)
    return replace(found, metadata=replace(found.metadata, unreadable=tuple(unreadable)))


def _with_whole_numbers(value: Any) -> Any:
    """Read 3.0000000001 as 3. A program's arithmetic may give that, and the API server takes it for an integer."""
    if isinstance(value, dict):
        return {name: _with_whole_numbers(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_whole_numbers, value))
    if isinstance(value, float) and math.isclose(value, round(value), rel_tol=1e-8):
        return round(value)
    return value


def _read_struct(body: dict[str, Any], cls: type[msgspec.Struct], prefix: str, unreadable: list[str]) -> Any:
    values = {}
    for field in msgspec.structs.fields(cls):
        if field.encode_name not in body and not field.required:
            continue
        path, value, shape = prefix + field.encode_name, body.get(field.encode_name), _shape_of(field.type)
        if isinstance(shape, types.StructType) and isinstance(value, dict):
            values[field.name] = _read_struct(value, shape.cls, f"{path}.", unreadable)
        elif _is_readable(value, field.type):
            values[field.name] = msgspec.convert(value, field.type)
        else:
            unreadable.append(path)
            if field.required:
                values[field.name] = _blank(shape)
    return cls(**values)


def _is_readable(value: object, annotation: Any) -> bool:
    try:
        msgspec.convert(value, annotation)
    except msgspec.ValidationError:
        return False
    return not is_nested_too_deeply(value)


def _shape_of(annotation: Any) -> types.Type:
    """The type itself, without its constraints and without the None of an optional field."""
    shape = types.type_info(annotation)
    while isinstance(shape, types.Metadata | types.UnionType):
        shape = shape.type if isinstance(shape, types.Metadata) else shape.types[0]
    return shape


def _blank(shape: types.Type) -> object:
    """A value to stand in for a required field."""
    match shape:
        case types.StructType():
            return _read_struct({}, shape.cls, "", [])
        case types.EnumType():
            return next(iter(shape.cls))
        case types.LiteralType():
            return shape.values[0]
    return _BLANKS.get(type(shape), {})
