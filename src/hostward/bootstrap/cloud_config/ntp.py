"""Compiles the `ntp` module. It points the host's own time service at the servers, and installs no service."""

from collections.abc import Iterator

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config.fields import Fields
from hostward.bootstrap.cloud_config.host_scripts import script_with_notes, undoable
from hostward.bootstrap.cloud_config.limits import refusal
from hostward.wire.link_pb2 import Step

_KEYS = ("enabled", "servers", "pools", "ntp_client")
# In cloud-init's order of preference, each with the names that distributions give its unit.
_CLIENTS = {"chrony": "chrony chronyd", "systemd-timesyncd": "systemd-timesyncd", "ntp": "ntpsec ntp ntpd"}
_HOST = r"[\w:][\w.:-]{0,252}"


def compile_ntp(document: Map) -> Iterator[Step]:
    line = document.lines["ntp"]
    mapping = Map(line) if document["ntp"] is None else document["ntp"]
    if not isinstance(mapping, Map):
        raise refusal(line, "`ntp` must be a mapping, with keys such as servers.")
    ntp = Fields(mapping, _KEYS, "in ntp")
    servers, pools = (" ".join(ntp.words(key, _HOST, "host names or addresses")) for key in ("servers", "pools"))
    client = ntp.word("ntp_client", f"(auto|{'|'.join(_CLIENTS)})?", f"one of auto, {', '.join(_CLIENTS)}")
    required = client if client in _CLIENTS else ""
    if ntp.get("enabled") is None or ntp.flag("enabled"):
        units = _CLIENTS.get(required) or " ".join(_CLIENTS.values())
        run = script_with_notes(
            "ntp", "add-lines", "set-ntp", servers=servers, pools=pools, units=units, required=required
        )
        name = "set the time servers" if servers or pools else "start the time service"
        yield undoable(
            name, run, "the changes to the time service", script_with_notes("ntp", "remove-lines", "restore-ntp")
        )
