"""Serves Kubernetes releases to the hub and the hosts, in the layout of the official download site."""

import shutil
import sys

from hostward.base.files import sha256_of, write_atomic
from hostward.lab import images, runtime
from hostward.lab.binaries import Binaries
from hostward.lab.processes import wait_for
from hostward.lab.record import Folder, Record
from hostward.lab.service import Service, is_http_ok

# Not `-m http.server`, which asks DNS for the name of the address and waits for the answer. Nor can
# it send the rest of a file, as real mirrors do.
_SERVER = """\
import http.server, os, re, socketserver, sys

class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        rest, path = re.fullmatch("bytes=([0-9]+)-", self.headers["Range"] or ""), self.translate_path(self.path)
        if not (rest and os.path.isfile(path) and (start := int(rest[1])) < (size := os.path.getsize(path))):
            return super().send_head()
        file = open(path, "rb")
        file.seek(start)
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        self.send_header("Content-Length", size - start)
        self.end_headers()
        return file

socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer.request_queue_size = 256
socketserver.ThreadingTCPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
"""


def url(record: Record) -> str:
    return f"http://{record.address}:{record.ports.mirror}"


def start(folder: Folder, lab_binaries: Binaries) -> None:
    """Fill the mirror's folder, and start its HTTP server unless that is running."""
    for version, programs in lab_binaries.releases.items():
        target = folder.mirror / f"v{version}/bin/linux/{images.architecture()}"
        target.mkdir(parents=True, exist_ok=True)
        for name in ("kubelet", "kubeadm"):
            checksum = target / f"{name}.sha256"
            if not checksum.exists():
                shutil.copyfile(programs / name, target / name)  # not a link: spoiling it must not spoil the cache
                write_atomic(checksum, sha256_of(target / name), 0o644)
    runtime.publish(folder.mirror, lab_binaries)
    record = folder.load()
    service = Service(folder, "mirror")
    serve = [sys.executable, "-I", "-u", "-c", _SERVER, record.address, str(record.ports.mirror)]
    started = service.start(serve, cwd=folder.mirror)
    failure = f"the mirror does not answer. See {service.log}."
    wait_for(lambda: is_http_ok(record.address, record.ports.mirror, "/"), failure, *started)
