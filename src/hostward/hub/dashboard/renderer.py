"""Renders templates and serves static files, with headers that let a browser run and fetch nothing else."""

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
from hostward.hub.dashboard.page import ROOT, Page
from hostward.hub.diagnosis.advice import why_command
from hostward.hub.diagnosis.health import current_health

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types live"
)
HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_FILES = {"style.css": "text/css", "script.js": "text/javascript", "icon.svg": "image/svg+xml"}


class Renderer:
    """Renders the dashboard's Jinja templates."""

    def __init__(self) -> None:
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            auto_reload=False,
            undefined=jinja2.StrictUndefined,
            lstrip_blocks=True,  # with trim_blocks too, the words on two lines of a template would run together
            finalize=_printable_value,
        )
        self._templates.filters |= {"ago": _ago, "size": format_size, "counted": counted, "number": "{:,}".format}
        self._templates.filters |= {"health": current_health, "noun": lambda each: each.noun()}
        self._templates.filters |= {"why": why_command, "labels": _labels, "tone": _tone, "cut_middle": _cut_middle}
        self._templates.globals |= {"root": ROOT, "version": __version__, "file": _static_url}

    def render_main(self, page: Page, **shared: Any) -> str:
        """Render the main part of a page, which a stream sends again when it changes."""
        return self._templates.get_template(f"{page.template}.html").render(page.values, title=page.title, **shared)

    def render_page(self, page: Page, **shared: Any) -> web.Response:
        """Render a whole page. It has the navigation only if the viewer is signed in."""
        frame = self._templates.get_template("frame.html" if shared.get("ctx") else "bare_frame.html")
        text = frame.render(
            main=self.render_main(page, **shared), title=page.title, is_live=page.status < 400, **shared
        )
        body = text.encode(errors="replace")
        return web.Response(body=body, status=page.status, content_type="text/html", charset="utf-8", headers=HEADERS)


async def static_file(request: web.Request) -> web.Response:
    """Serve the style sheet, the script or the icon."""
    if (name := request.match_info["name"]) not in _FILES:
        raise web.HTTPNotFound
    headers = HEADERS | {"Cache-Control": "max-age=86400"}
    return web.Response(body=_read(name), content_type=_FILES[name], charset="utf-8", headers=headers)


@functools.cache
def _read(name: str) -> bytes:
    return (resources.files(__package__) / "static" / name).read_bytes()


@functools.cache
def _static_url(name: str) -> str:
    return f"{ROOT}/static/{name}?v={hashlib.sha256(_read(name)).hexdigest()[:10]}"


def _printable_value(value: object) -> object:
    """Remove control characters. HTML escaping leaves the bidirectional marks, which can disguise a name."""
    if value is None:
        return ""
    return printable(value) if type(value) is str else value


def _tone(health: Health) -> str:
    """Give the CSS class that colours a state. What was aborted or has expired needs nobody, but is no success."""
    return "Plain" if health.state == "ended" else health.severity


def _cut_middle(name: str, longest: int) -> str:
    """Cut the middle out, because the names of hosts and pods often differ only at their ends."""
    kept = (longest - 1) // 2
    return name if len(name) <= longest else f"{name[:kept]}…{name[-kept:]}"


def _labels(host: Host) -> list[tuple[str, str]]:
    return [pair for pair in host.metadata.labels.items() if pair[0] != HOST_NAME_LABEL]


def _ago(moment: datetime | None) -> str:
    """Give an age in whole minutes, so that an idle page seldom has to be sent again."""
    if moment is None:
        return ""
    minutes = max((now() - moment).total_seconds(), 0) // 60
    return f"{format_duration(minutes * 60)} ago" if minutes else "just now"
