"""Cases for the limits on what a command reads: its files and its flags."""

import base64
import gzip
import hashlib
import json

from aiohttp import web
from aiohttp.test_utils import TestServer

from hostward.api.clusters import HostwardCluster
from hostward.bootstrap.cloud_config import ANY_HOST, compile_cloud_config
from hostward.kube.config import parse_untrusted_kubeconfig
from tests.faults.limits import bombs
from tests.faults.limits.cases import Refusal, Table, command, file_with, names, padded
from tests.support.hub import hostward
from tests.support.memory import MIB
from tests.support.ssh_keys import Key

CASES = Table()
GIB = 1024 * MIB
START = "#cloud-config\nruncmd: [a]\n"


async def offline(site, *words):
    """Run a command that needs no store."""
    if (done := await hostward(site.folder, *words)).code:
        raise Refusal(done.error(2))


def check(site, data):
    return offline(site, "bootstrap", "check", file_with(site, data))


def config(**document):
    return f"#cloud-config\n{json.dumps(document)}"


def jinja(body):
    return f"## template: jinja\n#cloud-config\n# {body}\n"


def packed_file(data):
    return config(write_files=[{"path": "/a", "encoding": "gz+b64", "content": base64.b64encode(data).decode()}])


def aliases(levels, leaf):
    lines = (f"- &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(levels))
    return f"#cloud-config\nruncmd:\n- &a0 {leaf}\n{''.join(lines)}"


def steps_of_size(size):
    """Return a cloud-config whose steps take `size` bytes. Quotes grow when escaped, and a file adds the rest."""

    def data(quotes, rest):
        return config(runcmd=[["a", "'" * quotes]], write_files=[{"path": "/a", "content": "a" * rest}])

    def measure(*shape):
        return sum(step.ByteSize() for step in compile_cloud_config(data(*shape).encode(), ANY_HOST).steps)

    quotes = (size - 200_000) // (measure(20_001, 1) - measure(20_000, 1))
    return data(quotes, 50_000 + size - measure(quotes, 50_000))


def bootstrap_data(row, figure, says, *, edge=True, then=None, **makers):
    for name, make in makers.items():
        CASES.refuses(row, figure, says, name, edge=edge, then=then)(lambda site, n, make=make: check(site, make(n)))


def disks(count):
    return [f"/dev/disk/by-id/{name}" for name in names(count)]


bootstrap_data(
    *("Bootstrap data", "1 MiB", "limit of 1 MiB"),
    plain=lambda n: padded(START, n),
    gzip=lambda n: gzip.compress(padded(START, n).encode()),
)
bootstrap_data(
    *("Bootstrap data", "1 MiB", "limit of 1 MiB"),
    edge=False,
    gzip_bomb=lambda _: bombs.gzipped(900 * MIB),
    gzip_bomb_in_a_file=lambda _: packed_file(bombs.gzipped(700 * MIB)),
    many_packed_files=lambda n: config(
        write_files=[
            {"path": f"/{name}", "encoding": "gz+b64", "content": content}
            for content in [base64.b64encode(bombs.gzipped(n // 2)).decode()]
            for name in names(900)
        ]
    ),
    aliased_text=lambda _: aliases(4, "a" * 100_000),
    rendered=lambda _: jinja("{% set a = '" + "a" * 4000 + "' %}" + "{{a}}" * 3000),
)
bootstrap_data("The steps made", "3 MiB", "limit of 3 MiB", quotes=steps_of_size)
bootstrap_data(
    *("`write_files`", "5,000", "limit of 5,000"),
    write_files=lambda n: config(write_files=[{"path": f"/{name}"} for name in names(n)]),
    runcmd=lambda n: config(runcmd=names(n)),
    bootcmd=lambda n: config(bootcmd=names(n)),
    sudo=lambda n: config(users=[{"name": "a", "sudo": [f"ALL=/{name}" for name in names(n)]}]),
    ntp=lambda n: config(ntp={"servers": names(n)}),
)
bootstrap_data(
    *("`users`", "100", "limit of 100 "),
    users=lambda n: config(users=[{"name": name} for name in names(n)]),
    groups=lambda n: config(groups=names(n)),
    mounts=lambda n: config(mounts=[[f"LABEL={name}", f"/mnt/{name}"] for name in names(n)]),
    disk_setup=lambda n: config(disk_setup={disk: {"table_type": "gpt", "layout": True} for disk in disks(n)}),
    fs_setup=lambda n: config(fs_setup=[{"device": disk, "filesystem": "ext4"} for disk in disks(n)]),
)
bootstrap_data(
    *("SSH keys", "64", "limit of 64 keys"),
    cloud_config=lambda n: config(users=[{"name": "a", "ssh_authorized_keys": [Key().line for _ in range(n)]}]),
)
bootstrap_data(
    *("YAML", "100 levels", "limit of 100 levels"),
    then="must be a mapping",
    nested=lambda n: "#cloud-config\n" + "[" * n + "]" * n,
    nested_by_an_alias=lambda n: f"#cloud-config\n[&a {'[' * 50}{']' * 50}, {'[' * (n - 51)}*a{']' * (n - 51)}]",
)
bootstrap_data(
    *("YAML", "50,000", "limit of 50,000 values"),
    then="must be a mapping",
    values=lambda n: f"#cloud-config\n[{'a,' * (n - 1)}]",
    aliased=lambda n: f"#cloud-config\n[&a [{'a,' * 999}], {'*a, ' * 48}{'a,' * (n - 49_001)}]",
)
bootstrap_data("YAML", "50,000", "limit of 50,000 values", edge=False, billion_laughs=lambda _: aliases(9, "a"))
bootstrap_data(
    *("A jinja template", "10,000", "limit of 10,000 jinja tokens"),
    # Three for each value, and one for each run of text, of which the frame has two.
    tokens=lambda n: jinja("{{1}}a" * ((n - 2) % 3) + "{{1}}" * ((n - 2) // 3 - (n - 2) % 3)),
)
bootstrap_data(
    "A jinja template", "40", "limit of 40 levels", levels=lambda n: jinja("{{ 'a'" + "|lower" * (n - 2) + " }}")
)
bootstrap_data(
    *("A jinja template", "4,096", "limit of 4096 characters"),
    string=lambda n: jinja(f"{{{{ '{'a' * n}' }}}}"),
    joined=lambda n: jinja(f"{{{{ '{'a' * (n - 1)}' ~ 'a' }}}}"),
)
bootstrap_data(
    *("A jinja template", "4,096", "limit of 4096 characters"),
    edge=False,
    doubled=lambda _: jinja("{% set a = 'a' %}" + "{% set a = a ~ a %}" * 40),
    replaced=lambda _: jinja(f"{{% set a = '{'a' * 4000}' %}}{{{{ a{'.replace(a[0], a)' * 3} }}}}"),
)
bootstrap_data(
    *("A jinja template", "100", "limit of 100 characters"),
    number=lambda n: jinja(f"{{{{ {'1' * n} }}}}"),
    word=lambda n: jinja(f"{{% set {'a' * n} = 1 %}}"),
)


def add_user(site, keys=None, *words):
    return command(site, "user", "add", "a", "--key", file_with(site, keys or Key().line), *words, "--dry-run")


def repeated(flag, values):
    return [word for value in values for word in (flag, value)]


for row, figure, says, name, attempt in [
    ("SSH keys", "64", "limit of 64 keys", "keys", lambda s, n: add_user(s, "\n".join(Key().line for _ in range(n)))),
    ("SSH keys", "8,192", "limit of 8192", "line", lambda s, n: add_user(s, Key().line.ljust(n, "a"))),
    ("SSH keys", "1 MiB", "limit of 1 MiB", "file", lambda s, n: add_user(s, padded(f"{Key().line}\n", n))),
    ("A user's", "16", "limit of 16", "groups", lambda s, n: add_user(s, None, *repeated("--group", names(n)))),
    ("A user's", "32", "at most 32", "login", lambda s, n: add_user(s, None, "--login", "a" * n)),
    ("A user's", "32", "at most 32", "group", lambda s, n: add_user(s, None, "--group", "a" * n)),
    ("Names of", "63", "at most 63", "pool", lambda s, n: command(s, "pool", "create", "a" * n, "--dry-run")),
]:
    CASES.refuses(row, figure, says, name)(attempt)


async def add_release(site, checksums=100, installer=100):
    async def serve(request):
        if request.path.endswith("/install.sh"):
            return web.Response(text=padded("#!/bin/sh\n", installer))
        if not request.path.endswith("/sha256sum-amd64.txt"):
            raise web.HTTPNotFound
        if checksums == GIB:
            return web.Response(body=bombs.gzipped(GIB), headers={"Content-Encoding": "gzip"})
        return web.Response(text=padded(f"{'0' * 64}  k3s\n", checksums))

    app = web.Application()
    app.router.add_get("/{path:.*}", serve)
    async with TestServer(app) as mirror:
        await command(site, "release", "add", "v1.34.3+k3s1", "--from-url", mirror.make_url("/"), "--dry-run")


RELEASE = ("A release's", "1 MiB", "1 MiB")
CASES.refuses(*RELEASE, "checksums")(lambda site, n: add_release(site, checksums=n))
CASES.refuses(*RELEASE, "installer")(lambda site, n: add_release(site, installer=n))
CASES.refuses(*RELEASE, "gzip_bomb", edge=False)(lambda site, _: add_release(site, checksums=GIB))


@CASES.refuses("A cluster's kubeconfig", "1 MiB", "limit of 1 MiB")
def kubeconfig(site, size):
    parse_untrusted_kubeconfig(padded(site.hub.kubeconfig.read_text(), size).encode())


@CASES.refuses("A cluster's kubeconfig", "16 MiB", "limit of 16 MiB")
def kubeconfig_file(site, size):
    path = file_with(site, padded(site.hub.kubeconfig.read_text(), size))
    return command(site, "cluster", "add", "a", "--cluster-kubeconfig", path, "--dry-run")


def create_cluster(site, *words):
    return command(
        site, "cluster", "create", "a", "--hosts", "a", "--version", "1.34.3", "--dry-run", "-o", "yaml", *words
    )


NETWORK = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"


@CASES.refuses("A new cluster's", "1,000,000", "limit of 1,000,000 bytes", then="There is no (pool|host)")
def one_file(site, size):
    return create_cluster(site, "--pod-network", file_with(site, padded(NETWORK, size)))


@CASES.refuses("A new cluster's", "1,000,000", "limit of 1,000,000 bytes", then="There is no (pool|host)")
def files_together(site, size):
    kubeadm = file_with(site, padded("kind: ClusterConfiguration\n", size - 1000), "kubeadm")
    return create_cluster(site, "--pod-network", file_with(site, padded(NETWORK, 1000)), "--kubeadm-config", kubeadm)


@CASES.refuses("A new cluster's", "1,000,000", "limit of .* with aliases expanded", edge=False)
def many_documents_with_aliases(site, _):
    document = f"a: &a {'a' * 1000}\nb: &b [{'*a, ' * 30}]\nc: [{'*b, ' * 30}]\n---\n"
    return create_cluster(site, "--pod-network", file_with(site, document * 700))


async def with_cluster(site, *words):
    if not await site.get(HostwardCluster, "edge"):
        await site.client.create(HostwardCluster(metadata=site.meta("edge")))
    return await command(site, *words)


@CASES.refuses("`cluster kubeconfig", "30d", "to 30d", then="CA")
def kubeconfig_ttl(site, seconds):
    return with_cluster(site, "cluster", "kubeconfig", "edge", "--ttl", f"{seconds}s")


@CASES.refuses("An upgrade's script", "1,000,000", "limit of 1,000,000 bytes")
def script(site, size):
    path = file_with(site, padded("#!/bin/sh\n", size))
    return with_cluster(site, "upgrade", "start", "--script", path, "--dry-run", "-o", "yaml")


@CASES.refuses("A capability's conf", "16 KiB", "limit of 16 KiB", then="has no setting")
def capability_config(site, size):
    path = file_with(site, json.dumps({"a": "a" * (size - len('{"a":""}'))}))
    return with_cluster(site, "capability", "install", "topology", "--config", path, "--no-wait")


@CASES.refuses("A capability's conf", "365d", "limit of 365d")
async def uninstall_delay(site, seconds):
    await with_cluster(site, "capability", "install", "topology", "--no-wait")
    await command(site, "capability", "uninstall", "topology", "--initial-delay", f"{seconds}s", "--no-wait", "--yes")


@CASES.refuses("A capability's conf", "30d", "to 30d")
def manifest_token(site, seconds):
    return with_cluster(site, "capability", "manifest", "--token-only", "--ttl", f"{seconds}s")


for figure, key in ("32", "namespaces"), ("64", "excludeNamespaces"):
    CASES.refuses("Topology's", figure, f"<= {figure}", key)(
        lambda site, n, key=key: with_cluster(
            site, "capability", "install", "topology", "--set", f"{key}={','.join(names(n))}", "--no-wait"
        )
    )


@CASES.refuses("Hosts named in one", "100", "<= 100", then="There is no host")
def impact(site, count):
    return command(site, "topology", "impact", *names(count))


@CASES.refuses("`agents upgrade`", "256", "limit of 256", then="No host named")
def agents_named(site, count):
    return command(site, "agents", "upgrade", *names(count), "--dry-run")


def restore(site, path):
    return offline(site, "restore", path, "--data-dir", site.folder / "data", "--dry-run")


@CASES.refuses("A backup", "256 MiB", "limit of 256 MiB", then="first lines", room=600 * MIB)
def backup_file(site, size):
    with (path := file_with(site, "hostward-backup 1\n")).open("ab") as file:
        file.truncate(size)
    return restore(site, path)


@CASES.refuses("A backup", "1 GiB", "limit of 1 GiB", edge=False)
def backup_unpacked(site, size):
    packed = bombs.gzipped(size)
    head = f"hostward-backup 1\nsha256:{hashlib.sha256(packed).hexdigest()} {len(packed)}\n"
    return restore(site, file_with(site, head.encode() + packed))


@CASES.refuses("The file of signals", "64 KiB", "limit of 64 KiB", then="signals")
def signals(site, size):
    path = file_with(site, padded("other: 1\n", size))
    return offline(site, "node-state", "--kubeconfig", site.hub.kubeconfig, "--signals", path)
