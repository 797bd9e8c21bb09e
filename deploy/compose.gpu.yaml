# Gives Triton a GPU. Add it after the first file:
#   docker compose -f deploy/compose.yaml -f deploy/compose.gpu.yaml up --build
services:
  triton:
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
  worker:
    environment:
      DOORSTEP_REQUIRE_GPU: "true"
