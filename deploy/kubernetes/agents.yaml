# One agent on each node, and a name that resolves to all of them. It needs the Secret
# lockstep-agent-key and a ReadWriteMany claim lockstep-target; see docs/deployment.md.
apiVersion: v1
kind: Service
metadata:
  name: lockstep-agents
spec:
  clusterIP: None
  # An agent that is not up then fails the run by name. A pod that has not started has no address
  # at all, so job.yaml also says how many there must be.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: lockstep-agent
  ports:
    - name: control
      port: 7440
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lockstep-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lockstep-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lockstep-agent
    spec:
      automountServiceAccountToken: false
      # Add here any other taint of the nodes that are to take part.
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 7440
        runAsGroup: 7440
        # Name here a group that may write to the target. Never have the kubelet set the volumes'
        # group: it would change the group and mode of every file on the share.
        supplementalGroups: []
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: lockstep:0.3.0
          command: [lockstep-agent, --key, /keys/agent.pem, --allow, /target, --state-dir, /state]
          ports:
            - name: control
              containerPort: 7440
          readinessProbe:
            tcpSocket:
              port: control
          # No limits: a throttled agent would measure its limit.
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: key, mountPath: /keys, readOnly: true}
            - {name: target, mountPath: /target}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # A replay keeps its trace here.
        - {name: tmp, emptyDir: {}}
        - name: key
          secret:
            secretName: lockstep-agent-key
            # The file is root's, and only this pod sees it.
            defaultMode: 0444
        - name: target
          persistentVolumeClaim:
            claimName: lockstep-target
        - name: state
          emptyDir: {}
