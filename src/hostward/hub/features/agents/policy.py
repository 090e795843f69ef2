"""How agent upgrades and moves are diagnosed and restored."""

from collections.abc import Iterator, Sequence

from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.names import command_line
from hostward.api.reasons import NextCommand
from hostward.hub.backup.policy import RestoreFacts, RestorePolicy
from hostward.hub.diagnosis.fleet import DiagnosisPolicy
from hostward.hub.diagnosis.queued_work import QueuedWork
from hostward.hub.policies import KindPolicy


def _is_upgrade_restored(upgrade: AgentUpgrade, restore: RestoreFacts) -> bool:
    """An upgrade that has ended is left out, since it would act on hosts whose agents are newer by now."""
    return not (restore.stale and upgrade.has_ended)


def _notes_on_moves(moves: list[AgentMove]) -> Iterator[str]:
    for move in moves:
        yield f"Agents were told to move to {move.spec}. If this is that place, start the hub with that address."


def _queued_upgrades(upgrades: Sequence[AgentUpgrade]) -> Iterator[QueuedWork]:
    for upgrade in upgrades:
        selector = str(upgrade.spec.selector)
        hosts = ("-l", selector) if selector else ("--all",)
        yield QueuedWork("the agents' upgrade", command_line("", "agents", "upgrade", "--cancel", *hosts))


def _queued_moves(moves: Sequence[AgentMove]) -> Iterator[QueuedWork]:
    for move in moves:
        yield QueuedWork(f"the agents' move to {move.spec}", "hostward agents move --cancel")


POLICIES = (
    KindPolicy(
        AgentUpgrade,
        RestorePolicy(
            unfinished_work=lambda upgrade, _: "" if upgrade.has_ended else "roll-out",
            is_restored=_is_upgrade_restored,
        ),
        DiagnosisPolicy(
            default_commands=(NextCommand("To see each host", "agents list --behind", for_administrator=True),)
        ),
        queued_work=_queued_upgrades,
    ),
    KindPolicy(
        AgentMove,
        RestorePolicy(unfinished_work=lambda move, _: "move", notes=_notes_on_moves),
        DiagnosisPolicy(
            default_commands=(NextCommand("To see who has not been told", "agents list", for_administrator=True),)
        ),
        queued_work=_queued_moves,
    ),
)
