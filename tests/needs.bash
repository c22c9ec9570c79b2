# shellcheck shell=bash
# What the suites need besides the build's own packages and bats, and how tests/run gets it. Load after
# examples/packages.bash.
#
# A suite names its needs near its top, on a line such as "# needs: jq llvm hipcc". While it runs, what it uses is
# written down, and tests/run fails a suite that uses a need without naming it, also on a machine that has everything.

TEST_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/offcut-tests

declare -A PACKAGES=() PROGRAMS=() NEED_OF=()

# define NEED [PACKAGES [PROGRAMS]]: its Debian packages, and the programs whose use shows that a suite needs it.
# For a need without programs, the helper that looks for it calls `uses NEED`.
define() {
  local word
  PACKAGES[$1]=${2:-} PROGRAMS[$1]=${3:-}
  for word in "$1" ${3:-}; do
    NEED_OF[$word]=$1
  done
}

# The tests that need these packages do not depend on the toolchain, and are skipped on Debian testing.
on_12() {
  [[ $SYSTEM != 12 ]] || echo "$*"
}

define aarch64 "$(on_12 g++-aarch64-linux-gnu qemu-user)" 'aarch64-linux-gnu-g++ aarch64-linux-gnu-gcc qemu-aarch64'
define autotools "$(on_12 autoconf automake)" autoreconf
define ccache ccache ccache
define chromium "$(on_12 chromium)" chromium
define clang-14 "$(on_12 clang-14)" clang-14 # the last that writes typed pointers
define csmith 'csmith libcsmith-dev' csmith
define curl "$(on_12 curl)" curl
define debhelper "$(on_12 debhelper)" dh
define dwz dwz dwz
define elfutils elfutils 'eu-addr2line eu-elflint eu-readelf eu-strip eu-unstrip'
define gdb gdb gdb
define git "$(on_12 git)" git
define groff "$(on_12 groff-base)" groff
define hipcc 'hipcc libamd-comgr-dev' 'hipcc hipconfig'
define jq jq jq
define libclang libclang-dev
define libcurl "$(on_12 libcurl4-openssl-dev)"
define llvm "$(on_12 {clang,clang-tools,lld,llvm}-22)" clang++-22 # On Debian testing, it is hipcc's.
define lz4 "$(on_12 lz4)" lz4
define meson "$(on_12 meson)" meson
define mold mold 'mold ld.mold'
define older-llvm "$(on_12 {clang,clang-tools,lld,llvm}-{15,19})" 'clang++-15 clang++-19'
define openssl "$(on_12 openssl)" openssl
define patchelf patchelf patchelf
define perl perl # for its modules; the program is on every system
define pip python3-pip pip3
define pocl 'pocl-opencl-icd ocl-icd-libopencl1'
define python3 python3 python3
define rocprim librocprim-dev
define rpm "$(on_12 rpm)" rpmbuild
define scdoc "$(on_12 scdoc)"
define xz "$(on_12 xz-utils)" xz
define zsh "$(on_12 zsh)" zsh
define zstd zstd zstd
# The function get_NEED fetches each of these.
define clang-23
define cmake-3.21
define comgr
define cuobjdump '' 'cuobjdump nvdisasm'
define minio '' minio
define nginx "$(on_12 libcrypt1 libpcre2-8-0 libssl3 zlib1g)" nginx
define nvcc12
define nvcc133
define sccache '' sccache
# tests/run builds these.
define fuzz-targets

