#!/usr/bin/env bats
# Archives, packages and compressed files among the inputs of offcut-check, list, extract and repack.
# needs: debhelper hipcc jq lz4 python3 xz zstd
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/bundle
load ../helpers/check

setup() {
  check_setup
  need xz zstd
  mkdir tree
  ptx_of sm_80 >k.ptx
  offcut-bundle create --compress off -o tree/plain k.ptx
  cp tree/plain code
}

# pack_all: puts the file `code` into many formats, in the folder packed.
pack_all() {
  mkdir -p packed deb/DEBIAN
  python3 -m zipfile -c packed/p.zip code
  { echo '#!/usr/bin/python3' && cat packed/p.zip; } >packed/app.pyz
  tar -cf packed/gnu.tar code
  tar --format=pax -czf packed/pax.tar.gz code
  tar --zstd -cf packed/p.tar.zst code
  gzip -c code >packed/code.gz
  { head -c 2 code | gzip && tail -c +3 code | gzip; } >packed/members.gz
  gzip -c packed/code.gz >packed/twice.gz
  head -c 20 packed/code.gz >packed/cut.gz
  zstd -qc code >packed/code.zst
  xz -c code >packed/libcode.so.1.xz
  xz --format=lzma -c code >packed/code.lzma
  python3 -c 'import bz2, sys; sys.stdout.buffer.write(bz2.compress(sys.stdin.buffer.read()))' <code >packed/code.bz2
  ! command -v lz4 >/dev/null || lz4 -qc code >packed/code.lz4
  printf '\355\253\356\333\3\0' | cat - packed/code.zst >packed/p.rpm
  printf 'Package: pp\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n' >deb/DEBIAN/control
  cp code deb
  chmod 755 deb/DEBIAN
  ! command -v dpkg-deb >/dev/null || dpkg-deb --root-owner-group -b deb packed/p.deb >/dev/null
}

@test "no packed file passes a check, named or in a folder" {
  pack_all
  local file
  for file in packed/*; do
    assert_check 1 not-examined "$file"
    cp "$file" tree/no-extension
    assert_check 1 not-examined tree
    assert_result '.verdict == "incomplete" and [.findings[].file] == ["tree/no-extension"]'
  done
  assert_check 1 not-examined --together code packed/code.gz
  assert_clean --exclude /no-ext tree
  ar rc lib.a code packed/code.gz
  assert_check 1 not-examined lib.a
  assert_result '[.findings[].member] == ["code.gz"]'
}

@test "list, extract and repack say that they did not examine it" {
  pack_all
  cp -r packed before
  local file
  for file in packed/*; do
    run -2 --separate-stderr offcut-bundle list --json "$file"
    [[ $stderr == *"$file: not examined"* ]]
    jq -e '.files[0] | .kind == "packed" and [.not_examined[].reason] == ["packed"]' <<<"$output"
    assert_error "$file: not examined" extract -o out "$file"
    run -1 offcut-bundle repack --in-place "$file"
    [[ $output == *"$file: not examined"* ]]
    run -1 offcut-bundle repack -o out "$file"
    [[ $output == *"$file: not examined"* && ! -e out ]]
  done
  run -0 --separate-stderr offcut-bundle repack --in-place packed tree
  [[ $output == "tree/plain: "* ]]
  for file in packed/*; do
    [[ $stderr == *"warning: $file: not examined"* ]]
  done
  diff -r before packed
  ar rc lib.a code packed/code.gz
  run -0 --separate-stderr offcut-bundle repack --in-place lib.a
  [[ $stderr == *"code.gz: not examined"* ]]
}

@test "compressed manuals are no gap" {
  mkdir -p tree/share/{man/man1,doc}
  echo .TH TOOL 1 >page
  gzip -c page >tree/share/man/man1/a.1.gz
  xz -c page >tree/share/man/man1/b.1.xz
  seq 100000 | gzip >tree/share/doc/changelog.gz
  seq 100000 | zstd -q >tree/share/doc/news.zst
  gzip </dev/null >tree/share/doc/empty.gz
  assert_clean tree
  run -0 --separate-stderr offcut-bundle repack --in-place tree
  [[ -z $stderr ]]
  gzip -c code >tree/share/man/man1/c.1.gz
  assert_check 1 not-examined tree
}

@test "dh_offcut_check takes a man page, and a zip archive only if it is excluded" {
  need dh
  load ../packaging/sample
  sample_debian </dev/null
  local folder=debian/libsample1/usr/share
  mkdir -p $folder/man/man1
  cp code $folder
  echo .TH TOOL 1 | gzip >$folder/man/man1/a.1.gz
  PATH=$ROOT/share/debhelper:$PATH
  unset DEB_BUILD_OPTIONS
  dh_offcut_check
  python3 -m zipfile -c $folder/p.zip code
  run ! dh_offcut_check
  [[ $output == *"p.zip: "*not-examined* ]]
  dh_offcut_check -X.zip
  mv $folder/p.{zip,whl}
  rm $folder/code
  dh_offcut_check -- --arch sm_80
  run ! dh_offcut_check -- --arch sm_75
  [[ $output == *"p.whl/code: "*missing-architecture* ]]
}
