"""Check cloud-config, or print it as a shell script.

They need no hub, and import no client.
"""

import ipaddress
import json
import re
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import yaml
from typer import Argument, Option

from hostward.base.errors import InputError
from hostward.base.files import read_input
from hostward.base.text import counted, printable, quoted
from hostward.bootstrap import distributions, standalone
from hostward.bootstrap.cloud_config import ANY_HOST, HostVariables, Lease, compile_cloud_config
from hostward.bootstrap.cloud_config.failures import program_of
from hostward.bootstrap.cloud_config.limits import LIMIT
from hostward.bootstrap.cloud_config.shell import scan
from hostward.cli.main import new_app
from hostward.cli.options import Format, Output
from hostward.wire.link_pb2 import Step

app = new_app(no_args_is_help=True)

_NAMED_PROGRAMS = 50
_WORDS = (re.compile(r"[^\s/]+"), re.compile(r"[^\W_]+"))

File = Annotated[Path, Argument(metavar="FILE", help="Cloud-config, plain or gzip; - for standard input.")]
Hostname = Annotated[str, Option(metavar="NAME", help="The host's name.")]
ProviderID = Annotated[str, Option(metavar="ID", help="Default: hostward://NAME/INSTANCE-ID.")]
InstanceID = Annotated[str, Option(metavar="ID", help="Default: the host's name.")]
Addresses = Annotated[
    list[str] | None, Option(metavar="IP", help="An address of the host, best first. Repeat for more.")
]
HostUUID = Annotated[
    str, Option("--uuid", metavar="UUID", help="The host's SMBIOS UUID. Default: one made from its name.")
]
Networks = Annotated[
    list[str] | None, Option(metavar="NAME=IP/PREFIX[,GATEWAY]", help="The host's address on a Network. Repeatable.")
]


@app.command()
def check(
    file: File,
    hostname: Hostname = "example",
    provider_id: ProviderID = "",
    instance_id: InstanceID = "",
    address: Addresses = None,
    host_uuid: HostUUID = "",
    network: Networks = None,
    form: Output = Format.TEXT,
) -> None:
    """Say what bootstrap data would do to a host, or why it would be refused. It shows no content and no arguments."""
    variables = _variables(hostname, provider_id, instance_id, address or list(ANY_HOST.addresses), host_uuid)
    variables = replace(variables, networks=dict(map(_lease, network)) if network else None)
    config = compile_cloud_config(_read(file), variables)
    distribution, secrets = distributions.recognise(config), set(config.secrets)
    # Secrets are found by the names beside them, so `key: etcd` makes one. In a path such a word gives nothing away.
    hidden = {secret for secret in secrets if not (secret.isalpha() and secret.islower())}
    steps = [_describe_step(step, hidden) for step in config.steps]
    called = filter(None, map(program_of, scan(config.commands)[1]))
    programs = [program for program in dict.fromkeys(called) if program not in secrets][:_NAMED_PROGRAMS]
    if form is not Format.TEXT:
        summary = {"distribution": distribution, "steps": steps, "programs": programs}
        print(
            json.dumps(summary, indent=2) if form is Format.JSON else yaml.safe_dump(summary, sort_keys=False).strip()
        )
        return
    makes = f"It is data for {distribution}" if distribution else "It names none of kubeadm, k3s and RKE2"
    print(f"The bootstrap data is good. {makes}, and takes {counted(len(steps), 'step')}{':' if steps else '.'}")
    for number, step in enumerate(steps, 1):
        print(printable(f"{number:>4}  {_step_line(step)}"))
    if programs:
        print(f"Among the programs that its commands call: {', '.join(programs)}.")


