# Adds the SSH keys in the arguments to the key file of $user.
account=$(getent passwd "$user")
home=$(say "$account" | cut -d: -f6)
owner=$(say "$account" | cut -d: -f3,4)
[ -d "$home" ] || fail "The user $user has no home folder for its SSH keys."
home=$(readlink -f "$home")

# SUSE's sshd reads the vendor's files while /etc has no sshd_config.
configs=/etc/ssh/sshd_config
[ -e $configs ] || configs='/usr/etc/ssh/sshd_config.d/*.conf /usr/etc/ssh/sshd_config'
# The first of sshd's key files that is the user's own.
file=$(cat /etc/ssh/sshd_config.d/*.conf $configs 2>/dev/null | home=$home user=$user awk '
  tolower($1) == "match" { exit }
  tolower($1) == "authorizedkeysfile" {
    for (i = 2; i <= NF; i++) if ($i != "none" && $i ~ /^[^\/]|%[hu]/) {
      path = $i ~ /^(\/|%h)/ ? $i : "%h/" $i
      gsub(/%u/, ENVIRON["user"], path)
      print (path ~ /^%h/ ? ENVIRON["home"] substr(path, 3) : path)
      exit
    }
    exit
  }')
file=${file:-$home/.ssh/authorized_keys}
[ "$(readlink -m "$file")" = "$file" ] || fail "$file is reached through a link, so no key is written to it."
case $file in
"$home"/*) make_folder "$(dirname "$file")" 700 "$owner" ;;
*) make_folder "$(dirname "$file")" 755 0:0 ;;
esac
umask 077
for key; do add_line "$file" "$key"; done
! noted new-file || chown -h "$owner" "$file"
! has restorecon || restorecon -R "$(dirname "$file")" || :
