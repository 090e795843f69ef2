"""Only the preflight's question to the cluster, with a stand-in for curl."""

import subprocess

import pytest

from hostward.bootstrap import steps

SILENT = 28, "curl: (28) Connection timed out after 10001 milliseconds"
NO_ROUTE = 7, "* connect to 10.0.0.1 port 6443 failed: No route to host\ncurl: (7) Failed to connect"
REFUSED = 7, "* connect to 10.0.0.1 port 6443 failed: Connection refused\ncurl: (7) Failed to connect"


@pytest.mark.parametrize(
    ("failure", "lacks", "waits"),
    [(SILENT, "", True), (NO_ROUTE, "", True), (REFUSED, "", False), (SILENT, "x", False)],
)
def test_a_timeout_is_retried_unless_the_install_cannot_go_on_anyway(tmp_path, failure, lacks, waits):
    script = steps.script("preflight/cluster.sh")
    given = f"""
        servers=there lacks={lacks}
        lack() {{ lacks="$lacks$*"; }}
        sleep() {{ touch mended; }}
        curl() {{ [ -e mended ] || {{ echo '{failure[1]}' >&2; return {failure[0]}; }}; }}
    """
    question = script[script.index("reaches_cluster() {") :]
    done = subprocess.run(["sh", "-c", given + question], cwd=tmp_path, capture_output=True, text=True)
    remedy = "Open the way there, and try it: curl -k --noproxy '*' there/livez"
    refusal = f"{lacks}It cannot reach the cluster at there: {failure[1].splitlines()[-1]}. {remedy}"
    assert (done.returncode, done.stdout) == (
        (0, "hostward-wait: no answer from the cluster at there\n") if waits else (1, refusal)
    )
