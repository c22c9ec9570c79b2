#!/usr/bin/env bats
# How many compilers run at once, and how a build ends. The compiler here is the real driver, whose plan names
# a wrapper that records each job and can hold it up.
# needs: jq llvm python3

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

setup() {
  launcher_setup
  ask_for_parts
  kernels a b c d >k.hip
  export OFFCUT_CACHE=off TMPDIR=$PWD/tmp HERE=$PWD REAL=$LLVM/clang
  mkdir tmp bin
  cat >bin/clang-job <<'EOF'
#!/bin/sh
echo "+ $$" >>"$HERE/jobs"
case "$*" in *-mlink-bitcode-file*) [ ! -e "$HERE/hold" ] || { echo $$ >>"$HERE/held" && exec sleep 600; } ;; esac
sleep 0.1
"$REAL" "$@"
status=$?
echo "- $$" >>"$HERE/jobs"
exit $status
EOF
  cat >bin/clang++ <<'EOF'
#!/bin/bash
"$REAL" --driver-mode=g++ "$@" 2>&1 | sed "s|^ \"[^\"]*\" \"-cc1\"| \"$HERE/bin/clang-job\" \"-cc1\"|" >&2
exit "${PIPESTATUS[0]}"
EOF
  chmod +x bin/*
  COMPILE="offcut bin/clang++ -x hip -nogpuinc -nogpulib -B $LLVM --offload-arch=gfx90a --offload-arch=gfx1030 -O2 -c k.hip"
}

teardown() {
  [[ ! -s held ]] || xargs kill <held 2>/dev/null || true
  [[ -z ${launcher:-} ]] || kill -KILL "$launcher" 2>/dev/null || true
}

most_at_once() {
  awk '{ now += $1 == "+" ? 1 : -1; if (now > most) most = now } END { print most }' jobs
}

all_split() {
  jq -se "length == $1 and all(.result == \"split\" and .parts_compiled == 8 and .job_source == \"$2\")" "$OFFCUT_REPORT"
}

held_at_least() {
  (($(wc -l <held) >= $1))
}

# Starts a launcher whose parts never end, with SIGINT not ignored as it would be for a background job.
start_held() {
  touch hold held
  # shellcheck disable=SC2086  # a command line
  env --default-signal=INT,HUP $COMPILE -o "$1" 3>&- &
  launcher=$!
  wait_until held_at_least "$2"
}

# Runs a command with a ledger of memory that other launchers do not share.
apart_from_others() {
  unshare --mount true 2>/dev/null || skip "mount namespaces are not available"
  touch ledger /tmp/offcut-memory-0
  # shellcheck disable=SC2016  # for the inner shell
  unshare --mount sh -ec 'mount --bind ledger /tmp/offcut-memory-0; exec "$@"' sh "$@"
}

@test "OFFCUT_JOBS is the most jobs at once" {
  OFFCUT_JOBS=1 $COMPILE
  [[ $(most_at_once) == 1 ]]
  OFFCUT_JOBS=5 $COMPILE
  [[ $(most_at_once) == 5 ]]
  all_split 2 fixed
}

@test "make's jobserver bounds all launchers together" {
  need make
  printf 'all: 1.o 2.o\n1.o 2.o:\n\t+%s -o $@\n' "$COMPILE" >Makefile
  make -s -j5 2>err
  [[ $(most_at_once) == 5 && ! -s err ]] # make complains of tokens that were not returned
  all_split 2 jobserver
}

@test "a fifo jobserver gets the same tokens back" {
  mkfifo tokens
  exec 5<>tokens
  printf xy >&5
  MAKEFLAGS="-j3 --jobserver-auth=7,8 --jobserver-auth=fifo:$PWD/tokens" $COMPILE
  [[ $(most_at_once) == 3 ]]
  all_split 1 jobserver
  read -r -t 0.2 -N 3 -u 5 returned || true
  [[ $returned == xy || $returned == yx ]]
}

@test "Ninja 1.13 passes make's jobserver on" {
  need ninja make
  [[ $(printf '%s\n' 1.13 "$(ninja --version)" | sort -V | head -n 1) == 1.13 ]] || skip "Ninja is older than 1.13"
  make --help | grep -q jobserver-style || skip "make is older than 4.4"
  # shellcheck disable=SC2016  # Ninja's variable
  printf 'rule hip\n  command = %s -o $out\nbuild 1.o: hip\nbuild 2.o: hip\n' "$COMPILE" >build.ninja
  printf 'all:\n\t+ninja\n' >Makefile
  make -s -j4 2>err
  [[ $(most_at_once) == 4 && ! -s err ]]
  all_split 2 jobserver
}

@test "a jobserver whose descriptors are closed, or are not pipes, is not used" {
  echo keep >file
  MAKEFLAGS='-j9 --jobserver-auth=7,8' $COMPILE 7</dev/zero 8>>file
  MAKEFLAGS="-j9 --jobserver-auth=fifo:$PWD/file" $COMPILE
  all_split 2 slots
  [[ $(<file) == keep ]]
}

@test "without a jobserver, launchers share one slot per processor" {
  need taskset
  local n pids=() cpu
  cpu=$(taskset -cp $$ | sed 's/.*: //; s/[,-].*//')
  for n in 1 2 3; do
    # shellcheck disable=SC2086  # a command line
    taskset -c "$cpu" $COMPILE -o $n.o 3>&- &
    pids+=($!)
  done
  for n in "${pids[@]}"; do wait "$n"; done
  [[ $(most_at_once) == 1 ]]
  all_split 3 slots
}

