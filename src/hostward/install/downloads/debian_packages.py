"""Unpacks Debian packages into the user's cache, without root and without installing them.

They come from the Debian mirror that the machine's own package sources name, through the machine's own apt, so its
proxy and credentials apply. apt checks the suite's signature against Debian's keyring, and each package against the
signed index. It works on lists of its own in a temporary folder, so the machine's package state is never touched.
"""

import asyncio
import contextlib
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hostward.base.errors import HostwardError
from hostward.base.text import shortened
from hostward.install.downloads import download_cache

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_FORMAT = "1"
_SUITES = {"bullseye", "bookworm", "trixie", "forky", "duke", "sid", "oldstable", "stable", "testing", "unstable"}
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")

# apt reads this after the machine's own settings. The machine's hooks expect root and the machine's own lists.
_SETTINGS = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Update::Post-Invoke-Stats;
#clear APT::Default-Release;
#clear APT::Architectures;
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
Acquire::AllowWeakRepositories "false";
Acquire::Retries "3";
"""


@dataclass(frozen=True)
class Unpacked:
    """A set of packages in the cache."""

    root: Path
    """The packages' files lie below this as they would below `/`."""
    versions: Mapping[str, str]
    """Debian's version of each package, such as `3.5.16-4`."""


@dataclass(frozen=True)
class Mirror:
    """A Debian mirror, and the keyring that its signatures are checked against."""

    address: str
    keyring: Path


async def fetch(
    cache: Path, suite: str, *names: str, architecture: str | None = None, fallback: Mirror | None = None
) -> Unpacked:
    """Unpack the named packages of a suite, such as `trixie` or `sid`, unless that was done before.

    Their dependencies are not fetched, and their scripts are not run. A suite has one version of each package, so the
    cache keeps the version that it had at the first call. `fallback` is for a machine that has apt and is not Debian.
    """
    wanted_architecture = architecture or download_cache.supported_architecture()
    entry = _entry(cache, suite, names, wanted_architecture)

    async def fill() -> str:
        return json.dumps(await _download(suite, names, wanted_architecture, entry, fallback))

    await download_cache.fill_once(entry, fill)
    return _read(entry)


async def mirrors() -> list[str]:
    """List the Debian mirrors in the machine's package sources. There are none on another distribution."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb") and KEYRING.exists()):
        return []
    columns = "--format=$(REPO_URI)\t$(RELEASE)\t$(COMPONENT)\t$(LABEL)"
    # The label tells Debian from other makers who use its suites' names, but apt knows it only after an update.
    labelled = mirrors_in(await _run("apt-get", "indextargets", columns))
    return labelled or mirrors_in(await _run("apt-get", "indextargets", "--no-release-info", columns))


def mirrors_in(index_targets: str) -> list[str]:
    """Pick the mirrors of Debian's main archive from apt's lines of address, suite, component and label."""
    found = []
    for line in index_targets.splitlines():
        columns = line.split("\t")
        if len(columns) != 4:
            continue
        address, suite, component, label = columns
        may_be_debian = label in ("Debian", "$(LABEL)")  # apt leaves the variable in place where it has no label
        if suite in _SUITES and component == "main" and may_be_debian and not address.startswith("cdrom:"):
            found.append(address)
    # Without labels, the usual folder name is the best sign of a mirror.
    return sorted(dict.fromkeys(found), key=lambda address: not address.rstrip("/").endswith("/debian"))


def _entry(cache: Path, suite: str, names: Sequence[str], architecture: str) -> Path:
    identity = "\n".join([_FORMAT, suite, architecture, *sorted(names)])
    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    return cache.absolute() / "programs" / f"debian-{suite}-{min(names)}-{digest}"


def _read(entry: Path) -> Unpacked:
    return Unpacked(entry, json.loads(download_cache.note_of(entry)))


async def _download(
    suite: str, names: Sequence[str], architecture: str, root: Path, fallback: Mirror | None
) -> dict[str, str]:
    what = f"{', '.join(names)} of Debian {suite} for {architecture}"
    candidates = [Mirror(address, KEYRING) for address in await mirrors()]
    if fallback and not candidates:
        candidates = [fallback]
    if not candidates:
        raise HostwardError(f"Cannot fetch {what}: this machine's package sources name no Debian mirror.")
    failures = []
    for mirror in candidates:
        shown = _CREDENTIALS.sub("", mirror.address)
        download_cache.announce(f"Fetching {what} from {shown}; this happens once.")
        with tempfile.TemporaryDirectory(prefix="hostward-apt-") as name:
            try:
                packages = await _download_from(mirror, suite, names, architecture, Path(name))
            except HostwardError as error:
                failures.append(f"from {shown}: {error}")
                continue
            return await _unpack(packages, root)
    raise HostwardError(f"Cannot fetch {what} {'; nor '.join(failures)}.")


async def _download_from(mirror: Mirror, suite: str, names: Sequence[str], architecture: str, work: Path) -> list[Path]:
    work.chmod(0o755)  # for root, apt downloads as a user of its own
    for folder in ("lists/partial", "cache", "empty", "packages"):
        (work / folder).mkdir(parents=True)
    (work / "status").touch()
    (work / "apt.conf").write_text(_SETTINGS)
    sources = work / "sources.list"
    sources.touch(0o600)  # the address may hold a password
    terms = f"arch={architecture} target=Packages signed-by={mirror.keyring}"
    sources.write_text(f"deb [{terms}] {mirror.address} {suite} main\n")
    options = {
        "APT::Architecture": architecture,
        "Dir::Etc::SourceList": sources,
        "Dir::Etc::SourceParts": work / "empty",
        "Dir::Etc::Preferences": work / "status",
        "Dir::Etc::PreferencesParts": work / "empty",
        "Dir::State": work,
        "Dir::State::Lists": work / "lists",
        "Dir::State::status": work / "status",
        "Dir::Cache": work / "cache",
    }
    apt = ["apt-get", "-qq", "-c", str(work / "apt.conf"), *(f"-o{key}={value}" for key, value in options.items())]
    await _run(*apt, "update", "--error-on=any")
    await _run(*apt, "download", "--", *names, cwd=work / "packages")
    return sorted((work / "packages").glob("*.deb"))


async def _unpack(packages: Sequence[Path], root: Path) -> dict[str, str]:
    versions = {}
    for package in packages:
        fields = await _run("dpkg-deb", "--show", "--showformat=${Package} ${Version}", str(package))
        name, version = fields.split()
        versions[name] = version
        await _run("dpkg-deb", "--extract", str(package), str(root))
    return versions


async def _run(*command: str, cwd: Path | None = None) -> str:
    """Run a program and return its output. If it fails, raise its error message with any password removed."""
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=cwd,
        env=os.environ | {"LC_ALL": "C"},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        output, errors = await process.communicate()
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    if process.returncode:
        message = " ".join(_CREDENTIALS.sub("", errors.decode(errors="replace")).split())
        raise HostwardError(f"{command[0]} said: {shortened(message.rstrip('.'), 400)}")
    return output.decode()
