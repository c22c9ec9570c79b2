#!/usr/bin/env bats
# tests/bench/project, on projects of tiny units. Its times mean nothing here.
# needs: ccache jq libcurl llvm python3 sccache

load ../helpers/common
load ../helpers/format
load ../helpers/launcher

@test "the benchmark of a project counts each tool's hits, and leaves the project alone" {
  launcher_setup
  need ccache sccache
  uses libcurl
  pkg-config --exists libcurl || skip "libcurl's headers are not installed"
  local tree=$PWD/project
  mkdir -p project/{src,build} tmp
  echo 'enum { VALUE = 7 };' >project/src/value.h
  ln -s "$tree/src/value.h" project/src/link.h
  printf '%s\n' '#include <hip/hip_runtime.h>' '#include "link.h"' 'const char *file = __FILE__;' \
    '__global__ void k(int *p) { *p = VALUE; }' | tee project/src/a.hip >project/src/b.hip
  echo "--offload-arch=$ARCH -I$tree/src -MD -MF $tree/build/a.d" >project/build/flags
  jq -n --arg tree "$tree" --arg cc "${CC[*]}" '[
    {file: "\($tree)/src/a.hip", command: "\($cc) @flags -c \($tree)/src/a.hip -o \($tree)/build/a.o"},
    {file: "../src/host.c", command: "cc -c ../src/host.c"},
    {file: "../src/b.hip", arguments: ($cc / " " + ["@flags", "-c", "../src/b.hip", "-o", "b.o"])}
  ] | map(.directory = "\($tree)/build")' >project/build/compile_commands.json
  find project -printf '%p %T@ %C@\n' >before

  TMPDIR=$PWD/tmp "$ROOT/tests/bench/project" project/build/compile_commands.json --root project --build "$BUILD" \
    --cases unchanged,runner,branch,mapped --json >result.json || (($? == 1))
  assert_same_text before <(find project -printf '%p %T@ %C@\n')
  jq -e '(.units | length) == 2 and (.cases | map_values(.tools | map_values(.hits)) |
    .cold == {ccache: 0, sccache: 0, offcut: 0} and .unchanged == {ccache: 2, sccache: 2, offcut: 2} and
    .runner.ccache == 2 and .runner.sccache == 2 and .branch.ccache == 2)' result.json
  jq -e '.cases.unchanged.units | all(.offcut_right)' result.json
  # sccache's client does next to nothing, so this is its server's time.
  jq -e '.cases.cold.tools.sccache.cpu > .stock.cpu / 2' result.json
}

@test "the benchmark makes only edits that change the code, and keeps the stock builds while the files are the same" {
  launcher_setup
  mkdir project
  echo 'static __device__ int twice(int x) { return 2 * x; }' >project/twice.h
  cat >project/a.hip <<'END'
#include <hip/hip_runtime.h>
#include "twice.h"
#if 0
__global__ void first(int *p) { *p = 0; }
#endif
__global__ void first(int *p) { *p = 1; }
__global__ void second(int *p) { *p = twice(*p); }
void launch(int *p) { first<<<1, 1>>>(p); } // a comment
END
  jq -n --arg tree "$PWD/project" --arg cc "${CC[*]} --offload-arch=$ARCH -O2 -g" \
    '[{directory: $tree, file: "a.hip", command: "\($cc) -c a.hip"}]' >project/compile_commands.json
  local bench=("$ROOT/tests/bench/project" project/compile_commands.json --root project --build "$BUILD" --tools offcut
    --keep kept --json)

  "${bench[@]}" --cases alone,kernel,helper,host >result.json 2>rows || (($? == 1))
  grep 'passed over an edit to first() in a.hip, which changes no kernel' rows
  jq -e '.cases | .cold.code == {kernels: 2, same_resources: 2, same_instructions: 2} and
    (.alone.units[0].tools.offcut.counts | .parts_cached == 0 and .parts_compiled > 0) and
    ([.kernel, .helper, .host] | map(.units[0] | [.place, .file, .kernels_changed, .tools.offcut.hit])) ==
    [["first()", "a.hip", 1, false], ["twice()", "twice.h", 1, false], ["launch()", "a.hip", 0, false]]' result.json

  echo '[{"unit": "a.hip", "case": "host", "old": "a comment", "new": "another"}]' >edits.json
  run -2 "${bench[@]}" --cases host --edits edits.json
  [[ $output == *'in an earlier run'*'the host edit for a.hip changes no host code' ]]

  sed -i 's/2 \* x/3 * x/' project/twice.h
  echo '[{"unit": "*.hip", "case": "helper", "file": "twice.h", "old": "3 * x", "new": "x * x"}]' >edits.json
  "${bench[@]}" --cases helper --edits edits.json >result.json || (($? == 1))
  jq -e '(.units[0].reused | not) and (.cases.helper.units[0] | .place == "line 1" and .kernels_changed == 1)' result.json
}
