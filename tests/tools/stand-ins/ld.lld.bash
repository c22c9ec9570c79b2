# shellcheck shell=bash
# Stands in for a later lld, with lld 22. That reads clang 23's bitcode once it has no summary and the old triple.
set -eu
here=${0%/*} work=$(mktemp -d) arguments=() output='' triple=''
trap 'rm -r "$work"' EXIT

# rewrite TRIPLE IN OUT
rewrite() {
  "$here/clang-23" -cc1 -triple "$1" -Wno-override-module -emit-llvm-bc -emit-llvm-uselists -disable-llvm-passes \
    -x ir "$2" -o "$3"
}

previous=''
for word; do
  if [[ $previous == -o ]]; then
    output=$word
  elif [[ -f $word ]] && read -rN 2 magic <"$word" && [[ $magic == BC ]]; then
    triple=$(LC_ALL=C grep -aoE -m 1 'amdgpu[0-9a-f.]+-amd-amdhsa' "$word" || true)
    rewrite amdgcn-amd-amdhsa "$word" "$work/${#arguments[@]}.bc"
    word=$work/${#arguments[@]}.bc
  fi
  arguments+=("$word") previous=$word
done
"$here/lld" -flavor gnu "${arguments[@]}"
if [[ -n $triple && $* == *--plugin-opt=emit-llvm* ]]; then
  rewrite "$triple" "$output" "$work/linked.bc"
  cp "$work/linked.bc" "$output"
fi
