# Five independent Redis masters on 127.0.0.1:7001-7005, for development.
#
#   docker compose up -d
#   export REDFENCE_MASTERS=127.0.0.1:7001,127.0.0.1:7002,127.0.0.1:7003,127.0.0.1:7004,127.0.0.1:7005
#
# REDFENCE_REDIS_IMAGE picks another image, and REDFENCE_PORT_1 to _5 other ports.

x-master: &master
  image: ${REDFENCE_REDIS_IMAGE:-redis:8}
  # A master that may evict any key does not vote. Protected mode would refuse Docker's forwarding.
  command: [redis-server, --maxmemory-policy, noeviction, --save, "", --appendonly, "no", --protected-mode, "no"]
  healthcheck:
    test: [CMD-SHELL, 'test "$$(redis-cli ping)" = PONG']
    interval: 2s
    timeout: 2s
    retries: 10

services:
  master1:
    <<: *master
    ports: ["127.0.0.1:${REDFENCE_PORT_1:-7001}:6379"]
  master2:
    <<: *master
    ports: ["127.0.0.1:${REDFENCE_PORT_2:-7002}:6379"]
  master3:
    <<: *master
    ports: ["127.0.0.1:${REDFENCE_PORT_3:-7003}:6379"]
  master4:
    <<: *master
    ports: ["127.0.0.1:${REDFENCE_PORT_4:-7004}:6379"]
  master5:
    <<: *master
    ports: ["127.0.0.1:${REDFENCE_PORT_5:-7005}:6379"]
