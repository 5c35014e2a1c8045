# The first process of a master's container; its arguments are the server's.
# Reads one order a line, and ends each reply with the line "done".
# Docker closes the input when the owner goes away, even by a crash: the script
# then ends, and with it the container and a server that is frozen or not.

case $(redis-server --version) in
*" v="[0-6].*) ;;
*) set -- --enable-debug-command yes "$@" ;;
esac

pid=
while read -r order; do
	case $order in
	start)
		: >/data/.log
		redis-server "$@" </dev/null >>/data/.log 2>&1 &
		pid=$!
		;;
	kill)
		[ -z "$pid" ] || { kill -s KILL "$pid"; wait "$pid"; }
		pid=
		;;
	wipe) rm -rf /data/* ;;
	freeze) kill -s STOP "$pid" ;;
	resume) [ -z "$pid" ] || kill -s CONT "$pid" ;;
	log) cat /data/.log ;;
	state) read -r _ _ state _ <"/proc/${pid:-none}/stat" && printf %s "$state" ;;
	esac 2>/dev/null
	printf '\ndone\n'
done
