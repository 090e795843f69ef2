done_if_current
lock
rm -rf "$base/.new"
trap 'rm -rf "$base/.new"' EXIT
trap 'exit 1' HUP INT TERM
mkdir "$base/.new" "$base/.new/files"
cd "$base/.new"

# The hub is where this agent dials it, which need not be the address that it advertises.
"$program" -I -B - "$state/hub.json" <<'END'
import json, os, pathlib, sys
from hostward.base.net import host_port
from hostward.link.proxy import proxy_for

hub = json.loads(pathlib.Path(sys.argv[1]).read_bytes())
os.umask(0o077)
pathlib.Path("ca.pem").write_text(hub["ca"])
pathlib.Path("address").write_text(host_port(hub["host"], hub["web_port"]))
pathlib.Path("proxy").write_text(proxy_for(hub["host"], os.environ) or "")
END
address=$(cat address)
unset HTTPS_PROXY all_proxy ALL_PROXY no_proxy NO_PROXY
# Without --capath, curl would trust the system's authorities as well as the hub's.
https_proxy=$(cat proxy) curl -q -fsSg --cacert ca.pem --capath . --connect-to "::$address" \
    --connect-timeout 15 --speed-limit 1 --speed-time 120 --retry 200 --retry-delay 3 --retry-max-time 900 \
    --retry-connrefused -o agent.tar.gz "https://$server_name/agent/$architecture.tar.gz?sha256=$sha256" 2>errors || {
    # curl quotes a proxy's URL that it cannot read, with the password.
    cause=$(grep '^curl: ' errors | tail -n 1 | sed 's|//.*@|//|')
    fail "Cannot download the agent from $address, so nothing was changed: $cause"
}
[ "$(sha256sum <agent.tar.gz)" = "$sha256  -" ] ||
    fail "The download does not match its sha256 checksum, so nothing was changed."
tar -xzmf agent.tar.gz -C files --no-same-owner || fail "Cannot unpack the new agent, so nothing was changed."
timeout 120 files/bin/hostward --version 9<&- ||
    fail "The new agent does not run on this host, so nothing was changed."
flush "$base"
rm -rf "${base:?}/$new"
mv -T files "$base/$new"
relabel "$base/$new" || fail "Cannot give $base/$new its SELinux labels, so the old agent stays."
