"""How an agent says which build it is: after a `+` in its version, as in `0.1.0+5f2c0e9a41b7d386`."""

FILE = "build"
"""At the top of a bundle. It holds the build's name."""
UNBUNDLED = "local"
"""The build of an agent that came some other way, such as by pip."""


def build_of(agent_version: str) -> str:
    """Empty for an agent from before builds had names."""
    return agent_version.partition("+")[2]
