# Follows files.sh, in the same shell. Gives the runtime the host's proxy, for pulling images, unless it has one of its
# own. Pods do not inherit it. CNI plugins do, so the cluster's own addresses are exempt. Given: $not_by_proxy.
quoted() { printf '%s="%s"\n' "$1" "$(printf %s "$2" | sed 's/[\\"$`]/\\&/g')"; }
give_proxy() {
    secure=${https_proxy:-${HTTPS_PROXY-}} plain=${http_proxy:-${HTTP_PROXY-}} exempt=${no_proxy:-${NO_PROXY-}}
    [ -n "$secure$plain" ] || return 0
    pid=$(systemctl show --value -p MainPID $1.service) || pid=0
    if [ ! -e /etc/hostward-runtime.env ] && grep -qsziE '^https?_proxy=.' "/proc/$pid/environ"; then return 0; fi
    # The file may hold a password. In the unit itself, any user could read that.
    { quoted HTTPS_PROXY "$secure" && quoted HTTP_PROXY "$plain" && quoted NO_PROXY "${exempt:+$exempt,}$not_by_proxy"; } |
        put /etc/hostward-runtime.env 600
    printf '[Service]\nEnvironmentFile=/etc/hostward-runtime.env\n' | put /etc/systemd/system/$1.service.d/20-hostward-proxy.conf 644
    [ "${pid:-0}" != 0 ] || return 0
    # containerd and CRI-O leave their containers running over a restart. Docker would not, so it is not restarted too.
    echo $1 >$home/given-proxy
    systemctl daemon-reload
    systemctl restart --job-mode=ignore-dependencies $1.service
}
case $(cri_sockets | head -n 1) in
*/crio.sock) give_proxy crio ;;
*/cri-dockerd.sock) ;; # Docker pulls the images, and a restart of it would stop its containers.
*) give_proxy containerd ;;
esac
