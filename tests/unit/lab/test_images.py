"""The layers of the lab's images, and the versions that it reports."""

import io
import os
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.files import sha256_of
from hostward.lab import layers
from hostward.lab.binaries import upstream_version
from hostward.lab.layers import Layer


@pytest.mark.parametrize(
    ("debian", "makers"),
    [("2.1.9+ds1-5", "2.1.9"), ("3.5.30-2", "3.5.30"), ("1:1.6.20~ds1-1+b1", "1.6.20"), ("1.2.3.dfsg-1", "1.2.3")],
)
def test_the_upstream_version_is_read_from_debians(debian, makers):
    assert upstream_version(debian) == makers


@given(
    st.sampled_from(["", "1:", "12:"]),
    st.lists(st.integers(0, 999), min_size=1, max_size=4),
    st.sampled_from(["", "+ds1", "~ds2", "+dfsg.1"]),
    st.from_regex(r"(-[0-9]{1,2}(\+b[0-9])?)?", fullmatch=True),
)
def test_nothing_that_debian_adds_stays_in_a_version(epoch, numbers, repacked, revision):
    version = ".".join(map(str, numbers))
    assert upstream_version(f"{epoch}{version}{repacked}{revision}") == version


def test_a_layer_holds_its_files_links_and_every_folder_above_them(tmp_path):
    (tmp_path / "program").write_bytes(b"code")
    layer = Layer({"usr/bin/a": tmp_path / "program", "b": b"text"}, {"bin/a": "/usr/bin/a"}, {"tmp": 0o1777})
    packed = layers.pack(layer, tmp_path / "cache")

    assert packed.sha256 == sha256_of(packed.path)
    with tarfile.open(packed.path) as tar:
        assert tar.getnames() == ["bin", "tmp", "usr", "usr/bin", "b", "usr/bin/a", "bin/a"]
        assert (tar.getmember("tmp").mode, tar.getmember("bin/a").linkname) == (0o1777, "/usr/bin/a")
        assert [tar.extractfile(name).read() for name in ("usr/bin/a", "b")] == [b"code", b"text"]


def test_the_same_tree_gives_the_same_bytes_in_whatever_order_it_is_listed():
    first, second = io.BytesIO(), io.BytesIO()
    Layer({"a/x": b"1", "b/y": b"2"}).write(first)
    Layer({"b/y": b"2", "a/x": b"1"}).write(second)
    assert first.getvalue() == second.getvalue()


def test_a_layer_is_packed_once_and_again_when_one_of_its_files_changes(tmp_path):
    (program := tmp_path / "program").write_bytes(b"old")
    layer, cache = Layer({"program": program}), tmp_path / "cache"
    old = layers.pack(layer, cache)
    inode = old.path.stat().st_ino
    assert (layers.pack(layer, cache), old.path.stat().st_ino) == (old, inode)

    program.write_bytes(b"new")
    os.utime(program, (1, 1))
    assert layers.pack(layer, cache).sha256 != old.sha256


def test_a_file_whose_packing_was_cut_short_is_packed_again(tmp_path):
    def fail(file):
        file.write(b"half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        layers.cached("it", fail, tmp_path)
    assert layers.cached("it", lambda file: file.write(b"whole"), tmp_path).path.read_bytes() == b"whole"
