"""How the programs that run for long set their process up."""

import os
import resource


def allow_many_connections() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


def prepare_for_grpc() -> None:
    """Call it before grpc is imported. Its fork handlers can crash a child, such as a kubeconfig's plugin."""
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
