"""Builds the agent's parts and runs them."""

from collections.abc import Mapping
from pathlib import Path

from hostward.agent.access.applier import AccessApplier
from hostward.agent.access.paths import LEDGER
from hostward.agent.api_proxy.applier import ApiProxyApplier
from hostward.agent.dhcp.applier import DhcpApplier
from hostward.agent.enrolment import Enrolment
from hostward.agent.examination import findings
from hostward.agent.examination.containers import RUNTIMES, ContainerWatcher
from hostward.agent.examination.volumes import VolumeNotes
from hostward.agent.host_info import HostInfoApplier
from hostward.agent.hub_move import MoveApplier
from hostward.agent.journal import Journal
from hostward.agent.outbox import Outbox
from hostward.agent.pod_network.applier import PodNetworkApplier
from hostward.agent.pod_network.enforcer_applier import EnforcerApplier
from hostward.agent.record import Record
from hostward.agent.runner import Runner
from hostward.agent.settings import SettingApplier, Settings
from hostward.agent.shell import Shell
from hostward.agent.state import StateDir
from hostward.agent.steps import StepExecutor
from hostward.agent.tunnel import Tunnel
from hostward.agent.uplink import Uplink
from hostward.base.files import locked
from hostward.base.supervise import stop_signal, until_first
from hostward.link.connection import Refused
from hostward.link.move import HubMove
from hostward.wire import link_pb2 as pb
from hostward.wire import protocol
from hostward.wire.examination import VOLUME_NOTES

_TOKEN_REFUSALS = (pb.Refusal.BAD_TOKEN, pb.Refusal.TOKEN_SPENT, pb.Refusal.TOKEN_EXPIRED)


async def run_agent(state: StateDir, token_file: Path | None, name: str, environ: Mapping[str, str]) -> None:
    """Run the agent until it gets a signal.

    If the hub refuses a token from `token_file`, the run ends. Without that flag, the agent waits for a better token.
    """
    state.prepare()
    with locked(state.lock, refusal=f"Another agent is running on {state.path}."):
        state.status_file.unlink(missing_ok=True)  # after a crash, it describes a connection that is gone
        state.repair_hub_file()
        enrolment = Enrolment(state, name)
        if token_file:
            enrolment.store_token(token_file)
        Enrolment(state, name).next_attempt()  # raises at once if there is no hub to dial

        shell, record, outbox = Shell(state.scratch, environ), Record(state.record), Outbox()
        await shell.end_leftover()
        access = AccessApplier(LEDGER)
        runner = Runner(Journal(state.tasks), StepExecutor(record, shell, access), outbox.task_report)
        appliers: dict[str, SettingApplier] = {
            protocol.HOST_SETTING: HostInfoApplier(state.host_file),
            protocol.ACCESS_SETTING: access,
        }
        appliers[protocol.DHCP_SETTING] = DhcpApplier()
        appliers[protocol.API_PROXY_SETTING] = ApiProxyApplier()
        appliers[protocol.NETWORK_POLICY_SETTING] = enforcer = EnforcerApplier()
        appliers[protocol.POD_NETWORK_SETTING] = PodNetworkApplier(enforcer)
        appliers[protocol.TUNNEL_SETTING] = tunnel = Tunnel()
        move = HubMove(environ)
        appliers[protocol.MOVE_SETTING] = MoveApplier(move, state)
        settings = Settings(state.settings, appliers, outbox.setting_report)
        await settings.apply_all()

        def gives_up(refused: Refused) -> bool:
            return token_file is not None and refused.reason in _TOKEN_REFUSALS

        uplink = Uplink(state, enrolment, environ, record, runner, settings, outbox, tunnel, move, gives_up)
        containers = ContainerWatcher(VolumeNotes(Path(VOLUME_NOTES)), RUNTIMES, lambda: bool(findings.node_keys()))
        try:
            await until_first(
                stop_signal(),
                runner.run(),
                settings.run(),
                containers.run(),
                uplink.run(),
            )
        finally:
            state.status_file.unlink(missing_ok=True)
