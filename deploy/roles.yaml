# Made by `make generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-team
rules:
- apiGroups:
  - hostward.dev
  resources:
  - clustercapabilities
  - clusterchecks
  - clusterupgrades
  - hostpools
  - hostusers
  - networks
  - nodemaintenances
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - hostwardclusters
  - hostwardclustertemplates
  - hostwardmachines
  - hostwardmachinetemplates
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - hostward.dev
  resources:
  - hostpools/scale
  verbs:
  - get
  - update
  - patch
- apiGroups:
  - hostward.dev
  resources:
  - apiserversets
  - clusterinitlocks
  - clusterlocks
  - hosttasks
  - nodeoperations
  - nodepodranges
  - restoreholds
  - upgraderuns
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-admin
rules:
- apiGroups:
  - hostward.dev
  resources:
  - accessrosters
  - addressleases
  - agentmoves
  - agentupgrades
  - clustercapabilities
  - clusterchecks
  - clusterupgrades
  - hostchecks
  - hostgrants
  - hostpools
  - hosts
  - hostuserids
  - hostusers
  - jointokens
  - kubernetesreleases
  - networkbrokers
  - networkdefinitions
  - networks
  - nodemaintenances
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - hostwardclusters
  - hostwardclustertemplates
  - hostwardmachines
  - hostwardmachinetemplates
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - hostward.dev
  resources:
  - hostpools/scale
  verbs:
  - get
  - update
  - patch
- apiGroups:
  - hostward.dev
  resources:
  - apiserversets
  - clusterinitlocks
  - clusterlocks
  - hosttasks
  - networkbindingtables
  - nodeoperations
  - nodepodranges
  - restoreholds
  - restoreruns
  - upgraderuns
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  resourceNames:
  - hub-leader
  - replica-embedded
