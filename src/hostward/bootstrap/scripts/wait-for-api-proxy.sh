# Waits until the agent has started the API proxy. Given: $unit.
end=$(($(date +%s) + 300))
until systemctl is-active --quiet "$unit"; do
    if [ "$(date +%s)" -ge $end ]; then
        echo "The agent has not started $unit. Its last words, and the proxy's:"
        journalctl --no-pager -q -o cat -n 5 _SYSTEMD_UNIT=hostward-agent.service _SYSTEMD_UNIT="$unit" | cut -c1-400
        exit 1
    fi
    sleep 0.2
done
