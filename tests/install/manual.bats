#!/usr/bin/env bats
# The man pages and completions say what each tool's --help says, and are installed.
load ../helpers/common

setup() {
  common_setup
  TOOLS=(offcut offcut-bundle offcut-check offcut-split)
  [[ ! -x $BUILD/bin/offcut-extract ]] || TOOLS+=(offcut-extract)
}

long_options() {
  grep -oE -- '(^|[^a-z-])--[a-z][a-z-]+' | sed 's/^[^-]//' | sort -u
}

help_of() {
  "$1" --help
  [[ $1 != offcut-bundle ]] || "$1" repack --help
}

# Prints the words that may stand before an option of the tool, one way a line.
beginnings() {
  echo "$1"
  [[ $1 != offcut-bundle ]] || printf 'offcut-bundle %s\n' create list extract repack
}

# bash_offers WORD...: the last is the one being completed.
# shellcheck disable=SC2034  # the completion reads them
bash_offers() (
  # shellcheck source=share/completion/offcut.bash
  source "$ROOT/share/completion/offcut.bash"
  COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
  "$(complete -p "$1" | awk '{ print $(NF - 1) }')"
  printf '%s\n' "${COMPREPLY[@]}"
)

# Runs the completion with an _arguments that prints what it is given.
zsh_offers() {
  # shellcheck disable=SC2016 # zsh expands these.
  zsh -fc 'fpath=($1); shift; autoload _offcut; _arguments() { print -rl -- $@ }
    words=($@) CURRENT=$# service=$1; _offcut' zsh "$ROOT/share/completion" "$@"
}

# assert_completes SHELL
assert_completes() {
  local tool words
  for tool in "${TOOLS[@]}"; do
    echo "$tool"
    beginnings "$tool" | while read -ra words; do "$1_offers" "${words[@]}" --; done >offered
    assert_same_text <(help_of "$tool" | long_options) <(long_options <offered)
  done
}

@test "each tool's man page has the options and variables of its --help, and no other options" {
  local tool page name
  for tool in "$BUILD"/bin/offcut*; do
    [[ " ${TOOLS[*]} " == *" ${tool##*/} "* ]]
  done
  for tool in "${TOOLS[@]}"; do
    page=$ROOT/share/man/$tool.1.scd
    echo "$page"
    assert_same_text <(help_of "$tool" | long_options) <(grep -E '^\*-' "$page" | long_options)
    for name in $(help_of "$tool" | grep -oE 'OFFCUT_[A-Z_]+'); do
      grep -qw "$name" "$page" || { echo "lacks $name" && false; }
    done
  done
}

@test "bash completes the options of --help, commands and values" {
  assert_completes bash
  [[ $(bash_offers offcut-bundle re) == repack ]]
  [[ $(bash_offers offcut-bundle list --com) == "" ]]
  [[ $(bash_offers offcut-bundle create --compress m) == max ]]
  [[ $(bash_offers offcut-bundle create --compress = f) == fast ]]
  [[ $(bash_offers offcut-check --ignore not-ex) == not-examined ]]
  [[ $(bash_offers offcut offcut-sp) == offcut-split* ]]
}

@test "zsh completes the options of --help" {
  need zsh
  assert_completes zsh
}

@test "an install has the man pages, completions and licence, and nothing outside DESTDIR and its prefix" {
  need scdoc
  local tool share=stage/opt/offcut/share
  DESTDIR=$PWD/stage cmake --install "$BUILD" --prefix /opt/offcut >/dev/null
  for tool in "${TOOLS[@]}"; do
    grep -q "^$tool .*- " "$share/man/man1/$tool.1"
    cmp "$ROOT/share/completion/offcut.bash" "$share/bash-completion/completions/$tool"
  done
  [[ -s $share/zsh/site-functions/_offcut && -s $share/doc/Offcut/LICENSE && -s $share/doc/Offcut/packaging.md ]]
  [[ $(count_lines . find stage ! -type d ! -path 'stage/opt/offcut/*') == 0 ]]
}

@test "the packaging has the project's version" {
  local version
  version=$(offcut --version | cut -d ' ' -f 2)
  [[ $(head -n 1 "$ROOT/share/debian/changelog") == "offcut ($version) "* ]]
  grep -qx "Version: *$version" "$ROOT/share/rpm/offcut.spec"
  grep -qx "  version: $version" "$ROOT/share/conda/recipe.yaml"
}
