# Five independent masters. deploy/README.md says how to apply this.
apiVersion: v1
kind: Service
metadata:
  name: redfence
spec:
  # Each master has a name of its own. One address for all would mix their votes.
  clusterIP: None
  # A master becomes ready by being repaired, so it must be reachable before.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: redfence
  ports:
    - name: redis
      port: 6379
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: redfence
spec:
  # Five can spare two: one for a drain, and one for a failure meanwhile.
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: redfence
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redfence
spec:
  serviceName: redfence
  # Never autoscale: this number and REDFENCE_MASTERS are the group.
  replicas: 5
  # No pod becomes ready without a majority, so OrderedReady would wait for ever on the
  # first one: at the first start, and again whenever a majority has been lost.
  podManagementPolicy: Parallel
  # Under Parallel, a RollingUpdate deletes the last pod even while two others are
  # down, whatever the budget says. deploy/update.sh replaces the pods instead.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      app.kubernetes.io/name: redfence
  template:
    metadata:
      labels:
        app.kubernetes.io/name: redfence
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: redfence
      # Over three zones, no zone has a majority.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: redfence
      containers:
        - name: redis
          image: redfence-master # the target "master" of deploy/Dockerfile
          command: [redis-server]
          args:
            # Keeps locks, counters and job slots if a majority restarts together.
            - --appendonly
            - "yes"
            - --save
            - ""
            - --dir
            - /data
            # A master that may evict any key does not vote. The limit leaves room for a rewrite's fork.
            - --maxmemory-policy
            - noeviction
            - --maxmemory
            - 256mb
            - --requirepass
            - $(REDFENCE_PASSWORD)
          env:
            - name: REDFENCE_MASTERS
              value: redfence-0.redfence,redfence-1.redfence,redfence-2.redfence,redfence-3.redfence,redfence-4.redfence
            # The probe vouches for this prefix only, so it must be the clients'.
            - name: REDFENCE_PREFIX
              value: "lock:"
            - name: REDFENCE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: redfence
                  key: password
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: OWN_ADDRESS
              value: $(POD_NAME).redfence
          ports:
            - name: redis
              containerPort: 6379
          # A restarted master answers PING some seconds before it may vote.
          readinessProbe:
            exec:
              command: [sh, -c, 'exec /usr/local/bin/redfence status --ready "$OWN_ADDRESS"']
            periodSeconds: 5
            timeoutSeconds: 30
            failureThreshold: 2
          # Not the same probe: a restart would only undo a repair.
          livenessProbe:
            tcpSocket:
              port: redis
            periodSeconds: 10
            failureThreshold: 6
          resources:
            requests:
              cpu: 250m
              memory: 640Mi
            limits:
              memory: 640Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 2Gi
