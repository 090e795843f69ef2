# Checks what a node needs of the kernel: cgroup controllers, modules, forwarding, and no swap.
missing_controllers() {
    if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
        enabled=$(cat /sys/fs/cgroup/cgroup.controllers)
    else
        enabled=$(awk '$4 == 1 { printf "%s ", $1 }' /proc/cgroups 2>/dev/null)
    fi
    for controller in ${enabled:+cpu cpuset memory pids}; do
        case " $enabled " in *" $controller "*) ;; *) printf '%s ' $controller ;; esac
    done
}
how_to_boot_with() {
    if first_of /boot/firmware/cmdline.txt /boot/cmdline.txt; then
        echo "Run: sed -i '1s/\$/ $1/' $found && reboot"
    elif has grubby; then
        echo "Run: grubby --update-kernel=ALL --args='$1' && reboot"
    else
        echo "Add $1 to GRUB_CMDLINE_LINUX in /etc/default/grub, rebuild GRUB's configuration, and reboot."
    fi
}
for controller in $(missing_controllers); do
    lack "The $controller cgroup controller is off, and the kubelet needs it. $(how_to_boot_with cgroup_enable=$controller)"
done
if [ -n "$needs_cgroup_v2" ] && [ ! -e /sys/fs/cgroup/cgroup.controllers ]; then
    lack "It uses cgroup v1, which Kubernetes $version refuses. $(how_to_boot_with systemd.unified_cgroup_hierarchy=1)"
fi

has_module() {
    case $1 in
    overlay) ! grep -qsw overlay /proc/filesystems || return 0 ;;
    br_netfilter) [ ! -d /proc/sys/net/bridge ] || return 0 ;;
    # A kernel with no list of its modules has them built in, or is a container's. So nothing can be told of the others.
    *) [ -e "/lib/modules/$(uname -r)/modules.dep" ] && has modprobe || return 0 ;;
    esac
    # A hardening rule such as `install overlay /bin/false` makes modprobe skip the module.
    [ -d "/sys/module/$1" ] || { actions=$(modprobe -nv "$1" 2>/dev/null) && ! echo "$actions" | grep -qE '^install .*/(true|false)'; }
}
missing= forbidden=
for module in $modules; do
    if has_module $module; then
        continue
    elif modprobe -nq $module >/dev/null 2>&1; then
        forbidden="$forbidden $module"
    else
        missing="$missing $module"
    fi
done
for module in $forbidden; do
    lack "A rule keeps the kernel module $module from loading. Remove the line that this shows: grep -r 'install $module' /etc/modprobe.d"
done
if [ -n "$missing" ] && ! has modprobe; then
    needs_program modprobe "to load the kernel modules$missing" kmod
elif [ -n "$missing" ] && [ ! -d "/lib/modules/$(uname -r)" ]; then
    lack "The modules of the running kernel are gone, as after an update, and it needs$missing. Run: reboot"
elif [ -n "$missing" ]; then
    release=$(uname -r)
    lack "Its kernel lacks the modules$missing. Run: $(install_command "linux-modules-extra-$release" "kernel-modules-extra-$release" kernel-default)"
fi

if [ -n "$built_in" ] && [ -z "$prepares" ]; then
    [ "$(cat /proc/sys/net/ipv4/ip_forward)" = 1 ] ||
        lack "Forwarding is off. Set net.ipv4.ip_forward=1 in /etc/sysctl.d, then run: sysctl --system"
    [ -n "$allows_swap" ] || [ -z "$(swaps)" ] ||
        lack "Swap is on, and this cluster's kubelets refuse that. Take it out of /etc/fstab, then run: swapoff -a"
elif [ -z "$allows_swap" ] && [ -n "$(swaps)" ]; then
    note "Swap is on. An install turns it off, and clean-up turns it on again."
fi
