#!/usr/bin/env bats
# Offcut under a compiler's name, and the mirrors of `offcut --run`. tests/install/any-build.bats has whole builds.
# needs: ccache hipcc jq llvm python3
# shellcheck disable=SC2016,SC2030,SC2031  # scripts expand their own variables; each test has its own

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/links

setup() {
  launcher_setup
  links_setup
  printf '#include <hip/hip_runtime.h>\n__attribute__((global)) void k(int *p) { *p = 1; }\n' >k.hip
  HIP=("${CC[@]:1}" --offload-arch=gfx90a -O2 -c k.hip)
}

# named FOLDER NAME PROGRAM: links the program there under that name.
named() {
  mkdir -p "$1"
  ln -s "$(command -v "$3")" "$1/$2"
}

# toolkit FOLDER NAME HEADER: one whose compiler prints its own path and its arguments.
toolkit() {
  script "$1/bin/$2" 'echo "$0 $*"'
  mkdir -p "$1/include"
  touch "$1/include/$3"
}

@test "a link compiles as the compiler does, and then hits" {
  "$LLVM/clang++" "${HIP[@]}" -o stock.o
  PATH=$LINKS:$LLVM:$PATH compiles_then_hits clang++ "${HIP[@]}"
  assert_same_code stock.o k.o
  need hipcc
  PATH=$LINKS:$PATH compiles_then_hits hipcc --offload-arch=gfx90a -c k.hip
}

@test "queries, plain C++ and errors are the compiler's" {
  local words
  echo 'int main() { return 7; }' >plain.cpp
  for words in --version --help -dumpversion -print-resource-dir '-E plain.cpp' '' --stats --run absent.cpp; do
    # shellcheck disable=SC2086
    assert_same_text <("$LLVM/clang++" $words 2>&1 || echo "status $?") \
      <(PATH=$LINKS:$LLVM:$PATH clang++ $words 2>&1 || echo "status $?")
  done
  "$LLVM/clang++" -c plain.cpp -o stock.o
  PATH=$LINKS:$LLVM:$PATH clang++ -x c++ -c - -o piped.o <plain.cpp
  nm piped.o | grep -qw main
  PATH=$LINKS:$LLVM:$PATH clang++ -c plain.cpp
  assert_report '.result == "passed-through"'
  cmp stock.o plain.o
}

@test "copies, hard links and other installations are passed over, under any compiler's name" {
  local name
  mkdir -p copy hard other/bin
  cp "$BUILD/bin/offcut" other/bin
  strip other/bin/offcut
  for name in clang++-22 x86_64-linux-gnu-g++-12 mpicxx CC; do
    named own "$name" offcut
    named other/links "$name" "$PWD/other/bin/offcut"
    ln other/bin/offcut "hard/$name"
    cp "$BUILD/bin/offcut" "copy/$name"
    script "real/$name" 'echo real'
    [[ $(PATH=$PWD/own:$PWD/other/links:$PWD/hard:copy:$PWD/own:$PWD/real:$PATH "$name" --version) == real ]]
    [[ $(PATH=$PWD/hard:copy:$PWD/own:$PWD/real:$PATH "$name" --version) == real ]]
  done
  jq -es --arg real "$PWD/real/" 'length == 8 and all(.compiler | startswith($real))' "$OFFCUT_REPORT"
}

@test "the search starts after the link's folder, or at the start if that is not on PATH" {
  toolkit before amdclang++ hip
  toolkit after amdclang++ hip
  [[ $(PATH=$PWD/before/bin:$LINKS/:$PWD/after/bin:$PATH "$LINKS/amdclang++" a) == "$PWD/after/bin/amdclang++ a" ]]
  [[ $(PATH=$PWD/before/bin:$PWD/after/bin:$PATH "$LINKS/amdclang++" a) == "$PWD/before/bin/amdclang++ a" ]]
  [[ $(PATH=$PWD/before/bin:$LINKS "$LINKS/amdclang++" a) == "$PWD/before/bin/amdclang++ a" ]]
  [[ $(ROCM_PATH=$PWD/after PATH=$LINKS "$LINKS/amdclang++" a) == "$PWD/after/bin/amdclang++ a" ]]
  named lone clang++-999 offcut
  PATH=$PWD/lone:$PATH run -127 clang++-999 --version
  [[ $output == "offcut: error: $PWD/lone/clang++-999 is a link to Offcut, and PATH has no real clang++-999" ]]
}

