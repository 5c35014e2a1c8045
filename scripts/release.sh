#!/usr/bin/env bash
# Commits and tags a release of the root module and of fencinggrpc. It pushes nothing.
#
# An importer's go command ignores the replace line of fencinggrpc/go.mod, so that
# module must require a version of the root that exists. Both tags are on one commit.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "release: $*" >&2
	exit 1
}

version=${1:-}
# From v2 on, the modules' paths would have to change too.
[[ $version =~ ^v[01]\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z.]+)?$ ]] || fail "give a version such as v0.4.0"
[[ -z $(git status --porcelain) ]] || fail "commit or remove the changes that git status shows"
[[ -z $(git tag --list "$version" "fencinggrpc/$version") ]] || fail "$version is tagged already"
grep -qx '## Unreleased' CHANGELOG.md || fail "CHANGELOG.md has no section Unreleased"

GOWORK=off go -C fencinggrpc mod edit -require "$(GOWORK=off go list -m)@$version"
sed -i.old "s/^## Unreleased$/## $version/" CHANGELOG.md
rm CHANGELOG.md.old
git commit --quiet --all --message "Release $version"
git tag --annotate --message "Release $version" "$version"
git tag --annotate --message "Release $version" "fencinggrpc/$version"
echo "To publish it: git push --atomic origin HEAD $version fencinggrpc/$version"
