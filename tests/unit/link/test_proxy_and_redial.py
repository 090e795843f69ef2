"""Tests the choice of a proxy for the agent's link, and the backoff between dials."""

import base64
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.errors import InputError
from hostward.link.connection import LinkDown, Refused
from hostward.link.proxy import authorization_for, channel_options, proxy_for
from hostward.link.redial import Attempts, delay_after
from hostward.wire import link_pb2 as pb


@pytest.mark.parametrize(
    ("host", "environ", "proxy"),
    [
        ("hub.corp", {}, None),
        ("hub.corp", {"http_proxy": "http://p:1"}, None),
        ("hub.corp", {"HTTPS_PROXY": "p:3128"}, "http://p:3128"),
        ("hub.corp", {"https_proxy": "http://u:pw@a:1/", "HTTPS_PROXY": "http://b:2"}, "http://u:pw@a:1"),
        ("hub.corp", {"all_proxy": "p"}, "http://p:1080"),
        ("hub.corp", {"https_proxy": "p:1", "NO_PROXY": "x, .CORP"}, None),
        ("hub.notcorp", {"https_proxy": "p:1", "no_proxy": "corp"}, "http://p:1"),
        ("10.1.2.3", {"https_proxy": "p:1", "no_proxy": "10.0.0.0/8"}, None),
        ("10.1.2.3", {"https_proxy": "p:1", "no_proxy": "10.1.2.30,::1"}, "http://p:1"),
        ("fd00::1", {"https_proxy": "p:1", "no_proxy": "*"}, None),
    ],
)
def test_the_proxy_is_the_one_that_curl_would_take(host, environ, proxy):
    assert proxy_for(host, environ) == proxy


def test_a_proxy_that_cannot_be_used_is_refused_and_not_bypassed():
    with pytest.raises(InputError, match="not socks5://") as refused:
        proxy_for("hub", {"https_proxy": "socks5://user:hush@p:1"})
    assert "hush" not in str(refused.value)


@pytest.mark.parametrize("password", ["hush/up", "12/hush", "12#hush", "12?hush", "hush up", "[hush"])
def test_a_password_that_breaks_the_url_is_refused_and_not_shown(password):
    with pytest.raises(InputError, match="HTTPS_PROXY is not a valid URL") as refused:
        proxy_for("hub", {"HTTPS_PROXY": f"http://dana:{password}@p:1"})
    assert "hush" not in str(refused.value)


@given(st.text(max_size=20))
def test_any_percent_encoded_password_reaches_the_proxy_as_it_is_and_is_not_in_grpcs_url(password):
    proxy = proxy_for("hub", {"https_proxy": f"http://dana:{quote(password, safe='')}@p:1"})
    assert base64.b64decode(authorization_for(proxy).removeprefix("Basic ")).decode() == f"dana:{password}"
    assert dict(channel_options(proxy))["grpc.http_proxy"] == "http://p:1"


def test_agents_do_not_redial_in_step_and_never_wait_long_for_a_hub_that_is_away():
    delays = [delay_after(LinkDown("away"), 1000) for _ in range(500)]
    assert max(delays) <= 30
    assert max(delays) - min(delays) > 15


def test_a_refused_copy_waits_longer_than_its_original_ever_does():
    assert min(delay_after(Refused(pb.Refusal(reason="CLONE")), 1) for _ in range(500)) > 30
    assert delay_after(Refused(pb.Refusal(reason="BUSY")), 1) <= 1


@pytest.mark.parametrize("to_connect", [0, 10.1, 60])
def test_failures_add_up_until_a_connection_has_lasted_however_slowly_attempts_go(monkeypatch, to_connect):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("hostward.link.redial.time", clock)
    attempts, counts = Attempts(), []
    for lasted in (None, 9, None, 11, None):
        clock.now += to_connect
        if lasted is not None:
            attempts.admitted()
            clock.now += lasted
        clock.now += attempts.failed(LinkDown("away"))
        counts.append(attempts.failures)
    assert counts == [1, 2, 3, 1, 2]
