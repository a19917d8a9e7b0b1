# One mixstack daemon on each node. Set `image` to where you pushed the Dockerfile's image.
apiVersion: v1
kind: Namespace
metadata:
  name: mixstack
  labels:
    # hostPID, hostPath and these capabilities are allowed at no lower level.
    pod-security.kubernetes.io/enforce: privileged
---
# A Secret, since [push] may hold a password.
apiVersion: v1
kind: Secret
metadata:
  name: mixstack
  namespace: mixstack
stringData:
  mixstack.conf: |
    [store]
    max_size = 1G
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: mixstack
  namespace: mixstack
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: mixstack
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mixstack
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      containers:
        - name: mixstack
          image: mixstack
          imagePullPolicy: IfNotPresent
          args: [daemon]
          securityContext:
            # A container's other users get no capabilities.
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # The systemd unit says what each is for. It has limits in place of the last two,
              # which a pod can't set.
              add: [SYS_ADMIN, BPF, PERFMON, CHECKPOINT_RESTORE, SYS_PTRACE, DAC_READ_SEARCH,
                    SYSLOG, IPC_LOCK, SYS_NICE]
            # The runtimes' own filters allow bpf and perf_event_open to SYS_ADMIN.
            seccompProfile:
              type: RuntimeDefault
            # Their AppArmor and SELinux rules forbid reading processes outside the container.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/mixstack, readOnly: true}
            - {name: store, mountPath: /var/lib/mixstack}
            - {name: socket, mountPath: /run/mixstack}
      volumes:
        - name: config
          secret: {secretName: mixstack, defaultMode: 0400}
        # On the node, so that history outlives the pod.
        - name: store
          hostPath: {path: /var/lib/mixstack, type: DirectoryOrCreate}
        - name: socket
          emptyDir: {medium: Memory}
