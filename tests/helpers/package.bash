# shellcheck shell=bash
# For suites that use Offcut as it is installed, and not from the build folder.

# For setup_file. The tree is moved after the install, to a path with a space, so every test shows relocation.
install_package() {
  export PREFIX="$BATS_FILE_TMPDIR/moved prefix"
  DESTDIR=$BATS_FILE_TMPDIR/stage cmake --install "$BUILD" --prefix /opt/offcut >/dev/null
  mv "$BATS_FILE_TMPDIR/stage/opt/offcut" "$PREFIX"
}

# package_setup PROGRAM...: those that the test needs, besides the build tools.
package_setup() {
  common_setup
  need jq ninja make "$@"
  unset CC CXX CFLAGS CXXFLAGS HIPFLAGS CUDACXX CUDAHOSTCXX CUDAFLAGS CUDAARCHS "${!CMAKE_@}"
  PATH=$PREFIX/bin:$PATH
  CMAKE=cmake
}

use_oldest_cmake() {
  uses cmake-3.21
  [[ -n ${OFFCUT_TEST_CMAKE:-} ]] || skip "OFFCUT_TEST_CMAKE does not name CMake 3.21"
  CMAKE=$OFFCUT_TEST_CMAKE
  [[ $("$CMAKE" --version) == "cmake version 3.21."* ]]
}

# Whether the toolchain has that HIP release, as 100 * major + minor, or a later one. Without one, the test fails.
has_hip_release() {
  local version
  version=$(hipconfig --version) || exit
  (($(awk -F . '{ print 100 * $1 + $2 }' <<<"$version") >= $1))
}

need_hip_language() {
  has_hip_release 600 || skip "CMake's HIP language does not find this toolchain"
}

# configure OPTION...: the project in "my src", into "my build". Ninja, unless -G says otherwise.
configure() {
  CMAKE_GENERATOR=Ninja "$CMAKE" -Werror=dev -S "my src" -B "my build" "-DCMAKE_PREFIX_PATH=$PREFIX" "$@"
}

# Leaves only this build's commands in the report.
build() {
  : >"$OFFCUT_REPORT"
  "$CMAKE" --build "my build" "$@"
}

# Fails unless the jq condition holds for the array of reported commands that made parts.
assert_splits() {
  jq -se "all(.fallback == null) and (map(select(.parts > 0)) | $1)" "$OFFCUT_REPORT" >/dev/null && return
  echo "expected $1 of: $(cat "$OFFCUT_REPORT")" >&2
  return 1
}

# assert_bundle FILE plain|zstd TARGET=KERNELS...: the file holds one bundle, with exactly these entries.
assert_bundle() {
  local found
  found=$(offcut-bundle list --json "$1" | jq -r '.files[0].containers[] |
    [.compression.method // "plain"] +
    ([.entries[] | select(.kind == "code-object") | "\(.target)=\(.kernel_count)"] | sort) | join(" ")')
  [[ $found == "${*:2}" ]] && return
  echo "$1: expected '${*:2}', found '$found'" >&2
  return 1
}

# assert_fatbin FILE [SECTION] TARGET=KERNELS:plain|lz4|zstd...: the NVIDIA code in the file, or in that section of
# it, is exactly this. Containers without kernels are passed over.
assert_fatbin() {
  local file=$1 section='' found
  [[ $2 == *=* ]] || { section=$2 && shift; }
  found=$(offcut-bundle list --json "$file" | jq -r --arg section "$section" '[.files[0].containers[] |
    select($section == "" or .section == $section) | .entries[] | select(.kernel_count > 0) |
    "\(.target)=\(.kernel_count):\(.compression // "plain")"] | sort | join(" ")')
  [[ $found == "${*:2}" ]] && return
  echo "$file: expected '${*:2}', found '$found'" >&2
  return 1
}

# Whether the toolchain's comgr, with one cache, gives two compressed bundles their own contents.
comgr_is_sound() {
  local folder name id=hipv4-amdgcn-amd-amdhsa--gfx90a
  folder=$(mktemp -d -p "$BATS_TEST_TMPDIR")
  for name in first other; do
    echo "$name" >"$folder/$name"
    offcut-bundle -type=o -compress -targets="$id" -input="$folder/$name" -output="$folder/bundle" >&2 &&
      AMD_COMGR_CACHE_DIR=$folder/cache "$BUILD/tools/comgr-oracle" unbundle "$folder/bundle" "$id" "$folder/found" ||
      exit
  done
  cmp -s "$folder/other" "$folder/found"
}

# What assert_bundle finds if compression is left to auto.
automatic() {
  if has_hip_release 602 && comgr_is_sound; then echo zstd; else echo plain; fi
}

assert_same_code() {
  "$ROOT/tests/tools/compare-code" "$1" "$2" >comparison.json
  cat comparison.json
  jq -e '.kernels > 0 and ([.[] | arrays | length] | add) == 0' comparison.json
}

# project LANGUAGES: the rest of CMakeLists.txt is read from standard input.
project() {
  {
    echo "cmake_minimum_required(VERSION 3.21)"
    echo "project(Sample LANGUAGES $1)"
    echo "find_package(Offcut 0.1 REQUIRED)"
    echo "set(bare -nogpuinc -nogpulib)"
    cat
  } >"my src/CMakeLists.txt"
}

# kernel NAME [FACTOR]
kernel() {
  echo "extern \"C\" __attribute__((global)) void $1(float *p) { *p *= ${2:-3}; }"
}

# A HIP source that also compiles for the host.
launchable_kernel() {
  echo 'struct dim3 { unsigned x, y, z; };'
  echo 'extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);'
  kernel "$@"
}

# A program, in C and C++, that prints the bytes which the target my-kernels holds for a device.
finder() {
  cat <<'END'
#include "my-kernels_fatbin.h"
#include <stdio.h>
int main(int argc, char **argv)
{
    size_t size = 1;
    const char *device = argc > 1 ? argv[1] : NULL;
    const void *image = my_kernels_fatbin_find(device, &size);
    if (image != my_kernels_fatbin_find(device, NULL) || (size_t)image % 4096 || !image != !size)
        return 2;
    return !image || fwrite(image, 1, size, stdout) != size;
}
END
}

assert_finds() {
  "my build/find" "$1" >found
  cmp found "my build/$2"
}

assert_finds_nothing() {
  run -1 "my build/find" "$@"
}

# assert_refused MESSAGE CODE
assert_refused() {
  project NONE <<<"$2"
  run ! configure
  # shellcheck disable=SC2154 # bats sets it.
  [[ $(tr -s ' \n' ' ' <<<"$output") == *"$1"* ]]
}
