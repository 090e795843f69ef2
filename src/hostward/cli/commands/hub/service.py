"""Defines `hostward hub install` and `hostward hub uninstall`, which manage the hub's systemd service."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.base.clock import parse_duration
from hostward.cli.commands.hub import flags, southbound
from hostward.cli.commands.hub.log import LogFormat
from hostward.cli.options import DryRun, Timeout, Yes, confirm
from hostward.hub.runtime.addresses import LOOPBACK
from hostward.install.service import installer, unit


def install(
    data_dir: Annotated[
        Path | None, Option(help=f"The hub's folder. Default: the service's present one, or {unit.DATA_DIR}")
    ] = None,
    user: Annotated[
        str | None, Option(metavar="NAME", help=f"Run as this user. Default: the folder's owner, or a new {unit.NAME}")
    ] = None,
    advertise: flags.Advertise = None,
    bind: flags.Bind = None,
    link_port: flags.LinkPort = None,
    web_port: flags.WebPort = None,
    health_port: flags.HealthPort = None,
    bin_dir: flags.BinDir = None,
    offline: flags.Offline = None,
    release_mirror: flags.ReleaseMirror = None,
    southbound_port: southbound.Port = None,
    southbound_cert: southbound.CertificateFile = None,
    southbound_key: southbound.KeyFile = None,
    southbound_oidc_issuer: southbound.IssuerUrl = None,
    southbound_oidc_audience: southbound.Audience = None,
    southbound_oidc_ca: southbound.IssuerCa = None,
    southbound_grace: southbound.Grace = None,
    log_format: flags.Log = LogFormat.TEXT,
    dry_run: DryRun = False,
    no_wait: Annotated[bool, Option("--no-wait", help="Return before the hub is ready.")] = False,
    timeout: Timeout = "10m",
) -> None:
    """Run an embedded hub as a systemd service. Run it again to change its flags, or after upgrading Hostward."""
    from hostward.agent.service import environment_text
    from hostward.install import programs
    from hostward.install.offline.folder import OfflineFolder
    from hostward.install.store import etcd_versions

    wait = parse_duration(timeout).total_seconds()
    listen = flags.listen_options(advertise, bind, (link_port, web_port, health_port))
    flags.check_mirror(release_mirror)
    issuer = southbound.issuer(southbound_oidc_issuer, southbound_oidc_audience, southbound_oidc_ca)
    southbound.listener(southbound_port, southbound_cert, southbound_key, issuer, southbound_grace)
    if offline:
        OfflineFolder(offline).checked()
    if bin_dir:  # here, since by the time that the service refused it, the running hub would have been stopped
        etcd_versions.checked_version(bin_dir.absolute() / "etcd")
    store_mirror = programs.mirror_in(os.environ)

    data_dir = (data_dir or installer.installed_data_dir() or unit.DATA_DIR).resolve()
    paths = {"bin-dir": bin_dir, "offline": offline, "southbound-oidc-ca": southbound_oidc_ca}
    paths |= {"southbound-cert": southbound_cert, "southbound-key": southbound_key}
    needed_files = {name: path.absolute() for name, path in paths.items() if path}
    given: dict[str, object] = {"data-dir": data_dir, "advertise": listen.advertise, "bind": listen.bind}
    given |= {"link-port": link_port, "web-port": web_port, "health-port": health_port, **needed_files}
    given |= {"release-mirror": release_mirror, "log-format": log_format, "southbound-port": southbound_port}
    given |= {"southbound-oidc-issuer": southbound_oidc_issuer, "southbound-oidc-audience": southbound_oidc_audience}
    given |= {"southbound-grace": southbound_grace}
    command = [*installer.PROGRAM, "hub", *(f"--{name}={value}" for name, value in given.items() if value)]
    user = user or installer.user_for(data_dir)
    text = unit.unit_text(command, user, data_dir)
    if dry_run:
        print(f"# Would write {unit.UNIT_FILE}, and start it as the user {user}.\n{text}", end="")
    installer.require_machine()
    if dry_run:
        installer.check_install(user, data_dir, [*needed_files.values()])
        return
    if not no_wait:
        print(f"Starting {unit.UNIT}, as the user {user}, on {data_dir}.", flush=True)
    environment = environment_text(os.environ)
    if store_mirror:
        environment += f'{programs.MIRROR_VARIABLE}="{store_mirror}"\n'
    installer.install(text, user, data_dir, environment, [*needed_files.values()], None if no_wait else wait)
    status = f"{unit.UNIT} is starting." if no_wait else installer.status()
    print(status)
    if f" {LOOPBACK}:" in status:
        print("No other machine can reach that. To enrol real hosts, run this again with: --advertise ADDRESS")
    print(f"Its log: {installer.LOG}\nNext, as root: hostward token create")


def uninstall(
    delete_data: Annotated[
        bool, Option("--delete-data", help="Also delete its data and keys, its cache and its own user.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Stop the hub's service and remove it. Its data stays."""
    data_dir = installer.installed_data_dir() or unit.DATA_DIR
    if not (installer.installed_text() or (delete_data and (data_dir.exists() or unit.CACHE.exists()))):
        print("No hub is installed as a service.")
        return
    effect = f"Its data in {data_dir} stays."
    had_data = data_dir.exists()
    if delete_data and not had_data:  # an earlier uninstall has removed the link to a --data-dir
        effect = f"There is no {data_dir}. If its data and keys are in another folder, delete that yourself."
    elif delete_data:
        effect = f"Its data in {data_dir} goes too: with no backup, every host has to enrol again."
    installer.require_machine()
    if dry_run:
        print(f"Would remove {unit.UNIT}. {effect}")
        return
    confirm(f"Remove {unit.UNIT}? {effect}", yes)
    if delete_data:
        installer.purge(data_dir)
    else:
        installer.uninstall()
    outcome = f" and {data_dir}." if delete_data and had_data else f". {effect}"
    print(f"Removed {unit.UNIT}{outcome} Running clusters carry on.")
