#!/usr/bin/env bats
# liboffcut, as it is installed. The tools and LLVM's bundler are the oracles.
# needs: jq llvm
# shellcheck disable=SC2030,SC2031 # bats sets `output` in each test.
load ../helpers/common
load ../helpers/format
load ../helpers/package
load ../helpers/runtime

setup_file() {
  install_package
  cd "$BATS_FILE_TMPDIR" || return
  PKG_CONFIG_PATH=$(dirname "$(find "$PREFIX" -name offcut.pc)")
  export PKG_CONFIG_PATH LD_LIBRARY_PATH=$PKG_CONFIG_PATH/..
  eval "cc -std=c99 -Wall -Wextra -Werror $(sanitizer_flags) -o probe \"\$ROOT/tests/fixtures/library/probe.c\" \
    $(pkg-config --cflags --libs offcut)"
  find_compilers
  code_object gfx90a:xnack- a.co
  kernels two three four >other.hip
  hip -O2 --cuda-device-only --no-gpu-bundle-output --offload-arch=gfx1030 -c -o b.co other.hip
  offcut-bundle create -o both.hipfb a.co b.co
  offcut-bundle create --compress off -o one.hipfb a.co
  host_object k.hip both.hipfb both.o
  host_object k.hip one.hipfb one.o
  printf '%s\n' '.version 7.0' '.target sm_80' '.address_size 64' '.visible .entry five() { ret; }' >k.ptx
}

setup() {
  package_setup
  cp "$BATS_FILE_TMPDIR"/{probe,*.co,*.hipfb,*.o,k.ptx} .
}

@test "it exports the header's functions, each with a version, and nothing else" {
  local library=$LD_LIBRARY_PATH/liboffcut.so.0
  readelf -d "$library" | grep -F 'soname: [liboffcut.so.0]'
  cc -E -P "$PREFIX/include/offcut/offcut.h" | grep -v ^typedef | grep -o 'offcut_[a-z_]*(' |
    sed 's/(/@@OFFCUT_0.1/' | sort >declared
  nm -D --defined-only "$library" | awk '$2 != "A" { print $3 }' | sort | diff declared -
  nm -D --undefined-only "$library" >needed
  run -1 grep -wE 'exit|_exit|fork|posix_spawnp?|stdout|stderr|printf|puts' needed
  echo '#include <offcut/offcut.h>' | c++ -x c++ -std=c++11 -pedantic -Werror -fsyntax-only -I "$PREFIX/include" -
}

@test "it walks files, archives and memory, and gives back the bytes that were bundled" {
  ar rc plain.a both.o one.o
  mkdir thin
  ar rcT thin/thin.a both.o one.o
  local call
  for call in "walk plain.a" "memory plain.a" "walk thin/thin.a"; do
    rm -f ./*.bin
    # shellcheck disable=SC2086 # two words
    ./probe $call >walked
    offcut-bundle list --json "${call#* }" |
      jq -r '.files[0].containers[] | "bundle \(.member) \(.section) \(.offset) \(.size)"' | diff - <(grep ^bundle walked)
    printf 'object 1 %s\n' 'gfx90a:xnack- one two' 'gfx1030 two three four' 'gfx90a:xnack- one two' |
      diff - <(grep ^object walked)
    cmp a.co 0.0.bin
    cmp b.co 0.1.bin
    cmp a.co 1.0.bin
  done
  run -0 ./probe walk a.co
  cmp a.co 0.0.bin
}

@test "it writes what offcut-bundle writes, for both vendors" {
  ./probe write out.hipfb compress=fast a.co b.co
  cmp both.hipfb out.hipfb
  cmp both.hipfb made.bin
  ./probe write out.hipfb --compress=off both.hipfb
  find_compilers
  "$LLVM/clang-offload-bundler" -unbundle -type=o -targets=hipv4-amdgcn-amd-amdhsa--gfx1030 -input=out.hipfb -output=back
  cmp b.co back
  ./probe write out.fatbin compress=max k.ptx
  offcut-bundle create --compress max -o tool.fatbin k.ptx
  cmp tool.fatbin out.fatbin
  run -0 ./probe walk out.fatbin
  [[ ${lines[1]} == "object 3 compute_80 five" ]]
  cmp k.ptx 0.0.bin
}

@test "it finds what offcut-check finds" {
  run -0 ./probe check one.o
  [[ $output == "verdict 0" ]]
  ar rc lib.a both.o
  run -0 ./probe check lib.a arch=gfx906 min-rocm=6.0 ignore=runtime-too-old
  [[ ${lines[0]} == "verdict 2" && $output == *"missing-architecture 2 both.o "* ]]
  [[ $output == *"missing-kernel 2 both.o gfx1030 one"* ]]
  run -1 offcut-check --json --arch gfx906 --min-rocm 6.0 --ignore runtime-too-old lib.a
  [[ $output == "$(cat report.json)" ]]
}

@test "a damaged bundle or hidden code is told, and the rest is read" {
  head -c 100 both.hipfb >cut.hipfb
  cat one.hipfb cut.hipfb >two.hipfb
  run -1 ./probe walk two.hipfb
  [[ ${lines[1]} == "object 1 gfx90a:xnack- one two" && ${lines[3]} == "status 2: two.hipfb: at offset "* ]]
  run -1 ./probe walk both.hipfb max-size=1K
  [[ ${lines[1]} == "status 2: both.hipfb: at offset 0: "* ]]
  objcopy --rename-section .hip_fatbin=.elsewhere one.o hidden.o
  run -0 ./probe walk hidden.o
  [[ $output == "omission "*.elsewhere* ]]
  run -0 ./probe walk hidden.o all-sections
  cmp a.co 0.0.bin
  run -0 ./probe check hidden.o
  [[ ${lines[0]} == "verdict 1" ]]
}

# refused MESSAGE ARG...
refused() {
  run -1 ./probe "${@:2}"
  [[ $output == "status $1"* ]]
}

@test "each failure has its number, names its cause, and loses nothing" {
  echo words >text
  : >empty
  refused "1: absent: cannot " walk absent
  refused "2: text: not an offload bundle" walk text
  refused "2: empty: the file is empty" memory empty
  ar rcT thin.a one.o
  refused "4: thin.a: a thin archive" memory thin.a
  refused "5: 'arhc=gfx90a' is not an option here; the nearest is 'arch='" check one.o arhc=gfx90a
  refused "5: 'max-size' is not an option here; the nearest is 'max-size='" walk one.o max-size
  refused "5: no check is called 'spils'" check one.o arch=gfx90a ignore=spils
  refused "5: 'quick' is not a compression mode" write text compress=quick a.co
  refused "5: a bundle needs at least one" write text compress=off
  refused "5: k.ptx: NVIDIA code cannot share" write text compress=off a.co k.ptx
  refused "2: empty: the input is empty" write text compress=off a.co empty
  refused "6: absent/out: cannot " write absent/out compress=off a.co
  [[ $(cat text) == words ]]
}

@test "the example builds with find_package" {
  cp -r "$ROOT/examples/library" "my src"
  configure "-DCMAKE_C_FLAGS=$(sanitizer_flags)"
  build
  unset LD_LIBRARY_PATH
  run -0 "my build/kernels" one.o gfx90a:xnack-
  [[ ${lines[1]} == "gfx90a:xnack- two $(readelf -sW a.co | awk '$8 == "two" { print $3; exit }')" ]]
  run -1 "my build/kernels" one.o gfx906
  [[ $output == *missing-architecture* ]]
}
