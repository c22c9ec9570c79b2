#!/usr/bin/env bats
# When a preamble is written, used and given up.
# needs: jq llvm older-llvm hipcc
# shellcheck disable=SC2030,SC2031,SC2034  # each test has its own variables, and the helpers read them

load ../../helpers/common
load ../../helpers/format
load ../../helpers/launcher
load ../../helpers/preambles

setup() {
  launcher_setup
  export OFFCUT_PARTS=1
  FLAGS=()
  header 'inline __device__ int value() { return 1; }'
  add_weight
  units=0
}

# next_unit CONDITION [FIRST-LINES]: a new source is compiled.
next_unit() {
  SOURCE=unit$((++units)).hip
  printf '%s\n__global__ void get%d(int *p) { *p = value(); }\n' "${2:-#include \"common.h\"}" "$units" >"$SOURCE"
  compile unit offcut
  assert_split "$1"
}

NONE='.preambles_used == 0 and .preambles_written == 0'
WRITTEN='.preambles_used == 2 and .preambles_written == 2'
REUSED='.preambles_used == 2 and .preambles_written == 0'

@test "the second unit writes a preamble, and later units and edits use it, also behind a header of their own" {
  next_unit "$NONE"
  next_unit "$WRITTEN"
  next_unit "$REUSED"
  printf '#ifndef OWN_H\n#define OWN_H\n#include "common.h"\nint own();\n#endif\n' >own.h
  next_unit "$REUSED" $'/* A licence. */\n#include "own.h"'
  sed -i 's/value()/value() + 1/' "$SOURCE"
  as_without "$REUSED"
  mkdir sub
  next_unit "$WRITTEN" '#include "sub/../common.h"' # which is another __FILE__
}

@test "a lone source gets one at its second edit" {
  local condition
  next_unit "$NONE"
  for condition in "$NONE" "$WRITTEN" "$REUSED"; do
    sed -i 's/value()/value() + 1/' "$SOURCE"
    compile unit offcut
    assert_split "$condition"
  done
}

@test "light headers, other flags and a small cache get none" {
  next_unit "$NONE"
  FLAGS=(-DOTHER)
  next_unit "$NONE"
  FLAGS=()
  OFFCUT_CACHE_SIZE=10M next_unit "$NONE"
  header 'inline __device__ int value() { return 1; }'
  next_unit "$NONE"
  next_unit "$NONE"
}

@test "it outlasts new file times, and no edit, even of the same size and time" {
  next_unit "$NONE"
  next_unit "$WRITTEN"
  touch -d yesterday common.h
  next_unit "$REUSED"
  cp -p common.h before.h
  sed -i 's/return 1/return 2/' common.h
  touch -r before.h common.h
  sed -i 's/get/fetch/' "$SOURCE"
  as_without "$NONE"
  next_unit "$WRITTEN"
}

@test "a header that is edited before each compile is left out" {
  local n
  for n in 1 2 3; do
    { printf '#pragma once\n#include "common.h"\nconstexpr int edited = %d;\n' "$n" && cat common.h; } | sed '4,6d' >edited.h
    next_unit ".preambles_written == $((n == 2 ? 2 : 0)) and .preambles_used == $((n == 1 ? 0 : 2))" '#include "edited.h"'
  done
}

@test "the first one leaves out a header that adds little, so that it outlasts an edit there" {
  { printf '#pragma once\n#include "common.h"\n' && head -c 60000 /dev/zero | tr '\0' ' '; } >family.h
  next_unit "$NONE" '#include "family.h"'
  next_unit "$WRITTEN" '#include "family.h"'
  echo 'int edited();' >>family.h
  next_unit "$REUSED" '#include "family.h"'
}

@test "a block of conditions can be part of it, and an edit after that in the same header leaves it whole" {
  mv common.h heavy.h
  printf '#pragma once\n#ifdef ELSEWHERE\n#include "absent.h"\n#else\n#define MODE 1\n#include "heavy.h"\n#endif\n' >common.h
  next_unit "$NONE"
  next_unit "$WRITTEN"
  echo '__device__ int mode = MODE;' >>common.h
  as_without "$REUSED"
  sed -i 's/MODE 1/MODE 2/' common.h
  as_without "$NONE"
}

@test "a new header that shadows one in it is noticed" {
  mkdir first second
  FLAGS=(-Ifirst -isystem second)
  echo '#define LIMIT 1' | tee second/limit.h >second/inner.h
  sed -i 's/^#define LIMIT 1/#pragma once\n#include <inner.h>/' second/limit.h
  export OFFCUT_PREAMBLES=always
  next_unit "$WRITTEN" $'#include <limit.h>\n#include "common.h"\n__device__ int limit = LIMIT;'
  echo '#define LIMIT 2' >first/inner.h
  as_without "$WRITTEN"
  printf '#pragma once\n#define LIMIT 3\n' >first/limit.h
  as_without "$WRITTEN"
}

@test "commands that run side by side write it once" {
  local n
  next_unit "$NONE"
  for n in 1 2 3 4; do
    source_file "int number$n;" "side$n.hip"
    OFFCUT_JOBS=1 offcut "${CC[@]}" --offload-arch="$ARCH" -O2 -c "side$n.hip" 3>&- &
  done
  wait
  jq -se 'length == 5 and all(.result == "split") and (map(.preambles_written) | add) == 2' "$OFFCUT_REPORT"
}

precompiled_files() {
  grep -rlaz '^CPCH' "$OFFCUT_CACHE_DIR"
}

@test "it counts toward the cache's size, and is written again if it is damaged or evicted" {
  local files
  next_unit "$NONE"
  next_unit "$WRITTEN"
  mapfile -t files < <(precompiled_files)
  [ "${#files[@]}" = 2 ]
  (($(od -An -tu8 "$OFFCUT_CACHE_DIR/size") > $(cat "${files[@]}" | wc -c)))
  printf damaged | dd of="${files[0]}" bs=1 seek=5000 conv=notrunc status=none
  rm "${files[1]}"
  sed -i 's/get/fetch/' "$SOURCE"
  as_without "$WRITTEN"
  offcut --clear
  run -1 precompiled_files
}

@test "one that is refused is not tried again for each unit, and a shorter one takes its place" {
  mv common.h heavy.h
  { printf '#pragma once\n#include "heavy.h"\nconst char *const base = __BASE_FILE__;\n' && sed 1,3d heavy.h; } >common.h
  next_unit "$NONE"
  next_unit "$NONE and (.preamble_problem | contains(\"__BASE_FILE__\"))"
  next_unit "$WRITTEN and .preamble_problem == null"
  next_unit "$REUSED and .preamble_problem == null"
}

@test "one that is wasted again and again gives way to a shorter one" {
  mv common.h heavy.h
  { printf '#pragma once\n#include "heavy.h"\nstatic struct {} unnamed;\ntemplate <class T> __global__ void take(T) {}\n' &&
    sed 1,3d heavy.h; } >common.h
  local first=$'#include "common.h"\nvoid start() { take<<<1, 1>>>(unnamed); }'
  next_unit "$NONE" "$first"
  next_unit '.preambles_written == 2 and .preambles_used == 0' "$first"
  for _ in 1 2 3 4; do
    next_unit "$NONE" "$first"
  done
  next_unit '.preambles_written == 2' "$first"
  next_unit "$REUSED"
}
