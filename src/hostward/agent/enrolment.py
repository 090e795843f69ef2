"""Chooses which hub address to dial, and with which join token.

A token is deleted once the hub has admitted the key.
"""

import asyncio
import logging
from pathlib import Path

from hostward.agent.state import StateDir, write_json
from hostward.base.errors import InputError
from hostward.base.files import decode_text, read_input, write_atomic
from hostward.wire import link_pb2 as pb
from hostward.wire.token import HubAddress, Token, parse_token

log = logging.getLogger(__name__)


def read_token(path: Path, state: StateDir) -> Token:
    """Read a token file, and refuse one from another hub than this host's."""
    token = parse_token(decode_text(read_input(path, 64 * 1024), str(path)))
    known = state.hub()
    if known and known.ca_fingerprint != token.hub.ca_fingerprint:
        raise InputError(
            f"This host is enrolled with another hub, at {known.link}. To move it, first run: hostward agent uninstall"
        )
    return token


class Enrolment:
    """The host's join token and stored hub address."""

    def __init__(self, state: StateDir, wanted_name: str) -> None:
        self._state = state
        self._wanted_name = wanted_name
        self._tried: tuple[int, int] | None = None
        self._retries = 0

    def store_token(self, token_file: Path) -> None:
        """Copy the token from a file that the user named. An enrolled host may no longer have that file."""
        if token_file.exists() or not self._state.hub():
            write_atomic(self._state.token, read_token(token_file, self._state).encode())

    def next_attempt(self) -> tuple[HubAddress, pb.Enrolment | None]:
        """Return the address to dial next, and the token's fields if there is a token."""
        stamp = self._token_stamp()
        self._retries = self._retries + 1 if stamp == self._tried else 0
        self._tried = stamp
        known = self._state.hub()
        if self._tried:
            try:
                token = read_token(self._state.token, self._state)
            except InputError as error:
                if not known:
                    raise
                log.warning("Ignoring the token in %s: %s", self._state.token, error)
            else:
                # A token with a wrong address must not strand the host, so every other attempt goes to the stored
                # address.
                hub = known if known and self._retries % 2 else token.hub
                wanted = self._wanted_name
                return hub, pb.Enrolment(token_name=token.name, token_secret=token.secret, wanted_name=wanted)
        if not known:
            raise InputError("This host is not enrolled. Give --token-file, with a token from: hostward token create")
        return known, None

    def admitted(self, hub: HubAddress) -> None:
        """Store the address that admitted the host, and delete the token that was used."""
        if hub != self._state.hub():
            write_json(self._state.hub_file, hub)
            self._state.repair_hub_file()
        if self._token_stamp() == self._tried:
            self._state.token.unlink(missing_ok=True)

    async def wait_for_new_token(self) -> None:
        """Return when there is a token that has not been tried."""
        while self._token_stamp() in (None, self._tried):
            await asyncio.sleep(1)

    def _token_stamp(self) -> tuple[int, int] | None:
        try:
            found = self._state.token.stat()
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_mtime_ns