@test "the launcher and --doctor see through a link" {
  PATH=$LINKS:$LLVM:$PATH compiles_then_hits offcut clang++ "${HIP[@]}"
  PATH=$LLVM:$PATH offcut "$LINKS/clang++" "${HIP[@]}"
  assert_one_split ".compiler == \"$LLVM/clang++\" and .steps_cached == .steps"
  mkdir real
  script real/hipcc 'exit 1'
  ROCM_PATH=$PWD/none PATH=$LINKS:$PWD/real run -1 "$BUILD/bin/offcut" --doctor --json
  [[ $(jq -r '.toolchains[].compiler' <<<"$output" | grep -v /cuda/) == "$PWD/real/hipcc" ]]
}

@test "a compiler that meets a link again is built once" {
  named mixed clang++ offcut
  named mixed hipcc offcut
  touch mixed/other
  script real/hipcc 'exec clang++ "$@"'
  export PATH=$PWD/mixed:$PWD/real:$LLVM:$PATH
  compiles_then_hits hipcc "${HIP[@]}"
  OFFCUT_STRICT=0 hipcc "${HIP[@]}" -save-temps
  jq -es 'map(.fallback) == ["intermediate-output"]' "$OFFCUT_REPORT"
}

@test "the compiler does not see a folder that has only links" {
  script real/hipcc 'echo "$PATH"'
  [[ $(PATH=$LINKS:$PWD/real::$PATH hipcc --version) == "$PWD/real::$PATH" ]]
}

@test "nvcc's host compiler may be a link, and another one behind it is a miss" {
  need nvcc
  named mixed g++ offcut
  named mixed nvcc offcut
  touch mixed/other
  script new/g++ "exec $(command -v g++) -DNEW \"\$@\""
  printf '__global__ void k() {}\n#ifdef NEW\nint is_new;\n#endif\n' >k.cu
  PATH=$PWD/mixed:$PATH compiles_then_hits nvcc -ccbin "$PWD/mixed/g++" -c k.cu
  assert_lacks is_new nm k.o
  PATH=$PWD/mixed:$PWD/new:$PATH nvcc -ccbin "$PWD/mixed/g++" -c k.cu
  assert_one_split true
  nm k.o | grep -q is_new
}

@test "a wrapper that calls the link back runs once for each command" {
  script site/clang++ "exec $LINKS/clang++ -DSITE \"\$@\""
  script real/clang++ 'echo "$*"'
  [[ $(PATH=$LINKS:$PWD/site:$PWD/real:$PATH timeout 60 clang++ --version) == '-DSITE --version' ]]
  [[ $(PATH=$PWD/site:$LINKS:$PWD/real:$PATH timeout 60 clang++ --version) == '-DSITE --version' ]]
  PATH=$LINKS:$PWD/site run -127 "$(command -v timeout)" 60 clang++ --version
  printf '#ifndef SITE\n#error\n#endif\n' >>k.hip
  PATH=$LINKS:$PWD/site:$LLVM:$PATH compiles_then_hits timeout 120 clang++ "${HIP[@]}"
}

@test "behind our links, ccache's get the commands without device code" {
  need ccache
  named cc clang++ ccache
  echo 'int x;' >plain.cpp
  export PATH=$LINKS:$PWD/cc:$LLVM:$PATH
  compiles_then_hits timeout 120 clang++ "${HIP[@]}"
  timeout 60 clang++ -c plain.cpp
  timeout 60 clang++ -c plain.cpp
  [[ $(ccache --print-stats | awk '/_cache_hit/ { n += $2 } END { print n }') == 1 ]]
}

@test "in front of our links, ccache works, and notices another compiler behind them" {
  need ccache
  named cc clang++ ccache
  PATH=$PWD/cc:$LINKS:$LLVM:$PATH compiles_then_hits timeout 120 clang++ "${HIP[@]}"
  echo 'int function() { return 1; }' >plain.cpp
  touch -d '1 hour ago' plain.cpp
  script new/clang++ "exec $LLVM/clang++ -ffunction-sections \"\$@\""
  PATH=$PWD/cc:$LINKS:$LLVM:$PATH clang++ -c plain.cpp
  assert_lacks .text._Z readelf -SW plain.o
  PATH=$PWD/cc:$LINKS:$PWD/new:$PATH clang++ -c plain.cpp
  readelf -SW plain.o | grep -qF .text._Z
}

