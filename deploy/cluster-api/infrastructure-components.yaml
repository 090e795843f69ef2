# Made by `make generate`, from the chart. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: hostward-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    cluster.x-k8s.io/provider: infrastructure-hostward
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jointokens.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: JoinToken
    listKind: JoinTokenList
    plural: jointokens
    singular: jointoken
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Used
      type: integer
      jsonPath: .spec.used
    - name: Uses
      type: integer
      jsonPath: .spec.uses
    - name: Expires
      type: string
      jsonPath: .spec.expiresAt
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Lets a number of hosts enrol, for a time.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who may enrol with this token.
            type: object
            required:
            - secretHash
            - expiresAt
            properties:
              secretHash:
                type: string
                pattern: ^[0-9a-f]{64}$
                description: The SHA-256 of the token's secret, in hex. The secret itself is not stored.
              expiresAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the token stops working. Hosts that have enrolled are not affected.
              uses:
                type: integer
                format: int64
                minimum: 1
                description: How many hosts may enrol with it.
                default: 1
              labels:
                type: object
                maxProperties: 64
                additionalProperties:
                  type: string
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                x-kubernetes-validations:
                - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  message: a key is not a valid label name
                description: Labels that each of its hosts gets.
              autoApprove:
                type: boolean
                description: Whether its hosts are approved as they enrol.
                default: false
              cluster:
                description: The HostwardCluster whose agent may enrol. Such a token enrols no host, and is deleted when it
                  expires.
                type: object
                required:
                - namespace
                - name
                properties:
                  namespace:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: The team.
                  name:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: The cluster.
                  uid:
                    type: string
                    description: Its UID, so that the token is no good for a later cluster of that name.
              used:
                type: integer
                format: int64
                minimum: 0
                description: How many hosts have enrolled with it. Set by the hub.
                default: 0
              reserved:
                type: array
                items:
                  type: string
                description: Fingerprints of keys that were counted and whose Host may not exist yet. Set by the hub.
            x-kubernetes-validations:
            - rule: '!has(oldSelf.secretHash) || (has(self.secretHash) && self.secretHash == oldSelf.secretHash)'
              message: secretHash cannot be changed
            - rule: self.used >= oldSelf.used
              message: used cannot be lowered; to let more hosts enrol, raise uses
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hosts.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: Host
    listKind: HostList
    plural: hosts
    singular: host
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Connected
      type: string
      jsonPath: .status.conditions[?(@.type=="Connected")].status
    - name: Team
      type: string
      jsonPath: .spec.pool.namespace
    - name: Machine
      type: string
      jsonPath: .spec.machine.name
    - name: Pool
      type: string
      jsonPath: .spec.pool.name
      priority: 1
    - name: Leased
      type: string
      jsonPath: .status.addresses[*].address
      priority: 1
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: One box, known by its agent's key or GUID.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who the host is, whether it is trusted, and who holds it.
            type: object
            properties:
              publicKey:
                type: string
                maxLength: 44
                pattern: ^[A-Za-z0-9+/]{43}=$
                description: The agent's Ed25519 public key, in base64.
              southboundGUID:
                type: string
                maxLength: 38
                pattern: ^[{]?[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}[}]?$
                description: 'For a host that runs Intel''s cluster agent and not Hostward''s: the GUID in that agent''s configuration.'
              southboundTokenHash:
                type: string
                pattern: ^[0-9a-f]{64}$
                description: The SHA-256 of the token that speaks for that GUID. Without one, only an OIDC token does.
              southboundOldTokenHash:
                type: string
                pattern: ^[0-9a-f]{64}$
                description: The same for the token before it, which works until the new one is first used.
              approved:
                type: boolean
                description: Whether the host may be given work.
                default: false
              revoked:
                type: boolean
                description: Whether its key or token is refused. Setting this cuts a live connection.
              pool:
                description: The pool that holds it. Set by the hub.
                type: object
                required:
                - namespace
                - name
                - id
                properties:
                  namespace:
                    type: string
                    description: The team.
                  name:
                    type: string
                    description: The holder's name.
                  id:
                    type: string
                    description: The holder's hostward.dev/id annotation.
              machine:
                description: The machine that holds it. Set by the hub.
                type: object
                required:
                - namespace
                - name
                - id
                properties:
                  namespace:
                    type: string
                    description: The team.
                  name:
                    type: string
                    description: The holder's name.
                  id:
                    type: string
                    description: The holder's hostward.dev/id annotation.
              lastPool:
                description: The pool that gave it back, until it is clean. It keeps that pool's addresses so long. Set by
                  the hub.
                type: object
                required:
                - namespace
                - name
                - id
                properties:
                  namespace:
                    type: string
                    description: The team.
                  name:
                    type: string
                    description: The holder's name.
                  id:
                    type: string
                    description: The holder's hostward.dev/id annotation.
              claimID:
                type: string
                description: Names its latest claim, and so the tasks that install and clean it. Set by the hub.
              waivedClaimID:
                type: string
                description: The claim whose install an administrator let stay on it, by `host release`. Set by the hub.
              dirty:
                type: boolean
                description: Whether a team's files may be on it. Set with a claim; cleared by a checked clean-up or by `host
                  release`.
                default: false
              kept:
                description: Why a host goes to no other team, until an administrator wipes or releases it. Set by the hub.
                type: object
                properties:
                  team:
                    type: string
                    description: 'The team that may take it. Left out: the hub does not know whose the findings are.'
                  findings:
                    description: What an examination of a host has found that must not pass to another team.
                    type: object
                    properties:
                      node:
                        type: array
                        items:
                          type: string
                        description: A node's keys, or its programs that run.
                      volumes:
                        type: array
                        items:
                          type: string
                        description: Paths that hold what pods or a team's users wrote.
                      moreVolumes:
                        type: integer
                        format: int64
                        description: How many further paths there are.
                      accounts:
                        type: array
                        items:
                          type: string
                        description: Logins that Hostward made and has no record of any more.
                      images:
                        type: array
                        items:
                          type: string
                        description: The sockets of container runtimes that may still have images which a team pulled.
              findingsWaived:
                type: boolean
                description: Whether `host release` has let what was found on it pass, until its next clean-up. Set by the
                  hub.
                default: false
              ownerUnknown:
                type: boolean
                description: Whether it has an install or data from a claim that the hub does not know, as after a restore.
                  What its next clean-up finds is then kept for no team. Set by the hub.
                default: false
              examined:
                type: boolean
                description: Whether a clean-up has examined it, if its agent is too old to report findings. Set by the hub.
                default: false
              wipe:
                type: string
                enum:
                - Volumes
                - NodeAndVolumes
                description: What its next clean-up deletes beyond the install, as its pool or `host wipe` has asked. Set
                  by the hub.
              retiring:
                type: boolean
                description: Whether `host retire` has begun. Its install is stopped, and it gets no new task.
                default: false
            x-kubernetes-validations:
            - rule: has(self.publicKey) != has(self.southboundGUID)
              message: publicKey is required, or southboundGUID in its place, and never both
            - rule: '!has(oldSelf.publicKey) || (has(self.publicKey) && self.publicKey == oldSelf.publicKey)'
              message: publicKey cannot be changed
            - rule: '!has(oldSelf.southboundGUID) || (has(self.southboundGUID) && self.southboundGUID == oldSelf.southboundGUID)'
              message: southboundGUID cannot be changed
            - rule: '!has(oldSelf.claimID) || has(self.claimID)'
              message: leaving claimID out would make the hub forget what is on the host; use kubectl apply, not replace
            - rule: '!has(oldSelf.revoked) || !oldSelf.revoked || has(self.revoked)'
              message: leaving revoked out would trust the host again; to do that, set it to false
            - rule: '!has(self.machine) || has(self.pool)'
              message: a host that has a machine must have a pool
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              phase:
                type: string
                enum:
                - Pending
                - Available
                - Claimed
                - Installing
                - Running
                - Cleaning
                - Quarantined
                description: Where the host is in its life. Whether it is online is the condition Connected.
              facts:
                description: What the host's agent reports about the host.
                type: object
                properties:
                  agentVersion:
                    type: string
                    description: The agent's release.
                  features:
                    type: array
                    items:
                      type: string
                    description: What its agent can do that an agent of release 0.1.0 cannot, such as `api-proxy`.
                  hostname:
                    type: string
                    description: The kernel's host name.
                  architecture:
                    type: string
                    description: 'As Kubernetes names it: amd64, arm64.'
                  os:
                    type: string
                    description: The distribution and its version.
                  kernel:
                    type: string
                    description: The kernel's release.
                  machineID:
                    type: string
                    description: The content of /etc/machine-id.
                  cpus:
                    type: integer
                    format: int64
                    description: Logical CPUs.
                  cpuModel:
                    type: string
                    description: The CPU's model.
                  memoryBytes:
                    type: integer
                    format: int64
                    description: Usable memory.
                  freeMiB:
                    type: integer
                    format: int64
                    description: Free space in /usr/local or /var/lib, whichever has less. It is rounded down to 128, and
                      stops at 1024.
                  disks:
                    type: array
                    items:
                      description: A block device.
                      type: object
                      properties:
                        name:
                          type: string
                          description: The kernel's name for it.
                        sizeBytes:
                          type: integer
                          format: int64
                          description: Its size.
                        rotational:
                          type: boolean
                          description: Whether it spins.
                        model:
                          type: string
                          description: Its model.
                    description: Its disks.
                  nics:
                    type: array
                    items:
                      description: A network interface.
                      type: object
                      properties:
                        name:
                          type: string
                          description: The kernel's name for it.
                        mac:
                          type: string
                          description: Its hardware address.
                        addresses:
                          type: array
                          items:
                            type: string
                          description: Its global addresses, with their prefix length.
                        dynamic:
                          type: array
                          items:
                            type: string
                          description: Those of them that have a lifetime, as one from DHCP has.
                        defaultRoute:
                          type: boolean
                          description: Whether a default route leaves by it.
                        lower:
                          type: array
                          items:
                            type: string
                          description: The interfaces that it is built on, if it is a bond, a bridge or a VLAN.
                    description: Its interfaces, without those of pods.
                  usedNetworks:
                    type: array
                    items:
                      description: An IPv4 network or address that the host depends on.
                      type: object
                      properties:
                        cidr:
                          type: string
                          description: The network. An address is a network of one.
                        use:
                          type: string
                          description: 'What it is to the host: Interface, Route, Gateway, Resolver, or Hub for its hub or
                            the proxy before that.'
                        interface:
                          type: string
                          description: The interface that leads there, for a route.
                    description: What it depends on outside the networks of those interfaces. A cluster's ranges must not
                      overlap these.
                  linkAddress:
                    type: string
                    description: The IPv4 address from which it dials the hub.
                  cgroupVersion:
                    type: integer
                    format: int64
                    description: 1 or 2. Agents of release 0.1.0 leave it out.
                  findings:
                    description: What an examination of a host has found that must not pass to another team.
                    type: object
                    properties:
                      node:
                        type: array
                        items:
                          type: string
                        description: A node's keys, or its programs that run.
                      volumes:
                        type: array
                        items:
                          type: string
                        description: Paths that hold what pods or a team's users wrote.
                      moreVolumes:
                        type: integer
                        format: int64
                        description: How many further paths there are.
                      accounts:
                        type: array
                        items:
                          type: string
                        description: Logins that Hostward made and has no record of any more.
                      images:
                        type: array
                        items:
                          type: string
                        description: The sockets of container runtimes that may still have images which a team pulled.
                  volumesClaimID:
                    type: string
                    description: The latest claim under which its volumes may have been written.
                  damagedFiles:
                    type: array
                    items:
                      type: string
                    description: Files of the agent's own that it could not read.
                  smbios:
                    description: What the firmware says. Vendors repeat these values, so they are never used as an identity.
                    type: object
                    properties:
                      uuid:
                        type: string
                        description: The system UUID.
                      serial:
                        type: string
                        description: The system serial number.
                      vendor:
                        type: string
                        description: The maker.
                      product:
                        type: string
                        description: The model.
                  logind:
                    description: How long programs may delay a shutdown. Left out until the agent has reported.
                    type: object
                    properties:
                      missing:
                        type: boolean
                        description: Whether there is no systemd-logind, or no D-Bus to reach it by.
                      maxDelaySeconds:
                        type: integer
                        format: int64
                        description: The longest delay that logind allows now.
                      files:
                        type: array
                        items:
                          description: A file that sets logind's InhibitDelayMaxSec.
                          type: object
                          properties:
                            path:
                              type: string
                              description: Where it is.
                            seconds:
                              type: integer
                              format: int64
                              description: What it sets.
                        description: The files that set it, in the order that logind reads them. The last decides.
                      delayedBy:
                        type: array
                        items:
                          type: string
                        description: Who holds a lock that delays a shutdown.
              link:
                description: The agent's connection. It is removed a grace period after the connection ends.
                type: object
                required:
                - replica
                properties:
                  replica:
                    type: string
                    description: The hub replica that has it.
                  bootID:
                    type: string
                    description: The host's boot id.
                  instance:
                    type: string
                    description: Names the agent's process.
                  contender:
                    type: string
                    description: Another process that has shown the same key to another replica, which waits to hear if this
                      one answers.
                  silent:
                    type: boolean
                    description: Whether the replica no longer hears a southbound agent, and waits for another to say that
                      it does.
              move:
                description: What the condition Moved is about.
                type: object
                required:
                - address
                properties:
                  address:
                    type: string
                    description: The address that the agent was sent.
                  trying:
                    type: boolean
                    description: Whether the agent is still making its first try there.
              clockSkewSeconds:
                type: integer
                format: int64
                description: The host's clock less the hub's; left out while they are within two minutes.
              footprint:
                type: array
                items:
                  type: string
                description: What clean-up would remove, as the host last reported.
              footprintClaimID:
                type: string
                description: The claim whose install that is.
              clone:
                description: The last refused connection that showed this host's key.
                type: object
                required:
                - seenAt
                properties:
                  seenAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When.
                  address:
                    type: string
                    description: From where.
              access:
                description: Who can log in. `hostward user audit` shows it.
                type: object
                properties:
                  confirmed:
                    type: string
                    description: 'The AccessRoster of the accounts that the host last reported. Left out: it has none.'
                  offered:
                    type: string
                    description: The AccessRoster of those that it was sent and has not confirmed. It may have them by now.
                  error:
                    type: string
                    description: Why the host could not use what it was last sent.
                  repair:
                    description: The last time that the agent found Hostward's accounts or their files changed by someone
                      else.
                    type: object
                    required:
                    - at
                    - what
                    properties:
                      at:
                        type: string
                        format: date-time
                        pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                        not:
                          pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                        description: When, by the host's clock.
                      what:
                        type: string
                        description: What it put right.
              addresses:
                type: array
                items:
                  description: An address that the host has from a Network. The lending hub's AddressLease is what counts.
                  type: object
                  required:
                  - team
                  - pool
                  - definition
                  - address
                  - prefixLength
                  - mac
                  properties:
                    team:
                      type: string
                      description: The team whose pool it was lent to.
                    pool:
                      type: string
                      description: That pool.
                    definition:
                      type: string
                      description: The NetworkDefinition.
                    address:
                      type: string
                      description: The address.
                    prefixLength:
                      type: integer
                      format: int64
                      description: The network's prefix length.
                    mac:
                      type: string
                      description: The NIC's hardware address.
                    broker:
                      type: string
                      description: 'The NetworkBroker that lent it. Left out: this hub.'
                    gateway:
                      type: string
                      description: The network's gateway.
                    dns:
                      type: array
                      items:
                        type: string
                      description: The network's name servers.
                    interface:
                      type: string
                      description: The NIC's name.
                    detached:
                      type: boolean
                      description: Whether its pool has been unbound. The address is then only kept from others, until the
                        machine has gone.
                description: Its addresses on the networks of its pool.
              sameHardwareAs:
                type: string
                description: Another host that reports the same UUID, serial number or machine id.
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63 && self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
          message: the name becomes a node's name, so it must be a DNS label of at most 63 characters
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostgrants.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: HostGrant
    listKind: HostGrantList
    plural: hostgrants
    singular: hostgrant
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Team
      type: string
      jsonPath: .spec.namespace
    - name: Hosts
      type: integer
      jsonPath: .status.hosts
    - name: Max
      type: integer
      jsonPath: .spec.maxHosts
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Lets a team take hosts. Changing or deleting it takes no host away.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which team may take which hosts.
            type: object
            required:
            - namespace
            properties:
              namespace:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The team.
              selector:
                description: 'The hosts that it may take. Left out: every host.'
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              maxHosts:
                type: integer
                format: int64
                minimum: 0
                maximum: 100000
                description: 'How many such hosts it may hold, in all its pools and whatever its other grants say. Left out:
                  no limit.'
            x-kubernetes-validations:
            - rule: self.__namespace__ != 'hostward-system'
              message: no grant may name hostward-system
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              hosts:
                type: integer
                format: int64
                description: How many hosts the team holds that match the selector.
              tally:
                description: The hub's record of claims that are under way, by which a limit holds while several are made
                  at once.
                type: object
                properties:
                  reserved:
                    type: array
                    items:
                      description: A host that a hub is about to take. It counts until the Host has changed.
                      type: object
                      required:
                      - host
                      - generation
                      - at
                      properties:
                        host:
                          type: string
                          description: Its name.
                        generation:
                          type: integer
                          format: int64
                          description: The Host's generation before the claim.
                        at:
                          type: string
                          format: date-time
                          pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                          not:
                            pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                          description: When it was made.
                    description: Claims that may not show on their Hosts yet.
                  hostsVersion:
                    type: string
                    description: The resource version of Hosts by which all earlier claims show.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubernetesreleases.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: KubernetesRelease
    listKind: KubernetesReleaseList
    plural: kubernetesreleases
    singular: kubernetesrelease
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Version
      type: string
      jsonPath: .spec.version
    - name: Distribution
      type: string
      jsonPath: .spec.distribution
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Where the binaries of one Kubernetes version are.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A version and its files.
            type: object
            required:
            - version
            - artifacts
            properties:
              version:
                type: string
                maxLength: 63
                pattern: ^v?([0-9]{1,3})\.([0-9]{1,3})\.[0-9]{1,4}([-+][-+.0-9A-Za-z]+)?$
                description: The Kubernetes version, such as v1.34.3, v1.34.3+k3s1 or v1.34.3+rke2r1.
              artifacts:
                type: array
                minItems: 1
                maxItems: 64
                items:
                  description: One file.
                  type: object
                  required:
                  - name
                  - arch
                  - url
                  - sha256
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: kubeadm, kubelet, kubectl, containerd, runc or cni-plugins; or k3s, rke2, checksums, installer
                        or images.
                    arch:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: The architecture, as Kubernetes names it.
                    url:
                      type: string
                      maxLength: 2048
                      pattern: ^https?://[^\s\v\x1c-\x1f\x85\p{Z}/@]+(/[^\s\v\x1c-\x1f\x85\p{Z}]*)?$
                      description: Where hosts download it from.
                    sha256:
                      type: string
                      pattern: ^[0-9a-f]{64}$
                      description: Its checksum, in hex.
                description: Its files.
              distribution:
                type: string
                enum:
                - k3s
                - kubeadm
                - rke2
                description: The distribution.
                default: kubeadm
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostpools.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: HostPool
    listKind: HostPoolList
    plural: hostpools
    singular: hostpool
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Wanted
      type: integer
      jsonPath: .spec.replicas
    - name: Hosts
      type: integer
      jsonPath: .status.replicas
    - name: Idle
      type: integer
      jsonPath: .status.idle
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
    schema:
      openAPIV3Schema:
        description: The hosts that a team holds.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which hosts the pool takes, and how many.
            type: object
            properties:
              replicas:
                type: integer
                format: int64
                minimum: 0
                maximum: 100000
                description: 'How many hosts it holds, with machines or idle. Left out: one for each of its machines.'
              selector:
                description: 'Narrows the hosts that the team''s grants allow. Left out: any of them.'
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              requirements:
                description: The least that a host must report.
                type: object
                properties:
                  cpus:
                    type: integer
                    format: int64
                    minimum: 1
                    description: Logical CPUs.
                  memory:
                    type: string
                    maxLength: 24
                    pattern: ^([0-9]{1,16}([.][0-9]{1,3})?)(k|[MGTP]|[KMGTP]i)?$
                    description: Usable memory, such as 15Gi. A host reports a little less than is fitted.
                  disk:
                    type: string
                    maxLength: 24
                    pattern: ^([0-9]{1,16}([.][0-9]{1,3})?)(k|[MGTP]|[KMGTP]i)?$
                    description: The size of its largest disk, such as 500G.
                  architecture:
                    type: string
                    enum:
                    - amd64
                    - arm64
                    description: Its architecture.
              spreadBy:
                type: string
                maxLength: 317
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                description: A label, such as a rack's. Hosts are taken, and given to machines, as evenly over its values
                  as possible.
              wipeVolumes:
                type: boolean
                description: Whether each clean-up of its hosts deletes the files that the team made in hostPath and local
                  volumes. Otherwise a host with such data is kept for the team.
                default: false
            default: {}
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              replicas:
                type: integer
                format: int64
                description: How many hosts it holds.
              idle:
                type: integer
                format: int64
                description: How many of those run no machine.
              tally:
                description: The hub's record of claims that are under way, by which a limit holds while several are made
                  at once.
                type: object
                properties:
                  reserved:
                    type: array
                    items:
                      description: A host that a hub is about to take. It counts until the Host has changed.
                      type: object
                      required:
                      - host
                      - generation
                      - at
                      properties:
                        host:
                          type: string
                          description: Its name.
                        generation:
                          type: integer
                          format: int64
                          description: The Host's generation before the claim.
                        at:
                          type: string
                          format: date-time
                          pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                          not:
                            pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                          description: When it was made.
                    description: Claims that may not show on their Hosts yet.
                  hostsVersion:
                    type: string
                    description: The resource version of Hosts by which all earlier claims show.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostwardclusters.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: HostwardCluster
    listKind: HostwardClusterList
    plural: hostwardclusters
    singular: hostwardcluster
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Version
      type: string
      jsonPath: .status.version
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: A workload cluster that machines join.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: How to reach the cluster, and whether the hub makes it.
            type: object
            properties:
              controlPlaneEndpoint:
                description: "Where nodes reach the cluster's API. Left out: where Cluster API's Cluster, or cluster-info,\
                  \ says. In a cluster\n    that the hub makes without it, or with `virtualIP`, each node has a proxy that\
                  \ leads to all control planes."
                type: object
                required:
                - host
                - port
                properties:
                  host:
                    type: string
                    maxLength: 253
                    pattern: ^[-.:0-9A-Za-z]+$
                    description: An address or a DNS name.
                  port:
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 65535
                    description: The port.
              virtualIP:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                  message: write an IPv4 address, such as 10.20.0.5
                description: A free address on the control planes' network, for clients outside the cluster. One of them holds
                  it at a time, by keepalived.
              kubeconfigSecret:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: 'The Secret with its kubeconfig, under the key `value`. Left out: the cluster''s name and `-kubeconfig`.'
              failureDomainLabel:
                type: string
                maxLength: 317
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                description: 'With Cluster API: the label on hosts whose values are the failure domains.'
                default: topology.kubernetes.io/zone
              controlPlaneHostSelector:
                description: 'With Cluster API: control-plane machines are spread only over failure domains with a host that
                  matches.'
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              agentKey:
                type: string
                maxLength: 44
                pattern: ^([A-Za-z0-9+/]{43}=)?$
                description: The Ed25519 key of its cluster agent, in base64. Set by the hub when one enrols. Empty it to
                  cut that off.
              access:
                type: string
                enum:
                - direct
                - tunnel
                description: How the hub reaches its API. With `tunnel`, over the link of one of its control-plane hosts.
                default: direct
              tunnelPort:
                type: integer
                format: int64
                minimum: 1
                maximum: 65535
                description: The port of the API server on those hosts. The tunnel leads to no other.
                default: 6443
              protected:
                type: boolean
                description: 'Whether it and its machines are kept from being deleted. Left out: a cluster that the hub makes
                  is, except from `hostward cluster delete` and `hostward machine delete`; any other is not.'
              kubeadm:
                description: "Set it to have the hub make the cluster, by kubeadm. Deleting such a cluster deletes its machines,\
                  \ so it is\n    protected by default."
                type: object
                properties:
                  podNetwork:
                    type: string
                    enum:
                    - Default
                    - Manifest
                    - None
                    description: 'Default: VXLAN, kept by the hosts'' agents. Manifest: the hub applies the one in `settingsSecret`.'
                  podSubnet:
                    type: string
                    maxLength: 18
                    pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                    description: The pods' addresses. Each node gets a /24 of it.
                  serviceSubnet:
                    type: string
                    maxLength: 18
                    pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                    description: The Services' addresses.
                  nodeNetwork:
                    type: string
                    maxLength: 18
                    pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                    description: 'Each node takes its host''s address in this network. Left out: one that the cluster''s hosts
                      share.'
                  dedicatedControlPlanes:
                    type: boolean
                    description: Whether control planes are tainted, so that ordinary pods stay off them.
                  settingsSecret:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: A Secret with kubeadm's configuration as `kubeadm`, its patches as `patch.FILE`, and `pod-network`.
                x-kubernetes-validations:
                - rule: '!has(self.podNetwork) || self.podNetwork != ''Manifest'' || has(self.settingsSecret)'
                  message: 'podNetwork: Manifest needs settingsSecret'
              networkPolicy:
                type: string
                enum:
                - Disabled
                - Enforced
                description: 'Whether the default pod network enforces NetworkPolicy. Left out: it does, unless the cluster
                  already held policies before any of its agents could enforce them.'
            x-kubernetes-validations:
            - rule: has(self.kubeadm) == has(oldSelf.kubeadm) && (!has(self.kubeadm) || self.kubeadm == oldSelf.kubeadm)
              message: kubeadm cannot be changed
            - rule: '!has(self.virtualIP) || has(self.kubeadm)'
              message: virtualIP is only for a cluster that the hub makes
            - rule: has(oldSelf.virtualIP) || !has(self.virtualIP)
              message: virtualIP cannot be added to a cluster that exists
            - rule: '!has(oldSelf.virtualIP) || (has(self.virtualIP) && self.virtualIP == oldSelf.virtualIP)'
              message: virtualIP cannot be changed
            - rule: '!has(oldSelf.agentKey) || oldSelf.agentKey == '''' || has(self.agentKey)'
              message: leaving agentKey out would cut the cluster's agent off; keep it, or set it to '' to revoke the agent
            - rule: '!has(self.networkPolicy) || (has(self.kubeadm) && (!has(self.kubeadm.podNetwork) || self.kubeadm.podNetwork
                == ''Default''))'
              message: networkPolicy is only for the default pod network
            default: {}
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              version:
                type: string
                description: The version of its API server.
              clusterUID:
                type: string
                description: The UID of the namespace kube-system in the cluster that last answered at its address.
              refreshed:
                type: string
                description: The value of hostward.dev/refresh from which this status was worked out.
              initialization:
                description: What Cluster API waits for.
                type: object
                properties:
                  provisioned:
                    type: boolean
                    description: For a cluster, that it has an endpoint; for a machine, that its Node has its provider id.
                      Never taken back.
              failureDomains:
                type: array
                maxItems: 100
                items:
                  description: Hosts that can fail together.
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      type: string
                      description: The value of their label.
                    controlPlane:
                      type: boolean
                      description: Whether control-plane nodes may go there.
                description: 'With Cluster API: those in which the team holds a host or could take one.'
              link:
                description: The agent's connection. It is removed a grace period after the connection ends.
                type: object
                required:
                - replica
                properties:
                  replica:
                    type: string
                    description: The hub replica that has it.
                  bootID:
                    type: string
                    description: The host's boot id.
                  instance:
                    type: string
                    description: Names the agent's process.
                  contender:
                    type: string
                    description: Another process that has shown the same key to another replica, which waits to hear if this
                      one answers.
                  silent:
                    type: boolean
                    description: Whether the replica no longer hears a southbound agent, and waits for another to say that
                      it does.
              move:
                description: What the condition Moved is about.
                type: object
                required:
                - address
                properties:
                  address:
                    type: string
                    description: The address that the agent was sent.
                  trying:
                    type: boolean
                    description: Whether the agent is still making its first try there.
              agentVersion:
                type: string
                description: The version of its cluster agent, when that last connected.
              networkPolicy:
                type: string
                enum:
                - Enforced
                - Disabled
                - NotSwitchedOn
                - WaitingForAgent
                description: 'On the default pod network: what the hub asks of the nodes. NotSwitchedOn waits for `spec.networkPolicy`.
                  WaitingForAgent: the hub decides once the agent of some node can enforce policies.'
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostwardmachines.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: HostwardMachine
    listKind: HostwardMachineList
    plural: hostwardmachines
    singular: hostwardmachine
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .status.cluster
    - name: Host
      type: string
      jsonPath: .status.host
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: The request for one node. Deleting it drains the node, cleans its host, deletes the Node and frees the
          host.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which host to take, and what to make of it. With Cluster API, leave out cluster, version and bootstrap.
            type: object
            properties:
              pool:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostPool that gives it a host.
                default: default
              hostSelector:
                description: Narrows the pool's choice. The label hostward.dev/name selects one host.
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              stepTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: 'How long `kubeadm join` or `runcmd` may run, such as 30m. Left out: 10m and 15m.'
              providerID:
                type: string
                minLength: 1
                maxLength: 512
                description: Its Node's provider id, or for an adopted Node what stands for one. Set by the hub once the Node
                  exists.
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: 'The HostwardCluster that it joins. Left out: it waits for a Machine of Cluster API''s to own
                  it.'
              version:
                type: string
                maxLength: 63
                pattern: ^v?([0-9]{1,3})\.([0-9]{1,3})\.[0-9]{1,4}([-+][-+.0-9A-Za-z]+)?$
                description: 'The KubernetesRelease to install. Left out: the cluster''s version; for the machine that starts
                  a cluster, the stable version or else the newest registered; with `bootstrap`, no binaries at all.'
              bootstrap:
                description: 'Cloud-config to run on the host. Left out: the host joins as a kubeadm worker.'
                type: object
                required:
                - dataSecretName
                properties:
                  dataSecretName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: The Secret with the cloud-config, under the key `value`. It is read when the task is delivered.
              shutdownGracePeriod:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: 'How long a shutdown waits for pods, or 0s. It is read at the join. Left out: the cluster''s,
                  or 30s.'
              drain:
                description: How its node is drained when it is deleted. Cluster API drains its own machines.
                type: object
                properties:
                  skip:
                    type: boolean
                    description: Stop its pods with no notice, whatever their disruption budgets say.
                  noticePeriod:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: As for a NodeMaintenance.
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: As a NodeMaintenance's drainTimeout.
                x-kubernetes-validations:
                - rule: '!has(self.timeout) || duration(self.timeout) > duration(''0s'')'
                  message: timeout must be more than 0s
              role:
                type: string
                enum:
                - Worker
                - ControlPlane
                description: The built-in install makes control planes only in a cluster that the hub makes.
                default: Worker
              prepareHost:
                type: boolean
                description: 'Whether to bring a runtime and set the kernel up, where needed. Left out: yes, unless `bootstrap`
                  names one.'
              adopt:
                description: Set it to take over the node that the host runs already. Nothing is installed or restarted.
                type: object
                properties:
                  node:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: 'The Node that it must be. Left out: whichever the host runs.'
              protected:
                type: boolean
                description: Whether it is kept from being deleted.
                default: false
              wipe:
                description: What its deletion removes, beyond what Hostward put on the host.
                type: object
                properties:
                  node:
                    type: boolean
                    description: 'For an adopted machine: drain its node and remove it. Otherwise the machine lets go, and
                      the node runs on.'
                  folders:
                    type: array
                    maxItems: 64
                    items:
                      type: string
                      maxLength: 1024
                      pattern: ^(/[^/\x00-\x1f]+)+$
                    description: 'Folders to empty once the node is gone: local volumes, or where data disks are mounted.'
            x-kubernetes-validations:
            - rule: '!has(oldSelf.cluster) || (has(self.cluster) && self.cluster == oldSelf.cluster)'
              message: cluster cannot be changed
            - rule: '!has(oldSelf.pool) || (has(self.pool) && self.pool == oldSelf.pool)'
              message: pool cannot be changed
            - rule: '!has(oldSelf.providerID) || (has(self.providerID) && self.providerID == oldSelf.providerID)'
              message: providerID cannot be changed
            - rule: has(self.adopt) == has(oldSelf.adopt)
              message: adopt cannot be added or removed
            - rule: '(has(self.role) ? self.role : ''Worker'') == (has(oldSelf.role) ? oldSelf.role : ''Worker'')'
              message: role cannot be changed
            - rule: '!has(self.adopt) || (has(self.cluster) && !has(self.bootstrap) && !has(self.version))'
              message: adopt needs cluster, and goes with neither bootstrap nor version
            - rule: '!has(self.protected) || !self.protected || has(self.cluster)'
              message: protected needs cluster; Cluster API drains a node before it asks its provider
            - rule: '!has(self.shutdownGracePeriod) || (has(self.cluster) && !has(self.bootstrap))'
              message: shutdownGracePeriod is for the built-in join; with bootstrap data, set it in the kubelet's configuration
            - rule: '!has(self.shutdownGracePeriod) || duration(self.shutdownGracePeriod) <= duration(''24h'')'
              message: shutdownGracePeriod must be at most 24h
            default: {}
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              phase:
                type: string
                enum:
                - Pending
                - Installing
                - Running
                - Failed
                - Draining
                - Deleting
                description: Where the machine is in its life. Failed waits for a person.
              cluster:
                type: string
                description: Its HostwardCluster.
              host:
                type: string
                description: Its host.
              node:
                type: string
                description: Its Node.
              task:
                type: string
                description: The HostTask of its latest install.
              attempt:
                type: integer
                format: int64
                description: The value of hostward.dev/attempt from which this status was worked out.
              initialization:
                description: What Cluster API waits for.
                type: object
                properties:
                  provisioned:
                    type: boolean
                    description: For a cluster, that it has an endpoint; for a machine, that its Node has its provider id.
                      Never taken back.
              addresses:
                type: array
                items:
                  description: A name or an address of its host.
                  type: object
                  required:
                  - type
                  - address
                  properties:
                    type:
                      type: string
                      enum:
                      - ExternalDNS
                      - ExternalIP
                      - Hostname
                      - InternalDNS
                      - InternalIP
                      description: Which sort.
                    address:
                      type: string
                      description: The name or the address.
                description: Its host's name and addresses.
              nodeAddress:
                type: string
                description: Its Node's IPv4 address, as last seen on its host. The host must keep it.
              failureDomain:
                type: string
                description: 'With Cluster API: the failure domain that its host is in.'
              controlPlane:
                type: boolean
                description: Whether its Node was last seen to be a control plane.
              adopted:
                description: What was found on an adopted host.
                type: object
                required:
                - distribution
                properties:
                  distribution:
                    type: string
                    enum:
                    - k3s
                    - kubeadm
                    - rke2
                    description: What made the node.
                  paths:
                    type: object
                    additionalProperties:
                      type: string
                    description: Where its `program`, `kubeconfig`, `data` and `unit` are.
              enforcer:
                description: The network policy enforcer on its host, as the agent last reported it.
                type: object
                properties:
                  reason:
                    type: string
                    maxLength: 63
                    description: Enforcing, or the cause in one word for programs.
                  message:
                    type: string
                    maxLength: 1024
                    description: The cause, for a person.
                  certificate:
                    type: string
                    maxLength: 4096
                    description: The enforcer's client certificate, as PEM. Its key is on the host alone.
              apiProxy:
                description: The API proxy on its host, as the agent last reported it.
                type: object
                properties:
                  servers:
                    type: array
                    items:
                      type: string
                    description: The addresses of the control planes that the proxy knows.
                  error:
                    type: string
                    description: Why the agent cannot keep the proxy or the virtual IP as they should be.
              queuedToJoin:
                type: boolean
                description: Whether it is a control plane whose install waits only for other control planes, or is about
                  to be sent.
              nodeStays:
                type: boolean
                description: Whether its clean-up began as one that leaves the node running. It is then too late for `spec.wipe`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hosttasks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: HostTask
    listKind: HostTaskList
    plural: hosttasks
    singular: hosttask
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Host
      type: string
      jsonPath: .spec.host
    - name: Action
      type: string
      jsonPath: .spec.action
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: One job that runs once on a host. Only the hub writes these.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to do, by reference. The steps are worked out when the task is delivered, so no secret is kept
              here.
            type: object
            required:
            - host
            - action
            properties:
              host:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The host.
              action:
                type: string
                enum:
                - Install
                - Preflight
                - Adopt
                - CleanUp
                - Reboot
                - Prepare
                - Upgrade
                - RollBack
                - UpgradeAgent
                - Check
                - Stop
                description: The job.
              claimID:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The host's claim that it belongs to, if its action needs one. It is then delivered only while
                  that claim is the host's latest.
              attempt:
                type: integer
                format: int64
                minimum: 1
                description: Counts the tries at this job.
                default: 1
              owner:
                description: The resource that asked for the task. If its kind is a team's, it is in the task's namespace.
                type: object
                required:
                - kind
                - name
                properties:
                  kind:
                    type: string
                    maxLength: 63
                    description: Its kind.
                  name:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: Its name.
              machine:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The machine whose host it is.
              maintenance:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The NodeMaintenance that asks for the reboot.
              upgrade:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The ClusterUpgrade that it is a part of.
              check:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The ClusterCheck that it is a part of.
              probe:
                description: 'The test traffic that a check''s task sends. Left out: the task finds out the host''s pause
                  image.'
                type: object
                required:
                - podUID
                - address
                properties:
                  podUID:
                    type: string
                    maxLength: 64
                    description: The pod from whose network namespace it is sent.
                  address:
                    type: string
                    maxLength: 45
                    pattern: ^[0-9A-Fa-f.:]*$
                    description: That pod's address.
                  peers:
                    type: array
                    maxItems: 8
                    items:
                      description: A pod to send test traffic to.
                      type: object
                      required:
                      - node
                      - address
                      properties:
                        node:
                          type: string
                          maxLength: 253
                          description: Its node.
                        address:
                          type: string
                          maxLength: 45
                          pattern: ^[0-9A-Fa-f.:]*$
                          description: Its address.
                    description: The pods to reach.
                  service:
                    type: string
                    maxLength: 45
                    pattern: ^[0-9A-Fa-f.:]*$
                    description: The address of the check's own Service.
                  apiService:
                    type: string
                    maxLength: 45
                    pattern: ^[0-9A-Fa-f.:]*$
                    description: The address of the Service `kubernetes`.
                  apiPort:
                    type: integer
                    format: int64
                    description: Its port.
                  expectsProxy:
                    type: boolean
                    description: Whether something is known to route Services. If not, a first failure ends the tests that
                      need them.
                  dns:
                    type: boolean
                    description: Whether to ask the cluster's DNS.
                  gateway:
                    type: string
                    maxLength: 45
                    pattern: ^[0-9A-Fa-f.:]*$
                    description: The pod's gateway, one of whose ports the check's NetworkPolicy denies to the pod.
              build:
                type: string
                maxLength: 16
                pattern: ^[0-9a-f]{16}$
                description: The build of the agent that it installs.
              connectTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long that agent has to connect, before the host goes back to the old one.
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a task cannot be changed
            - rule: 'self.action == ''UpgradeAgent'' ? has(self.build) && has(self.connectTimeout) : has(self.claimID) ||
                has(self.owner)'
              message: claimID is required, or an owner; or, to upgrade an agent, build and connectTimeout
          status:
            description: What the host has reported.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              phase:
                type: string
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - TimedOut
                - Uncertain
                - Cancelled
                description: 'Where it is in its life. Uncertain: the agent stopped during a step that is not safe to repeat.'
              stepCount:
                type: integer
                format: int64
                description: How many steps it has.
              nodeStartStep:
                type: integer
                format: int64
                description: 'For an install that runs bootstrap data: the number of the first step that may start a node.'
              steps:
                type: array
                items:
                  description: One step.
                  type: object
                  required:
                  - number
                  - name
                  - phase
                  properties:
                    number:
                      type: integer
                      format: int64
                      description: Its place in the task. The first is 1.
                    name:
                      type: string
                      description: What it does.
                    phase:
                      type: string
                      enum:
                      - Pending
                      - Running
                      - Succeeded
                      - Failed
                      - TimedOut
                      - Uncertain
                      - Cancelled
                      description: Where it is in its life.
                    exitCode:
                      type: integer
                      format: int64
                      description: The exit code of the program that it ran.
                    output:
                      type: string
                      description: The end of its output, with secrets blanked out.
                    waitingFor:
                      type: string
                      description: What the running step waits for, such as room on a disk. A wait between two steps is a
                        step with no name.
                description: The last 50 steps that have begun.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemaintenances.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: NodeMaintenance
    listKind: NodeMaintenanceList
    plural: nodemaintenances
    singular: nodemaintenance
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Node
      type: string
      jsonPath: .spec.node
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Drained
      type: string
      jsonPath: .status.conditions[?(@.type=="Drained")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: 'Takes a node out of service: warns its workloads, cordons it and drains it. Deleting it puts the node
          back.'
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which node to take out of service, and how.
            type: object
            required:
            - cluster
            - node
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              node:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The Node's name in it.
              reason:
                type: string
                maxLength: 256
                description: Why. Workloads are told this.
                default: Maintenance
              noticePeriod:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: 'How long workloads have from the notice to the first eviction. Left out: 30s, or none if no
                  pod runs there.'
              maxNoticePeriod:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: The longest notice that a pod gets by its annotation hostward.dev/notice-period.
                default: 15m
              drainTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long evictions may take. After that the notice is withdrawn and the node is uncordoned.
                default: 10m
              willReturn:
                type: boolean
                description: Whether the node is expected back. Workloads are told this.
                default: true
              reboot:
                type: boolean
                description: Whether to reboot the host once it is drained, and to put the node back in service when it is
                  Ready again.
                default: false
              evictUnmanagedPods:
                type: boolean
                description: Consent to evict pods that no controller will make again.
                default: false
              deleteEmptyDirData:
                type: boolean
                description: Consent to evict pods with an emptyDir volume, whose data is then lost.
                default: false
              keepPods:
                type: boolean
                description: 'Warn and cordon, and evict nothing: for a node whose pods have nowhere to go. It then counts
                  as drained.'
                default: false
            x-kubernetes-validations:
            - rule: '!has(oldSelf.cluster) || (has(self.cluster) && self.cluster == oldSelf.cluster)'
              message: cluster cannot be changed
            - rule: '!has(oldSelf.node) || (has(self.node) && self.node == oldSelf.node)'
              message: node cannot be changed
            - rule: '!has(oldSelf.reboot) || (has(self.reboot) && self.reboot == oldSelf.reboot)'
              message: reboot cannot be changed
            - rule: '!self.reboot || self.willReturn'
              message: 'a node that is rebooted will return: leave willReturn out'
            - rule: duration(self.drainTimeout) > duration('0s')
              message: drainTimeout must be more than 0s
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              phase:
                type: string
                enum:
                - Pending
                - Notifying
                - Draining
                - Drained
                - Rebooting
                - Withdrawing
                - Succeeded
                - Failed
                description: The phase. In Succeeded and Failed the node is as it was found.
              notifiedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the notice was put on the Node.
              deadline:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the notice period ends.
              drainingSince:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: What drainTimeout counts from.
              newestPod:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the newest pod that was there at the cordon was made, by the cluster's own clock.
              podsLeft:
                type: integer
                format: int64
                description: How many pods have yet to leave.
              blockers:
                type: array
                items:
                  description: A pod that has not left.
                  type: object
                  required:
                  - pod
                  - reason
                  properties:
                    pod:
                      type: string
                      description: Its namespace and name.
                    reason:
                      type: string
                      description: DisruptionBudget, Unmanaged, EmptyDir, Refused or Terminating.
                    budgets:
                      type: array
                      items:
                        type: string
                      description: The PodDisruptionBudgets, in its namespace, that keep it.
                    message:
                      type: string
                      description: The cause, for a person.
                description: The first 20 of them.
              waitsFor:
                type: array
                items:
                  type: string
                description: 'With QuorumAtRisk: the control planes whose operations must end first. Empty if one has to be
                  mended.'
              attempt:
                type: integer
                format: int64
                description: The value of hostward.dev/attempt that this status is about.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterupgrades.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterUpgrade
    listKind: ClusterUpgradeList
    plural: clusterupgrades
    singular: clusterupgrade
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Target
      type: string
      jsonPath: .spec.targetVersion
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Done
      type: integer
      jsonPath: .status.succeeded
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Nodes
      type: integer
      jsonPath: .status.total
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Upgrades Kubernetes, or runs a script, on one node after another. Deleting it aborts it.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to do to which nodes, and how carefully.
            type: object
            required:
            - cluster
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              type:
                type: string
                enum:
                - kubernetes
                - script
                description: kubernetes runs kubeadm, from a KubernetesRelease. script runs your own.
                default: kubernetes
              targetVersion:
                type: string
                maxLength: 63
                pattern: ^v?([0-9]{1,3})\.([0-9]{1,3})\.[0-9]{1,4}([-+][-+.0-9A-Za-z]+)?$
                description: The kubelet version to wait for. Nodes that have it are passed over. A script needs none.
              script:
                description: 'For the type script: what to run on each node''s host, as root.'
                type: object
                required:
                - secretName
                properties:
                  secretName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: The Secret with the script, under the key `value`. It is read when each node's task is sent.
                  reboot:
                    type: boolean
                    description: Whether to reboot the host once the script has succeeded.
              kubeadm:
                description: 'For the type kubernetes: further flags of `kubeadm upgrade`.'
                type: object
                properties:
                  patches:
                    type: string
                    maxLength: 1024
                    pattern: ^/[^\x00-\x1f]*$
                    description: A folder for --patches, used on the hosts that have it. Without it, kubeadm drops what patches
                      had changed.
                  ignorePreflightErrors:
                    type: array
                    maxItems: 32
                    items:
                      type: string
                      maxLength: 128
                      pattern: ^[-_.A-Za-z0-9]+$
                    description: For --ignore-preflight-errors.
              nodeSelector:
                description: 'Which Nodes. Left out: all.'
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              skipNodes:
                type: array
                maxItems: 500
                items:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: Nodes to leave as they are. One that has failed no longer counts once it is here.
              nodeTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long a node has from the end of its drain to being Ready again.
                default: 30m
              maxUnavailable:
                x-kubernetes-int-or-string: true
                maxLength: 4
                x-kubernetes-validations:
                - rule: 'type(self) == int ? self >= 1 && self <= 100000 : self.matches(''^([1-9][0-9]?|100)%$'')'
                  message: write a number of nodes from 1 up, or a share such as 10%
                description: How many of the nodes may be out of service or not Ready, as a number or a share. At most 100
                  run at once.
                default: 1
              maxFailed:
                type: integer
                format: int64
                minimum: 0
                description: How many workers may fail. One more halts it.
                default: 0
              waves:
                type: array
                maxItems: 10
                items:
                  description: Some workers that go before the others.
                  type: object
                  required:
                  - size
                  properties:
                    size:
                      x-kubernetes-int-or-string: true
                      maxLength: 4
                      x-kubernetes-validations:
                      - rule: 'type(self) == int ? self >= 1 && self <= 100000 : self.matches(''^([1-9][0-9]?|100)%$'')'
                        message: write a number of nodes from 1 up, or a share such as 10%
                      description: How many, or which share of the workers.
                    soak:
                      type: string
                      maxLength: 64
                      pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                      description: How long they must all have been Ready before the next wave begins.
                    nodeSelector:
                      description: Which workers may be in it.
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          maxProperties: 64
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          x-kubernetes-validations:
                          - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            message: a key is not a valid label name
                          description: Labels that must be there with these values.
                        matchExpressions:
                          type: array
                          maxItems: 64
                          items:
                            description: One test of a label.
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                description: The label's name.
                              operator:
                                type: string
                                enum:
                                - DoesNotExist
                                - Exists
                                - In
                                - NotIn
                                description: How the label relates to the values.
                              values:
                                type: array
                                maxItems: 256
                                items:
                                  type: string
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                description: The values, for In and NotIn.
                            x-kubernetes-validations:
                            - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              message: In and NotIn need values; Exists and DoesNotExist take none
                          description: Tests that must all pass.
                description: Canaries. The workers that are left make a last wave.
              window:
                description: 'When a node''s upgrade may begin. A node that has begun is finished. Left out: at any time.'
                type: object
                required:
                - start
                - end
                - timeZone
                properties:
                  start:
                    type: string
                    maxLength: 5
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    description: When it opens, as 22:00.
                  end:
                    type: string
                    maxLength: 5
                    pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                    description: When it closes. A time before `start` is on the next day.
                  timeZone:
                    type: string
                    maxLength: 64
                    pattern: ^[A-Za-z][-+_A-Za-z0-9]*(/[-+_A-Za-z0-9]+)*$
                    x-kubernetes-validations:
                    - rule: self != 'Local' && timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0
                      message: name a zone, such as Europe/London
                    description: The zone of those times, as Europe/London.
                  days:
                    type: array
                    maxItems: 7
                    items:
                      type: string
                      enum:
                      - Fri
                      - Mon
                      - Sat
                      - Sun
                      - Thu
                      - Tue
                      - Wed
                    description: 'The days on which it opens. Left out: every day.'
                x-kubernetes-validations:
                - rule: self.start != self.end
                  message: start and end must differ
              drain:
                description: How each node is drained. The fields are those of a NodeMaintenance.
                type: object
                properties:
                  noticePeriod:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'Left out: 30s, or none if no pod runs there.'
                  maxNoticePeriod:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'Left out: 15m.'
                  timeout:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'Its drainTimeout. Left out: 10m.'
                  evictUnmanagedPods:
                    type: boolean
                    description: Consent to evict pods that no controller will make again.
                  deleteEmptyDirData:
                    type: boolean
                    description: Consent to evict pods with an emptyDir volume, whose data is then lost.
                x-kubernetes-validations:
                - rule: '!has(self.timeout) || duration(self.timeout) > duration(''0s'')'
                  message: timeout must be more than 0s
              allowDowntime:
                type: boolean
                description: 'Consent for a cluster of one node: it is warned and upgraded, and its pods are not evicted.'
                default: false
              allowDrift:
                type: boolean
                description: Consent to upgrade machines whose version Cluster API owns.
                default: false
              allowOffline:
                type: boolean
                description: Begin though some nodes are offline or not Ready. They are waited for, and spend no budget until
                  they begin.
                default: false
              discardEdits:
                type: boolean
                description: Consent to lose edits to the static pods that are in neither kubeadm's configuration nor its
                  patches.
                default: false
              skipUnmanaged:
                type: boolean
                description: Leave out the nodes that are not on a host with Hostward's agent.
                default: false
              paused:
                type: boolean
                description: No node begins. A drain is given up, and a host that is being upgraded is finished.
                default: false
              abort:
                type: boolean
                description: As paused, and then it ends for good.
                default: false
            x-kubernetes-validations:
            - rule: has(self.cluster) == has(oldSelf.cluster) && (!has(self.cluster) || self.cluster == oldSelf.cluster)
              message: 'cluster cannot be changed: make another upgrade'
            - rule: has(self.type) == has(oldSelf.type) && (!has(self.type) || self.type == oldSelf.type)
              message: 'type cannot be changed: make another upgrade'
            - rule: has(self.targetVersion) == has(oldSelf.targetVersion) && (!has(self.targetVersion) || self.targetVersion
                == oldSelf.targetVersion)
              message: 'targetVersion cannot be changed: make another upgrade'
            - rule: has(self.nodeSelector) == has(oldSelf.nodeSelector) && (!has(self.nodeSelector) || self.nodeSelector ==
                oldSelf.nodeSelector)
              message: 'nodeSelector cannot be changed: make another upgrade'
            - rule: has(self.script) == has(oldSelf.script) && (!has(self.script) || self.script == oldSelf.script)
              message: 'script cannot be changed: make another upgrade'
            - rule: self.type == 'script' || has(self.targetVersion)
              message: targetVersion is required for the type kubernetes
            - rule: (self.type == 'script') == has(self.script)
              message: script is required for the type script, and only for it
            - rule: self.type == 'kubernetes' || !has(self.kubeadm)
              message: kubeadm is only for the type kubernetes
            - rule: duration(self.nodeTimeout) >= duration('1s') && duration(self.nodeTimeout) <= duration('24h')
              message: nodeTimeout must be from 1s to 24h
            - rule: self.abort || !oldSelf.abort
              message: 'abort cannot be taken back: make another upgrade'
          status:
            description: What the hub has observed. Each node's progress is in its NodeOperation.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              phase:
                type: string
                enum:
                - Pending
                - Running
                - Halted
                - Succeeded
                - Failed
                description: The phase. Halted waits for a person, or for a silent node to come back.
              total:
                type: integer
                format: int64
                description: How many nodes it is about.
              waiting:
                type: integer
                format: int64
                description: How many have not begun.
              active:
                type: integer
                format: int64
                description: How many have begun, and are not back in service.
              succeeded:
                type: integer
                format: int64
                description: How many are done, or had the version already.
              failed:
                type: integer
                format: int64
                description: How many have failed, or are overdue.
              skipped:
                type: integer
                format: int64
                description: How many are left out.
              skipsFound:
                type: array
                items:
                  type: string
                description: The names in `skipNodes` that it has seen as nodes. Any other name there stops the upgrade.
              nodes:
                type: array
                items:
                  description: The state of one node.
                  type: object
                  required:
                  - node
                  - state
                  properties:
                    node:
                      type: string
                      description: Its name.
                    state:
                      type: string
                      enum:
                      - Pending
                      - Preparing
                      - Prepared
                      - Checking
                      - Draining
                      - Upgrading
                      - Verifying
                      - RollingBack
                      - Recovering
                      - Returning
                      - Succeeded
                      - Failed
                      - Skipped
                      description: How far its upgrade has come.
                    machine:
                      type: string
                      description: Its HostwardMachine.
                    failed:
                      type: boolean
                      description: Whether it counts as failed. It may still be out of service.
                    reason:
                      type: string
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      description: The cause, for a person.
                    since:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When it came into this state.
                    startedAt:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When its drain began.
                    endedAt:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When it was back in service.
                    task:
                      type: string
                      description: The HostTask with the exit codes and the output.
                description: The first 50 that are active or have failed.
              nodeNames:
                description: The names behind the counts of nodes that are neither active nor failed. Left out if 0.1.0 ended
                  the upgrade.
                type: object
                properties:
                  waiting:
                    type: array
                    items:
                      type: string
                    description: The first 100 that have not begun.
                  succeeded:
                    type: array
                    items:
                      type: string
                    description: The first 100 that are done, or had the version already.
                  skipped:
                    type: array
                    items:
                      type: string
                    description: The first 100 that are left out.
              queuedBehind:
                type: string
                description: 'With the reason Queued: the upgrade that runs in the cluster now.'
              findings:
                type: array
                items:
                  description: Something that a check has found.
                  type: object
                  required:
                  - reason
                  - message
                  - stops
                  properties:
                    reason:
                      type: string
                      description: What, in one word for programs.
                    message:
                      type: string
                      description: What, and what to do about it.
                    stops:
                      type: boolean
                      description: Whether it keeps the upgrade from going on. If not, it is a warning.
                description: What the checks found, while they keep it from beginning.
              startedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the checks had passed.
              endedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When it ended.
              attempt:
                type: integer
                format: int64
                description: The value of hostward.dev/attempt that this status is about.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterchecks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterCheck
    listKind: ClusterCheckList
    plural: clusterchecks
    singular: clustercheck
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Tests that pods start on a cluster's nodes, and that pod, Service, DNS and kubelet traffic passes.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which nodes to test, and how.
            type: object
            required:
            - cluster
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              nodes:
                type: array
                maxItems: 1000
                items:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: 'The Nodes to test. Left out: all of them.'
              patience:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long a test may keep failing before it counts as failed.
                default: 15s
              passedBefore:
                type: array
                maxItems: 6
                items:
                  type: string
                  enum:
                  - PodStart
                  - PodToPod
                  - Service
                  - DNS
                  - Kubelet
                  - NetworkPolicy
                description: 'Set it to look for a regression: only these tests are run, and a network policy does not excuse
                  a failure.'
              untilPassed:
                type: boolean
                description: Whether to run the tests again after a failure, at growing intervals, until none fails.
                default: false
              deleteAfter:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: 'How long after its end the hub deletes the check. Left out: it stays.'
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a check cannot be changed; delete it and make another
            - rule: duration(self.patience) <= duration('10m')
              message: patience must be at most 10m
          status:
            description: What the tests showed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              phase:
                type: string
                enum:
                - Pending
                - Running
                - Passed
                - NotChecked
                - Failed
                description: 'NotChecked: no test failed, and some could not be made. A check stays Failed while it is run
                  again.'
              runs:
                type: integer
                format: int64
                description: How many runs have ended.
              endedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the latest of them ended.
              tests:
                type: array
                items:
                  description: On how many nodes one test had each outcome.
                  type: object
                  required:
                  - test
                  properties:
                    test:
                      type: string
                      enum:
                      - PodStart
                      - PodToPod
                      - Service
                      - DNS
                      - Kubelet
                      - NetworkPolicy
                      description: The test.
                    passed:
                      type: integer
                      format: int64
                      description: The nodes on which it passed.
                    failed:
                      type: integer
                      format: int64
                      description: The nodes on which it failed.
                    notChecked:
                      type: integer
                      format: int64
                      description: The nodes on which it could not be made.
                description: The counts of that run, over all nodes.
              results:
                type: array
                items:
                  description: What one test showed on one node.
                  type: object
                  required:
                  - node
                  - test
                  - outcome
                  properties:
                    node:
                      type: string
                      description: The Node.
                    test:
                      type: string
                      enum:
                      - PodStart
                      - PodToPod
                      - Service
                      - DNS
                      - Kubelet
                      - NetworkPolicy
                      description: The test.
                    outcome:
                      type: string
                      enum:
                      - Failed
                      - NotChecked
                      - Passed
                      description: 'NotChecked: the test could not be made.'
                    reason:
                      type: string
                      description: 'Unless it passed: the cause, in one word for programs.'
                    message:
                      type: string
                      description: What was seen, for a person.
                description: Up to 250 of its results. Failures come first, and passes last.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeoperations.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: NodeOperation
    listKind: NodeOperationList
    plural: nodeoperations
    singular: nodeoperation
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Node
      type: string
      jsonPath: .spec.node
    - name: Job
      type: string
      jsonPath: .spec.job
    - name: Requester
      type: string
      jsonPath: .spec.requester.name
    - name: State
      type: string
      jsonPath: .spec.progress.state
    - name: Reason
      type: string
      jsonPath: .spec.progress.reason
    - name: Ended
      type: date
      jsonPath: .spec.progress.endedAt
    - name: Message
      type: string
      jsonPath: .spec.progress.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: "One disruption of one node. Only the hub writes these.\n\n    An upgrade's operations are deleted with\
          \ the upgrade. Any other is deleted with its cluster, or when it ended\n    30 days ago and its requester has gone.\n\
          \    "
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which job, on which node, and how far it has come.
            type: object
            required:
            - cluster
            - node
            - job
            - requester
            - run
            - progress
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              node:
                type: string
                description: The Node's name in that cluster.
              job:
                type: string
                enum:
                - Upgrade
                - Reboot
                - Removal
                description: What is done to the node.
              requester:
                description: The object, in the same namespace, that asked for a disruption.
                type: object
                required:
                - kind
                - name
                properties:
                  kind:
                    type: string
                    description: ClusterUpgrade, NodeMaintenance, or HostwardMachine for a machine's deletion.
                  name:
                    type: string
                    description: Its name.
                  id:
                    type: string
                    description: Its hostward.dev/id, which tells it from an earlier object of that name.
              run:
                type: string
                description: Identifies the run. All operations of one upgrade have the same value.
              progress:
                description: How far an operation has come.
                type: object
                required:
                - state
                properties:
                  state:
                    type: string
                    enum:
                    - Pending
                    - Preparing
                    - Prepared
                    - Checking
                    - Draining
                    - Running
                    - Verifying
                    - RollingBack
                    - Recovering
                    - Returning
                    - Succeeded
                    - Failed
                    - Skipped
                    description: The current state.
                  since:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the operation entered that state.
                  tryNumber:
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 1000000000
                    description: 'Counts the tries, and so names their tasks. Left out: 1.'
                  failedInAttempt:
                    type: integer
                    format: int64
                    description: The requester's hostward.dev/attempt when the operation failed. Left out if it has not failed.
                  attemptUnknown:
                    type: boolean
                    description: Whether the operation was cancelled in its requester's absence. If a restore brings the requester
                      back, the attempt that it has then becomes `failedInAttempt`, so that only a later retry reopens the
                      operation.
                  reason:
                    type: string
                    description: The cause of a failure or a delay, in one word for programs.
                  message:
                    type: string
                    description: The same cause, for a person.
                  task:
                    type: string
                    description: The HostTask that ended last, with its exit codes and output.
                  startedAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the disruption began.
                  endedAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the operation ended.
                  wave:
                    type: integer
                    format: int64
                    description: The node's wave in a rollout, counted from 0.
                  controlPlane:
                    type: boolean
                    description: Whether the node was a control plane when the disruption began.
                  firstControlPlane:
                    type: boolean
                    description: Whether this node does the cluster-wide part of the job, such as `kubeadm upgrade apply`.
                  startBefore:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: The host declines the task after this time, at which the window closes.
                  deadline:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the operation counts as failed, if the node is not back.
                  bootID:
                    type: string
                    description: The Node's boot id when the task was created.
                  heartbeat:
                    type: string
                    description: The renewal time of the Node's Lease when this state began. A later renewal proves that the
                      kubelet is alive.
                  healthySince:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: Since when the node has looked healthy while it is being verified.
                  nextState:
                    type: string
                    enum:
                    - Pending
                    - Preparing
                    - Prepared
                    - Checking
                    - Draining
                    - Running
                    - Verifying
                    - RollingBack
                    - Recovering
                    - Returning
                    - Succeeded
                    - Failed
                    - Skipped
                    description: The state that follows Returning.
                  passedTests:
                    type: array
                    items:
                      type: string
                      enum:
                      - PodStart
                      - PodToPod
                      - Service
                      - DNS
                      - Kubelet
                      - NetworkPolicy
                    description: The tests that the node passed before its drain. Only these can fail the operation.
                  checkNotes:
                    type: string
                    description: What the check before the drain said of the other tests.
              machine:
                type: string
                description: The node's HostwardMachine.
              machineID:
                type: string
                description: That machine's hostward.dev/id.
            x-kubernetes-validations:
            - rule: '!has(oldSelf.cluster) || (has(self.cluster) && self.cluster == oldSelf.cluster)'
              message: cluster cannot be changed
            - rule: '!has(oldSelf.job) || (has(self.job) && self.job == oldSelf.job)'
              message: job cannot be changed
            - rule: '!has(oldSelf.requester) || (has(self.requester) && self.requester == oldSelf.requester)'
              message: requester cannot be changed
            - rule: '!has(oldSelf.run) || (has(self.run) && self.run == oldSelf.run)'
              message: run cannot be changed
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterlocks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterLock
    listKind: ClusterLockList
    plural: clusterlocks
    singular: clusterlock
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Upgrade
      type: string
      jsonPath: .spec.upgrade.name
    - name: First slot
      type: string
      jsonPath: .spec.slots[0].node
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Who may disrupt the nodes of the HostwardCluster that has the same name. Only the hub writes these.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who may disrupt which nodes now.
            type: object
            properties:
              slots:
                type: array
                items:
                  description: The right to disrupt one node.
                  type: object
                  required:
                  - node
                  - holder
                  - state
                  properties:
                    node:
                      type: string
                      description: The Node.
                    holder:
                      description: The object, in the same namespace, that asked for a disruption.
                      type: object
                      required:
                      - kind
                      - name
                      properties:
                        kind:
                          type: string
                          description: ClusterUpgrade, NodeMaintenance, or HostwardMachine for a machine's deletion.
                        name:
                          type: string
                          description: Its name.
                        id:
                          type: string
                          description: Its hostward.dev/id, which tells it from an earlier object of that name.
                    state:
                      type: string
                      enum:
                      - Admitted
                      - Reserved
                      - Active
                      - Joining
                      description: 'Admitted: the node is within its rollout''s budget, and a control plane has yet to pass
                        the quorum check. Reserved: a control plane has passed that check, and is checked again before it
                        goes down. Active: a control plane may be down at any moment. Joining: a new control plane is being
                        added to etcd.'
                    operation:
                      type: string
                      description: The NodeOperation. A plain maintenance and a join have none.
                    maintenance:
                      type: string
                      description: The NodeMaintenance that drains the node for an upgrade, and so makes the quorum check
                        for this slot.
                    bootID:
                      type: string
                      description: 'If the holder was ended after it had asked for a reboot: the boot that the node was in.'
                    keptUntil:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: The slot then outlasts its holder until this time, or until the node is in another boot.
                description: One for each node of an upgrade that is under way, and one for each other disruption of a control
                  plane.
              upgrade:
                description: The upgrade that runs in the cluster, or that ran last. Another may begin once this one has ended.
                type: object
                required:
                - name
                - run
                properties:
                  name:
                    type: string
                    description: The ClusterUpgrade.
                  run:
                    type: string
                    description: The id of its run.
                  atRisk:
                    type: array
                    items:
                      type: string
                    description: The machines whose nodes the upgrade may have broken. If one of these is deleted, the upgrade
                      halts.
                  attempt:
                    type: integer
                    format: int64
                    description: The upgrade's hostward.dev/attempt when that list was written. A retry forgets the deleted
                      machines.
            default: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: upgraderuns.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: UpgradeRun
    listKind: UpgradeRunList
    plural: upgraderuns
    singular: upgraderun
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Upgrade
      type: string
      jsonPath: .spec.upgrade
    - name: Outcome
      type: string
      jsonPath: .spec.outcome
    - name: Reason
      type: string
      jsonPath: .spec.reason
    - name: Ended
      type: date
      jsonPath: .spec.endedAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The record that a ClusterUpgrade has begun, and of how it ended. Only the hub writes these.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: When an upgrade began, and how it ended.
            type: object
            required:
            - upgrade
            properties:
              upgrade:
                type: string
                description: The ClusterUpgrade.
              startedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When its checks had passed.
              endedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When it ended.
              outcome:
                type: string
                enum:
                - Pending
                - Running
                - Halted
                - Succeeded
                - Failed
                description: Succeeded or Failed. Left out until it has ended.
              reason:
                type: string
                description: Why it ended, in one word for programs.
              message:
                type: string
                description: Why it ended, for a person.
              attempt:
                type: integer
                format: int64
                description: The upgrade's hostward.dev/attempt when it ended. A higher one retries a failed upgrade.
                default: 0
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostwardclustertemplates.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: HostwardClusterTemplate
    listKind: HostwardClusterTemplateList
    plural: hostwardclustertemplates
    singular: hostwardclustertemplate
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: What a ClusterClass makes HostwardClusters from.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The template.
            type: object
            required:
            - template
            properties:
              template:
                description: The cluster to make.
                type: object
                properties:
                  metadata:
                    description: What each object made from the template gets.
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Its labels.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Its annotations.
                  spec:
                    description: How to reach the cluster, and whether the hub makes it.
                    type: object
                    properties:
                      controlPlaneEndpoint:
                        description: "Where nodes reach the cluster's API. Left out: where Cluster API's Cluster, or cluster-info,\
                          \ says. In a cluster\n    that the hub makes without it, or with `virtualIP`, each node has a proxy\
                          \ that leads to all control planes."
                        type: object
                        required:
                        - host
                        - port
                        properties:
                          host:
                            type: string
                            maxLength: 253
                            pattern: ^[-.:0-9A-Za-z]+$
                            description: An address or a DNS name.
                          port:
                            type: integer
                            format: int64
                            minimum: 1
                            maximum: 65535
                            description: The port.
                      virtualIP:
                        type: string
                        maxLength: 64
                        x-kubernetes-validations:
                        - rule: '!self.contains('':'')'
                          message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                        - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                          message: write an IPv4 address, such as 10.20.0.5
                        description: A free address on the control planes' network, for clients outside the cluster. One of
                          them holds it at a time, by keepalived.
                      kubeconfigSecret:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        description: 'The Secret with its kubeconfig, under the key `value`. Left out: the cluster''s name
                          and `-kubeconfig`.'
                      failureDomainLabel:
                        type: string
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: 'With Cluster API: the label on hosts whose values are the failure domains.'
                        default: topology.kubernetes.io/zone
                      controlPlaneHostSelector:
                        description: 'With Cluster API: control-plane machines are spread only over failure domains with a
                          host that matches.'
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            maxProperties: 64
                            additionalProperties:
                              type: string
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            x-kubernetes-validations:
                            - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                              message: a key is not a valid label name
                            description: Labels that must be there with these values.
                          matchExpressions:
                            type: array
                            maxItems: 64
                            items:
                              description: One test of a label.
                              type: object
                              required:
                              - key
                              - operator
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  description: The label's name.
                                operator:
                                  type: string
                                  enum:
                                  - DoesNotExist
                                  - Exists
                                  - In
                                  - NotIn
                                  description: How the label relates to the values.
                                values:
                                  type: array
                                  maxItems: 256
                                  items:
                                    type: string
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  description: The values, for In and NotIn.
                              x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                            description: Tests that must all pass.
                      agentKey:
                        type: string
                        maxLength: 44
                        pattern: ^([A-Za-z0-9+/]{43}=)?$
                        description: The Ed25519 key of its cluster agent, in base64. Set by the hub when one enrols. Empty
                          it to cut that off.
                      access:
                        type: string
                        enum:
                        - direct
                        - tunnel
                        description: How the hub reaches its API. With `tunnel`, over the link of one of its control-plane
                          hosts.
                        default: direct
                      tunnelPort:
                        type: integer
                        format: int64
                        minimum: 1
                        maximum: 65535
                        description: The port of the API server on those hosts. The tunnel leads to no other.
                        default: 6443
                      protected:
                        type: boolean
                        description: 'Whether it and its machines are kept from being deleted. Left out: a cluster that the
                          hub makes is, except from `hostward cluster delete` and `hostward machine delete`; any other is
                          not.'
                      kubeadm:
                        description: "Set it to have the hub make the cluster, by kubeadm. Deleting such a cluster deletes\
                          \ its machines, so it is\n    protected by default."
                        type: object
                        properties:
                          podNetwork:
                            type: string
                            enum:
                            - Default
                            - Manifest
                            - None
                            description: 'Default: VXLAN, kept by the hosts'' agents. Manifest: the hub applies the one in
                              `settingsSecret`.'
                          podSubnet:
                            type: string
                            maxLength: 18
                            pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                            description: The pods' addresses. Each node gets a /24 of it.
                          serviceSubnet:
                            type: string
                            maxLength: 18
                            pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                            description: The Services' addresses.
                          nodeNetwork:
                            type: string
                            maxLength: 18
                            pattern: ^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$
                            description: 'Each node takes its host''s address in this network. Left out: one that the cluster''s
                              hosts share.'
                          dedicatedControlPlanes:
                            type: boolean
                            description: Whether control planes are tainted, so that ordinary pods stay off them.
                          settingsSecret:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            description: A Secret with kubeadm's configuration as `kubeadm`, its patches as `patch.FILE`,
                              and `pod-network`.
                        x-kubernetes-validations:
                        - rule: '!has(self.podNetwork) || self.podNetwork != ''Manifest'' || has(self.settingsSecret)'
                          message: 'podNetwork: Manifest needs settingsSecret'
                      networkPolicy:
                        type: string
                        enum:
                        - Disabled
                        - Enforced
                        description: 'Whether the default pod network enforces NetworkPolicy. Left out: it does, unless the
                          cluster already held policies before any of its agents could enforce them.'
                    x-kubernetes-validations:
                    - rule: has(self.kubeadm) == has(oldSelf.kubeadm) && (!has(self.kubeadm) || self.kubeadm == oldSelf.kubeadm)
                      message: kubeadm cannot be changed
                    - rule: '!has(self.virtualIP) || has(self.kubeadm)'
                      message: virtualIP is only for a cluster that the hub makes
                    - rule: has(oldSelf.virtualIP) || !has(self.virtualIP)
                      message: virtualIP cannot be added to a cluster that exists
                    - rule: '!has(oldSelf.virtualIP) || (has(self.virtualIP) && self.virtualIP == oldSelf.virtualIP)'
                      message: virtualIP cannot be changed
                    - rule: '!has(oldSelf.agentKey) || oldSelf.agentKey == '''' || has(self.agentKey)'
                      message: leaving agentKey out would cut the cluster's agent off; keep it, or set it to '' to revoke
                        the agent
                    - rule: '!has(self.networkPolicy) || (has(self.kubeadm) && (!has(self.kubeadm.podNetwork) || self.kubeadm.podNetwork
                        == ''Default''))'
                      message: networkPolicy is only for the default pod network
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostwardmachinetemplates.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    cluster.x-k8s.io/v1beta2: v1alpha1
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: HostwardMachineTemplate
    listKind: HostwardMachineTemplateList
    plural: hostwardmachinetemplates
    singular: hostwardmachinetemplate
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Pool
      type: string
      jsonPath: .spec.template.spec.pool
    - name: CPU
      type: string
      jsonPath: .status.capacity.cpu
    - name: Memory
      type: string
      jsonPath: .status.capacity.memory
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: What Cluster API makes HostwardMachines from.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The template.
            type: object
            required:
            - template
            properties:
              template:
                description: The machine to make.
                type: object
                properties:
                  metadata:
                    description: What each object made from the template gets.
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Its labels.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Its annotations.
                  spec:
                    description: Which host to take.
                    type: object
                    properties:
                      pool:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        description: The HostPool that gives it a host.
                        default: default
                      hostSelector:
                        description: Narrows the pool's choice. The label hostward.dev/name selects one host.
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            maxProperties: 64
                            additionalProperties:
                              type: string
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            x-kubernetes-validations:
                            - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                              message: a key is not a valid label name
                            description: Labels that must be there with these values.
                          matchExpressions:
                            type: array
                            maxItems: 64
                            items:
                              description: One test of a label.
                              type: object
                              required:
                              - key
                              - operator
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  description: The label's name.
                                operator:
                                  type: string
                                  enum:
                                  - DoesNotExist
                                  - Exists
                                  - In
                                  - NotIn
                                  description: How the label relates to the values.
                                values:
                                  type: array
                                  maxItems: 256
                                  items:
                                    type: string
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  description: The values, for In and NotIn.
                              x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                            description: Tests that must all pass.
                      stepTimeout:
                        type: string
                        maxLength: 64
                        pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                        description: 'How long `kubeadm join` or `runcmd` may run, such as 30m. Left out: 10m and 15m.'
          status:
            description: What a node from this template would offer, for an autoscaler that scales from zero.
            type: object
            properties:
              capacity:
                type: object
                additionalProperties:
                  type: string
                description: The least cpu and memory among the hosts that match.
              nodeInfo:
                description: What its nodes run on.
                type: object
                properties:
                  architecture:
                    type: string
                    enum:
                    - amd64
                    - arm64
                    - ppc64le
                    - s390x
                    description: Left out if the hosts that match are not all of one architecture.
                  operatingSystem:
                    type: string
                    description: Always linux.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterinitlocks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterInitLock
    listKind: ClusterInitLockList
    plural: clusterinitlocks
    singular: clusterinitlock
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Machine
      type: string
      jsonPath: .spec.machine
    - name: Initialized
      type: boolean
      jsonPath: .spec.initialized
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Says which machine runs `kubeadm init` for the HostwardCluster of the same name. Only the hub writes
          these.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The machine that was chosen, and whether it has succeeded.
            type: object
            properties:
              machine:
                type: string
                description: The HostwardMachine that runs `kubeadm init`.
              claim:
                type: string
                description: That machine's claim on its host. A later machine of the same name has another.
              chosenEndpoint:
                type: string
                description: The address of the cluster's endpoint, if Hostward 0.1.0 took it from that machine's host.
              apiProxy:
                type: boolean
                description: Whether the nodes reach the API through a proxy on their own loopback, and not at the cluster's
                  endpoint.
                default: false
              initialized:
                type: boolean
                description: Whether a node has joined. After that, no machine runs `kubeadm init`.
                default: false
            x-kubernetes-validations:
            - rule: '!oldSelf.?initialized.orValue(false) || self.?initialized.orValue(false)'
              message: a cluster that was initialized stays so
            default: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apiserversets.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ApiServerSet
    listKind: ApiServerSetList
    plural: apiserversets
    singular: apiserverset
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: First
      type: string
      jsonPath: .spec.servers[0].address
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The API servers of the HostwardCluster of the same name. Only the hub writes these.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The servers.
            type: object
            properties:
              servers:
                type: array
                maxItems: 32
                items:
                  description: The API server of one control plane.
                  type: object
                  required:
                  - machine
                  - address
                  - externalAddress
                  properties:
                    machine:
                      type: string
                      description: The HostwardMachine.
                    address:
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                      - rule: '!self.contains('':'')'
                        message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                      - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                        message: write an IPv4 address, such as 10.20.0.5
                      description: Where nodes reach it.
                    externalAddress:
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                      - rule: '!self.contains('':'')'
                        message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                      - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                        message: write an IPv4 address, such as 10.20.0.5
                      description: Where the hub reaches it.
                    vrrpAddress:
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                      - rule: '!self.contains('':'')'
                        message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                      - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                        message: write an IPv4 address, such as 10.20.0.5
                      description: Its host's own address on the network of the cluster's virtual IP.
                    joined:
                      type: boolean
                      description: Whether its install has ended. Nodes know it before that, and use it once it is ready.
                    leaving:
                      type: boolean
                      description: Whether its machine is being deleted. It is then used only if no other works.
                description: One for each control plane that has a host, oldest first.
            default: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepodranges.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: NodePodRange
    listKind: NodePodRangeList
    plural: nodepodranges
    singular: nodepodrange
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Node
      type: string
      jsonPath: .spec.node
    - name: CIDR
      type: string
      jsonPath: .spec.cidr
    - name: Address
      type: string
      jsonPath: .spec.nodeAddress
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The pod addresses of one node on the default pod network. Only the hub writes these.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which addresses belong to the node's pods, and where traffic for them is sent.
            type: object
            required:
            - cluster
            - machine
            - cidr
            - nodeAddress
            properties:
              cluster:
                type: string
                description: The HostwardCluster.
              machine:
                type: string
                description: The HostwardMachine.
              cidr:
                type: string
                maxLength: 18
                description: The Node's `spec.podCIDR`.
              nodeAddress:
                type: string
                maxLength: 15
                description: The Node's internal IPv4 address.
              node:
                type: string
                description: The Node.
              adopted:
                type: boolean
                description: Whether the machine adopted the node. Such a node can outlive its machine, and then keeps its
                  range.
                default: false
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostchecks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: HostCheck
    listKind: HostCheckList
    plural: hostchecks
    singular: hostcheck
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Host
      type: string
      jsonPath: .spec.host
    - name: Role
      type: string
      jsonPath: .spec.role
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Runs an install's preflight on a host, as a HostTask. `hostward host check` creates and deletes these.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which host to check, and for what.
            type: object
            required:
            - host
            - id
            properties:
              host:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The host.
              id:
                type: string
                maxLength: 10
                pattern: ^[0-9a-f]{10}$
                description: Ten random hex digits. They name the check's HostTask, in the host's journal too.
              role:
                type: string
                enum:
                - Worker
                - ControlPlane
                description: What the host would be.
                default: Worker
              cluster:
                description: 'The cluster that the host would join. Left out: a new one, with the default settings.'
                type: object
                required:
                - namespace
                - name
                properties:
                  namespace:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: Its team.
                  name:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    description: The HostwardCluster.
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a check cannot be changed; delete it and make another
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostusers.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: HostUser
    listKind: HostUserList
    plural: hostusers
    singular: hostuser
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Login
      type: string
      jsonPath: .spec.login
    - name: Sudo
      type: boolean
      jsonPath: .spec.sudo
    - name: Hosts
      type: integer
      jsonPath: .status.hosts
    - name: Confirmed
      type: integer
      jsonPath: .status.confirmed
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: A person's SSH access. Deleting it revokes that; `hostward user audit` shows where the keys still work.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who may log in where.
            type: object
            required:
            - login
            properties:
              login:
                type: string
                maxLength: 32
                pattern: ^[a-z_][-a-z0-9_.]{0,31}$
                description: The account's name on each host.
              keys:
                type: array
                maxItems: 64
                items:
                  type: string
                  maxLength: 8192
                description: Public keys, each a line as in an authorized_keys file, with any options. A bad one is left out,
                  and named.
              sudo:
                type: boolean
                description: Whether they may run anything as root, with no password.
                default: false
              groups:
                type: array
                maxItems: 16
                items:
                  type: string
                  maxLength: 32
                  pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,31}$
                description: Supplementary groups. A group that a host lacks is created.
              hostSelector:
                description: 'Narrows the hosts: those that the team holds or, in hostward-system, all. Left out: all of those.'
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              expiresAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the keys and sudo stop working, by each host's own clock.
              keepLogins:
                type: boolean
                description: 'Whether open logins and running programs go on when the user expires, is deleted, or loses a
                  key, a group, sudo or a host. Left out: they are ended.'
                default: false
              revokedKeys:
                type: array
                maxItems: 64
                items:
                  type: string
                  maxLength: 50
                description: Fingerprints that `hostward user revoke --key` or `user add --replace` found on hosts but not
                  in `keys`, as after a restore. A host that the restore holds loses these too.
            x-kubernetes-validations:
            - rule: '!has(oldSelf.login) || (has(self.login) && self.login == oldSelf.login)'
              message: login cannot be changed
            - rule: self.login != 'root'
              message: 'root is the host''s own account: give a personal login, with sudo'
            - rule: '!has(self.keys) || self.keys.all(key, !key.contains(''PRIVATE KEY'') && !key.contains(''PuTTY-User-Key''))'
              message: 'keys holds a private key: give the public one, from the .pub file'
            - rule: '!has(self.keys) || self.keys.all(key, key.matches(r''^[^\n\r]*\s*$''))'
              message: each entry of keys must be one line
            - rule: '!has(self.expiresAt) || (self.expiresAt > timestamp(''1971-01-01T00:00:00Z'') && self.expiresAt < timestamp(''2200-01-01T00:00:00Z''))'
              message: expiresAt must be between the years 1971 and 2199
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              uid:
                type: integer
                format: int64
                description: The account's UID on every host.
              revision:
                type: string
                description: A hash of the desired account. Hosts report the revision that they have.
              hosts:
                type: integer
                format: int64
                description: How many hosts it applies to.
              confirmed:
                type: integer
                format: int64
                description: How many of those have confirmed this revision.
              stale:
                type: integer
                format: int64
                description: How many other hosts may still accept its keys.
              problems:
                type: array
                items:
                  description: A problem that keeps the user from being in effect on some hosts.
                  type: object
                  required:
                  - reason
                  - message
                  - host
                  properties:
                    reason:
                      type: string
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      description: The cause, for a person.
                    host:
                      type: string
                      description: One of the hosts.
                    hosts:
                      type: integer
                      format: int64
                      description: How many hosts have the problem.
                description: The first ten kinds of problem that hosts report.
              everGranted:
                description: All that the user has had since it was made or restored. A host that a restore holds loses only
                  what is here and no longer in the spec.
                type: object
                properties:
                  keyLines:
                    type: array
                    maxItems: 256
                    items:
                      type: string
                      maxLength: 21
                    description: A digest of each key together with its options.
                  sudo:
                    type: boolean
                    description: Whether any version had sudo.
                  groups:
                    type: array
                    maxItems: 256
                    items:
                      type: string
                      maxLength: 32
                      pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,31}$
                    description: The groups of all versions.
                  expiresAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: 'The latest expiry. Left out: some version had none.'
                  hostSelectors:
                    type: array
                    maxItems: 8
                    items:
                      description: A label selector. An empty one selects everything.
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          maxProperties: 64
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          x-kubernetes-validations:
                          - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            message: a key is not a valid label name
                          description: Labels that must be there with these values.
                        matchExpressions:
                          type: array
                          maxItems: 64
                          items:
                            description: One test of a label.
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                type: string
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                description: The label's name.
                              operator:
                                type: string
                                enum:
                                - DoesNotExist
                                - Exists
                                - In
                                - NotIn
                                description: How the label relates to the values.
                              values:
                                type: array
                                maxItems: 256
                                items:
                                  type: string
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                description: The values, for In and NotIn.
                            x-kubernetes-validations:
                            - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              message: In and NotIn need values; Exists and DoesNotExist take none
                          description: Tests that must all pass.
                    description: The last few selectors.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostuserids.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: HostUserID
    listKind: HostUserIDList
    plural: hostuserids
    singular: hostuserid
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Team
      type: string
      jsonPath: .spec.namespace
    - name: User
      type: string
      jsonPath: .spec.name
    - name: Revoked
      type: boolean
      jsonPath: .spec.revoked
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A UID, named by its number. Only the hub writes these. It outlives its user, so that no UID is given
          twice.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Whose UID it is or was.
            type: object
            required:
            - namespace
            - name
            properties:
              namespace:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The HostUser's namespace.
              name:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostUser's name.
              revoked:
                type: boolean
                description: Whether the user was revoked. Hosts keep the account of a user who is only missing, as after
                  a restore.
                default: false
              endLogins:
                type: boolean
                description: Whether hosts also end what the revoked user has running.
                default: false
              fromBackup:
                type: boolean
                description: Whether the revocation is older than a restore. It then covers only this UID, because the name
                  may have been given to a new user since. Any other revocation also covers that name's accounts with a UID
                  that the store lacks.
                default: false
            x-kubernetes-validations:
            - rule: '!oldSelf.revoked || self.revoked'
              message: a revocation cannot be taken back
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[1-9][0-9]{0,9}$')
          message: the name must be the UID
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: accessrosters.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: AccessRoster
    listKind: AccessRosterList
    plural: accessrosters
    singular: accessroster
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A list of SSH accounts, named after its content. The hub makes it, and deletes it when no Host names
          it.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The accounts.
            type: object
            properties:
              accounts:
                type: array
                items:
                  description: One account.
                  type: object
                  required:
                  - user
                  - login
                  - uid
                  properties:
                    user:
                      type: string
                      pattern: ^([-a-z0-9]{1,63}/[-.a-z0-9]{1,253})?$
                      description: The account's HostUser, as namespace/name.
                    login:
                      type: string
                      maxLength: 32
                      description: The account's name.
                    uid:
                      type: integer
                      format: int64
                      minimum: 0
                      maximum: 8589934592
                      description: The account's UID.
                    keys:
                      type: array
                      items:
                        type: string
                        maxLength: 50
                      description: The fingerprints of the keys that open it; `unknown` if the host could not read them.
                    sudo:
                      type: boolean
                      description: Whether it has Hostward's sudo rule.
                    groups:
                      type: array
                      maxItems: 16
                      items:
                        type: string
                        maxLength: 32
                        pattern: ^[A-Za-z_][-A-Za-z0-9_.]{0,31}$
                      description: Its further groups.
                    expires:
                      type: integer
                      format: int64
                      minimum: 0
                      maximum: 8589934592
                      description: 'When its keys stop working, in Unix time. Left out: never.'
                    revision:
                      type: string
                      maxLength: 16
                      description: The HostUser's revision that is wholly in place, if one is.
                    locked:
                      type: boolean
                      description: Whether it is revoked, and stays only because something of it still runs or it could not
                        be removed.
                    logins:
                      type: integer
                      format: int64
                      minimum: 0
                      maximum: 8589934592
                      description: The open SSH logins of a locked account.
                    running:
                      type: boolean
                      description: Whether a locked account has any process.
                    keyLines:
                      type: array
                      items:
                        type: string
                        maxLength: 21
                      description: 'A digest of each key together with its options. Left out: the host has not said.'
                    endsLogins:
                      type: boolean
                      description: Whether the agent ends the account's logins when it expires or loses access. The agent
                        of 0.1.0 does not.
                    oldLogins:
                      type: boolean
                      description: Whether it lost a key, a group or sudo under an agent that left its logins open. An upgraded
                        agent ends them.
                description: One for each UID.
              problems:
                type: array
                items:
                  description: Why an account is not as it is wanted.
                  type: object
                  required:
                  - reason
                  - message
                  properties:
                    reason:
                      type: string
                      pattern: ^[A-Za-z]{1,40}$
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 300
                      description: The cause, for a person.
                    user:
                      type: string
                      pattern: ^([-a-z0-9]{1,63}/[-.a-z0-9]{1,253})?$
                      description: 'The HostUser, as namespace/name. Left out: all of them.'
                    revision:
                      type: string
                      maxLength: 16
                      description: The HostUser's revision with which the problem occurred.
                description: What the hosts could not do.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkdefinitions.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: NetworkDefinition
    listKind: NetworkDefinitionList
    plural: networkdefinitions
    singular: networkdefinition
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: CIDR
      type: string
      jsonPath: .spec.cidr
    - name: Site
      type: string
      jsonPath: .spec.site
    - name: Leased
      type: integer
      jsonPath: .status.leased
    - name: Free
      type: integer
      jsonPath: .status.free
    - name: DHCP
      type: string
      jsonPath: .status.conditions[?(@.type=="DhcpServing")].reason
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: 'A network that this hub lends out. Hostward does not configure switches: the cables are yours.'
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The network, and who may borrow from it.
            type: object
            required:
            - cidr
            properties:
              cidr:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 network from /8 to /30, such as 10.20.0.0/24'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}/([89]|[12][0-9]|30)$')
                  message: write an IPv4 network from /8 to /30, such as 10.20.0.0/24
                description: The network, such as 10.20.0.0/24.
              site:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: Where the network is. The ranges of one site's definitions may not overlap; those of two sites
                  may.
              range:
                description: 'The addresses that are lent. Left out: all of the network''s.'
                type: object
                required:
                - start
                - end
                properties:
                  start:
                    type: string
                    maxLength: 64
                    x-kubernetes-validations:
                    - rule: '!self.contains('':'')'
                      message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                    - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                      message: write an IPv4 address, such as 10.20.0.5
                    description: The first address.
                  end:
                    type: string
                    maxLength: 64
                    x-kubernetes-validations:
                    - rule: '!self.contains('':'')'
                      message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                    - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                      message: write an IPv4 address, such as 10.20.0.5
                    description: The last address.
                x-kubernetes-validations:
                - rule: (int(self.start.split('.')[0]) * 16777216 + int(self.start.split('.')[1]) * 65536 + int(self.start.split('.')[2])
                    * 256 + int(self.start.split('.')[3]) * 1) <= (int(self.end.split('.')[0]) * 16777216 + int(self.end.split('.')[1])
                    * 65536 + int(self.end.split('.')[2]) * 256 + int(self.end.split('.')[3]) * 1)
                  message: start must not come after end
              gateway:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                  message: write an IPv4 address, such as 10.20.0.5
                description: The default route that hosts are told. It is never lent.
              dns:
                type: array
                maxItems: 8
                items:
                  type: string
                  maxLength: 64
                  x-kubernetes-validations:
                  - rule: '!self.contains('':'')'
                    message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                  - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                    message: write an IPv4 address, such as 10.20.0.5
                description: The name servers that hosts are told. They are never lent.
              reserved:
                type: array
                maxItems: 256
                items:
                  description: An address that is kept for one purpose.
                  type: object
                  required:
                  - address
                  properties:
                    address:
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                      - rule: '!self.contains('':'')'
                        message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                      - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                        message: write an IPv4 address, such as 10.20.0.5
                      description: The address.
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: What it is for, such as a control plane's virtual address.
                    mac:
                      type: string
                      maxLength: 17
                      pattern: ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$
                      description: 'The MAC of the one NIC that may have the address. Left out: no host is ever offered it.'
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - address
                description: Addresses in the range that are kept back.
              bindings:
                type: array
                maxItems: 32
                items:
                  description: "A rule that picks a host's NIC.\n\n    Of the NICs that match, one with the default route\
                    \ is taken, or else the first.\n    "
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: The name by which a Network refers to this binding.
                    interface:
                      type: string
                      maxLength: 32
                      pattern: ^[-A-Za-z0-9_.*?]+$
                      description: 'The NIC''s name, in which * and ? are wildcards. Left out: any.'
                    macPrefix:
                      type: string
                      maxLength: 17
                      pattern: ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){0,5}$
                      description: 'The prefix of the NIC''s MAC. Left out: any.'
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
                description: 'The rules by which a pool''s hosts'' NICs may be picked. Left out: one, named default, that
                  matches any NIC.'
              users:
                type: array
                maxItems: 128
                items:
                  description: Someone who may call the broker about this network.
                  type: object
                  required:
                  - kind
                  - name
                  properties:
                    kind:
                      type: string
                      enum:
                      - Group
                      - Team
                      - User
                      description: 'Team: a namespace of this hub, whose pools need no signer. User, Group: as this hub''s
                        store knows them.'
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The name.
                description: Who may attach pools. Removing a user detaches nothing.
              signers:
                type: array
                maxItems: 128
                items:
                  description: Another hub that is trusted to sign for its own pools. `hostward network identity` prints both
                    values there.
                  type: object
                  required:
                  - hub
                  - publicKey
                  properties:
                    hub:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: The hub's name, with which its pools' names begin.
                    publicKey:
                      type: string
                      maxLength: 44
                      pattern: ^[A-Za-z0-9+/]{43}=$
                      description: The hub's Ed25519 key, in base64.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - hub
                description: The other hubs whose pools may be attached.
              dhcp:
                description: 'Where dnsmasq runs. Left out: there is no DHCP.'
                type: object
                required:
                - host
                - interface
                properties:
                  host:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: An enrolled host that has dnsmasq, and an address of its own on the network.
                  interface:
                    type: string
                    maxLength: 15
                    pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.]{0,14}$
                    description: That host's NIC on the network.
                  leaseTime:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'The DHCP lease time. A released address is not reused for this long. Left out: 1h.'
                x-kubernetes-validations:
                - rule: '!has(self.leaseTime) || (duration(self.leaseTime) >= duration(''2m'') && duration(self.leaseTime)
                    <= duration(''720h''))'
                  message: leaseTime must be from 2m to 720h
            x-kubernetes-validations:
            - rule: self.cidr == oldSelf.cidr
              message: cidr cannot be changed
            - rule: has(self.site) == has(oldSelf.site) && (!has(self.site) || self.site == oldSelf.site)
              message: site cannot be changed
            - rule: '!has(self.gateway) || ((int(self.gateway.split(''.'')[0]) * 16777216 + int(self.gateway.split(''.'')[1])
                * 65536 + int(self.gateway.split(''.'')[2]) * 256 + int(self.gateway.split(''.'')[3]) * 1) / [16777216, 8388608,
                4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256,
                128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8])'
              message: gateway is outside cidr
            - rule: '!has(self.range) || (((int(self.range.start.split(''.'')[0]) * 16777216 + int(self.range.start.split(''.'')[1])
                * 65536 + int(self.range.start.split(''.'')[2]) * 256 + int(self.range.start.split(''.'')[3]) * 1) / [16777216,
                8388608, 4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512,
                256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8]) && ((int(self.range.end.split(''.'')[0]) * 16777216 + int(self.range.end.split(''.'')[1]) * 65536 +
                int(self.range.end.split(''.'')[2]) * 256 + int(self.range.end.split(''.'')[3]) * 1) / [16777216, 8388608,
                4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256,
                128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8]))'
              message: range is outside cidr
            - rule: '!has(self.reserved) || !self.reserved.exists(r, has(self.gateway) && r.address == self.gateway)'
              message: a reserved address is the gateway
              messageExpression: '''the reserved address %s is the gateway''.format([self.reserved.filter(r, has(self.gateway)
                && r.address == self.gateway)[0].address])'
            - rule: '!has(self.reserved) || !self.reserved.exists(r, !(has(self.range) ? (int(self.range.start.split(''.'')[0])
                * 16777216 + int(self.range.start.split(''.'')[1]) * 65536 + int(self.range.start.split(''.'')[2]) * 256 +
                int(self.range.start.split(''.'')[3]) * 1) <= (int(r.address.split(''.'')[0]) * 16777216 + int(r.address.split(''.'')[1])
                * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3]) * 1) && (int(r.address.split(''.'')[0])
                * 16777216 + int(r.address.split(''.'')[1]) * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3])
                * 1) <= (int(self.range.end.split(''.'')[0]) * 16777216 + int(self.range.end.split(''.'')[1]) * 65536 + int(self.range.end.split(''.'')[2])
                * 256 + int(self.range.end.split(''.'')[3]) * 1) : ((int(r.address.split(''.'')[0]) * 16777216 + int(r.address.split(''.'')[1])
                * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3]) * 1) / [16777216, 8388608,
                4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256,
                128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8])))'
              message: a reserved address is outside the range that is lent
              messageExpression: '''the reserved address %s is outside the range that is lent''.format([self.reserved.filter(r,
                !(has(self.range) ? (int(self.range.start.split(''.'')[0]) * 16777216 + int(self.range.start.split(''.'')[1])
                * 65536 + int(self.range.start.split(''.'')[2]) * 256 + int(self.range.start.split(''.'')[3]) * 1) <= (int(r.address.split(''.'')[0])
                * 16777216 + int(r.address.split(''.'')[1]) * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3])
                * 1) && (int(r.address.split(''.'')[0]) * 16777216 + int(r.address.split(''.'')[1]) * 65536 + int(r.address.split(''.'')[2])
                * 256 + int(r.address.split(''.'')[3]) * 1) <= (int(self.range.end.split(''.'')[0]) * 16777216 + int(self.range.end.split(''.'')[1])
                * 65536 + int(self.range.end.split(''.'')[2]) * 256 + int(self.range.end.split(''.'')[3]) * 1) : ((int(r.address.split(''.'')[0])
                * 16777216 + int(r.address.split(''.'')[1]) * 65536 + int(r.address.split(''.'')[2]) * 256 + int(r.address.split(''.'')[3])
                * 1) / [16777216, 8388608, 4194304, 2097152, 1048576, 524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096,
                2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1]) - 8] == (int(self.cidr.split(''/'')[0].split(''.'')[0])
                * 16777216 + int(self.cidr.split(''/'')[0].split(''.'')[1]) * 65536 + int(self.cidr.split(''/'')[0].split(''.'')[2])
                * 256 + int(self.cidr.split(''/'')[0].split(''.'')[3]) * 1) / [16777216, 8388608, 4194304, 2097152, 1048576,
                524288, 262144, 131072, 65536, 32768, 16384, 8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4][int(self.cidr.split(''/'')[1])
                - 8])))[0].address])'
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              leased:
                type: integer
                format: int64
                description: How many addresses are leased, or released and not yet reusable.
              free:
                type: integer
                format: int64
                description: How many addresses can still be leased to any host.
              pools:
                type: array
                items:
                  type: string
                description: The pools that are bound, as hub.team.pool.
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')
          message: the name must be a DNS label
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkbindingtables.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: NetworkBindingTable
    listKind: NetworkBindingTableList
    plural: networkbindingtables
    singular: networkbindingtable
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Relay
      type: string
      jsonPath: .spec.bindings.relay.server
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The pools that are bound to the NetworkDefinition of the same name. Only the hub writes these.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The record, and the definition that it belongs to.
            type: object
            required:
            - definitionID
            properties:
              definitionID:
                type: string
                minLength: 1
                maxLength: 253
                description: The NetworkDefinition's annotation `hostward.dev/id`. A later definition of the same name ignores
                  this table.
              bindings:
                description: What the broker has recorded about one network.
                type: object
                properties:
                  pools:
                    type: object
                    additionalProperties:
                      description: One pool's entry in the table.
                      type: object
                      required:
                      - user
                      properties:
                        user:
                          type: string
                          description: Who bound the pool, as `Team:NAME` or `User:NAME`.
                        binding:
                          type: string
                          description: 'The binding''s name. Left out: the pool is unbound, and addresses are still kept for
                            its hosts.'
                        key:
                          type: string
                          description: The signer's key when the pool was bound. With it, a hub that is no longer listed can
                            still release addresses.
                    description: The pools, each by its name as `hub.team.pool`.
                  relay:
                    description: The team's DHCP server to which the network's requests are relayed.
                    type: object
                    required:
                    - team
                    - server
                    properties:
                      team:
                        type: string
                        description: The team, as `hub.namespace`.
                      server:
                        type: string
                        description: The server's address.
                  spent:
                    type: object
                    additionalProperties:
                      type: array
                      items:
                        type: integer
                        format: int64
                    description: By pool, the serial numbers of its latest challenges that were used and have not expired.
                  leaseSeconds:
                    type: integer
                    format: int64
                    description: The DHCP lease time that was last seen in the definition.
                  longerUntil:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the last DHCP lease expires that was offered before the lease time was lowered, or DHCP
                      was turned off.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkbrokers.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: NetworkBroker
    listKind: NetworkBrokerList
    plural: networkbrokers
    singular: networkbroker
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: URL
      type: string
      jsonPath: .spec.url
    - name: Teams
      type: string
      jsonPath: .spec.namespaces
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Another hub that lends networks to this one's teams.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Where the other hub is, how to trust it, and who may borrow from it.
            type: object
            required:
            - url
            - certificate
            - credentialsSecret
            properties:
              url:
                type: string
                maxLength: 300
                pattern: ^https://[-.:A-Za-z0-9\[\]]+/?$
                description: The other hub's HTTPS port, such as https://hub.example.com:7444.
              certificate:
                type: string
                minLength: 1
                maxLength: 16384
                description: The other hub's CA certificate, in PEM. No other is trusted.
              credentialsSecret:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: A Secret in hostward-system, whose key `token` holds a token of the other hub's store.
              namespaces:
                type: array
                maxItems: 1024
                items:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The teams that may attach pools through it.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addressleases.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: AddressLease
    listKind: AddressLeaseList
    plural: addressleases
    singular: addresslease
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Address
      type: string
      jsonPath: .spec.address
    - name: MAC
      type: string
      jsonPath: .spec.mac
    - name: Host
      type: string
      jsonPath: .spec.holder.host
    - name: Pool
      type: string
      jsonPath: .spec.holder.pool
    - name: Standing
      type: string
      jsonPath: .spec.standing
    - name: Free at
      type: string
      jsonPath: .spec.freeAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: One address of a network, after which it is named. Only the hub writes these; deleting one frees it at
          once.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One address and its holder.
            type: object
            required:
            - definition
            - address
            - mac
            - holder
            properties:
              definition:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The NetworkDefinition.
              address:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                  message: write an IPv4 address, such as 10.20.0.5
                description: The address.
              mac:
                type: string
                maxLength: 17
                pattern: ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$
                description: The MAC of the NIC that has the address.
              holder:
                description: The host that has the address, or last had it.
                type: object
                required:
                - pool
                - host
                properties:
                  pool:
                    type: string
                    maxLength: 381
                    description: The pool, as hub.team.pool.
                  host:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    description: The host, by its name at that hub.
              standing:
                type: string
                enum:
                - Bound
                - Detached
                - Quarantined
                description: 'Quarantined: kept, even if its pool is unbound, until the host is clean. Detached: its pool
                  is unbound, and it is not offered by DHCP, but it is kept until the machine that may still use it has gone.'
                default: Bound
              freeAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: Set once the address is released. It is no longer offered, and may be reused from this time,
                  when its last DHCP lease has expired.
            x-kubernetes-validations:
            - rule: self.definition == oldSelf.definition && self.address == oldSelf.address
              message: definition and address cannot be changed
        x-kubernetes-validations:
        - rule: self.metadata.name == self.spec.definition + '-' + self.spec.address.replace('.', '-')
          message: the name must be that of the definition and the address, such as lan-10-20-0-5
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networks.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: Network
    listKind: NetworkList
    plural: networks
    singular: network
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Definition
      type: string
      jsonPath: .spec.definition
    - name: Broker
      type: string
      jsonPath: .spec.broker
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Attaches a team's pools to a network that this hub, or another, lends out.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which pools are on which network.
            type: object
            required:
            - definition
            properties:
              definition:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: The NetworkDefinition, at the hub that lends it.
              broker:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: 'The NetworkBroker that names that hub. Left out: this hub.'
              pools:
                type: array
                maxItems: 64
                items:
                  description: One pool on the network.
                  type: object
                  required:
                  - poolName
                  properties:
                    poolName:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      description: A HostPool of the same team.
                    bindingName:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      description: 'One of the definition''s bindings, which picks each host''s NIC. Left out: default.'
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - poolName
                description: The pools whose hosts get addresses.
              dhcpServerIp:
                type: string
                maxLength: 64
                x-kubernetes-validations:
                - rule: '!self.contains('':'')'
                  message: 'IPv6 is not supported: write an IPv4 address, such as 10.20.0.5'
                - rule: self.contains(':') || self.matches('^(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])([.](25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}$')
                  message: write an IPv4 address, such as 10.20.0.5
                description: The team's own DHCP server. The network's DHCP host then relays to it, and answers nothing itself.
            x-kubernetes-validations:
            - rule: self.definition == oldSelf.definition
              message: definition cannot be changed
            - rule: has(self.broker) == has(oldSelf.broker) && (!has(self.broker) || self.broker == oldSelf.broker)
              message: broker cannot be changed
          status:
            description: What the hub has observed.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              bound:
                type: array
                items:
                  description: The state of one pool on the network.
                  type: object
                  required:
                  - poolName
                  - bindingName
                  properties:
                    poolName:
                      type: string
                      description: The pool.
                    bindingName:
                      type: string
                      description: The binding that the broker has for it.
                    addresses:
                      type: integer
                      format: int64
                      description: How many of its hosts have an address.
                description: The pools that the broker had bound when it last answered.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustercapabilities.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
    clusterctl.cluster.x-k8s.io/move: ''
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: ClusterCapability
    listKind: ClusterCapabilityList
    plural: clustercapabilities
    singular: clustercapability
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: Capability
      type: string
      jsonPath: .spec.capability
    - name: Enabled
      type: boolean
      jsonPath: .status.sync.enabled
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Turns an add-on on in a cluster. Deleting it is an uninstall.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which capability runs in which cluster, and how.
            type: object
            required:
            - cluster
            - capability
            properties:
              cluster:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                description: The HostwardCluster.
              capability:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                description: One of those that `hostward capability info` lists.
              config:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The capability's own settings.
              uninstall:
                description: Set this to stop the capability at once, and remove it later. Unset it to cancel that, or to
                  install again.
                type: object
                properties:
                  initialDelay:
                    type: string
                    maxLength: 64
                    pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                    description: 'How long after `requestedAt` nothing is removed. Left out: no time.'
                  deleteStoredData:
                    type: boolean
                    description: Whether to delete what the hub has stored of it.
                  requestedAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the hub first saw this. Set by the hub.
                x-kubernetes-validations:
                - rule: '!has(self.requestedAt) || self.requestedAt < timestamp(''3000-01-01T00:00:00Z'')'
                  message: requestedAt is too far ahead; leave it out
            x-kubernetes-validations:
            - rule: '!has(oldSelf.cluster) || (has(self.cluster) && self.cluster == oldSelf.cluster)'
              message: cluster cannot be changed
            - rule: '!has(oldSelf.capability) || (has(self.capability) && self.capability == oldSelf.capability)'
              message: capability cannot be changed
          status:
            description: What the hub has observed. Every condition but Ready is reported by the cluster agent.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              sync:
                description: What the cluster agent last reported about the capability.
                type: object
                required:
                - at
                properties:
                  at:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When the report came.
                  enabled:
                    type: boolean
                    description: Whether the capability runs.
                  revision:
                    type: string
                    description: The revision of the configuration that the agent has.
                  generation:
                    type: integer
                    format: int64
                    description: The generation that this configuration is up to date with, if it is.
                  error:
                    type: string
                    description: Why the agent could not take the configuration.
                  agentTooOld:
                    type: boolean
                    description: Whether that is because the agent does not have this capability.
              uninstall:
                description: The latest uninstall. It is kept after it has ended.
                type: object
                required:
                - state
                - requestedAt
                - dueAt
                - progress
                properties:
                  state:
                    type: string
                    enum:
                    - Pending
                    - Running
                    - Completed
                    - Failed
                    - Canceled
                    description: The state. An uninstall that has Failed is tried again.
                  requestedAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When it was asked for.
                  dueAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: When its delay ends.
                  progress:
                    description: 'How far an uninstall is. Its three steps are: the agent stops, the delay ends, and the rest
                      is removed.'
                    type: object
                    required:
                    - current
                    - total
                    properties:
                      current:
                        type: integer
                        format: int64
                        description: How many steps are done.
                      total:
                        type: integer
                        format: int64
                        description: How many steps there are.
                  deleteStoredData:
                    type: boolean
                    description: Whether it deletes the stored data.
                  stopped:
                    type: boolean
                    description: Whether the agent has confirmed that the capability no longer runs, or there is no agent
                      to wait for.
                  committed:
                    type: boolean
                    description: Whether removing has begun, so that it can no longer be cancelled.
                  logs:
                    type: array
                    maxItems: 50
                    items:
                      description: One thing that happened.
                      type: object
                      required:
                      - timestamp
                      - level
                      - message
                      properties:
                        timestamp:
                          type: string
                          format: date-time
                          pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                          not:
                            pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                          description: When it happened.
                        level:
                          type: string
                          enum:
                          - error
                          - info
                          - warning
                          description: How severe it is.
                        message:
                          type: string
                          description: What happened.
                    description: What happened, with the newest last.
                  transitions:
                    type: array
                    maxItems: 50
                    items:
                      description: One change of state.
                      type: object
                      required:
                      - timestamp
                      - state
                      properties:
                        timestamp:
                          type: string
                          format: date-time
                          pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                          not:
                            pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                          description: When the state changed.
                        state:
                          type: string
                          enum:
                          - Pending
                          - Running
                          - Completed
                          - Failed
                          - Canceled
                          description: The new state.
                    description: The states that it has had.
        x-kubernetes-validations:
        - rule: '!has(oldSelf.spec.uninstall) || has(self.spec.uninstall) || !has(oldSelf.status) || !has(oldSelf.status.uninstall)
            || !has(oldSelf.status.uninstall.committed) || oldSelf.status.uninstall.state == ''Completed'''
          message: the uninstall has begun to remove things, and can no longer be cancelled
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capabilitycheckpoints.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: CapabilityCheckpoint
    listKind: CapabilityCheckpointList
    plural: capabilitycheckpoints
    singular: capabilitycheckpoint
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Parts
      type: integer
      jsonPath: .spec.parts
    - name: Saved
      type: date
      jsonPath: .spec.savedAt
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: What a capability has collected, as the hub saves it. It goes with its cluster.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One part of a checkpoint. The first part names the others, and is written last.
            type: object
            required:
            - format
            - digest
            - parts
            - savedAt
            - asOf
            - data
            properties:
              format:
                type: integer
                format: int64
                description: The version of the data's form.
              digest:
                type: string
                description: The SHA-256 of all parts' data.
              parts:
                type: integer
                format: int64
                minimum: 1
                maximum: 256
                description: How many parts there are.
              savedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When it was written.
              asOf:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When its items were last known to be right.
              data:
                type: string
                format: byte
                not:
                  pattern: '[^A-Za-z0-9+/=]'
                description: A piece of the items, as JSON in zlib.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentupgrades.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: AgentUpgrade
    listKind: AgentUpgradeList
    plural: agentupgrades
    singular: agentupgrade
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Build
      type: string
      jsonPath: .spec.build
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Done
      type: integer
      jsonPath: .status.current
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Hosts
      type: integer
      jsonPath: .status.total
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Gives hosts the hub's build of the agent, a few at a time. Deleting it lets those that have begun finish.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which hosts get the hub's agent, and how fast.
            type: object
            properties:
              selector:
                description: A label selector. An empty one selects everything.
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    x-kubernetes-validations:
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a key is not a valid label name
                    description: Labels that must be there with these values.
                  matchExpressions:
                    type: array
                    maxItems: 64
                    items:
                      description: One test of a label.
                      type: object
                      required:
                      - key
                      - operator
                      properties:
                        key:
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The label's name.
                        operator:
                          type: string
                          enum:
                          - DoesNotExist
                          - Exists
                          - In
                          - NotIn
                          description: How the label relates to the values.
                        values:
                          type: array
                          maxItems: 256
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          description: The values, for In and NotIn.
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Tests that must all pass.
              build:
                type: string
                maxLength: 16
                pattern: ^[0-9a-f]{16}$
                description: 'The build to install, which must be the hub''s. Left out: the hub writes its own here.'
              maxParallel:
                type: integer
                format: int64
                minimum: 1
                maximum: 1000
                description: How many hosts may upgrade at once. It begins with one, and each success allows one more.
                default: 20
              maxFailed:
                type: integer
                format: int64
                minimum: 0
                description: How many hosts may fail before no further one begins.
                default: 0
              connectTimeout:
                type: string
                maxLength: 64
                pattern: ^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$
                description: How long a new agent has to connect, before its host goes back to the old one.
                default: 3m
            x-kubernetes-validations:
            - rule: '!has(oldSelf.build) || (has(self.build) && self.build == oldSelf.build)'
              message: build cannot be changed
            - rule: '!has(self.connectTimeout) || (duration(self.connectTimeout) >= duration(''15s'') && duration(self.connectTimeout)
                <= duration(''1h''))'
              message: connectTimeout must be between 15s and 1h
            default: {}
          status:
            description: What the hub has observed. Each host's progress is in its HostTask.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              phase:
                type: string
                enum:
                - Running
                - Waiting
                - Halted
                - Succeeded
                - Superseded
                description: 'Where it is in its life. Waiting: only offline hosts are left. Superseded: the hub has another
                  build now.'
              total:
                type: integer
                format: int64
                description: How many hosts it selects.
              current:
                type: integer
                format: int64
                description: How many run the build.
              active:
                type: integer
                format: int64
                description: How many are upgrading.
              waiting:
                type: integer
                format: int64
                description: How many are online, and have not begun.
              offline:
                type: integer
                format: int64
                description: How many are offline, and are upgraded when they are back.
              failed:
                type: integer
                format: int64
                description: How many have failed, and kept their old agent.
              skipped:
                type: integer
                format: int64
                description: How many cannot be upgraded by the hub.
              attempt:
                type: integer
                format: int64
                description: The value of hostward.dev/attempt that this status speaks of.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentmoves.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: AgentMove
    listKind: AgentMoveList
    plural: agentmoves
    singular: agentmove
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: To
      type: string
      jsonPath: .spec.host
    - name: Moved
      type: integer
      jsonPath: .status.moved
    - name: Told
      type: integer
      jsonPath: .status.told
    - name: Agents
      type: integer
      jsonPath: .status.total
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Tells every agent the hub's new address. Each keeps the old one until this hub admits it at the new one.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The hub's new address.
            type: object
            required:
            - host
            properties:
              host:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9:]([-a-z0-9.:]*[a-z0-9:])?$
                description: A DNS name or an IP address.
              linkPort:
                type: integer
                format: int64
                minimum: 1
                maximum: 65535
                description: The port for agents.
                default: 7443
              webPort:
                type: integer
                format: int64
                minimum: 1
                maximum: 65535
                description: The HTTPS port, from which hosts download the agent.
                default: 7444
          status:
            description: What the hub has observed. Each agent's progress is the condition Moved of its Host or cluster.
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status was worked out from.
              conditions:
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                      maxLength: 316
                      description: The aspect, such as Ready.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      maxLength: 1024
                      description: The cause, in one word for programs.
                    message:
                      type: string
                      maxLength: 32768
                      description: The cause, for a person.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                      not:
                        pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                      description: When the status last flipped.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that this was decided from.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                description: Ready, and other aspects of the state.
              savedAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl
                  replace`.
              hold:
                description: Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs.
                  message:
                    type: string
                    description: The cause, for a person, and the command that ends the hold.
              total:
                type: integer
                format: int64
                description: How many agents there are, of hosts and of clusters.
              moved:
                type: integer
                format: int64
                description: How many have connected at the new address.
              told:
                type: integer
                format: int64
                description: How many have stored it, and use the old one until it works.
              untold:
                type: integer
                format: int64
                description: How many do not have it.
        x-kubernetes-validations:
        - rule: self.metadata.name == 'hub'
          message: a hub has one address, so the name must be hub
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: restoreholds.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Namespaced
  names:
    kind: RestoreHold
    listKind: RestoreHoldList
    plural: restoreholds
    singular: restorehold
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Kind
      type: string
      jsonPath: .spec.kind
    - name: Object
      type: string
      jsonPath: .spec.name
    - name: Reason
      type: string
      jsonPath: .spec.hold.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The details of a restore's hold on one object. The object's annotation is what holds it, with or without
          this.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One object's hold.
            type: object
            required:
            - kind
            - name
            - hold
            properties:
              kind:
                type: string
                maxLength: 63
                description: The kind of the held object.
              name:
                type: string
                maxLength: 253
                description: The name of the held object. If its kind has namespaces, it is in the namespace of this RestoreHold.
              hold:
                description: Why the object is held.
                type: object
                properties:
                  reason:
                    type: string
                    description: The cause, in one word for programs. It is empty on a cluster in which nothing has been found.
                  causes:
                    type: array
                    items:
                      type: string
                    description: Each cause, for a person.
                  purpose:
                    type: string
                    description: The words that lead up to the command that ends the hold.
                  expected:
                    description: What a host is compared with when it first connects.
                    type: object
                    properties:
                      claim:
                        type: string
                        description: The id of the claim whose install is on the host.
                      accounts:
                        type: string
                        description: A digest of the host's SSH accounts.
                      podNetwork:
                        type: string
                        description: The revision of the host's `pod-network` setting, if it is on a default pod network.
                      apiProxy:
                        type: string
                        description: The revision of the host's `api-proxy` setting, if its node uses that proxy.
                  restoredAt:
                    type: string
                    format: date-time
                    pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                    not:
                      pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                    description: On a cluster, the time of the restore. A node that was drained before then may have lost
                      its maintenance.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: restoreruns.hostward.dev
  labels:
    clusterctl.cluster.x-k8s.io: ''
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  group: hostward.dev
  scope: Cluster
  names:
    kind: RestoreRun
    listKind: RestoreRunList
    plural: restoreruns
    singular: restorerun
    categories:
    - hostward
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Started
      type: date
      jsonPath: .spec.startedAt
    - name: Refused
      type: integer
      jsonPath: .spec.refusedCount
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The record of the restore that filled this store, so that the same command can finish it or repeat its
          result.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One restore of a backup into this store.
            type: object
            required:
            - backup
            - options
            - startedAt
            properties:
              backup:
                type: string
                description: A digest that tells the backup from any other.
              options:
                description: The restore's flags.
                type: object
                properties:
                  stale:
                    type: boolean
                    description: Whether the old hub may have run on after the backup. It is false with --no-holds.
                  holdEveryHost:
                    type: boolean
                    description: Whether --hold-all was given.
                  revoked:
                    type: array
                    items:
                      type: string
                    description: The hosts that --revoke-host named.
              startedAt:
                type: string
                format: date-time
                pattern: ^[-0-9]{10}[Tt][:0-9]{8}([.][0-9]+)?([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
                not:
                  pattern: ^(0000|9999-12-31.23:59:59[.]999999[5-9])
                description: When the restore was first run.
              refusedCount:
                type: integer
                format: int64
                description: How many objects the store refused.
                default: 0
              refused:
                type: array
                items:
                  type: string
                description: Which objects those were, and why, for the first 50.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-hub
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
rules:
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
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  - machines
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
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - list
  - create
  - patch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - extension-apiserver-authentication
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostward-team
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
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
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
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
  resourceNames:
  - hub-leader
  - replica-embedded
  resources:
  - leases
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostward-hub
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostward-hub
subjects:
- kind: ServiceAccount
  name: hostward-hub
  namespace: hostward-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - hub
  verbs:
  - get
  - create
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  resourceNames:
  - read-hub-address
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hostward-hub
subjects:
- kind: ServiceAccount
  name: hostward-hub
  namespace: hostward-system
---
apiVersion: v1
kind: Service
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: hostward-hub
  ports:
  - name: link
    port: 7443
    targetPort: link
  - name: web
    port: 7444
    targetPort: web
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostward-hub
  namespace: hostward-system
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: hostward-hub
      hostward.dev/replica: manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hostward-hub
        hostward.dev/replica: manager
    spec:
      serviceAccountName: hostward-hub
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: hostward-hub
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: manager
        image: ${HOSTWARD_IMAGE}
        command:
        - hostward
        - hub
        args:
        - --in-cluster
        - --advertise=${HOSTWARD_ADVERTISE}
        - --bind=0.0.0.0
        - --replica=manager
        - --log-format=json
        - --link-port=7443
        - --web-port=7444
        ports:
        - name: link
          containerPort: 7443
        - name: web
          containerPort: 7444
        - name: health
          containerPort: 7445
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-hub-secrets
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      resources:
      - secrets
      operations:
      - CREATE
      - UPDATE
      - DELETE
  matchConditions:
  - name: by-the-hub
    expression: request.userInfo.username == 'system:serviceaccount:hostward-system:hostward-hub'
  - name: outside-its-namespace
    expression: request.namespace != 'hostward-system'
  validations:
  - expression: '[object, oldObject].all(secret, secret == null || (secret.type == ''Opaque'' && secret.metadata.?labels[?''app.kubernetes.io/managed-by''].orValue('''')
      == ''hostward-hub''))'
    message: the hub writes only Secrets of its own
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-protected
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - infrastructure.cluster.x-k8s.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - hostwardclusters
      - hostwardmachines
  validations:
  - expression: '!oldObject.spec.?protected.orValue(false) || (has(oldObject.metadata.annotations) && ''clusterctl.cluster.x-k8s.io/delete-for-move''
      in oldObject.metadata.annotations)'
    message: it is protected; set spec.protected to false first
  - expression: '!oldObject.spec.?protected.orValue(has(oldObject.spec.kubeadm)) || (has(oldObject.metadata.annotations) &&
      ''clusterctl.cluster.x-k8s.io/delete-for-move'' in oldObject.metadata.annotations)'
    message: it is protected, since deleting a cluster that the hub made wipes all of its hosts; run `hostward cluster delete`,
      or set spec.protected to false first
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-protected-cluster
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups:
      - infrastructure.cluster.x-k8s.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - hostwardmachines
  paramKind:
    apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
    kind: HostwardCluster
  validations:
  - expression: params.metadata.name != oldObject.spec.?cluster.orValue('') || (has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move'
      in oldObject.metadata.annotations) || !params.spec.?protected.orValue(false)
    message: its cluster is protected; set spec.protected to false there first
  - expression: params.metadata.name != oldObject.spec.?cluster.orValue('') || (has(oldObject.metadata.annotations) && 'clusterctl.cluster.x-k8s.io/delete-for-move'
      in oldObject.metadata.annotations) || !params.spec.?protected.orValue(has(params.spec.kubeadm)) || (has(oldObject.metadata.annotations)
      && 'hostward.dev/allow-deletion' in oldObject.metadata.annotations)
    message: it is protected, since the hub made its cluster and would wipe its host; run `hostward machine delete`, or first
      give it the annotation hostward.dev/allow-deletion
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-protected-namespace
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - namespaces
  paramKind:
    apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
    kind: HostwardCluster
  validations:
  - expression: '!params.spec.?protected.orValue(has(params.spec.kubeadm))'
    message: it holds a protected HostwardCluster; delete or unprotect that first
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-protected-hosts
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - hostward.dev
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - hosts
  validations:
  - expression: '!has(oldObject.spec.machine) || oldObject.spec.?revoked.orValue(false) || (has(oldObject.metadata.annotations)
      && ''clusterctl.cluster.x-k8s.io/delete-for-move'' in oldObject.metadata.annotations) || (has(oldObject.metadata.annotations)
      && ''hostward.dev/allow-deletion'' in oldObject.metadata.annotations)'
    message: a machine holds it, and the hub could neither manage nor clean its node; run `hostward host retire`, or first
      give it the annotation hostward.dev/allow-deletion
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-protected-cluster-keys
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  matchConstraints:
    objectSelector:
      matchLabels:
        app.kubernetes.io/managed-by: hostward-hub
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - '*'
      operations:
      - UPDATE
      - DELETE
      resources:
      - secrets
  validations:
  - expression: '!(''hostward.dev/cluster'' in oldObject.metadata.?finalizers.orValue([])) || request.operation != ''DELETE'''
    message: a cluster that the hub made needs it, and `hostward cluster delete` deletes it with that cluster; if the cluster
      is gone, first remove the finalizer hostward.dev/cluster
  - expression: '!(''hostward.dev/cluster'' in oldObject.metadata.?finalizers.orValue([])) || !(''tls.key'' in oldObject.?data.orValue({}))
      || (object != null && object.?data.orValue({}) == oldObject.?data.orValue({}))'
    message: it holds a cluster's CA, and that cluster's nodes trust no other
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-protected-cluster-settings
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - secrets
  paramKind:
    apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
    kind: HostwardCluster
  validations:
  - expression: oldObject.metadata.name != params.spec.?kubeadm.?settingsSecret.orValue('') || (has(params.metadata.deletionTimestamp)
      && !params.spec.?protected.orValue(has(params.spec.kubeadm))) || (has(oldObject.metadata.annotations) && 'hostward.dev/allow-deletion'
      in oldObject.metadata.annotations)
    message: it holds the settings of a cluster that exists, which its new nodes and upgrades need. If you mean it, first
      give it the annotation hostward.dev/allow-deletion
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-protected-hub
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: hostward-system
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - namespaces
      - configmaps
    - apiGroups:
      - ''
      apiVersions:
      - '*'
      operations:
      - UPDATE
      - DELETE
      resources:
      - secrets
  validations:
  - expression: request.resource.resource != 'namespaces' || oldObject.metadata.name != 'hostward-system' || (has(oldObject.metadata.annotations)
      && 'hostward.dev/allow-deletion' in oldObject.metadata.annotations)
    message: it holds the hub's CA, and enrolled hosts trust no other. If you mean it, first give it the annotation hostward.dev/allow-deletion
  - expression: request.resource.resource != 'secrets' || oldObject.metadata.name != 'hub-ca' || (object != null && object.?data.orValue({})
      == oldObject.?data.orValue({})) || (has(oldObject.metadata.annotations) && 'hostward.dev/allow-deletion' in oldObject.metadata.annotations)
      || (namespaceObject != null && (has(namespaceObject.metadata.annotations) && 'hostward.dev/allow-deletion' in namespaceObject.metadata.annotations))
    message: it is the hub's CA, and enrolled hosts trust no other. If you mean it, first give it the annotation hostward.dev/allow-deletion
  - expression: request.resource.resource != 'configmaps' || oldObject.metadata.name != 'hub' || (has(oldObject.metadata.annotations)
      && 'hostward.dev/allow-deletion' in oldObject.metadata.annotations) || (namespaceObject != null && (has(namespaceObject.metadata.annotations)
      && 'hostward.dev/allow-deletion' in namespaceObject.metadata.annotations))
    message: it holds the address at which enrolled hosts reach the hub. If you mean it, first give it the annotation hostward.dev/allow-deletion
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-protected-kinds
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - customresourcedefinitions
  validations:
  - expression: '!(oldObject.spec.group == ''hostward.dev'' || (oldObject.spec.group == ''infrastructure.cluster.x-k8s.io''
      && oldObject.metadata.name.startsWith(''hostward''))) || (has(oldObject.metadata.annotations) && ''hostward.dev/allow-deletion''
      in oldObject.metadata.annotations)'
    message: the hub would lose every object of this kind. If you mean it, first give it the annotation hostward.dev/allow-deletion
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-deletions-under-way
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - hostward.dev
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - hostpools
      - nodemaintenances
      - clusterupgrades
      - clusterchecks
      - clustercapabilities
      - hostusers
      - networks
      - networkdefinitions
    - apiGroups:
      - infrastructure.cluster.x-k8s.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - hostwardclusters
      - hostwardmachines
  validations:
  - expression: '!(has(oldObject.metadata.deletionTimestamp) && (has(oldObject.metadata.annotations) && ''hostward.dev/saved''
      in oldObject.metadata.annotations) && !(has(object.metadata.annotations) && ''hostward.dev/saved'' in object.metadata.annotations))'
    message: it is being deleted, and a replace would end that before the hub has cleaned up after it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostward-config-depth
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  matchConditions:
  - expression: has(object.spec.config) && (oldObject == null || oldObject.spec.?config != object.spec.?config)
    name: config-is-changed
  matchConstraints:
    resourceRules:
    - apiGroups:
      - hostward.dev
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - clustercapabilities
  validations:
  - expression: '(type(dyn(object.spec).config) == map ? dyn(object.spec).config.map(k, dyn(object.spec).config[k]) : type(dyn(object.spec).config)
      == list ? dyn(object.spec).config : []).all(v24, (type(v24) == map ? v24.map(k, v24[k]) : type(v24) == list ? v24 :
      []).all(v23, (type(v23) == map ? v23.map(k, v23[k]) : type(v23) == list ? v23 : []).all(v22, (type(v22) == map ? v22.map(k,
      v22[k]) : type(v22) == list ? v22 : []).all(v21, (type(v21) == map ? v21.map(k, v21[k]) : type(v21) == list ? v21 :
      []).all(v20, (type(v20) == map ? v20.map(k, v20[k]) : type(v20) == list ? v20 : []).all(v19, (type(v19) == map ? v19.map(k,
      v19[k]) : type(v19) == list ? v19 : []).all(v18, (type(v18) == map ? v18.map(k, v18[k]) : type(v18) == list ? v18 :
      []).all(v17, (type(v17) == map ? v17.map(k, v17[k]) : type(v17) == list ? v17 : []).all(v16, (type(v16) == map ? v16.map(k,
      v16[k]) : type(v16) == list ? v16 : []).all(v15, (type(v15) == map ? v15.map(k, v15[k]) : type(v15) == list ? v15 :
      []).all(v14, (type(v14) == map ? v14.map(k, v14[k]) : type(v14) == list ? v14 : []).all(v13, (type(v13) == map ? v13.map(k,
      v13[k]) : type(v13) == list ? v13 : []).all(v12, (type(v12) == map ? v12.map(k, v12[k]) : type(v12) == list ? v12 :
      []).all(v11, (type(v11) == map ? v11.map(k, v11[k]) : type(v11) == list ? v11 : []).all(v10, (type(v10) == map ? v10.map(k,
      v10[k]) : type(v10) == list ? v10 : []).all(v9, (type(v9) == map ? v9.map(k, v9[k]) : type(v9) == list ? v9 : []).all(v8,
      (type(v8) == map ? v8.map(k, v8[k]) : type(v8) == list ? v8 : []).all(v7, (type(v7) == map ? v7.map(k, v7[k]) : type(v7)
      == list ? v7 : []).all(v6, (type(v6) == map ? v6.map(k, v6[k]) : type(v6) == list ? v6 : []).all(v5, (type(v5) == map
      ? v5.map(k, v5[k]) : type(v5) == list ? v5 : []).all(v4, (type(v4) == map ? v4.map(k, v4[k]) : type(v4) == list ? v4
      : []).all(v3, (type(v3) == map ? v3.map(k, v3[k]) : type(v3) == list ? v3 : []).all(v2, (type(v2) == map ? v2.map(k,
      v2[k]) : type(v2) == list ? v2 : []).all(v1, type(v1) != map && type(v1) != list))))))))))))))))))))))))'
    message: spec.config has more than 24 levels of lists and objects
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-hub-secrets
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  policyName: hostward-hub-secrets
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-protected
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  policyName: hostward-protected
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-protected-cluster
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: hostward-protected-cluster
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-protected-namespace
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: hostward-protected-namespace
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-protected-hosts
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  policyName: hostward-protected-hosts
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-protected-cluster-keys
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  policyName: hostward-protected-cluster-keys
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-protected-cluster-settings
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: hostward-protected-cluster-settings
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-protected-hub
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  policyName: hostward-protected-hub
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-protected-kinds
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  policyName: hostward-protected-kinds
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-deletions-under-way
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  policyName: hostward-deletions-under-way
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostward-config-depth
  labels:
    cluster.x-k8s.io/provider: infrastructure-hostward
spec:
  policyName: hostward-config-depth
  validationActions:
  - Deny
