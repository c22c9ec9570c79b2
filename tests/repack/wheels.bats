#!/usr/bin/env bats
# Wheels as inputs of offcut-check, list and repack, judged by pip, Python's zipfile and the unpacked files.
# needs: jq llvm patchelf perl pip python3
# shellcheck disable=SC2154  # bats sets stderr
load ../helpers/common
load ../helpers/format
load ../helpers/repack
load ../helpers/check

NAME=demo-1.0-py3-none-any.whl
LIBRARY=demo/lib.so
VENDORED=demo.libs/libfirst-1a2b3c4d.so.1.2

setup_file() {
  repack_setup_file
  need jq patchelf python3
  mkdir -p tree/{demo,demo.libs} pure/demo
  cp lib.so tree/$LIBRARY
  # As auditwheel leaves it.
  c++ -shared -o tree/$VENDORED first.o host.o
  # shellcheck disable=SC2016  # for the loader
  patchelf --set-soname "${VENDORED#*/}" --set-rpath '$ORIGIN' tree/$VENDORED
  echo 'answer = 42' | tee {tree,pure}/demo/__init__.py 'tree/demo/a, "b" é.txt' tree/demo/tool >/dev/null
  : >tree/demo/py.typed
  chmod 750 tree/demo/tool
  chmod 600 tree/demo/py.typed
  wheel make $NAME tree --then 'wheel.comment = b"a comment"'
}

setup() {
  common_setup
  cp -a "$BATS_FILE_TMPDIR"/inputs/* .
}

wheel() {
  "$FIXTURES/wheel" "$@"
}

# pip_install WHEEL FOLDER
pip_install() {
  need pip3
  pip3 --isolated --disable-pip-version-check --no-cache-dir install --quiet --no-index --no-compile --target "$2" "$1"
}

# assert_repacked OLD NEW [MEMBER...]: the new wheel is true, and only these members differ; by default the libraries.
assert_repacked() {
  local changed expected=${*:3}
  changed=$(wheel judge "$1" "$2")
  [[ $changed == "${expected:-$VENDORED $LIBRARY}" ]] || { echo "these differ: $changed" && return 1; }
}

# assert_unreadable TEXT WHEEL [OPTION...]: no tool takes it, and each names the wheel and the cause.
assert_unreadable() {
  run -2 --separate-stderr offcut-check "${@:2}"
  [[ $stderr == *"$2"*"$1"* ]] || { echo "$stderr" && return 1; }
  run -2 --separate-stderr offcut-bundle list "${@:2}"
  [[ $stderr == *"$2"*"$1"* ]]
  refuses 2 "$1" "${@:2}"
}

@test "a repacked wheel installs with pip, and its libraries are those that repack makes of the files" {
  run -0 --separate-stderr repack -o out/ --compress max --strip-debug $NAME
  [[ -z $stderr && ${lines[0]} == "out/$NAME: $(size out/$NAME) bytes, from $(size $NAME); rewrote 4 of 4 containers" ]]
  [[ ${lines[2]} == "out/$NAME: needs ROCm "*'temporary folder' ]]
  local installed=${lines[1]}
  assert_repacked $NAME out/$NAME
  python3 -m zipfile -e out/$NAME unpacked
  [[ $installed == "out/$NAME: its files take $(find unpacked -type f -exec cat {} + | wc -c) bytes, from "* ]]
  pip_install out/$NAME site
  repack --in-place --compress max --strip-debug tree
  diff -r -x '*.dist-info' tree site
  [[ -x site/demo/tool && ! -x site/demo/__init__.py ]]
  [[ $(PYTHONPATH=site python3 -B -c 'import demo; print(demo.answer)') == 42 ]]
  start site/$LIBRARY | grep -x 'caught 7'
  [[ $(head -c 4 seen/2) == CCOB ]]
}

@test "the result depends on nothing but the input, and a second run changes nothing" {
  mkdir one two again
  TZ=UTC repack -o one -j 1 --compress fast $NAME
  cp $NAME renamed
  touch -d yesterday renamed
  (umask 077 && TZ=EST5EDT,M3.2.0,M11.1.0 repack -o two/$NAME -j 3 --compress fast renamed)
  repack -o again --compress fast one/$NAME
  cmp one/$NAME two/$NAME
  cmp one/$NAME again/$NAME
  assert_repacked $NAME two/$NAME
}

@test "stored, streamed and zip64 wheels keep their members' methods, and links stay links" {
  ln -s ../../lib.so tree/demo/link.so
  echo x >tree/demo/$'new\nline\033'
  local form
  for form in --stored --streamed --zip64 '--stored --zip64 --streamed' --record={windows,sha512}; do
    # shellcheck disable=SC2086  # some are several words
    wheel make $NAME tree $form
    run -0 --separate-stderr repack -o out/ --compress fast $NAME
    [[ -z $stderr && ${lines[0]} == *'4 of 4 containers' ]]
    assert_repacked $NAME out/$NAME
    assert_clean --arch gfx1030 $NAME
  done
}

@test "--per-arch gives a wheel for each architecture, under a name that pip takes" {
  repack -o parts --per-arch $NAME
  [[ $(cd parts && echo */*) == "gfx1030/$NAME gfx90a/$NAME" ]]
  assert_repacked $NAME parts/gfx1030/$NAME
  assert_repacked $NAME parts/gfx90a/$NAME
  pip_install parts/gfx90a/$NAME site
  start site/$LIBRARY
  [[ $(targets_in seen/0) == 'gfx90a:xnack+ gfx90a:xnack-' ]]
  assert_clean --arch gfx1030 parts/gfx1030
  assert_check 1 missing-architecture --arch gfx1030 parts/gfx90a
  warns "pip refuses a wheel of this name" -o small.whl $NAME
  run -1 pip_install small.whl site
  run -0 --separate-stderr repack -o demo-1.0-1small-py3-none-any.whl --compress fast $NAME
  [[ -z $stderr ]]
}