@test "OFFCUT_DISABLE runs the compiler alone, whatever the settings are" {
  "$LLVM/clang++" "${HIP[@]}" -o k.o
  mv k.o stock.o
  export PATH=$LINKS:$LLVM:$PATH
  OFFCUT_DISABLE=1 OFFCUT_JOBS=many clang++ "${HIP[@]}" -o k.o
  OFFCUT_DISABLE=Yes offcut clang++ "${HIP[@]}" -o k.o
  assert_same_code stock.o k.o
  [[ ! -e $OFFCUT_REPORT && ! -e $OFFCUT_CACHE_DIR ]]
  OFFCUT_DISABLE=maybe run -2 clang++ "${HIP[@]}"
  [[ $output == *"OFFCUT_DISABLE is 'maybe'"* ]]
  OFFCUT_DISABLE=0 clang++ "${HIP[@]}"
  assert_split
}

@test "a hard link can serve parts to its own runner" {
  mkdir hard
  cp "$BUILD/bin/offcut" hard/clang++
  OFFCUT_RUNNER=env PATH=$PWD/hard:$LLVM:$PATH clang++ "${HIP[@]}"
  assert_split '.runner_parts > 0 and .runner_failures == 0'
}

@test "--run: each way to find a toolkit leads to its files, and to Offcut" {
  toolkit "it's cuda" nvcc cuda_runtime.h
  toolkit rocm hipcc hip
  named alternatives hipcc "$PWD/rocm/bin/hipcc"
  script ./find 'for root in "$(dirname "$(dirname "$(which "$1")")")" "$(dirname "$(realpath "$(which "$1")")")/.."; do' \
    '[[ -e $root/include/$2 ]] && "$root/bin/$1" --version || exit 1; done'
  export PATH="$LINKS:$PWD/it's cuda/bin:$PWD/alternatives:$PATH"
  run -0 offcut --run ./find nvcc cuda_runtime.h
  [[ $output == "$PWD/it's cuda/bin/nvcc --version"$'\n'"$PWD/it's cuda/bin/nvcc --version" ]]
  run -0 offcut --run offcut --run ./find hipcc hip
  [[ $output == "$PWD/rocm/bin/hipcc --version"$'\n'"$PWD/rocm/bin/hipcc --version" ]]
  [[ $(wc -l <"$OFFCUT_REPORT") == 4 ]]
}

@test "--run: a variable keeps its own toolkit, and the compiler gets the true value" {
  toolkit named nvcc cuda_runtime.h
  toolkit searched nvcc cuda_runtime.h
  script named/bin/nvcc 'echo "$CUDA_HOME $CUDA_PATH $PATH"'
  export PATH=$PWD/searched/bin:$PATH CUDA_HOME=$PWD/named/ CUDA_PATH=/absent
  [[ $(offcut --run sh -c '"$CUDA_HOME/bin/nvcc" --version') == "$PWD/named /absent $PATH" ]]
  assert_report ".compiler == \"$PWD/named/bin/nvcc\""
  [[ $(offcut --run nvcc @a) == "$PWD/searched/bin/nvcc @a" ]]
}

@test "--run: other programs stay where they are, and a mirror follows its toolkit" {
  toolkit env nvcc cuda_runtime.h
  script env/bin/python true
  script env/bin/ptxas true
  export PATH=$PWD/env/bin:$PATH
  [[ $(offcut --run which python) == "$PWD/env/bin/python" ]]
  local nvcc
  nvcc=$(offcut --run which nvcc)
  [[ ${nvcc%/*}/ptxas -ef env/bin/ptxas ]]
  rm env/bin/ptxas
  mkdir env/lib64
  [[ $(offcut --run which nvcc) == "$nvcc" && ! -L ${nvcc%/*}/ptxas && ${nvcc%/bin/*}/lib64 -ef env/lib64 ]]
  offcut --clear
  [[ $(PATH=/usr/bin "$nvcc" a) == "$PWD/env/bin/nvcc a" ]]
}

@test "--run passes on its command's words, secrets and status, and explains what is wrong" {
  echo expanded >words
  OFFCUT_REMOTE_TOKEN=secret run -3 offcut --run sh -c 'echo "$OFFCUT_REMOTE_TOKEN $*"; exit 3' sh @words --help
  [[ $output == 'secret @words --help' ]]
  run -2 offcut --run
  run -127 offcut --run absent-command
  PATH=$LLVM:$PATH XDG_STATE_HOME=$PWD/words run -1 offcut --run true
  [[ $output == "offcut: error: $PWD/words"* ]]
}

@test "the installed links lead to the launcher, wherever the install is moved" {
  local name
  DESTDIR=$PWD/stage cmake --install "$BUILD" --prefix /opt/offcut >/dev/null
  mv stage/opt/offcut moved
  for name in amdclang++ clang++ hipcc nvcc; do
    [[ -L moved/libexec/offcut/$name && moved/libexec/offcut/$name -ef moved/bin/offcut ]]
  done
}
