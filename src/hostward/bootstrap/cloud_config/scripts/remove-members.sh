# Removes the members that add-group.sh added.
for member in $(recall members); do
  if getent group "$group" | cut -d: -f4 | tr , '\n' | grep -qxF "$member"; then gpasswd -d "$member" "$group"; fi
done
