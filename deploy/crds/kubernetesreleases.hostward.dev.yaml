# Made by `make generate`. Do not edit.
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
