#!/usr/bin/env bash
# Checks that programs written for the released commit keep working: its API is
# all still there, and its examples run on this code. Needs the git history.
set -euo pipefail
cd "$(dirname "$0")/.."

released=b2d3c05
apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

export GOWORK=off
root=$PWD module=$(go list -m) work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/released"
git archive "$released" | tar -x -C "$work/released"

# The examples become a user's module, with the versions it had and one replace line.
mv "$work/released"/{examples,docs} "$work" # one test reads the manual
cp "$work/released"/go.{mod,sum} "$work/examples"
go -C "$work/examples" mod edit -module "$module/examples" -require "$module@v0.0.0" -replace "$module=$root"

# The released API is read against today's dependencies, which are compiled
# already. They lack one function that an internal package called.
cp go.mod go.sum "$work/released"
rm -r "$work/released"/{benchmarks,cmd,internal/simulation,internal/testdb} # no API
sed -i.old 's/log.NewNoopLogger()/nil/' "$work/released/internal/testbed/container/container.go"

GOBIN=$work go install -race=false "$apidiff"
(cd "$work/released" && "$work/apidiff" -m -w "$work/api" "$module")
broken=$("$work/apidiff" -m -incompatible "$work/api" "$module" 2> >(grep -v '^Ignoring internal package' >&2))
if [[ -n $broken ]]; then
	printf 'The API is incompatible with %s:\n%s\n' "$released" "$broken" >&2
	exit 1
fi

go -C "$work/examples" test -mod=mod ./... # each test runs its program
echo "compatible with $released"
