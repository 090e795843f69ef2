"""`hostward restore from`."""

import asyncio
import logging
import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hostward.api.holds import HoldReason
from hostward.base.errors import InputError, PartialError
from hostward.base.text import counted, first_few
from hostward.cli import output, paths
from hostward.cli.options import DryRun, Format, Output
from hostward.cli.shared.backup_stores import BinDir, Context, opened, refuse_two_stores, summary
from hostward.hub.backup import file, restore
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.writer import Outcome
from hostward.hub.features import FEATURES
from hostward.hub.policies import Policies, load_policies
from hostward.install.store.folder import DataFolder
from hostward.kube.config import Access, load_kubeconfig

_ENDS = {
    HoldReason.UNHEARD.value: "until they connect, and are as the backup has them",
    HoldReason.UNCONFIRMED.value: "until their hosts confirm them, or you resume them",
}


def restore_from(
    path: Annotated[Path, Argument(metavar="FILE", help="What `hostward backup` wrote.")],
    data_dir: Annotated[
        Path | None, Option(help="Make an embedded store in this new folder. Default: ~/.local/share/hostward")
    ] = None,
    kubeconfig: Annotated[Path | None, Option(help="Restore into this cluster, where no hub has run.")] = None,
    context: Context = None,
    bin_dir: BinDir = None,
    revoke_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A host revoked or retired since the backup. Repeatable."),
    ] = None,
    hold_all: Annotated[bool, Option("--hold-all", help="Hold every host until you resume it.")] = False,
    none_revoked: Annotated[
        bool, Option("--none-revoked", help="You know that no host was revoked or retired since the backup.")
    ] = False,
    no_holds: Annotated[
        bool, Option("--no-holds", help="Hold nothing: the hub was stopped before the backup, and has not run since.")
    ] = False,
    dry_run: DryRun = False,
    yes: Annotated[bool, Option("--yes", "-y", hidden=True)] = False,  # it destroys nothing, so it never asks
    form: Output = Format.TEXT,
) -> None:
    """Put a backup into an empty store. The word `from` may be left out. If it is cut off, run it again."""
    refuse_two_stores(data_dir, bin_dir, kubeconfig, context)
    if context and not kubeconfig:
        raise InputError("--context needs --kubeconfig.")
    if hold_all and no_holds:
        raise InputError("Give only one of --hold-all and --no-holds.")
    if none_revoked and revoke_host:
        raise InputError("Give only one of --none-revoked and --revoke-host.")
    backup = file.read(path)
    if not (none_revoked or revoke_host or hold_all or no_holds or dry_run):
        raise InputError(
            f"A host that was revoked or retired after {backup.taken_at:%F %T %Z} would be trusted again. Name each "
            "with --revoke-host, or give --none-revoked; or, if you do not know, --hold-all."
        )
    terms = restore.RestoreOptions(
        stale=not no_holds, hold_every_host=hold_all, revoked=tuple(sorted({*(revoke_host or ())}))
    )
    policies = load_policies(FEATURES)
    outcome = Outcome(
        restore.plan(backup, policies.restore, terms)
    )  # bad flags are refused before any store is touched
    folder = DataFolder(data_dir or paths.default_data_dir())
    store: Path | Access = load_kubeconfig([kubeconfig], context, os.environ) if kubeconfig else folder.path

    async def put(target: Path | Access) -> Outcome:
        async with opened(target, bin_dir, may_be_empty=True) as client:
            return await restore.restore_backup(client, backup, policies.restore, terms, dry_run=dry_run)

    logging.disable(logging.WARNING)
    if dry_run and not kubeconfig and folder.is_outdated() and not folder.is_in_use():
        with folder.for_reading() as copy:  # a store on the folder itself would migrate it
            outcome = asyncio.run(put(copy))
    elif kubeconfig or not dry_run or not folder.is_empty():
        outcome = asyncio.run(put(store))
    start = _start_command(backup, folder.path, kubeconfig, context, bin_dir)
    nouns = {kind.KIND: kind.noun() for kind in policies.by_kind}
    holds = Counter((nouns[kind], h.reason) for (kind, _), (_, h) in outcome.rewriter.holds.items() if h.reason)
    notes = list(_notes(backup, policies, outcome, external=kubeconfig is not None))
    if form is not Format.TEXT:
        held = [{"kind": noun, "reason": reason, "count": count} for (noun, reason), count in sorted(holds.items())]
        facts = {"restored": not (dry_run or outcome.done_before), "takenAt": backup.taken_at}
        output.document(facts | {"objects": backup.counts(), "holds": held, "notes": notes, "next": start}, form)
        return _unless_whole(outcome)
    if outcome.done_before:
        output.say(f"This backup is in the store already, and nothing was changed. To start its hub: {start}")
        return _unless_whole(outcome)
    when = f"{backup.taken_at:%F %T %Z}, {output.age(backup.taken_at)} ago"
    output.say(f"{'Would restore' if dry_run else 'Restored'} {summary(backup)}, as of {when}.")
    if holds:
        output.say("Held, in case things have moved on. Once the hub runs, see: hostward restore held")
    for (noun, reason), count in sorted(holds.items()):
        ends = _ENDS.get(reason, "until you resume them")
        output.say(f"  {counted(count, noun):<16}{reason:<15}{ends}")
    output.say("\n".join([*notes, f"Next, with the old hub stopped for good: {start}"]))
    return _unless_whole(outcome)


def _unless_whole(outcome: Outcome) -> None:
    for words in outcome.refused:
        output.warn(words)
    if outcome.refused_count:
        refused = f"The store refused {counted(outcome.refused_count, 'object')}, and has the rest."
        raise PartialError(f"{refused} Make them by hand, or mend the cause and restore into an empty store.")


def _notes(backup: Backup, policies: Policies, outcome: Outcome, *, external: bool) -> Iterator[str]:
    if outcome.rewriter.facts.stale:
        yield (
            "The hub cannot know of a cluster agent or a role binding that was revoked after the backup: "
            "revoke those again. Join tokens have expired, and hosts that enrolled after it must enrol again."
        )
    if shared := outcome.shared_namespaces:
        yield f"The store has these namespaces already, and their teams get every Secret there: {', '.join(shared)}."
    if unreadable := [item for item in backup.items if item.salvaged]:
        yield f"These lose a value that cannot be read, and a user or token among them expires: {_some(unreadable)}."
    if outcome.kept:
        yield f"Left as the store had them, and not as in the backup: {_some(outcome.kept)}."
    if outcome.ownerless:
        yield f"Restored without an owner that the store lacks, such as Cluster API's: {_some(outcome.ownerless)}."
    for kind, policy in policies.by_kind.items():
        if policy.restore.notes:
            yield from policy.restore.notes(backup.all(kind))
    if external:
        yield "Unless the Helm chart is to bring the roles for people, apply deploy/roles.yaml."


def _some(items: list[Any]) -> str:
    return first_few(sorted(map(repr, items)), 3)


def _start_command(
    backup: Backup, data_dir: Path, kubeconfig: Path | None, context: str | None, bin_dir: Path | None
) -> str:
    """An embedded hub remembers its address, and one on a cluster must be told it."""
    flags: dict[str, object] = {"data-dir": data_dir, "bin-dir": bin_dir}
    if kubeconfig:
        address = backup.address
        flags = {"kubeconfig": kubeconfig, "context": context, "advertise": address.host}
        flags |= {"link-port": address.link_port, "web-port": address.web_port}
    words = (word for name, value in flags.items() if value for word in (f"--{name}", str(value)))
    return shlex.join(["hostward", "hub", *words])
