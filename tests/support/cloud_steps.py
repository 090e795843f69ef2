"""Runs the scripts of a cloud-config on a lab host, without a hub, for tests that have many cases."""

import json

from hostward.bootstrap.cloud_config import HostVariables, compile_cloud_config


class AppliedCloudConfig:
    """Runs a cloud-config, given as keyword arguments. Like an agent, it stops at the first step that fails."""

    def __init__(self, host, instance_id="i-1", **document):
        data = "#cloud-config\n" + json.dumps(document)
        self._host, self._undo = host, []
        self.steps = compile_cloud_config(data.encode(), HostVariables(host.name, instance_id, "p")).steps
        self.code, self.output = 0, ""
        for step in self.steps:
            self._undo += [undo.script.run for undo in step.undo]
            if step.HasField("run"):
                self.code, output = self._run(step.run.script)
                self.output += output
            if self.code:
                break

    def undo(self):
        """Run the undo scripts, and return the output of the first that fails, or an empty string.

        Each script runs twice, because it must be idempotent.
        """
        for script in reversed(self._undo):
            for _ in range(2):
                code, output = self._run(script)
                if code:
                    return output or f"exit {code}"
        return ""

    def _run(self, script):
        done = self._host.run(
            "sh", "-c", "cat >/run/step && exec sh /run/step </dev/null 2>&1", stdin=script, check=False
        )
        return done.returncode, done.stdout
