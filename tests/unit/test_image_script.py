"""How `make image` chooses its builder and its base. The builders here are stand-ins that only note their calls."""

import os
import subprocess
import sys

import pytest

from tests.support.chart import ROOT

STAND_IN = """#!/bin/sh
call="${0##*/} $*"
echo "$call" >>"$CALLS"
case $call in $FAILING) exit 1 ;; esac
"""


@pytest.fixture
def build(tmp_path):
    def run(programs, *flags, failing="nothing"):
        """`failing` is a list of shell patterns for the calls that fail. The path has nothing but the stand-ins."""
        for name in programs.split():
            (tmp_path / name).write_text(STAND_IN.replace("$FAILING", failing))
            (tmp_path / name).chmod(0o755)
        (calls := tmp_path / "calls").touch()
        environ = {"PATH": str(tmp_path), "CALLS": str(calls), "PIP_INDEX_URL": "https://dana:hush@index.invalid/"}
        done = subprocess.run([sys.executable, ROOT / "scripts/image.py", *flags], env=environ, capture_output=True)
        return (done.stdout + done.stderr).decode(), calls.read_text()

    return run


def test_a_docker_client_with_no_engine_is_passed_over_and_the_index_is_lent_as_a_secret(build):
    said, calls = build("docker podman", "--image", "example.com/hw:1", failing="docker*")
    assert "Built example.com/hw:1 with podman, on docker.io/library/python:3.12-slim." in said
    assert "--secret id=pip,src=" in calls
    assert "hush" not in said + calls


def test_with_no_builder_each_cause_is_named(build):
    said, _ = build("docker", failing="*")
    assert "`docker info` fails, podman is not installed, buildah is not installed" in said


def test_with_no_registry_the_base_is_made_by_mmdebstrap(build):
    said, calls = build("podman mmdebstrap unshare", failing="*pull*|*inspect*")
    assert "with podman, on localhost/hostward-base:bookworm" in said
    assert ("unshare" if os.geteuid() == 0 else "mmdebstrap") in calls.splitlines()[3]


def test_a_base_that_the_user_named_is_never_replaced(build):
    said, calls = build("podman mmdebstrap unshare", "--base", "example.com/python", failing="*pull*|*inspect*")
    assert "Cannot pull example.com/python" in said
    assert "build" not in calls
