# Every pod reads and writes here. If all paths are s3:// URLs, drop this and its mounts.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: annofdr-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
