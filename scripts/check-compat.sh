#!/usr/bin/env bash
# Checks that programs written for the released commits keep working: their APIs
# are all still there, and their examples run on this code. Needs the git history.
set -euo pipefail
cd "$(dirname "$0")/.."

first=b2d3c05 second=900975e latest=e60ced7
apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

export GOWORK=off
root=$PWD module=$(go list -m) work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT
for release in $first $second $latest; do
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

# The released APIs are read against today's dependencies, which are compiled
# already. They lack one function that an internal package called.
for release in $first $second $latest; do
	cp go.mod go.sum "$work/$release"
	rm -rf "$work/$release"/{benchmarks,cmd,examples,internal/{compat,guardtest,mutants,simulation,testdb,verify}} # no API
done
for release in $second $latest; do
	cp fencinggrpc/go.{mod,sum} "$work/$release/fencinggrpc"
done
sed -i.old 's/log.NewNoopLogger()/nil/' "$work/$first/internal/testbed/container/container.go"

run_apidiff() { "$work/apidiff" -m "$@" 2> >(grep -v '^Ignoring internal package' >&2); }

# The type that options work on is private, and its method serves only the module's own packages.
private='^- \.\/redlock\.(\*settings)\.'

# Compares the module in a directory with that of each release named after it.
check_api() {
	local dir=$1 path=$module${1#.} release broken status=0
	shift
	(cd "$dir" && run_apidiff -w "$work/current.api" "$path")
	for release; do
		(cd "$work/$release/$dir" && run_apidiff -w "$work/released.api" "$path")
		broken=$(run_apidiff -incompatible "$work/released.api" "$work/current.api" | sed "/$private/d")
		if [[ -n $broken ]]; then
			printf 'The API of %s is incompatible with %s:\n%s\n' "$path" "$release" "$broken" >&2
			status=1
		fi
	done
	return $status
}

# Each test runs its program. They mostly wait, which leaves the CPU to apidiff.
go -C "$examples" test -mod=mod -vet=off -ldflags=-s ./... &
running=$!
GOBIN=$work go install -race=false "$apidiff"
check_api . $first $second $latest
check_api ./fencinggrpc $second $latest
wait $running
echo "compatible with $first, $second and $latest"
