# docker compose up         Orderwatch with PostgreSQL and Redis, on http://127.0.0.1:8000
# docker compose up demo    a simulated shop on throwaway data, on http://127.0.0.1:8001
name: orderwatch

x-orderwatch: &orderwatch
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  app:
    <<: *orderwatch
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    env_file:
      - path: .env # provider accounts and other settings
        required: false
    environment:
      ORDERWATCH_DATABASE_URL: postgresql://orderwatch@postgres/orderwatch
      ORDERWATCH_REDIS_URL: redis://redis:6379/0
      PGPASSFILE: /secrets/pgpass
    volumes: ["data:/data", "secrets:/secrets:ro"]
    networks: [default, storage]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: orderwatch
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes: ["postgres:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    networks: [storage]
    healthcheck:
      # Over TCP: while it sets itself up, the image runs a server that listens only on a Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, orderwatch]
      interval: 2s
      retries: 30
    depends_on:
      password: { condition: service_completed_successfully }

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # It holds nothing that the database cannot give back, so it saves nothing.
    command: [redis-server, --save, "", --notify-keyspace-events, Ex, --maxmemory-policy, noeviction]
    networks: [storage]

  # Draws the database's password on the first start. 10001 is the app's user.
  password:
    image: postgres:17-alpine
    network_mode: none
    volumes: ["secrets:/secrets"]
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        cd /secrets
        [ -s password ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > password
        echo "*:*:*:orderwatch:$$(cat password)" > pgpass
        chown 10001 pgpass

  demo:
    <<: *orderwatch
    profiles: [demo]
    command: [orderwatch, demo, --host, 0.0.0.0]
    ports: ["127.0.0.1:8001:8000"]

networks:
  storage:
    internal: true

volumes:
  data:
  postgres:
  secrets:
