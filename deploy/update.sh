#!/usr/bin/env bash
# Replaces the masters' pods one by one, and deletes none unless all of them
# vote. Run it after applying a changed masters.yaml. Arguments go to kubectl:
#
#   deploy/update.sh [--namespace NAME] [--context NAME]
#
# PATIENCE is how many seconds each step may wait for the masters.
set -euo pipefail

flags=("$@")
patience=${PATIENCE:-300}

kube() { kubectl ${flags[@]+"${flags[@]}"} "$@"; }

give_up() {
	echo "update.sh: $*" >&2
	exit 1
}

# Readiness covers every prefix that the probe does, but a pod that has died
# stays ready for a while. So the masters are asked too, last, from the pod given.
whole() {
	kube wait --for=condition=Ready --timeout=10s "${masters[@]}" &&
		kube exec "$1" --container redis -- /usr/local/bin/redfence status --wait --timeout "${patience}s"
}

# A pod that was just deleted cannot be waited for until it exists again, hence the loop.
await_whole() {
	local deadline=$((SECONDS + patience)) seen
	echo "Waiting until every master votes."
	until seen=$(whole "$1" 2>&1); do
		((SECONDS < deadline)) || give_up "stopped, since not every master votes:
$seen
Bring the missing ones back, and run this again. If a faulty template keeps one
down, apply a sound one and delete that pod with kubectl."
		sleep 1
	done
}

[[ $patience =~ ^[1-9][0-9]*$ ]] || give_up "PATIENCE must be a number of seconds, such as 300"
replicas=$(kube get statefulset redfence --output 'jsonpath={.spec.replicas}')
[[ $replicas =~ ^[1-9][0-9]*$ ]] || give_up "the StatefulSet redfence has no pods to replace"

masters=()
for ((ordinal = replicas - 1; ordinal >= 0; ordinal--)); do masters+=("pod/redfence-$ordinal"); done

for master in "${masters[@]}"; do
	await_whole "$master"
	kube delete "$master"
done
await_whole "$master"
echo "Every master was replaced, and votes."
