# A Job that saves its work when a drain warns it, and goes on on another node. It is for a spoke.
apiVersion: batch/v1
kind: Job
metadata:
  name: checkpoint
  namespace: default
  labels:  # Name your LocalQueue. A Job that has not exited in time then goes back into it whole.
    kueue.x-k8s.io/queue-name: training
spec:
  podFailurePolicy:
    rules:  # Neither spends a retry.
    - {action: Ignore, onExitCodes: {operator: In, values: [75]}}
    - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: busybox:1.37
        resources: {requests: {cpu: 100m}}
        command: [sh, -c]
        args:
        - |
          step=$(cat /state/step 2>/dev/null || echo 0)
          while [ "$step" -lt 86400 ]; do
            sleep 1; step=$((step + 1))
            if [ -s /notice/evict-at ]; then
              echo "$step" > /state/step
              echo "saved step $step, ahead of an eviction at $(cat /notice/evict-at)"
              exit 75
            fi
          done
        volumeMounts:
        - {name: notice, mountPath: /notice}
        - {name: state, mountPath: /state}
      volumes:
      - name: notice  # The file is empty until the warning comes.
        downwardAPI:
          items:
          - {path: evict-at, fieldRef: {fieldPath: "metadata.annotations['fleetwright.dev/evict-at']"}}
      - name: state  # Make this claim first, of storage that other nodes can mount.
        persistentVolumeClaim: {claimName: checkpoint}
