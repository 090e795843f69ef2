import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api.upgrades import Window
from hostward.base.errors import InputError
from hostward.cli.commands.upgrade.flags import parse_amount, parse_window, read_script_file

SCRIPT = "#!/bin/sh\necho 'é'\n"


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("22:00-4:00 Europe/London", ""),
        ("  mon - WED  22:00 \u2013 04:00 europe/london", "Mon Tue Wed"),
        ("Friday-Monday 22:00-04:00 Europe/London", "Mon Fri Sat Sun"),
        ("Sun, Sat,tue 22:00-04:00 Europe/London", "Tue Sat Sun"),
    ],
)
def test_a_window_may_be_written_in_many_ways(text, days):
    assert parse_window(text) == Window(start="22:00", end="04:00", time_zone="Europe/London", days=tuple(days.split()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("22:00-04:00", "Europe/London"),
        ("22:00-22:00 UTC", "two different times"),
        ("25:00-04:00 UTC", "from 00:00 to 23:59"),
        ("22:00-04:00 Europe/Lundun", "no time zone 'Europe/Lundun'"),
        ("Mo-Fr 22:00-04:00 UTC", "'Mo-Fr' is not a day"),
    ],
)
def test_a_bad_window_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_window(text)


@given(
    st.lists(st.sampled_from(["Mon", "sat", "-", ",", " ", "22:00", "4:30", "24:00", "UTC", "٣", "\n"])).map("".join)
)
def test_any_window_is_read_or_refused(text):
    try:
        window = parse_window(f"{text} 1:00-2:00 UTC")
    except InputError:
        return
    assert (window.start, window.end, len(window.days)) == ("01:00", "02:00", len(set(window.days)))


@pytest.mark.parametrize("text", ["0", "0%", "101%", "1.5", "-1", "", "two"])
def test_a_bad_amount_names_its_flag(text):
    with pytest.raises(InputError, match=r"^--wave"):
        parse_amount(text, "--wave")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [SCRIPT, SCRIPT.replace("\n", "\r\n"), f"\n\n{SCRIPT}", f"\r\n{SCRIPT}"])
def test_a_script_is_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "s").write_bytes(text.encode(encoding))
    assert read_script_file(tmp_path / "s") == SCRIPT.encode()


def test_a_script_that_carries_data_is_left_alone(tmp_path):
    (tmp_path / "s").write_bytes(data := b"#!/bin/sh\nexit\n\xff\r\n\0")
    assert read_script_file(tmp_path / "s") == data


@pytest.mark.parametrize(
    ("data", "cause"), [(b" \n", "empty"), (b"\x7fELF\0", "not a script"), (b"#" * 1_000_001, "larger")], ids=len
)
def test_what_is_no_script_is_refused(tmp_path, data, cause):
    (tmp_path / "s").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_script_file(tmp_path / "s")
