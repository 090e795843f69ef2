"""Tests the retries of the agent's downloads, and which URLs it refuses."""

import contextlib
import hashlib
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from hostward.agent import download as downloading
from hostward.base.errors import HostwardError
from hostward.wire import link_pb2 as pb
from tests.support.flaky_mirror import flaky_mirror

BODY = b"program" * 100_000
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
async def mirror():
    asked = []

    async def serve(request):
        asked.append(request.path)
        if request.path == "/missing" or (request.path == "/flaky" and len(asked) == 1):
            return web.Response(status=404 if request.path == "/missing" else 503)
        return web.Response(body=BODY)

    app = web.Application()
    app.router.add_get("/{name}", serve)
    async with TestServer(app) as server:
        yield str(server.make_url("")), asked


def step(harness, url, sha256=SHA256):
    return pb.Step(
        name="get", download=pb.Download(path=str(harness.root / "bin/it's"), url=url, sha256=sha256, mode=0o755)
    )


async def test_a_download_is_tried_again_and_not_repeated_once_it_is_there(harness, mirror):
    url, asked = mirror
    report = await harness.run(step(harness, f"{url}/flaky"), step(harness, f"{url}/flaky"))
    assert (report.state, asked) == (pb.TaskReport.SUCCEEDED, ["/flaky"] * 2)
    assert harness.listing()["bin/it's"] == (0o100755, BODY)


async def test_a_wrong_checksum_leaves_the_old_file_as_it_was(harness, mirror):
    await harness.run(harness.script('mkdir bin; echo old >"bin/it\'s"'))
    before = harness.listing()
    report = await harness.run(step(harness, f"{mirror[0]}/good", "0" * 64))
    assert report.steps[0].output == f"{mirror[0]}/good has the sha256 {SHA256}, not {'0' * 64}.\n"
    assert (report.state, harness.listing()) == (pb.TaskReport.FAILED, before)


async def test_a_missing_file_fails_at_once_without_showing_the_query(harness, mirror):
    url, asked = mirror
    report = await harness.run(step(harness, f"{url}/missing?signature=hush"))
    assert report.steps[0].output == f"Could not download {url}/missing: HTTP Error 404: Not Found.\n"
    assert asked == ["/missing"]


async def test_a_url_cannot_name_a_local_file(harness):
    report = await harness.run(step(harness, f"file://{harness.state.path}/format"))
    assert report.steps[0].output == "Only http and https URLs can be downloaded.\n"


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """In this process, and with short pauses."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloading, "_PAUSES", (0.01, 0.01, 0.01))

    def run(url, path=tmp_path / "file"):
        downloading.download(url, str(path), SHA256, 0o644)
        return path.read_bytes()

    return run


@pytest.mark.parametrize("resumes", [True, False])
def test_a_download_that_keeps_breaking_off_gets_there(fetch, resumes):
    with flaky_mirror(BODY, [1000] * 6, resumes=resumes) as (url, starts):
        assert fetch(url) == BODY
    assert starts == ([0, 1000, 2000, 3000, 4000, 5000, 6000] if resumes else [0] * 7)


def test_a_timeout_is_retried_and_reported(fetch, monkeypatch, capsys):
    monkeypatch.setattr(downloading, "_STALL_SECONDS", 0.1)
    with flaky_mirror(BODY, [None] * 5) as (url, _):
        assert fetch(f"{url}?signature=hush") == BODY
    *waits, over = capsys.readouterr().out.splitlines()
    assert (waits[0], over.strip()) == (f"hostward-wait: Could not download {url}: timed out", "hostward-wait:")


def test_a_download_that_gets_no_further_is_given_up(fetch, monkeypatch, tmp_path):
    monkeypatch.setattr(downloading, "_GIVE_UP_SECONDS", 0.2)
    with flaky_mirror(BODY, [1000] * 1000, resumes=False) as (url, _), pytest.raises(HostwardError, match="early"):
        fetch(url)
    assert list(tmp_path.iterdir()) == []


def test_a_server_that_refuses_is_not_waited_for(fetch):
    with contextlib.closing(socket.socket()) as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(HostwardError, match="Connection refused"):
            fetch(f"http://127.0.0.1:{closed.getsockname()[1]}/file")


@pytest.mark.integration
def test_a_download_waits_for_disk_space_and_takes_none_meanwhile(fetch, disk, monkeypatch, capsys):
    def pause(_):
        assert [path.name for path in disk.path.iterdir()] == ["filler"]
        disk.make_room()

    disk.fill(leaving=len(BODY) // 2)
    monkeypatch.setattr(downloading.time, "sleep", pause)
    with flaky_mirror(BODY, []) as (url, _):
        assert fetch(url, disk.path / "file") == BODY
    assert f"hostward-wait: {disk.path}/file: No space left on device\n" in capsys.readouterr().out
