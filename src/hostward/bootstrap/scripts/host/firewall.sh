# Functions for opening and closing the firewall. $opened lists each new rule, and is written before the rule is added.
opened=/var/lib/hostward-firewall
running_firewall() {
    if command -v firewall-cmd >/dev/null && systemctl is-active --quiet firewalld.service; then
        echo firewalld
    elif command -v ufw >/dev/null && LC_ALL=C ufw status 2>/dev/null | grep -q '^Status: active'; then
        echo ufw
    else
        return 1
    fi
}
