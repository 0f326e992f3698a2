# The service, for the agents of agents.yaml. It needs the Secrets lockstep-controller-key and
# lockstep-server-key. The sign-in link is in the pod's log.
apiVersion: v1
kind: Service
metadata:
  name: lockstep-server
spec:
  selector:
    app: lockstep-server
  ports:
    - {name: grpc, port: 7450}
    - {name: https, port: 7451}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lockstep-server
spec:
  # One service owns a state directory.
  replicas: 1
  serviceName: lockstep-server
  selector:
    matchLabels:
      app: lockstep-server
  template:
    metadata:
      labels:
        app: lockstep-server
    spec:
      automountServiceAccountToken: false
      # Its runs have a minute to clear up.
      terminationGracePeriodSeconds: 80
      securityContext:
        runAsNonRoot: true
        runAsUser: 7440
        runAsGroup: 7440
        fsGroup: 7440
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: lockstep:0.3.0
          command:
            - lockstep
            - serve
            - --listen=0.0.0.0:7450
            - --http=0.0.0.0:7451
            - --names=lockstep-server
            - --state=/state/lockstep
            - --hosts=dns:lockstep-agents:7440
            - --key=/keys/server.pem
            - --agent-key=/keys/controller.pem
          ports:
            - {name: grpc, containerPort: 7450}
            - {name: https, containerPort: 7451}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: home, mountPath: /tmp}
      volumes:
        - name: keys
          projected:
            defaultMode: 0440
            sources:
              - secret: {name: lockstep-server-key}
              - secret: {name: lockstep-controller-key}
        - name: home
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
