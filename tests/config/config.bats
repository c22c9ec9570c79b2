#!/usr/bin/env bats
# Settings from files, and --show-config.
# needs: jq llvm
# shellcheck disable=SC2030,SC2031 # bats sets `output` in each test.
load ../helpers/common
load ../helpers/format

setup() {
  common_setup
  need jq
  unset OFFCUT_CONFIG OFFCUT_STRICT OFFCUT_CACHE_DIR OFFCUT_REPORT OFFCUT_JOB_MEMORY OFFCUT_TRUSTED_PROJECTS \
    XDG_CONFIG_HOME XDG_CACHE_HOME
  top=$(pwd -P)
  system=$top/system.conf user=$top/home/.config/offcut/offcut.conf project="$top/my project/.offcut.conf"
  export HOME=$top/home OFFCUT_SYSTEM_CONFIG=$system
  mkdir -p "${user%/*}" "my project/build/deep"
  touch "$system" "$project"
  cd "my project/build/deep" || return
}

# assert_setting KEY "VALUE SOURCE"
assert_setting() {
  local found
  found=$(offcut --show-config --json | jq -r --arg key "$1" '.settings[$key] | "\(.value) \(.source)"')
  [[ $found == "$2" ]] && return
  echo "$1: expected '$2', found '$found'" >&2
  return 1
}

@test "the environment wins over the project, the user and the system, and each is named" {
  printf '%s\n' 'jobs = 1' 'parts = 1' 'compress = 1' 'cache_size = 1G' 'verify = on' >"$system"
  printf '%s\n' 'jobs = 2' 'parts = 2' 'compress = 2' 'verify =' >"$user"
  printf '%s\n' '# A comment.' 'jobs = 3' 'parts = 3' >"$project"
  OFFCUT_JOBS=4 OFFCUT_PARTS='' run -0 offcut --show-config
  tr -s ' ' <<<"$output" >shown
  grep -Fx 'jobs = 4 # environment: OFFCUT_JOBS' shown
  grep -Fx "parts = 3 # project: $project:3" shown
  grep -Fx "compress = 2 # user: $user:3" shown
  grep -Fx "cache_size = 1G # system: $system:4" shown
  grep -Fx "verify = off # user: $user:4" shown
  grep -Fx "cache_dir = $HOME/.cache/offcut # default" shown
  offcut --show-config --json | jq -e --arg path "$project" '.files.project == {$path, unread: null} and
    .settings.parts == {value: "3", source: "project", variable: "OFFCUT_PARTS", $path, line: 3}'

  OFFCUT_JOBS=auto assert_setting jobs "auto environment"
  OFFCUT_CONFIG=off assert_setting cache_size "5G default"
  XDG_CONFIG_HOME=$top/other assert_setting compress "1 system"
  echo 'jobs = 5' >../.offcut.conf # Only the nearest counts.
  assert_setting parts "2 user"
  OFFCUT_CONFIG=shown assert_setting cache_size "1G project"
}

