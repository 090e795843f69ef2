"""Templates and files, and the headers that keep a browser from running or fetching anything else."""

import functools
import hashlib
from datetime import datetime
from importlib import resources
from typing import Any

import jinja2
from aiohttp import web

from hostward import __version__
from hostward.api.hosts import Host
from hostward.api.names import HOST_NAME_LABEL
from hostward.api.reasons import Health
from hostward.base.clock import format_duration, now
from hostward.base.sizes import format_size
from hostward.base.text import counted, printable
from hostward.hub.dashboard.visit import ROOT, Page
from hostward.hub.diagnosis.advice import why_command
from hostward.hub.diagnosis.health import current_health

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types live"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_FILES = {"style.css": "text/css", "script.js": "text/javascript", "icon.svg": "image/svg+xml"}


class Renderer:
    def __init__(self) -> None:
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            auto_reload=False,
            undefined=jinja2.StrictUndefined,
            lstrip_blocks=True,  # with trim_blocks too, the words on two lines of a template would run together
            finalize=_plain,
        )
        self._templates.filters |= {"ago": _ago, "size": format_size, "counted": counted, "number": "{:,}".format}
        self._templates.filters |= {"health": current_health, "noun": lambda each: each.noun()}
        self._templates.filters |= {"why": why_command, "labels": _labels, "tone": _tone, "both_ends": _both_ends}
        self._templates.globals |= {"root": ROOT, "version": __version__, "file": _address_of}

    def main(self, page: Page, **shared: Any) -> str:
        """The part that is kept live."""
        return self._templates.get_template(f"{page.template}.html").render(page.values, title=page.title, **shared)

    def whole(self, page: Page, **shared: Any) -> web.Response:
        frame = self._templates.get_template("frame.html" if shared.get("visit") else "door.html")
        text = frame.render(main=self.main(page, **shared), title=page.title, is_live=page.status < 400, **shared)
        body = text.encode(errors="replace")
        return web.Response(body=body, status=page.status, content_type="text/html", charset="utf-8", headers=HEADERS)


async def static_file(request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in _FILES:
        raise web.HTTPNotFound
    headers = HEADERS | {"Cache-Control": "max-age=86400"}
    return web.Response(body=_read(name), content_type=_FILES[name], charset="utf-8", headers=headers)


@functools.cache
def _read(name: str) -> bytes:
    return (resources.files(__package__) / "static" / name).read_bytes()


@functools.cache
def _address_of(name: str) -> str:
    return f"{ROOT}/static/{name}?v={hashlib.sha256(_read(name)).hexdigest()[:10]}"


def _plain(value: object) -> object:
    """Escaping leaves the marks that turn text round, with which one name could be made to read as another."""
    return printable(value) if type(value) is str else "" if value is None else value


def _tone(health: Health) -> str:
    """Give the class that colours a state. What was aborted or has expired needs nobody, but is no success."""
    return "Plain" if health.state == "ended" else health.severity


def _both_ends(name: str, longest: int) -> str:
    """Cut the middle out, because the names of hosts and pods often differ only at their ends."""
    kept = (longest - 1) // 2
    return name if len(name) <= longest else f"{name[:kept]}…{name[-kept:]}"


def _labels(host: Host) -> list[tuple[str, str]]:
    return [pair for pair in host.metadata.labels.items() if pair[0] != HOST_NAME_LABEL]


def _ago(moment: datetime | None) -> str:
    """In whole minutes, so that a page at rest is sent again seldom."""
    if moment is None:
        return ""
    minutes = max((now() - moment).total_seconds(), 0) // 60
    return f"{format_duration(minutes * 60)} ago" if minutes else "just now"
