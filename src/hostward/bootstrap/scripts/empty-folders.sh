# Empties folders that their owner has named. All are checked before any is touched. Given: $folders, one to a line.
each() {
    echo "$folders" | while read -r named; do
        if [ -d "$named" ]; then folder=$(readlink -f "$named") && "$1" || exit; else [ "$1" = empty ] || echo "There is no folder $named."; fi
    done
}
check() {
    case $folder/ in
    // | /bin/* | /boot/* | /dev/* | /etc/* | /lib*/* | /proc/* | /root/ | /run/* | /sbin/* | /sys/* | /usr/* | \
        /home/ | /opt/ | /opt/hostward*/* | /var/ | /var/lib/ | /var/log/ | /var/lib/hostward*/* | /var/lib/dpkg/* | /var/lib/rpm/*)
        echo "$folder belongs to the system, so nothing was emptied."
        return 1
        ;;
    esac
    findmnt -rn -o TARGET | while read -r point; do
        case $(printf %b "$point") in "$folder"/*) echo "$point is mounted in $folder, so nothing was emptied."; exit 1 ;; esac
    done
}
empty() { find "$folder/" -xdev -mindepth 1 ! -path "$folder/lost+found" -delete && echo "Emptied $folder."; }
each check && each empty
