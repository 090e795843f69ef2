"""Runs real kubectl against a test's own store."""

import asyncio
import functools
import subprocess
from concurrent.futures import ThreadPoolExecutor

import yaml

from hostward.install import programs
from tests.support.hub import environment
from tests.support.store import CACHE


@functools.cache
def _program():
    fetching = programs.fetch(CACHE, f"kubernetes-client=={programs.KUBERNETES_VERSION}")
    with ThreadPoolExecutor(1) as pool:  # the caller may be in an event loop
        return pool.submit(asyncio.run, fetching).result() / "bin/kubectl"


def run_against(kubeconfig, home, command, given, check=True):
    """Run a program that takes `--kubeconfig`, and return its output."""
    program, *words = command
    options = {"text": True, "capture_output": True, "env": environment(home), "timeout": 120}
    done = subprocess.run([program, "--kubeconfig", kubeconfig, *words], input=given, **options)
    assert not (check and done.returncode), done.stderr
    return done.stdout


def kubectl_for(kubeconfig, home):
    def kubectl(*words, given="", check=True):
        """Run kubectl. `given` is its standard input: text, or a list of objects."""
        text = given if isinstance(given, str) else yaml.safe_dump_all(given)
        return run_against(kubeconfig, home, [_program(), *words], text, check)

    return kubectl
