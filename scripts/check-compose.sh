#!/usr/bin/env bash
# Brings docker-compose.yml up, checks that it gives five healthy, independent
# masters on 127.0.0.1, and takes it down. A project name and ports of its own
# keep it clear of a group that is already up. Needs redis-cli.
set -euo pipefail
cd "$(dirname "$0")/.."

export COMPOSE_PROJECT_NAME=redfence-check-$$
export REDFENCE_PORT_{1..5}=0

compose() {
	if docker compose version >/dev/null 2>&1; then
		docker compose "$@"
	else
		docker-compose "$@"
	fi
}

# expect WHAT WANT GOT
expect() {
	[[ $3 == "$2" ]] || {
		echo "compose check: $1 is '$3', want '$2'" >&2
		exit 1
	}
}

health() { docker inspect --format '{{.State.Health.Status}}' "$1"; }

trap 'compose down --volumes --timeout 2' EXIT
compose up -d
mapfile -t containers < <(compose ps -q)
expect "the number of masters" 5 "${#containers[@]}"

deadline=$((SECONDS + 60))
for container in "${containers[@]}"; do
	while [[ $(health "$container") == starting ]] && ((SECONDS < deadline)); do sleep 0.2; done
	expect "the health of $container" healthy "$(health "$container")"

	addr=$(docker port "$container" 6379/tcp)
	expect "the published host" 127.0.0.1 "${addr%:*}"
	cli=(redis-cli -h 127.0.0.1 -p "${addr##*:}")
	expect "the role of $addr" master "$("${cli[@]}" role | sed -n 1p)"
	expect "the eviction policy of $addr" noeviction "$("${cli[@]}" config get maxmemory-policy | sed -n 2p)"
	expect "SET NX on $addr of a key that the others hold" OK "$("${cli[@]}" set independent 1 nx)"
done
echo "compose check: five healthy, independent masters on 127.0.0.1"
