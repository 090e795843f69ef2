"""Every command is like the others, and the manual names none that is not there."""

import re
from pathlib import Path

import pytest

from tests.support.commands import commands, parses
from tests.support.hub import hostward

ROOT = Path(__file__).parents[3]
SHORT = {"-o": "--output", "-n": "--namespace", "-l": "--selector", "-A": "--all-namespaces", "-y": "--yes"}


def flags_of(command):
    return {name for each in command.params for name in each.opts}


def test_each_command_and_each_of_its_parameters_is_described_in_a_sentence():
    texts = {words: command.help for words, command in commands().items()}
    texts |= {(*words, p.name): p.help for words, each in commands().items() for p in each.params if not p.hidden}
    assert [where for where, text in texts.items() if not re.match(r"[A-Z].*[.:]", text or "", re.DOTALL)] == []


def test_flags_mean_the_same_everywhere():
    for words, command in commands().items():
        flags = flags_of(command)
        for each in command.params:
            assert all(SHORT[name] in each.opts for name in each.opts if name in SHORT), words
        assert "--timeout" in flags or "--no-wait" not in flags, words
        assert "--dry-run" in flags or "--yes" not in flags or words == ("demo",), words
        if words[-1] in ("list", "show", "status"):
            assert "--output" in flags, words
        if words[-1] in ("delete", "revoke", "retire", "uninstall"):
            assert {"--dry-run", "--yes"} <= flags, words


def test_each_command_in_the_manual_exists_with_its_flags():
    texts = [path.read_text() for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/**/*.md"))]
    lines = {
        line
        for text in texts
        for line in re.findall(r"(?:^|`|\$ |sudo )(hostward [a-z][^`\n|>;&\\()'\"]*)", text, re.M)
    }
    assert len(lines) > 100
    assert [line for line in sorted(lines) if not parses(line) and len(line.split()) > 2] == []


def test_each_link_in_the_manual_leads_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
            anchors = {re.sub(r"[^-\w ]", "", each.lower()).replace(" ", "-") for each in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize(
    ("shell", "line", "expected"),
    [
        ("bash", "hostward st", "status"),
        ("bash", "hostward -n shop host re", "release retire retry revoke"),
        ("bash", "hostward host logs a --f", "--follow"),
        ("bash", "hostward host list -o ", "json text yaml"),
        ("bash", "hostward host list --output=j", "json"),
        ("zsh", "hostward host list --output=j", "--output=json"),
        ("fish", "hostward completion ", "bash fish zsh"),
        ("bash", "hostward host show ", ""),  # there is no hub
        ("bash", "hostward host show 'a", ""),
        ("bash", "hostward nothing ", ""),
    ],
)
async def test_completion(tmp_path, shell, line, expected):
    done = await hostward(tmp_path, "completion", shell, f"--line={line}")
    assert (done.out.split(), done.err) == (expected.split(), "")
