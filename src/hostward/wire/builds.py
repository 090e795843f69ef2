"""An agent's version names its build after a `+`, as in `0.1.0+5f2c0e9a41b7d386`."""

FILE = "build"
"""The file at the top of a bundle that contains the build's name."""
UNBUNDLED = "local"
"""The build of an agent that came some other way, such as by pip."""


def build_of(agent_version: str) -> str:
    """Return the name of the build in an agent's version."""
    return agent_version.partition("+")[2]
