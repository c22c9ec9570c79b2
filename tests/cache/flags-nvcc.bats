#!/usr/bin/env bats
# Flags of real builds under nvcc: they are split and cached, and a hit leaves the files that nvcc leaves.
# needs: cuobjdump jq nvcc12 older-llvm python3
# shellcheck disable=SC2016,SC2030,SC2031  # dollar signs are for nvcc's shell; each test has its own variables

load ../helpers/common
load ../helpers/cuda

setup() {
  cuda_setup
  export OFFCUT_PARTS=1
  mkdir work
  cd work || return
  cat >k.cu <<'END'
__global__ void scale(float *p) { p[threadIdx.x] *= 1001.f; }
__global__ void count(int *p) { ++*p; }
int answer(int x)
{
    return x + 6;
}
int main(int argc, char **) { return answer(argc); }
END
}

# Its own names stand for nvcc's temporary ones, and times are left out.
without_temporary_names() {
  sed -E 's|([^ :]*/)?(tmpxft_[0-9a-f_]*-[0-9]+_)?k\.(cudafe1\|fatbin)|k.\3|g; s/time = [0-9.]+/time/' "$@"
}

# like_nvcc ARG...: nvcc, a miss and a hit print the same and write files of the same names, which are in out/.
# nvcc's are then in ../stock, and those of the miss are the same as those of the hit.
like_nvcc() {
  local round launcher
  for round in stock miss hit; do
    launcher=(offcut)
    [[ $round != stock ]] || launcher=()
    rm -rf out "../$round"
    mkdir out
    "${launcher[@]}" "${NVCC:-nvcc}" -arch=sm_80 "$@" >../printed 2>&1 || { cat ../printed >&2 && return 1; }
    { find . | sort && without_temporary_names ../printed; } >"../$round.txt"
    cp -r out "../$round"
    diff ../stock.txt "../$round.txt"
    [[ $round != miss ]] || assert_report '.result == "split" and .uncacheable == null and .steps_cached < .steps'
  done
  assert_report '.result == "split" and .steps == 1 and .steps_cached == 1'
  diff -r ../miss ../hit
}

# Where a dependency file breaks its lines depends on those names.
words_of() {
  without_temporary_names "$1" | tr -s ' \\\n' '\n'
}

# same_as_stock FILE...
same_as_stock() {
  local file
  for file; do
    assert_same_text <(words_of "../stock/$file") <(words_of "out/$file")
  done
}

# Links the object, runs it, and checks what gcov then says of the source.
assert_coverage() {
  nvcc --no-device-link "$1" -Xcompiler --coverage -o ../program
  run -7 ../program
  gcov -t "$1" 2>../gcov.log | grep -Eq '^ +1: +5: +return x \+ 6;'
}

