# A person who may log in to the team's hosts. Put in their key: no one has the private half of this one.
# See docs/guides/users.md.
apiVersion: hostward.dev/v1alpha1
kind: HostUser
metadata:
  name: dana
  namespace: shop
spec:
  login: dana
  sudo: true
  keys:
  - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIElfXl6vc7y451rwyTJgQuP/CZYGJE2xxfSAASHzdwMo replace-this
