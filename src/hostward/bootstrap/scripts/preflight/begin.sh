# The preflight names all that keeps a host from being a node, each cause with its remedy, and changes nothing.
# The other files of this folder follow this one, in the same shell. preflight.py lists the variables that they are given.
lacks=$known_causes
lack() { lacks="$lacks$*
"; }
# Prints information that is not a reason to refuse the host. Only `hostward host check` shows it.
note() { [ -z "$with_notes" ] || echo "Note: $*"; }
has() { command -v "$1" >/dev/null; }
# Prints the command that installs a package, given the package's name in Debian, in RHEL and in SUSE.
install_command() {
    case " $(. /etc/os-release 2>/dev/null && echo "$ID $ID_LIKE") " in
    *" rhel "* | *" fedora "*) echo "dnf install ${2:-$1}" ;;
    *" suse "* | *" sles "*) echo "zypper install ${3:-${2:-$1}}" ;;
    *) echo "apt-get install $1" ;;
    esac
}
needs_program() { has "$1" || lack "It needs $1, $2. Run: $(install_command "${3:-$1}" "$4" "$5")"; }
