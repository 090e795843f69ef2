# Functions that restart the kubelet and wait until it is healthy.
unit() { systemctl show --value -p "$1" kubelet.service; }
is_healthy() {
    port=$(sed -n 's/^healthzPort: //p' /var/lib/kubelet/config.yaml)
    if command -v curl >/dev/null && [ "${port:=10248}" != 0 ]; then
        curl -q -sf -m 2 --noproxy '*' -o /dev/null "http://127.0.0.1:$port/healthz" && return
    fi
    # The port may be on another address. A process that lasts will do, since the hub also waits for the Node.
    pid=$(unit MainPID)
    [ "$pid" != 0 ] && [ "$pid" = "${last_pid-}" ] || { last_pid=$pid lasts_from=$(date +%s); return 1; }
    [ $(($(date +%s) - lasts_from)) -ge 15 ]
}
restart_kubelet() {
    # A bare name in the unit may now stand for another file.
    [ "$(unit NeedDaemonReload)" = no ] && unit ExecStart | grep -q 'path=/' || systemctl daemon-reload
    systemctl reset-failed kubelet.service 2>/dev/null
    systemctl restart kubelet.service
    end=$(($(date +%s) + wait))
    until is_healthy; do
        if [ "$(date +%s)" -ge $end ] || [ "$(unit NRestarts)" -ge 3 ]; then
            echo "The kubelet did not come up. Its last words:"
            journalctl --no-pager -q -o cat -n 5 _SYSTEMD_UNIT=kubelet.service | cut -c1-400
            exit 1
        fi
        sleep 0.1
    done
}
