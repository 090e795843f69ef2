# Removes the rules that open-firewall.sh has added. The firewall may have been stopped or removed since.
export LC_ALL=C
close_firewalld() {
    [ "$(running_firewall)" = firewalld ] && permanently="firewall-cmd --permanent" || permanently=firewall-offline-cmd
    [ ! -f $opened/firewalld ] || while read -r when zone flags; do
        flags=$(echo "$flags" | sed 's/--add-/--remove-/g')
        if [ "$when" = --permanent ]; then
            [ ! -e "/etc/firewalld/zones/$zone.xml" ] || $permanently -q --zone="$zone" $flags || failed=yes
        elif [ "$permanently" != firewall-offline-cmd ]; then
            firewall-cmd -q --zone="$zone" $flags 2>/dev/null # the zone may have gone
        fi
    done <$opened/firewalld
    [ -z "$failed" ] || return
    # firewalld has written its zone files anew. If nobody else has changed a zone, the owner's own files come back.
    [ "$(settings_of <$opened/settings)" = "$($permanently --list-all-zones | settings_of)" ] || return 0
    for file in /etc/firewalld/zones/*; do
        [ -e "$opened/zones/${file##*/}" ] || rm -f "$file"
    done
    cp -a $opened/zones/. /etc/firewalld/zones/ && relabel /etc/firewalld/zones
}
settings_of() { sed 's/ (.*)$//'; }
close_ufw() {
    while read -r route rule; do
        ufw ${route#-} delete allow $rule </dev/null >/dev/null || return
    done <$opened/ufw
}
failed=
if [ -d $opened/zones ] && command -v firewall-cmd >/dev/null; then close_firewalld || exit; fi
if [ -f $opened/ufw ] && command -v ufw >/dev/null; then close_ufw || exit; fi
rm -rf $opened
