"""Watch three hosts enrol, join a cluster and come back clean."""

import os
import shutil
import subprocess
import sys
from typing import Annotated

import typer

from hostward.base.net import clean_host
from hostward.cli.main import new_app
from hostward.cli.options import Yes
from hostward.cli.paths import cache_dir
from hostward.cli.shared import lab_machine

app = new_app()


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Take everything down at the end, without waiting.")] = False,
    yes: Yes = False,
    advertise: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="Where no lab can run: the address at which real hosts reach the hub."),
    ] = None,
) -> None:
    """Watch three hosts enrol, join a cluster and come back clean."""
    from hostward.lab.demo import runner

    address = None if advertise is None else clean_host(advertise)
    stay = sys.stdin.isatty() and sys.stdout.isatty() and not once
    if reason := _why_no_lab(yes=yes):
        _fetch_for_hub()
        if stay and address is None:
            question = f"No lab can run: {reason}. Address of this machine at which a real host can reach the hub"
            address = clean_host(typer.prompt(question, default=runner.LOOPBACK))
        runner.run_hub_only(reason, address or runner.LOOPBACK, stay=stay)
        return
    lab_machine.prepare_machine(yes=True)
    lab_machine.become_root(announced=True)
    runner.run_with_lab(cache_dir(), lab_machine.invoker(), lab_machine.example_commands if stay else None)


def _why_no_lab(*, yes: bool) -> str | None:
    """Return why no lab can run here, or None. Ask the user before installing packages or using sudo."""
    from hostward.lab import prerequisites

    ask = sys.stdin.isatty() and not yes
    wanted = lab_machine.pending_root_setup()
    if os.geteuid() == 0:
        if reason := prerequisites.obstacle():
            return reason
        if wanted and ask and not typer.confirm(f"The demo will {wanted}. Go on?", default=True):
            return "the lab's packages were not installed"
        return None
    if not shutil.which("sudo"):
        return "lab hosts need root, and this machine has no sudo"
    also = f" It will first {wanted}." if wanted else ""
    print(f"Lab hosts need root, so the demo uses sudo.{also}", flush=True)
    if ask and not typer.confirm("Use sudo?", default=True):
        return "lab hosts need root, and sudo was declined"
    quiet = [] if sys.stdin.isatty() else ["--non-interactive"]
    if subprocess.run(["sudo", *quiet, "true"]).returncode:
        return "lab hosts need root, and sudo did not give it"
    checked = subprocess.run(lab_machine.with_sudo(["lab", "obstacle"]), stdout=subprocess.PIPE, text=True)
    return "Hostward could not be run with sudo" if checked.returncode else checked.stdout.strip() or None


def _fetch_for_hub() -> None:
    """Download the store's programs before the hub starts, so that the user sees the progress."""
    import asyncio

    from hostward.install import programs

    asyncio.run(programs.control_plane(cache_dir()))