@test "a file that is refused stops the whole wheel, unless it is excluded" {
  repack -o tree/$VENDORED --arch gfx90a tree/$VENDORED
  wheel make $NAME tree
  refuses 1 "$NAME/$VENDORED: the container at byte" --arch gfx1030 $NAME
  refuses 1 'no code for gfx1030' --per-arch $NAME
  run -1 repack -o new/ --arch gfx1030 $NAME
  [[ ! -e new ]]
  warns "$VENDORED: some containers have no code" -o out/ --arch gfx1030 --allow-missing $NAME
  # The wheel's own name has the second text, and no member has.
  repack -o out --arch gfx1030 --exclude .libs/ --exclude none $NAME
  assert_repacked $NAME out/$NAME $LIBRARY
  assert_clean --arch gfx1030 --exclude "$NAME/demo.libs" --exclude none $NAME
}

@test "a signature goes only if RECORD changes, and a wrong RECORD is corrected aloud" {
  wheel make $NAME tree --then 'for kind in "jws", "p7s": wheel.writestr("demo-1.0.dist-info/RECORD." + kind, "signed")'
  repack -o same/ --compress off $NAME
  cmp $NAME same/$NAME
  warns 'RECORD.jws: removed' -o out/ --compress fast $NAME
  assert_repacked $NAME out/$NAME
  assert_lacks RECORD. python3 -m zipfile -l out/$NAME
  wheel make $NAME tree --record wrong
  warns "wrong about 3 files, such as demo-1.0.dist-info/METADATA" -o out --compress off $NAME
  wheel judge $NAME out/$NAME
  wheel make $NAME tree --record none
  refuses 2 "$NAME: it has no NAME.dist-info/RECORD" $NAME
  assert_clean $NAME
}

@test "a wheel without device code is copied, and one whose code cannot be repacked is refused" {
  wheel make $NAME pure
  run -0 repack -o out/ $NAME
  [[ $output == "out/$NAME: copied; it has no device code" ]]
  cmp $NAME out/$NAME
  refuses 1 'no device code' --per-arch $NAME
  assert_check 0 no-device-code $NAME
  assert_check 1 missing-architecture --arch gfx90a $NAME
  assert_clean lib.so out/$NAME --together
  cp out/$NAME pure/demo/inner.whl
  wheel make $NAME pure
  warns 'demo/inner.whl: not examined' -o out $NAME
  assert_check 1 not-examined $NAME
  unwrapped code first.hipfb .rodata | assemble pure/demo/hidden.o
  wheel make $NAME pure
  refuses 1 'none of its device code can be repacked' $NAME
}

@test "--in-place and the checker find wheels in a folder" {
  mkdir -p dist/deep
  cp $NAME dist/deep
  chmod 640 dist/deep/$NAME
  ln dist/deep/$NAME dist/linked
  wheel make dist/pure-1-py3-none-any.whl pure
  assert_check 1 missing-architecture --arch gfx1100 dist
  assert_result "[.files[].path] == [\"dist/deep/$NAME/$VENDORED\", \"dist/deep/$NAME/$LIBRARY\"]"
  head -c 5000 $NAME >dist/cut.whl
  local pure
  pure=$(stat -c '%i %y' dist/pure*)
  warns 'dist/cut.whl: the zip archive is damaged or cut short' --in-place --compress fast dist
  assert_repacked $NAME dist/deep/$NAME
  [[ dist/linked -ef dist/deep/$NAME && $(stat -c %a dist/linked) == 640 && $(stat -c '%i %y' dist/pure*) == "$pure" ]]
  run -2 repack --in-place --compress fast dist/cut.whl $NAME
  cmp $NAME dist/linked
  assert_check 2 unreadable dist
}

