#!/usr/bin/env bats
# repack --in-place, the debhelper add-on and the RPM macros, judged by the packages that dh and rpmbuild make.
# needs: debhelper dwz elfutils hipcc jq llvm perl rpm xz
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format
load sample

setup_file() {
  need cc jq
  [[ $(uname -m) == x86_64 ]] || skip "the inputs are written for x86-64"
  find_compilers
  cd "$BATS_FILE_TMPDIR" || return
  sample_source "$LLVM/clang++" -B "$LLVM"
  mkdir -p perl/Debian/Debhelper/Sequence bin
  cp "$ROOT/share/debhelper/offcut.pm" perl/Debian/Debhelper/Sequence
  # shellcheck disable=SC2016 # the script expands it.
  printf '#!/bin/sh\nprintf %%s "$HIP_RELEASE"\n' >bin/hipconfig
  chmod +x bin/hipconfig
}

setup() {
  common_setup
  mkdir "my source"
  cd "my source" || return
  cp "$BATS_FILE_TMPDIR"/{sample.hip,libsample.so.1} .
  unset DEB_BUILD_OPTIONS
  export PERL5LIB=$BATS_FILE_TMPDIR/perl PATH=$ROOT/share/debhelper:$BATS_FILE_TMPDIR/bin:$PATH HIP_RELEASE=6.3.1-0
}

