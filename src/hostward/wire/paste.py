"""The one line that a user pastes on a host to install the agent."""

import shlex

from hostward.base.net import clean_host, host_port
from hostward.wire.token import Token


def paste_line(token: Token) -> str:
    """Return the install command for a token. It means the same in sh, bash and zsh.

    The shell's built-in `echo` hands over the token, which so stays off every command line. The rest runs in a shell
    of its own, out of reach of the user's aliases and options, and cannot end theirs.
    """
    # Cleaned, the host has no character that is special between double quotes.
    hub = host_port(clean_host(token.hub.host), token.hub.web_port)
    steps = [
        "set -e",
        f'h="https://{hub}"',
        "d=$(mktemp -d)",
        r'trap "rm -rf \"\$d\"" EXIT',
        'trap "exit 1" HUP INT TERM',
        'cd "$d"',
        "cat >token",
        "(echo -----BEGIN CERTIFICATE-----; cut -d. -f3 token | fold -w64; echo -----END CERTIFICATE-----) >ca.pem",
        # -q ignores a .curlrc that may say `insecure`. Without --capath, the system's authorities would count too.
        'curl -q -fsSg --cacert ca.pem --capath . -m 30 --retry 2 -o install.sh "$h/install.sh" || {'
        ' case $? in 51|60) e="is not the hub that made this token";;'
        ' 77) e="cannot be verified: the token is damaged";;'
        ' *) e="cannot be reached";; esac; echo "hostward: $h $e. Nothing was installed." >&2; exit 1; }',
        'sh install.sh "$h"',
    ]
    return f"echo {token.encode()} | sh -c {shlex.quote('; '.join(steps))}"