@app.command()
def render(
    file: File,
    hostname: Hostname,
    provider_id: ProviderID = "",
    instance_id: InstanceID = "",
    address: Addresses = None,
    host_uuid: HostUUID = "",
    network: Networks = None,
) -> None:
    """Print the steps of bootstrap data as one POSIX shell script. The script holds the data's secrets."""
    variables = _variables(hostname, provider_id, instance_id, address or [], host_uuid)
    variables = replace(variables, networks=dict(map(_lease, network or ())))
    config = compile_cloud_config(_read(file), variables)
    sys.stdout.buffer.write(standalone.plain_script(config.steps).encode())  # the same bytes in any locale
    sys.stdout.buffer.flush()


def _read(file: Path) -> bytes:
    return sys.stdin.buffer.read(LIMIT + 1) if str(file) == "-" else read_input(file, LIMIT)


def _variables(
    hostname: str, provider_id: str, instance_id: str, addresses: list[str], host_uuid: str
) -> HostVariables:
    """Check the host's variables.

    A template puts them into YAML and into commands, so they may have no special characters.
    """
    hostname = _checked_name("--hostname", hostname, "._-", 253)
    instance_id = _checked_name("--instance-id", instance_id or hostname, "._:-", 253)
    provider_id = _checked_name("--provider-id", provider_id or f"hostward://{hostname}/{instance_id}", "._:/@+=-", 512)
    try:
        known = uuid.UUID(host_uuid.strip()) if host_uuid else uuid.uuid5(uuid.NAMESPACE_DNS, hostname)
    except ValueError:
        raise InputError("--uuid must be 32 hex digits, as in /sys/class/dmi/id/product_uuid.") from None
    return HostVariables(hostname, instance_id, provider_id, tuple(map(_address, addresses)), str(known))


def _lease(text: str) -> tuple[str, Lease]:
    name, _, place = text.partition("=")
    address, _, gateway = place.partition(",")
    try:
        return name, Lease(ipaddress.IPv4Interface(address), gateway and str(ipaddress.IPv4Address(gateway)))
    except ValueError:
        raise InputError("Write --network as lan=10.20.0.5/24 or lan=10.20.0.5/24,10.20.0.1, with IPv4.") from None


def _checked_name(flag: str, value: str, punctuation: str, longest: int) -> str:
    if not re.fullmatch(f"[A-Za-z0-9][A-Za-z0-9{re.escape(punctuation)}]{{0,{longest - 1}}}", value.strip()):
        raise InputError(
            f"{flag} must be up to {longest} letters, digits and {punctuation}, with a letter or digit first."
        )
    return value.strip()


def _address(text: str) -> str:
    try:
        return str(ipaddress.ip_interface(text.strip().replace("%", " ")).ip)  # a zone could hold any character
    except ValueError:
        raise InputError(f"--address {quoted(text)} is not an IP address.") from None


def _redacted(text: str, secrets: set[str]) -> str:
    """Redact secrets that are whole words. Matching words keeps the time independent of the number of secrets."""
    for word in _WORDS:
        text = word.sub(lambda found: "[redacted]" if found[0] in secrets else found[0], text)
    return text


def _describe_step(step: Step, secrets: set[str]) -> dict[str, Any]:
    name, file = _redacted(step.name, secrets), step.write_file
    if not step.HasField("write_file"):
        return {"name": name, "action": "run", "timeoutSeconds": step.timeout_seconds}
    return {
        "name": name,
        "action": "append" if file.append else "write",
        "path": _redacted(file.path, secrets),
        "mode": f"{file.mode:04o}",
        "owner": file.owner or "root:root",
        "bytes": len(file.content),
    }


def _step_line(step: dict[str, Any]) -> str:
    if step["action"] == "run":
        return f"run {step['name']}" if step["name"] in ("bootcmd", "runcmd") else str(step["name"])
    if step["action"] == "append":  # a file that is there keeps its mode and owner
        return f"append {counted(step['bytes'], 'byte')} to {step['path']}"
    return f"write {step['path']} ({step['mode']}, {step['owner']}, {counted(step['bytes'], 'byte')})"
