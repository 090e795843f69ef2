# Checks the new sudo rules, since one bad rule would take sudo from everyone on the host. visudo's own message is
# hidden, because it quotes the rule. visudo is given a file, because that of sudo-rs reads standard input only from
# version 0.2.11.
if has visudo; then
  while [ $# -gt 0 ]; do
    rules=$(mktemp) && say "$2" >"$rules" || fail "Cannot write a temporary file."
    visudo -cqf "$rules" >/dev/null 2>&1 && accepted=yes || accepted=
    rm -f "$rules"
    [ -n "$accepted" ] || fail "visudo does not accept the sudo rules of the user $1."
    shift 2
  done
fi
if [ -f /etc/sudoers ] && ! grep -qE '^[[:space:]]*[#@]includedir[[:space:]]+/etc/sudoers\.d/?[[:space:]]*$' /etc/sudoers; then
  add_line /etc/sudoers '#includedir /etc/sudoers.d'
fi
