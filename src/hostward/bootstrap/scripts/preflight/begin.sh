# The preflight names all that keeps a host from being a node, each cause with its remedy, and changes nothing.
# The other files of this folder follow this one, in the same shell. preflight.py lists the variables that they are given.
lacks=$known_causes
lack() { lacks="$lacks$*
"; }
# What is no reason to refuse the host is said only to a person who has asked for a check.
note() { [ -z "$with_notes" ] || echo "Note: $*"; }
has() { command -v "$1" >/dev/null; }
# The command that installs a package, given its name in Debian, in RHEL and in SUSE.
install_command() {
    case " $(. /etc/os-release 2>/dev/null && echo "$ID $ID_LIKE") " in
    *" rhel "* | *" fedora "*) echo "dnf install ${2:-$1}" ;;
    *" suse "* | *" sles "*) echo "zypper install ${3:-${2:-$1}}" ;;
    *) echo "apt-get install $1" ;;
    esac
}
needs_program() { has "$1" || lack "It needs $1, $2. Run: $(install_command "${3:-$1}" "$4" "$5")"; }
