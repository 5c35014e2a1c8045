# Sets up and runs one server until it exits or standard input closes, then
# removes its directory. The kernel closes that pipe however the parent ends.
#
# Arguments: the directory, the stop signal, the setup command with one word a
# line, and then the words of the server command.
dir=$1 signal=$2 setup=$3
shift 3
trap 'cd / && rm -rf "$dir"' EXIT

set -f
IFS='
'
$setup </dev/null || exit

exec 3<&0
"$@" </dev/null 3<&- &
server=$!
(
	read -r _ <&3
	# A background job ignores QUIT until it has set up its handlers.
	while kill -s "$signal" "$server"; do sleep 0.1; done
) &
watcher=$!
wait "$server"
kill "$watcher"
wait
