# Writgate, Postgres and Redis on one machine. See docs/install.md.
name: writgate

services:
  writgate:
    build: .
    image: writgate
    pull_policy: build
    environment:
      WRITGATE_DATABASE_URL: postgres://writgate:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres/writgate
      WRITGATE_MASTER_KEY: ${WRITGATE_MASTER_KEY:?make one with openssl rand -base64 32, and keep it}
      WRITGATE_REDIS_URL: redis://redis
      WRITGATE_METRICS_LISTEN: 0.0.0.0:9464
      # Passed on if they are set.
      WRITGATE_PUBLIC_URL:
      WRITGATE_SPARE_MASTER_KEY:
      WRITGATE_EGRESS_ALLOW:
      WRITGATE_SMTP_URL:
      WRITGATE_MAIL_FROM:
      WRITGATE_OPERATOR_KEY:
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:9464:9464
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    # Sends in flight have 60 s, and the last answers 2 s.
    stop_grace_period: 70s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  postgres:
    image: postgres:17
    # A Writgate process may use two connections for each core.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: writgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on the socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, writgate]
      interval: 5s
      start_period: 60s
    stop_grace_period: 60s
    restart: unless-stopped

  redis:
    image: redis:7-alpine
    # It holds only what may be lost.
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  postgres:
