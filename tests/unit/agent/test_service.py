"""Tests the checks on the agent's systemd service."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.agent.service import environment_text, unit_text
from hostward.base.errors import InputError


@pytest.mark.parametrize("name", ["a b", "a\nExecStartPre=/bin/true", "a\n", "%H", "$HOME", "--force", "a" * 64])
def test_a_name_that_systemd_would_read_as_more_than_a_name_is_refused(name):
    with pytest.raises(InputError, match="cannot be a host's name"):
        unit_text(name)


def test_only_proxy_variables_are_kept():
    environ = {"HTTPS_PROXY": "http://proxy:3128\r", "no_proxy": "a,\n b", "http_proxy": "", "SECRET": "x"}
    assert environment_text(environ) == 'no_proxy="a, b"\nHTTPS_PROXY="http://proxy:3128"\n'


@given(st.text("ab\\\"'$`#;%=(){}é", min_size=1))
def test_a_proxys_password_stays_text(password):
    # Between double quotes, systemd reads an EnvironmentFile by the shell's rules.
    script = environment_text({"https_proxy": password}) + 'printf %s "$https_proxy"'
    assert subprocess.check_output(["sh", "-c", script], text=True) == password
