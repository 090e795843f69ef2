# Makes logind allow a shutdown delay of $seconds. The kubelet would write the same file, but some versions then query
# logind before it has read the file, and give up. If this fails the host still joins, and its Host says why.
if allowed=$(busctl --timeout=5 get-property org.freedesktop.login1 /org/freedesktop/login1 \
    org.freedesktop.login1.Manager InhibitDelayMaxUSec 2>/dev/null) &&
    [ "${allowed#t }" -lt "${seconds}000000" ] 2>/dev/null; then
    (umask 022 && mkdir -p ${drop_in%/*} && printf '[Login]\nInhibitDelayMaxSec=%s\n' "$seconds" >$drop_in) &&
        reload_logind
fi
