"""Tests the agent's side of enrolment, and which hub address it dials."""

import pytest

from hostward.agent.enrolment import Enrolment
from hostward.agent.state import write_json
from hostward.base.certs import new_authority
from hostward.base.errors import InputError
from hostward.wire.token import HubAddress, Token

CA = new_authority("hostward").certificate.decode()
OLD, NEW = (HubAddress(host, 1, 2, CA) for host in ("old.example.com", "new.example.com"))


def test_a_new_address_alternates_with_the_old_until_one_admits_the_host(harness):
    write_json(harness.state.hub_file, OLD)
    harness.state.token.write_text(Token(NEW, "name", "secret").encode())
    enrolment = Enrolment(harness.state, "")
    assert [enrolment.next_attempt()[0] for _ in range(3)] == [NEW, OLD, NEW]
    enrolment.admitted(NEW)
    assert (enrolment.next_attempt(), harness.state.token.exists()) == ((NEW, None), False)


def test_a_host_with_neither_hub_nor_token_is_told_how_to_enrol(harness):
    with pytest.raises(InputError, match="hostward token create"):
        Enrolment(harness.state, "").next_attempt()
