# Kafka, Triton on the CPU, and two workers, on one host. From the repository's root:
#   DOORSTEP_BUNDLE=$PWD/bundle docker compose -f deploy/compose.yaml up --build
name: doorstep

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: PLAINTEXT
      KAFKA_LISTENERS: PLAINTEXT://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  triton:
    image: nvcr.io/nvidia/tritonserver:25.09-py3
    restart: unless-stopped
    command: [tritonserver, --model-repository=/models, --disable-auto-complete-config]
    shm_size: 1g
    volumes:
      - type: bind
        source: ${DOORSTEP_BUNDLE:?set DOORSTEP_BUNDLE to a bundle's absolute path}/triton
        target: /models
        read_only: true
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/v2/health/ready"]
      interval: 10s
      start_period: 120s

  worker:
    image: doorstep
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    # The worker must be able to read the bundle: set this to its owner's id if others can't.
    user: ${BUNDLE_OWNER:-10001}:0
    deploy: {replicas: 2}
    depends_on:
      kafka: {condition: service_healthy}
      triton: {condition: service_healthy}
    environment:
      DOORSTEP_BUNDLE: /bundle
      DOORSTEP_BROKER: kafka:19092
      DOORSTEP_TRITON: triton:8001
    volumes:
      - {type: bind, source: "${DOORSTEP_BUNDLE}", target: /bundle, read_only: true}
      # Each worker locks a subfolder of its own.
      - state:/var/lib/doorstep
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 60s

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./monitoring:/etc/prometheus:ro"]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/doorstep.json
    volumes:
      - ./monitoring/dashboard.json:/etc/grafana/doorstep.json:ro
      - ./monitoring/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/doorstep.yaml:ro

volumes:
  kafka:
  state:
