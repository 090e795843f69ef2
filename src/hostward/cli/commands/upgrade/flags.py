"""The flags that `upgrade plan` and `upgrade start` share, and the ClusterUpgrade that they stand for."""

import dataclasses
import functools
import hashlib
import inspect
import re
import zoneinfo
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from typer import Argument, Option

from hostward.api.clusters import HostwardCluster
from hostward.api.meta import ObjectMeta
from hostward.api.releases import clean_version
from hostward.api.selectors import parse_selector
from hostward.api.upgrades import ClusterUpgrade, ClusterUpgradeSpec, Window
from hostward.base.clock import go_duration
from hostward.base.errors import InputError
from hostward.base.files import read_input
from hostward.base.text import first_few, quoted
from hostward.bootstrap.upgrade import SCRIPT_LIMIT, clean_script
from hostward.cli.arguments import Names
from hostward.cli.options import DrainTimeout, NoticePeriod, checked_name
from hostward.cli.shared.nodes import Cluster, NodeSelector, choose_cluster
from hostward.cli.store import Body, Store
from hostward.hub.features.upgrades import runs
from hostward.kube.codec import to_json
from hostward.rollout.window import DAYS

Name = Annotated[str, Argument(metavar="NAME", help="The upgrade."), Names(("ClusterUpgrade",))]
Latest = Annotated[str | None, Argument(metavar="[NAME]", help="Default: the team's one that has not ended.")]
LONG = "7d"
_WINDOW = re.compile(r"(?:(?P<days>[a-z,\s-]+?)\s+)?(\d\d?):(\d\d)\s*[-\u2013]\s*(\d\d?):(\d\d)\s+(?P<zone>\S+)", re.I)
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _switch(name: str, help_: str) -> Any:
    return Option(name, help=help_)


@dataclass(frozen=True)
class Flags:
    """The options of `upgrade plan` and `upgrade start`."""

    version: Annotated[str | None, Argument(metavar="[VERSION]", help="The version to go to.", show_default=False)] = (
        None
    )
    cluster: Cluster = None
    script: Annotated[Path | None, Option(metavar="FILE", help="Run this on each host, in place of kubeadm.")] = None
    reboot: Annotated[bool, _switch("--reboot", "Reboot each host after the script.")] = False
    selector: NodeSelector = ""
    skip: Annotated[list[str] | None, Option(metavar="NODE", help="Leave this node out.")] = None
    max_unavailable: Annotated[str | None, Option(metavar="N|N%", help="Nodes out of service. Default: 1")] = None
    max_failed: Annotated[int | None, Option(min=0, help="Workers that may fail before it halts. Default: 0")] = None
    wave: Annotated[
        list[str] | None,
        Option(metavar="SIZE[:SOAK[:SELECTOR]]", help="Canaries, as 1:30m or 10%:1h. May be repeated."),
    ] = None
    window: Annotated[
        str | None, Option(help="When nodes may begin, as 'Mon-Fri 22:00-04:00 Europe/London', or 'none'.")
    ] = None
    node_timeout: Annotated[
        str | None, Option(metavar="DURATION", help="From a node's drain to its being Ready. Default: 30m")
    ] = None
    notice_period: NoticePeriod = None
    drain_timeout: DrainTimeout = None
    evict_unmanaged_pods: Annotated[bool, _switch("--evict-unmanaged-pods", "Evict pods with no controller.")] = False
    delete_emptydir_data: Annotated[bool, _switch("--delete-emptydir-data", "Evict pods with an emptyDir.")] = False
    allow_downtime: Annotated[bool, _switch("--allow-downtime", "Upgrade a one-node cluster, with no drain.")] = False
    allow_drift: Annotated[bool, _switch("--allow-drift", "Upgrade machines of Cluster API's.")] = False
    allow_offline: Annotated[bool, _switch("--allow-offline", "Begin though nodes are offline or not Ready.")] = False
    discard_edits: Annotated[bool, _switch("--discard-edits", "Let kubeadm undo edits to the static pods.")] = False
    skip_unmanaged: Annotated[bool, _switch("--skip-unmanaged", "Leave out nodes that are not Hostward's.")] = False
    patches: Annotated[str | None, Option(metavar="DIR", help="For kubeadm, on the hosts that have it.")] = None
    ignore_preflight_errors: Annotated[str, Option(metavar="A,B", help="For kubeadm.")] = ""
    name: Annotated[str | None, Option(help="The upgrade's name. Default: from the cluster and the job.")] = None


