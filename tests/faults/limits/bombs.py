"""Makes compressed streams of zeros. One block is repeated, so that even a GiB takes no time."""

import struct
import zlib

from tests.support.memory import MIB


def _deflated(size):
    packer = zlib.compressobj(9, wbits=-15)
    block = packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)
    return block * (size // MIB) + packer.compress(bytes(size % MIB)) + packer.flush()


def gzipped(size):
    crc = zlib.crc32(bytes(size % MIB))
    for _ in range(size // MIB):
        crc = zlib.crc32(bytes(MIB), crc)
    return b"\x1f\x8b\x08" + bytes(7) + _deflated(size) + struct.pack("<II", crc, size % 2**32)


def zlibbed(size):
    return b"\x78\xda" + _deflated(size) + struct.pack(">HH", size % 65521, 1)
