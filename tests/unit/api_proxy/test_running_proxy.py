"""The real API proxy, as a process, in front of TLS servers on loopback that stand in for API servers."""

import contextlib
import http.client
import http.server
import random
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hostward.base import certs
from hostward.kube.tls import load_key_pair, tls_context
from tests.support.hub import free_port
from tests.support.waiting import eventually

AUTHORITY = certs.new_authority("cluster")


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.server.is_running.wait()
        is_check = self.path == "/readyz"
        self.server.checks += is_check
        body = b"ok" if is_check else self.server.name.encode()
        self.send_response(self.server.readiness if is_check else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class ApiServer(http.server.ThreadingHTTPServer):
    """Answers every path but /readyz with its name."""

    def __init__(self, name, authority):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.name, self.readiness, self.checks, self.is_running = name, 200, 0, threading.Event()
        self.is_running.set()
        pair = certs.issue(authority, name, certs.ALWAYS, hosts=["kubernetes", "127.0.0.1"])
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_key_pair(context, pair.certificate, pair.key)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def handle_error(self, *_):
        pass


class Proxy:
    def __init__(self, folder, stack):
        self.port, self._folder, self._stack = free_port(), folder, stack
        self.servers_file, self._log = folder / "servers", folder / "log"
        (folder / "ca.crt").write_bytes(AUTHORITY.certificate)

    def add_server(self, name, authority=AUTHORITY):
        server = self._stack.enter_context(ApiServer(name, authority))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._stack.callback(server.shutdown)
        self._stack.callback(server.is_running.set)
        return server

    def list_ports(self, *ports):
        """The first is the local one."""
        self.servers_file.write_text("".join(f"127.0.0.1:{p}{' local' if p == ports[0] else ''}\n" for p in ports))

    async def start(self, *ports):
        self.list_ports(*ports)
        files = [self.servers_file, self._folder / "ca.crt", self._folder / "ejected"]
        with self._log.open("w") as log:
            process = subprocess.Popen([sys.executable, "-m", "hostward.api_proxy", str(self.port), *files], stdout=log)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        await eventually((self._folder / "ejected").exists)

    def says(self, text):
        return eventually(lambda: text in self._log.read_text())

    def has_ejected_local(self):
        return (self._folder / "ejected").read_text() == "1\n"

    def client(self):
        context = tls_context(AUTHORITY.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=30)
        return self._stack.enter_context(contextlib.closing(connection))


def ask(client):
    client.request("GET", "/name")
    return client.getresponse().read().decode()


@pytest.fixture
def proxy(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Proxy(tmp_path, stack)


async def test_a_request_to_a_hung_server_is_ended_and_the_next_goes_to_another(proxy):
    first, second = proxy.add_server("first"), proxy.add_server("second")
    await proxy.start(first.server_port, second.server_port)
    await proxy.says(f"{first.server_port} is READY")
    client = proxy.client()
    assert (ask(client), proxy.has_ejected_local()) == ("first", False)

    first.is_running.clear()
    with pytest.raises((ConnectionError, ssl.SSLError)):
        ask(client)
    assert ask(proxy.client()) == "second"
    await eventually(proxy.has_ejected_local)

    first.is_running.set()
    await eventually(lambda: ask(proxy.client()) == "first" and not proxy.has_ejected_local())


async def test_with_no_server_ready_it_goes_on_forwarding(proxy):
    first, second = proxy.add_server("first"), proxy.add_server("second")
    first.readiness = second.readiness = 500
    await proxy.start(first.server_port, second.server_port)
    for server in first, second:
        await proxy.says(f"{server.server_port} is NOT_READY")
    client = proxy.client()
    assert ask(client) == "first"
    second.readiness = 200
    await eventually(lambda: ask(proxy.client()) == "second")


async def test_it_passes_over_a_closed_port_and_another_clusters_server(proxy):
    foreign, own = proxy.add_server("foreign", certs.new_authority("other")), proxy.add_server("own")
    own.readiness = 500
    await proxy.start(free_port(), foreign.server_port, own.server_port)
    await proxy.says(f"{foreign.server_port} is UNTRUSTED")
    assert ask(proxy.client()) == "own"


async def test_a_new_list_ends_only_the_connections_to_servers_that_left_it(proxy):
    first, second = proxy.add_server("first"), proxy.add_server("second")
    await proxy.start(first.server_port)
    client = proxy.client()
    assert (ask(client), first.checks) == ("first", 0)

    proxy.servers_file.write_text("127.0.0.1:")
    await proxy.says("the servers stay as they are")
    proxy.list_ports(second.server_port, first.server_port)
    await eventually(lambda: ask(proxy.client()) == "second")
    assert ask(client) == "first"

    proxy.list_ports(second.server_port)
    await proxy.says(f"A connection leaves 127.0.0.1:{first.server_port}")
    with pytest.raises((ConnectionError, ssl.SSLError)):
        ask(client)


async def test_a_client_is_reset_if_no_server_takes_its_connection(proxy):
    await proxy.start(free_port())
    with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", proxy.port), 30) as client:
        client.recv(1)


async def test_large_streams_arrive_whole_in_both_directions_and_after_one_side_has_finished(proxy):
    """The server reads nothing until it has sent all, and the client's answer comes only after its own end."""
    upload, download = (random.Random(seed).randbytes(12_000_000) for seed in (1, 2))

    def read_all(connection):
        with connection.makefile("rb") as stream:
            return stream.read()

    def serve(listener):
        with listener.accept()[0] as connection:
            connection.sendall(download)
            connection.sendall(b"whole" if read_all(connection) == upload else b"damaged")

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        await proxy.start(listener.getsockname()[1])
        served = pool.submit(serve, listener)
        with socket.create_connection(("127.0.0.1", proxy.port), 30) as client:
            received = pool.submit(read_all, client)
            client.sendall(upload)
            client.shutdown(socket.SHUT_WR)
            assert received.result() == download + b"whole"
        served.result()
