# The base, with a GPU for Triton.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
configMapGenerator:
  - name: doorstep
    behavior: merge
    literals: [DOORSTEP_REQUIRE_GPU=true]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: doorstep-triton
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: triton
                resources:
                  limits: {nvidia.com/gpu: "1"}
