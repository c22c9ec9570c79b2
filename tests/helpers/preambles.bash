# shellcheck shell=bash
# A small project whose sources start with one header. Load after common, format and launcher. FLAGS has further options.

# header TEXT, source_file TEXT [NAME]: the second comes after an #include of the first.
header() {
  printf '#pragma once\n#include <hip/hip_runtime.h>\n%s\n' "$1" >common.h
}

source_file() {
  printf '#include "common.h"\n%s\n__global__ void store(int *p) { *p = 1; }\n' "$1" >"${2:-k.hip}"
}

# Comments that make common.h worth a preamble.
add_weight() {
  head -c 600000 /dev/zero | tr '\0' ' ' >>common.h
}

# compile NAME [LAUNCHER]: makes NAME.o, .d, .log and .status from SOURCE.
compile() {
  local status=0
  rm -f out.o out.d
  sleep 0.02 # The launcher stores nothing from a file of this very tick.
  "${@:2}" "${CC[@]}" --offload-arch="$ARCH" -O2 -cuid=1 "${FLAGS[@]}" -MD -MF out.d -c "${SOURCE:-k.hip}" -o out.o 2>"$1.log" || status=$?
  echo "$status" >"$1.status"
  ((status)) || { mv out.o "$1.o" && mv out.d "$1.d"; }
}

# as_without CONDITION: the report of a launch with the present setting meets it. The status, the messages and the
# dependencies are the stock compiler's, and the object is the one that is built with no preamble.
as_without() {
  compile with offcut
  assert_report ".fallback == null and ($1)"
  compile stock
  diff with.log stock.log
  cmp with.status stock.status
  [ "$(cat stock.status)" = 0 ] || return 0
  OFFCUT_PREAMBLES=never compile without offcut
  assert_report '.preambles_used == 0 and .steps_cached == 0'
  cmp with.o without.o
  diff with.d without.d
  diff <(grep -o '[^ \]*' with.d | sort) <(grep -o '[^ \]*' stock.d | sort)
}

# shellcheck disable=SC2034  # for the suites
USED='.preambles_used == 2'
