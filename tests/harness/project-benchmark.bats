#!/usr/bin/env bats
# tests/bench/project, on a project of two tiny units. Its times mean nothing here.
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
