"""A stand-in for Cluster API's controllers, which the lab cannot download.

It makes the writes that the core and kubeadm bootstrap controllers make, in their order, as far as an infrastructure
provider can notice them. It has no MachineDeployment and no KubeadmControlPlane, and it drains nothing. It works on
plain JSON and shares no model with the hub, so that a test notices a field which the hub misspells.
"""

SERVICE = "cluster-api-stand-in"
