# Loaded by every suite. tests/run builds the tools; OFFCUT_TEST_BUILD names another build folder.
bats_require_minimum_version 1.8.0

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
BUILD=${OFFCUT_TEST_BUILD:-$ROOT/build}
PATH=$BUILD/bin:$PATH
export OFFCUT_CONFIG=off # The machine's files of settings are not for tests.

# Gives the test a folder, a cache and a report of its own, and makes any fallback an error.
common_setup() {
  cd "$BATS_TEST_TMPDIR" || return
  unset MAKEFLAGS OFFCUT_JOBS OFFCUT_PARTS OFFCUT_CACHE OFFCUT_CACHE_SIZE OFFCUT_COMPRESS OFFCUT_MIN_ROCM \
    OFFCUT_TRACE OFFCUT_VERIFY "${!OFFCUT_REMOTE_@}" "${!OFFCUT_RUNNER@}"
  export OFFCUT_STRICT=1 OFFCUT_CACHE_DIR=$PWD/cache OFFCUT_REPORT=$PWD/report.jsonl
  export OFFCUT_JOB_MEMORY=1M # so that job counts do not depend on the machine's memory
}

# uses NEED...: tells tests/run, which holds it against the suite's line "# needs:". See tests/needs.bash.
uses() {
  [[ -z ${OFFCUT_TEST_USES:-} ]] || printf '%s\n' "$@" >>"$OFFCUT_TEST_USES"
}

# Skips the test unless every named program is installed.
need() {
  local program
  uses "$@"
  for program; do
    command -v "$program" >/dev/null || skip "$program is not installed"
  done
}

# Whether to add the compilers, architectures and inputs that CI has no time for.
thorough() {
  [[ -n ${OFFCUT_TEST_THOROUGH:-} ]]
}

# Skips the test unless there is an nvcc of CUDA 12, and puts it into NVCC.
need_nvcc12() {
  uses nvcc12
  [[ -n ${OFFCUT_TEST_NVCC12:-} ]] || skip "nvcc 12 is not installed"
  # shellcheck disable=SC2034  # for the suites
  NVCC=$OFFCUT_TEST_NVCC12
}

# The same for CUDA 13.3.
need_nvcc133() {
  uses nvcc133
  [[ -n ${OFFCUT_TEST_NVCC133:-} ]] || skip "nvcc 13.3 is not installed"
  # shellcheck disable=SC2034  # for the suites
  NVCC=$OFFCUT_TEST_NVCC133
}

# wait_until COMMAND...: gives it a minute to succeed.
wait_until() {
  local tries
  for ((tries = 0; tries < 1200; tries++)); do
    "$@" && return
    sleep 0.05
  done
  echo "never true: $*" >&2
  return 1
}

# The shell ignores a command that fails inside $(...) in a condition, inside <(...), or early in a pipeline. The next
# helpers are for assertions that its missing output would satisfy.

# count_lines REGEX COMMAND...: prints how many lines of its output match. If the command fails, prints nothing, which
# equals no number, and fails.
count_lines() {
  local text
  text=$("${@:2}") || return
  printf %s "$text" | grep -cE -- "$1" || (($? == 1))
}

# assert_lacks TEXT COMMAND...: the command succeeds, and does not print the text.
assert_lacks() {
  local text
  text=$("${@:2}") || return
  [[ $text != *"$1"* ]] && return
  echo "'$1' is in the output of: ${*:2}" >&2
  return 1
}

# assert_same_text FILE FILE: they are equal, and not empty.
assert_same_text() {
  local first second
  first=$(cat "$1") && second=$(cat "$2") || return
  [[ -n $first ]] || { echo "there is no text to compare" >&2 && return 1; }
  diff <(echo "$first") <(echo "$second")
}

# assert_differ TEXT TEXT: neither is empty, and they are not equal.
assert_differ() {
  [[ -n $1 && -n $2 && $1 != "$2" ]] && return
  echo "expected two different texts, got '$1' and '$2'" >&2
  return 1
}

# Fails unless the jq condition holds for the launcher's latest command.
assert_report() {
  tail -n 1 "$OFFCUT_REPORT" | jq -e "$1" >/dev/null && return
  echo "expected $1 of: $(tail -n 1 "$OFFCUT_REPORT")" >&2
  return 1
}

# cuda_bin [NVCC]: prints the folder of the toolkit's programs. The nvcc on PATH may be a script that lies elsewhere.
cuda_bin() {
  "${1:-nvcc}" --dryrun -c -x cu /dev/null 2>&1 | sed -n 's/^#\$ _HERE_=//p' | grep -m 1 .
}
