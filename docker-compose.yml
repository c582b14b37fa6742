# Demur on a server. See docs/how-to/installation.md.
name: demur

x-demur: &demur
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - home:/var/lib/demur
  env_file:
    - path: demur.env
      required: false
  environment:
    # The password stands apart from the addresses, so that it may hold any character.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, for example in .env}
    DEMUR_DATABASE_URL: postgresql://demur@postgres:5432/demur
    DEMUR_PUBLIC_URL: ${DEMUR_PUBLIC_URL:-}
    MLFLOW_TRACKING_URI: http://mlflow:5000
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: demur
      POSTGRES_PASSWORD: *password
    configs:
      - source: mlflow-database
        target: /docker-entrypoint-initdb.d/mlflow.sql
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, demur]
      interval: 5s
      retries: 24

  migrate:
    <<: *demur
    command: [demur, db, upgrade]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *demur
    command: [demur, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz').raise_for_status()"]
      interval: 15s
      start_period: 60s

  worker:
    <<: *demur
    command: [demur, worker]
    stop_grace_period: 30s
    deploy:
      replicas: ${DEMUR_WORKERS:-2}
    healthcheck:
      test: [CMD, demur, worker, --check]
      interval: 60s
      start_period: 60s

  mlflow:
    <<: *demur
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --backend-store-uri=postgresql+psycopg://demur@postgres:5432/demur_mlflow
      - --artifacts-destination=/var/lib/demur/mlflow
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    env_file: []
    environment:
      PGPASSWORD: *password
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    # MLflow has no sign-in, and shows every team's models: keep it on loopback.
    ports:
      - 127.0.0.1:5000:5000
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health').raise_for_status()"]
      interval: 15s
      start_period: 90s

configs:
  mlflow-database:
    content: CREATE DATABASE demur_mlflow;

volumes:
  database:
  home:
