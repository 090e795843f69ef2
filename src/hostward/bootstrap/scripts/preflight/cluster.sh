# Checks that something answers at one of the cluster's addresses. kubeadm checks its identity later. No proxy is used, since the
# kubelet uses none. A timeout may be a brief outage, so an install with no other problem waits for up to five minutes.
reaches_cluster() {
    end=$(($(date +%s) + 300))
    while :; do
        is_silent=
        for server in $servers; do
            said=$(LC_ALL=C curl -q -vsSgk --noproxy '*' -m 10 -o /dev/null --url "$server/livez" 2>&1) && return
            case $?:$said in
            *"Connection refused"*) ;;
            7:* | 28:*) is_silent=yes ;;
            esac
        done
        [ -n "$is_silent" ] && [ -z "$lacks$with_notes" ] && [ "$(date +%s)" -lt $end ] || return 1
        echo "hostward-wait: no answer from the cluster at $servers"
        sleep 2
    done
}
if [ -n "$servers" ] && command -v curl >/dev/null && ! reaches_cluster; then
    lack "It cannot reach the cluster at $server: $(printf '%s\n' "$said" | grep '^curl: '). Open the way there, and try it:" \
        "curl -k --noproxy '*' $server/livez"
fi

printf %s "$lacks"
[ -z "$lacks" ]
