"""Run a cluster's capabilities, in it or beside it."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.api.meta import Key
from hostward.api.names import CLUSTER_AGENT
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.base.files import decode_text, read_input
from hostward.cli.main import new_app
from hostward.cli.shared import workload_access
from hostward.cli.shared.server_process import prepare_for_grpc
from hostward.cli.shared.workload_access import LINGER_IN_POD, Bind, Debug, Kubeconfig, KubeContext
from hostward.wire.patterns import LABEL
from hostward.wire.token import parse_token

app = new_app()


@app.command()
def run(
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
    token_file: Annotated[
        Path | None, Option(help="From `capability manifest --token-only`. Default: the token in its Secret.")
    ] = None,
    secret: Annotated[str, Option(metavar="NAMESPACE/NAME", help="Where it keeps its key.")] = str(CLUSTER_AGENT),
    bind: Bind = None,
    debug: Debug = False,
) -> None:
    """Connect a cluster to its hub, and run the capabilities that are installed for it."""
    if not (secret_name := re.fullmatch(f"({LABEL})/(?P<name>{LABEL})", secret)):
        raise InputError(f"Write --secret as NAMESPACE/NAME, such as {CLUSTER_AGENT}.")
    token = parse_token(decode_text(read_input(token_file, 64 * 1024), str(token_file))) if token_file else None
    as_pod = workload_access.runs_as_pod(kubeconfig, context)

    prepare_for_grpc()
    import uvloop

    from hostward.cluster.agent import main
    from hostward.cluster.capabilities import CAPABILITIES

    options = main.Options(
        access=workload_access.access_to(kubeconfig, context, as_pod),
        secret=Key(secret_name[1], secret_name["name"]),
        token=token,
        bind=workload_access.listening_address(bind, as_pod),
        linger=parse_duration(LINGER_IN_POD).total_seconds() if as_pod else 0,
        environ=os.environ,
    )
    workload_access.prepare_to_serve(debug)
    uvloop.run(main.serve(options, CAPABILITIES))
