# Empties an adopted node's folders, after the node has been removed. Given: $folders, one to a line.
if grep -qs kubepods /proc/[0-9]*/cgroup; then echo "Pods are still running."; exit 1; fi
echo "$folders" | while read -r folder; do
    [ -d "$folder" ] || continue
    folder=$(readlink -f "$folder")
    # A volume is unmounted, and never emptied.
    findmnt -rn -o TARGET | sort -r | while read -r point; do
        point=$(printf %b "$point")
        case $point in "$folder"/*) umount "$point" || exit ;; esac
    done || exit
    find "$folder/" -xdev -mindepth 1 ! -path "$folder/lost+found" -delete || exit
done
