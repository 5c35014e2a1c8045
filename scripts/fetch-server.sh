#!/usr/bin/env bash
# Unpacks the server of another Debian release, installs nothing, and prints a
# program for the tests to run:
#
#   REDFENCE_REDIS_SERVER=$(scripts/fetch-server.sh valkey trixie) go test ./redlock
#
# Debian 13 (trixie) has Redis 8.0 and Valkey 8.1, and bookworm-backports has
# Valkey 8.0. Only sid has MySQL. The packages come from the Debian source that
# apt already uses.
set -euo pipefail

usage() {
	echo "usage: $0 redis|valkey|mysql|pgbouncer SUITE" >&2
	exit 2
}

(($# == 2)) || usage
product=$1 suite=$2
case $product in
redis | valkey) package=$product-tools binary=usr/bin/$product-server ;;
mysql) package=mysql-server-core binary=usr/sbin/mysqld ;;
pgbouncer) package=pgbouncer binary=usr/sbin/pgbouncer ;;
*) usage ;;
esac
dir=${TMPDIR:-/tmp}/redfence-$product-$suite
program=$dir/$product-server

fetch() {
	local source
	# shellcheck disable=SC2016 # apt expands it
	source=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	if [[ -z $source ]]; then
		echo "apt knows no Debian source: this needs Debian, after apt-get update" >&2
		exit 1
	fi
	mkdir -p "$dir"/{lists/partial,archives/partial,parts,root}
	for name in $(printf '%s\n' "$suite" "${suite%-backports}" | uniq); do
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $source $name main"
	done >"$dir/sources.list"
	: >"$dir/status" # as if nothing were installed, so that the libraries come too
	local apt=(apt-get -qq -o "Dir::Etc::SourceList=$dir/sources.list" -o "Dir::Etc::SourceParts=$dir/parts"
		-o "Dir::State::Lists=$dir/lists" -o "Dir::State::status=$dir/status" -o "Dir::Cache=$dir")
	"${apt[@]}" update --error-on=any
	"${apt[@]}" install --download-only --no-install-recommends --target-release "$suite" "$package"
	for archive in "$dir"/archives/*.deb; do
		dpkg-deb --extract "$archive" "$dir/root"
	done

	if [[ $package == *-tools ]]; then
		# One binary is both programs, and goes by the name that it is started under.
		ln -sf "$product-check-rdb" "$dir/root/$binary"
	fi
	local loader libraries
	loader=$(find "$dir/root" -type f \( -name 'ld-linux*.so*' -o -name 'ld-[0-9]*.so' \) -print -quit) # the second is its name before glibc 2.34
	libraries=$(find "$dir/root" -type d -path '*/lib/*-linux-gnu*' -prune -printf '%p:')
	printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "$loader" "${libraries%:}" "$dir/root/$binary" >"$program"
	chmod +x "$program"
}

[[ -x $program ]] || fetch >&2
"$program" --version >&2
echo "$program"
