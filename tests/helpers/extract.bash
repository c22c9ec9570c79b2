# shellcheck shell=bash
# For the suites of offcut-extract.

EXTRACT_FIXTURES=$ROOT/tests/fixtures/extract

extract_setup() {
  common_setup
  uses libclang
  [[ -x $BUILD/bin/offcut-extract ]] || skip "offcut-extract was not built, for lack of libclang"
  opencl_setup
  export OFFCUT_TRACE=$PWD/trace.json OFFCUT_THREADS=3
}

# extracted_cc ARG...: builds a program from host files.
extracted_cc() {
  # shellcheck disable=SC2046 # two flags, or none
  cc -I "$ROOT/lib/include" "$@" $(sanitizer_flags) -L "$BUILD/lib" -loffcut-rt -Wl,-rpath,"$BUILD/lib" -lm
}

# build_pair SOURCE CFLAG...: in the present folder, `expected` from the plain build, `extracted.o`, the program
# `extracted`, and `remarks`. Only the runtime has sanitizers: the loops' own code would take too long to build.
build_pair() {
  local flags=(-O1 -ffp-contract=off -fno-math-errno -fno-trapping-math
    -I "$ROOT/lib/include" -I "$EXTRACT_FIXTURES" "${@:2}")
  offcut-extract -o out "$1" -- "${flags[@]}" 2>remarks
  cc -c "$EXTRACT_FIXTURES/harness.c"
  cc "${flags[@]}" -O0 -DOFFCUT_NO_RUNTIME "$1" harness.o -lm -o plain
  ./plain record expected
  cc "${flags[@]}" -c out/*.host.c -o extracted.o
  extracted_cc extracted.o harness.o -o extracted
}

# matches_on DEVICE [PROGRAM]: the results are the plain build's, and every launch was on that device.
matches_on() {
  [[ $1 != opencl ]] || need_pocl
  rm -f "$OFFCUT_TRACE"
  OFFCUT_DEVICE=$1 "${2:-./extracted}" compare expected
  assert_trace 'launches | unique' "[\"$1\"]"
}

assert_every_kernel_ran() {
  assert_same_text <(sed -n 's/.* offloaded as \([^,]*\),.*/\1/p' remarks | sort) \
    <(jq -r '.[] | select(.cat == "launch").name' "$OFFCUT_TRACE" | sort -u)
}

# assert_remarks SOURCE: the file `remarks` has one for each line that ends in a comment after a loop's or a
# function's head, which it must contain, and no other.
assert_remarks() {
  awk -v source="$1" '
    NR == FNR {
      if (match($0, /^( *(for|while|EACH) ?\(|void ).* \/\* .* \*\/$/)) {
        sub(/.* \/\* /, "")
        wanted[FNR] = substr($0, 1, length($0) - 3)
      }
      next
    }
    {
      line = substr($0, length(source) + 2) + 0
      if (index($0, source ":" line ": remark: ") != 1 || !(line in wanted) || !index($0, wanted[line])) {
        print "unexpected: " $0
        wrong = 1
      }
      delete wanted[line]
    }
    END {
      for (line in wanted) {
        print "no remark at line " line
        wrong = 1
      }
      exit wrong
    }' "$1" remarks
}
