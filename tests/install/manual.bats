#!/usr/bin/env bats
# --help, the man pages and the completions are made from the manual's reference. It must say what the tools take, and
# the manual must name nothing that does not exist.
# needs: groff jq libclang python3 scdoc zsh
load ../helpers/common

setup() {
  common_setup
  TOOLS=(offcut offcut-bundle offcut-check offcut-split)
  [[ ! -x $BUILD/bin/offcut-extract ]] || TOOLS+=(offcut-extract)
}

# Prints each command that has options of its own: a tool, and perhaps a word after it.
commands() {
  printf '%s\n' "${TOOLS[@]}" | sed '/^offcut-bundle$/d'
  printf 'offcut-bundle %s\n' create list extract repack
}

# Reads --help, and prints each option as NAME, its letter, and whether it needs a value.
options_in_help() {
  sed -nE 's/^  (-([a-z]), )?--?([a-z][a-z-]+)([ =][A-Z]+)?(  .*)?$/\3 \2 \4/p' | sed -E 's/[ =][A-Z]+$/value/' | sort -u
}

# The same, from the tables for getopt_long() in the C files.
options_in_source() {
  cat "$@" | grep -oE '\{ "[a-z-]+", [a-z]+_argument, NULL, [^}]+\}' |
    sed -E "s/\{ \"([a-z-]+)\", ([a-z]+)_argument, NULL, ('([a-z])')?.*/\1 \4 \2/; s/required$/value/; s/(no|optional)$//" | sort -u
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

# Runs the completion by itself, with an _arguments that prints what it is given.
zsh_offers() {
  # shellcheck disable=SC2016 # zsh expands these.
  zsh -fc 'fpath=($1); shift; autoload _offcut; _arguments() { print -rl -- $@ }; _call_program() { eval ${@:2} }
    words=($@) CURRENT=$# service=$1; _offcut' zsh "$ROOT/share/completion" "$@"
}

# assert_completes SHELL
assert_completes() {
  local words
  while read -ra words; do
    echo "${words[*]}"
    "$1_offers" "${words[@]}" -- >offered
    assert_same_text <("${words[@]}" --help | options_in_help | sed 's/ .*//; s/^/--/') \
      <(grep -oE -- '^(\([^)]*\))?\*?--[a-z-]+' offered | sed 's/^([^)]*)//' | tr -d '*' | sort -u)
  done < <(commands)
}

# render OUTPUT PAGE
render() {
  cmake -DOUTPUT="$1" -DPAGE="$2" -P "$ROOT/cmake/RenderReference.cmake"
}

@test "the reference has exactly the options that each command takes" {
  local tool words sources bundle=$ROOT/bin/bundle
  for tool in "$BUILD"/bin/offcut*; do
    [[ " ${TOOLS[*]} " == *" ${tool##*/} "* ]]
  done
  while read -ra words; do
    case ${words[0]} in
      offcut) sources=("$ROOT"/bin/launcher/*.c) ;;
      offcut-bundle) sources=("$bundle/${words[1]}.c" "$bundle/bundle.h") ;;
      *) sources=("$ROOT/bin/${words[0]}.c") ;;
    esac
    echo "${words[*]}"
    assert_same_text <(options_in_source "${sources[@]}") <("${words[@]}" --help | options_in_help)
    assert_same_text <("${words[@]}" --help) <("${words[@]}" -h)
  done < <(commands)
  assert_same_text <(options_in_source "$bundle"/*.[ch]) <(offcut-bundle --help | options_in_help)
}

@test "the reference has exactly the launcher's settings, with their defaults" {
  # The cache's folder has a default only if there is a home, and its row says so in words.
  env -i OFFCUT_CONFIG=off "$BUILD/bin/offcut" --show-config --json |
    jq -r '.settings[] | "\(.variable) \(.value // "")"' >settings
  printf '%s \n' OFFCUT_CONFIG OFFCUT_SYSTEM_CONFIG >>settings
  awk -F ' *[|] *' '/^\| `OFFCUT_/ { sub(/=.*/, "", $2); print $2, $4 }' "$ROOT/share/doc/settings.md" | tr -d '`' >rows
  assert_same_text <(sort settings) <(sort rows)
  assert_same_text <(cut -d ' ' -f 1 rows) <(offcut --help | sed -nE 's/^  (OFFCUT_[A-Z_]+)=.*/\1/p')
}

@test "the reference lists exactly the keys that a project may set" {
  offcut --show-config | sed -nE 's/^([a-z_]+) =.*/\1 =/p' >.offcut.conf
  touch empty
  env -i OFFCUT_SYSTEM_CONFIG="$PWD/empty" "$BUILD/bin/offcut" --show-config --json 2>warnings >shown
  # shellcheck disable=SC2016 # Markdown's backquotes
  assert_same_text <(jq -r '.settings | to_entries[] | select(.value.source == "project").key' shown | sort) \
    <(sed -n '/may only say/,/Other keys/p' "$ROOT/share/doc/settings.md" | grep -oE '`[a-z_]+`' | tr -d '`' | sort)
}

