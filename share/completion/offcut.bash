# shellcheck shell=bash
# Completion for Offcut's tools, which reads their options from --help. It does not need bash-completion, but with it
# the compiler's own completion works too.

# _offcut_options [COMMAND]: prints the long options of the tool that is being completed.
_offcut_options() {
  "${COMP_WORDS[0]/#\~\//$HOME/}" "$@" --help 2>/dev/null | sed -nE 's/^  (-[a-z], )?(--[a-z-]+).*/\2/p'
}

# _offcut_offer [COMMAND]: completes an option or an option's value. Without any match, bash offers file names.
_offcut_offer() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices=''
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
    *) [[ $word != -* ]] || choices=$(_offcut_options "$@") ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

_offcut_tool() {
  _offcut_offer
}

_offcut() {
  local first=1
  [[ ${COMP_WORDS[1]} != --run ]] || ((COMP_CWORD == 1)) || first=2
  if [[ ${COMP_WORDS[first]} == -* ]]; then
    _offcut_offer
  elif declare -F _comp_command_offset >/dev/null; then
    _comp_command_offset "$first"
  elif declare -F _command_offset >/dev/null; then
    _command_offset "$first"
  elif ((COMP_CWORD == first)); then
    mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[first]}")
  fi
}

_offcut_bundle() {
  local words='create list extract repack'
  if ((COMP_CWORD == 1)); then
    [[ ${COMP_WORDS[1]} != -* ]] || words='--help --version'
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "${COMP_WORDS[1]}")
  elif [[ " $words " == *" ${COMP_WORDS[1]} "* ]]; then
    _offcut_offer "${COMP_WORDS[1]}"
  fi
}

complete -o default -F _offcut offcut
complete -o default -F _offcut_bundle offcut-bundle
complete -o default -F _offcut_tool offcut-check offcut-extract offcut-split
