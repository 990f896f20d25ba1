# The nightly job on Kubernetes, with local Dask workers in one pod. First:
#   docker build -f infra/Dockerfile -t REGISTRY/imgattr:0.1.0 . && docker push REGISTRY/imgattr:0.1.0
#   put that name in `image` below, since no image is published
#   kubectl create secret generic imgattr-s3 --from-env-file=FILE    (the AWS_* variables)
#   kubectl create configmap imgattr-job --from-file=jobs/nightly.toml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: imgattr-nightly
spec:
  schedule: "17 2 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      # A retry takes up the work that the last try finished.
      backoffLimit: 3
      activeDeadlineSeconds: 79200
      podFailurePolicy:
        rules:
          # Exit code 2 is a wrong call or input, which no retry mends.
          - action: FailJob
            onExitCodes: {operator: In, values: [2]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: imgattr
              image: registry.example.com/imgattr:0.1.0
              command: [imgattr, run, /job/nightly.toml, --json]
              envFrom:
                - secretRef: {name: imgattr-s3}
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: job, mountPath: /job, readOnly: true}
                - {name: cache, mountPath: /home/imgattr}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: job
              configMap: {name: imgattr-job}
            - name: cache
              persistentVolumeClaim: {claimName: imgattr-cache}
            # The plan takes 1 GB here for each million objects.
            - name: scratch
              emptyDir: {}
---
# Keeps the downloaded models and compiled kernels from night to night.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: imgattr-cache
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
