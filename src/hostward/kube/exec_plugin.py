"""Runs a kubeconfig's credential plugin."""

import asyncio
import contextlib
import os
import subprocess

import msgspec

from hostward.api.meta import Model, Time
from hostward.base.json_text import decode_json
from hostward.kube.access import ExecPlugin
from hostward.kube.errors import KubeError

_TIMEOUT = 300  # long enough for a person to log in with a browser


class IssuedCredential(Model):
    """What a plugin printed. Its `repr` shows none of the secrets."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Time | None = None

    def __repr__(self) -> str:
        return "IssuedCredential()"


class _ExecCredential(Model):
    api_version: str
    status: IssuedCredential


async def run_plugin(plugin: ExecPlugin) -> IssuedCredential:
    what = f"The kubeconfig's credential plugin {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise KubeError(f"{what} needs a terminal, and there is none.")
    spec = {"interactive": interactive} | ({"cluster": msgspec.Raw(plugin.cluster_info)} if plugin.cluster_info else {})
    info = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=dict(plugin.environ, KUBERNETES_EXEC_INFO=info.decode()),
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,  # stderr stays ours: a plugin prints its login address there
        )
    except OSError as error:
        raise KubeError(f"{what} cannot be run: {error.strerror}. {plugin.install_hint}".strip()) from None
    try:
        async with asyncio.timeout(_TIMEOUT):
            output, _ = await process.communicate()
    except TimeoutError:
        raise KubeError(f"{what} gave no answer in {_TIMEOUT} s.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        raise KubeError(f"{what} failed with exit code {process.returncode}.")
    try:
        answer = decode_json(output, type=_ExecCredential)
    except ValueError:
        raise KubeError(f"{what} did not print an ExecCredential.") from None
    if answer.api_version != plugin.api_version:
        raise KubeError(f"{what} did not answer in {plugin.api_version}. Check `exec.apiVersion`.")
    if not (answer.status.token or (answer.status.client_certificate_data and answer.status.client_key_data)):
        raise KubeError(f"{what} gave neither a token nor a certificate with its key.")
    return answer.status
