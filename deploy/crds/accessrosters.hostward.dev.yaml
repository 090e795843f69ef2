# Made by `make generate`. Do not edit.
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
