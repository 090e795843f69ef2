"""`hostward hub install`, on a lab host. That has no internet, so its hub lives on what `hostward fetch` brought."""

import asyncio
import json
import os
import re
import sysconfig
import tarfile
from importlib import metadata
from importlib.util import cache_from_source

import pytest

from hostward.install.downloads.download_cache import this_architecture
from hostward.lab import hostward_image
from tests.support.hub import hostward

PYTHON = "/opt/hub/python/bin/python3"
ODD = "/srv/hub data %h $HOME"
UNIT = "/etc/systemd/system/hostward-hub.service"


@pytest.fixture
def host(lab, tmp_path):
    """A spare host, with the running Python and Hostward in /opt/hub, and a fetched folder in /opt/site."""
    fetched = asyncio.run(hostward(tmp_path, "fetch", tmp_path / "site", "--arch", this_architecture()))
    assert fetched.code == 0, fetched.err
    libraries = [re.split(r"[^\w.-]", line)[0] for line in metadata.requires("hostward") if "extra" not in line]
    with tarfile.open(tmp_path / "all.tar", "w", dereference=True) as archive:
        archive.add(tmp_path / "site", "site")
        for name, path in hostward_image.python_files(set(libraries) - {"py-rattler"}).items():
            archive.add(path, f"hub/{name}")
            # The service's user cannot write byte code, and would compile everything at each start.
            if name.endswith(".py") and os.path.exists(compiled := cache_from_source(path)):
                archive.add(compiled, cache_from_source(f"hub/{name}"))
    spare = lab.add_host()
    with (tmp_path / "all.tar").open("rb") as file:
        spare._host.run(["tar", "-xC", "/opt", "--no-same-owner"], stdin=file, check=True, timeout=300)
    spare.write(f"/opt/hub/python/lib/python{sysconfig.get_python_version()}/site-packages/a.pth", "/opt/hub/packages")
    spare.write("/usr/local/bin/hw", f'#!/bin/sh\nexec {PYTHON} -m hostward "$@"\n', 0o755)
    spare.sh("""for each in /opt/hub/lib/*; do ldconfig -p | grep -qF "${each##*/}" || cp "$each" /usr/local/lib; done
        ldconfig""")
    if spare.run(PYTHON, "-c", "import ssl, ctypes", check=False).returncode:
        pytest.skip("this machine's Python needs a newer C library than lab hosts have")
    return spare


@pytest.mark.slow
def test_a_hub_is_installed_found_changed_and_removed(host):
    def install(*flags, check=True):
        return host.run("hw", "hub", "install", "--offline", "/opt/site", *flags, check=check, timeout=300)

    def tokens():
        return len(json.loads(host.run("hw", "token", "list", "-o", "json").stdout))

    assert "not a hub's" in install("--data-dir", "/etc", check=False).stderr
    assert f"Hosts reach it at {host.address}:7443" in install("--advertise", host.address, "--data-dir", ODD).stdout
    assert set(host.sh("ps -o user:20= -C etcd,kube-apiserver").split()) == {"hostward-hub"}
    assert host.sh("systemctl is-enabled hostward-hub") == "enabled"
    refused = host.run(
        "runuser", "-u", "nobody", "--", "env", "HOME=/", "/usr/local/bin/hw", "host", "list", check=False
    )
    assert "use sudo" in refused.stderr

    host.paste(json.loads(host.run("hw", "token", "create", "-o", "json").stdout)["command"])
    assert host.name in host.run("hw", "host", "list").stdout

    unit = host.read(UNIT)
    failed = install("--health-port", "22", check=False)  # sshd has it
    assert (failed.returncode, "Cannot listen on 127.0.0.1:22" in failed.stderr) == (1, True), failed.stderr
    assert host.read(UNIT) == unit
    host.sh("systemctl start hostward-hub")
    assert tokens() == 1

    assert "stays" in host.run("hw", "hub", "uninstall").stdout
    assert (host.exists(UNIT), host.sh("pgrep -u hostward-hub || true")) == (False, "")
    assert "No hub is installed" in host.run("hw", "hub", "uninstall").stdout
    files = f"find '{ODD}' -type f -printf '%p %u %s %T@\\n' | sort"
    before, programs = host.sh(files), f"/opt/site/bin/{this_architecture()}"
    said = host.run("hw", "backup", "/root/backup", "--data-dir", ODD, "--bin-dir", programs, "-o", "json", timeout=300)
    assert (json.loads(said.stdout)["objects"]["Host"], host.sh(files)) == (1, before)
    assert f"{host.address}:7443" in install("--data-dir", ODD).stdout
    assert tokens() == 1
    host.run("hw", "hub", "uninstall", "--delete-data", "--yes")
    assert not any(map(host.exists, (ODD, UNIT, "/etc/hostward-hub", "/var/cache/hostward-hub")))
    assert host.run("id", "hostward-hub", check=False).returncode
