#!/usr/bin/env bats
# Parts through OFFCUT_RUNNER, with prefixes that stay on this machine. tests/cluster has Slurm.
# needs: jq llvm python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables
# shellcheck disable=SC2016  # The prefixes expand their own variables.

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/drivers
load ../helpers/farm

setup() {
  farm_setup
}

# use_prefix SCRIPT: it runs in the test's folder.
use_prefix() {
  printf '#!/bin/bash\ncd "%s"\n%s\n' "$PWD" "$1" >"the prefix"
  chmod +x "the prefix"
  export OFFCUT_RUNNER="'$PWD/the prefix'"
}

# assert_as_local CONDITION [ARG...]: a build with an empty cache meets it, and gives the same bytes as one here.
assert_as_local() {
  [[ -e alone.o ]] || { alone build "${@:2}" && mv plain.o alone.o; }
  forget
  run -0 build "${@:2}"
  [[ -z $output ]]
  assert_split "$1"
  cmp alone.o plain.o
}

@test "parts come back as they would be made here, through a shell that talks" {
  mkdir far
  use_prefix 'cd /; echo Welcome; echo Welcome >&2; env -i PATH="$PATH" TMPDIR="$OLDPWD/far" sh -c "$*"; echo Goodbye'
  assert_as_local '.runner_parts == 4 and .parts_compiled == 4 and .runner_problem == null' '-DTEXT="$(a b); c"'
  [[ $(count_lines . ls far) == 0 ]]
  offcut --stats --json | jq -e '.runner_parts == 4 and .runner_failures == 0'
}

@test "a relocatable link sends its parts to the linker there" {
  use_driver old
  cp "$FIXTURES"/rdc/* .
  stock -fgpu-rdc -fPIC -c caller.hip callee.hip
  alone offcut "${LINK[@]}" caller.o callee.o -o here.so
  OFFCUT_RUNNER="env" offcut "${LINK[@]}" caller.o callee.o -o there.so
  assert_split '.runner_parts == .parts'
  code_object_of here.so here.co
  code_object_of there.so there.co
  cmp here.co there.co
}

@test "parts away are limited by their own setting, not by the job count" {
  CC+=(--cuda-device-only)
  use_prefix 'echo >>arrived; until (($(wc -l <arrived) == 4)); do sleep 0.2; done; exec "$@"'
  OFFCUT_JOBS=1 build
  assert_split '.runner_parts == 4 and .most_jobs == 1'
  forget
  use_prefix 'mkdir busy || exit; "$@" >reply; cat reply; rmdir busy'
  OFFCUT_JOBS=4 OFFCUT_RUNNER_JOBS=1 build
  assert_split '.runner_parts == 4'
}

@test "another compiler at the far end is noticed" {
  make_it_small
  # The same program, with one more library.
  use_prefix 'ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=libjansson.so.4 exec "$@"'
  assert_as_local '.runner_parts == 0 and (.runner_problem | test("or a library that it loads, differs"))'
}

@test "a file that an option names must be the same at the far end" {
  make_it_small
  mkdir far
  echo 'fun:ours' >list
  echo 'fun:theirs' >far/list
  use_prefix 'cd far; exec "$@"'
  assert_as_local '.runner_problem | test("list differs")' -Xclang -fsanitize-ignorelist=list
}

@test "a prefix that fails, or spoils the request or the reply, costs only time" {
  make_it_small
  for script in 'echo no nodes >&2; exit 1' '"$@" | tr "\0" "\1"' 'head -c 200 | "$@"'; do
    use_prefix "$script"
    assert_as_local '.runner_parts == 0 and .runner_failures == 1'
  done
  grep -q 'status 1 and no valid reply: no nodes' report.jsonl
  OFFCUT_RUNNER=./missing assert_as_local '.runner_problem | test("missing: cannot run")'
}

@test "a runner that only fails is soon left alone" {
  CC+=(--cuda-device-only)
  OFFCUT_RUNNER=false OFFCUT_RUNNER_JOBS=1 build
  assert_split '.parts_compiled == 4 and .runner_failures == 3'
}

is_gone() {
  [[ ! -e /proc/$1 || $(cut -d ' ' -f 3 "/proc/$1/stat") == Z ]]
}

@test "a prefix that hangs is ended with its children, and later commands do without it" {
  make_it_small
  use_prefix 'trap "" TERM; sleep 600 & echo $! >child; wait'
  OFFCUT_RUNNER_TIMEOUT=1 assert_as_local '.runner_problem | test("no reply in 1 s")'
  wait_until is_gone "$(<child)"
  build -O1
  assert_split '.runner_failures == 0 and .runner_problem == "it timed out in an earlier command"'
}

@test "an interrupt ends the prefix" {
  use_prefix 'sleep 600 & echo $! >child.new; mv child.new child; wait'
  OFFCUT_PARTS=1 offcut "${CC[@]}" --offload-arch=gfx90a -c plain.hip 3>&- &
  local launcher=$! status=0
  wait_until test -e child
  kill "$launcher"
  wait "$launcher" || status=$?
  ((status == 143))
  wait_until is_gone "$(<child)"
  run -1 compgen -G 'cache/outage-*'
}

@test "the far end refuses what is not a part" {
  run -2 offcut --serve-part <plain.hip
  [[ $output == *'not a part from Offcut'* ]]
}

@test "--doctor says whether the far end answers, and has the same compiler" {
  OFFCUT_RUNNER="env" OFFCUT_RUNNER_TIMEOUT=120 run -1 offcut --doctor false
  [[ $output == *'Runner: env (answers)'* ]]
  use_prefix 'echo no nodes >&2; sleep 600'
  OFFCUT_RUNNER_TIMEOUT=1 run -1 offcut --doctor --json false
  jq -e '.runner | (.answers | not) and (.problem | test("no reply in 1 s"))' <<<"$output"
  run -1 compgen -G 'cache/outage-*'
  use_prefix 'ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=libjansson.so.4 exec "$@"'
  OFFCUT_RUNNER_TIMEOUT=120 run -0 offcut --doctor --json "$LLVM/clang++"
  jq -e '.runner.answers and (.toolchains[0] | .splits and (.runner_problem | test("differs")))' <<<"$output"
}
