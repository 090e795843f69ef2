"""How far each agent has followed a move."""

from collections import Counter
from collections.abc import Iterable

from hostward.api import agents
from hostward.api.agents import AgentMoveSpec
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.meta import Condition, find_condition
from hostward.api.names import is_paused
from hostward.base.json_text import decode_json
from hostward.base.text import counted, printable, shortened
from hostward.hub.runtime.status import Cause, condition
from hostward.wire import hub_move
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import UNKNOWN_SETTING

MOVED, TOLD, UNTOLD = "Moved", "Told", "NotTold"
_NO_ANSWER = "It has not answered yet."
_TRYING = "The agent is trying it."
PASSING = (_NO_ANSWER, _TRYING)
"""What is said of an agent that will soon say more."""

Subject = Host | HostwardCluster


def with_agents(hosts: Iterable[Host], clusters: Iterable[HostwardCluster]) -> list[Subject]:
    """Those whose agents could connect."""
    found: list[Subject] = [host for host in hosts if not (host.southbound or host.spec.revoked)]
    return [*found, *(cluster for cluster in clusters if cluster.spec.agent_key)]


def reported(target: AgentMoveSpec, report: pb.SettingReport) -> Condition:
    """The message begins with the address, so that it is never taken to speak of another."""
    reason, words = read_report(report)
    return condition(
        agents.MOVED, reason == MOVED, reason, f"{target}: {' '.join(printable(shortened(words, 400)).split())}"
    )


def read_report(report: pb.SettingReport) -> Cause:
    if report.error:
        old = "The agent is too old to be moved. Upgrade it first."
        return Cause(UNTOLD, old if report.error == UNKNOWN_SETTING else report.error)
    try:
        state = decode_json(report.state, type=hub_move.State)
    except ValueError:
        return Cause(UNTOLD, "The agent's answer cannot be read.")
    if state.arrived:
        return Cause(MOVED, "The agent has connected there.")
    return Cause(TOLD, f"It does not work yet. {state.problem}" if state.problem else _TRYING)


def of(subject: Subject, target: AgentMoveSpec) -> Cause:
    found, prefix = find_condition(subject.status.conditions, agents.MOVED), f"{target}: "
    if found and found.message.startswith(prefix) and found.reason in (MOVED, TOLD, UNTOLD):
        return Cause(found.reason, found.message.removeprefix(prefix))
    if isinstance(subject, Host) and not subject.trusted:
        return Cause(UNTOLD, "It is not approved.")
    if isinstance(subject, Host) and is_paused(subject):
        return Cause(UNTOLD, "It is paused.")
    return Cause(UNTOLD, _NO_ANSWER if subject.status.link else "It is offline, and is told when it is back.")


def ready(target: AgentMoveSpec, tally: Counter[str]) -> Condition:
    """Ready means that the old address may go: no agent would be stranded."""
    if untold := tally[UNTOLD]:
        message = (
            f"{untold:,} of {counted(tally.total(), 'agent')} lack the address {target}. See: hostward agents list"
        )
        return condition("Ready", False, UNTOLD, message)
    if tally[TOLD]:
        message = f"Every agent has the address {target}, and {tally[MOVED]:,} of {tally.total():,} have moved there."
        return condition("Ready", True, TOLD, message)
    return condition("Ready", True, MOVED, f"Every agent has moved to {target}.")
