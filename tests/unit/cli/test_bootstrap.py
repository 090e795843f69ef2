"""`hostward bootstrap`, with no hub. Rendered scripts run on a temporary folder."""

import codecs
import gzip
import json
import os
import stat
import subprocess
import sys

import pytest

TOKEN = "abcdef.0123456789abcdef"
JOIN = f"""\
## template: jinja
#cloud-config
write_files:
- path: /run/kubeadm/join.yaml
  owner: root:adm
  permissions: '0640'
  content: "token: {TOKEN}, name: {{{{ v1.local_hostname }}}}"
- {{path: /etc/{TOKEN}, append: true, content: unshaped-secret}}
runcmd:
- kubeadm join --token {TOKEN} unshaped-secret
"""


def hostward(*words, stdin=b""):
    command = [sys.executable, "-m", "hostward", "bootstrap", *map(str, words)]
    return subprocess.run(command, input=stdin, capture_output=True, env=os.environ | {"KUBECONFIG": "/nonexistent"})


def cloud_config(**document):
    return f"## template: jinja\n#cloud-config\n{json.dumps(document, ensure_ascii=False)}".encode()


def test_check_lists_the_steps_and_no_secret(tmp_path):
    (tmp_path / "data").write_text(JOIN)
    text, document = hostward("check", tmp_path / "data"), hostward("check", tmp_path / "data", "-o", "json")
    assert (text.returncode, text.stderr) == (0, b"")
    assert b"write /run/kubeadm/join.yaml (0640, root:adm, 45 bytes)" in text.stdout
    summary = json.loads(document.stdout)
    assert (summary["distribution"], summary["programs"]) == ("kubeadm", ["kubeadm join"])
    assert [step["action"] for step in summary["steps"]][:2] == ["write", "append"]
    assert summary["steps"][-1]["action"] == "run"
    for secret in (b"0123456789abcdef", b"unshaped-secret"):
        assert secret not in text.stdout + document.stdout


def test_check_leaves_plain_paths_whole_and_takes_no_piece_of_a_password_for_a_program():
    files = [{"path": "/etc/etcd/etcd.conf", "content": "key: etcd"}]
    data = cloud_config(
        write_files=files, runcmd=["mysql -uroot -pab;Xk29fjs83k", "login --password letmein", "letmein"]
    )
    summary = json.loads(hostward("check", "-", "-o", "json", stdin=data).stdout)
    assert (summary["steps"][0]["path"], summary["programs"]) == ("/etc/etcd/etcd.conf", ["mysql", "login"])


def test_data_as_people_save_it_renders_the_same():
    saved = codecs.BOM_UTF8 + f"\n\n{JOIN}".replace("\n", "\r\n").encode()
    scripts = {
        hostward("render", "-", "--hostname", "n", stdin=data).stdout for data in (JOIN.encode(), gzip.compress(saved))
    }
    assert [script[:10] for script in scripts] == [b"#!/bin/sh\n"]


@pytest.mark.parametrize(
    ("words", "data", "cause"),
    [
        (["check", "/nonexistent"], "", "Cannot read /nonexistent"),
        (["check", "-"], f"{JOIN}packages: [{TOKEN}]", "`packages` (line 11)"),
        (["check", "-"], JOIN + "#" * 2**20, "1 MiB"),
        (["render", "-", "--hostname", "n"], f"{JOIN}- '{TOKEN}", "line 11"),
        (["render", "-", "--hostname", "a'; b"], JOIN, "--hostname must be"),
        (["render", "-", "--hostname", "n", "--address", "fe80::1%$(x)"], JOIN, "not an IP address"),
    ],
    ids=["no file", "a key", "too large", "bad YAML", "a host name", "an address"],
)
def test_bad_input_gets_one_line_without_secrets_and_no_script(words, data, cause):
    done = hostward(*words, stdin=data.encode())
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)
    assert cause in done.stderr.decode()
    assert TOKEN not in done.stderr.decode()


def test_a_rendered_script_does_what_the_data_says_with_the_callers_programs(tmp_path):
    (tmp_path / "kubeadm").write_text('#!/bin/sh\necho "$@" >joined\n')
    (tmp_path / "kubeadm").chmod(0o755)
    (tmp_path / "tmp").mkdir()
    names = "{{ ds.meta_data.local_hostname }} {{ ds.meta_data.instance_id }} {{ ds.meta_data.provider_id }}"
    data = cloud_config(
        write_files=[{"path": f"{tmp_path}/a/names", "content": names, "permissions": "0604"}],
        runcmd=[f"cd {tmp_path}", "export A='it is'", "cat; false", 'echo "$A" >said # all', ["kubeadm", "$A", "`b`"]],
    )
    script = hostward("render", "-", "--hostname", "n1", "--provider-id", "own://7", stdin=data).stdout
    environment = {"PATH": str(tmp_path), "TMPDIR": str(tmp_path / "tmp")}
    done = subprocess.run(["/bin/sh"], input=script, capture_output=True, env=environment, umask=0o077)
    assert done.returncode == 0, done.stderr
    assert b"entry 3" in done.stderr
    assert [(tmp_path / name).read_text() for name in ("a/names", "said", "joined")] == [
        "n1 n1 own://7",
        "it is\n",
        "$A `b`\n",
    ]
    assert [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("a", "a/names", "said")] == [
        0o755,
        0o604,
        0o644,
    ]
    assert list((tmp_path / "tmp").iterdir()) == []
