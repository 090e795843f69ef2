"""Generates values for each field of a CRD's schema: usual ones, and ones on the edge of what it allows."""

import functools

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

ODD_CHARACTERS = "\n\r\t\v\f\x00\x1c\x85\xa0\u2003\u2028\u3000\ufeff\u0663\u212a\xe9\U0001f600\\\"',"
"""Spaces, digits and letters of which Go and Python think differently, and what JSON has to escape."""
TIMES = [
    *(f"2030-01-31T18:00:00{end}" for end in (",123456789+00:00", "x5Z", ".5z", ".1234567890123Z", "", ".Z", "Z\n")),
    *(f"2030-01-31T18:00:00{end}" for end in ("+24:00", "+00:60", "-99:99", "-23:59", "+0100", "Ztrailing")),
    *(f"{day}T00:00:00Z" for day in ("0000-01-01", "0001-01-01", "2030-02-30", "2100-02-29", "2030-13-01")),
    *("2030-01-31t18:00:00Z", "2030-01-31 18:00:00Z", "2030-01-31T24:00:00Z", "2030-06-30T23:59:60Z", "2030-01-31", ""),
    *("9999-12-31T23:59:59Z", "9999-12-31T23:59:59.9999999Z", "9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"),
]
NUMBERS = [0, -1, 1.0, 1.5, 1e3, 1e15, 1e18, 1e19, 1e21, 1e300, -0.0, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 10**30]
NUMBERS += [1.0000000001, 1000.0000001, 0.9999999999, 1e-12, 2147483647.5, -1.0000000001]
BASE64 = ["", "YQ==", "YQ", "YQ=", "YR==", "YQ==\n", "Y\nQ==", "YQ\r\n==", "\n", "-_-_", "YQ==YQ==", "====", " YQ=="]
OTHER_TYPES = [None, "", "1", 1, True, [], {}]


def usual(schema, random):
    """Return a value of the sort that the schema is meant for."""
    if "enum" in schema:
        return random.choice(schema["enum"])
    if form := {"date-time": "2030-01-31T18:00:00Z", "byte": "YQ=="}.get(schema.get("format")):
        return form
    match schema.get("type", "integer"):
        case "integer":
            return random.randint(schema.get("minimum", 1), schema.get("maximum", 100))
        case "boolean":
            return random.random() < 0.5
        case "object":
            return {"free": [{"form": 1.5}, None]}
    texts = _matching(schema.get("pattern", "^[a-z]*$"))
    return random.choice([text for text in texts if schema.get("minLength", 0) <= len(text) <= _longest(schema)])


def edges(schema, random):
    """Return values that the API server may or may not accept."""
    if schema.get("format") == "date-time":
        return [*TIMES, *OTHER_TYPES]
    if schema.get("format") == "byte":
        return [*BASE64, *OTHER_TYPES]
    if schema.get("type", "integer") == "integer":
        bounds = [schema[name] + step for name in ("minimum", "maximum") if name in schema for step in (-1, 0, 1)]
        return [*NUMBERS, *bounds, "10%", *OTHER_TYPES]
    if schema["type"] != "string":
        return OTHER_TYPES
    texts = []
    for character in ODD_CHARACTERS:
        text = usual(schema, random)
        place = random.choice([len(text), random.randint(0, len(text))])
        texts.append(text[:place] + character + text[place:])
    longest = min(_longest(schema), 10_000)
    return [*texts, "a" * longest, "a" * (longest + 1), "\U0001f600" * longest, *OTHER_TYPES]


def build(schema, leaf, path=""):
    """Build an object with every field. `leaf(path, schema)` returns each value, by the API server's path."""
    if "properties" in schema:
        return {name: build(part, leaf, f"{path}.{name}".lstrip(".")) for name, part in schema["properties"].items()}
    if "items" in schema:
        return [build(schema["items"], leaf, f"{path}[0]")]
    if "additionalProperties" in schema:
        return {"key": build(schema["additionalProperties"], leaf, f"{path}.key")}
    return leaf(path, schema)


def _longest(schema):
    return schema.get("maxLength", 300)


@functools.cache
def _matching(pattern):
    """Return strings that match a pattern. Go's class of spaces is removed first, since Python does not know it."""
    found = []

    @seed(0)
    @settings(max_examples=12, phases=[Phase.generate], database=None, suppress_health_check=list(HealthCheck))
    @given(st.from_regex(pattern.replace(r"\p{Z}", ""), fullmatch=True, alphabet=st.characters(codec="ascii")))
    def collect(text):
        found.append(text)

    collect()
    return found
