"""Runs the lab's container registry: Debian's docker-registry, with a certificate from the lab's own CA.

Pushing a gigabyte of images would slow every `lab up`. So the lab writes the registry's storage folder itself, with
links to layers that were packed once for all labs. Other images can be pushed in the usual way.
"""

import hashlib
import json
import ssl
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from hostward.base import certs
from hostward.base.files import locked_folder, write_atomic
from hostward.lab import images, layers, rootfs
from hostward.lab.binaries import Binaries
from hostward.lab.images import Image
from hostward.lab.layers import Packed
from hostward.lab.processes import wait_for
from hostward.lab.record import Folder, Record
from hostward.lab.service import Service, is_http_ok

SERVICE = "registry"
_OCI = "application/vnd.oci.image"


def address(record: Record) -> str:
    """Return the registry's host and port, which is also the `imageRepository` of the lab's clusters."""
    return f"{record.address}:{record.ports.registry}"


def authority_file(folder: Folder) -> Path:
    """Return the certificate of the authority that signed the registry's. The first call makes the keys."""
    home = _home(folder)
    authority = home / "ca.crt"
    if not authority.exists():
        record = folder.load()
        home.mkdir(0o755, exist_ok=True)
        with locked_folder(home):
            if not authority.exists():
                signer = certs.new_authority(f"Hostward lab {record.id}")
                server = certs.issue(signer, "registry", certs.ALWAYS, hosts=[record.address])
                write_atomic(home / "server.key", server.key)
                write_atomic(home / "server.crt", server.certificate, 0o644)
                write_atomic(authority, signer.certificate, 0o644)
    return authority


def start(folder: Folder, lab_binaries: Binaries) -> None:
    """Put the lab's images into the registry, and start it unless it runs."""
    record, home = folder.load(), _home(folder)
    trust = ssl.create_default_context(cafile=authority_file(folder))
    settings = {
        "version": "0.1",
        "log": {"level": "warn"},
        "storage": {"filesystem": {"rootdirectory": str(home / "storage")}, "delete": {"enabled": True}},
        "http": {
            "addr": address(record),
            "tls": {"certificate": str(home / "server.crt"), "key": str(home / "server.key")},
            "http2": {"disabled": True},  # it costs more processor time for each byte
        },
    }
    write_atomic(home / "config.yaml", yaml.safe_dump(settings), 0o644)
    service = Service(folder, SERVICE)
    # It would take any REGISTRY_* variable of the user's for a setting.
    started = service.start(["env", "-i", lab_binaries.registry, "serve", home / "config.yaml"])
    publish(folder, images.all_images(lab_binaries, rootfs.path()))
    failure = f"the registry does not answer. See {service.log}."
    wait_for(lambda: is_http_ok(record.address, record.ports.registry, "/v2/", trust), failure, *started)


def publish(folder: Folder, wanted: Iterable[Image]) -> None:
    """Put images into the registry, in place of any that have their names."""
    for image in wanted:
        publish_packed(folder, image, [layers.pack(layer) for layer in image.layers])


def publish_packed(folder: Folder, image: Image, packed: Sequence[Packed]) -> None:
    """Put an image into the registry, with `packed` as its layers."""
    storage = storage_folder(folder)
    storage.mkdir(parents=True, exist_ok=True)
    with locked_folder(storage):
        parts = [_linked_blob(storage, layer) for layer in packed]
        config = {
            "os": "linux",
            "architecture": images.architecture(),
            "config": image.config(),
            # A layer that is not compressed has the same digest before and after unpacking.
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer.sha256}" for layer in packed]},
        }
        config_sha256, config_part = _json_blob(storage, f"{_OCI}.config.v1+json", config)
        manifest_type = f"{_OCI}.manifest.v1+json"
        manifest = {"schemaVersion": 2, "mediaType": manifest_type, "config": config_part, "layers": parts}
        manifest_sha256, _ = _json_blob(storage, manifest_type, manifest)
        for name in image.names:
            repository, _, tag = name.partition(":")
            top = storage / "repositories" / repository
            for sha256 in (config_sha256, *(layer.sha256 for layer in packed)):
                _write_link(top / "_layers/sha256" / sha256, sha256)
            _write_link(top / "_manifests/revisions/sha256" / manifest_sha256, manifest_sha256)
            _write_link(top / "_manifests/tags" / tag / "current", manifest_sha256)


def _home(folder: Folder) -> Path:
    return folder.path / "registry"


def storage_folder(folder: Folder) -> Path:
    """Return the folder in which the registry keeps its blobs and repositories."""
    return _home(folder) / "storage/docker/registry/v2"


def _blob_path(storage: Path, sha256: str) -> Path:
    path = storage / "blobs/sha256" / sha256[:2] / sha256 / "data"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _linked_blob(storage: Path, layer: Packed) -> dict[str, object]:
    path = _blob_path(storage, layer.sha256)
    if not path.exists():
        path.unlink(missing_ok=True)  # a link into a cache that has been emptied since
        path.symlink_to(layer.path)
    return {"mediaType": f"{_OCI}.layer.v1.tar", "digest": f"sha256:{layer.sha256}", "size": path.stat().st_size}


def _json_blob(storage: Path, media_type: str, document: object) -> tuple[str, dict[str, object]]:
    content = json.dumps(document).encode()
    sha256 = hashlib.sha256(content).hexdigest()
    _write(_blob_path(storage, sha256), content)
    return sha256, {"mediaType": media_type, "digest": f"sha256:{sha256}", "size": len(content)}


def _write_link(place: Path, sha256: str) -> None:
    place.mkdir(parents=True, exist_ok=True)
    _write(place / "link", f"sha256:{sha256}".encode())


def _write(path: Path, content: bytes) -> None:
    """Replace a small file whole. It is not synced, which would be slow: the next `lab up` mends what a crash lost."""
    if not path.exists() or path.read_bytes() != content:
        draft = path.with_name(f"{path.name}.new")
        draft.write_bytes(content)
        draft.replace(path)
