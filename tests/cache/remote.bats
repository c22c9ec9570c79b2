#!/usr/bin/env bats
# The shared cache, against nginx, a folder, and a server that misbehaves.
# needs: jq libcurl llvm nginx openssl python3 zstd
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/cuda
load ../helpers/farm

TOKEN=s3cr3t-t0ken

setup() {
  farm_setup
  export OFFCUT_REMOTE_TIMEOUT=60000 # so that a busy machine is no outage
}

teardown() {
  stop_servers
}

need_libcurl() {
  uses libcurl
  pkg-config --exists libcurl || skip "libcurl's headers are not installed"
}

# start_nginx [DIRECTIVES]: serves the folder www, as in the manual. Sets PORT and OFFCUT_REMOTE_CACHE.
start_nginx() {
  need nginx
  need_libcurl
  PORT=${PORT:-$(free_port)}
  mkdir -p www
  cat >nginx.conf <<END
daemon off; master_process off; pid nginx.pid; user $(id -un) $(id -gn);
events {}
http {
  access_log access.log;
  client_body_temp_path body; proxy_temp_path body; fastcgi_temp_path body; uwsgi_temp_path body; scgi_temp_path body;
  server {
    listen 127.0.0.1:$PORT ${TLS:+ssl};
    root www;
    dav_methods PUT;
    create_full_put_path on;
    client_max_body_size 64m;
    ${1:-}
  }
}
END
  start_server "$PORT" nginx -p "$PWD" -c nginx.conf -e stderr
  export OFFCUT_REMOTE_CACHE=http${TLS:+s}://127.0.0.1:$PORT/offcut/
}

start_faulty_server() {
  need_libcurl
  PORT=$(free_port)
  start_server "$PORT" "$ROOT/tests/tools/faulty-server" "$PORT"
}