@test "the checker and list tell of a wheel what they tell of its files, by the members' names" {
  ar rc tree/demo/libsecond.a second.o
  wheel make $NAME tree
  offcut-check --json --write-budget files.budget tree | jq -S '.kernels | sort' >files.json
  offcut-check --json --write-budget wheel.budget $NAME | sed "s|\"$NAME/|\"tree/|" |
    jq -S '.kernels | sort' >wheel.json
  assert_same_text files.json wheel.json
  assert_same_text <(sort files.budget) <(sort wheel.budget)
  echo '* third registers<=0' >budget
  assert_check 1 over-budget --budget budget $NAME
  assert_result "[.findings[].file] | unique == [\"$NAME/$LIBRARY\"]"
  repack -o out/ --arch gfx1030 $NAME
  assert_clean --arch gfx1030 --against $NAME out/$NAME
  assert_check 1 kernel-lost --against $NAME out/$NAME

  offcut-bundle list --json --kernels $NAME >result.json
  assert_result ".files | length == 1 and .[0].kind == \"wheel\" and
    ([.[0].containers[].member] | unique) == [\"$VENDORED\", \"$LIBRARY\", \"demo/libsecond.a(second.o)\"]"
  local sums='[.files[].targets[].size] | add'
  [[ $(jq "$sums" result.json) == "$(offcut-bundle list --json tree/{$VENDORED,$LIBRARY,demo/*.a} | jq "$sums")" ]]
}

@test "no name in a wheel leads to a file outside it" {
  mkdir inside
  local name cause
  while IFS='|' read -r name cause; do
    wheel make $NAME pure --then "
link = zipfile.ZipInfo('link'); link.external_attr = 0o120777 << 16; wheel.writestr(link, '$PWD/inside')
wheel.writestr('$name', 'text')" 2>/dev/null
    assert_unreadable "$cause" $NAME
  done <<END
../escaped|../escaped: its name leads out
demo/../../escaped|its name leads out
demo\\\\..\\\\..\\\\escaped|its name leads out
$PWD/inside/escaped|its name leads out
link/escaped|link/escaped: it lies below a link
demo/__init__.py|two files of this name
./demo//__init__.py|two files of this name
../\\033[2J|../?[2J: its name leads out
END
  [[ -z $(find .. -maxdepth 3 -name escaped) ]]

  ar rcT pure/demo/thin.a "$PWD/first.o"
  wheel make $NAME pure
  assert_check 1 not-examined $NAME
  assert_result '.kernels == []'
  run -2 offcut-bundle list $NAME
  [[ $output == *"$NAME(demo/thin.a): a thin archive"* && $output != *gfx* ]]
}

@test "a wheel that is too large, lies about its sizes or is damaged is refused" {
  local statements cause
  while IFS='|' read -r statements cause; do
    wheel make bad.whl tree --then "member = wheel.getinfo('$LIBRARY'); $statements"
    assert_unreadable "$cause" bad.whl
  done <<'END'
member.file_size -= 1|demo/lib.so: its data is damaged: it unpacks to more than
member.file_size += 1|demo/lib.so: its data is damaged: it unpacks to less than
member.file_size = 0|it unpacks to more than the 0 bytes
member.file_size = 2**31|demo/lib.so: its data cannot have the size
member.compress_size = 2**40|larger than the archive
member.CRC ^= 1|demo/lib.so: its data is damaged (CRC error)
member.flag_bits = 1|demo/lib.so: it is encrypted
member.compress_type = 98|cannot read its compression method
END
  head -c -10 $NAME >bad.whl
  assert_unreadable 'damaged or cut short' bad.whl
  # The directory alone decides: unpacking would have found the data to be too short.
  wheel make bad.whl pure --then "
for name in 'ab':
    wheel.writestr(name, bytes(3 << 20)); member = wheel.getinfo(name)
    member.compress_type = 8; member.file_size = 3 << 30"
  assert_unreadable 'more than the limit of 4294967296; raise it with --max-size' bad.whl
  local total
  total=$(python3 -m zipfile -l $NAME | awk 'NR > 1 { sum += $NF } END { print sum }')
  assert_unreadable "the wheel unpacks to $total bytes" $NAME --max-size $((total - 1))
  assert_clean --max-size "$total" $NAME
}

@test "a kill, a full disk or a wrong write leaves the wheel whole, and no other file" {
  mkdir dist temporary
  cp $NAME dist
  export TMPDIR=$PWD/temporary
  run -137 with_fault kill 3000 --in-place --arch gfx1030 dist
  run -1 with_fault full 3000 --in-place --arch gfx1030 dist
  [[ $output == *"dist/$NAME: cannot write: No space left on device"* ]]
  FAULT_NAMED=1 run -1 with_fault full 3000 --in-place --arch gfx1030 dist
  run -1 with_fault flip 3000 --in-place --arch gfx1030 dist
  [[ $output == *'failed its check when read back'* ]]
  run -1 with_fault full 3000 -o dist/parts --per-arch $NAME
  cmp $NAME dist/$NAME
  [[ $(find dist temporary -mindepth 1) == "dist/$NAME" ]]
}

@test "the launcher and liboffcut do not load libzip" {
  [[ $(ldd "$BUILD/bin/offcut-check") == *libzip* ]]
  assert_lacks libzip ldd "$BUILD/bin/offcut" "$BUILD/lib/liboffcut.so"
}
