#!/usr/bin/env bash
# Plays the StatefulSet's first start and two rolling updates with Docker
# containers, under load. Redis's arguments and the probe are read from
# masters.yaml. Needs Linux, Go, and Redis installed or a master image:
#
#   deploy/rehearse.sh [IMAGE]
#
# PROBE replaces the readiness probe. The masters listen on 127.0.0.1, at five
# ports from FIRST_PORT.
set -euo pipefail
cd "$(dirname "$0")/.."

manifest=deploy/masters.yaml
name=redfence-rehearsal-$$
image=${1:-$name}
first_port=${FIRST_PORT:-7301}
pods=(0 1 2 3 4)
lease=6 # seconds; the manifest waits out the default lease of 30 in the same way
work=$(mktemp -d)
clients=()

address() { echo "127.0.0.1:$((first_port + $1))"; }

REDFENCE_MASTERS=$(for pod in "${pods[@]}"; do address "$pod"; done)
export REDFENCE_MASTERS REDFENCE_PREFIX=lock: REDFENCE_USERNAME='' REDFENCE_PASSWORD=$SRANDOM$SRANDOM
probe=${PROBE:-$(sed -n "s/^ *command: \[sh, -c, '\(.*\)'\]$/\1/p" $manifest)}
mapfile -t redis_args < <(sed -n '/^ *args:/,/^ *env:/s/^ *- //p' $manifest | tr -d '"' | sed "s/\$(REDFENCE_PASSWORD)/$REDFENCE_PASSWORD/")

say() { echo "[${SECONDS}s] $*"; }

fail() {
	for pod in "${pods[@]}"; do docker logs --tail 2 "$name-$pod" >&2 || true; done
	say "FAILED: $*" >&2
	exit 1
}

clean_up() {
	touch "$work/stop"
	kill "${clients[@]}" 2>/dev/null || true
	wait
	for pod in "${pods[@]}"; do
		docker rm --force "$name-$pod" &>/dev/null || true
		docker volume rm "$name-$pod" &>/dev/null || true
	done
	docker rmi "$name" "$name-redis" &>/dev/null || true
	rm -rf "$work"
}
trap clean_up EXIT

# await WHAT COMMAND...
await() {
	local deadline=$((SECONDS + 60))
	until "${@:2}" &>"$work/last"; do
		((SECONDS < deadline)) || fail "waited a minute for $1: $(<"$work/last")"
		sleep 0.3
	done
}

build() {
	mkdir "$work/image"
	CGO_ENABLED=0 go build -buildvcs=false -o "$work/image/redfence" ./cmd/redfence
	PATH=$work/image:$PATH
	[[ $image == "$name" ]] || return 0
	scripts/build-redis-image.sh "$name-redis" &>/dev/null
	docker build --quiet --tag "$image" --file - "$work/image" >/dev/null <<-END
		FROM $name-redis
		COPY redfence /usr/local/bin/redfence
	END
}

start() {
	docker volume create "$name-$1" >/dev/null
	# What fsGroup does in a pod.
	docker run --rm --network none --volume "$name-$1:/data:nocopy" --entrypoint chown "$image" 999:999 /data
	docker run --detach --name "$name-$1" --network host --volume "$name-$1:/data:nocopy" \
		--user 999:999 --read-only --cap-drop ALL --memory 640m \
		--env REDFENCE_MASTERS --env REDFENCE_PREFIX --env REDFENCE_PASSWORD --env OWN_ADDRESS="$(address "$1")" \
		--entrypoint redis-server "$image" "${redis_args[@]}" --bind 127.0.0.1 --port $((first_port + $1)) >/dev/null
}

ready() { timeout 30 docker exec "$name-$1" sh -c "$probe"; }

all_vote() { [[ $(redfence status --json) == *'"voters": 5'* ]]; }

first_start() {
	start 0
	! ready 0 &>/dev/null || fail "one master of five was ready alone"
	for pod in "${pods[@]:1}"; do start "$pod"; done
	for pod in "${pods[@]}"; do await "pod $pod" ready "$pod"; done
	redfence doctor >"$work/last" || fail "$(<"$work/last")"
	say "first start: five masters are ready, with no client but the probe"
}

# Two holders at once would lose an increment, or log their tokens out of order.
increment() {
	until [[ -e $work/stop ]]; do
		# shellcheck disable=SC2016
		redfence run --ttl ${lease}s --wait 5s counter -- sh -c \
			'n=$(cat "$0/count"); sleep 0.02; echo $((n + 1)) >"$0/count"; echo "$REDFENCE_TOKEN" >>"$0/tokens"' "$work" || return
	done
}

start_load() {
	echo 0 >"$work/count"
	for _ in 1 2 3; do
		increment &
		clients+=($!)
	done
	# shellcheck disable=SC2016
	redfence run --ttl ${lease}s long -- sh -c ': >"$0/held"; until [ -e "$0/stop" ]; do sleep 0.2; done' "$work" &
	clients+=($!)
	await "the long holder" test -e "$work/held"
	await "the first increment" test -s "$work/tokens"
	redfence run --once-per 36500d job -- true
}

grants() { wc -l <"$work/tokens"; }

more_grants_than() { (($(grants) > $1)); }

# roll keeping|losing replaces the pods from the last to the first, as the controller does.
roll() {
	local pod before status
	for pod in 4 3 2 1 0; do
		before=$(grants)
		docker stop "$name-$pod" >/dev/null
		docker rm "$name-$pod" >/dev/null
		[[ $1 == keeping ]] || docker volume rm "$name-$pod" >/dev/null
		start "$pod"
		await "pod $pod" ready "$pod"
		all_vote || fail "pod $pod was ready before it could vote"
		await "a grant" more_grants_than "$before"
		status=0
		redfence run --wait 0 long -- true 2>/dev/null || status=$?
		((status == 75)) || fail "a rival for the held lock exited with $status"
		sleep $lease # minReadySeconds
	done
	[[ -z $(redfence run --once-per 36500d job -- echo again) ]] || fail "a job's slot was forgotten"
	say "rolling update, $1 the volumes: $(grants) grants so far"
}

stop_load() {
	touch "$work/stop"
	for client in "${clients[@]}"; do wait "$client" || fail "a client exited with $?"; done
	clients=()
	(($(<"$work/count") == $(grants))) || fail "$(grants) grants made $(<"$work/count") increments"
	sort --check --unique --numeric-sort "$work/tokens" || fail "the tokens did not rise"
	say "passed: no call failed, the held lock stayed held, and $(grants) tokens rose"
}

build
first_start
start_load
roll keeping
roll losing
stop_load