# form FILE: prints plain or zstd, and debug or stripped.
form() {
  rm -rf pieces
  offcut-bundle extract -o pieces --arch gfx90a "$1" >/dev/null
  offcut-bundle list --json "$1" | jq -j '.files[0].containers[0].compression.method // "plain"'
  if [[ $(readelf -SW pieces/* 2>/dev/null) == *.debug_info* ]]; then echo " debug"; else echo " stripped"; fi
}

# assert_shipped FOLDER: the library is repacked, stripped and loads, and its debug file fits it.
assert_shipped() {
  local library=$1/usr/lib/libsample.so.1
  [[ $(form "$library") == "zstd stripped" ]]
  (($(stat -c %s "$library") + 8192 < $(strip -o stripped libsample.so.1 && stat -c %s stripped)))
  assert_lacks .debug_info readelf -SW "$library"
  eu-unstrip -o joined "$library" "$(find "$1/usr/lib/debug" -type f -name '*.debug')"
  [[ $(readelf -SW joined) == *.debug_info* ]]
  assert_same_text <("$BUILD/tools/hip-registry" ./libsample.so.1 | grep -w -o 'one\|two') \
    <("$BUILD/tools/hip-registry" "./$library" | grep -w -o 'one\|two')
  "$BUILD/tools/hip-registry" "./$library" | grep -qw two
}

stage_debian() {
  need dh
  sample_debian </dev/null
  dh_install
}

# rpm_build INSTALL CHECK
rpm_build() {
  sample_spec "$@" >sample.spec
  rpmbuild -bb --load "$ROOT/share/rpm/macros.offcut" --define "_topdir $BATS_TEST_TMPDIR/rpm" \
    --define "_sourcedir $BATS_FILE_TMPDIR" --define "_dbpath $BATS_TEST_TMPDIR/db" --define '__debug_package 1' \
    --define '_find_debuginfo_dwz_opts --run-dwz' sample.spec
}

@test "--in-place rewrites a tree's device code, and keeps links, modes and other files" {
  mkdir -p tree/{a,b,kept}
  install -m 555 libsample.so.1 "tree/a/lib one.so"
  ln "tree/a/lib one.so" tree/b/hard.so
  ln -s "../a/lib one.so" tree/b/soft.so
  ln -s "$PWD/libsample.so.1" tree/b/outside.so
  cp libsample.so.1 tree/kept
  cp sample.hip "$(command -v cat)" tree
  : >tree/empty
  ls -i tree/{sample.hip,cat,empty,kept/*} libsample.so.1 >before

  run -0 offcut-bundle repack --in-place --exclude /kept/ tree tree/b/soft.so
  [[ $(form tree/b/hard.so) == "zstd debug" ]]
  [[ tree/b/hard.so -ef "tree/a/lib one.so" && -L tree/b/soft.so && $(stat -c %a tree/b/hard.so) == 555 ]]
  ls -i tree/{sample.hip,cat,empty,kept/*} libsample.so.1 >after
  cmp before after
  [[ $(count_lines . find tree -name '.offcut-*') == 0 ]]
}

@test "--in-place names each file that it refuses, and goes on" {
  mkdir tree
  offcut-bundle repack -o tree/a.so --arch gfx1030 libsample.so.1
  cp tree/a.so before.so
  cp libsample.so.1 tree/b.so
  run -1 --separate-stderr offcut-bundle repack --in-place --arch gfx90a tree
  [[ $stderr == *"error: tree/a.so: "*gfx90a* ]]
  cmp before.so tree/a.so
  assert_lacks gfx1030 offcut-bundle list tree/b.so

  run -2 offcut-bundle repack --in-place absent
  [[ $output == *"absent: cannot read"* ]]
  run -2 offcut-bundle repack --in-place -o out tree
  run -2 offcut-bundle repack --in-place
  run -2 offcut-bundle repack --exclude a -o out tree/a.so
}

@test "dh repacks before dwz and strip, and checks after them" {
  need dh dwz eu-unstrip
  printf 'override_dh_offcut_%s:\n\tdh_offcut_%s -- %s\n' repack repack "--compress max" \
    check check "--arch gfx90a,gfx1030" | sample_debian
  run -0 env DEB_RULES_REQUIRES_ROOT=no debian/rules binary
  [[ $output == *dh_offcut_repack*dh_dwz*dh_strip*dh_offcut_check*passed*dh_builddeb* ]]
  dpkg-deb -x ../libsample1_*.deb unpacked
  dpkg-deb -x ../libsample1-dbgsym_*deb unpacked
  assert_shipped unpacked
}

@test "dh_offcut_repack only strips by default, and obeys -X and nostrip" {
  stage_debian
  local library=debian/libsample1/usr/lib/libsample.so.1
  dh_offcut_repack -Xlibsample.so
  DEB_BUILD_OPTIONS=nostrip dh_offcut_repack -- --debug-dir saved
  cmp libsample.so.1 "$library"
  DEB_BUILD_OPTIONS=nostrip dh_offcut_repack -- --compress fast
  [[ $(form "$library") == "zstd debug" ]]
  cp libsample.so.1 "$library"
  dh_offcut_repack
  [[ $(form "$library") == "plain stripped" ]]
}

@test "dh and rpm repack for arm64 too, and leave other hosts' files alone" {
  need rpmbuild
  stage_debian
  local library=debian/libsample1/usr/lib/libsample.so.1 host
  DEB_HOST_ARCH=ppc64el dh_offcut_repack
  cmp libsample.so.1 "$library"
  DEB_HOST_ARCH=arm64 dh_offcut_repack
  [[ $(form "$library") == "plain stripped" ]]
  for host in ppc64le:debug aarch64:stripped; do
    cp libsample.so.1 "$library"
    rpm --target "${host%:*}" --load "$ROOT/share/rpm/macros.offcut" --define "buildroot $PWD/debian/libsample1" \
      --eval %offcut_repack | sh
    [[ $(form "$library") == "plain ${host#*:}" ]]
  done
}

@test "dh_offcut_check fails for a missing GPU, an old runtime, or no device code" {
  stage_debian
  mv debian/libsample1/usr/lib/{libsample.so.1,"it's a \\library.so"}
  run ! dh_offcut_check -- --arch gfx1100
  [[ $output == *missing-architecture* ]]
  DEB_BUILD_OPTIONS=nocheck dh_offcut_check -- --arch gfx1100
  dh_offcut_repack -- --compress fast
  HIP_RELEASE=5.2.1-0 run ! dh_offcut_check
  [[ $output == *runtime-too-old* ]]
  HIP_RELEASE=5.2.1-0 dh_offcut_check -- --min-rocm 6.3
  run ! dh_offcut_check -Xlibrary.so -- --arch gfx90a
  [[ $output == *"no package has device code"* ]]
  dh_offcut_check -i -- --arch gfx90a
}

@test "rpmbuild repacks before dwz and strip, and checks after them" {
  need rpmbuild dwz eu-unstrip
  run -0 rpm_build '%offcut_repack --compress max' '%offcut_check --arch gfx90a,gfx1030'
  local file
  mkdir unpacked
  for file in ../rpm/RPMS/*/*.rpm; do
    rpm2archive - <"$file" | tar -xz -C unpacked
  done
  assert_shipped unpacked
}

@test "rpmbuild fails for code that the installed runtime cannot load" {
  need rpmbuild
  HIP_RELEASE=5.2.1-0 run ! rpm_build '%offcut_repack --compress fast' '%offcut_check'
  [[ $output == *runtime-too-old* ]]
}
