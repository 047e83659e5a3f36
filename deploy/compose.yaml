# Two replicas on one PostgreSQL. docs/deploy.md says what to put beside this file.
name: splitplan

x-replica: &replica
  build: ..
  restart: unless-stopped
  # Longer than --drain-timeout, so that a replica can hand back its jobs.
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    SPLITPLAN_DATABASE_URL: postgres://splitplan:${POSTGRES_PASSWORD:?set it in .env}@postgres/splitplan
    SPLITPLAN_CONFIG: /etc/splitplan/config.toml
    SPLITPLAN_TLS_CERT: /etc/splitplan/cert.pem
    SPLITPLAN_TLS_KEY: /etc/splitplan/key.pem
    SPLITPLAN_ALLOW: ${SPLITPLAN_ALLOW:-}
  volumes:
    # The folder and not its files, so that SIGHUP also sees a file that was replaced.
    - ./etc:/etc/splitplan:ro

services:
  replica-1:
    <<: *replica
    ports: ["8441:8080"]
  replica-2:
    <<: *replica
    ports: ["8442:8080"]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: splitplan
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "splitplan"]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data

volumes:
  database:
