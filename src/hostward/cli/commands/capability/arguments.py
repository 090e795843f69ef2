"""The arguments by which a command is told which capability, in which cluster, with what configuration."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import inspect as types
from typer import Argument, Option

from hostward.api.meta import Key
from hostward.base.bounded_yaml import Map, load_yaml
from hostward.base.errors import InputError
from hostward.base.files import decode_text, read_input
from hostward.base.json_text import decode_json
from hostward.base.text import quoted
from hostward.cli.shared.nodes import choose_cluster
from hostward.cli.store import Store
from hostward.cluster.capabilities import DESCRIPTIONS
from hostward.hub.features.capabilities.actions import CapabilityActions
from hostward.hub.features.capabilities.decide import find_description

Capability = Annotated[str, Argument(metavar="CAPABILITY", help="One that `capability info` lists.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting. Lists have commas; no value removes it. Repeatable."),
]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="All its settings, as YAML or JSON.")]
_FILE_LIMIT = 64 * 1024


async def actions_for(store: Store, cluster: str | None, capability: str) -> CapabilityActions:
    """Give the verbs for a capability. A named cluster need not exist: its capabilities may have outlived it."""
    name = find_description(DESCRIPTIONS, capability.strip().lower()).name
    cluster = cluster or (await choose_cluster(store, None)).name
    return CapabilityActions(store.client, DESCRIPTIONS, Key(store.namespace, cluster), name, "add --ignore-warnings")


async def configuration(
    actions: CapabilityActions, file: Path | None, settings: Sequence[str]
) -> dict[str, Any] | None:
    """Give the new configuration, or None if it is to stay. A file replaces it, and --set changes single keys."""
    if not (file or settings):
        return None
    description = find_description(DESCRIPTIONS, actions.capability)
    info = types.type_info(description.config)
    assert isinstance(info, types.StructType)
    fields = {each.encode_name.lower(): each for each in info.fields}

    def known_as(key: str) -> types.Field | None:
        return fields.get(key.strip().lower().replace("-", "").replace("_", ""))

    found = None if file else await actions.find()
    config = dict(found.spec.config) if found else {}
    from_file = _read(file) if file else {}
    for key, value in [*from_file.items(), *map(_pair, settings)]:
        field = known_as(str(key))
        name = field.encode_name if field else str(key)
        config[name] = _typed(value, field) if field and isinstance(value, str) else value
        if field and config[name] in (None, "", []):
            del config[name]
    description.read_config(config)
    return config


def _read(file: Path) -> dict[str, Any]:
    document = load_yaml(decode_text(read_input(file, _FILE_LIMIT), str(file)), str(file), _FILE_LIMIT)
    if not isinstance(document, Map):
        raise InputError(f"{file} must hold settings, such as `namespaces: [shop]`, or `{{}}` for none.")
    return dict(document)


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"Write --set {quoted(text)} as KEY=VALUE.")
    return key, value.strip()


def _typed(text: str, field: types.Field) -> object:
    shape = field.type.type if isinstance(field.type, types.Metadata) else field.type
    if isinstance(shape, types.CollectionType):
        return [each.strip() for each in text.split(",") if each.strip()]
    try:
        return text if isinstance(shape, types.StrType) or not text else decode_json(text)
    except ValueError:
        return text
