"""The pasted line and the script that it fetches, on a throw-away root that systemd has not booted."""

import hashlib
import http.server
import io
import os
import shlex
import socket
import ssl
import subprocess
import tarfile
import threading

import msgspec
import pytest

from hostward.base import certs
from hostward.install.bundle import ARCHITECTURES, agent_bundle, install_script
from hostward.lab import rootfs
from hostward.wire.paste import paste_line
from hostward.wire.token import SERVER_NAME, HubAddress, Token
from tests.support.proxy import connect_proxy
from tests.support.store import CACHE

pytestmark = pytest.mark.usefixtures("can_run_hosts")

[NATIVE] = [name for name, machine in ARCHITECTURES.items() if machine == os.uname().machine]
ARCHIVE = f"/agent/{NATIVE}.tar.gz"
SECRET = "not-for-command-lines"
ENTER_THROW_AWAY_ROOT = """
set -e
mount -t tmpfs none "$2" && cd "$2" && mkdir upper work root
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" none root
mount -t proc none root/proc
mount -t tmpfs -o noexec none root/tmp
for name in null urandom; do rm -f root/dev/$name; touch root/dev/$name; mount --bind /dev/$name root/dev/$name; done
mkdir -p root/run/systemd/system
hostname localhost && echo 127.0.0.1 localhost >root/etc/hosts
exec chroot root env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin sh
"""
LEFT = 'echo "left: [$(find /tmp/* /opt/* /usr/local/bin/* -maxdepth 0 2>/dev/null | xargs)]"'
# Stands in for the agent where only the script is under test, and tells how it was called.
WITNESS = b"""#!/bin/sh
[ "$1" = --help ] && exit
echo "ran: $1 $2 $3 as $(id -un), name [$HOSTWARD_NAME], proxy [$HTTPS_PROXY], token $(cat "$4")"
echo "command lines with the token: $(grep -lFf "$4" /proc/[0-9]*/cmdline 2>/dev/null | wc -l)"
"""


def archive_of(launcher):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        entry = tarfile.TarInfo("bin/hostward")
        entry.size, entry.mode = len(launcher), 0o755
        archive.addfile(entry, io.BytesIO(launcher))
    return data.getvalue()


class Hub(http.server.ThreadingHTTPServer):
    def __init__(self, folder, host="127.0.0.1"):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), Downloads)
        authority = certs.new_authority("hub")
        pair = certs.issue(authority, "hub", certs.ALWAYS, hosts=[SERVER_NAME, host])
        (folder / "hub.pem").write_bytes(pair.certificate + pair.key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "hub.pem")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.token = Token(HubAddress(host, 1, self.server_port, authority.certificate.decode()), "test", SECRET)
        self.line = paste_line(self.token)
        self.asked, self.busy = [], set()
        self.files = {"/install.sh": install_script().encode()}
        self.offer(archive_of(WITNESS))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def offer(self, archive):
        self.files |= {ARCHIVE: archive, f"{ARCHIVE}.sha256": hashlib.sha256(archive).hexdigest().encode()}


class Downloads(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        busy = self.path in self.server.busy
        self.server.busy.discard(self.path)
        body = b"busy" if busy else self.server.files[self.path]
        self.send_response(503 if busy else 200)
        self.send_header("Retry-After", "1")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as hub:
        yield hub


@pytest.fixture
def host(tmp_path):
    rootfs.build(print)

    def run(*lines):
        spaces = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child"]
        (tmp_path / "host").mkdir(exist_ok=True)
        command = [*spaces, "sh", "-c", ENTER_THROW_AWAY_ROOT, "sh", rootfs.path(), tmp_path / "host"]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, input="\n".join([*lines, ""]), text=True, timeout=120, **output).stdout

    return run


def pasted(line, shell="sh"):
    return f"{shell} <<'END'\n{line}\necho \"exit code $?\"\nEND"


def assert_failed_cleanly(output, why, code=1):
    assert why in output
    assert f"exit code {code}\n" in output
    assert "left: []" in output


@pytest.mark.parametrize("shell", ["dash", "bash --norc -i"])
def test_the_line_unpacks_the_agent_and_hands_it_the_token(hub, host, shell):
    output = host(pasted(f"alias curl=false rm=false\n{hub.line}", shell), "readlink -f /usr/local/bin/hostward", LEFT)
    assert hub.line.count(hub.token.encode()) == 1
    assert f"ran: agent install --token-file as root, name [], proxy [], token {hub.token.encode()}" in output
    assert "command lines with the token: 0" in output
    assert "exit code 0" in output
    assert f"/opt/hostward/{hub.files[ARCHIVE + '.sha256'].decode()[:16]}/bin/hostward" in output
    assert "left: [/opt/hostward /usr/local/bin/hostward]" in output


def test_pasting_twice_downloads_once_and_spares_another_hostward_command(hub, host):
    output = host("echo mine >/usr/local/bin/hostward", pasted(hub.line), pasted(hub.line), "cat /usr/local/bin/*")
    assert output.count("exit code 0") == 2
    assert hub.asked.count(ARCHIVE) == 1
    assert output.endswith("mine\n")