# in_checkout FOLDER COMMAND...: runs it on copies of the sources, with a local cache of their own.
in_checkout() (
  mkdir -p "$1"
  cp ./*.hip ./*.cu ./*.h "$1" 2>/dev/null || true
  cd "$1" || exit
  OFFCUT_CACHE_DIR=$PWD/cache "${@:2}"
)

clang_by_full_path() {
  split -O2 -I "$PWD" -c "$PWD/plain.hip" -o "$PWD/${1:-plain}.o"
}

nvcc_by_full_path() {
  offcut nvcc -arch=sm_80 -I "$PWD" -cubin "$PWD/k.cu"
}

@test "a second empty cache at another path compiles nothing" {
  start_nginx
  in_checkout first clang_by_full_path
  assert_split '.parts_compiled == 4 and .remote_hits == 0 and .remote_writes == .remote_misses and .remote_failures == 0'
  in_checkout some/other clang_by_full_path
  assert_split '.steps_cached == 2 and .remote_hits == 2 and .remote_problem == null'
  in_checkout some/other alone clang_by_full_path alone
  code_object_of some/other/plain.o shared.co
  code_object_of some/other/alone.o alone.co
  assert_same_code alone.co shared.co
  OFFCUT_CACHE_DIR=some/other/cache offcut --stats --json | jq -e '.remote_hits == 2 and .part_misses == 0'

  # The hits are now local too.
  echo '// a comment' >>plain.hip
  in_checkout some/other clang_by_full_path
  assert_split '.parts_compiled == 0 and .remote_hits == 0'
}

@test "nvcc's parts go through a runner, are shared between paths, and keep the names that each path gives" {
  need nvcc
  start_nginx
  export OFFCUT_PARTS=2
  echo 'namespace { __device__ int count; }' >count.h
  printf '%s\n' '#include <count.h>' 'namespace { __global__ void hidden(int *p) { *p = count++; } }' \
    '__global__ void scale(float *p) { *p *= 3.f; }' 'void launch() { hidden<<<1, 1>>>(0); }' >k.cu
  # shellcheck disable=SC2016  # The prefix expands its own arguments. It loses one part.
  OFFCUT_RUNNER='sh -c "mkdir lost && exit 1; cd /; exec env -i \"$@\"" sh' in_checkout first nvcc_by_full_path
  assert_parts '.parts_compiled == 2 and .runner_parts == 1 and .runner_failures == 1'
  in_checkout some/other nvcc_by_full_path
  assert_parts '.parts_compiled == 0 and .remote_hits >= 1'
  cd some/other
  nvcc -arch=sm_80 -I "$PWD" -cubin "$PWD/k.cu" -o stock.cubin
  names() { grep -aoE '\w*_GLOBAL__N_\w+' "$1" | sort -u; }
  assert_same_text <(names stock.cubin) <(names k.cubin)
  assert_differ "$(names k.cubin)" "$(names ../../first/k.cubin)"
}

@test "a folder has each layout, and read-only leaves it alone" {
  export OFFCUT_REMOTE_CACHE="$PWD/our cache"
  make_it_small
  OFFCUT_REMOTE_READ_ONLY=1 build
  assert_split '.remote_misses > 0 and .remote_writes == 0 and .remote_problem == null'
  [[ ! -e "our cache" ]]
  local -A names=([subdirs]='[0-9a-f]{2}/[0-9a-f]{62}' [flat]='[0-9a-f]{64}' [bazel]='ac/[0-9a-f]{64}')
  for layout in "${!names[@]}"; do
    rm -rf "our cache" cache
    export OFFCUT_REMOTE_LAYOUT=$layout
    build
    find "our cache" -type f -printf '%P\n' >stored
    assert_same_text stored <(grep -xE "${names[$layout]}" stored)
  done
  forget
  OFFCUT_REMOTE_CACHE="file://$PWD/our cache" OFFCUT_REMOTE_READ_ONLY=1 build
  assert_split '.parts_compiled == 0 and .remote_hits == 1'
}

@test "the token reaches the server over TLS, and no file, message or child" {
  need openssl
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
    -addext subjectAltName=IP:127.0.0.1 2>/dev/null
  TLS=1 start_nginx "ssl_certificate cert.pem; ssl_certificate_key key.pem;
    if (\$http_authorization != 'Bearer $TOKEN') { return 401; }"
  mkdir seen
  export OFFCUT_REMOTE_TOKEN=$TOKEN$'\r' OFFCUT_TRACE=$PWD/seen/trace
  make_it_small
  build
  assert_split '.remote_writes == 0 and (.remote_problem | test("certificate|CA cert"))' # or, on a bare system, no CA
  forget
  export SSL_CERT_FILE=$PWD/cert.pem
  OFFCUT_REMOTE_TOKEN=wrong build
  assert_split '.remote_writes == 0 and .remote_problem == "look-up: HTTP status 401"'

  forget
  build >seen/output 2>&1
  assert_split '.remote_writes > 0 and .remote_problem == null'
  printf '#!/bin/sh\nenv >>"%s/seen/env"\nexec "%s" "$@"\n' "$PWD" "${CC[0]}" >job
  wrap_jobs "$PWD/job"
  build >>seen/output 2>&1
  offcut env >seen/passed-through
  offcut --show-config >seen/config
  run ! env OFFCUT_REMOTE_CACHE="http://127.0.0.1:$PORT|bearer-token=$TOKEN" offcut env
  echo "$output" >seen/error
  for entry in www/offcut/*/* cache/v1/*/*; do
    tail -c +49 "$entry" | head -c -8 | zstd -dc >>seen/entries
  done
  grep -q ^PATH= seen/env
  run -1 grep -r "$TOKEN" seen report.jsonl cache
}

@test "damaged and misplaced entries are refused, and then replaced" {
  start_nginx
  CC+=(--cuda-device-only -o plain.o)
  build
  mv plain.o first.o
  local entries=(www/offcut/*/*)
  local i
  for i in "${!entries[@]}"; do
    case $((i % 4)) in
    0) cp "${entries[(i + 1) % ${#entries[@]}]}" "${entries[i]}" ;;
    1) truncate -s -1 "${entries[i]}" ;;
    2) printf XXXX | dd of="${entries[i]}" bs=1 seek=60 conv=notrunc status=none ;;
    3) : >"${entries[i]}" ;;
    esac
  done
  forget
  build
  assert_split '.remote_damaged >= 5 and .remote_hits == 0 and .remote_writes == 5'
  cmp first.o plain.o
  forget
  build
  assert_split '.remote_damaged == 0 and .parts_compiled == 0'
}

@test "a server that is gone costs nothing, and one that hangs is waited for once" {
  make_it_small
  alone build
  mv plain.o alone.o
  start_nginx
  stop_server "$SERVER"
  run -0 build
  [[ -z $output ]]
  assert_split '.remote_failures > 0 and (.remote_problem | test("connect"))'
  cmp alone.o plain.o

  forget
  start_nginx
  kill -STOP "$SERVER"
  OFFCUT_REMOTE_TIMEOUT=200 build
  assert_split '.remote_problem == "look-up: timed out"'
  cmp alone.o plain.o
  touch cache/outage-*
  build -O1
  assert_split '.remote_problem == "not used: it timed out in an earlier command"'

  kill -CONT "$SERVER"
  touch -d '1 minute ago' cache/outage-*
  build -O3
  run -1 compgen -G 'cache/outage-*'
}

