"""Runs an HTTP CONNECT proxy that connects only to the targets that it is given."""

import base64
import contextlib
import select
import socket
import socketserver
import threading


@contextlib.contextmanager
def connect_proxy(address, targets, credentials=None):
    """Run the proxy, and provide its URL and a list of the `host:port` targets that it has connected to.

    With `credentials`, as `user:password`, it serves only a client that signs in with them.
    """
    reached, stop = [], threading.Event()

    class Tunnel(socketserver.StreamRequestHandler):
        timeout = 30

        def handle(self):
            method, target, _ = self.rfile.readline().decode().split()
            headers = {}
            while line := self.rfile.readline().strip():
                name, _, value = line.partition(b":")
                headers[name.lower()] = value.strip()
            if credentials and headers.get(b"proxy-authorization") != b"Basic " + base64.b64encode(
                credentials.encode()
            ):
                self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic\r\n\r\n")
                return
            if method != "CONNECT" or target not in targets:
                self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
                return
            host, port = target.split(":")
            with socket.create_connection((host, int(port)), self.timeout) as far, contextlib.suppress(OSError):
                reached.append(target)
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.connection: far, far: self.connection}
                while not stop.is_set():
                    for end in select.select(list(other), [], [], 0.2)[0]:
                        if not (data := end.recv(1 << 16)):
                            return
                        other[end].sendall(data)

    with socketserver.ThreadingTCPServer((address, 0), Tunnel) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{address}:{server.server_address[1]}", reached
        finally:
            stop.set()
            server.shutdown()
