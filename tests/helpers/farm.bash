# shellcheck shell=bash
# Servers on loopback, for the shared cache and the runner. Load after common, format and launcher.

PATH=$PATH:/usr/sbin

farm_setup() {
  launcher_setup
  export OFFCUT_PARTS=1000 no_proxy=127.0.0.1
  cp "$FIXTURES/plain.hip" .
  echo 'extern "C" __global__ void fourth(int *p) { *p = 4; }' >>plain.hip
}

# build ARG...: plain.hip, which has four parts, into plain.o.
build() {
  split -O2 -c plain.hip "$@"
}

# For tests of failures: one part and no host code, which halves their cost.
make_it_small() {
  export OFFCUT_PARTS=1
  CC+=(--cuda-device-only -o plain.o)
}

forget() {
  rm -rf "$OFFCUT_CACHE_DIR"
}

# alone COMMAND...: runs it with neither cache nor runner.
alone() {
  OFFCUT_CACHE=off OFFCUT_RUNNER=off "$@"
}

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

listens() {
  (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# start_server PORT COMMAND...: sets SERVER to its process ID.
start_server() {
  "${@:2}" >>"$BATS_TEST_TMPDIR/servers.log" 2>&1 3>&- &
  SERVER=$!
  SERVERS+=("$SERVER")
  wait_until listens "$1"
}

# stop_server PID
stop_server() {
  local pid left=()
  kill -KILL "$1"
  wait "$1" 2>/dev/null || true
  for pid in "${SERVERS[@]}"; do
    [[ $pid == "$1" ]] || left+=("$pid")
  done
  SERVERS=("${left[@]}")
}

stop_servers() {
  while ((${#SERVERS[@]})); do
    stop_server "${SERVERS[0]}" || true
  done
}
