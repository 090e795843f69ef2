"""Runs the scripts of a cloud-config on a lab host, without a hub, for tests that have many cases."""

import json

from hostward.bootstrap.cloud_config import HostVariables, compile_cloud_config


class AppliedCloudConfig:
    """Takes the keys of the cloud-config. It stops at the first step that fails, as an agent does."""

    def __init__(self, host, instance_id="i-1", **document):
        data = "#cloud-config\n" + json.dumps(document)
        self._host, self._undo = host, []
        self.steps = compile_cloud_config(data.encode(), HostVariables(host.name, instance_id, "p")).steps
        self.code, self.output = 0, ""
        for step in self.steps:
            self._undo += [undo.script.run for undo in step.undo]
            if step.HasField("run"):
                self.code, said = self._run(step.run.script)
                self.output += said
            if self.code:
                break

    def undo(self):
        """The output of the first undo script that fails, or nothing. Each runs twice, which it must bear."""
        for script in reversed(self._undo):
            for _ in range(2):
                code, said = self._run(script)
                if code:
                    return said or f"exit {code}"
        return ""

    def _run(self, script):
        done = self._host.run(
            "sh", "-c", "cat >/run/step && exec sh /run/step </dev/null 2>&1", stdin=script, check=False
        )
        return done.returncode, done.stdout
