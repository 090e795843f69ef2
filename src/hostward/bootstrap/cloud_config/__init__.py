"""Compiles cloud-config to steps.

It does what cloud-init would do, or refuses the data: nothing is silently skipped.
"""

from hostward.bootstrap.cloud_config.compiler import CloudConfig, compile_cloud_config
from hostward.bootstrap.cloud_config.failures import failed_commands
from hostward.bootstrap.cloud_config.variables import ANY_HOST, HostVariables, Lease

__all__ = ["ANY_HOST", "CloudConfig", "HostVariables", "Lease", "compile_cloud_config", "failed_commands"]
