# shellcheck shell=bash
# Completion for Offcut's tools. It does not need bash-completion, but with it the compiler's own completion works too.

# _offcut_offer OPTIONS [WORDS]: completes an option, an option's value, or else one of the words. Without any match,
# bash offers file names.
_offcut_offer() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices=${2:-}
  # bash cuts --option=value into three words.
  if [[ $word == = ]]; then
    word=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  case $previous in
    --compress) choices='off fast max' ;;
    --codec) choices='auto lz4 zstd' ;;
    --bundle-version) choices='2 3' ;;
    --target) choices='opencl cuda hip host' ;;
    --ignore | --fail-on) choices="warning note $(offcut-check --list-checks 2>/dev/null | cut -d ' ' -f 1)" ;;
    *) [[ $word != -* ]] || choices="$1 --help --version" ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

_offcut() {
  if [[ ${COMP_WORDS[1]} == -* ]]; then
    _offcut_offer '--clear --doctor --json --serve-part --show-config --stats'
  elif declare -F _comp_command_offset >/dev/null; then
    _comp_command_offset 1
  elif declare -F _command_offset >/dev/null; then
    _command_offset 1
  elif ((COMP_CWORD == 1)); then
    mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[1]}")
  fi
}

_offcut_bundle() {
  if ((COMP_CWORD == 1)); then
    _offcut_offer '' 'create list extract repack'
    return
  fi
  local options=''
  case ${COMP_WORDS[1]} in
    create) options='--bundle-version --codec --compress --output' ;;
    list) options='--all-sections --json --kernels --summary' ;;
    extract) options='--all-sections --arch --host --output' ;;
    repack)
      options='--allow-missing --arch --codec --compress --debug-dir --exclude --in-place --jobs --output --per-arch
        --strip-debug'
      ;;
  esac
  _offcut_offer "$options --max-size"
}

_offcut_check() {
  _offcut_offer '--against --all --arch --budget --fail-on --html --ignore --json --list-checks --max-size --min-driver
    --exclude --min-rocm --resources --sarif --together --write-budget'
}

_offcut_extract() {
  _offcut_offer '--auto --depfile --inexact --output --quiet --reorder --target'
}

_offcut_split() {
  _offcut_offer '--compile --join --json --linker --llvm-dis --output --parts'
}

complete -o default -F _offcut offcut
complete -o default -F _offcut_bundle offcut-bundle
complete -o default -F _offcut_check offcut-check
complete -o default -F _offcut_extract offcut-extract
complete -o default -F _offcut_split offcut-split