# needs_of SUITE: prints them, one a line.
needs_of() {
  local need
  [[ $1 != unit/* ]] || return 0
  while read -r need; do
    [[ -v PACKAGES[$need] ]] || die "tests/$1.bats needs '$need', which tests/needs.bash does not define"
    echo "$need"
    [[ $need != hipcc ]] || echo python3 # hipcc runs it to look for GPUs.
  done < <(sed -n 's/^# needs://p' "${BASH_SOURCE[0]%/*}/$1.bats" | xargs -r -n 1)
}

# conda_package SPEC...: prints the folder that holds them. Fails if there is none and micromamba is not installed.
conda_package() {
  local folder=$TEST_CACHE/${1/=/-}
  if [[ ! -e $folder/complete ]]; then
    command -v micromamba >/dev/null || return
    say "installing $1 from conda-forge into $folder"
    rm -rf "$folder"
    if ! micromamba create -q -y -p "$folder" --override-channels -c conda-forge "$@" >&2; then
      say "cannot install $1; tests that need it will be skipped"
      return 1
    fi
    touch "$folder/complete"
  fi
  echo "$folder"
}

get_clang-23() {
  local folder
  if [[ $SYSTEM == 12 && -z ${OFFCUT_TEST_CLANG23:-} ]] && folder=$(conda_package clang-23); then
    export OFFCUT_TEST_CLANG23=$folder/bin/clang-23
  fi
}

get_cmake-3.21() {
  local folder
  if [[ -z ${OFFCUT_TEST_CMAKE:-} ]] && folder=$(conda_package cmake=3.21); then
    export OFFCUT_TEST_CMAKE=$folder/bin/cmake
  fi
}

find_installed_comgr() {
  local library
  for library in {/usr/lib/*-linux-gnu,"${ROCM_PATH:-/opt/rocm}"/lib}/libamd_comgr.so.[3-9]; do
    [[ ! -e $library ]] || export OFFCUT_TEST_COMGR=${OFFCUT_TEST_COMGR:-$library}
  done
}

get_comgr() {
  local folder
  [[ $SYSTEM != testing ]] || install_packages libamd-comgr-dev
  find_installed_comgr
  if [[ -z ${OFFCUT_TEST_COMGR:-} ]] && folder=$(conda_package rocm-comgr=6.3.3); then
    export OFFCUT_TEST_COMGR=$folder/lib/libamd_comgr.so
  fi
}

get_cuobjdump() {
  local folder
  if command -v nvcc >/dev/null && ! command -v cuobjdump >/dev/null &&
    folder=$(conda_package cuda-cuobjdump=13.0.85 cuda-nvdisasm=13.0.85); then
    PATH=$PATH:$folder/bin
  fi
}

get_llvm() {
  local release
  [[ $SYSTEM == testing ]] || return 0
  install_packages hipcc
  for release in $(dpkg-query -W -f '${Depends}' hipcc | sed -nE 's/.*clang-([0-9]+).*/\1/p'); do
    install_packages {clang,clang-tools,lld,llvm}-"$release"
  done
}

get_minio() {
  local folder
  if ! command -v minio >/dev/null && folder=$(conda_package minio-server); then
    PATH=$PATH:$folder/bin
  fi
}

# Installing Debian's package would start a web server on port 80, now and at every boot, so it is only unpacked.
get_nginx() {
  local folder=$TEST_CACHE/nginx
  PATH=$PATH:/usr/sbin
  [[ $SYSTEM == 12 ]] && ! command -v nginx >/dev/null || return 0
  if [[ ! -e $folder/complete ]]; then
    say "unpacking Debian's nginx into $folder"
    rm -rf "$folder"
    mkdir -p "$folder"
    download_package nginx "$folder"
    dpkg-deb -x "$folder"/nginx_*.deb "$folder"
    touch "$folder/complete"
  fi
  PATH=$PATH:$folder/usr/sbin
}

get_nvcc12() {
  local folder
  if [[ -z ${OFFCUT_TEST_NVCC12:-} ]] && command -v nvcc >/dev/null &&
    folder=$(conda_package cuda-nvcc-impl=12.4 cuda-cudart-dev=12.4 cuda-cccl=12.4); then
    export OFFCUT_TEST_NVCC12=$folder/bin/nvcc
  fi
}

# Not every mirror has all of CUDA 13.3. So its nvcc, cudafe++, ptxas, fatbinary and nvlink are put over 13.2, which
# gives cicc and the headers.
get_nvcc133() {
  local folder url
  [[ -z ${OFFCUT_TEST_NVCC133:-} ]] && command -v nvcc >/dev/null &&
    folder=$(conda_package cuda-nvcc-impl=13.2 cuda-cudart-dev=13.2 cuda-cccl=13.2) || return 0
  if [[ ! -e $folder/13.3/complete ]]; then
    rm -rf "$folder/13.3"
    url=$(micromamba search --override-channels -c conda-forge cuda-nvcc-tools=13.3 | awk '$1 == "URL" { print $2 }') &&
      micromamba create -q -y -p "$folder/13.3" "$url" >&2 &&
      cp --remove-destination "$folder"/13.3/bin/* "$folder/bin" && touch "$folder/13.3/complete" || return 0
  fi
  export OFFCUT_TEST_NVCC133=$folder/bin/nvcc
}

get_sccache() {
  local folder
  if ! command -v sccache >/dev/null && folder=$(conda_package sccache); then
    # A link, so that the programs of the packages that it depends on stay off PATH.
    mkdir -p "$folder/only"
    ln -sf ../bin/sccache "$folder/only/sccache"
    PATH=$PATH:$folder/only
  fi
}

# get_needs NEED...: installs what is missing, and sets PATH and the OFFCUT_TEST_ variables for the suites.
get_needs() {
  local need packages=() more
  for need; do
    if [[ $SYSTEM == other ]]; then
      # Without dpkg, a need is known by its program.
      [[ -z ${PACKAGES[$need]} || -z ${PROGRAMS[$need]} ]] || packages+=("${PROGRAMS[$need]%% *}")
    else
      read -ra more <<<"${PACKAGES[$need]}"
      packages+=("${more[@]}")
    fi
  done
  install_packages "${packages[@]}" || say "tests that need those will be skipped"
  find_installed_comgr
  for need; do
    if declare -F "get_$need" >/dev/null; then
      "get_$need"
    fi
  done
}

# watch_uses FOLDER NEED...: puts a wrapper first on PATH for each installed program of the other needs. It adds the
# program's name to the file OFFCUT_TEST_USES, as the helpers `need` and `uses` do, and then runs the program.
watch_uses() {
  local need program path
  export OFFCUT_TEST_USES=$1/used
  mkdir -p "$1/bin"
  : >"$OFFCUT_TEST_USES"
  for need in "${!PROGRAMS[@]}"; do
    [[ " ${*:2} " != *" $need "* ]] || continue
    for program in ${PROGRAMS[$need]}; do
      path=$(command -v "$program") || continue
      printf '#!/bin/bash\necho %q >>%q\nexec %q "$@"\n' "$program" "$OFFCUT_TEST_USES" "$path" >"$1/bin/$program"
      chmod +x "$1/bin/$program"
    done
  done
  PATH=$1/bin:$PATH
}

# other_uses NEED...: prints the needs besides these that were used since watch_uses.
other_uses() {
  local word need
  sort -u "$OFFCUT_TEST_USES" | while read -r word; do
    need=${NEED_OF[$word]:-}
    [[ -z $need || " $* " == *" $need "* ]] || echo "$need"
  done | sort -u | xargs
}
