# shellcheck shell=bash disable=SC2154  # bats sets stderr
# Helpers for the suites of offcut-bundle.

# assert_listing FILE CONDITION: a jq condition on the file's item in the JSON listing.
assert_listing() {
  offcut-bundle list --json "$1" >listing.json
  jq -e ".files[0] | $2" listing.json >/dev/null || { jq -c . listing.json && false; }
}

# assert_error TEXT ARG...
assert_error() {
  run -2 --separate-stderr offcut-bundle "${@:2}"
  [[ $stderr == *"$1"* ]] || { echo "$stderr" && false; }
}

# little_endian BYTES VALUE
little_endian() {
  local i
  for ((i = 0; i < $1; i++)); do
    printf '%b' "\\x$(printf %02x $(($2 >> 8 * i & 255)))"
  done
}

# ccob VERSION zstd|zlib PLAIN: prints a compressed bundle, made without Offcut or LLVM.
ccob() {
  local method=1 width=$(($1 == 3 ? 8 : 4))
  if [[ $2 == zstd ]]; then
    zstd -qc "$3" >stream
  else
    method=0
    perl -MCompress::Zlib -0777 -ne 'print compress($_)' "$3" >stream
  fi
  printf CCOB
  little_endian 2 "$1"
  little_endian 2 $method
  (($1 == 1)) || little_endian $width $((16 + 2 * width + $(wc -c <stream)))
  little_endian $width "$(wc -c <"$3")"
  printf '%b' "$(md5sum <"$3" | cut -c 1-16 | sed 's/../\\x&/g')"
  cat stream
}
