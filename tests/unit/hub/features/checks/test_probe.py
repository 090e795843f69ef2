"""The parts of the hosts' probe that need no pod. Its traffic is tested on lab hosts."""

import ast
import errno
import itertools
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.hub.features.checks import probe
from hostward.hub.features.checks.objects import NodeImages
from hostward.kube.codec import decode_object


def test_it_imports_only_the_standard_library_since_any_agent_must_run_it():
    nodes = list(ast.walk(ast.parse(Path(probe.__file__).read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("search kube-system.svc.k8s.corp svc.k8s.corp k8s.corp\nnameserver 10.96.0.10\n", ("10.96.0.10", "k8s.corp")),
        ("nameserver 192.0.2.53\nsearch corp.example\n", ("", "")),
        ("nameserver\nsearch svc.cluster.local\n", ("", "")),
    ],
)
def test_only_a_clusters_own_resolver_counts(text, expected):
    assert probe.cluster_resolver(text) == expected


@given(st.binary(max_size=200))
def test_a_packet_with_its_checksum_sums_to_all_ones(body):
    packet = b"\x08\0" + probe._checksum(b"\x08\0\0\0" + body) + body + b"\0" * (len(body) % 2)
    assert sum(int.from_bytes(packet[at : at + 2], "big") for at in range(0, len(packet), 2)) % 0xFFFF == 0


@pytest.mark.parametrize(("given_address", "answer"), [("10.96.0.1", probe.OK), ("10.96.0.2", probe.WRONG_ANSWER)])
def test_a_dns_answer_must_have_the_services_address(given_address, answer):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))

        def serve():
            query, client = server.recvfrom(512)
            record = b"\xc0\x0c\0\x01\0\x01\0\0\0\x1e\0\x04" + socket.inet_aton(given_address)
            server.sendto(query[:2] + b"\x85\x00\0\x01\0\x01" + query[8:] + record, client)

        threading.Thread(target=serve).start()
        assert probe.resolve(server.getsockname(), "kubernetes.default.svc.cluster.local", "10.96.0.1", 30) == answer


@pytest.mark.parametrize(
    "dump",
    [
        '    sandbox_image = "mirror.example/pause:3.9"\n    sandbox_mode = "podsandbox"',
        "      sandboxer = 'podsandbox'\n      sandbox = 'mirror.example/pause:3.9'",
        '# pause_image = "mirror.example/pause:3.9"\n# pause_image_auth_file = ""',
    ],
    ids=["containerd 1", "containerd 2", "CRI-O, which prints defaults as comments"],
)
def test_the_pause_image_is_found_in_each_runtimes_configuration(dump):
    assert probe._SANDBOX_IMAGE.search(dump)[1] == "mirror.example/pause:3.9"


def test_an_attempt_that_hangs_does_not_hold_up_the_next():
    attempts, never = itertools.count(), threading.Event()

    def attempt(wait):
        if next(attempts) == 0:
            never.wait(wait)
            return probe.SILENT
        return probe.OK

    assert probe._until_ok(attempt, seconds=60) == probe.OK
    never.set()


def test_a_refusal_is_not_hidden_by_the_silence_that_a_rate_limit_causes():
    errors = iter([OSError(errno.ECONNREFUSED, "refused")])

    def attempt(wait):
        raise next(errors, TimeoutError())

    assert probe._until_ok(attempt, seconds=2) == probe.REFUSED


def test_a_host_that_may_not_send_says_so():
    def attempt(wait):
        raise OSError(errno.EPERM, "Operation not permitted")

    with pytest.raises(probe.CannotProbe, match="not permitted"):
        probe._until_ok(attempt, seconds=60)


def test_a_process_that_only_calls_itself_containerd_is_not_run():
    with subprocess.Popen(["containerd", "600"], executable=shutil.which("sleep")) as impostor:
        try:
            assert not probe._is_of_the_host(Path(f"/proc/{impostor.pid}"))
        finally:
            impostor.kill()


@pytest.mark.parametrize(
    ("name", "is_pause"),
    [("registry.k8s.io/pause:3.10", True), ("docker.io/rancher/mirrored-pause:3.6", True), ("a.io/menopause:1", False)],
)
def test_a_pause_image_is_known_in_a_nodes_list(name, is_pause):
    text = f'{{"metadata": {{}}, "status": {{"images": [{{"names": null}}, {{"names": ["{name}"]}}]}}}}'
    assert decode_object(text.encode(), NodeImages).pause_image == (name if is_pause else "")