@test "the manual's links, options and variables exist" {
  "$ROOT/tests/tools/check-manual" "$ROOT" "$ROOT/README.md" "$ROOT"/share/doc/{,reference/}*.md
}

@test "a link, option or variable that does not exist is found" {
  cat >page.md <<'END'
# A `page`, here
[good](#a-page-here), [bad](#a-page), [bad](gone.md), `offcut-bundle list --json --codec lz4`, `OFFCUT_JOBS`, `OFFCUT_JOSB`
```sh
offcut hipcc --genco k.hip && offcut --stats --zero
offcut-split --compile -o a.o \
  --fast a.ll -- clang --offload-arch=gfx90a
```
END
  run -1 "$ROOT/tests/tools/check-manual" "$ROOT" page.md
  assert_same_text <(echo "$output") <(printf 'page.md: %s\n' '#a-page: no such heading' 'gone.md: no such file' \
    'offcut has no option --zero' 'offcut-split has no option --fast' 'offcut-bundle list has no option --codec' \
    'OFFCUT_JOSB is not in the code')
}

# shellcheck disable=SC2016 # Markdown's backquotes
@test "punctuation reaches --help and the man page as it is written, and other Markdown is refused" {
  need scdoc groff
  local marks='a;b [c] "d" e\f g_h i*j ??/ %s ${k} @l@.'
  printf '<!-- t(1) - test -->\n# t\n\n%s\n\n```\nt [-x]\n```\n\n## Options\n\n' "$marks" >t.md
  printf '| Option | Meaning |\n|---|---|\n| `-x N` | %s More. |\n' "$marks" >>t.md
  render help.c t.md
  mkdir common
  echo 'extern const struct cli_help { const char *command, *text; } cli_helps[];' >common/cli.h
  printf '#include <stdio.h>\nint main(void) { return fputs(cli_helps[0].text, stdout) < 0; }\n' >>help.c
  cc -std=c11 help.c -o help
  assert_same_text <(./help) <(printf 'usage: t [-x]\n\n%s\n\nOptions:\n  -x N                  %s\n' "$marks" "$marks")
  render t.scd t.md
  scdoc <t.scd | groff -man -Tascii -P-cbou >page
  [[ $(grep -cF "$marks" page) == 2 ]]
  grep -qF "$marks More." page

  printf '\n> A quotation\n' >>t.md
  run -1 render t.scd t.md
  [[ $output == *t.md*quotation* ]]
}

@test "bash completes the options of --help, commands and values" {
  assert_completes bash
  [[ $(bash_offers offcut-bundle re) == repack ]]
  [[ $(bash_offers offcut-bundle list --com) == "" ]]
  [[ $(bash_offers offcut-bundle create --compress m) == max ]]
  [[ $(bash_offers offcut-bundle create --compress = f) == fast ]]
  [[ $(bash_offers offcut-check --ignore not-ex) == not-examined ]]
  [[ $(bash_offers offcut offcut-sp) == offcut-split* ]]
  [[ $(bash_offers offcut --run offcut-sp) == offcut-split* ]]
}

@test "zsh completes the options of --help" {
  need zsh
  assert_completes zsh
  zsh_offers offcut-bundle repack -- >offered
  grep -qx -- '--codec=\[Compress NVIDIA code .* (the default)\]:name:(auto lz4 zstd)' offered
  grep -qx -- '(-j --jobs)-j+\[.*\]:n: ' offered
  grep -qx -- '\*--exclude=\[.*\]:text: ' offered
}

@test "an install has the man pages, completions and licence, and nothing outside DESTDIR and its prefix" {
  need scdoc
  local tool name share=stage/opt/offcut/share
  DESTDIR=$PWD/stage cmake --install "$BUILD" --prefix /opt/offcut >/dev/null
  for tool in "${TOOLS[@]}"; do
    grep -q "^$tool .*- " "$share/man/man1/$tool.1"
    "$tool" --help | options_in_help | while read -r name _; do
      sed 's/\\//g' "$share/man/man1/$tool.1" | grep -qE -- "fB--?${name}[ =f]"
    done
    cmp "$ROOT/share/completion/offcut.bash" "$share/bash-completion/completions/$tool"
  done
  grep -q OFFCUT_REMOTE_CACHE "$share/man/man5/offcut.conf.5"
  [[ -s $share/doc/Offcut/reference/offcut.md && -s $share/man/man3/liboffcut.3 ]]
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
