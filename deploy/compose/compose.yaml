# A fleet on one machine, behind one port. docs/deploy.md describes it.
name: browserpool

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  haproxy:
    <<: *confined
    image: docker.io/library/haproxy:3.2-alpine
    ports: ["${PUBLISH:-127.0.0.1:9222}:9222"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    mem_limit: 512m
    ulimits:
      nofile: 16384
    # HAProxy stops first, and waits this long for its clients to finish.
    stop_grace_period: 60s
    depends_on: [node]

  node:
    <<: *confined
    build:
      context: ../..
      args:
        EXTRA_PACKAGES: ${EXTRA_PACKAGES:-}
    environment:
      BROWSERPOOL_TOKEN: ${BROWSERPOOL_TOKEN:?set it in deploy/compose/.env, to the output of openssl rand -hex 24}
      BROWSERPOOL_REDIS: redis://:${REDIS_PASSWORD}@redis:6379
      BROWSERPOOL_CAPACITY: ${BROWSERPOOL_CAPACITY:-10}
      BROWSERPOOL_MAX_BROWSER_MEMORY: ${BROWSERPOOL_MAX_BROWSER_MEMORY:-3GiB}
      BROWSERPOOL_DRAIN_TIMEOUT: 60s
      # The ranges from which Docker gives HAProxy its address.
      BROWSERPOOL_TRUSTED_PROXY: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
      BROWSERPOOL_EGRESS: ${BROWSERPOOL_EGRESS:-}
      BROWSERPOOL_EXTERNAL_URL: ${BROWSERPOOL_EXTERNAL_URL:-}
      BROWSERPOOL_NO_SANDBOX: ${BROWSERPOOL_NO_SANDBOX:-}
    security_opt: ["no-new-privileges:true", "seccomp=./seccomp.json"]
    # The nodes share it, since Compose cannot give each replica a volume that outlasts it.
    volumes: ["data:/var/lib/browserpool"]
    tmpfs: [/tmp]
    mem_limit: ${NODE_MEMORY:-4g}
    stop_grace_period: 75s # the drain and 15 s
    deploy:
      replicas: ${NUM_REPLICAS:-2}
    depends_on:
      redis:
        condition: service_healthy

  redis:
    <<: *confined
    image: docker.io/library/redis:7-alpine
    user: redis
    # Pages share a network with Redis, so it has a password.
    command: [sh, -c, 'exec redis-server --appendonly yes --maxmemory 512mb --maxmemory-policy noeviction --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in deploy/compose/.env, to the output of openssl rand -hex 24}
    volumes: ["redis:/data"]
    mem_limit: 1g # twice maxmemory, for the copy made while its log is rewritten
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 15

volumes:
  data:
  redis:
