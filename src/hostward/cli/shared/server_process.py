"""Sets up the process of a command that runs as a server."""

import os
import resource


def allow_many_connections() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


def prepare_for_grpc() -> None:
    """Turn gRPC's fork handlers off, before grpc is imported. They can crash a child, such as a credential plugin."""
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