@test "a file server that hangs is left behind" {
  make_it_small
  export OFFCUT_REMOTE_CACHE=$PWD/shared
  build
  forget
  for entry in shared/*/*; do
    rm "$entry"
    mkfifo "$entry"
  done
  OFFCUT_REMOTE_TIMEOUT=200 build
  assert_split '.parts_compiled == 1 and .remote_problem == "look-up: timed out"'
}

@test "a slow or lying server cannot hold up or spoil a build" {
  make_it_small
  export OFFCUT_REMOTE_TOKEN=$TOKEN
  alone build
  mv plain.o alone.o
  start_faulty_server
  local -A problems=([slow]='timed out' [drip]='timed out' [flood]='too large' [echo]='not the entry' [302]=302)
  for way in "${!problems[@]}"; do
    forget
    OFFCUT_REMOTE_TIMEOUT=60000
    [[ ${problems[$way]} != 'timed out' ]] || OFFCUT_REMOTE_TIMEOUT=150
    OFFCUT_REMOTE_CACHE=http://127.0.0.1:$PORT/$way build
    assert_split ".remote_hits == 0 and (.remote_problem | test(\"${problems[$way]}\"))"
    cmp alone.o plain.o
  done
  run -1 grep -e "$TOKEN" -e followed report.jsonl servers.log
}

@test "one job looks up all of its parts at once" {
  start_faulty_server
  OFFCUT_JOBS=1 OFFCUT_REMOTE_CACHE=http://127.0.0.1:$PORT/together build --cuda-device-only
  assert_split '.remote_misses == 5 and .remote_problem == null'
}

@test "a server that refuses writes still gives hits" {
  start_nginx
  CC+=(--cuda-device-only)
  build
  stop_server "$SERVER"
  start_nginx 'location / { limit_except GET { deny all; } }'
  forget
  sed -i s/1001/1002/ plain.hip
  build
  assert_split '.parts_compiled == 1 and .remote_writes == 0 and .remote_problem == "write: HTTP status 403"'
}

@test "a server that answers 403 for a missing entry is written to, and gives hits" {
  start_faulty_server
  export OFFCUT_REMOTE_CACHE=http://127.0.0.1:$PORT/s3
  CC+=(--cuda-device-only)
  build
  assert_split '.remote_misses == 5 and .remote_writes == 5 and .remote_problem == null'
  forget
  build
  assert_split '.remote_hits == 1 and .steps_cached == 1'
  OFFCUT_REMOTE_READ_ONLY=1 doctor_says '.reachable and .problem == null and (.note | test("403"))'
  doctor_says '.reachable and .writable and .problem == null and .note == null'
  OFFCUT_REMOTE_CACHE=http://127.0.0.1:$PORT/403 doctor_says '(.writable | not) and (.problem | test("403"))'
}

# The hosts here are never contacted: --show-config only reads the settings.
@test "a secret is refused for plain HTTP, unless the host is this machine or is allowed by name" {
  local host
  for host in cache.invalid 127.0.0.1.invalid localhost.invalid:80 127.0.0.1@cache.invalid '[::2]' /cache.invalid \
    'cache.invalid\@127.0.0.1' a@127.0.0.1:1@cache.invalid 192.0.2.1; do
    OFFCUT_REMOTE_CACHE=HTTP://$host/x OFFCUT_REMOTE_TOKEN=$TOKEN run -2 offcut --show-config
    [[ $output == *"in the clear"*OFFCUT_REMOTE_INSECURE_HOSTS && $output != *$TOKEN* ]]
  done
  for host in localhost 127.0.0.1:1 me:pw@127.9.9.9 '[::1]:1'; do
    OFFCUT_REMOTE_CACHE=http://$host/x OFFCUT_REMOTE_TOKEN=$TOKEN run -0 offcut --show-config
  done
  OFFCUT_REMOTE_CACHE=http://cache.invalid/a@b run -0 offcut --show-config
  OFFCUT_REMOTE_CACHE=https://me:$TOKEN@cache.invalid run -0 offcut --show-config

  export OFFCUT_REMOTE_CACHE=http://me:$TOKEN@cache.invalid:8080
  run -2 offcut touch ran
  [[ $output == *"password"*"add cache.invalid to"* && $output != *$TOKEN* && ! -e ran ]]
  OFFCUT_REMOTE_INSECURE_HOSTS='invalid,1,cache.invalid.x' run -2 offcut --show-config
  OFFCUT_REMOTE_INSECURE_HOSTS='other, Cache.Invalid' run -0 offcut --show-config
  echo 'remote_insecure_hosts = cache.invalid' >.offcut.conf
  OFFCUT_CONFIG='' XDG_CONFIG_HOME=$PWD OFFCUT_SYSTEM_CONFIG=/dev/null run -2 offcut --show-config
}

@test "a secret for this machine goes past any proxy, and a password to no child" {
  start_faulty_server
  local proxy=$PORT
  unset PORT no_proxy NO_PROXY
  start_nginx
  make_it_small
  export http_proxy=http://127.0.0.1:$proxy
  OFFCUT_REMOTE_TOKEN=$TOKEN build
  assert_split '.remote_writes == 2'
  forget
  export OFFCUT_REMOTE_CACHE=http://me:$TOKEN@127.0.0.1:$PORT
  build
  assert_split '.remote_misses == 2 and .remote_problem == null'
  printf '#!/bin/sh\nenv >>"%s/seen"\nexec "%s" "$@"\n' "$PWD" "${CC[0]}" >job
  wrap_jobs "$PWD/job"
  build
  grep -q ^PATH= seen
  offcut env >>seen
  run -1 grep -e "$TOKEN" -e 'GET http' seen servers.log
}

@test "libcurl is loaded only for a transfer" {
  start_nginx
  make_it_small
  LD_DEBUG=files LD_DEBUG_OUTPUT=$PWD/cold build
  build
  LD_DEBUG=files LD_DEBUG_OUTPUT=$PWD/warm build
  LD_DEBUG=files LD_DEBUG_OUTPUT=$PWD/warm offcut true
  grep -q 'file=libcurl.*dynamically loaded' cold.*
  run -1 grep -E 'file=libcurl.* by [^ ]*offcut ' warm.*
}

@test "a location or a token that cannot work is an error" {
  for location in relative/folder ftp://127.0.0.1/x 'http://127.0.0.1/x?y' 'http://127.0.0.1|layout=bazel'; do
    OFFCUT_REMOTE_CACHE=$location run -2 offcut true
    [[ $output == *OFFCUT_REMOTE_CACHE*'absolute path'* ]]
  done
  OFFCUT_REMOTE_TOKEN=$TOKEN$'\nX-Header: 1' run -2 offcut true
  [[ $output == *OFFCUT_REMOTE_TOKEN* && $output != *"$TOKEN"* ]]
}

# doctor_says CONDITION: it holds for what --doctor finds of the shared cache. `false` is a compiler that is quick to try.
doctor_says() {
  run -1 offcut --doctor --json false
  jq -e ".remote_cache | $1" <<<"$output"
  [[ $output != *$TOKEN* ]]
}

@test "--doctor tries the shared cache, and shows no secret" {
  doctor_says '. == null'
  export OFFCUT_REMOTE_CACHE=$PWD/shared OFFCUT_REMOTE_TOKEN=$TOKEN
  OFFCUT_CACHE=off doctor_says '.problem | test("not used")'
  OFFCUT_REMOTE_READ_ONLY=1 doctor_says '(.reachable | not) and .problem == "the folder does not exist"'
  doctor_says '.reachable and .writable and .problem == null'
  OFFCUT_REMOTE_READ_ONLY=1 doctor_says '.reachable and .read_only and (.writable | not) and .problem == null'

  start_nginx "if (\$http_authorization != 'Bearer $TOKEN') { return 401; }
    location /closed { limit_except GET { deny all; } } location /lossy { if (\$request_method = GET) { return 404; } }"
  run -1 offcut --doctor false
  [[ $output == *"Shared cache: $OFFCUT_REMOTE_CACHE (reachable, writable)"* && $output != *$TOKEN* ]]
  OFFCUT_REMOTE_CACHE=http://127.0.0.1:$PORT/closed doctor_says '.reachable and (.writable | not) and (.problem | test("403"))'
  OFFCUT_REMOTE_CACHE=http://127.0.0.1:$PORT/lossy doctor_says '(.writable | not) and (.problem | test("not found again"))'
  OFFCUT_REMOTE_CACHE=http://me:$TOKEN@127.0.0.1:$PORT OFFCUT_REMOTE_TOKEN=off doctor_says '.problem | test("401")'
  kill -STOP "$SERVER"
  OFFCUT_REMOTE_TIMEOUT=100 doctor_says '(.reachable | not) and .problem == "look-up: timed out"'
  run -1 compgen -G 'cache/outage-*'
}
