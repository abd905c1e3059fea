# fleetvet as a CronJob in the fleet's own namespace. Build the image from the Containerfile and put it where the
# cluster can pull it, replace the registry below with your own, and run:
#
#   kubectl apply -n NAMESPACE -f kubernetes.yaml
#   kubectl create job -n NAMESPACE --from=cronjob/fleetvet first-run
#
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleetvet}
---
# The least that a run inside the cluster needs. It can read no Secret, and change nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fleetvet}
rules:
  - {apiGroups: [""], resources: [pods, services], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  # For the last lines of a failing pod, log effects and `environment` claims.
  - {apiGroups: [""], resources: [pods, pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fleetvet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetvet}
subjects: [{kind: ServiceAccount, name: fleetvet}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: fleetvet}
data:
  # `fleetvet audit --kubernetes` writes one. Remove its `context`, since a pod has none.
  fleet.yaml: |
    version: 1
    agents:
      - id: planner
        workload: deployment/planner
        headers: {Authorization: "Bearer ${PLANNER_TOKEN}"}
---
apiVersion: v1
kind: Secret
metadata: {name: fleetvet}
stringData:
  PLANNER_TOKEN: replace-me
  FLEETVET_NOTIFY: "" # Apprise URLs. If there are any, they are told when the root causes change.
---
# The saved runs, for `fleetvet history` and for what was last notified.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: fleetvet}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: fleetvet}
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # a red run is not tried again, which would hide flapping and spend more turns
      activeDeadlineSeconds: 900
      template:
        spec:
          serviceAccountName: fleetvet
          restartPolicy: Never
          securityContext: # with that of the container, what a `restricted` namespace demands
            runAsNonRoot: true
            runAsUser: 65534
            runAsGroup: 65534
            fsGroup: 65534
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: fleetvet
              image: localhost/fleetvet:latest
              imagePullPolicy: IfNotPresent
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              workingDir: /state
              command:
                - sh
                - -c
                - |
                  mkdir -p runs
                  find runs -name '*.json' -mtime +90 -delete
                  fleetvet run --registry=/etc/fleetvet/fleet.yaml --recheck --junitxml=junit.xml --save=runs/
                  code=$?
                  test -z "$FLEETVET_NOTIFY" || fleetvet notify runs/ || code=1
                  exit $code
              env: [{name: HOME, value: /tmp}]
              envFrom: [{secretRef: {name: fleetvet}}]
              volumeMounts:
                - {name: registry, mountPath: /etc/fleetvet}
                - {name: state, mountPath: /state}
          volumes:
            - {name: registry, configMap: {name: fleetvet}}
            - {name: state, persistentVolumeClaim: {claimName: fleetvet}}
