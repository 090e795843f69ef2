"""Tell workloads that their node is going away."""

import logging
import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.cli.main import new_app
from hostward.cli.shared import workload_access
from hostward.cli.shared.workload_access import LINGER_IN_POD, LOOPBACK, Bind, Debug, Kubeconfig, KubeContext
from hostward.cluster.node_state.client import IN_CLUSTER_URL, NodeStateClient
from hostward.cluster.node_state.hook import Hook, Stopped
from hostward.cluster.node_state.state import MAX_WAITING, PORT, State

app = new_app()

_MARK = "MARK:KEY[=VALUE]"


@app.callback(invoke_without_command=True)
def serve(
    invocation: typer.Context,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
    port: Annotated[int, Option(min=1, max=65535, help="For questions; also /healthz, /readyz and /metrics.")] = PORT,
    bind: Bind = None,
    metrics_port: Annotated[
        int | None, Option(min=0, max=65535, help=f"A further port, or 0. Default: 8080 if --port is {PORT}.")
    ] = None,
    health_probes_port: Annotated[
        int | None, Option(min=0, max=65535, help=f"A further port, or 0. Default: 8081 if --port is {PORT}.")
    ] = None,
    going: Annotated[
        list[str] | None,
        Option(metavar=_MARK, help="A taint, label, annotation or condition that means that a node is going."),
    ] = None,
    advisory: Annotated[list[str] | None, Option(metavar=_MARK, help="One that means that it may go.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar=_MARK, help="A built-in signal to pass over.")] = None,
    signals: Annotated[Path | None, Option(metavar="FILE", help="More signals, as YAML.")] = None,
    events: Annotated[
        bool, Option("--events", envvar="HOSTWARD_NODE_STATE_EVENTS", help="Write an Event when a state changes.")
    ] = False,
    max_waiting: Annotated[int, Option(min=1, help="The most requests to hold at once.")] = MAX_WAITING,
    linger: Annotated[
        str | None,
        Option(metavar="DURATION", help=f"Go on for so long after SIGTERM. Default: {LINGER_IN_POD} in a pod."),
    ] = None,
    debug: Debug = False,
) -> None:
    """Serve whether each node of a cluster is going away, at /v1/nodes/NAME. It needs no hub."""
    if invocation.invoked_subcommand:
        if kubeconfig or context or bind or port != PORT:
            raise InputError("`wait` asks a node-state server, and takes none of the server's flags. Give it --url.")
        return
    import uvloop

    from hostward.cluster.node_state import main
    from hostward.cluster.node_state.configuration import load_signals, signal_from_flag
    from hostward.cluster.node_state.signals import Meaning

    flags = {Meaning.IGNORE: ignore, Meaning.ADVISORY: advisory, Meaning.GOING: going}
    own = [signal_from_flag(text, means) for means, texts in flags.items() for text in texts or ()]
    if signals:
        own += load_signals(signals)
    as_pod = workload_access.runs_as_pod(kubeconfig, context)
    options = main.Options(
        host=workload_access.listening_address(bind, as_pod),
        port=port,
        health_ports={"--metrics-port": metrics_port, "--health-probes-port": health_probes_port},
        signals=tuple(own),
        events=events,
        max_waiting=max_waiting,
        linger=parse_duration(linger or (LINGER_IN_POD if as_pod else "0")).total_seconds(),
        access=workload_access.access_to(kubeconfig, context, as_pod),
    )
    workload_access.prepare_to_serve(debug)
    uvloop.run(main.serve(options))


@app.command(context_settings={"allow_interspersed_args": False})
def wait(
    command: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND]", help="What to run then. Left out: print the answer.")
    ] = None,
    node: Annotated[
        str | None, Option(envvar=["KUBERNETES_NODE_NAME", "NODE_NAME"], help="The Node to wait for.")
    ] = None,
    url: Annotated[
        str | None,
        Option(
            envvar="HOSTWARD_NODE_STATE_URL",
            help=f"The server. Default: {IN_CLUSTER_URL} in a pod, and loopback elsewhere.",
        ),
    ] = None,
    timeout: Annotated[str | None, Option(metavar="DURATION", help="Give up after this, with exit code 124.")] = None,
    until: Annotated[
        State, Option(case_sensitive=False, help="With `unknown`, wait for a notice to be withdrawn.")
    ] = State.SHUTTING_DOWN,
    term_grace: Annotated[
        str, Option(metavar="DURATION", help="After SIGTERM, wait so much longer; then exit with code 143.")
    ] = "2s",
) -> None:
    """Wait until a node is going away. Then print the answer, or run COMMAND with it in NODE_STATE_* variables."""
    hook = Hook()
    name = (node or "").strip().lower()
    if not name:
        raise InputError("Name the node with --node, or set NODE_NAME from the pod's spec.nodeName.")
    if command and not shutil.which(command[0]):  # now, and not when the node is going
        raise InputError(f"There is no program {quoted(command[0], 200)} to run. Check its path and its mode.")
    client = NodeStateClient(url or (IN_CLUSTER_URL if workload_access.in_pod() else f"http://{LOOPBACK}:{PORT}"))
    seconds = None if timeout is None else parse_duration(timeout).total_seconds()
    grace = parse_duration(term_grace).total_seconds()
    logging.basicConfig(format="%(message)s")
    try:
        state = hook.wait(client, name, until, seconds, grace)
    except Stopped as stopped:
        print(stopped, file=sys.stderr)
        raise typer.Exit(stopped.exit_code) from None
    if command:
        raise typer.Exit(hook.run(command, state, os.environ))
    print(msgspec.json.encode(state).decode())
