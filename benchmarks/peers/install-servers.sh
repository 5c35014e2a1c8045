#!/usr/bin/env bash
# Installs the servers that the peers run on, on Debian or Ubuntu, as root or
# with sudo. The benchmark starts its own instances of them.
set -euo pipefail

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
	redis-server mariadb-server postgresql etcd-server libzookeeper-java default-jre-headless

echo "Installed. The benchmark does not use the redis-server, mariadb, postgresql and etcd services, if apt has started them."
