#!/usr/bin/env bash
# Installs what the tests need on Debian or Ubuntu, as root or with sudo, and
# skips what is there.
set -euo pipefail

packages=(less redis-server redis-sentinel libfaketime postgresql mariadb-server)

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

missing=()
for package in "${packages[@]}"; do
	[[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
command -v gcc >/dev/null || missing+=(gcc libc6-dev) # for the race detector
command -v docker >/dev/null || missing+=(docker.io)
docker compose version >/dev/null 2>&1 || command -v docker-compose >/dev/null || missing+=(docker-compose)
command -v promtool >/dev/null || missing+=(promtool)

if ((${#missing[@]} > 0)); then
	as_root apt-get update -qq
	# Debian 12 has promtool only inside the prometheus package.
	[[ $(apt-cache show promtool 2>/dev/null) ]] || missing=("${missing[@]/#promtool/prometheus}")
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
fi
