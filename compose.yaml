# Kafka, cotrail and a simulated city:
#   export COTRAIL_TOKEN=$(openssl rand -hex 32)
#   docker compose up --build
# The same with three instances, on ports 8081 to 8083:
#   docker compose --profile cluster up --build cluster-watches feed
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

x-instance: &instance
  <<: *cotrail
  profiles: [cluster]
  environment:
    <<: *token
    COTRAIL_BROKERS: kafka:19092
    COTRAIL_CLUSTER: "true"
    COTRAIL_SHARDS: 6
    COTRAIL_PREFIX: cotrail-cluster
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    kafka:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.4.0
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
      KAFKA_NUM_PARTITIONS: 6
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
    depends_on:
      cotrail:
        condition: service_healthy

  feed:
    <<: [*cotrail, *once]
    command: generate city --objects 500 --days 7 --seed 1 --brokers kafka:19092 --topic locations
    depends_on:
      kafka:
        condition: service_healthy

  instance-1:
    <<: *instance
    hostname: instance-1
    ports:
      - 127.0.0.1:8081:8080
    volumes:
      - instance-1:/data

  instance-2:
    <<: *instance
    hostname: instance-2
    ports:
      - 127.0.0.1:8082:8080
    volumes:
      - instance-2:/data

  instance-3:
    <<: *instance
    hostname: instance-3
    ports:
      - 127.0.0.1:8083:8080
    volumes:
      - instance-3:/data

  cluster-watches:
    <<: [*cotrail, *once]
    profiles: [cluster]
    command: watch 100000000009 100000000042 100000000100 --url http://instance-1:8080
    environment: *token
    depends_on:
      instance-1:
        condition: service_healthy
      instance-2:
        condition: service_healthy
      instance-3:
        condition: service_healthy

volumes:
  kafka:
  cotrail:
  instance-1:
  instance-2:
  instance-3:
