# A function that creates a missing group, and notes it for the clean-up.
make_group() {
  ! getent group "$1" >/dev/null || return 0
  need groupadd "the package passwd or shadow-utils"
  also_note groups "$1"
  groupadd "$1"
}
