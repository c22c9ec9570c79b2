#!/usr/bin/env bats
# What runs again under nvcc after a change, and that nothing stale is returned.
# needs: ccache cuobjdump jq llvm python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../../helpers/common
load ../../helpers/cuda

setup() {
  cuda_setup
  export OFFCUT_PARTS=4 OFFCUT_TRACE=$PWD/trace.json
  small_cuda_source >k.cu
}

build() {
  rm -f "$OFFCUT_TRACE"
  offcut "${NVCC:-nvcc}" -gencode arch=compute_80,code=sm_80 "$@"
}

# Prints the compilers that the latest build ran.
ran() {
  jq -r '[.[].name | select(test("^(cicc|cudafe|ptxas|host compile$)"))] | unique | join(",")' "$OFFCUT_TRACE"
}

# has_constant FILE HEX
has_constant() {
  cuobjdump -sass "$1" | grep -q ", $2 ;"
}

@test "nothing, one kernel, a comment, another name and another folder" {
  build -c "$PWD/k.cu"
  assert_parts '.parts == 4 and .parts_compiled == 4 and .uncacheable == null'
  cp k.o first.o
  touch k.cu
  build -c "$PWD/k.cu" -o other.o --threads 4
  assert_parts '.parts_cached == 4 and .steps_cached == .steps'
  [[ $(ran) == '' ]]
  cmp first.o other.o

  sed -i 's/1001.f/1002.f/' k.cu
  build -c "$PWD/k.cu"
  assert_parts '.parts_compiled == 1'
  [[ $(ran) == 'cicc,cudafe++,ptxas' ]]
  OFFCUT_CACHE=off OFFCUT_JOBS=1 build -c "$PWD/k.cu" -o fresh.o
  cmp k.o fresh.o
  has_constant k.o 1002

  sed -i '2s|^|// a comment\n\n\n\n\n\n\n\n\n\n|; 3s|{|{\n|' k.cu
  build -c "$PWD/k.cu"
  assert_parts '.steps_cached == .steps'
  cmp k.o fresh.o

  mkdir elsewhere
  cd elsewhere
  build -c "$BATS_TEST_TMPDIR/k.cu"
  assert_parts '.parts_compiled == 0'
  cmp k.o ../k.o
}

@test "an edit to a template recompiles its instances alone" {
  build -fatbin k.cu
  sed -i 's/+= N/*= N + 1/' k.cu
  build -fatbin k.cu
  assert_parts '.parts_compiled == 2'
}

@test "line numbers count where the code can see them" {
  echo '__global__ void where(int *p) { *p = __builtin_LINE(); }' >>k.cu
  export OFFCUT_PARTS=2
  build -fatbin k.cu
  has_constant k.fatbin 0x6
  sed -i '2s/{/{\n/' k.cu
  build -fatbin k.cu
  assert_parts
  has_constant k.fatbin 0x7
}

@test "headers: device-only, shadowed, sought, and behind a link" {
  mkdir early late first-version second-version
  echo '#define A 0x11' >late/a.h
  echo '#define C 0x100' >first-version/c.h
  echo '#define C 0x200' >second-version/c.h
  # GCC reports a system header by its real path, if that is shorter.
  local link=$PWD/a-link-with-a-name-that-is-longer
  ln -s first-version "$link"
  cat >h.cu <<'END'
#ifdef __CUDA_ARCH__
#include <a.h>
#include <c.h>
#if !__has_include("b.h")
#define B 0
#else
#define B 0x1000
#endif
__global__ void k(int *p) { *p = A + B + C; }
#endif
END
  expect() {
    build -fatbin h.cu -I early -I late -isystem "$link"
    assert_report '.result == "split" and .uncacheable == null'
    has_constant h.fatbin "$1"
  }
  expect 0x111
  echo '#define A 0x12' >late/a.h
  expect 0x112
  echo '#define A 0x13' >early/a.h
  expect 0x113
  touch b.h
  expect 0x1113
  ln -sfn second-version "$link"
  expect 0x1213
  expect 0x1213
  assert_report '.steps_cached == .steps'
}

