# shellcheck shell=bash
# Helpers for the suites of offcut-check. Load after common and format.

check_setup() {
  common_setup
  need jq python3
}

plant() {
  "$ROOT/tests/tools/plant" "$@"
}

# assert_check STATUS IDS ARG...: the checker ends with that status, and its errors and warnings have exactly these
# IDs, in alphabetical order. Leaves result.json.
assert_check() {
  local status=0 found
  offcut-check --json "${@:3}" >result.json || status=$?
  found=$(jq -r '[.findings[] | select(.severity != "note").id] | unique | join(" ")' result.json)
  [[ $status == "$1" && $found == "$2" ]] && return
  echo "offcut-check ${*:3}: expected $1 and '$2', got $status and '$found'" >&2
  jq -c '.findings[:5][]' result.json >&2
  return 1
}

assert_clean() {
  assert_check 0 "" "$@"
}

# assert_result CONDITION: a jq condition on the latest result.
assert_result() {
  jq -e "$1" result.json >/dev/null && return
  echo "expected $1 of: $(jq -c '.findings |= .[:5] | .kernels |= .[:5]' result.json)" >&2
  return 1
}

# assert_planted ID FILE STATEMENTS: the fault that they plant triggers that error, and nothing else.
assert_planted() {
  plant "$2" planted "$3"
  assert_check 1 "$1" planted
}

# bare_hip ARG...: compiles with the fixtures' mock of HIP's header.
bare_hip() {
  hip -std=c++17 -fhip-new-launch-api -I "$ROOT/tests/fixtures/bare" -include hip/hip_runtime.h -O2 "$@"
}

# bare_code TARGET SOURCE OUT [FLAG...]: a linked code object.
bare_code() {
  bare_hip --cuda-device-only --no-gpu-bundle-output --offload-arch="$1" -c -o "$3" "${@:4}" "$2"
}

# bundle_as OUT ID=FILE...: a plain bundle, with no questions asked.
bundle_as() {
  perl -e 'my ($out, @entries) = map { [split /=/] } @ARGV;
    my ($at, $table, $payloads) = (32, "", "");
    $at += 24 + length $_->[0] for @entries;
    my $padding = -$at % 8;
    for (@entries) {
      open my $in, "<", $_->[1] or die;
      my $code = do { local $/; <$in> } // "";
      $table .= pack("Q<3", $at + $padding + length $payloads, length $code, length $_->[0]) . $_->[0];
      $payloads .= $code . "\0" x (-length($code) % 8);
    }
    open my $file, ">", $out->[0] or die;
    print $file "__CLANG_OFFLOAD_BUNDLE__", pack("Q<", scalar @entries), $table, "\0" x $padding, $payloads' "$@"
}

# ptx_of TARGET [VERSION]: prints a module with the kernel k.
ptx_of() {
  printf '.version %s\n.target %s\n.address_size 64\n' "${2:-8.8}" "$1"
  echo '.visible .entry k(.param .u64 p, .param .u32 n) { .reg .b64 %rd<2>; .reg .b32 %r<2>;
    ld.param.u64 %rd1, [p]; ld.param.u32 %r1, [n]; st.global.u32 [%rd1], %r1; ret; }'
}

# cubin_of TARGET OUT
cubin_of() {
  ptx_of "$1" >"$2.ptx"
  nvcc -cubin -arch="$1" "$2.ptx" -o "$2"
}
