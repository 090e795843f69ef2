"""Builds the command line of a virtual machine's QEMU.

Its paths are relative to the host's folder: QEMU's options cannot hold every character, nor a socket a long path.
"""

from hostward.lab.record import Record, VmRecord
from hostward.lab.vm import base_image, disks

PROGRAM = "qemu-system-x86_64"
EXEC_PORT = "lab-exec"
"""The name of the serial port that `lab exec` uses, in the guest and in QEMU's events."""
EXEC_SOCKET = "exec-port.sock"
"""The machine's end of that port."""
MEMORY_MIB = 2560

_KERNEL_OPTIONS = (
    "root=LABEL=root", "ro", "console=ttyS0", "quiet", "systemd.show_status=yes", "systemd.log_color=no", "noresume",
    # Mitigations protect nothing on an emulated processor, and the timer check fails when the machine is busy.
    "mitigations=off", "no_timer_check", "tsc=reliable",
    # Unsynced writes stay in memory for ten minutes instead of 30 s, so a power cut finds a missing fsync every time.
    "sysctl.vm.dirty_expire_centisecs=60000",
)  # fmt: skip
_SELINUX_OPTIONS = ("security=selinux", "enforcing=1")


def command(record: Record, name: str, vm: VmRecord) -> list[str]:
    """Return the command that runs the virtual machine.

    QEMU speaks its machine protocol (QMP) on standard input and output, and prints the console to standard error.
    """
    kernel_options = [*_KERNEL_OPTIONS, *(_SELINUX_OPTIONS if vm.selinux else ())]
    mac = record.mac(record.host(name).number)
    return [
        PROGRAM, "-name", name, "-nodefaults", "-no-user-config", "-display", "none", "-qmp", "stdio",
        # Emulation works everywhere. KVM is often missing or stalls where the machine is itself a virtual one.
        "-accel", "tcg,thread=multi,tb-size=1024", "-machine", "q35", "-cpu", "Nehalem",
        "-smp", str(vm.cpus), "-m", str(MEMORY_MIB),
        "-uuid", f"{record.id}-0000-4000-8000-{record.host(name).number:012x}",
        "-kernel", f"{disks.BASE}/{base_image.KERNEL}", "-initrd", f"{disks.BASE}/{base_image.INITRAMFS}",
        "-append", " ".join(kernel_options),
        "-drive", f"file={disks.ROOT},format=qcow2,if=virtio", "-drive", f"file={disks.SWAP},format=raw,if=virtio",
        "-drive", f"file={disks.SEED},format=raw,if=virtio,readonly=on",
        "-netdev", f"tap,id=lab,ifname={record.host_link(name)},script=no,downscript=no",
        "-device", f"virtio-net-pci,netdev=lab,mac={mac},romfile=", "-device", "virtio-rng-pci",
        "-chardev", "file,id=console,path=/dev/stderr,append=on", "-serial", "chardev:console",
        "-chardev", f"socket,id=exec,path={EXEC_SOCKET},server=on,wait=off", "-device", "virtio-serial-pci",
        "-device", f"virtserialport,chardev=exec,name={EXEC_PORT},id={EXEC_PORT}",
    ]  # fmt: skip
