resources:
  - network-policy.yaml
  - volume.yaml
