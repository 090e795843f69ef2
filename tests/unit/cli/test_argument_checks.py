"""Every command understands its words or refuses them. The words are only parsed: no command is run."""

import io
import json
import sys
from pathlib import Path

import pytest

from hostward.agent import main as agent
from hostward.base.clock import go_duration
from hostward.base.errors import InputError
from hostward.base.terminal import escaping_output
from hostward.base.text import ending, quoted, shortened
from hostward.cli import output
from hostward.cli.options import Format
from tests.support.commands import commands
from tests.support.hub import hostward

NOT_UTF8 = b"caf\xe9".decode(errors="surrogateescape")
CONTROLS = "a\x1b]0;title\x07\x1b[2J\x9b2J\r\u202eb"


def options(chosen=lambda option: True):
    found = [
        (command, option)
        for command in commands().values()
        for option in command.params
        if option.param_type_name == "option" and not option.is_flag and chosen(option)
    ]
    assert found
    return found


def refusal(command, *words):
    with pytest.raises(InputError) as refused:
        command.make_context("hostward", list(words))
    return str(refused.value)


def parsed(line, *more):
    noun, verb, *words = line.split()
    return commands()[noun, verb].make_context("hostward", [*words, *more]).params


def test_no_option_with_one_value_drops_the_first_of_two():
    for command, option in options(lambda each: not each.multiple):
        first, last = option.opts[0], option.opts[-1]
        assert f"{first} takes one value" in refusal(command, first, "a", last, "b")
    assert "--sudo and --no-sudo contradict" in refusal(commands()["user", "add"], "dana", "--sudo", "--no-sudo")


def test_a_repeat_that_loses_nothing_is_accepted():
    found = parsed("upgrade start -n a --namespace=a --skip x --skip y --yes -y")
    assert (found["namespace"], list(found["skip"]), found["yes"]) == ("a", ["x", "y"], True)


def test_no_option_takes_an_unset_variable_for_its_default():
    for command, option in options(lambda each: "''" not in (each.help or "")):
        assert f"{option.opts[0]} is empty" in refusal(command, option.opts[0], "")
    assert "NAME is empty" in refusal(commands()["upgrade", "abort"], "")
    assert list(parsed("user add dana --group", "")["group"]) == [""]


def test_no_option_takes_the_next_flag_for_its_value():
    for command, option in options():
        assert f"{option.opts[0]} needs a value" in refusal(command, option.opts[0], option.opts[0])
    assert "followed by --dry-run" in refusal(commands()["maintenance", "start"], "a", "--reason", "--dry-run")
    assert parsed("maintenance start a --reason=--dry-run")["reason"] == "--dry-run"


def test_only_a_file_name_may_be_other_than_utf8():
    for command, option in options(lambda each: each.type_descriptor.annotation is not Path):
        assert f"{option.opts[0]} is not UTF-8" in refusal(command, option.opts[0], NOT_UTF8)
    assert "NAME is not UTF-8" in refusal(commands()["host", "show"], NOT_UTF8)
    assert str(parsed("upgrade start --script", NOT_UTF8)["script"]) == NOT_UTF8


def test_no_duration_takes_months_for_minutes_and_no_size_lacks_its_unit():
    for command, option in options(lambda each: each.metavar == "DURATION"):
        assert f"{option.opts[0]}: '6M' could be months or minutes" in refusal(command, option.opts[0], "6M")
    for command, option in options(lambda each: each.metavar == "SIZE"):
        assert f"{option.opts[0]}: '16' has no unit" in refusal(command, option.opts[0], "16")
    with pytest.raises(InputError, match="less than a second"):
        go_duration("300ms")


@pytest.mark.parametrize(
    ("words", "said"), [(["--name", "a", "--name", "b"], "takes one value"), (["--name", NOT_UTF8], "not UTF-8")]
)
def test_the_agents_parser_refuses_the_same(words, said):
    with pytest.raises(InputError, match=said):
        agent._parser().parse_args(["agent", "run", *words])


@pytest.mark.parametrize(
    "words", [[CONTROLS], ["host", CONTROLS], ["host", "list", f"--{CONTROLS}"], ["bootstrap", "check", CONTROLS]]
)
async def test_an_error_quotes_control_characters_as_escapes(tmp_path, words):
    done = await hostward(tmp_path, *words)
    assert done.code == 2
    assert "title" in done.err
    assert (done.out + done.err).replace("\n", "").isprintable()


def test_a_document_keeps_its_values_and_cannot_steer_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", printed := io.StringIO())
    with escaping_output():
        output.document([CONTROLS], Format.JSON)
    assert printed.getvalue().replace("\n", "").isprintable()
    assert json.loads(printed.getvalue()) == [CONTROLS]


def test_text_that_is_cut_has_a_mark_and_stays_within_its_limit():
    assert [cut("abcdefgh", 8) for cut in (shortened, ending)] == ["abcdefgh"] * 2
    assert [cut("abcdefgh", 7) for cut in (shortened, ending, quoted)] == ["abcd...", "...efgh", "'abcd...'"]
