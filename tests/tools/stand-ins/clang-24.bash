# shellcheck shell=bash
# Stands in for clang 24, with clang 23. Its plans are those in LLVM's tests of the driver: the triple names the
# processor, the device job has no -target-cpu, and the host job takes the fat binary with -foffload-include-binary.
set -euo pipefail
here=${0%/*}
[[ $1 != -cc1 ]] || {
  [[ " $* " != *" -fcuda-include-gpubinary "* ]] || { echo "error: unknown argument: '-fcuda-include-gpubinary'" && exit 1; } >&2
  exec "$here/clang-23" "${@/#-foffload-include-binary/-fcuda-include-gpubinary}"
}

plan() {
  "$here/clang-23" --driver-mode=g++ -B "$here" -### "$@" 2>&1 | sed -E '
    s/clang version 23/clang version 24/
    s|^ "[^"]*" "-cc1"| "'"$here"'/clang-24" "-cc1"|
    s/"-triple" "amdgcn(-amd-amdhsa".*) "-target-cpu" "gfx([0-9]+)([0-9a-f]{2})"/"-triple" "amdgpu\2.\3\1/
    s/"-aux-triple" "amdgcn-/"-aux-triple" "amdgpu-/
    s/triple=amdgcn(-amd-amdhsa,arch=gfx([0-9]+)([0-9a-f]{2})[,:])/triple=amdgpu\2.\3\1/g
    s/(--device-(compiler|linker))=amdgcn-/\1=amdgpu-/g
    s|^ "[^"]*/(llvm-offload-binary\|clang-linker-wrapper)"| "'"$here"'/\1-24"|
    s/"-fcuda-include-gpubinary"/"-foffload-include-binary"/'
}

if [[ " $* " == *" -### "* ]]; then
  plan "$@" >&2
else
  TMPDIR=$(mktemp -d)
  export TMPDIR
  trap 'rm -r "$TMPDIR"' EXIT
  eval "$(plan "$@" | grep '^ "')"
fi
