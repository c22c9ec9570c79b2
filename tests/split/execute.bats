#!/usr/bin/env bats
# Split code is run. There may be no GPU, so host programs go through the same splitter, and their output must
# be the unsplit program's.
# needs: clang-14 csmith jq llvm older-llvm python3

load ../helpers/common
load ../helpers/format

setup() {
  common_setup
  need jq
  find_compilers
}

# run_both DRIVER SOURCE [FLAG...]: builds ./whole and ./joined, and compares what they print.
run_both() {
  local driver=$1
  "$driver" -O1 -w -S -emit-llvm -Xclang -disable-llvm-passes "${@:2}" -o module.ll
  "$driver" -O2 -w module.ll -o whole -lm
  rm -rf parts
  offcut-split -n 8 --json -o parts module.ll >parts.json
  "$driver" -O2 -w parts/*.ll -o joined -lm
  # csmith does not promise that a program ends; then `expected` is left empty.
  timeout 2 ./whole >expected || { : >expected && return; }
  timeout 60 ./joined >found
  diff expected found
}

@test "generated C programs print the same checksums" {
  need csmith
  local seed seeds=7 ran=0 parts=0
  ! thorough || seeds=28
  for ((seed = 1; seed <= seeds; seed++)); do
    use_compiler "${COMPILERS[seed % ${#COMPILERS[@]}]}"
    csmith --seed "$seed" --max-funcs 12 --no-argc --output program.c
    # Every second function becomes an entry; the rest, and all variables, stay static.
    sed -i -E 's/^static (.* func_[0-9]*[02468]\()/\1/; s/int print_hash_value = 0/int print_hash_value = 1/' program.c
    run_both "$LLVM/clang" program.c -I/usr/include/csmith "-g$((seed % 2 * 2))"
    [[ -s expected ]] || continue
    grep -q '^checksum = ' expected
    ran=$((ran + 1)) parts=$((parts + $(jq '.parts | length' parts.json)))
  done
  echo "$ran programs ran, in $parts parts"
  ((7 * ran >= 5 * seeds && parts >= 2 * ran))
}

@test "generated call graphs with shared state, tables and pointers behave the same" {
  need python3
  local seed
  for seed in {1..9}; do
    use_compiler "${COMPILERS[seed % ${#COMPILERS[@]}]}"
    "$ROOT/tests/tools/generate-program" "$seed" >program.c
    run_both "$LLVM/clang" program.c "-g$((seed % 2 * 2))"
    jq -e '.parts | length >= 4' parts.json
    [[ $(wc -l <expected) -gt 20 ]]
  done
}

@test "C++ with exceptions, templates, virtual calls and constructors behaves the same" {
  local dir
  for dir in "${COMPILERS[@]}"; do
    run_both "$dir/clang++" -std=c++17 -g "$ROOT/tests/fixtures/host.cpp"
    jq -e '.parts | length >= 4' parts.json
    [[ $(head -n 1 expected) == "constructed once" ]]
  done
}

@test "IR with typed pointers, from clang 14" {
  need clang-14 python3
  "$ROOT/tests/tools/generate-program" 1 >program.c
  run_both clang-14 program.c
  [[ -s expected ]]
  grep -q 'i8\*' parts/*.ll
}
