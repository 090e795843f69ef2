# The old agent begins this step and is stopped in it. Whichever agent starts next runs it again.
open_trial() {
    rm -rf "$trial" "$base/.trial"
    mkdir "$base/.trial"
    cd "$base/.trial"
    printf %s "$task" >task
    printf %s "$guard_script" >guard.sh
    ln -s "$running" old
    ln -s "$new" new
    : >open
    cd /
    flush "$base"
    mv -T "$base/.trial" "$trial"
}

start_guard() {
    cat >"$guard_file.new" <<END &&
[Unit]
Description=Puts Hostward's old agent back unless the new one connects
ConditionPathExists=$trial/guard.sh
RequiresMountsFor=$base $state
After=network.target
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/sh $trial/guard.sh
Restart=on-failure
RestartSec=2

[Install]
WantedBy=multi-user.target
END
        mv "$guard_file.new" "$guard_file" && relabel "$guard_file" && systemctl --quiet enable "$guard" &&
        flush "$guard_file" && systemctl start "$guard"
}

done_if_current
has_trial || open_trial
if [ "$running" != "$new" ] && [ -e "$trial/open" ]; then
    if start_guard; then
        waited=0
        while [ -e "$trial/open" ] && [ $((waited += 1)) -le 120 ]; do sleep 1; done
    fi
    give_up "The service $guard did not switch the agent, so the old one stays."
fi

steady=0
while [ -e "$trial/open" ] && [ $steady -le "$steady_seconds" ]; do
    if is_connected; then steady=$((steady + 1)); else steady=0; fi
    sleep 1
done
[ ! -e "$trial/failed" ] || report_failure
echo "The new agent is connected."
