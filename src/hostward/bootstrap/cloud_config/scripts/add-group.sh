# Creates $group, and adds those of $members that exist.
make_group "$group"
for member in $members; do
  if ! getent passwd "$member" >/dev/null; then
    say "There is no user $member yet, so it is not added to $group. Name the group in the user's own groups."
  elif ! getent group "$group" | cut -d: -f4 | tr , '\n' | grep -qxF "$member"; then
    also_note members "$member"
    usermod --append --groups "$group" "$member"
  fi
done