class Request(NamedTuple):
    """The upgrade that the flags ask for."""

    upgrade: ClusterUpgrade
    cluster: HostwardCluster
    given: dict[str, Any]
    """The fields of the spec that the flags set, as a merge patch."""
    script: bytes | None


def with_flags(body: Body) -> Body:
    """Give `body(store, flags, ...)` every field of `Flags` as an option."""
    store, _, *own = inspect.signature(body).parameters.values()

    @functools.wraps(body)
    async def gather(store: Store, **options: Any) -> None:
        flags = Flags(**{field.name: options.pop(field.name) for field in dataclasses.fields(Flags)})
        await body(store, flags, **options)

    gather.__dict__["__signature__"] = inspect.Signature([store, *inspect.signature(Flags).parameters.values(), *own])
    return gather


async def read_request(store: Store, flags: Flags) -> Request:
    """Check the flags, and build the upgrade that they ask for."""
    if flags.version is None and flags.script is None:
        raise InputError("Give the version to go to, as in 1.34.3, or --script FILE.")
    if flags.reboot and not flags.script:
        raise InputError("--reboot goes with --script.")
    if flags.script and (flags.patches or flags.ignore_preflight_errors):
        raise InputError("--patches and --ignore-preflight-errors are for kubeadm, and cannot go with --script.")
    script = read_script_file(flags.script) if flags.script else None
    given = _fields(flags)
    cluster = await choose_cluster(store, flags.cluster)
    name = checked_name(flags.name, "upgrade") if flags.name else _name(cluster.name, given, script, flags.reboot)
    if script:
        given |= {"type": "script", "script": {"secretName": f"{name}-script", "reboot": flags.reboot}}
    try:
        spec = msgspec.convert(_without_none({"cluster": cluster.name, **given}), ClusterUpgradeSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"That upgrade is not valid: {error}") from None
    upgrade = ClusterUpgrade(metadata=ObjectMeta(name=name, namespace=store.namespace), spec=spec)
    return Request(upgrade, cluster, given, script)


def read_script_file(path: Path) -> bytes:
    return clean_script(read_input(path, SCRIPT_LIMIT), str(path))


def node_names(words: list[str] | None) -> list[str]:
    """Read names that are separated by commas or spaces, without repeats."""
    return list(dict.fromkeys(name for word in words or () for name in word.lower().replace(",", " ").split()))


def parse_amount(text: str, flag: str) -> int | str:
    """Read a number of nodes, or a share such as `10%`."""
    found = re.fullmatch(r"([1-9][0-9]{0,4})\s*(%?)", text.strip(), re.ASCII)
    if not found or (found[2] and int(found[1]) > 100):
        raise InputError(f"{flag} {quoted(text)}: write a number of nodes from 1 up, or a share such as 10%.")
    return f"{found[1]}%" if found[2] else int(found[1])


