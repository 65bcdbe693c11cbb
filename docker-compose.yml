# cp .env.example .env, fill it in, then: docker compose up --build --wait
name: nextpick

x-nextpick: &nextpick
  build:
    context: .
    args:
      TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}
      EXTRAS: &extras ${EXTRAS-embed,detectors}
  env_file:
    - path: .env
      required: false
  environment:
    NEXTPICK_DATABASE_URL: postgresql://nextpick@postgres:5432/nextpick
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    NEXTPICK_REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
    NEXTPICK_ADMIN_KEY: ${NEXTPICK_ADMIN_KEY:?Set it in .env}
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 40s

x-checks: &checks
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 60s

x-worker: &worker
  <<: *nextpick
  # Downloaded embedders, which all workers share and which outlast their containers.
  volumes: ["models:/data/.cache/huggingface"]
  healthcheck:
    <<: *checks
    # A worker touches this file every few seconds.
    test: [CMD-SHELL, 'find "$$NEXTPICK_DATA_DIR/worker-alive" -newermt "30 seconds ago" | grep -q .']

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: nextpick
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    command: [postgres, -c, max_connections=200, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    shm_size: 256mb
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      # Over TCP, because the image's first, temporary server answers on the socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, nextpick]
    restart: unless-stopped

  redis:
    image: redis:7
    # It holds nothing that has to last, so it saves nothing.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?Set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env}
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
    restart: unless-stopped

  migrate:
    <<: *nextpick
    command: [nextpick, migrate]
    depends_on:
      postgres:
        condition: service_healthy
    restart: "no"

  api:
    <<: *nextpick
    command: [nextpick, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]

  worker:
    <<: *worker
    command: [nextpick, worker, --device, cpu]

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args:
        TORCH_INDEX_URL: ${TORCH_GPU_INDEX_URL:-}
        EXTRAS: *extras
    command: [nextpick, worker, --device, "cuda:0"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

volumes:
  models:
  postgres:
