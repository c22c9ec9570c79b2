# shellcheck shell=bash
# One small project in several checkouts, for HIP and CUDA alike. Load after common. COMPILE is the compiler with its
# options, and FLAGS has further ones, in which ROOT stands for the checkout.

# make_checkout FOLDER: the standard input goes to the end of its source.
make_checkout() {
  mkdir -p "$1"/{src,include,build}
  echo '#define VALUE 1001' >"$1/include/value.h"
  cat - <(echo) >"$1/src/k.tail"
  cat - "$1/src/k.tail" >"$1/src/k.cu" <<'END'
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#include "value.h"
namespace { __device__ int counter; __global__ void count(int *p) { *p = ++counter; } }
__global__ void store(int *p) { *p = VALUE; }
void launch(int *p) { count<<<1, 1>>>(p); }
END
}

# compile_in CHECKOUT[:BUILD-FOLDER] [LAUNCHER...]: as CMake would, with absolute paths. Messages go to k.log.
compile_in() (
  local root=$PWD/${1%%:*} folder=build
  [[ $1 != *:* ]] || folder=${1#*:}
  mkdir -p "$root/$folder"
  cd "$root/$folder" || return
  sleep 0.02 # The launcher stores nothing from a file of this very tick.
  "${@:2}" "${COMPILE[@]}" "${FLAGS[@]//ROOT/$root}" -I"$root/include" -MD -MF k.d -c "$root/src/k.cu" -o k.o 2>k.log ||
    { cat k.log >&2 && return 1; }
)

# launch CHECKOUT[:BUILD-FOLDER] [CONDITION]
launch() {
  compile_in "$1" offcut && assert_report ".result == \"split\" and .uncacheable == null and (${2:-true})"
}

# shellcheck disable=SC2034  # for the suites
HIT='.steps_cached == .steps and .parts_compiled == 0 and .miss == null'

# assert_as_if_uncached CHECKOUT[:BUILD-FOLDER]: the files there are those that the launcher writes with no cache.
assert_as_if_uncached() {
  local folder=${1/://} file
  [[ $1 == *:* ]] || folder+=/build
  for file in k.o k.d k.log; do
    mv "$folder/$file" "$folder/$file.cached"
  done
  OFFCUT_CACHE=off compile_in "$1" offcut
  for file in k.o k.d k.log; do
    cmp "$folder/$file" "$folder/$file.cached"
  done
}

# clang's ID follows its arguments, and the launcher adds one to ask for the plan.
symbols_of() {
  nm -j "$1" | sed -E 's/^(__hip_[a-z_]+_)[0-9a-f]{8,}$/\1/'
}

# assert_as_stock CHECKOUT: that, and the compiler alone gives the same symbols and messages.
assert_as_stock() {
  assert_as_if_uncached "$1"
  compile_in "$1"
  assert_same_text <(symbols_of "$1/build/k.o") <(symbols_of "$1/build/k.o.cached")
  cmp "$1"/build/k.log{,.cached}
}

# traced COMMAND...: writes the trace of its launches to trace.json.
traced() {
  rm -f trace.json
  OFFCUT_TRACE=$PWD/trace.json "$@"
}

# Prints how many jobs in that trace have a name that matches.
count_jobs() {
  jq --arg name "$1" '[.[] | select(.ph == "X" and (.name | test($name)))] | length' trace.json
}

# shellcheck disable=SC2034  # for the suites
COMPILER_JOBS='front end|^host$|whole module|part|cudafe|cicc|ptxas|host compile$'
