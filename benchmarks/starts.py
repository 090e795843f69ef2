"""Measures how quickly the CLI and a warm hub start."""

import asyncio
import contextlib
import os
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from benchmarks.measuring import Result, medians, timed
from hostward.cli.paths import cache_dir
from hostward.install.programs import control_plane
from tests.support.hub import free_port

HOSTWARD = Path(sys.executable).with_name("hostward")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def help_text():
    def run(*command):
        return timed(lambda: subprocess.run(command, check=True, **QUIET))

    figure, baseline = medians(11, lambda: run(HOSTWARD, "--help"), lambda: run(sys.executable, "-c", "pass"))
    return [Result("hostward --help", figure, baseline, 0.4, "s", "0.4 s")]


def warm_hub():
    programs = asyncio.run(control_plane(cache_dir()))
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        folder = Path(scratch)
        figure, baseline = medians(5, lambda: _hub(folder), lambda: _bare_api_server(folder, programs))
    return [Result("warm hub to ready", figure, baseline, 2 * baseline, "s", "2 x baseline")]


def _hub(folder):
    link, web, health = (free_port() for _ in range(3))
    ports = [f"--link-port={link}", f"--web-port={web}", f"--health-port={health}"]
    command = [HOSTWARD, "hub", f"--data-dir={folder}/hub", *ports]
    return _seconds_to_ready([command], f"http://127.0.0.1:{health}/readyz", folder, None)


def _bare_api_server(folder, programs):
    """Time the store's programs alone, on warm data of their own, with the hub's keys and its quick etcd election."""
    client, peer, port = (free_port() for _ in range(3))
    pki = folder / "hub/pki"
    etcd = [
        *(programs / "etcd", f"--data-dir={folder}/bare", "--heartbeat-interval=20", "--election-timeout=100"),
        *(f"--listen-client-urls=http://127.0.0.1:{client}", f"--advertise-client-urls=http://127.0.0.1:{client}"),
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ]
    server = [
        *(programs / "kube-apiserver", f"--etcd-servers=http://127.0.0.1:{client}", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *(f"--tls-cert-file={pki}/server.pem", f"--tls-private-key-file={pki}/server.pem"),
        *(f"--service-account-{use}-file={pki}/service-accounts.key" for use in ("key", "signing-key")),
        *("--service-account-issuer=https://bare.invalid", "--service-cluster-ip-range=10.96.0.0/24"),
        *("--authorization-mode=RBAC", "--shutdown-watch-termination-grace-period=1s"),
    ]
    trust = ssl.create_default_context(cafile=pki / "ca.crt")
    return _seconds_to_ready([etcd, server], f"https://127.0.0.1:{port}/readyz", folder, trust)


def _seconds_to_ready(commands, url, folder, trust):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
    environ = {**os.environ, "XDG_STATE_HOME": str(folder)}
    with contextlib.ExitStack() as stack:
        began = time.perf_counter()
        processes = [stack.enter_context(_running(command, environ)) for command in commands]
        while time.perf_counter() - began < 120 and all(process.poll() is None for process in processes):
            with contextlib.suppress(OSError), opener.open(url, timeout=5):
                return time.perf_counter() - began
            time.sleep(0.025)
    raise RuntimeError(f"{commands[-1][0]} did not become ready")


@contextlib.contextmanager
def _running(command, environ):
    with subprocess.Popen(command, env=environ, **QUIET) as process:
        try:
            yield process
        finally:
            process.terminate()
