"""What the hub's log leaves out."""

import logging

import pytest

from hostward.cli.commands.hub.log import is_worth_logging

CLOSED = RuntimeError("unable to perform operation on <TCPTransport closed=True>; the handler is closed")


@pytest.mark.parametrize(
    ("message", "error", "is_logged"),
    [
        ("Fatal error on SSL protocol\nprotocol: ...", CLOSED, False),
        ("Fatal error on SSL protocol\nprotocol: ...", RuntimeError("another cause"), True),
        ("Task exception was never retrieved", CLOSED, True),
    ],
)
def test_only_the_close_of_a_tls_connection_is_left_out(message, error, is_logged):
    record = logging.makeLogRecord({"msg": message, "exc_info": (type(error), error, None)})
    assert is_worth_logging(record) == is_logged
