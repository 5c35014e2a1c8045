#!/usr/bin/env bash
# Plays the StatefulSet's first start, its updates and the loss of a majority
# with Docker containers. Kubernetes is not run: update.sh talks to a stand-in for
# kubectl. Redis's arguments, the probe and the update strategy are read from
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
lease=6 # seconds
work=$(mktemp -d)
clients=()
updater=

address() { echo "127.0.0.1:$((first_port + $1))"; }

REDFENCE_MASTERS=$(for pod in "${pods[@]}"; do address "$pod"; done)
export REDFENCE_MASTERS REDFENCE_PREFIX=lock: REDFENCE_USERNAME='' REDFENCE_PASSWORD=$SRANDOM$SRANDOM
probe=${PROBE:-$(sed -n "s/^ *command: \[sh, -c, '\(.*\)'\]$/\1/p" $manifest)}
strategy=$(sed -n '/^ *updateStrategy:/,/type:/s/^ *type: //p' $manifest)
mapfile -t redis_args < <(sed -n '/^ *args:/,/^ *env:/s/^ *- //p' $manifest | tr -d '"' | sed "s/\$(REDFENCE_PASSWORD)/$REDFENCE_PASSWORD/")

say() { echo "[${SECONDS}s] $*"; }

fail() {
	for pod in "${pods[@]}"; do docker logs --tail 2 "$name-$pod" >&2 || true; done
	say "FAILED: $*" >&2
	exit 1
}

clean_up() {
	touch "$work/stop" "$work/done"
	kill "${clients[@]}" ${updater:+"$updater"} 2>/dev/null || true
	wait
	for pod in "${pods[@]}"; do
		docker rm --force "$name-$pod" &>/dev/null || true
		docker volume rm "$name-$pod" &>/dev/null || true
	done
	docker rmi "$name" "$name-redis" &>/dev/null || true
	rm -rf "$work"
}
trap clean_up EXIT

# await WHAT COMMAND... allows for the minute that a lost majority may have to wait.
await() {
	local deadline=$((SECONDS + 120))
	until "${@:2}" &>"$work/last"; do
		((SECONDS < deadline)) || fail "waited two minutes for $1: $(<"$work/last")"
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
	rm -f "$work/ready-$1"
	docker volume create "$name-$1" >/dev/null
	# What fsGroup does in a pod.
	docker run --rm --network none --volume "$name-$1:/data:nocopy" --entrypoint chown "$image" 999:999 /data
	docker run --detach --name "$name-$1" --network host --volume "$name-$1:/data:nocopy" \
		--user 999:999 --read-only --cap-drop ALL --memory 640m \
		--env REDFENCE_MASTERS --env REDFENCE_PREFIX --env REDFENCE_PASSWORD --env OWN_ADDRESS="$(address "$1")" \
		--entrypoint redis-server "$image" "${redis_args[@]}" --bind 127.0.0.1 --port $((first_port + $1)) >/dev/null
}

remove() {
	docker stop "$name-$1" >/dev/null
	docker rm "$name-$1" >/dev/null
}

# A check in the update's process cannot end the rehearsal, so it leaves a note.
fault() { echo "$*" >>"$work/faults"; }

# A master of a group that is yet to be founded is ready too, since the probe founds none.
votes() { [[ $(redfence status --json | grep -A2 -F "\"$(address "$1")\"") =~ '"state": "'(member|unused) ]]; }

# A pod stays ready until it is created again. That is the worst case of a lost
# node, whose pods Kubernetes goes on showing as ready for a while.
ready() {
	[[ ! -e $work/ready-$1 ]] || return 0
	timeout 30 docker exec "$name-$1" sh -c "$probe" || return
	votes "$1" || fault "pod $1 was ready before it could vote"
	touch "$work/ready-$1"
}

await_ready() {
	local pod
	for pod in "${pods[@]}"; do await "pod $pod" ready "$pod"; done
}

no_faults() { [[ ! -e $work/faults ]] || fail "$(<"$work/faults")"; }

