# shellcheck shell=bash
# Stands in for the packager or the linker wrapper of LLVM 24, with that of 22, which knows only the old triple.
arguments=()
for word; do
  [[ ! $word =~ (.*=)amdgpu[0-9a-f.]*(-amd-amdhsa.*) ]] || word=${BASH_REMATCH[1]}amdgcn${BASH_REMATCH[2]}
  arguments+=("$word")
done
exec "${0%-24.bash}" "${arguments[@]}"
