# The paths that the other logind scripts share.
drop_in=/etc/systemd/logind.conf.d/99-kubelet.conf
kept=/etc/kubernetes/.logind-before-hostward
reload_logind() { systemctl kill -s HUP systemd-logind.service 2>/dev/null; }
