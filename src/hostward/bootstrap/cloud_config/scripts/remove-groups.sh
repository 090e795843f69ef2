# Removes the groups that the step created.
for made in $(recall groups); do
  ! getent group "$made" >/dev/null || groupdel "$made"
done
