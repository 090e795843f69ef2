# Finds the file that names resolvers which pods can reach. Pods cannot reach a resolver on the host's loopback.
nameservers() { sed -n 's/^nameserver[[:space:]]\{1,\}\([^[:space:]]*\).*/\1/p' "$1" 2>/dev/null; }
# After the first come the files in which systemd-resolved, NetworkManager and dnsmasq list the resolvers behind them.
resolver_file() {
    stub=$(nameservers /etc/resolv.conf | head -n 1 | grep -E '^(127\.|::1$)')
    for file in ${stub:+/run/systemd/resolve/resolv.conf /run/NetworkManager/no-stub-resolv.conf /run/dnsmasq/resolv.conf} /etc/resolv.conf; do
        if nameservers $file | grep -qvE '^(127\.|::1$)'; then
            echo $file
            return
        fi
    done
    return 1
}
