"""The program that a check's task runs on a host. It sends test traffic from the network namespace of a pod.

The hub sends this file's text with each task, so that it works with an agent of any age. It must therefore import only
the standard library. It uses plain sockets, which no proxy variable affects.

Nothing has to listen in the pod at the other end, because that pod's kernel answers: a ping with an echo, and a
connection to a closed port with a reset. So the hosts need no coordination, and the other host needs no agent.
"""

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import queue
import re
import select
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

FORMAT = 1
CLOSED_PORT = 9
DENIED_PORT = 10
"""The TCP port that the check's own policy denies to its pods."""
SECONDS_TO_FAIL = 5.0
"""How long a test goes on trying."""
_SECONDS_TO_CONFIRM = 1.25
"""The same for a test whose failure is expected, or only explains another."""
_INTERVAL = 0.25
_SECONDS_FOR_OWN_HOST = 0.2
"""The kernel of the pod's own host answers within the call that sends the packet."""

OK = "ok"
SILENT = "silent"
REFUSED = "refused"
UNREACHABLE = "unreachable"
PING_ONLY = "ping-only"
TCP_ONLY = "tcp-only"
SMALL_ONLY = "small-only"
NO_SERVER = "no-server"
WRONG_ANSWER = "wrong-answer"
NOT_DENIED = "not-denied"

_CLONE_NEWNET, _SIOCGIFMTU, _TCP_RESET = 0x40000000, 0x8921, 0x04
_RUNTIMES = ("containerd", "crio", "cri-dockerd")
_NAMESPACES = ("pid", "user")
_SANDBOX_IMAGE = re.compile(
    r"""^\s*(?:sandbox_image|sandbox|(?:# )?pause_image)\s*=\s*["']([^"'\s]+)["']""", re.MULTILINE
)


class CannotProbe(Exception):
    """The tests cannot be made on this host. That says nothing about the network."""


def main(text: str) -> None:
    """Answer the hub's request with one line of JSON."""
    request = json.loads(text)
    try:
        report = probe(request) if request else {"image": pause_image(Path("/proc"))}
    except (CannotProbe, OSError) as error:
        report = {"error": str(error)}
    print(json.dumps({"format": FORMAT, **report}))


def pause_image(proc: Path) -> str:
    """Ask the container runtime that runs here which image it starts every pod with."""
    for process in _processes(proc):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            if image := _image_of_runtime(process):
                return image
    raise CannotProbe("Its container runtime does not say which pause image it uses.")


def _image_of_runtime(process: Path) -> str:
    words = (process / "cmdline").read_bytes().decode(errors="replace").split("\0")
    program = words[0].strip().rpartition("/")[2]
    if program not in _RUNTIMES or not _is_of_the_host(process):
        return ""
    if program == "cri-dockerd":
        return _flag(words, "--pod-infra-container-image")
    config = _flag(words, "--config") or _flag(words, "-c")
    command = [program, *(["--config", config] if config else []), "config", *(["dump"] if program != "crio" else [])]
    # The program that runs is asked, since its defaults depend on its version.
    dump = subprocess.run(command, executable=process / "exe", capture_output=True, text=True, timeout=20, check=False)
    found = _SANDBOX_IMAGE.search(dump.stdout)
    return found[1] if found else ""


def _is_of_the_host(process: Path) -> bool:
    """Any pod or user can call a process `containerd`, and root must not run that one's program."""
    own = process.parent / "self"
    same_namespaces = all((process / "ns" / name).readlink() == (own / "ns" / name).readlink() for name in _NAMESPACES)
    is_roots = {process.stat().st_uid, (process / "exe").stat().st_uid} == {own.stat().st_uid}
    is_runtime = (process / "exe").readlink().name.removesuffix(" (deleted)") in (*_RUNTIMES, "k3s")
    return same_namespaces and is_roots and is_runtime and "kubepods" not in (process / "cgroup").read_text()


def _flag(words: list[str], name: str) -> str:
    for place, word in enumerate(words[:-1]):
        if word == name:
            return words[place + 1]
        if word.startswith(f"{name}="):
            return word.partition("=")[2]
    return ""


def _processes(proc: Path) -> Iterator[Path]:
    return (each for each in proc.iterdir() if each.name.isdecimal())


def probe(request: dict[str, Any]) -> dict[str, Any]:
    """Enter the pod's network namespace, and make all of the tests at the same time."""
    resolver = _enter_pod(request["podUID"], request["address"])
    mtu = _mtu()
    with ThreadPoolExecutor(8) as pool:  # its threads begin in this thread's namespace
        peers = {each["address"]: pool.submit(reach_pod, each["address"], mtu) for each in request.get("peers", ())}
        report: dict[str, Any] = {"mtu": mtu}
        policy = pool.submit(try_policy, request["gateway"]) if request.get("gateway") else None
        if api := request.get("apiService"):
            report |= _reach_services(pool, request, api, resolver)
        if policy:
            report["policy"] = policy.result()
        return report | {"peers": {address: answer.result() for address, answer in peers.items()}}