first_start() {
	start 0
	! ready 0 &>/dev/null || fail "one master of five was ready alone"
	for pod in "${pods[@]:1}"; do start "$pod"; done
	await_ready
	no_faults
	redfence doctor >"$work/last" || fail "$(<"$work/last")"
	[[ $(redfence status --json) != *'"began"'* ]] || fail "the probe founded a group"
	redfence status --wait --timeout 1m >"$work/last" || fail "$(<"$work/last")"
	say "first start: five masters are ready with no client but the probe, which founds no group"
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

# Replaces a pod, as deleting it does. A lock with a long lease is released while
# the pod is down, so its volume keeps the holder. If repairs left such holders,
# three quick replacements would block that name.
replace() {
	local holder
	rm -f "$work/taken"
	echo "$1" >>"$work/deleted"
	# shellcheck disable=SC2016
	redfence run --ttl 10m --wait 5s "released-$volumes" -- sh -c \
		': >"$0/taken"; while [ -e "$0/taken" ] && [ ! -e "$0/done" ]; do sleep 0.1; done' "$work" &
	holder=$!
	until [[ -e $work/taken ]] || ! kill -0 $holder 2>/dev/null; do sleep 0.1; done
	[[ -e $work/taken ]] || fault "a released lock could not be taken again"
	remove "$1"
	redfence status >/dev/null || fault "deleting pod $1 took the majority away"
	rm -f "$work/taken"
	wait $holder || fault "a lock could not be released while pod $1 was down"
	[[ $volumes != losing ]] || docker volume rm "$name-$1" >/dev/null
	start "$1"
}

# Stands in for the four calls that update.sh makes.
kubectl() {
	local pod
	case $1 in
	get) echo ${#pods[@]} ;;
	wait) for pod in "${@:4}"; do ready "${pod##*-}" || return; done ;;
	exec) docker exec "$name-${2##*-}" "${@:6}" ;;
	delete) replace "${2##*-}" ;;
	*) return 1 ;;
	esac
}

# begin_update STRATEGY keeping|losing|control
begin_update() {
	volumes=$2
	: >"$work/deleted"
	case $1 in
	OnDelete)
		# Sourced, so that it finds the stand-in and never a real cluster.
		# shellcheck disable=SC1091
		(set -- && source deploy/update.sh) >"$work/update" 2>&1 &
		;;
	RollingUpdate)
		# The controller's first step under Parallel, which looks at no lower pod.
		replace 4 >"$work/update" 2>&1 &
		;;
	*) fail "unknown update strategy: $1" ;;
	esac
	updater=$!
}

await_update() {
	local status=0
	wait "$updater" || status=$?
	updater=
	return $status
}

finish_update() {
	local before status=0
	await_update || fail "the update failed: $(<"$work/update")"
	no_faults
	[[ $(xargs <"$work/deleted") == "4 3 2 1 0" ]] || fail "the update replaced these pods: $(xargs <"$work/deleted")"
	before=$(grants)
	await "a grant" more_grants_than "$before"
	redfence run --wait 0 long -- true 2>/dev/null || status=$?
	((status == 75)) || fail "a rival for the held lock exited with $status"
	[[ -z $(redfence run --once-per 36500d job -- echo again) ]] || fail "a job's slot was forgotten"
	say "update, $volumes the volumes: five pods replaced, $(grants) grants so far"
}

# update_without_two STRATEGY keeping|control lets an update run until it gives up.
update_without_two() {
	remove 0
	remove 1
	PATIENCE=$lease begin_update "$@"
	! await_update || fault "the update went on without pods 0 and 1"
}

update_while_two_are_down() {
	local before
	update_without_two "$strategy" keeping
	no_faults
	[[ ! -s $work/deleted ]] || fail "the update deleted a pod while two were down"
	grep --quiet "^$(address 0) .*refused" "$work/update" || fail "the update stopped for another reason: $(<"$work/update")"
	before=$(grants)
	await "a grant" more_grants_than "$before"
	say "update with pods 0 and 1 down: it deleted nothing and gave up, and grants went on"

	# One that is still waiting when they return must go on.
	PATIENCE=60 begin_update "$strategy" keeping
	sleep 2
	start 0
	start 1
	finish_update
}

update_losing_volumes() {
	PATIENCE=60 begin_update "$strategy" losing
	finish_update
}

# The same case must fail under the strategy that the manifest avoids.
control() {
	update_without_two RollingUpdate control
	grep --quiet "took the majority away" "$work/faults" || fail "the control kept its majority, so the check shows nothing"
	say "control, as a RollingUpdate: $(head -n 1 "$work/faults")"
	rm "$work/faults"
}

# The control has left pods 0 and 1 down and pod 4 restarted. Parallel creates
# the missing pods without waiting for any to be ready.
come_back() {
	start 0
	start 1
	await_ready
	no_faults
	redfence run --wait 5s counter -- true || fail "no lock was granted after the majority returned"
	say "lost majority: five masters are ready again, with no client but the probe"
}

stop_load() {
	touch "$work/stop"
	for client in "${clients[@]}"; do wait "$client" || fail "a client exited with $?"; done
	clients=()
	(($(<"$work/count") == $(grants))) || fail "$(grants) grants made $(<"$work/count") increments"
	sort --check --unique --numeric-sort "$work/tokens" || fail "the tokens did not rise"
	say "load: no call failed, the held lock stayed held, and $(grants) tokens rose"
}

build
first_start
start_load
update_while_two_are_down
update_losing_volumes
stop_load
control
come_back
say passed
