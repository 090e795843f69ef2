"""Reads one small value from a bbolt file, the database in which etcd keeps its keys, and checks the file's length.

etcd has no command that tells which version wrote its data, and starting one on that data would already change it.

The file is a tree of pages. Each of the first two pages is a header that names the root, and the valid one with the
later transaction counts. The root's entries are buckets, and a bucket is another tree, or a single page in its entry.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO

_MAGIC = 0xED0CDAED
_BRANCH, _LEAF = 1, 2
_PAGE = struct.Struct("<QHHI")  # id, kind, entries, further pages that it runs over
_HEADER = struct.Struct("<IIIIQQQQQQ")  # magic, version, page size, flags, root, _, _, pages, transaction, checksum
_BRANCH_ENTRY = struct.Struct("<IIQ")  # offset of the key, its length, the child page
_LEAF_ENTRY = struct.Struct("<IIII")  # flags, offset of the key, its length, the length of the value after it
_BUCKET = struct.Struct("<QQ")  # the root page, or 0 if that follows; a counter
_MAX_DEPTH = 32
_MAX_PAGE_BYTES = 2**20


def read_value(path: Path, bucket: bytes, key: bytes) -> bytes | None:
    """Return a key's value, or None if the file, the bucket or the key is missing, or the file is damaged."""
    try:
        with path.open("rb") as file:
            tree = _Tree(file)
            entry = tree.find(tree.page(tree.root), bucket)
            if entry is None:
                return None
            bucket_root, _ = _BUCKET.unpack_from(entry)
            return tree.find(tree.page(bucket_root) if bucket_root else entry[_BUCKET.size :], key)
    except (FileNotFoundError, struct.error, ValueError):
        return None


def is_cut_short(path: Path) -> bool:
    """Return whether the file ends before the last page that its header counts. Such a file kills etcd with SIGBUS."""
    try:
        with path.open("rb") as file:
            needed = _Tree(file).length
            return os.fstat(file.fileno()).st_size < needed  # measured last, since a running etcd grows the file
    except (FileNotFoundError, struct.error, ValueError):
        return False


class _Tree:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        first = self._header_at(0)
        second = self._header_at(first[1] if first else os.sysconf("SC_PAGESIZE"))
        _, self._page_size, self.root, pages = max(filter(None, (first, second)))
        self.length = pages * self._page_size

    def page(self, number: int) -> bytes:
        start = number * self._page_size
        further = _PAGE.unpack(self._read(start, _PAGE.size))[3]
        return self._read(start, min((1 + further) * self._page_size, _MAX_PAGE_BYTES))

    def find(self, page: bytes, key: bytes) -> bytes | None:
        for _ in range(_MAX_DEPTH):
            _, kind, count, _ = _PAGE.unpack_from(page)
            entries = range(_PAGE.size, _PAGE.size + count * _LEAF_ENTRY.size, _LEAF_ENTRY.size)
            if kind == _LEAF:
                return _value_in(page, entries, key)
            if kind != _BRANCH:
                break
            page = self.page(_child_for(page, entries, key))
        raise ValueError("the tree is damaged")

    def _header_at(self, start: int) -> tuple[int, int, int, int] | None:
        """Return the transaction, the page size, the root and the number of pages of a header that is whole."""
        data = self._read(start + _PAGE.size, _HEADER.size)
        magic, _, page_size, _, root, _, _, pages, transaction, checksum = _HEADER.unpack(data)
        if magic != _MAGIC or checksum != _fnv1a(data[:-8]):
            return None
        return transaction, page_size, root, pages

    def _read(self, start: int, length: int) -> bytes:
        if start >= self._size:
            raise ValueError("the file is cut short")
        self._file.seek(start)
        return self._file.read(length)


def _value_in(leaf: bytes, entries: range, key: bytes) -> bytes | None:
    for entry in entries:
        _, offset, key_length, value_length = _LEAF_ENTRY.unpack_from(leaf, entry)
        value_start = entry + offset + key_length
        if leaf[entry + offset : value_start] == key:
            return leaf[value_start : value_start + value_length]
    return None


def _child_for(branch: bytes, entries: range, key: bytes) -> int:
    """Choose the last child whose first key is not after `key`."""
    chosen = 0
    for entry in entries:
        offset, key_length, child = _BRANCH_ENTRY.unpack_from(branch, entry)
        if not chosen or branch[entry + offset : entry + offset + key_length] <= key:
            chosen = child
    return chosen


def _fnv1a(data: bytes) -> int:
    value = 0xCBF29CE484222325
    for byte in data:
        value = ((value ^ byte) * 0x100000001B3) % 2**64
    return value