def _reach_services(pool: ThreadPoolExecutor, request: dict[str, Any], api: str, resolver: str) -> dict[str, str]:
    port = request["apiPort"]
    if not request.get("expectsProxy"):  # where nothing may route Services, do not spend long on finding that out
        answer = _until_ok(lambda wait: connect(api, port, wait), _SECONDS_TO_CONFIRM)
        if answer != OK:
            return {"api": answer}
    tests = {"api": pool.submit(_until_ok, lambda wait: connect(api, port, wait))}
    if service := request.get("service"):
        tests["service"] = pool.submit(_until_ok, lambda wait: reset_from(service, wait))
    server, domain = cluster_resolver(resolver)
    if request.get("dns") and not server:
        tests["dns"] = pool.submit(lambda: NO_SERVER)
    elif request.get("dns"):
        name = f"kubernetes.default.svc.{domain}"
        tests["dns"] = pool.submit(_until_ok, lambda wait: resolve((server, 53), name, api, wait))
    return {"dnsServer": server} | {name: answer.result() for name, answer in tests.items()}


def _enter_pod(uid: str, address: str) -> str:
    """Move this thread into the pod's network namespace, and give the text of the pod's resolv.conf.

    Every runtime puts a pod's processes in a cgroup that is named after the pod's UID.
    """
    spellings, entered, resolver = (uid, uid.replace("-", "_")), False, ""
    for process in _processes(Path("/proc")):
        with contextlib.suppress(OSError):  # it has ended, or it is a helper of the runtime's that lacks the address
            cgroup = (process / "cgroup").read_text()
            if not any(each in cgroup for each in spellings):
                continue
            with (process / "ns/net").open() as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                    raise CannotProbe(f"It cannot enter a pod's network: {os.strerror(ctypes.get_errno())}.")
            with socket.socket(_family(address), socket.SOCK_DGRAM) as test:
                entered = False
                test.bind((address, 0))
            entered = (process / "ns/net").readlink() != Path("/proc/1/ns/net").readlink()
            with (process / "root/etc/resolv.conf").open(errors="replace") as file:
                resolver = file.read(65536)
            if entered:
                break
    if not entered:
        raise CannotProbe("It runs no process in the pod's network. The runtime may keep pods in sandboxes of its own.")
    return resolver


def _mtu() -> int:
    """The largest packet that the pod sends. Runtimes name a pod's link eth0."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        answer = fcntl.ioctl(any_socket, _SIOCGIFMTU, struct.pack("16s24x", b"eth0"))
    return min(int(struct.unpack_from("i", answer, 16)[0]), 65000)


def cluster_resolver(text: str) -> tuple[str, str]:
    """The DNS server and the cluster's domain in a pod's resolv.conf. Both are empty if it has the host's settings."""
    lines = [line.split() for line in text.splitlines()]
    servers = [words[1] for words in lines if words[:1] == ["nameserver"] and words[1:]]
    searched = [name for words in lines if words[:1] == ["search"] for name in words[1:]]
    domains = [name.removeprefix("svc.").rstrip(".") for name in searched if name.startswith("svc.")]
    return (servers[0], domains[0]) if servers and domains else ("", "")


def reach_pod(address: str, mtu: int) -> str:
    """Try TCP and a full-sized packet. A small ping then tells a blocked path from one that loses only those."""
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(_until_ok, lambda wait: ping(address, mtu, wait))
        tcp = _until_ok(lambda wait: reset_from(address, wait))
    if tcp == large.result() == OK:
        return OK
    answers_pings = _until_ok(lambda wait: ping(address, 100, wait), _SECONDS_TO_CONFIRM) == OK
    if tcp != OK:
        return PING_ONLY if answers_pings and large.result() == OK else tcp
    if not answers_pings:
        return TCP_ONLY
    # The path may have come up only after the last large ping.
    return OK if _until_ok(lambda wait: ping(address, mtu, wait), _SECONDS_TO_CONFIRM) == OK else SMALL_ONLY


def try_policy(gateway: str) -> str:
    """Give OK if the gateway answers at an allowed port and not at the denied one. Silence alone proves nothing."""

    def is_silent(_: float) -> str:
        answer = _answer_of(lambda wait: connect(gateway, DENIED_PORT, wait), _SECONDS_FOR_OWN_HOST)
        return OK if answer == SILENT else NOT_DENIED

    allowed = _until_ok(lambda wait: reset_from(gateway, wait))
    return _until_ok(is_silent, _SECONDS_TO_CONFIRM) if allowed == OK else allowed


