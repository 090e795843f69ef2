# A new cluster of one control plane and one worker, on the hosts of team.yaml's pool. See docs/guides/clusters.md.
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: HostwardCluster
metadata:
  name: tills
  namespace: shop
spec:
  kubeadm: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: HostwardMachine
metadata:
  name: tills-1
  namespace: shop
spec:
  cluster: tills
  role: ControlPlane
  version: 1.33.4
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: HostwardMachine
metadata:
  name: tills-2
  namespace: shop
spec:
  cluster: tills
  version: 1.33.4