def parse_window(text: str) -> Window:
    """Read a window such as `Mon-Fri 22:00-04:00 Europe/London`."""
    found = _WINDOW.fullmatch(" ".join(text[:200].split()))
    if not found:
        raise InputError("Write --window as '22:00-04:00 Europe/London', with days such as Mon-Fri in front if wanted.")
    start, end = ((int(found[n]), int(found[n + 1])) for n in (2, 4))
    end = (0, 0) if end == (24, 0) else end
    if start == end or any(hour > 23 or minute > 59 for hour, minute in (start, end)):
        raise InputError("--window needs two different times, from 00:00 to 23:59.")
    zones = {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime", "Factory"}}
    if (zone := zones.get(found["zone"].lower())) is None:
        raise InputError(f"--window: there is no time zone {found['zone']!r}. Name one such as Europe/London or UTC.")
    days = {day for part in re.sub(r" ?- ?", "-", found["days"] or "").replace(",", " ").split() for day in _days(part)}
    times = ("{:02}:{:02}".format(*each) for each in (start, end))
    return Window(start=next(times), end=next(times), time_zone=zone, days=tuple(DAYS[day] for day in sorted(days)))


def _days(part: str) -> list[int]:
    ends = [
        next((number for number, day in enumerate(_DAY_NAMES) if len(word) >= 3 and day.startswith(word)), -1)
        for word in part.lower().split("-")
    ]
    if -1 in ends or ends[2:]:
        raise InputError(f"--window: {part!r} is not a day such as Sat, or days such as Mon-Fri.")
    return [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]


def _wave(text: str) -> dict[str, Any]:
    size, soak, selector = [*text.split(":", 2), "", ""][:3]
    chosen = {"nodeSelector": to_json(parse_selector(selector))} if selector.strip() else {}
    return {"size": parse_amount(size, "--wave"), "soak": go_duration(soak or "0"), **chosen}


def _fields(flags: Flags) -> dict[str, Any]:
    drain = {
        "noticePeriod": _duration(flags.notice_period),
        "timeout": _duration(flags.drain_timeout),
        "evictUnmanagedPods": flags.evict_unmanaged_pods,
        "deleteEmptyDirData": flags.delete_emptydir_data,
    }
    kubeadm = {
        "patches": flags.patches,
        "ignorePreflightErrors": flags.ignore_preflight_errors.replace(",", " ").split(),
    }
    fields = {
        "targetVersion": None if flags.version is None else clean_version(flags.version),
        "nodeSelector": to_json(parse_selector(flags.selector)),
        "skipNodes": node_names(flags.skip),
        "waves": [_wave(text) for text in flags.wave or ()],
        "nodeTimeout": _duration(flags.node_timeout),
        "drain": {name: value for name, value in drain.items() if value},
        "kubeadm": {name: value for name, value in kubeadm.items() if value},
        "allowDowntime": flags.allow_downtime,
        "allowDrift": flags.allow_drift,
        "allowOffline": flags.allow_offline,
        "discardEdits": flags.discard_edits,
        "skipUnmanaged": flags.skip_unmanaged,
    }
    given: dict[str, Any] = {name: value for name, value in fields.items() if value}
    if flags.max_unavailable is not None:
        given["maxUnavailable"] = parse_amount(flags.max_unavailable, "--max-unavailable")
    if flags.max_failed is not None:
        given["maxFailed"] = flags.max_failed
    if flags.window is not None:
        is_none = flags.window.strip().lower() == "none"
        given["window"] = None if is_none else {"days": None} | to_json(parse_window(flags.window))
    return given


def _duration(text: str | None) -> str | None:
    return go_duration(text) if text else None


def _without_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: _without_none(v) if isinstance(v, dict) else v for k, v in fields.items() if v is not None}


def _name(cluster: str, given: dict[str, Any], script: bytes | None, reboot: bool) -> str:
    """Derive an upgrade's name from its job, so that the command can be run twice."""
    job = re.sub(r"[^a-z0-9]+", "-", given.get("targetVersion", "script").lower())[:24].strip("-")
    rest = msgspec.json.encode([script, reboot, given.get("nodeSelector"), cluster], order="sorted")
    is_plain = not (script or "nodeSelector" in given) and len(cluster) <= 30 and "." not in cluster
    digest = "" if is_plain else f"-{hashlib.sha256(rest).hexdigest()[:6]}"
    return f"{cluster[:30].replace('.', '-').rstrip('-')}-{job}{digest}"


async def choose_upgrade(store: Store, name: str | None) -> ClusterUpgrade:
    """Find the named upgrade. With no name, take the one that has not ended, or else the newest."""
    if name:
        return await store.require(ClusterUpgrade, name, "upgrade")
    every = await runs.read_runs(store.client, store.namespace)
    unfinished = [entry for entry in every if not entry.run.outcome]
    found = [entry.upgrade for entry in unfinished or every[-1:]]
    if len(found) != 1:
        raise InputError(
            f"Name one of: {first_few([each.name for each in found], 20)}" if found else "There is no upgrade."
        )
    return found[0]