def _until_ok(attempt: Callable[[float], str], seconds: float = SECONDS_TO_FAIL) -> str:
    """Begin an attempt four times a second until one succeeds. If none does, give the latest answer.

    Attempts overlap, so a slow answer still counts and a path that has just come up is noticed at once. Each has a new
    socket, since a connection that began before a Service was routed stays unrouted.
    """
    answers: queue.SimpleQueue[str | CannotProbe] = queue.SimpleQueue()
    ends, latest = time.monotonic() + seconds, SILENT
    while (left := ends - time.monotonic()) > 0:
        threading.Thread(target=lambda wait: answers.put(_answer_of(attempt, wait)), args=(left,), daemon=True).start()
        next_attempt = min(time.monotonic() + _INTERVAL, ends)
        with contextlib.suppress(queue.Empty):
            while True:
                answer = answers.get(timeout=max(0, next_attempt - time.monotonic()))
                if isinstance(answer, CannotProbe):
                    raise answer
                if answer == OK:
                    return OK
                if answer != SILENT:
                    latest = answer
    return latest


def _answer_of(attempt: Callable[[float], str], wait: float) -> str | CannotProbe:
    try:
        return attempt(wait)
    except TimeoutError:
        return SILENT
    except OSError as error:
        if error.errno in (errno.EPERM, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT):
            return CannotProbe(f"It cannot send test packets: {error.strerror}.")
        return REFUSED if error.errno == errno.ECONNREFUSED else UNREACHABLE


def connect(address: str, port: int, wait: float) -> str:
    """Open a TCP connection, and raise OSError if that fails."""
    with socket.socket(_family(address)) as stream:
        stream.settimeout(wait)
        stream.connect((address, port))
    return OK


def reset_from(address: str, wait: float) -> str:
    """Connect to a closed port, and look for the reset.

    The error alone proves nothing: a firewall, or a Service with no endpoints, causes the same one by ICMP.
    """
    family = _family(address)
    with socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_TCP) as tap, socket.socket(family) as stream:
        stream.bind(("", 0))
        own_port = stream.getsockname()[1]
        stream.settimeout(wait)
        with contextlib.suppress(ConnectionRefusedError):
            stream.connect((address, CLOSED_PORT))
            return OK  # a service mesh listens on every port
        for segment in _received(tap, 0.05):
            if len(segment) > 13 and segment[2:4] == own_port.to_bytes(2, "big") and segment[13] & _TCP_RESET:
                return OK
    return REFUSED


def ping(address: str, size: int, wait: float) -> str:
    """Send an echo request that is `size` bytes long with its IP header. The answer is as long."""
    family = _family(address)
    if family == socket.AF_INET:
        protocol, request, reply, header = socket.IPPROTO_ICMP, 8, 0, 20
    else:
        protocol, request, reply, header = socket.IPPROTO_ICMPV6, 128, 129, 40
    body = os.urandom(size - header - 4)
    packet = bytes([request, 0]) + _checksum(bytes([request, 0, 0, 0]) + body) + body
    with socket.socket(family, socket.SOCK_RAW, protocol) as raw:
        raw.sendto(packet, (address, 0))
        echoed = any(each[0] == reply and each[4:] == body for each in _received(raw, wait))
    return OK if echoed else SILENT


def _checksum(data: bytes) -> bytes:
    total = int.from_bytes(data + b"\0" * (len(data) % 2), "big") % 0xFFFF
    return (0xFFFF - total).to_bytes(2, "big")


def _received(raw: socket.socket, wait: float) -> Iterator[bytes]:
    """The packets that a raw socket gets within that time, without their IP headers."""
    ends = time.monotonic() + wait
    while (left := ends - time.monotonic()) > 0 and select.select([raw], [], [], left)[0]:
        packet = raw.recv(65535)
        payload = packet[(packet[0] & 0x0F) * 4 :] if raw.family == socket.AF_INET else packet
        if payload:
            yield payload


def resolve(server: tuple[str, int], name: str, expected: str, wait: float) -> str:
    """Ask a DNS server for a name, whose address must be the expected one."""
    family = _family(expected)
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    question = labels + struct.pack("!BHH", 0, 1 if family == socket.AF_INET else 28, 1)
    query = os.urandom(2) + struct.pack("!5H", 0x0100, 1, 0, 0, 0) + question
    with socket.socket(_family(server[0]), socket.SOCK_DGRAM) as datagrams:
        datagrams.settimeout(wait)
        datagrams.connect(server)
        datagrams.send(query)
        answer = datagrams.recv(4096)
    address = socket.inet_pton(family, expected)
    has_address = len(address).to_bytes(2, "big") + address in answer[len(query) :]
    return OK if answer[:2] == query[:2] and has_address else WRONG_ANSWER


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


if __name__ == "__main__":
    main(sys.argv[1])
