# Answers questions about $path from the mount table. That starts no automount, and waits for no server.
# mount_table RULES: runs these rules of awk on each mount, in the order made.
mount_table() {
    path=$path disk=$disk LC_ALL=C awk '
        function plain(text) {
            gsub(/\\040/, " ", text); gsub(/\\011/, "\t", text); gsub(/\\012/, "\n", text); gsub(/\\134/, "\\", text)
            return text
        }
        function within(inner, outer) { return outer == "/" || inner == outer || index(inner, outer "/") == 1 }
        function moved(inner, from, to) {
            inner = (to == "/" ? "" : to) (from == "/" && inner != "/" ? inner : substr(inner, length(from) + 1))
            return inner == "" ? "/" : inner
        }
        BEGIN { path = ENVIRON["path"]; disk = ENVIRON["disk"] }
        {
            for (dash = 7; dash < NF && $dash != "-"; dash++) continue
            device = $3; root = plain($4); point = plain($5); type = $(dash + 1); source = plain($(dash + 2))
            holds_path = within(path, point) && length(point) >= deepest
            if (holds_path) deepest = length(point)
        }
        '"$1" /proc/self/mountinfo
}
file_system() { mount_table 'holds_path { found = type } END { print found }'; }
# A later mount on a folder above hides an earlier one, so the latest counts too.
latest_file_system() { mount_table 'holds_path || point != "/" && within(path, point) { found = type } END { print found }'; }
has_mounts() { [ -n "$(mount_table 'point != path && within(point, path) { print "yes" }')" ]; }
disk_of_path() { mount_table 'holds_path { found = point != "/" && source ~ /^\/dev\// ? point : "" } END { print found }'; }
disks_below() { mount_table 'point != path && within(point, path) && source ~ /^\/dev\// { print point }'; }
# Prints where else the host shows $path, or a part of it.
aliases() {
    mount_table '
        { devices[NR] = device; roots[NR] = root; points[NR] = point }
        holds_path { own = NR }
        END {
            inside = moved(path, points[own], roots[own])
            for (each = 1; each <= NR; each++) {
                if (each == own || devices[each] != devices[own]) continue
                if (within(inside, roots[each])) print moved(inside, roots[each], points[each])
                else if (within(roots[each], inside)) print points[each]
            }
        }'
}
# Prints four lines on what is mounted on $disk: `rw` or `ro` and its device, its type, its mounted folder, its UUID.
describe_disk() {
    mounted=$(mount_table 'point == disk { found = substr($6, 1, 2) " " source "\n" type "\n" root } END { print found }')
    [ -n "$mounted" ] && printf '%s\n%s\n' "$mounted" "$(uuid_of "$(printf '%s\n' "$mounted" | sed -n '1s/^...//p')")"
}
uuid_of() { [ ! -b "$1" ] || blkid -p -s UUID -o value "$1" 2>/dev/null; }
