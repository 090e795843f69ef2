"""The machine's real apt, on a small signed archive in a folder that the test's own package sources name."""

import email.utils
import hashlib
import shutil
import subprocess

import pytest

from hostward.base.errors import HostwardError
from hostward.install.downloads import debian_packages

pytestmark = pytest.mark.skipif(not (shutil.which("apt-get") and shutil.which("gpg")), reason="needs apt and gpg")


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    """Runs gpg with the keys `debian` and `stranger`."""
    home = tmp_path_factory.mktemp("gpg")

    def call(*words, **options):
        return run("gpg", "--homedir", home, "--batch", *words, **options)

    for name in ("debian", "stranger"):
        call("--passphrase=", "--quick-generate-key", name, "ed25519", "sign", "never")
    yield call
    run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


class Archive:
    def __init__(self, folder, gpg):
        self.path, self._gpg = folder / "debian", gpg
        self.package = self.path / "pool/tool.deb"
        self.release = self.path / "dists/trixie/InRelease"
        (source := folder / "source/DEBIAN").mkdir(parents=True)
        control = "Package: tool\nVersion: 1:2.3-4\nArchitecture: arm64\nMaintainer: nobody\nDescription: a tool\n"
        (source / "control").write_text(control)
        (source.parent / "tool").write_text("the tool")
        self.package.parent.mkdir(parents=True)
        run("dpkg-deb", "--build", source.parent, self.package)
        data = self.package.read_bytes()
        (index := self.release.parent / "main/binary-arm64/Packages").parent.mkdir(parents=True)
        index.write_text(f"{control}Filename: pool/tool.deb\nSize: {len(data)}\nSHA256: {_sha256(data)}\n")
        listed = f"{_sha256(index.read_bytes())} {index.stat().st_size} main/binary-arm64/Packages"
        fields = f"Codename: trixie\nDate: {email.utils.formatdate(usegmt=True)}\nArchitectures: arm64\n"
        self.text = f"{fields}Components: main\nSHA256:\n {listed}\n".encode()
        self.sign("debian")

    def sign(self, key):
        self.release.write_bytes(self._gpg("--local-user", key, "--clearsign", input=self.text))


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def archive(tmp_path, gpg, monkeypatch):
    """On a machine with settings that would switch verification off, and a hook that must not run."""
    made = Archive(tmp_path, gpg)
    for folder in ("etc/apt.conf.d", "etc/sources.list.d", "state/lists"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "etc/sources.list").write_text(f"deb [trusted=yes] copy:{made.path} bookworm main\n")
    (tmp_path / "apt.conf").write_text(f"""
        Dir::Etc "{tmp_path}/etc"; Dir::State "{tmp_path}/state"; Dir::Cache "{tmp_path}/state";
        APT::Sandbox::User "root";
        APT::Get::AllowUnauthenticated "true"; Acquire::AllowInsecureRepositories "true";
        APT::Update::Post-Invoke {{ "touch {tmp_path}/hook-ran"; }};
    """)
    (tmp_path / "keyring.gpg").write_bytes(gpg("--export", "debian"))
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setattr(debian_packages, "KEYRING", tmp_path / "keyring.gpg")
    return made


def fetch(tmp_path, name="tool", **options):
    return debian_packages.fetch(tmp_path / "cache", "trixie", name, architecture="arm64", **options)


async def test_a_package_of_another_suite_and_architecture_is_unpacked_once(archive, tmp_path):
    unpacked = await fetch(tmp_path)
    assert ((unpacked.root / "tool").read_text(), unpacked.versions) == ("the tool", {"tool": "1:2.3-4"})
    assert (list((tmp_path / "state/lists").iterdir()), (tmp_path / "hook-ran").exists()) == ([], False)
    shutil.rmtree(archive.path)
    assert await fetch(tmp_path) == unpacked


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("another key", "NO_PUBKEY|Missing key"),
        ("no signature", "is not signed"),
        ("another package", "Hash Sum mismatch"),
    ],
)
async def test_what_debian_did_not_sign_is_refused(archive, tmp_path, fault, words):
    if fault == "another key":
        archive.sign("stranger")
    elif fault == "no signature":
        archive.release.unlink()
        archive.release.with_name("Release").write_bytes(archive.text)
    else:
        archive.package.write_bytes(archive.package.read_bytes()[:-1] + b"!")
    with pytest.raises(HostwardError, match=words):
        await fetch(tmp_path)
    assert not list((tmp_path / "cache").rglob("tool"))


async def test_a_missing_package_and_a_missing_mirror_are_named(archive, tmp_path):
    with pytest.raises(HostwardError, match="Unable to locate package other"):
        await fetch(tmp_path, "other")
    (tmp_path / "etc/sources.list").write_text(f"deb copy:{archive.path} noble main\n")
    with pytest.raises(HostwardError, match="name no Debian mirror"):
        await fetch(tmp_path)
    fallback = debian_packages.Mirror(f"copy:{archive.path}", tmp_path / "keyring.gpg")
    assert (await fetch(tmp_path, fallback=fallback)).versions.keys() == {"tool"}


def test_only_mirrors_of_debians_main_archive_count_and_the_likeliest_comes_first():
    lines = [
        "https://vendor.example/apt/\tbookworm\tmain\t$(LABEL)",
        "https://vendor.example/debian/\tbookworm\tmain\tVendor",
        "https://containers.example/debian/\tbookworm\tstable\t$(LABEL)",
        "http://mirror.example/debian-security/\tbookworm-security\tmain\tDebian-Security",
        "http://mirror.example/ubuntu/\tnoble\tmain\t$(LABEL)",
        "cdrom://[Debian 12]/\tbookworm\tmain\tDebian",
        *["http://mirror.example/debian/\tbookworm\tmain\t$(LABEL)"] * 2,
        "",
    ]
    assert debian_packages.mirrors_in("\n".join(lines)) == [
        "http://mirror.example/debian/",
        "https://vendor.example/apt/",
    ]
