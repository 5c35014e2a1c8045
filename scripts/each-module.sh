#!/usr/bin/env bash
# Runs a command in the root module and in every nested one, and stops at the
# first failure.
set -euo pipefail
cd "$(dirname "$0")/.."

modules=$(find . -name go.mod -not -path '*/testdata/*' -not -path '*/.*/*' -exec dirname {} \; | sort)
for module in $modules; do
	echo "--> $module: $*"
	(cd "$module" && "$@")
done
