#!/usr/bin/env bash
# Checks that programs written for the released commits keep working: the API of the latest, which
# includes those of the earlier ones, is still there, and their examples run on this code. Needs the git history.
set -euo pipefail
cd "$(dirname "$0")/.."

first=b2d3c05 latest=e60ced7
apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

export GOWORK=off
root=$PWD module=$(go list -m) work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT
for release in $first $latest; do
	mkdir "$work/$release"
	git archive "$release" | tar -x -C "$work/$release"
done

# The examples become one user's module, with the versions that the first and the latest release had.
# An example that is the same in both is built and run once.
mkdir "$work/user"
mv "$work/$latest"/{examples,deploy} "$work/$first/docs" "$work/user" # two tests read the alerts
examples=$work/user/examples
diff -r "$work/$first/examples/internal" "$examples/internal" # which they share
for example in "$work/$first"/examples/*/; do
	name=$(basename "$example")
	diff -r "$example" "$examples/$name" >/dev/null 2>&1 || mv "$example" "$examples/$name-$first"
done
# The series of losses that had no reason, and was always zero, is gone on purpose.
sed -i.old 's/`redlock_losses_total 0`/`redlock_losses_total{redlock_reason="gone"} 0`/' "$examples"/prometheus*/main_test.go
go -C "$examples" mod edit -replace "$module=$root"

# The released API is read against today's dependencies, which are compiled already.
cp go.mod go.sum "$work/$latest"
cp fencinggrpc/go.{mod,sum} "$work/$latest/fencinggrpc"
rm -rf "$work/$latest"/{cmd,internal/verify} # no API

run_apidiff() { "$work/apidiff" -m "$@" 2> >(grep -v '^Ignoring internal package' >&2); }

# The type that options work on is private, and its method serves only the module's own packages.
private='^- \.\/redlock\.(\*settings)\.Hooks: removed$'

# Compares the module in a directory with its released self.
check_api() {
	local dir=$1 path=$module${1#.} broken
	(cd "$dir" && run_apidiff -w "$work/current.api" "$path")
	(cd "$work/$latest/$dir" && run_apidiff -w "$work/released.api" "$path")
	broken=$(run_apidiff -incompatible "$work/released.api" "$work/current.api" | sed "/$private/d")
	if [[ -n $broken ]]; then
		printf 'The API of %s is incompatible with %s:\n%s\n' "$path" "$latest" "$broken" >&2
		return 1
	fi
}

# Each test runs its program. They mostly wait, which leaves the CPU to apidiff.
go -C "$examples" test -mod=mod -vet=off -ldflags=-s ./... &
running=$!
GOBIN=$work go install -race=false "$apidiff"
check_api .
check_api ./fencinggrpc
wait $running
echo "compatible with the releases from $first to $latest"
