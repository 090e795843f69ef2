"""Records a virtual machine's state in a form that can be saved and compared, and reads its SELinux denials."""

import re

_NOT_LISTED = (
    # Logs and scratch space.
    "/var/log/journal", "/var/tmp",
    # The agent stays enrolled, and its journal of tasks grows.
    "/var/lib/hostward",
    # What systemd itself writes at each boot: the random seed and the times of timers.
    "/var/lib/systemd",
)  # fmt: skip
_PRUNED = " -o ".join(f"-path {path}" for path in _NOT_LISTED)

# Each command prints one fact a line, and the order of the lines does not matter.
_COMMANDS = {
    # The content of the two folders that Hostward edits is hashed. Elsewhere a changed file shows by its time.
    "files": rf"""
        find / -xdev \( {_PRUNED} \) -prune -o -printf '%p type %y mode %m owner %U:%G %l\n' \
            -type f ! -path '/etc/*' ! -path '/usr/local/*' -printf '%p size %s written %T@\n'
        find /etc /usr/local -type f -exec md5sum {{}} + | sed -E 's/^(\S+)  (.*)/\2 content \1/'
    """,
    "labels": rf"! selinuxenabled || find / -xdev \( {_PRUNED} \) -prune -o -printf '%p %Z\n'",
    "selinux": "getenforce; ! selinuxenabled || getsebool -a",
    "unit files": "systemctl --root=/ list-unit-files --no-legend | tr -s ' '",
    "units": """
        systemctl list-units --no-legend --plain --type=service,socket,timer,mount,swap,slice,scope |
            awk '{ print $1, $3, $4 }'
    """,
    # Only those that can be set, since the others are counters. A few cannot be read while they are unset.
    "sysctls": r"""
        cd /proc/sys; find . -type f -perm -u+rw -printf '%P\n' | { xargs grep -s '' || :; } | sed 's/:/ = /'
    """,
    "firewalld at run time": "firewall-cmd --list-all-zones; firewall-cmd --list-all-policies",
    "permanent firewalld": "firewall-cmd --permanent --list-all-zones; firewall-cmd --permanent --list-all-policies",
    "nftables": "nft --stateless list ruleset",
    "swap": "swapon --noheadings --show=NAME,SIZE,PRIO",
    "network": "ip -brief address; ip route show table all; ip rule; ip netns",
    "programs": "ps --no-headers -N --ppid 2 -o comm | sort -u",
}
_NESTED = ("firewalld at run time", "permanent firewalld", "nftables")

_DENIAL = re.compile(
    r"avc: +denied +\{ (.+?) \}.* scontext=\S+?:\S+?:(\w+)\S* tcontext=\S+?:\S+?:(\w+)\S* tclass=(\w+)"
)


def read(host):
    """Return the lines of each aspect of the host's state, by the aspect's name."""
    state = {}
    for aspect, command in _COMMANDS.items():
        lines = host.run("bash", "-o", "pipefail", "-ec", command).stdout.splitlines()
        assert lines or aspect in ("labels", "swap"), f"{host.name} shows no {aspect}"
        state[aspect] = _with_headings(lines) if aspect in _NESTED else lines
    return state


def differences(before, after):
    """Return a line "ASPECT: - FACT" for each fact that has gone, and "ASPECT: + FACT" for each that is new."""
    found = []
    for aspect in before:
        old, new = set(before[aspect]), set(after[aspect])
        if aspect == "sysctls":
            # A kernel module brings sysctls of its own. They have no earlier value to return to.
            known = {line.partition(" = ")[0] for line in old}
            new = {line for line in new if line.partition(" = ")[0] in known}
        found += [f"{aspect}: {'-' if line in old else '+'} {line}" for line in sorted(old ^ new)]
    return found


def denials(host):
    """Return one of the journal's lines for each kind of SELinux denial, by "SOURCE TARGET:CLASS PERMISSIONS"."""
    journal = host.run("journalctl", "--output=cat", "_TRANSPORT=audit").stdout
    found = {}
    for line in journal.splitlines():
        if match := _DENIAL.search(line):
            permissions, source, target, kind = match.groups()
            found[f"{source} {target}:{kind} {permissions}"] = line
    return found


def _with_headings(lines):
    """Prefix each indented line with the lines that it is nested in, such as its zone, or its table and chain."""
    above, result = {}, []
    for line in filter(str.strip, lines):
        depth = len(line) - len(line.lstrip())
        above = {each: text for each, text in above.items() if each < depth} | {depth: line.strip()}
        result.append(" / ".join(above.values()))
    return result
