# shellcheck shell=bash
# Set-up shared by examples/quickstart, tests/run and .ci/run. Packages go by their Debian names.

# Prints "12" on Debian 12, "testing" on Debian testing or unstable, and "other" elsewhere.
system_kind() (
  # shellcheck source=/dev/null
  [[ -r /etc/os-release ]] && source /etc/os-release
  case ${ID:-}:${VERSION_ID:-} in
    debian:12) echo 12 ;;
    debian:) echo testing ;;
    *) echo other ;;
  esac
)

SYSTEM=$(system_kind)
BUILD_PACKAGES=(gcc g++ libc6-dev cmake make ninja-build pkgconf libzstd-dev zlib1g-dev libelf-dev libjansson-dev
  liblz4-dev libmd-dev libxxhash-dev libzip-dev)
BUILD_TARGETS=() # for build_offcut; none means all
if [[ $SYSTEM == 12 ]]; then
  BUILD_PACKAGES+=(libmsgpack-dev)
else
  BUILD_PACKAGES+=(libmsgpack-c-dev)
fi

say() {
  echo "${0##*/}: $*" >&2
}

die() {
  say "$@"
  exit 1
}

# Where there is no dpkg database to trust, looks for what the package would provide.
provided() {
  local name=${1%-dev}
  case $1 in
    gcc | libc6-dev) command -v cc ;;
    g++) command -v c++ ;;
    ninja-build) command -v ninja ;;
    pkgconf) command -v pkg-config ;;
    binutils) command -v readelf ;;
    libcurl*-dev) pkg-config --exists libcurl ;;
    zlib1g-dev) pkg-config --exists zlib ;;
    libmsgpack*) pkg-config --exists msgpack-c || pkg-config --exists msgpack ;;
    *-dev) pkg-config --exists "$name" || pkg-config --exists "${name#lib}" ;;
    *) command -v "$1" ;;
  esac >/dev/null 2>&1
}

installed() {
  # Any of libcurl's development packages will do, and they conflict with each other.
  if [[ $SYSTEM == other || $1 == libcurl*-dev ]]; then
    provided "$1"
  else
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
  fi
}

# Installs those that are missing, on Debian. Elsewhere it names them and returns 1.
install_packages() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0)
  for package; do
    installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if [[ $SYSTEM == other ]]; then
    say "missing, by their Debian names: ${missing[*]}"
    return 1
  fi
  if ((EUID == 0)); then
    say "installing with apt-get: ${missing[*]}"
  elif command -v sudo >/dev/null; then
    say "installing with sudo apt-get: ${missing[*]}"
    apt=(sudo "${apt[@]}")
  else
    die "sudo is not installed; as root, run: apt-get install ${missing[*]}"
  fi
  # One unreachable third-party source fails the update, but need not fail the install.
  "${apt[@]}" update >&2 || say "apt-get update failed; trying with the lists at hand"
  "${apt[@]}" install -y --no-install-recommends --no-remove "${missing[@]}" >/dev/null || die "cannot install ${missing[*]}"
}

# download_package NAME FOLDER: puts the package's file there, and installs nothing.
download_package() {
  local update=(apt-get -qq update)
  ((EUID == 0)) || update=(sudo "${update[@]}")
  # apt's lists may be missing or out of date.
  (cd "$2" && { apt-get -qq download "$1" 2>/dev/null || { "${update[@]}"; apt-get -qq download "$1"; }; }) >&2 ||
    die "cannot download $1"
}

# build_offcut SOURCE FOLDER [CMAKE_OPTION...]: shows the build's output only if it fails.
build_offcut() {
  local generator=(-G Ninja)
  [[ ! -e $2/CMakeCache.txt ]] || generator=()
  mkdir -p "$2"
  { cmake -S "$1" -B "$2" "${generator[@]}" "${@:3}" && cmake --build "$2" --target "${BUILD_TARGETS[@]:-all}"; } \
    >"$2/build.log" 2>&1 && return
  cat "$2/build.log" >&2
  die "the build in $2 failed"
}