@test "a header that #pragma once skipped, and a folder that appears behind ccache" {
  need ccache
  mkdir a b masquerade
  ln -s "$(command -v ccache)" masquerade/gcc
  export PATH=$PWD/masquerade:$PATH CCACHE_DIR=$PWD/ccache
  echo '#pragma once' | tee a/c.h >b/c.h
  touch -r a/c.h b/c.h
  echo '#define M 0x100' >a/m.h
  printf '#include "a/c.h"\n#include "b/c.h"\n#include <m.h>\n#ifndef N\n#define N 1\n#endif
__global__ void k(int *p) { *p = M + N; }\n' >o.cu
  build -fatbin o.cu -I new -I a
  has_constant o.fatbin 0x101
  echo '#define N 2' >>b/c.h
  build -fatbin o.cu -I new -I a
  has_constant o.fatbin 0x102
  mkdir new
  echo '#define M 0x200' >new/m.h
  build -fatbin o.cu -I new -I a
  has_constant o.fatbin 0x202
}

@test "line information names the folder of each build" {
  local folder
  for folder in one two; do
    mkdir "$folder"
    (cd "$folder" && OFFCUT_PARTS=2 offcut nvcc -ptx -lineinfo ../k.cu)
    assert_parts
    grep -q "^\s*.file.*/$folder/" "$folder/k.ptx"
  done
}

@test "the environment, and the clock" {
  printf '#include <v.h>\n__global__ void k(int *p) { *p = V + W; }\n' >e.cu
  mkdir one two
  echo '#define V 0x10' >one/v.h
  echo '#define V 0x20' >two/v.h
  CPATH=one NVCC_APPEND_FLAGS=-DW=1 build -fatbin e.cu
  has_constant e.fatbin 0x11
  CPATH=two NVCC_APPEND_FLAGS=-DW=1 build -fatbin e.cu
  has_constant e.fatbin 0x21
  CPATH=two NVCC_APPEND_FLAGS=-DW=2 build -fatbin e.cu
  has_constant e.fatbin 0x22

  echo '__global__ void k(int *p) { *p = __TIME__[7]; }' >t.cu
  SOURCE_DATE_EPOCH=1 build -fatbin t.cu
  assert_report '.uncacheable | contains("__TIME__")'
  SOURCE_DATE_EPOCH=2 build -fatbin t.cu
  has_constant t.fatbin 0x32
}

