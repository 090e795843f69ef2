"""Compiles bootstrap data to steps: it unpacks, renders and parses the data, and runs each module's compiler."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hostward.base.bounded_yaml import Map, load_yaml
from hostward.base.errors import InputError
from hostward.base.files import decode_text
from hostward.bootstrap.cloud_config import (
    bootcmd,
    commands,
    disk_setup,
    fs_setup,
    groups,
    host_scripts,
    mounts,
    ntp,
    runcmd,
    users,
    write_files,
)
from hostward.bootstrap.cloud_config.limits import LIMIT, WHAT, check_keys, check_size, gunzip, refusal
from hostward.bootstrap.cloud_config.secrets import find_secrets
from hostward.bootstrap.cloud_config.source_lines import SourceLines
from hostward.bootstrap.cloud_config.template import render
from hostward.bootstrap.cloud_config.variables import HostVariables
from hostward.wire.link_pb2 import Step, WriteFile

MAX_STEPS_SIZE = 3 * 2**20
"""Leaves room in one message of the link for the steps that an install adds."""

_Modules = dict[str, Callable[[Map], Iterable[Step]]]
# Between the early files and the deferred ones, in cloud-init's order.
_UP_TO_ACCOUNTS: _Modules = {
    "disk_setup": disk_setup.compile_disks,
    "fs_setup": fs_setup.compile_filesystems,
    "mounts": mounts.compile_mounts,
    "groups": groups.compile_groups,
    "users": users.compile_accounts,
}
_AFTER_ACCOUNTS: _Modules = {"users": users.compile_access, "ntp": ntp.compile_ntp}
KEYS = ("bootcmd", "write_files", *(_UP_TO_ACCOUNTS | _AFTER_ACCOUNTS), "runcmd")

_OTHER_FORMATS = {
    "#!": "a shell script",
    "#cloud-config-archive": "a cloud-config archive",
    "#cloud-config-jsonp": "a JSON patch",
    "#cloud-boothook": "a boot hook",
    "#include": "an include file",
    "content-type:": "a MIME archive",
    "mime-version:": "a MIME archive",
}
_IGNITION = re.compile(r'\s*\{.*"ignition"', re.DOTALL)
_TEMPLATE = re.compile(r"##\s*template:\s*(.*)")
_VARIABLE = re.compile(r"\{\{[-+]?\s*+(?:ds|v1)[.\[]|\{%[-+]?\s*+if\s++(?:ds|v1)[.\[]")
_RKE2_CHECKSUM = re.compile(r"^ {0,2}- \[\[ \$\(sha256sum /opt/rke2-artifacts/", re.MULTILINE)


@dataclass(frozen=True)
class CloudConfig:
    """Compiled bootstrap data."""

    steps: list[Step] = field(repr=False)
    secrets: list[str] = field(repr=False)
    """Text to blank out of the steps' output, longest first."""
    mount_points: tuple[str, ...] = ()
    """Where `mounts` puts volumes, all before `runcmd`."""
    commands: str = field(default="", repr=False)
    """The lines of `bootcmd` and `runcmd` as the data has them. The steps hold them quoted, among scripts of ours."""
    files: tuple[WriteFile, ...] = field(default=(), repr=False)
    """The files of `write_files`."""
    node_start_index: int | None = None
    """The index in `steps` of the step that starts the node, which is `runcmd`. None if there is no such step."""


