# rattler-build build --recipe share/conda --channel conda-forge --output-dir build-conda
package:
  name: offcut
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    # offcut-extract would bring all of LLVM into each environment.
    - cmake -B build -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib -DOFFCUT_EXTRACT=OFF
    - cmake --build build --parallel "$CPU_COUNT"
    - cmake --install build

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }} # for the demangler in libstdc++
    - ${{ stdlib('c') }}
    - cmake >=3.21
    - ninja
    - pkg-config
  host:
    - elfutils
    - jansson
    - libcurl
    - libmd
    - libmsgpack-c
    - libzip
    - lz4-c
    - xxhash
    - zlib
    - zstd
  run_exports:
    - ${{ pin_subpackage('offcut', upper_bound='x') }}

tests:
  - script:
      - offcut --show-config
      - offcut-split --version
      - for name in amdclang++ clang++ hipcc nvcc; do test "$PREFIX/libexec/offcut/$name" -ef "$PREFIX/bin/offcut" || exit 1; done
      - printf '.version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k()\n{\nret;\n}\n' >k.ptx
      - offcut-bundle create -o k.fatbin k.ptx
      - offcut-check --arch sm_80 k.fatbin
  - package_contents:
      lib: [offcut, offcut-rt]
      include: [offcut/offcut.h, offcut/offload.h]
      files: [lib/cmake/Offcut/OffcutConfig.cmake, lib/pkgconfig/offcut.pc, share/offcut/offcut.mk]

about:
  summary: Parallel, incremental and compressed builds of GPU code
  license: MIT
  license_file: LICENSE
