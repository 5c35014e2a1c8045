#!/usr/bin/env bash
# Runs a command in each module of go.work, and stops at the first failure.
set -euo pipefail
cd "$(dirname "$0")/.."

modules=$(go list -m -f '{{.Dir}}')
while read -r module <&3; do
	echo "--> $module: $*"
	(cd "$module" && "$@")
done 3<<<"$modules"
