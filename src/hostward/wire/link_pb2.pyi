from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AgentMessage(_message.Message):
    __slots__ = ("hello", "proof", "facts", "pong", "task_report", "setting_report", "data", "frame")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    PONG_FIELD_NUMBER: _ClassVar[int]
    TASK_REPORT_FIELD_NUMBER: _ClassVar[int]
    SETTING_REPORT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    proof: Proof
    facts: Facts
    pong: Ping
    task_report: TaskReport
    setting_report: SettingReport
    data: Data
    frame: Frame
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., proof: _Optional[_Union[Proof, _Mapping]] = ..., facts: _Optional[_Union[Facts, _Mapping]] = ..., pong: _Optional[_Union[Ping, _Mapping]] = ..., task_report: _Optional[_Union[TaskReport, _Mapping]] = ..., setting_report: _Optional[_Union[SettingReport, _Mapping]] = ..., data: _Optional[_Union[Data, _Mapping]] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ...) -> None: ...

class HubMessage(_message.Message):
    __slots__ = ("challenge", "refusal", "admission", "ping", "task_offer", "task", "setting", "resync", "frame")
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    ADMISSION_FIELD_NUMBER: _ClassVar[int]
    PING_FIELD_NUMBER: _ClassVar[int]
    TASK_OFFER_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    SETTING_FIELD_NUMBER: _ClassVar[int]
    RESYNC_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    challenge: Challenge
    refusal: Refusal
    admission: Admission
    ping: Ping
    task_offer: TaskOffer
    task: Task
    setting: Setting
    resync: Resync
    frame: Frame
    def __init__(self, challenge: _Optional[_Union[Challenge, _Mapping]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., admission: _Optional[_Union[Admission, _Mapping]] = ..., ping: _Optional[_Union[Ping, _Mapping]] = ..., task_offer: _Optional[_Union[TaskOffer, _Mapping]] = ..., task: _Optional[_Union[Task, _Mapping]] = ..., setting: _Optional[_Union[Setting, _Mapping]] = ..., resync: _Optional[_Union[Resync, _Mapping]] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("protocol",)
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    def __init__(self, protocol: _Optional[int] = ...) -> None: ...

class Challenge(_message.Message):
    __slots__ = ("nonce",)
    NONCE_FIELD_NUMBER: _ClassVar[int]
    nonce: bytes
    def __init__(self, nonce: _Optional[bytes] = ...) -> None: ...

class Proof(_message.Message):
    __slots__ = ("public_key", "signature", "instance", "enrolment", "facts", "settings", "cluster_agent")
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    ENROLMENT_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_AGENT_FIELD_NUMBER: _ClassVar[int]
    public_key: bytes
    signature: bytes
    instance: str
    enrolment: Enrolment
    facts: Facts
    settings: _containers.RepeatedCompositeFieldContainer[SettingReport]
    cluster_agent: ClusterAgent
    def __init__(self, public_key: _Optional[bytes] = ..., signature: _Optional[bytes] = ..., instance: _Optional[str] = ..., enrolment: _Optional[_Union[Enrolment, _Mapping]] = ..., facts: _Optional[_Union[Facts, _Mapping]] = ..., settings: _Optional[_Iterable[_Union[SettingReport, _Mapping]]] = ..., cluster_agent: _Optional[_Union[ClusterAgent, _Mapping]] = ...) -> None: ...

class ClusterAgent(_message.Message):
    __slots__ = ("cluster", "version")
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    cluster: str
    version: str
    def __init__(self, cluster: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class Enrolment(_message.Message):
    __slots__ = ("token_name", "token_secret", "wanted_name")
    TOKEN_NAME_FIELD_NUMBER: _ClassVar[int]
    TOKEN_SECRET_FIELD_NUMBER: _ClassVar[int]
    WANTED_NAME_FIELD_NUMBER: _ClassVar[int]
    token_name: str
    token_secret: str
    wanted_name: str
    def __init__(self, token_name: _Optional[str] = ..., token_secret: _Optional[str] = ..., wanted_name: _Optional[str] = ...) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("reason", "message")
    class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNSPECIFIED: _ClassVar[Refusal.Reason]
        PROTOCOL: _ClassVar[Refusal.Reason]
        BAD_PROOF: _ClassVar[Refusal.Reason]
        UNKNOWN_KEY: _ClassVar[Refusal.Reason]
        BAD_TOKEN: _ClassVar[Refusal.Reason]
        TOKEN_SPENT: _ClassVar[Refusal.Reason]
        TOKEN_EXPIRED: _ClassVar[Refusal.Reason]
        REVOKED: _ClassVar[Refusal.Reason]
        CLONE: _ClassVar[Refusal.Reason]
        BUSY: _ClassVar[Refusal.Reason]
    UNSPECIFIED: Refusal.Reason
    PROTOCOL: Refusal.Reason
    BAD_PROOF: Refusal.Reason
    UNKNOWN_KEY: Refusal.Reason
    BAD_TOKEN: Refusal.Reason
    TOKEN_SPENT: Refusal.Reason
    TOKEN_EXPIRED: Refusal.Reason
    REVOKED: Refusal.Reason
    CLONE: Refusal.Reason
    BUSY: Refusal.Reason
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    reason: Refusal.Reason
    message: str
    def __init__(self, reason: _Optional[_Union[Refusal.Reason, str]] = ..., message: _Optional[str] = ...) -> None: ...

class Admission(_message.Message):
    __slots__ = ("host", "approved", "clock_skew_seconds")
    HOST_FIELD_NUMBER: _ClassVar[int]
    APPROVED_FIELD_NUMBER: _ClassVar[int]
    CLOCK_SKEW_SECONDS_FIELD_NUMBER: _ClassVar[int]
    host: str
    approved: bool
    clock_skew_seconds: int
    def __init__(self, host: _Optional[str] = ..., approved: _Optional[bool] = ..., clock_skew_seconds: _Optional[int] = ...) -> None: ...

class Ping(_message.Message):
    __slots__ = ("number",)
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    number: int
    def __init__(self, number: _Optional[int] = ...) -> None: ...

class Facts(_message.Message):
    __slots__ = ("unix_time", "agent_version", "hostname", "architecture", "os", "kernel", "boot_id", "machine_id", "cpus", "cpu_model", "memory_bytes", "disks", "nics", "smbios", "footprint", "record", "logind", "free_mib", "cgroup_version", "used_networks", "link_address", "damaged_files", "findings", "features")
    UNIX_TIME_FIELD_NUMBER: _ClassVar[int]
    AGENT_VERSION_FIELD_NUMBER: _ClassVar[int]
    HOSTNAME_FIELD_NUMBER: _ClassVar[int]
    ARCHITECTURE_FIELD_NUMBER: _ClassVar[int]
    OS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    BOOT_ID_FIELD_NUMBER: _ClassVar[int]
    MACHINE_ID_FIELD_NUMBER: _ClassVar[int]
    CPUS_FIELD_NUMBER: _ClassVar[int]
    CPU_MODEL_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    DISKS_FIELD_NUMBER: _ClassVar[int]
    NICS_FIELD_NUMBER: _ClassVar[int]
    SMBIOS_FIELD_NUMBER: _ClassVar[int]
    FOOTPRINT_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    LOGIND_FIELD_NUMBER: _ClassVar[int]
    FREE_MIB_FIELD_NUMBER: _ClassVar[int]
    CGROUP_VERSION_FIELD_NUMBER: _ClassVar[int]
    USED_NETWORKS_FIELD_NUMBER: _ClassVar[int]
    LINK_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FILES_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    unix_time: int
    agent_version: str
    hostname: str
    architecture: str
    os: str
    kernel: str
    boot_id: str
    machine_id: str
    cpus: int
    cpu_model: str
    memory_bytes: int
    disks: _containers.RepeatedCompositeFieldContainer[Disk]
    nics: _containers.RepeatedCompositeFieldContainer[Nic]
    smbios: Smbios
    footprint: _containers.RepeatedScalarFieldContainer[str]
    record: str
    logind: Logind
    free_mib: int
    cgroup_version: int
    used_networks: _containers.RepeatedCompositeFieldContainer[UsedNetwork]
    link_address: str
    damaged_files: _containers.RepeatedScalarFieldContainer[str]
    findings: Findings
    features: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, unix_time: _Optional[int] = ..., agent_version: _Optional[str] = ..., hostname: _Optional[str] = ..., architecture: _Optional[str] = ..., os: _Optional[str] = ..., kernel: _Optional[str] = ..., boot_id: _Optional[str] = ..., machine_id: _Optional[str] = ..., cpus: _Optional[int] = ..., cpu_model: _Optional[str] = ..., memory_bytes: _Optional[int] = ..., disks: _Optional[_Iterable[_Union[Disk, _Mapping]]] = ..., nics: _Optional[_Iterable[_Union[Nic, _Mapping]]] = ..., smbios: _Optional[_Union[Smbios, _Mapping]] = ..., footprint: _Optional[_Iterable[str]] = ..., record: _Optional[str] = ..., logind: _Optional[_Union[Logind, _Mapping]] = ..., free_mib: _Optional[int] = ..., cgroup_version: _Optional[int] = ..., used_networks: _Optional[_Iterable[_Union[UsedNetwork, _Mapping]]] = ..., link_address: _Optional[str] = ..., damaged_files: _Optional[_Iterable[str]] = ..., findings: _Optional[_Union[Findings, _Mapping]] = ..., features: _Optional[_Iterable[str]] = ...) -> None: ...

class Findings(_message.Message):
    __slots__ = ("node", "volumes", "accounts", "more_volumes", "claim")
    NODE_FIELD_NUMBER: _ClassVar[int]
    VOLUMES_FIELD_NUMBER: _ClassVar[int]
    ACCOUNTS_FIELD_NUMBER: _ClassVar[int]
    MORE_VOLUMES_FIELD_NUMBER: _ClassVar[int]
    CLAIM_FIELD_NUMBER: _ClassVar[int]
    node: _containers.RepeatedScalarFieldContainer[str]
    volumes: _containers.RepeatedScalarFieldContainer[str]
    accounts: _containers.RepeatedScalarFieldContainer[str]
    more_volumes: int
    claim: str
    def __init__(self, node: _Optional[_Iterable[str]] = ..., volumes: _Optional[_Iterable[str]] = ..., accounts: _Optional[_Iterable[str]] = ..., more_volumes: _Optional[int] = ..., claim: _Optional[str] = ...) -> None: ...

class UsedNetwork(_message.Message):
    __slots__ = ("cidr", "use", "interface")
    CIDR_FIELD_NUMBER: _ClassVar[int]
    USE_FIELD_NUMBER: _ClassVar[int]
    INTERFACE_FIELD_NUMBER: _ClassVar[int]
    cidr: str
    use: str
    interface: str
    def __init__(self, cidr: _Optional[str] = ..., use: _Optional[str] = ..., interface: _Optional[str] = ...) -> None: ...

class Logind(_message.Message):
    __slots__ = ("missing", "max_delay_seconds", "files", "delayed_by")
    MISSING_FIELD_NUMBER: _ClassVar[int]
    MAX_DELAY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    DELAYED_BY_FIELD_NUMBER: _ClassVar[int]
    missing: bool
    max_delay_seconds: int
    files: _containers.RepeatedCompositeFieldContainer[DelayFile]
    delayed_by: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, missing: _Optional[bool] = ..., max_delay_seconds: _Optional[int] = ..., files: _Optional[_Iterable[_Union[DelayFile, _Mapping]]] = ..., delayed_by: _Optional[_Iterable[str]] = ...) -> None: ...

class DelayFile(_message.Message):
    __slots__ = ("path", "seconds")
    PATH_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    path: str
    seconds: int
    def __init__(self, path: _Optional[str] = ..., seconds: _Optional[int] = ...) -> None: ...

class Disk(_message.Message):
    __slots__ = ("name", "size_bytes", "rotational", "model")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ROTATIONAL_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    name: str
    size_bytes: int
    rotational: bool
    model: str
    def __init__(self, name: _Optional[str] = ..., size_bytes: _Optional[int] = ..., rotational: _Optional[bool] = ..., model: _Optional[str] = ...) -> None: ...

class Nic(_message.Message):
    __slots__ = ("name", "mac", "addresses", "default_route", "lower", "dynamic")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MAC_FIELD_NUMBER: _ClassVar[int]
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_ROUTE_FIELD_NUMBER: _ClassVar[int]
    LOWER_FIELD_NUMBER: _ClassVar[int]
    DYNAMIC_FIELD_NUMBER: _ClassVar[int]
    name: str
    mac: str
    addresses: _containers.RepeatedScalarFieldContainer[str]
    default_route: bool
    lower: _containers.RepeatedScalarFieldContainer[str]
    dynamic: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., mac: _Optional[str] = ..., addresses: _Optional[_Iterable[str]] = ..., default_route: _Optional[bool] = ..., lower: _Optional[_Iterable[str]] = ..., dynamic: _Optional[_Iterable[str]] = ...) -> None: ...

