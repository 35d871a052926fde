# Usage: codex-ask.sh METHOD PARAMS. It prints the reply of Codex's app server to one request.
# The server drops its work when its input ends, so that stays open until the reply is in.
requests=$(mktemp -u)
mkfifo "$requests"
codex app-server < "$requests" | {
  exec 3> "$requests"
  echo '{"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}' >&3
  echo "{\"id\": 1, \"method\": \"$1\", \"params\": $2}" >&3
  timeout 60 grep -m1 '"id":1[,}]'
}