@test "a compile obeys the files" {
  find_compilers
  kernels one two three >k.hip
  printf '%s\n' 'report = ~/report.jsonl' 'cache_dir = store' >"$user"
  printf '%s\n' 'strict = yes' 'parts = 3' 'compress = max' >"$project"
  offcut "$LLVM/clang++" -nogpuinc -nogpulib -B "$LLVM" --offload-arch=gfx90a --cuda-device-only -c k.hip -o k.hipfb
  OFFCUT_REPORT=$HOME/report.jsonl assert_report '.parts == 3 and .compression == "max"'
  [[ -d ${user%/*}/store ]]
}

@test "files are read as people save them" {
  printf '\xef\xbb\xbfOFFCUT_JOBS=7\r\n\r\n  Cache-Size\t= "2 GiB"  # plenty\r\nreport = /a#b/c d\r\nSTRICT = True' >"$user"
  assert_setting jobs "7 user"
  assert_setting cache_size "2 GiB user"
  assert_setting report "/a#b/c d user"
  assert_setting strict "True user"
}

# refused TEXT MESSAGE: with that as the second line of the project's file, nothing is run.
refused() {
  printf '%s\n' 'cache = on' "$1" >"$project"
  run -2 offcut touch ran
  [[ $output == "offcut: error: $project:2: "$2 && ! -e ran ]]
}

@test "a mistake is named with its place and the nearest valid word" {
  refused 'comprses = max' "'comprses' is not a setting; the nearest is 'compress'"
  refused 'OFFCUT_CACHEDIR = x' "'OFFCUT_CACHEDIR' is not a setting; the nearest is 'cache_dir'"
  refused 'compress = fsat' "compress is 'fsat'; expected auto, *; the nearest is 'fast'"
  refused 'compress = 30' "compress is '30'; expected *; the nearest is 22"
  refused 'strict = ture' "strict is 'ture'; expected on or off *; the nearest is 'true'"
  refused 'job_memory = 4X' "job_memory is '4X'; expected a size such as 800M or 4G, or off"
  refused '[offcut]' "expected KEY = VALUE, or a comment after #"
  OFFCUT_JOBS=2 refused 'jobs = 0' "jobs is '0'; expected *; the nearest is 1"

  : >"$project"
  OFFCUT_CACHE=of run -2 offcut true
  [[ $output == *"OFFCUT_CACHE is 'of'; expected "*"the nearest is 'off'" ]]
  OFFCUT_CACHE=/var/cache/builds run -2 offcut true
  [[ $output == *"OFFCUT_CACHE is '/var/cache/builds'; expected on or off (or 1 or 0)" ]]
  OFFCUT_JOSB=2 run -0 offcut --show-config
  [[ ${lines[0]} == "offcut: warning: OFFCUT_JOSB is not a setting; the nearest is OFFCUT_JOBS" ]]
}

@test "a character that only looks like a space, a quote or a line end is named" {
  local nbsp=$'\xc2\xa0' open=$'\xe2\x80\x9c' close=$'\xe2\x80\x9d' zero=$'\xe2\x80\x8b'
  export OFFCUT_TRUSTED_PROJECTS=$top
  refused $'# mine\rparts = 7\r' "the line has a carriage return (U+000D); *"
  refused $'# mine\xe2\x80\xa8parts = 7' "the line has a line separator (U+2028); *"
  refused "parts$nbsp= 7" "the line has a no-break space (U+00A0); *"
  refused $'\xef\xbb\xbfparts = 7' "the line has a byte order mark (U+FEFF); *"
  refused "parts = 7$zero" "parts has a zero-width space (U+200B); *"
  refused "cache_dir =$nbsp/x" "cache_dir has a no-break space (U+00A0); *"
  refused "cache_dir = /x$nbsp# mine" "cache_dir has a no-break space (U+00A0); *"
  refused $'cache_dir = /x\xa0' "cache_dir has a no-break space (byte 0xA0); *"
  refused "report = $open/a b$close" "report has a curly quote (U+201C); *"
  refused "runner = srun$nbsp--quiet" "runner has a no-break space (U+00A0); *"
  refused "remote_token = s3cret$zero" "remote_token has a zero-width space (U+200B); *"

  : >"$project"
  local setting
  for setting in "OFFCUT_CACHE_DIR=/x$nbsp" "OFFCUT_JOBS=$nbsp" "OFFCUT_TRUSTED_PROJECTS=/a:$nbsp/b" \
    "OFFCUT_CONFIG=off$nbsp" "${nbsp}OFFCUT_JOBS=2"; do
    run -2 env "$setting" offcut true
    [[ $output == *"${setting%=*} has a no-break space (U+00A0); "* ]]
  done
  OFFCUT_REPORT=$'report\r' run -2 offcut true
  [[ $output == *"OFFCUT_REPORT has a carriage return"* ]]

  # Within a name they are the user's own, as is a letter whose last byte is that of a no-break space.
  local name=/John$'\xe2\x80\x99's${nbsp}files/voil$'\xc3\xa0'
  echo "cache_dir = $name # $open$nbsp$close" >"$project"
  assert_setting cache_dir "$name project"
}

@test "a file that is absent but named, too large, a pipe or not text is refused" {
  OFFCUT_CONFIG=absent run -2 offcut true
  [[ $output == *"/absent: cannot read"* ]]
  printf '\xff\xfej\0o\0' >"$project"
  run -2 offcut true
  [[ $output == *"$project: is UTF-16"* ]]
  truncate -s 1M "$project"
  run -2 offcut true
  [[ $output == *"$project: "*"at most 64 KiB" ]]
  rm "$project"
  mkfifo "$project"
  run -2 timeout 10 offcut true
  [[ $output == *"$project: expected a file"* ]]
}

@test "a checkout sets only how its code is compiled, until the user trusts it" {
  offcut --show-config --json | jq -r '.settings | keys[]' |
    grep -vxE 'jobs|job_memory|parts|preambles|cache|compress|min_rocm|strict|verify' >guarded
  local key
  while read -r key; do
    printf '%s\n' "trusted_projects = $top" "$key = 1" >"$project"
    offcut --show-config --json 2>warnings | jq -e --arg key "$key" '.settings[$key].source == "default"'
    grep -F "warning: $project:2: $key is ignored" warnings
  done <guarded

  echo 'report = written' >"$project"
  run -0 offcut true
  [[ $output == *"report is ignored: to allow it, add that folder to trusted_projects"* ]]
  mkdir "$top/my proj"
  echo "trusted_projects = $top/my proj:.:..:../..:/absent" >"$user"
  offcut true
  [[ ! -e ../../written ]]

  ln -s "$top/my project" "$HOME/link"
  echo 'trusted_projects = /absent : ~/link/' >"$user"
  run -0 offcut true
  [[ -z $output && -s ../../written ]]
  OFFCUT_TRUSTED_PROJECTS=off assert_setting report "null default"
  : >"$user"
  OFFCUT_TRUSTED_PROJECTS=$top assert_setting report "$top/my project/written project"
  OFFCUT_CONFIG=$project assert_setting report "$top/my project/written project"
}

@test "a stranger's file above the working folder is not read" {
  echo 'jobs = 3' >"$project"
  chown 54321 "$project" || skip "only root can give a file away"
  assert_setting jobs "auto default"
  offcut --show-config | grep -Fx "# project file: $project (another user owns it)"
  chown 54321 .
  assert_setting jobs "3 project"
}

@test "a secret is never shown, and a checkout can neither redirect it nor name a runner" {
  printf '%s\n' 'remote_token = s3cret' 'remote_cache = http://me:s3cret@127.0.0.1:1/mine' >"$user"
  printf '%s\n' 'remote_cache = http://127.0.0.1:1/theirs' 'runner = touch ran' >"$project"
  assert_setting remote_token "(hidden) user"
  assert_setting remote_cache "http://(hidden)@127.0.0.1:1/mine user"
  assert_setting runner "null default"
  OFFCUT_REMOTE_TOKEN=s3cret run -0 offcut --show-config
  [[ $output == *remote_token* && $output != *s3cret* ]]
  local line
  for line in 'remote_token = s3cret and more' 'remote_tokne = s3cret' 'remote_token s3cret' 's3cretAAAAAAAAAA==' \
    'remote_cache = htp://me:s3cret@127.0.0.1' 'remote_cache = me:s3cret@127.0.0.1'; do
    echo "$line" >"$user"
    run -2 offcut --show-config
    [[ $output == *"$user:1: "* && $output != *s3cret* ]]
  done
}
