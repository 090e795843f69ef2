"""Brings one agent's settings up to date."""

from collections.abc import Sequence

from hostward.base.errors import HostwardError
from hostward.hub.gateway.protocols import SettingDeferred, SettingSource
from hostward.hub.gateway.session import R, Session
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import revision_of


async def deliver_settings(session: Session[R], sources: Sequence[SettingSource[R]]) -> list[HostwardError]:
    """Send each setting that the agent lacks, and give the failures. A failure holds up no other setting."""
    failures = []
    for source in sources:
        if source.name not in session.channels:
            session.channels[source.name] = source.open(session.subject)
        for step in (_deliver, _record):
            try:
                await step(session, source.name)
            except SettingDeferred:
                break
            except HostwardError as error:
                failures.append(error)
    return failures


def raise_first(failures: list[HostwardError]) -> None:
    """Raise the first failure, if there is one, and empty the list.

    The failures' frames refer to the list and to whole documents, and a hub seldom collects reference cycles.
    """
    try:
        if failures:
            raise failures[0]
    finally:
        failures.clear()


async def _deliver(session: Session[R], name: str) -> None:
    channel, subject = session.channels[name], session.subject
    if report := session.setting_reports.pop(name, None):
        channel.hear(report, latest=bool(report.revision) and report.revision == session.revisions.get(name))
    if (document := channel.document(subject)) is None:
        return
    setting = pb.Setting(name=name, revision=revision_of(document))
    if session.revisions.get(name) != setting.revision:
        await channel.before_sending(subject)
        setting.document = document
    if setting.HasField("document") or name not in session.answered:
        await session.send(pb.HubMessage(setting=setting))
        session.revisions[name] = setting.revision
        session.answered.add(name)


async def _record(session: Session[R], name: str) -> None:
    await session.channels[name].record(session.subject)
