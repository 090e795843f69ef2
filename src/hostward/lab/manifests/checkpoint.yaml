# A copy of examples/checkpoint.yaml. Made by `make generate`. Do not edit.
# A counter on each node. It saves its count when the node goes away, and carries on from it afterwards. A rollout
# saves nothing. It needs the node-state server: see docs/reference/node-state.md.
#   HOSTWARD_IMAGE=REGISTRY/hostward:0.1.0 envsubst '$HOSTWARD_IMAGE' < examples/checkpoint.yaml | kubectl apply -f -
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: counter
spec:
  selector:
    matchLabels: {app: counter}
  template:
    metadata:
      labels: {app: counter}
    spec:
      securityContext: {runAsUser: 0} # to write on the hostPath
      containers:
      # At SIGTERM it asks why. The signal can outrun the kubelet's report, so it allows that two seconds.
      - name: counter
        image: ${HOSTWARD_IMAGE}
        command:
        - sh
        - -c
        - |
          stop() {
            if hostward node-state wait --timeout 2s; then
              echo "$count" > /saved/count
              echo "Saved $count" | tee -a /saved/log
            else
              echo "Stopped without saving" | tee -a /saved/log
            fi
            exit 0
          }
          count=$(cat /saved/count 2>/dev/null || echo 0)
          trap stop TERM
          echo "Counting from $count" | tee -a /saved/log
          while :; do count=$(expr "$count" + 1); sleep 1 & wait; done
        env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        volumeMounts:
        - {name: saved, mountPath: /saved}
      # This one hears of a planned maintenance before anything is stopped, and of its end.
      - name: notice
        image: ${HOSTWARD_IMAGE}
        command:
        - sh
        - -c
        - |
          trap 'exit 0' TERM
          while :; do
            hostward node-state wait -- sh -c \
              'echo "Notice from $NODE_STATE_SOURCE: $NODE_STATE_REASON" | tee -a /saved/log' &
            wait $! || exit
            hostward node-state wait --until unknown -- sh -c 'echo "Notice withdrawn" | tee -a /saved/log' &
            wait $! || exit
          done
        env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        volumeMounts:
        - {name: saved, mountPath: /saved}
      volumes:
      - {name: saved, hostPath: {path: /var/tmp/counter, type: DirectoryOrCreate}}
