# Checks that k3s or RKE2 is gone. Follows check-no-node-runs.sh, in the same shell. Given: $distribution.
if grep -qsxE "$distribution(-server|-agent)?" /proc/[0-9]*/comm; then left "$distribution is still running."; fi
for unit in "$distribution" "$distribution-server" "$distribution-agent"; do
    if [ "$(systemctl is-enabled "$unit.service" 2>/dev/null)" = enabled ]; then left "$unit would still start at boot."; fi
done
[ -z "$left" ]
