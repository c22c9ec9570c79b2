# shellcheck shell=bash
# The benchmark's inputs, whole in a thorough run and otherwise cut down to a size that CI has time for.
# Load after common.

# by_size SMALL FULL: prints the one that applies.
by_size() {
  if thorough; then echo "$2"; else echo "$1"; fi
}

# copy_workload NAME: into the current folder. The small form has fewer instances of its templates.
copy_workload() {
  local cut source=$ROOT/tests/bench/workloads/$1
  if thorough; then
    cp "$source" .
    return
  fi
  case $1 in
    tiles.cu) cut='s/^  AT(float, 16) .*/  AT1(float, 16, false, true) AT1(__half, 16, true, false)/
      s/^  GE(float, 4, 4) .*/  GE(float, 4, 4) GE1(__half, 4, 4, 0)/' ;;
    prim.hip) cut='/^template void all(/ { /size_t&, int\*/!d }' ;;
    cub.cu) cut='/^\(void\|double\|size_t\) / { / \(scan_i\|sum_f\|norm2\)(/!d }' ;;
  esac
  sed "$cut" "$source" >"$1"
  run -1 cmp -s "$source" "$1"
}
