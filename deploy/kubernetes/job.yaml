# One run against the agents of agents.yaml. The result is the pod's log. It needs the Secret
# lockstep-controller-key.
apiVersion: batch/v1
kind: Job
metadata:
  name: lockstep-disk
spec:
  # A failed run is a result to read, not something to try until it passes.
  backoffLimit: 0
  template:
    metadata:
      annotations:
        karpenter.sh/do-not-disrupt: "true"
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7440
        runAsGroup: 7440
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: lockstep:0.3.0
          command:
            - lockstep
            - disk
            - /target
            - --hosts=dns:lockstep-agents:7440
            # Set this to the number of nodes that are to take part.
            - --min-hosts=2
            - --key=/keys/controller.pem
            - --json=-
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: key, mountPath: /keys, readOnly: true}
            - {name: home, mountPath: /tmp}
      volumes:
        - name: key
          secret:
            secretName: lockstep-controller-key
            defaultMode: 0444
        - name: home
          emptyDir: {}
