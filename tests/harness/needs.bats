#!/usr/bin/env bats
# tests/run itself: which suites it runs, and what it installs and builds for them. It runs in a copy with suites of its
# own, where the package managers and CMake are mocks that write down their arguments.
# shellcheck disable=SC2016  # The mocks expand their own variables.
load ../helpers/common

setup() {
  common_setup
  grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release || skip "the packages named here are Debian 12's"
  mkdir -p copy/{examples,tests/helpers} mocks
  cp "$ROOT/examples/packages.bash" copy/examples
  cp "$ROOT"/tests/{run,needs.bash} copy/tests
  cp "$ROOT/tests/helpers/common.bash" copy/tests/helpers
  mock dpkg-query 'exit 1'
  mock sudo 'exec "$@"'
  mock apt-get
  mock cmake
  mock micromamba 'mkdir -p "$5"'
  mock zstd
  mock nvcc
}

# mock NAME [CODE]
mock() {
  printf '#!/bin/bash\necho "%s $*" >>%q\n%s\n' "$1" "$PWD/calls" "${2:-}" >"mocks/$1"
  chmod +x "mocks/$1"
}

# suite PATH NEEDS CODE
suite() {
  mkdir -p "copy/tests/${1%/*}"
  printf '# needs: %s\nload ../helpers/common\n@test "%s works" {\n  %s\n}\n' "$2" "${1#*/}" "$3" >"copy/tests/$1.bats"
}

run_copy() {
  : >calls
  "${WRAPPER[@]}" env -i "PATH=$PWD/mocks:/usr/bin:/bin" "HOME=$PWD" copy/tests/run "$@"
}

# Prints what the latest run had apt install besides the build's own packages.
added_packages() {
  sed -n 's/^apt-get .* install //p' calls | grep -vw gcc | xargs -n 1 | sed '/^-/d' | xargs
}

suites_that_ran() {
  cut -f 2 copy/build/results.tsv | sort | xargs
}

@test "a run installs and builds only what its suites need" {
  suite small/plain '' true
  suite small/packer 'xz zstd' zstd
  suite large/all 'chromium cmake-3.21 fuzz-targets' true
  run_copy plain
  [[ $(added_packages) == '' && $(count_lines '^micromamba' cat calls) == 0 ]]
  grep -qx 'cmake --build .* --target test-tools' calls
  run_copy small
  [[ $(added_packages) == 'xz-utils zstd' && $(count_lines '^micromamba' cat calls) == 0 ]]
  run_copy large
  [[ $(added_packages) == chromium && $(count_lines '^micromamba' cat calls) == 1 ]]
  grep -q '^micromamba .* cmake=3.21$' calls
  grep -qx 'cmake --build .* --target test-tools fuzz-targets' calls
}

@test "a suite fails if it uses what it does not declare, or declares what is unknown" {
  suite bad/runs xz 'sh -c zstd'
  suite bad/asks xz 'need eu-strip'
  suite bad/helper xz need_nvcc12
  suite odd/unknown zsdt true
  run -1 run_copy bad
  [[ $output == *"tests/bad/runs.bats: zstd)"* && $output == *"tests/bad/asks.bats: elfutils)"* ]]
  [[ $output == *"tests/bad/helper.bats: nvcc12)"* ]]
  run -1 run_copy unknown
  [[ $output == *"needs 'zsdt', which tests/needs.bash does not define"* ]]
}

@test "nginx is unpacked, and never installed" {
  unshare --map-root-user --mount true 2>/dev/null || skip "mount namespaces are not available"
  mkdir -p package/{DEBIAN,usr/sbin}
  printf '%s\n' 'Package: nginx' 'Version: 1' 'Architecture: all' 'Maintainer: none' 'Description: mock' \
    >package/DEBIAN/control
  printf '#!/bin/sh\necho unpacked\n' >package/usr/sbin/nginx
  chmod -R u+x,go+rx,go-w package
  dpkg-deb -b package nginx_1_all.deb
  mock apt-get "[[ \$* != *'download nginx' ]] || cp '$PWD/nginx_1_all.deb' ."
  suite web/server nginx '[[ $(nginx) == unpacked ]]'
  # This hides the machine's own.
  WRAPPER=(unshare --map-root-user --mount sh -c 'mount -t tmpfs none /usr/sbin && exec "$@"' sh)
  run_copy server
  [[ $(added_packages) == *libssl3* && $(added_packages) != *nginx* ]]
}

@test "a name selects a suite or a folder, and a text only the suites that have such a test" {
  suite one/one '' true
  suite one/two '' true
  suite other/three '' true
  suite gpu/three '' true
  run_copy one three
  [[ $(suites_that_ran) == 'one/one one/two other/three' ]]
  run_copy one/one tests/gpu/three.bats
  [[ $(suites_that_ran) == 'gpu/three one/one' ]]
  run_copy 'one:two works'
  [[ $(suites_that_ran) == one/two ]]
  run -2 run_copy one:three
}
