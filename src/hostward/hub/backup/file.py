"""Reads and writes a backup's file.

The file has a line with its format, a line with the checksum and length of the rest, and then JSON in gzip.
"""

import contextlib
import gzip
import hashlib
import re
import zlib
from pathlib import Path

import msgspec
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from hostward.api.meta import Condition, Model, Time
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import write_atomic
from hostward.base.json_text import decode_json
from hostward.base.text import exact_size, printable
from hostward.hub.backup.contents import KINDS, Backup, Body, Item

FORMAT = 1
FILE_LIMIT = 256 * 2**20
UNPACKED_LIMIT = 2**30

_CHUNK_SIZE = 2**14
_MAGIC = b"hostward-backup "
_VERSION = re.compile(_MAGIC + rb"([1-9][0-9]{0,8})\n")
_CHECKSUM_LINE = re.compile(rb"sha256:([0-9a-f]{64}) ([1-9][0-9]{0,11})\n")
_is_name = re.compile(r"(?!\.\.?\Z)[^/%\x00-\x1f]{1,253}").fullmatch
_KINDS = {(kind.api_version, kind.name): kind for kind in KINDS}
_USE_ANOTHER_COPY = "Use another copy."


class _Document(Model):
    taken_at: Time
    release: str
    objects: list[Body]


class _Status(Model):
    conditions: tuple[Condition, ...] = ()
    sync: Body = msgspec.field(default_factory=dict)


class _Shape(Model):
    """The parts of any object that a restore rewrites. The store validates the rest."""

    spec: Body = msgspec.field(default_factory=dict)
    status: _Status = msgspec.field(default_factory=_Status)


def encode(backup: Backup) -> bytes:
    """Give the bytes of a backup's file. Raises if the file would be too large to be read again."""
    document = _Document(taken_at=backup.taken_at, release=backup.release, objects=[i.body for i in backup.items])
    plain = msgspec.json.encode(document)
    packed = gzip.compress(plain, compresslevel=6, mtime=0)
    data = _MAGIC + f"{FORMAT}\nsha256:{hashlib.sha256(packed).hexdigest()} {len(packed)}\n".encode() + packed
    if len(plain) > UNPACKED_LIMIT or len(data) > FILE_LIMIT:
        limits = f"{FILE_LIMIT >> 20} MiB, and {exact_size(UNPACKED_LIMIT)} unpacked"
        raise HostwardError(f"The backup would pass the limit of {limits}. Back the store's etcd up instead.")
    return data


def decode(data: bytes, name: str) -> Backup:
    """Decode a file's bytes, or raise InputError if they are not a whole backup. `name` is for the messages."""
    plain = _unpacked(_payload(data, name), name)
    try:
        document = decode_json(plain, type=_Document)
        backup = Backup(document.taken_at, document.release, tuple(_item(each, name) for each in document.objects))
        check(backup)
    except InputError:
        raise
    except (HostwardError, ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is damaged: {printable(describe(error))[:200].rstrip('.')}. {_USE_ANOTHER_COPY}"
        ) from None
    return backup


def check(backup: Backup) -> None:
    """Raise unless hosts would trust a hub that is restored from this backup."""
    if len({(item.kind, item.key) for item in backup.items}) < len(backup.items):
        raise HostwardError("An object is there twice.")
    keys, address = backup.authority.data, backup.address
    try:
        certificate = x509.load_pem_x509_certificate(keys["tls.crt"])
        is_consistent = certificate.public_key() == load_pem_private_key(keys["tls.key"], None).public_key()
        is_consistent = is_consistent and certificate == x509.load_pem_x509_certificate(address.ca.encode())
    except (KeyError, ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
        is_consistent = False
    if not is_consistent:
        raise HostwardError("The hub's CA, its key and the CA in its address do not belong together.")


def read(path: Path) -> Backup:
    """Read a backup from a file, or raise InputError."""
    try:
        with path.open("rb") as file:
            start = file.read(len(_MAGIC))
            data = start + file.read(FILE_LIMIT) if start == _MAGIC else start
    except OSError as error:
        raise InputError(f"Cannot read {describe(error)}.") from None
    if len(data) > FILE_LIMIT:
        raise InputError(f"{path} is larger than the limit of {FILE_LIMIT >> 20} MiB.")
    return decode(data, str(path))


def check_place(path: Path) -> None:
    """Raise unless a backup may be written to `path`. Only an earlier backup or an empty file is written over."""
    try:
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}. Make it, or name another file.")
        if path.exists() and not (path.is_file() and _start_of(path) in (b"", _MAGIC)):
            raise InputError(f"{path} is there already, and is not a backup. Name another file.")
    except OSError as error:
        raise InputError(f"Cannot use {describe(error)}.") from None


