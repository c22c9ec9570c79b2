#!/usr/bin/env bats
# create, repack and offcut-check on a machine whose comgr gives one compressed bundle's code for another.
# needs: jq llvm perl python3 zstd
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format
load ../helpers/bundle
load ../helpers/check
load ../helpers/comgr

setup() {
  check_setup
  find_compilers
  code_object gfx90a code
  offcut-bundle create --compress off -o plain code
  ccob 2 zstd plain >compressed
}

# assert_writes plain|zstd WARNING ARG...: offcut-bundle writes `out` so, and gives that warning or none.
assert_writes() {
  run -0 --separate-stderr offcut-bundle "${@:3}" -o out
  [[ -z $2$stderr || -n $2 && $stderr == *"warning: out: "*"$2"* ]] || { echo "$stderr" && return 1; }
  assert_listing out "(.containers[0].compression.method // \"plain\") == \"$1\""
}

@test "with no mode, AMD code is compressed only if comgr is not known to fail" {
  use_comgr sound
  assert_writes zstd "" create code
  assert_writes zstd "" repack plain
  local kind
  for kind in faulty crashing; do
    use_comgr $kind
    assert_writes plain "not compressed, because the HIP runtime's $LD_LIBRARY_PATH" create code
    assert_writes plain "not compressed, because" repack plain
    assert_writes plain "not compressed, because" repack compressed
    cmp out plain
  done
  { ptx_of sm_80 && seq -f '.global .u32 g%g;' 100; } >k.ptx
  offcut-bundle create --compress off -o nvidia k.ptx
  run -0 --separate-stderr offcut-bundle repack -o out nvidia
  [[ -z $stderr ]]
  assert_listing out '.containers[0].entries[0].compression != null'
}

@test "a named mode is obeyed, with a warning" {
  use_comgr faulty
  assert_writes zstd "use --compress off" create --compress fast code
  assert_writes zstd "use --compress off" repack --compress max plain
  assert_writes zstd "use --compress off" repack --arch gfx90a compressed
  assert_writes plain "" repack --arch gfx90a plain
  assert_writes plain "" repack --compress off compressed
  assert_writes plain "" create --compress off code
}

@test "a compressed bundle fails the check there" {
  use_comgr sound
  assert_clean compressed
  use_comgr faulty
  assert_clean plain
  [[ ! -e comgr-faulty/uses ]]
  assert_check 1 faulty-comgr compressed
  assert_result ".findings[0].message | contains(\"$LD_LIBRARY_PATH\")"
  assert_clean --ignore faulty-comgr compressed
}