@test "a suspended or killed launcher does not keep its slots, and only a killed one loses its folder" {
  start_held first.o 1
  kill -STOP "$launcher"
  rm hold
  # shellcheck disable=SC2086  # a command line
  timeout 120 $COMPILE -o second.o
  compgen -G 'tmp/offcut-*/step*'
  kill -KILL "$launcher"
  wait "$launcher" || true
  # shellcheck disable=SC2086
  timeout 120 $COMPILE -o third.o
  all_split 2 slots
  [[ $(count_lines . ls -A tmp) == 0 ]]
}

@test "a signal ends the children, returns the tokens and leaves nothing behind" {
  mkfifo tokens
  exec 5<>tokens
  local signal status pid
  for signal in INT TERM HUP; do
    printf ab >&5
    echo old >k.o
    rm -f held
    MAKEFLAGS="--jobserver-auth=fifo:$PWD/tokens" start_held k.o 3
    kill -$signal "$launcher"
    status=0
    wait "$launcher" || status=$?
    ((status == 128 + $(kill -l $signal)))
    while read -r pid; do run ! kill -0 "$pid"; done <held
    read -r -t 0.2 -N 3 -u 5 returned || true
    [[ ${#returned} == 2 && $(<k.o) == old && $(count_lines . ls -A tmp) == 0 ]]
    assert_report '.result == "interrupted"'
  done
}

@test "when memory is short, one job runs at a time, whatever the tokens allow" {
  mkfifo tokens
  exec 5<>tokens
  printf xyz >&5
  # shellcheck disable=SC2086  # a command line
  OFFCUT_JOB_MEMORY=15T MAKEFLAGS="--jobserver-auth=fifo:$PWD/tokens" apart_from_others $COMPILE
  [[ $(most_at_once) == 1 ]]
  assert_split '.jobs_held_back > 0 and .parts_compiled == 8'
  read -r -t 0.2 -N 4 -u 5 returned || true
  [[ ${#returned} == 3 ]]
}

@test "a cgroup's limit holds jobs back, and OFFCUT_JOB_MEMORY=off ignores it" {
  mkdir -p groups/memory
  echo $((2500 << 20)) | tee groups/memory.max >groups/memory/memory.limit_in_bytes
  # shellcheck disable=SC2016,SC2086  # for the inner shell; a command line
  set -- apart_from_others sh -ec 'mount --bind groups /sys/fs/cgroup; exec "$@"' sh $COMPILE
  OFFCUT_JOBS=5 OFFCUT_JOB_MEMORY=1G "$@"
  [[ $(most_at_once) == 2 ]]
  OFFCUT_JOBS=5 OFFCUT_JOB_MEMORY=off "$@"
  assert_split '.most_jobs == 5 and .jobs_held_back == 0'
}

@test "a compiler that is killed runs again alone, and the output is that of a clean build" {
  $COMPILE -o k.o
  mv k.o clean.o
  OFFCUT_JOBS=3 start_held k.o 3
  rm hold ./jobs
  xargs kill -KILL <held
  wait "$launcher"
  assert_split '.jobs_restarted == 3'
  [[ $(most_at_once) == 1 ]]
  cmp clean.o k.o
}

@test "a compiler that is killed three times falls back to the stock command" {
  local n
  OFFCUT_STRICT=0 OFFCUT_JOBS=1 start_held k.o 1
  for n in 1 2 3; do
    wait_until held_at_least "$n"
    kill -KILL "$(tail -n 1 held)"
  done
  wait "$launcher"
  assert_report '.fallback == "part-failed" and .jobs_restarted == 2'
  offcut-bundle list --json k.o | jq -e '[.files[0].containers[0].entries[].kernel_count // empty] == [4, 4]'
}

@test "long work shows progress on a terminal, and nowhere else" {
  need script
  sed -i 's/sleep 0.1/sleep 0.25/' bin/clang-job
  OFFCUT_JOBS=1 TERM=xterm script -qec "$COMPILE" /dev/null >terminal
  grep -qE 'offcut: [0-9]+ of [0-9]+ jobs done.*k\.hip' terminal
  [[ $(tail -c 4 terminal) == $'\r\033[K' ]]
  OFFCUT_JOBS=1 TERM=xterm $COMPILE >log 2>&1
  [[ ! -s log ]]
  all_split 2 fixed
}

# on_two_processors ARCHITECTURE...: builds with slots that no other test's launcher holds. Those are in /tmp, so it
# gets one of its own.
on_two_processors() {
  OFFCUT_CACHE=off OFFCUT_REPORT=report.jsonl TMPDIR=/tmp taskset -c 0,1 unshare --map-root-user --mount \
    sh -ec 'mount --no-canonicalize --bind . /mnt; cd /mnt; mount -t tmpfs none /tmp; exec "$@"' sh \
    ./offcut "$NEWEST/clang++" -x hip -nogpuinc -nogpulib -I bare "${@/#/--offload-arch=}" -O2 -c host.hip
}

@test "the last front end shares the machine's processors, but never a limit that was set" {
  taskset -c 0,1 unshare --map-root-user --mount true 2>/dev/null || skip "mount namespaces are not available"
  (($(taskset -c 0,1 nproc) == 2)) || skip "the first two processors are not available"
  cp -r "$BUILD/bin/offcut" "$FIXTURES/bare" "$FIXTURES/host.hip" .
  unset OFFCUT_JOBS
  on_two_processors gfx90a gfx1030
  assert_split '.job_source == "slots" and .most_jobs == 3'
  mv host.o shared.o
  OFFCUT_JOBS=2 on_two_processors gfx90a gfx1030
  assert_split '.most_jobs == 2'
  cmp shared.o host.o
  mkfifo tokens
  exec 5<>tokens
  printf x >&5
  MAKEFLAGS='-j2 --jobserver-auth=fifo:tokens' on_two_processors gfx90a gfx1030
  assert_split '.job_source == "jobserver" and .most_jobs == 2'
}