@test "each program and libdevice is in the keys" {
  local real tool
  real=$(nvcc --dryrun -c k.cu 2>&1 | sed -n 's/^#\$ NVVMIR_LIBRARY_DIR=//p')
  mkdir tools
  cp "$real/libdevice.10.bc" tools
  for tool in gcc cudafe++ ptxas cicc; do
    printf '#!/bin/sh\nexec %s "$@"\n' "$(PATH=$real/../bin:$PATH command -v "$tool")" >"tools/$tool"
  done
  chmod +x tools/*
  edited_nvcc "s|^#\\\$ PATH=|&$PWD/tools:|; s,\\(CICC_PATH\\|NVVMIR_LIBRARY_DIR\\)=.*,\\1=$PWD/tools,"
  export NVCC=bin/nvcc OFFCUT_PARTS=2
  build -c k.cu
  local -A expected=([gcc]='host compile' [cudafe++]=cudafe++ [ptxas]=ptxas [cicc]='cicc part,cicc survey')
  for tool in "${!expected[@]}"; do
    echo '# changed' >>"tools/$tool"
    build -c k.cu
    diff <(ran) <(echo "${expected[$tool]}")
  done
  head -c 4 /dev/zero >>tools/libdevice.10.bc
  build -c k.cu
  assert_parts '.parts_cached == 0'
}

@test "another ptxas behind an unchanged script, a library on the plan's path, and a further image are misses" {
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  mkdir tools lib
  cp "$(cuda_bin)/ptxas" real-ptxas
  cp -L "$(ldd real-ptxas | awk '/libm\./ { print $3 }')" lib
  printf '#!/bin/sh\nexec %s "$@"\n' "$PWD/real-ptxas" >tools/ptxas
  chmod +x tools/ptxas
  edited_nvcc "s|^#\\\$ PATH=|&$PWD/tools:|; s|^#\\\$ LD_LIBRARY_PATH=|&$PWD/lib:|"
  printf '.version 7.0\n.target sm_80\n.address_size 64\n.visible .entry first() { ret; }\n' >more.ptx
  # The inner quotes keep nvcc from splitting at the commas.
  set -- -fatbin k.cu -Xfatbin '"--image3=kind=ptx,sm=80,file=more.ptx"'
  export NVCC=bin/nvcc OFFCUT_PARTS=1
  build "$@"
  sed -i s/first/second/ more.ptx
  build "$@"
  [[ $(count_lines . ran) == 0 ]]
  cuobjdump -ptx k.fatbin | grep -q second
  echo >>real-ptxas
  build "$@"
  [[ $(ran) == ptxas ]]
  echo >>lib/libm.so.6
  build "$@"
  [[ $(ran) == *ptxas ]]
}

@test "a damaged cache is a miss" {
  OFFCUT_PARTS=2 build -c k.cu -o first.o
  find "$OFFCUT_CACHE_DIR/v1" -type f -exec truncate -s -3 {} +
  OFFCUT_PARTS=2 build -c k.cu
  assert_parts '.parts_cached == 0 and .steps_cached == 0'
  cmp first.o k.o
}

@test "with line information, the cubin has the source's present time and size" {
  export OFFCUT_PARTS=1
  times_in() {
    readelf --debug-dump=rawline "$1" 2>readelf.log | awk '$NF == "k.cu" { print $3, $4; found = 1 } END { exit !found }'
  }
  local compiler change
  for compiler in 'nvcc -arch=sm_80 -lineinfo -cubin' \
    "clang++-22 -w -nocudainc -nocudalib --cuda-path=$(cuda_bin)/.. --cuda-gpu-arch=sm_80 -O2 -gline-tables-only --cuda-device-only -c"; do
    need "${compiler%% *}"
    echo '__attribute__((global)) void k(int *p) { *p = 1; } // a' >k.cu
    for change in 'touch -d 2020-01-01' 'touch -d 2021-01-01' 'sed -i s/a$/longer/'; do
      $change k.cu
      # shellcheck disable=SC2086  # a command line
      offcut $compiler k.cu -o k.cubin
      assert_report '.result == "split" and .uncacheable == null'
      [[ $(times_in k.cubin) == "$(stat -c '%Y %s' k.cu)" ]]
    done
  done
}

@test "a raw string keeps its #include lines" {
  printf 'const char *text = R"(\n#include <kept.h>\n)", *more = R"x()\n#include "also.h"\n)x";\n#include <new>\n' >>k.cu
  OFFCUT_PARTS=1 build -c k.cu
  assert_report '.result == "split" and .uncacheable == null'
  [[ $(strings k.o | grep -cE '^#include (<kept.h>|"also.h")$') == 2 ]]
}

@test "coverage notes name no file in the project but the source" {
  need gcov
  echo 'int main() {}' >>k.cu
  OFFCUT_PARTS=1 build -c k.cu -Xcompiler --coverage
  assert_report '.result == "split"'
  gcov -n k.gcno >report.txt 2>&1
  [[ $(grep "^File '[^/]" report.txt) == "File 'k.cu'" ]]
}

@test "cicc gets nvcc's very text where that shows: a lambda under -G, and kept comments" {
  printf '#include <new> // kept\n__global__ void l(int *p) { [&] { *p = 1; }(); }\n' >>k.cu
  local flag
  for flag in -G -Xcompiler=-C; do
    OFFCUT_PARTS=1 nvcc_both -ptx k.cu "$flag"
    assert_report '.result == "split"'
    cmp stock.out split.out
  done
}

@test "a host option that is not known to leave other files alone keeps the unit out of the cache" {
  local round
  for round in 1 2; do
    build -c k.cu -g -Xcompiler -fsplit-wide-types -o "$round.o"
    assert_parts ".uncacheable == \"the host compiler is given -fsplit-wide-types\" and .parts_cached == $((round * 4 - 4))"
    [[ $(ran) == *'host compile'* ]]
  done
  cmp 1.o 2.o
}

@test "one more real architecture runs ptxas for that one alone" {
  build -c k.cu
  build -c k.cu -gencode arch=compute_80,code=sm_86
  jq -e 'map(select(.name == "ptxas")) | length == 1' "$OFFCUT_TRACE"
}

@test "the job graph has ptxas wait for the parts, and the object for ptxas and the host compile" {
  build -c k.cu
  jq -e '.[] | select(.name == "job_graph").args.nodes | . as $nodes |
    def jobs_before($job): [$nodes[] | select(.job == $job) | .after[] | $nodes[.[0]].job];
    (jobs_before("fatbinary") | map(select(. == "cicc part")) | length == 4) and
    (jobs_before("fatbinary") | any(. == "ptxas") and any(. == "take kernels") and all(. != "host compile")) and
    (jobs_before("embed") | any(. == "fatbinary") and any(. == "host compile"))' "$OFFCUT_TRACE"
}
