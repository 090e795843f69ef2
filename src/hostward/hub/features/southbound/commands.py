"""Turns root's scripts into commands for the agent's `bash -o pipefail -c`, whose user may run little but `sudo sh`."""

import base64
import gzip
import shlex

from hostward.base.errors import InputError

ARGUMENT_LIMIT = 128 * 1024
"""Linux's limit on one argument, with its closing NUL."""

# The script comes on standard input, so it is in neither sudo's log nor a file. None of it runs unless all of it has
# passed gzip's checksum.
_LOADER = 'hostward_script=$(base64 -d | gzip -d) && eval "$hostward_script" </dev/null'


def as_root(script: str) -> str:
    """Make a command that runs a script as root.

    bash sees only base64, and runs only a builtin and sudo, because the agent's AppArmor profile allows it little else.
    """
    packed = base64.b64encode(gzip.compress(script.encode(errors="surrogateescape"), mtime=0)).decode()
    command = f"printf %s '{packed}' | sudo sh -c {shlex.quote(_LOADER)}"
    if len(command) >= ARGUMENT_LIMIT:
        raise InputError(
            f"Compressed, its command is {len(command):,} bytes, and Intel's agent runs a command as one argument, "
            f"whose limit is {ARGUMENT_LIMIT // 1024} KiB. Have the bootstrap data download its large files."
        )
    return command


def failing(why: str) -> str:
    """Make a command that puts a reason in the agent's log, and fails."""
    line = f"hostward: {why}".replace("\0", "")
    return f"printf '%s\\n' {shlex.quote(line)} >&2; exit 1"
