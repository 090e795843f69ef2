# Made by `make generate`. Do not edit.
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
