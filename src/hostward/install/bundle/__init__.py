"""Builds what a host downloads from the hub: the install script, and the agent with a Python of its own."""

from hostward.install.bundle.build import Bundle, agent_build, agent_bundle
from hostward.install.bundle.contents import ARCHITECTURES, install_script

__all__ = ["ARCHITECTURES", "Bundle", "agent_build", "agent_bundle", "install_script"]
