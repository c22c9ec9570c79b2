#!/usr/bin/env bats
# The layout of the sources; tests/tools/check-layout has the rules.
# needs: python3
load ../helpers/common

# A small tree that keeps the rules.
setup() {
  common_setup
  need python3
  mkdir -p lib/{base,target,cache/inputs,exec} bin tests
  echo 'struct buf { int size; };' >lib/base/buf.h
  echo '#include "base/buf.h"' | tee lib/base/{buf.c,file.h} lib/target/arch.h lib/cache/inputs/scan.h >bin/main.c
  echo '#include "cache/inputs/scan.h"' >lib/exec/job.h
  check
}

check() {
  "$ROOT/tests/tools/check-layout" .
}

@test "Offcut's sources keep the layout" {
  "$ROOT/tests/tools/check-layout" "$ROOT"
}

@test "an include of a later row, or of the wrong neighbour in a row, is found" {
  echo '#include "exec/job.h"' >lib/cache/store.c
  echo '#include "../target/arch.h"' >lib/base/map.c
  touch bin/options.h
  echo '# include <options.h>' >lib/exec/job.c
  mkdir lib/new
  touch lib/new/thing.c
  run -1 check
  [[ $output == "lib/new is in no row
lib/base/map.c includes lib/target/arch.h, which is not in an earlier row
lib/cache/store.c includes lib/exec/job.h, which is not in an earlier row
lib/exec/job.c includes bin/options.h, which is not in an earlier row" ]]
}

@test "a cycle of modules is found, also where their headers have none" {
  echo '#include "base/file.h"' >lib/base/map.h
  echo '#include "map.h"' >>lib/base/buf.c
  run -1 check
  [[ ${#lines[@]} == 1 && $output == 'modules form a cycle: '* ]]
  [[ $output == *'lib/base/buf -> lib/base/map'* && $output == *'lib/base/file -> lib/base/buf'* ]]
}

@test "a folder with more than 20 sources is found" {
  touch lib/exec/module{2..20}.{c,h} tests/suite{1..20}.bats tests/data.json
  check
  touch lib/exec/more.h
  touch tests/script
  chmod +x tests/script
  run -1 check
  [[ $output == "lib/exec has 21 sources, which is more than 20
tests has 21 sources, which is more than 20" ]]
}

@test "a tag that is defined twice is found" {
  echo 'struct buf; /* struct buf { */ char *text = "struct buf {"; struct buf *f(void) { }' >>bin/main.c
  check
  printf 'enum buf\n{ EMPTY };\n' >>bin/main.c
  run -1 check
  [[ $output == 'the tag buf is defined in bin/main.c and lib/base/buf.h' ]]
}
