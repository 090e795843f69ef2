"""Makes real `ssh` logins to a lab host's own sshd, from that host."""

import json
import secrets

from tests.support.hub import with_defaults
from tests.support.ssh_keys import Key

SYSTEM = ("-n", "hostward-system")
KEYS = "/etc/ssh/hostward-keys"


class SshAccess:
    """Manages the users of one lab host, and tries their logins."""

    def __init__(self, lab, host):
        self.lab, self.host = lab, host
        self.selector = f"hostward.dev/name={host.name}"
        self._paths = {}

    def new_key(self, comment="dana@laptop", private=None):
        key = Key(comment, private)
        self._paths[key] = f"/var/tmp/key-{secrets.token_hex(4)}"
        self.host.write(self._paths[key], key.private(), 0o600)
        return key

    def options(self, key):
        quiet = ("BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR")
        return ["-i", self._paths[key], *(f"-o{option}" for option in (*quiet, "KexAlgorithms=curve25519-sha256"))]

    def command(self, key, login, script):
        return ["ssh", *self.options(key), f"{login}@{self.host.address}", script]

    def run(self, key, login, script):
        return self.host.run(*self.command(key, login, script)).stdout.strip()

    def opens(self, key, login, *, while_revoking=False):
        """Return whether a key can log in. The login must also run its command, unless `while_revoking`."""
        _, *words = self.command(key, login, "true")
        done = self.host.run("ssh", "-oLogLevel=VERBOSE", *words, check=False)
        if done.returncode and ("Permission denied" in done.stderr or "expired" in done.stderr):
            return False
        assert done.returncode == 0 or (while_revoking and "Authenticated to" in done.stderr), done.stderr
        return True

    def user(self, *words, **options):
        return self.lab.hostward("user", *words, *SYSTEM, **options)

    def add(self, name, key, *flags, **options):
        return self.user("add", name, "--key", key.line, *with_defaults(flags, {"-l": self.selector}), **options)

    def audit(self):
        """Return the audit's rows by login. For an account that is about to change, the row shows its present state."""
        rows = json.loads(self.user("audit", "--host", self.host.name, "-o", "json").stdout)
        return {row["login"]: row for row in reversed(rows)}

    def access(self):
        return self.lab.hub_get("hosts", self.host.name)["status"].get("access", {})
