#!/usr/bin/env bash
# Builds a Redis image from the Debian packages installed on this machine, with
# no registry, and prints its name:
#
#   export REDFENCE_REDIS_IMAGE=$(scripts/build-redis-image.sh)
set -euo pipefail

image=${1:-redfence-redis:local}
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir "$root/bin" "$root/data"

for program in redis-server redis-cli sh cat rm chown; do
	path=$(type -P "$program") || {
		echo "$program is not installed (apt-get install redis-server)" >&2
		exit 1
	}
	cp --dereference "$path" "$root/bin/$program"
	ldd "$path" | grep -o '/[^ ]*' | xargs cp --dereference --parents --target-directory "$root"
done

tar -C "$root" -c . | docker import \
	--change 'ENV PATH=/bin' --change 'WORKDIR /data' --change 'CMD ["redis-server"]' \
	- "$image" >&2
echo "$image"
