"""Hostward as its users get it: installed, and away from the checkout."""

import ast
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata

import pytest

from tests.support.chart import ROOT
from tests.support.hub import Hub, environment


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def sources():
    files = (path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(ROOT / "src")) for path in files}


@pytest.mark.extended
def test_a_wheel_made_from_what_the_dockerfile_copies_has_every_file_and_starts_a_hub(cluster, hub, tmp_path):
    copied = re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    (context := tmp_path / "context").mkdir()
    for name in " ".join(copied).split():
        assert f"!{name}" in (ROOT / ".dockerignore").read_text().split()
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / (ROOT / name).name)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, context)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == sources()
        assert any(name.endswith(".dist-info/extra_metadata/CHANGELOG.md") for name in wheel.namelist())
        venv.create(home := tmp_path / "venv")
        wheel.extractall(packages := next(home.glob("lib/*/site-packages")))
    # The libraries, but not the checkout: .pth files are not read in a folder that one of them names.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = [home / "bin/python", "-I"]
    script = "from hostward.lab import node_state as n; print(n.SERVER.exists() and n.EXAMPLE.exists() and n.__file__)"
    assert run(*python, "-c", script).startswith(str(home))
    with cluster.replica(tmp_path / "from-wheel") as installed:
        installed.program = [*python, "-m", "hostward"]
        assert installed.start().health("/readyz")[0] == 200


def test_no_module_needs_the_checkout_or_a_library_that_only_developers_have():
    def closure(name):
        lines = (line for line in metadata.requires(name) or () if ";" not in line)
        return {metadata.distribution(name).name}.union(*(closure(re.split(r"[^\w.-]", line)[0]) for line in lines))

    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    libraries = set().union(*(closure(re.split(r"[^\w.-]", line)[0]) for line in declared))
    tops = {top for top, names in metadata.packages_distributions().items() if libraries & set(names)}
    for path in (ROOT / "src").rglob("*.py"):
        text = path.read_text()
        assert not re.search(r"__file__\)[.\w()]*\.(parents\[|parent\.parent)", text), f"{path} looks upward"
        lines = re.findall(r"^\s*((?:import [\w.]+|from [\w.]+ import \w+))", text, re.MULTILINE)
        for node in (ast.parse(line).body[0] for line in lines):
            top = (node.module if isinstance(node, ast.ImportFrom) else node.names[0].name).partition(".")[0]
            assert top in {"hostward", *tops, *sys.stdlib_module_names}, f"{path} imports {top}"


@pytest.mark.extended
def test_from_a_git_url_in_a_clean_environment_a_hub_runs_and_commands_find_it(tmp_path):
    """Of the last commit. The demo is left to tests/lab, which has the time for it."""
    if not (ROOT / ".git").exists():
        pytest.skip("this copy has no history")
    venv.create(home := tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python"]
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", f"git+{ROOT.as_uri()}")
    with Hub(tmp_path / "hub", confined=False) as hub:
        hub.program = [home / "bin/hostward"]
        hub.start()
        assert "hw1." in run(*hub.program, "token", "create", env=environment(hub.home), cwd=tmp_path)
