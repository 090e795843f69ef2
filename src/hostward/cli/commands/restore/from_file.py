"""`hostward restore from` puts a backup into an empty store."""

import asyncio
import logging
import os
import shlex
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hostward.api.holds import HoldReason
from hostward.api.restores import RestoreOptions
from hostward.base.errors import InputError, PartialError
from hostward.base.text import counted, first_few
from hostward.cli import output, paths
from hostward.cli.options import DryRun, Format, Output
from hostward.cli.shared.backup_stores import BinDir, Context, describe_contents, open_store, refuse_two_stores
from hostward.hub.backup import file, restore
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.writer import Outcome
from hostward.hub.features import FEATURES
from hostward.hub.policies import Policies, load_policies
from hostward.install.store.folder import DataFolder
from hostward.kube.config import Access, load_kubeconfig

_WHEN_A_HOLD_ENDS = {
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
    if not (none_revoked or revoke_host or hold_all or no_holds):
        raise InputError(
            f"A host that was revoked or retired after {backup.taken_at:%F %T %Z} would be trusted again. Name each "
            "with --revoke-host, or give --none-revoked; or, if you do not know, --hold-all."
        )
    options = RestoreOptions(
        stale=not no_holds, hold_every_host=hold_all, revoked=tuple(sorted({*(revoke_host or ())}))
    )
    policies = load_policies(FEATURES)
    restore.plan(backup, policies.restore, options)  # refuses bad flags before any store is touched
    folder = DataFolder(data_dir or paths.default_data_dir())

    def run_on(store: Path | Access, *, dry_run: bool) -> Outcome:
        async def run() -> Outcome:
            async with open_store(store, bin_dir, may_be_empty=True) as client:
                return await restore.restore_backup(client, backup, policies.restore, options, dry_run=dry_run)

        return asyncio.run(run())

    logging.disable(logging.WARNING)
    if kubeconfig:
        outcome = run_on(load_kubeconfig([kubeconfig], context, os.environ), dry_run=dry_run)
    elif dry_run:
        outcome = _rehearse(folder, run_on)
    else:
        outcome = run_on(folder.path, dry_run=False)

    start = _start_command(backup, folder.path, kubeconfig, context, bin_dir)
    holds = _count_holds(outcome, policies)
    notes = list(_notes(backup, policies, outcome, external=kubeconfig is not None))
    if dry_run and kubeconfig:
        notes.append(
            "The cluster lacks Hostward's kinds until the real run, so only that run has it validate each object."
        )
    if form is not Format.TEXT:
        held = [{"kind": noun, "reason": reason, "count": count} for (noun, reason), count in holds]
        facts = {"restored": not (dry_run or outcome.done_before), "takenAt": backup.taken_at}
        output.document(facts | {"objects": backup.counts(), "holds": held, "notes": notes, "next": start}, form)
    elif outcome.done_before:
        output.say(f"This backup is in the store already, and nothing was changed. To start its hub: {start}")
    else:
        when = f"{backup.taken_at:%F %T %Z}, {output.age(backup.taken_at)} ago"
        output.say(f"{'Would restore' if dry_run else 'Restored'} {describe_contents(backup)}, as of {when}.")
        if holds:
            output.say("Held, in case things have moved on. Once the hub runs, see: hostward restore held")
        for (noun, reason), count in holds:
            output.say(
                f"  {counted(count, noun):<16}{reason:<15}{_WHEN_A_HOLD_ENDS.get(reason, 'until you resume them')}"
            )
        output.say("\n".join([*notes, f"Next, with the old hub stopped for good: {start}"]))
    _raise_if_any_refused(outcome, dry_run=dry_run)


def _rehearse(folder: DataFolder, run_on: Callable[..., Outcome]) -> Outcome:
    """Check an embedded store's folder without changing it, and then restore into a store that is thrown away."""
    checked = None
    if folder.is_empty():
        _check_writable(folder.path)
    elif folder.is_outdated() and not folder.is_in_use():
        with folder.for_reading() as copy:  # a store on the folder itself would migrate it
            checked = run_on(copy, dry_run=True)
    else:
        checked = run_on(folder.path, dry_run=True)
    if checked and checked.done_before:
        return checked
    with tempfile.TemporaryDirectory(prefix="hostward-dry-run-") as scratch:
        outcome = run_on(Path(scratch) / "store", dry_run=False)
    outcome.shared_namespaces = checked.shared_namespaces if checked else []
    return outcome


def _check_writable(path: Path) -> None:
    """Raise if a folder cannot be made at `path`, or written to."""
    nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot make a store in {path}: {nearest} is not a folder that you may write to.")


def _count_holds(outcome: Outcome, policies: Policies) -> list[tuple[tuple[str, str], int]]:
    """Count the holds by the kind's noun and the reason, in that order."""
    nouns = {kind.KIND: kind.noun() for kind in policies.by_kind}
    holds = outcome.rewriter.holds.items()
    return sorted(Counter((nouns[kind], hold.reason) for (kind, _), (_, hold) in holds if hold.reason).items())


def _raise_if_any_refused(outcome: Outcome, *, dry_run: bool) -> None:
    for refusal in outcome.refused:
        output.warn(refusal)
    if outcome.refused_count:
        objects = counted(outcome.refused_count, "object")
        refused = f"The store would refuse {objects}." if dry_run else f"The store refused {objects}, and has the rest."
        raise PartialError(f"{refused} Make them by hand, or mend the cause and restore into an empty store.")


def _notes(backup: Backup, policies: Policies, outcome: Outcome, *, external: bool) -> Iterator[str]:
    """Give what the operator must know or do after the restore."""
    if outcome.rewriter.facts.stale:
        yield (
            "The hub cannot know of a cluster agent or a role binding that was revoked after the backup: "
            "revoke those again. Join tokens have expired, and hosts that enrolled after it must enrol again."
        )
    if shared := outcome.shared_namespaces:
        yield f"The store has these namespaces already, and their teams get every Secret there: {', '.join(shared)}."
    if unreadable := [item for item in backup.items if item.salvaged]:
        yield f"These lose a value that cannot be read, and a user or token among them expires: {_names(unreadable)}."
    if outcome.kept:
        yield f"Left as the store had them, and not as in the backup: {_names(outcome.kept)}."
    if outcome.ownerless:
        yield f"Restored without an owner that the store lacks, such as Cluster API's: {_names(outcome.ownerless)}."
    for kind, policy in policies.by_kind.items():
        if policy.restore.notes:
            yield from policy.restore.notes(backup.all(kind))
    if external:
        yield "Unless the Helm chart is to bring the roles for people, apply deploy/roles.yaml."


def _names(items: list[Any]) -> str:
    return first_few(sorted(map(repr, items)), 3)


def _start_command(
    backup: Backup, data_dir: Path, kubeconfig: Path | None, context: str | None, bin_dir: Path | None
) -> str:
    """Give the command that starts the restored hub. A hub on a cluster must be told its address again."""
    flags: dict[str, object] = {"data-dir": data_dir, "bin-dir": bin_dir}
    if kubeconfig:
        address = backup.address
        flags = {"kubeconfig": kubeconfig, "context": context, "advertise": address.host}
        flags |= {"link-port": address.link_port, "web-port": address.web_port}
    words = (word for name, value in flags.items() if value for word in (f"--{name}", str(value)))
    return shlex.join(["hostward", "hub", *words])
