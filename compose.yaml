# Kafka, cotrail and a simulated city:
#   export COTRAIL_TOKEN=$(openssl rand -hex 32)
#   docker compose up --build
name: cotrail

x-cotrail: &cotrail
  build:
    context: .
    dockerfile: docker/Dockerfile

x-token: &token
  COTRAIL_TOKEN: ${COTRAIL_TOKEN:?run "export COTRAIL_TOKEN=$$(openssl rand -hex 32)" first}

x-once: &once
  healthcheck:
    disable: true
  depends_on:
    cotrail:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.3.2
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, localhost:19092, --list]
      interval: 10s
      timeout: 20s
      start_period: 1m

  cotrail:
    <<: *cotrail
    ports:
      - 127.0.0.1:8080:8080
    environment:
      <<: *token
      COTRAIL_BROKERS: kafka:19092
    volumes:
      - cotrail:/data
    restart: unless-stopped
    stop_grace_period: 1m
    depends_on:
      kafka:
        condition: service_healthy

  watches:
    <<: [*cotrail, *once]
    command: watch 100000000009 100000000042 100000000100 --url http://cotrail:8080
    environment: *token

  feed:
    <<: [*cotrail, *once]
    command: generate city --objects 500 --days 7 --seed 1 --brokers kafka:19092 --topic locations

volumes:
  kafka:
  cotrail:
