"""The fields of the five kinds that a kubeadm file may hold, and the type of each.

The hub cannot ask kubeadm itself, because the file is checked before any host has downloaded one. A test compares this
table with the real kubeadm.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Text:
    """A string that must match a pattern. The empty string stands for a field that is left out."""

    pattern: str
    expected: str


@dataclass(frozen=True)
class Integer:
    """A signed integer of so many bits."""

    bits: int


@dataclass(frozen=True)
class ListOf:
    """A list whose items all have one shape."""

    item: "Shape"


@dataclass(frozen=True)
class MapOf:
    """A mapping with any keys, whose values all have one shape."""

    value: "Shape"


@dataclass(frozen=True)
class Either:
    """A value of one of two shapes."""

    first: "Shape"
    second: "Shape"


@dataclass(frozen=True)
class Required:
    """A field that must be present."""

    shape: "Shape"


@dataclass(frozen=True)
class Since:
    """A field that Kubernetes has had only from this minor version."""

    minor: int
    shape: "Shape"


Shape = type | Text | Integer | ListOf | MapOf | Either | Required | Since | dict[str, "Shape"]


def _all(shape: Shape, names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), shape)


def _one_of(*words: str) -> Text:
    return Text("|".join(words), f"one of {', '.join(words)}")


DURATION = Text(r"[-+]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)", "a duration such as 90s or 1h30m")
_INT32, _INT64 = Integer(32), Integer(64)
_STRINGS, _GATES = ListOf(str), MapOf(bool)
_QUANTITY = Either(Text(r"[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?", "a quantity such as 512Mi"), float)
_PATH = Text(r"/.*", "an absolute path")
_DNS_NAME = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
_NAMES = ListOf(Text(rf"(\*\.)?{_DNS_NAME}|[0-9A-Fa-f.]*:[0-9A-Fa-f:.]+", "an IP address, or a DNS name in lower case"))
_REPOSITORY = Text(
    r"[A-Za-z0-9\[]([-._:\]A-Za-z0-9]*)(/[a-z0-9][-._a-z0-9]*)*", "a registry and a path, with no https://"
)
_IMAGE: dict[str, Shape] = {"imageRepository": _REPOSITORY, "imageTag": str}
_ARGUMENTS = ListOf(
    {"name": Required(Text(r"[^-\s=][^\s=]*", "a flag's name, with no spaces and no dashes in front")), "value": str}
)
_ENVIRONMENT = ListOf({"name": Required(str), "value": str, "valueFrom": dict})
_EFFECT = _one_of("NoSchedule", "PreferNoSchedule", "NoExecute")
_TAINTS = ListOf({"key": Required(str), "effect": Required(_EFFECT), **_all(str, "value timeAdded")})
_COMPONENT: dict[str, Shape] = {
    "extraArgs": _ARGUMENTS,
    "extraEnvs": _ENVIRONMENT,
    "extraVolumes": ListOf({**_all(Required(str), "name hostPath mountPath"), "pathType": str, "readOnly": bool}),
}
_NODE: dict[str, Shape] = {
    "dryRun": bool,
    "skipPhases": _STRINGS,
    "nodeRegistration": {
        "criSocket": Text(r"(unix://)?/.+", "a socket such as unix:///run/containerd/containerd.sock"),
        "taints": _TAINTS,
        "kubeletExtraArgs": _ARGUMENTS,
        "ignorePreflightErrors": _STRINGS,
        "imagePullPolicy": _one_of("Always", "IfNotPresent", "Never"),
        "imagePullSerial": bool,
    },
    "timeouts": _all(
        DURATION,
        """controlPlaneComponentHealthCheck kubeletHealthCheck kubernetesAPICall etcdAPICall tlsBootstrap discovery
        upgradeManifests""",
    ),
}
_KEY = Text(r"[0-9A-Fa-f]{64}", "a key, as `kubeadm certs certificate-key` prints one")
_TOKEN: dict[str, Shape] = {
    "token": Text(r"[a-z0-9]{6}\.[a-z0-9]{16}", "a token, as `kubeadm token generate` prints one"),
    "ttl": DURATION,
    **_all(str, "description expires"),
    "usages": ListOf(_one_of("signing", "authentication")),
    "groups": ListOf(Text(r"system:bootstrappers:[-a-z0-9:]+", "a group that begins with system:bootstrappers:")),
}
_CLUSTER: dict[str, Shape] = {
    "etcd": {
        "local": {
            **_IMAGE,
            "dataDir": _PATH,
            "extraArgs": _ARGUMENTS,
            "extraEnvs": _ENVIRONMENT,
            **_all(_NAMES, "serverCertSANs peerCertSANs"),
        }
    },
    "networking": {"dnsDomain": Text(_DNS_NAME, "a DNS name in lower case")},
    "apiServer": {**_COMPONENT, "certSANs": _NAMES},
    **_all(_COMPONENT, "controllerManager scheduler"),
    "dns": {**_IMAGE, "disabled": bool},
    "proxy": {"disabled": bool},
    "imageRepository": _REPOSITORY,
    "featureGates": _all(
        bool,
        """ControlPlaneKubeletLocalMode EtcdLearnerMode NodeLocalCRISocket PublicKeysECDSA RootlessControlPlane
        UpgradeAddonsBeforeControlPlane WaitForAllControlPlaneComponents""",
    ),
    "clusterName": str,
    "encryptionAlgorithm": _one_of("RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256", "ECDSA-P384"),
    **_all(DURATION, "certificateValidityPeriod caCertificateValidityPeriod"),
}
_LOGGING: dict[str, Shape] = {
    "format": str,
    "flushFrequency": Either(DURATION, _INT64),
    "verbosity": _INT32,
    "vmodule": ListOf({"filePattern": str, "verbosity": _INT32}),
    "options": _all({"splitStream": bool, "infoBufferSize": _QUANTITY}, "text json"),
}
_KUBELET: dict[str, Shape] = {
    **_all(
        bool,
        """cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
        enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery
        failCgroupV1 failSwapOn kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains
        protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault serializeImagePulls
        serverTLSBootstrap""",
    ),
    **_all(
        str,
        """address cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxSize
        containerRuntimeEndpoint contentType cpuManagerPolicy hairpinMode healthzBindAddress imageServiceEndpoint
        kubeReservedCgroup kubeletCgroups memoryManagerPolicy podCIDR podLogsDir providerID reservedSystemCPUs
        resolvConf showHiddenMetricsForVersion staticPodPath staticPodURL systemCgroups systemReservedCgroup
        tlsCertFile tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope volumePluginDir""",
    ),
    **_all(
        _INT32,
        """containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod healthzPort
        imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst
        kubeAPIQPS maxParallelImagePulls maxPods nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj podsPerCore
        port readOnlyPort registryBurst registryPullQPS""",
    ),
    **_all(_INT64, "maxOpenFiles podPidsLimit"),
    **_all(
        DURATION,
        """containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod evictionPressureTransitionPeriod
        fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency
        nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods
        streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod""",
    ),
    **_all(_STRINGS, "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable tlsCipherSuites"),
    **_all(
        MapOf(str),
        """cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod
        kubeReserved qosReserved systemReserved topologyManagerPolicyOptions""",
    ),
    "authentication": {
        "x509": {"clientCAFile": str},
        "webhook": {"enabled": bool, "cacheTTL": DURATION},
        "anonymous": {"enabled": bool},
    },
    "authorization": {
        "mode": _one_of("AlwaysAllow", "Webhook"),
        "webhook": _all(DURATION, "cacheAuthorizedTTL cacheUnauthorizedTTL"),
    },
    "cgroupDriver": _one_of("systemd", "cgroupfs"),
    "featureGates": _GATES,
    "logging": _LOGGING,
    "memorySwap": {"swapBehavior": str},
    "memoryThrottlingFactor": float,
    "registerWithTaints": _TAINTS,
    "reservedMemory": ListOf({"numaNode": _INT32, "limits": MapOf(_QUANTITY)}),
    "shutdownGracePeriodByPodPriority": ListOf({"priority": _INT32, "shutdownGracePeriodSeconds": _INT64}),
    "staticPodURLHeader": MapOf(_STRINGS),
    "tracing": {"endpoint": str, "samplingRatePerMillion": _INT32},
    "crashLoopBackOff": Since(32, {"maxContainerRestartPeriod": DURATION}),
    "singleProcessOOMKill": Since(32, bool),
    "imagePullCredentialsVerificationPolicy": Since(33, str),
    "mergeDefaultEvictionSettings": Since(33, bool),
    "preloadedImagesVerificationAllowlist": Since(33, _STRINGS),
    "userNamespaces": Since(33, {"idsPerPod": _INT64}),
    "memoryReservationPolicy": Since(36, str),
    "tlsCurvePreferences": Since(36, ListOf(_INT32)),
}
_SYNC = _all(DURATION, "syncPeriod minSyncPeriod")
_MASQUERADE: dict[str, Shape] = {**_SYNC, "masqueradeBit": _INT32, "masqueradeAll": bool}
_PROXY: dict[str, Shape] = {
    **_all(
        str,
        """bindAddress clusterCIDR detectLocalMode healthzBindAddress hostnameOverride metricsBindAddress portRange
        showHiddenMetricsForVersion""",
    ),
    **_all(bool, "bindAddressHardFail enableProfiling windowsRunAsService"),
    "clientConnection": {**_all(str, "acceptContentTypes contentType kubeconfig"), "qps": float, "burst": _INT32},
    "configSyncPeriod": DURATION,
    "conntrack": {
        **_all(_INT32, "maxPerCore min"),
        **_all(DURATION, "tcpCloseWaitTimeout tcpEstablishedTimeout udpStreamTimeout udpTimeout"),
        "tcpBeLiberal": bool,
    },
    "detectLocal": _all(str, "bridgeInterface interfaceNamePrefix"),
    "featureGates": _GATES,
    "iptables": {**_MASQUERADE, "localhostNodePorts": bool},
    "ipvs": {
        **_SYNC,
        **_all(DURATION, "tcpFinTimeout tcpTimeout udpTimeout"),
        "excludeCIDRs": _STRINGS,
        "scheduler": str,
        "strictARP": bool,
    },
    "logging": _LOGGING,
    "mode": _one_of("iptables", "ipvs", "nftables"),
    "nftables": _MASQUERADE,
    "nodePortAddresses": _STRINGS,
    "oomScoreAdj": _INT32,
    "winkernel": {
        **_all(str, "networkName rootHnsEndpointName sourceVip"),
        **_all(bool, "enableDSR forwardHealthCheckVip"),
    },
}

SCHEMAS: dict[str, dict[str, Shape]] = {
    "InitConfiguration": {**_NODE, "bootstrapTokens": ListOf(_TOKEN), "certificateKey": _KEY},
    "ClusterConfiguration": _CLUSTER,
    "JoinConfiguration": {**_NODE, "caCertPath": _PATH},
    "KubeletConfiguration": _KUBELET,
    "KubeProxyConfiguration": _PROXY,
}
"""By kind, without `apiVersion`, `kind`, and the fields that Hostward sets itself."""