class Smbios(_message.Message):
    __slots__ = ("uuid", "serial", "vendor", "product")
    UUID_FIELD_NUMBER: _ClassVar[int]
    SERIAL_FIELD_NUMBER: _ClassVar[int]
    VENDOR_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_FIELD_NUMBER: _ClassVar[int]
    uuid: str
    serial: str
    vendor: str
    product: str
    def __init__(self, uuid: _Optional[str] = ..., serial: _Optional[str] = ..., vendor: _Optional[str] = ..., product: _Optional[str] = ...) -> None: ...

class TaskOffer(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("id", "steps", "preempts", "secrets", "record")
    ID_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    PREEMPTS_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    id: str
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    preempts: bool
    secrets: _containers.RepeatedScalarFieldContainer[str]
    record: str
    def __init__(self, id: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., preempts: _Optional[bool] = ..., secrets: _Optional[_Iterable[str]] = ..., record: _Optional[str] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("name", "repeatable", "timeout_seconds", "undo", "write_file", "download", "run", "reboot", "revert", "unless")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REPEATABLE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    WRITE_FILE_FIELD_NUMBER: _ClassVar[int]
    DOWNLOAD_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    REBOOT_FIELD_NUMBER: _ClassVar[int]
    REVERT_FIELD_NUMBER: _ClassVar[int]
    UNLESS_FIELD_NUMBER: _ClassVar[int]
    name: str
    repeatable: bool
    timeout_seconds: int
    undo: _containers.RepeatedCompositeFieldContainer[Undo]
    write_file: WriteFile
    download: Download
    run: Run
    reboot: Reboot
    revert: Revert
    unless: str
    def __init__(self, name: _Optional[str] = ..., repeatable: _Optional[bool] = ..., timeout_seconds: _Optional[int] = ..., undo: _Optional[_Iterable[_Union[Undo, _Mapping]]] = ..., write_file: _Optional[_Union[WriteFile, _Mapping]] = ..., download: _Optional[_Union[Download, _Mapping]] = ..., run: _Optional[_Union[Run, _Mapping]] = ..., reboot: _Optional[_Union[Reboot, _Mapping]] = ..., revert: _Optional[_Union[Revert, _Mapping]] = ..., unless: _Optional[str] = ...) -> None: ...

class WriteFile(_message.Message):
    __slots__ = ("path", "content", "mode", "owner", "append")
    PATH_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    APPEND_FIELD_NUMBER: _ClassVar[int]
    path: str
    content: bytes
    mode: int
    owner: str
    append: bool
    def __init__(self, path: _Optional[str] = ..., content: _Optional[bytes] = ..., mode: _Optional[int] = ..., owner: _Optional[str] = ..., append: _Optional[bool] = ...) -> None: ...

class Download(_message.Message):
    __slots__ = ("path", "url", "sha256", "mode")
    PATH_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    path: str
    url: str
    sha256: str
    mode: int
    def __init__(self, path: _Optional[str] = ..., url: _Optional[str] = ..., sha256: _Optional[str] = ..., mode: _Optional[int] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("script",)
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    script: str
    def __init__(self, script: _Optional[str] = ...) -> None: ...

class Reboot(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Revert(_message.Message):
    __slots__ = ("ends_claim",)
    ENDS_CLAIM_FIELD_NUMBER: _ClassVar[int]
    ends_claim: bool
    def __init__(self, ends_claim: _Optional[bool] = ...) -> None: ...

class Undo(_message.Message):
    __slots__ = ("script", "directory", "file")
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    script: UndoScript
    directory: Directory
    file: str
    def __init__(self, script: _Optional[_Union[UndoScript, _Mapping]] = ..., directory: _Optional[_Union[Directory, _Mapping]] = ..., file: _Optional[str] = ...) -> None: ...

class UndoScript(_message.Message):
    __slots__ = ("name", "run", "check")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    name: str
    run: str
    check: str
    def __init__(self, name: _Optional[str] = ..., run: _Optional[str] = ..., check: _Optional[str] = ...) -> None: ...

class Directory(_message.Message):
    __slots__ = ("path", "only_if_empty")
    PATH_FIELD_NUMBER: _ClassVar[int]
    ONLY_IF_EMPTY_FIELD_NUMBER: _ClassVar[int]
    path: str
    only_if_empty: bool
    def __init__(self, path: _Optional[str] = ..., only_if_empty: _Optional[bool] = ...) -> None: ...

class TaskReport(_message.Message):
    __slots__ = ("id", "state", "step_count", "steps", "waiting_for")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNKNOWN: _ClassVar[TaskReport.State]
        RUNNING: _ClassVar[TaskReport.State]
        SUCCEEDED: _ClassVar[TaskReport.State]
        FAILED: _ClassVar[TaskReport.State]
        TIMED_OUT: _ClassVar[TaskReport.State]
        UNCERTAIN: _ClassVar[TaskReport.State]
        CANCELLED: _ClassVar[TaskReport.State]
    UNKNOWN: TaskReport.State
    RUNNING: TaskReport.State
    SUCCEEDED: TaskReport.State
    FAILED: TaskReport.State
    TIMED_OUT: TaskReport.State
    UNCERTAIN: TaskReport.State
    CANCELLED: TaskReport.State
    ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STEP_COUNT_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    WAITING_FOR_FIELD_NUMBER: _ClassVar[int]
    id: str
    state: TaskReport.State
    step_count: int
    steps: _containers.RepeatedCompositeFieldContainer[StepReport]
    waiting_for: str
    def __init__(self, id: _Optional[str] = ..., state: _Optional[_Union[TaskReport.State, str]] = ..., step_count: _Optional[int] = ..., steps: _Optional[_Iterable[_Union[StepReport, _Mapping]]] = ..., waiting_for: _Optional[str] = ...) -> None: ...

class StepReport(_message.Message):
    __slots__ = ("name", "state", "exit_code", "output", "number")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: TaskReport.State
    exit_code: int
    output: str
    number: int
    def __init__(self, name: _Optional[str] = ..., state: _Optional[_Union[TaskReport.State, str]] = ..., exit_code: _Optional[int] = ..., output: _Optional[str] = ..., number: _Optional[int] = ...) -> None: ...

class Setting(_message.Message):
    __slots__ = ("name", "revision", "document")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    name: str
    revision: str
    document: bytes
    def __init__(self, name: _Optional[str] = ..., revision: _Optional[str] = ..., document: _Optional[bytes] = ...) -> None: ...

class SettingReport(_message.Message):
    __slots__ = ("name", "revision", "error", "state", "error_code")
    class ErrorCode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNSPECIFIED: _ClassVar[SettingReport.ErrorCode]
        UNKNOWN_SETTING: _ClassVar[SettingReport.ErrorCode]
    UNSPECIFIED: SettingReport.ErrorCode
    UNKNOWN_SETTING: SettingReport.ErrorCode
    NAME_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ERROR_CODE_FIELD_NUMBER: _ClassVar[int]
    name: str
    revision: str
    error: str
    state: bytes
    error_code: SettingReport.ErrorCode
    def __init__(self, name: _Optional[str] = ..., revision: _Optional[str] = ..., error: _Optional[str] = ..., state: _Optional[bytes] = ..., error_code: _Optional[_Union[SettingReport.ErrorCode, str]] = ...) -> None: ...

class Data(_message.Message):
    __slots__ = ("capability", "sequence", "begins_snapshot", "more", "batch")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    BEGINS_SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    capability: str
    sequence: int
    begins_snapshot: bool
    more: bool
    batch: bytes
    def __init__(self, capability: _Optional[str] = ..., sequence: _Optional[int] = ..., begins_snapshot: _Optional[bool] = ..., more: _Optional[bool] = ..., batch: _Optional[bytes] = ...) -> None: ...

class Resync(_message.Message):
    __slots__ = ("capability",)
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    capability: str
    def __init__(self, capability: _Optional[str] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("stream", "open", "data", "credit", "close")
    STREAM_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    stream: int
    open: int
    data: bytes
    credit: int
    close: str
    def __init__(self, stream: _Optional[int] = ..., open: _Optional[int] = ..., data: _Optional[bytes] = ..., credit: _Optional[int] = ..., close: _Optional[str] = ...) -> None: ...