def test_a_user_goes_through_sudo_and_keeps_their_proxy_and_name(hub, host):
    with connect_proxy("127.0.0.1", {hub.token.hub.web}) as (proxy, reached):
        url = proxy.replace("//", "//me:pa$s@")
        line = f"export HOSTWARD_NAME=rack4 HTTPS_PROXY={shlex.quote(url)}\n{hub.line}"
        sudoer = "useradd dana && echo 'dana ALL=NOPASSWD: ALL' >/etc/sudoers.d/dana"
        output = host(sudoer, pasted(line, "setpriv --reuid=dana --regid=dana --clear-groups sh"), LEFT)
    assert f"as root, name [rack4], proxy [{url}]" in output
    assert reached == [hub.token.hub.web] * 3
    assert "left: [/opt/hostward /usr/local/bin/hostward]" in output


def test_a_hub_on_ipv6_is_reached(tmp_path, host):
    try:
        hub = Hub(tmp_path, "::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with hub:
        assert "exit code 0" in host(pasted(hub.line))


def test_a_busy_hub_is_asked_again(hub, host):
    hub.busy = {ARCHIVE, f"{ARCHIVE}.sha256"}
    assert "exit code 0" in host(pasted(hub.line))
    assert hub.asked.count(ARCHIVE) == 2


def test_another_hub_is_refused_even_if_the_host_trusts_its_authority(hub, host):
    other = msgspec.structs.replace(hub.token.hub, ca=certs.new_authority("other").certificate.decode())
    trust = f"echo '{hub.token.hub.ca}' >/usr/local/share/ca-certificates/hub.crt; update-ca-certificates"
    control = f"curl -fsS -o /dev/null https://{other.web}/install.sh && echo trusted by the host"
    line = paste_line(Token(other, "test", SECRET))
    output = host(trust, control, "export HOME=/root; echo insecure >/root/.curlrc", pasted(line), LEFT)
    assert "trusted by the host" in output
    assert_failed_cleanly(output, "is not the hub that made this token")
    assert hub.asked == ["/install.sh"]


def test_a_hub_that_is_down_is_reported(hub, host):
    hub.__exit__()
    assert_failed_cleanly(host(pasted(hub.line), LEFT), "cannot be reached")


def test_a_damaged_token_is_reported(hub, host):
    line = hub.line.replace(hub.token.encode(), hub.token.encode()[:-40])
    assert_failed_cleanly(host(pasted(line), LEFT), "the token is damaged")


@pytest.mark.parametrize(
    ("checksum", "why"),
    [(b"0" * 64, "does not match its sha256"), (b"../" * 21 + b"x", "no valid checksum"), (b"", "no valid checksum")],
)
def test_a_bad_checksum_installs_nothing(hub, host, checksum, why):
    hub.files[f"{ARCHIVE}.sha256"] = checksum
    assert_failed_cleanly(host(pasted(hub.line), LEFT), why)


def test_an_agent_that_cannot_run_here_is_not_installed(hub, host):
    output = host("mount -t tmpfs -o noexec none /opt", pasted(hub.line), LEFT)
    assert_failed_cleanly(output, "does not run on this host")


def read_only(*folders):
    return "; ".join(f"mount --bind {folder} {folder}; mount -o remount,bind,ro {folder}" for folder in folders)


def test_with_a_read_only_usr_the_command_is_where_flatcar_has_its_own(hub, host):
    output = host(read_only("/usr"), pasted(hub.line), "readlink /opt/bin/hostward")
    assert output.endswith("the command is /opt/bin/hostward.\nexit code 0\n/opt/hostward/current/bin/hostward\n")


def test_each_read_only_folder_that_the_agent_needs_is_named_before_any_download(hub, host):
    output = host(read_only("/opt", "/etc/systemd/system"), pasted(hub.line), LEFT)
    assert_failed_cleanly(output, "read-only on this host: /opt, /etc/systemd/system. Nothing was installed.")
    assert hub.asked == ["/install.sh"]


def test_a_host_without_systemd_is_told_so(hub, host):
    assert_failed_cleanly(host("rmdir /run/systemd/system", pasted(hub.line), LEFT), "does not run systemd")


async def test_a_host_of_another_hub_keeps_the_agent_that_it_has(hub, host):
    hub.offer((await agent_bundle(CACHE, NATIVE)).path.read_bytes())
    other = msgspec.structs.replace(hub.token.hub, ca=certs.new_authority("other").certificate.decode())
    output = host(
        "mkdir -p /var/lib/hostward /opt/hostward/old && ln -s old /opt/hostward/current",
        f"printf %s {shlex.quote(msgspec.json.encode(other).decode())} >/var/lib/hostward/hub.json",
        pasted(hub.line),
        "echo $(ls -A /opt/hostward) $(readlink /opt/hostward/current) $(ls -A /var/lib/hostward)",
    )
    assert "hostward agent uninstall" in output
    assert output.endswith("exit code 2\ncurrent old old hub.json\n")
