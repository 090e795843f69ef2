apiVersion: v2
name: hostward
description: Runs the whole life of Kubernetes nodes on machines that you own.
type: application
# `make generate` keeps both at Hostward's own version.
version: 0.1.0
appVersion: 0.1.0
