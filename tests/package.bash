# shellcheck shell=bash
# For suites that use Offcut as it is installed, and not from the build folder.

# For setup_file. The tree is moved after the install, to a path with a space, so every test shows relocation.
install_package() {
  export PREFIX="$BATS_FILE_TMPDIR/moved prefix"
  DESTDIR=$BATS_FILE_TMPDIR/stage cmake --install "$BUILD" --prefix /opt/offcut >/dev/null
  mv "$BATS_FILE_TMPDIR/stage/opt/offcut" "$PREFIX"
}

package_setup() {
  common_setup
  need hipcc jq ninja make
  unset CC CXX CFLAGS CXXFLAGS HIPFLAGS "${!CMAKE_@}"
  PATH=$PREFIX/bin:$PATH
  CMAKE=cmake
}

# The toolchain's HIP release, as 100 * major + minor.
hip_release() {
  hipconfig --version | awk -F . '{ print 100 * $1 + $2 }'
}

need_hip_language() {
  (($(hip_release) >= 600)) || skip "CMake's HIP language does not find this toolchain"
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

# What assert_bundle finds if compression is left to auto.
automatic() {
  if (($(hip_release) >= 602)); then echo zstd; else echo plain; fi
}

assert_same_code() {
  "$ROOT/tests/tools/compare-code" "$1" "$2" >comparison.json
  cat comparison.json
  jq -e '.kernels > 0 and ([.[] | arrays | length] | add) == 0' comparison.json
}
