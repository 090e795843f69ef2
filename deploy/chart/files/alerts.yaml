# A copy of deploy/monitoring/alerts.yaml. Made by `make generate`. Do not edit.
groups: []
