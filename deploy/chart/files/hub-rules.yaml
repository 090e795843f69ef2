# Made by `make generate`. Do not edit.
- apiGroups:
  - hostward.dev
  resources:
  - capabilitycheckpoints
  verbs:
  - get
  - list
  - create
  - patch
  - deletecollection
- apiGroups:
  - hostward.dev
  resources:
  - hostgrants
  - networkbrokers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - hostward.dev
  resources:
  - kubernetesreleases
  - restoreruns
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - hostward.dev
  resources:
  - accessrosters
  - hosttasks
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - hostward.dev
  resources:
  - hostchecks
  verbs:
  - get
  - list
  - watch
  - delete
- apiGroups:
  - hostward.dev
  resources:
  - agentmoves
  - agentupgrades
  - clusterupgrades
  - hostpools
  - networkdefinitions
  - networks
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - hostward.dev
  resources:
  - clustercapabilities
  - hosts
  - hostuserids
  verbs:
  - get
  - list
  - watch
  - patch
  - create
- apiGroups:
  - hostward.dev
  resources:
  - addressleases
  - apiserversets
  - clusterchecks
  - clusterinitlocks
  - clusterlocks
  - jointokens
  - networkbindingtables
  - nodemaintenances
  - nodeoperations
  - nodepodranges
  - restoreholds
  - upgraderuns
  verbs:
  - get
  - list
  - watch
  - patch
  - create
  - delete
- apiGroups:
  - hostward.dev
  resources:
  - hostusers
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - hostward.dev
  resources:
  - agentmoves/status
  - agentupgrades/status
  - clustercapabilities/status
  - clusterchecks/status
  - clusterupgrades/status
  - hostgrants/status
  - hostpools/status
  - hosts/status
  - hosttasks/status
  - hostusers/status
  - jointokens/status
  - networkdefinitions/status
  - networks/status
  - nodemaintenances/status
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - hostwardclustertemplates
  - hostwardmachinetemplates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - hostwardclusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - hostwardmachines
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - hostwardclusters/status
  - hostwardmachines/status
  - hostwardmachinetemplates/status
  verbs:
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  resourceNames:
  - accessrosters.hostward.dev
  - addressleases.hostward.dev
  - agentmoves.hostward.dev
  - agentupgrades.hostward.dev
  - apiserversets.hostward.dev
  - capabilitycheckpoints.hostward.dev
  - clustercapabilities.hostward.dev
  - clusterchecks.hostward.dev
  - clusterinitlocks.hostward.dev
  - clusterlocks.hostward.dev
  - clusterupgrades.hostward.dev
  - hostchecks.hostward.dev
  - hostgrants.hostward.dev
  - hostpools.hostward.dev
  - hosts.hostward.dev
  - hosttasks.hostward.dev
  - hostuserids.hostward.dev
  - hostusers.hostward.dev
  - hostwardclusters.infrastructure.cluster.x-k8s.io
  - hostwardclustertemplates.infrastructure.cluster.x-k8s.io
  - hostwardmachines.infrastructure.cluster.x-k8s.io
  - hostwardmachinetemplates.infrastructure.cluster.x-k8s.io
  - jointokens.hostward.dev
  - kubernetesreleases.hostward.dev
  - networkbindingtables.hostward.dev
  - networkbrokers.hostward.dev
  - networkdefinitions.hostward.dev
  - networks.hostward.dev
  - nodemaintenances.hostward.dev
  - nodeoperations.hostward.dev
  - nodepodranges.hostward.dev
  - restoreholds.hostward.dev
  - restoreruns.hostward.dev
  - upgraderuns.hostward.dev
  verbs:
  - create
  - patch