@test "GCC's split DWARF, coverage notes, stack usage and dependency file come back" {
  need gcov readelf
  local flags=(-c k.cu -g -Xcompiler '-gsplit-dwarf,--coverage,-fstack-usage,-MMD')
  OFFCUT_PARTS=2 like_nvcc "${flags[@]}" -o out/k.cu.o
  [[ $(echo out/*) == 'out/k.cu.d out/k.cu.dwo out/k.cu.gcno out/k.cu.o out/k.cu.su' ]]
  same_as_stock k.cu.su k.cu.d
  assert_same_sass ../stock/k.cu.o out/k.cu.o
  readelf --debug-dump=info,follow-links out/k.cu.o 2>../readelf.log | grep -q 'DW_AT_name .*answer'
  assert_coverage out/k.cu.o

  # The object records its own name. Verifying it runs nvcc, whose notes would not fit.
  OFFCUT_PARTS=2 OFFCUT_VERIFY=1 offcut nvcc -arch=sm_80 "${flags[@]}" -o out/other.o
  assert_parts '.parts_compiled == 0'
  grep -q out/other.dwo out/other.o
  assert_coverage out/other.o
}

@test "so do clang's, and its time trace" {
  need clang++-19
  like_nvcc -c k.cu -o out/k.o -g -ccbin clang++-19 -Xptxas -v \
    -Xcompiler -gsplit-dwarf,--coverage,-fstack-usage,-ftime-trace=out/time.json,-MD,-MF,out/host.d,-MT,goal
  [[ $(echo out/*) == 'out/host.d out/k.dwo out/k.gcno out/k.o out/k.su out/time.json' ]]
  same_as_stock k.su host.d
  jq -e 'any(.traceEvents[]; .name == "Backend")' out/time.json
  grep -q 'Used [0-9]* registers' ../printed
}

@test "with CUDA 12 too, and the host compiler's dependency file replaces nvcc's" {
  need_nvcc12
  like_nvcc -c k.cu -o out/k.o -MD -g --resource-usage -Xcompiler '-gsplit-dwarf,"-Wp,-MD,out/k.d"'
  [[ -s out/k.dwo ]]
  same_as_stock k.d
  grep -q 'Used [0-9]* registers' ../printed
}

@test "sanitizers, and -src-in-ptx unless the PTX is the output" {
  like_nvcc -c k.cu -o out/k.o -lineinfo -src-in-ptx --no-compress -Xcompiler -fsanitize=address,-fsanitize=undefined
  assert_same_text <(nm -u ../stock/k.o) <(nm -u out/k.o)
  assert_same_text <(cuobjdump -ptx ../stock/k.o | grep .) <(cuobjdump -ptx out/k.o | grep .)
  run -1 offcut nvcc -ptx k.cu -lineinfo -src-in-ptx
  [[ $output == *'cicc is given -show-src'* ]]
}

@test "a precompiled header counts when it comes, changes and goes" {
  precompile() {
    echo "static const char mark[] __attribute__((used)) = \"$1\";" >../other.h
    gcc -x c++-header ../other.h -o include/first.h.gch
  }
  expect() {
    offcut nvcc -c k.cu -I include -Xcompiler -include,first.h,-Winvalid-pch 2>../printed
    assert_report '.result == "split" and .uncacheable == null'
    [[ $(strings k.o | grep ^version || echo none) == "$1" ]]
  }
  mkdir include
  echo '#define UNUSED 1' >include/first.h
  expect none
  precompile version-1
  expect version-1
  precompile version-2
  expect version-2
  expect version-2
  assert_report '.steps_cached == .steps'
  echo junk >include/first.h.gch
  expect none
  grep -q 'too short to be a PCH' ../printed
}

@test "a dollar sign means what it does to nvcc's shell, also behind a wrapper" {
  echo 'int main() { return ONE + TWO + THREE; }' >k.cu
  local flags=(k.cu '-DONE=$FIRST' -Xcompiler '$MORE' -Xlinker '-rpath,$ORIGIN/a' -Xlinker '-rpath=\$ORIGIN/b' -o 'out/${FIRST}.exe')
  export FIRST=1 MORE='-DTWO=2 -DTHREE=4'
  like_nvcc "${flags[@]}"
  run -7 out/1.exe
  assert_same_text <(readelf -d ../stock/1.exe | grep PATH) <(readelf -d out/1.exe | grep PATH)
  printf '#!/bin/sh\nexport FIRST=11\nexec %s "$@"\n' "$(command -v nvcc)" >../nvcc
  chmod +x ../nvcc
  offcut ../nvcc -arch=sm_80 "${flags[@]}"
  assert_report '.result == "split"'
  run -17 out/11.exe
}

@test "files that cannot be told or replaced keep a unit out of the cache" {
  ln -s real.d link.d
  offcut nvcc -c k.cu -Xcompiler -MD,-MF,link.d
  assert_report '.uncacheable == "link.d is not a regular file"'
  [[ -L link.d && -s real.d ]]
  offcut nvcc -c k.cu -Xcompiler -fstack-usage,-dumpbase,elsewhere
  assert_report '.uncacheable == "the host compiler is given -dumpbase"'
  [[ -s elsewhere.su ]]
  run -1 offcut nvcc -cubin k.cu -Xcompiler -MD,-MF,k.d
  [[ $output == *'several steps write k.d'* ]]
}

@test "a failed compile leaves the old side files, and -MP alone leaves nvcc's dependency file" {
  offcut nvcc -c k.cu -Xcompiler -fstack-usage
  cp k.su old.su
  offcut nvcc -c k.cu -ccbin clang++-19 -MD -Xcompiler -MP
  grep -q cuda_runtime.h k.d
  echo 'int bad = nothing;' >>k.cu
  run ! offcut nvcc -c k.cu -Xcompiler -fstack-usage
  cmp k.su old.su
}