def check_same_hub(path: Path, backup: Backup) -> None:
    """Refuse to write over the backup of another hub.

    A hub that lost its whole store starts as a new one. Its next scheduled backup would replace the only way back.
    """
    try:
        earlier = read(path)
    except HostwardError:  # there is no earlier backup, or none that could be restored
        return
    if earlier.authority.data["tls.crt"] != backup.authority.data["tls.crt"]:
        raise InputError(
            f"{path} is the backup of a hub with another CA, and is not written over. If this hub has lost its data, "
            "restore that file. Otherwise delete it, or name another file."
        )


def write(path: Path, data: bytes) -> None:
    """Write a backup's bytes atomically, so that a failure leaves an earlier backup as it was."""
    try:
        write_atomic(path.resolve(), data)
    except OSError as error:
        raise HostwardError(f"Cannot write {path} ({error.strerror}). An earlier backup there is as it was.") from None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_MAGIC))


def _payload(data: bytes, name: str) -> bytes:
    if not (data and _MAGIC.startswith(data[: len(_MAGIC)])):
        raise InputError(f"{name} is not a Hostward backup. Name a file that `hostward backup` wrote.")
    version = _VERSION.match(data)
    if version and int(version[1]) > FORMAT:
        raise InputError(f"{name} has format {int(version[1])}, and this Hostward reads {FORMAT}. Upgrade Hostward.")
    checksum = _CHECKSUM_LINE.match(data, version.end()) if version else None
    if checksum is None:
        raise InputError(f"{name} is cut off or damaged in its first lines. {_USE_ANOTHER_COPY}")
    packed, length = data[checksum.end() :], int(checksum[2])
    if len(packed) < length:
        raise InputError(f"{name} is cut off: {length - len(packed):,} of its bytes are missing. {_USE_ANOTHER_COPY}")
    if len(packed) > length or hashlib.sha256(packed).hexdigest() != checksum[1].decode():
        raise InputError(f"{name} is damaged: its checksum is wrong. {_USE_ANOTHER_COPY}")
    return packed


def _unpacked(packed: bytes, name: str) -> bytes:
    """Decompress the payload. Its size is measured first, in chunks, so that an oversized one takes no memory."""
    stream, size = zlib.decompressobj(wbits=31), 0
    with contextlib.suppress(zlib.error):
        for start in range(0, len(packed), _CHUNK_SIZE):
            size += len(stream.decompress(packed[start : start + _CHUNK_SIZE]))
            if size > UNPACKED_LIMIT:
                raise InputError(f"{name} unpacks to more than the limit of {exact_size(UNPACKED_LIMIT)}.")
            if stream.unused_data:
                break
    if not stream.eof or stream.unused_data:
        raise InputError(f"{name} is damaged: it cannot be unpacked. {_USE_ANOTHER_COPY}")
    return zlib.decompress(packed, wbits=31, bufsize=size + 1)


def _item(body: Body, name: str) -> Item:
    named = str(body.get("apiVersion")), str(body.get("kind"))
    if (kind := _KINDS.get(named)) is None:
        what = " ".join(printable(" ".join(named))[:100].split())
        raise InputError(f"{name} holds a {what}, which this Hostward does not know. Upgrade Hostward.")
    item = Item.of(kind, body)
    has_valid_namespace = _is_name(item.meta.namespace) if kind.namespaced else not item.meta.namespace
    if not (has_valid_namespace and _is_name(item.meta.name)):
        raise HostwardError(f"A {kind.name} has a name that none can have.")
    msgspec.convert(body, _Shape)
    return item
