# Workers and Triton, beside a Kafka that you run. Needs KEDA, and a volume claim named
# doorstep-bundles that holds the bundles, with their Triton models copied into models/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, triton.yaml, scaling.yaml]

images:
  - {name: doorstep, newName: doorstep, newTag: 0.1.0}

# A change here renames the ConfigMap, which rolls the workers one at a time.
configMapGenerator:
  - name: doorstep
    literals:
      # With its namespace, because KEDA reads the lag from another one.
      - DOORSTEP_BROKER=kafka.kafka.svc:9092
      - DOORSTEP_BUNDLE=/bundles/first
      - DOORSTEP_TRITON=doorstep-triton:8001
