"""Tests the encoding and parsing of join tokens."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.agent.enrolment import read_token
from hostward.agent.state import StateDir, write_json
from hostward.base.certs import new_authority
from hostward.base.errors import InputError
from hostward.wire.token import HubAddress, Token, parse_token

CA = new_authority("hostward").certificate.decode()
TOKEN = Token(HubAddress("hub.example.com", 7443, 7444, CA), "name", "hush-hush")
TEXT = TOKEN.encode()


@given(st.ip_addresses().map(str), st.integers(1, 65535), st.text(), st.text())
def test_a_token_reads_back_as_it_was_made(host, port, name, secret):
    token = Token(HubAddress(host, port, port, CA), name, secret)
    assert parse_token(token.encode()) == token


@pytest.mark.parametrize(
    "saved",
    [
        f"{TEXT}\r\n".encode(),
        f"\n\n  {TEXT}  \n\n".encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f'"{TEXT}"'.encode(),
        "\r\n".join(textwrap.wrap(TEXT, 72)).encode(),
    ],
)
def test_a_token_file_is_read_however_it_was_saved(tmp_path, saved):
    (tmp_path / "token").write_bytes(saved)
    assert read_token(tmp_path / "token", StateDir(tmp_path)) == TOKEN


@given(st.integers(0, len(TEXT.rstrip("=")) - 1))
def test_a_token_that_is_cut_short_is_refused_without_being_quoted(length):
    with pytest.raises(InputError, match="join token") as refused:
        parse_token(TEXT[:length])
    assert TEXT[4:20] not in str(refused.value)


@given(st.text())
def test_other_text_is_refused(text):
    with pytest.raises(InputError):
        parse_token(f"hw1.{text}")


def test_a_newer_format_is_named():
    with pytest.raises(InputError, match="format hw2"):
        parse_token(TEXT.replace("hw1", "hw2", 1))


def test_an_enrolled_host_refuses_the_token_of_another_hub(tmp_path):
    state = StateDir(tmp_path)
    write_json(state.hub_file, HubAddress("old.example.com", 1, 2, new_authority("other").certificate.decode()))
    (tmp_path / "given").write_text(TEXT)
    with pytest.raises(InputError, match=r"another hub, at old\.example\.com:1"):
        read_token(tmp_path / "given", state)
