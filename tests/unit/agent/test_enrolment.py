import pytest

from hostward.agent.enrolment import Enrolment
from hostward.agent.state import write_json
from hostward.base.certs import new_authority
from hostward.base.errors import InputError
from hostward.wire.token import HubAddress, Token

CA = new_authority("hostward").certificate.decode()
OLD, NEW = (HubAddress(host, 1, 2, CA) for host in ("old.example.com", "new.example.com"))


def test_a_new_address_is_tried_in_turn_with_the_old_until_one_admits_the_host(bench):
    write_json(bench.state.hub_file, OLD)
    bench.state.token.write_text(Token(NEW, "name", "secret").encode())
    joining = Enrolment(bench.state, "")
    assert [joining.next_attempt()[0] for _ in range(3)] == [NEW, OLD, NEW]
    joining.admitted(NEW)
    assert (joining.next_attempt(), bench.state.token.exists()) == ((NEW, None), False)


def test_a_host_with_neither_hub_nor_token_is_told_how_to_enrol(bench):
    with pytest.raises(InputError, match="hostward token create"):
        Enrolment(bench.state, "").next_attempt()