def compile_cloud_config(data: bytes, variables: HostVariables) -> CloudConfig:
    """Compile bootstrap data for one host. An InputError names a key and a line, and never quotes content."""
    document = _document(data, variables)
    if document is None:
        return CloudConfig([], [])
    if not isinstance(document, Map):
        raise InputError(f"{WHAT} must be a mapping, with keys such as write_files and runcmd.")
    check_keys(document, KEYS, "at its top level")
    early, owned, deferred = write_files.compile_files(document, *_accounts(document))
    files = [step.write_file for step in (*early, *owned, *deferred) if step.HasField("write_file")]
    # In the order in which cloud-init carries them out, whatever their order in the document.
    steps = [
        *bootcmd.compile_bootcmd(document, variables.instance_id),
        *early,
        *_steps(_UP_TO_ACCOUNTS, document),
        *owned,
        *_steps(_AFTER_ACCOUNTS, document),
        *deferred,
    ]
    node_steps = list(runcmd.compile_runcmd(document, files))
    steps += node_steps
    if with_notes := [number for number, step in enumerate(steps) if host_scripts.needs_notes(step)]:
        steps.insert(with_notes[0], host_scripts.start_notes(variables.instance_id))
    if sum(step.ByteSize() for step in steps) > MAX_STEPS_SIZE:
        raise InputError(f"{WHAT} makes more than the limit of 3 MiB of steps. Have a command do the rest.")
    lines = "".join(commands.entries(document, "bootcmd") + commands.entries(document, "runcmd"))
    secrets = find_secrets(files, [lines, *mounts.texts(document)], users.passwords(document))
    node_start_index = len(steps) - len(node_steps) if node_steps else None
    return CloudConfig(steps, secrets, mounts.mount_points(document), lines, tuple(files), node_start_index)


def _steps(modules: _Modules, document: Map) -> list[Step]:
    return [step for key, compiler in modules.items() if key in document for step in compiler(document)]


def _accounts(document: Map) -> tuple[set[str], set[str]]:
    """Return the users and the groups that the data creates on a host that lacks them."""
    names, their_groups = users.accounts(document)
    return names - {"root"}, (their_groups | groups.names(document)) - {"root"}


def _document(data: bytes, variables: HostVariables) -> object:
    origins = SourceLines()
    text = _cloud_config_text(data, variables, origins)
    try:
        return load_yaml(text, WHAT, LIMIT, origins.line_of)
    except InputError:
        if not (checksum := _RKE2_CHECKSUM.search(text)):
            raise
        problem = (
            "the RKE2 provider wrote its check of `airGappedChecksum` without quotes, which is not valid YAML. "
            "Leave that field out, and check the sum in `preRKE2Commands`."
        )
        raise refusal(origins.line_of(_line_at(checksum)), problem) from None


def _line_at(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def _cloud_config_text(data: bytes, variables: HostVariables, origins: SourceLines) -> str:
    check_size(len(data))
    unpacked = gunzip(data) if data.startswith(b"\x1f\x8b") else data
    if unpacked is None:
        raise InputError(f"{WHAT} is gzip, but damaged or cut short.")
    text = decode_text(unpacked, WHAT)
    line, header, body = _split_header(text)
    if template := _TEMPLATE.match(header):
        if template[1] != "jinja":
            raise refusal(line, "the only kind of template that is supported is `## template: jinja`.")
        text = render(body, variables, origins)
        line, header, body = _split_header(text)
        line = origins.line_of(line)
    if header.split()[:1] == ["#cloud-config"]:
        if not template and (variable := _VARIABLE.search(body)):
            advice = "Make `## template: jinja` the first line, above #cloud-config."
            raise refusal(_line_at(variable), f"this uses a variable, but the data is not a template. {advice}")
        return body
    if not header:
        raise InputError(f"{WHAT} is empty.")
    formats = (name for start, name in _OTHER_FORMATS.items() if header.startswith(start))
    other = "Ignition" if _IGNITION.match(text) else next(formats, None)
    if other:
        raise refusal(line, f"this is {other}, and only cloud-config is supported.")
    raise refusal(line, "cloud-config must begin with the line #cloud-config.")


def _split_header(text: str) -> tuple[int, str, str]:
    """Return the first line that is not blank, with its number, and the text without it, numbered as before."""
    rest = text.lstrip()
    line = text.count("\n", 0, len(text) - len(rest)) + 1
    header, _, body = rest.partition("\n")
    return line, header.strip().lower(), "\n" * line + body
