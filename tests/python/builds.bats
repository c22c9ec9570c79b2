#!/usr/bin/env bats
# The lines of share/doc/any-build.md for Python packages. It installs PyTorch from conda-forge, which takes 2 GB,
# unless OFFCUT_TEST_PYTHON names an interpreter that has the packages below. It is not part of tests/run:
#
#   bats tests/python

load ../helpers/common
load ../helpers/links

setup_file() {
  [[ -z ${OFFCUT_TEST_PYTHON:-} ]] || return 0
  need micromamba
  micromamba create -q -y -p "$BATS_FILE_TMPDIR/env" --override-channels -c conda-forge \
    pytorch-cpu setuptools scikit-build-core pip
  export OFFCUT_TEST_PYTHON=$BATS_FILE_TMPDIR/env/bin/python
}

setup() {
  links_setup
  need nvcc ninja
  cuda_sources
  export TORCH_CUDA_ARCH_LIST=8.0 PYTORCH_ROCM_ARCH=gfx90a
  cat >setup.py <<'END'
import os
import torch
from setuptools import setup
from torch.utils import cpp_extension as ext

# A CPU build of PyTorch has the code that looks for a toolkit, but does not run it, and lacks the GPU libraries.
if os.environ.get("GPU") == "amd":
    torch.version.hip, ext.ROCM_VERSION, ext.IS_HIP_EXTENSION = "5.2.0", (5, 2), True
    home = ext.ROCM_HOME = ext._find_rocm_home()
else:
    home = ext.CUDA_HOME = ext._find_cuda_home()
    torch.version.cuda = os.popen(f"{home}/bin/nvcc --version").read().split("release ")[1].split(",")[0]
module = ext.CUDAExtension("sample", ["host.cpp", "k.cu"], include_dirs=[f"{home}/include"])
module.libraries = [name for name in module.libraries if not name.endswith(("_cuda", "_hip"))]
builder = ext.BuildExtension.with_options(use_ninja=os.environ["NINJA"] == "1")
setup(name="sample", ext_modules=[module], py_modules=[], cmdclass={"build_ext": builder})
END
}

pip_install() {
  rm -rf build site
  offcut --run "$OFFCUT_TEST_PYTHON" -m pip install --no-build-isolation --no-index --target site .
}

@test "a PyTorch extension with Ninja, and the toolkit from PATH" {
  NINJA=1 TORCH_NO_COMPILER_WRAPPER=1 compiles_then_hits pip_install
  [[ -n $(find build -name build.ninja) ]]
  offcut-check --arch sm_80 site/sample.*.so
}

@test "a PyTorch extension without Ninja, and the toolkit from CUDA_HOME" {
  NINJA=0 TORCH_NO_COMPILER_WRAPPER=1 CUDA_HOME=$(dirname "$(cuda_bin)") compiles_then_hits pip_install
  [[ -z $(find build -name build.ninja) ]]
  offcut-check --arch sm_80 site/sample.*.so
}

@test "a PyTorch extension behind the ccache that PyTorch turns on" {
  need ccache
  NINJA=1 compiles_then_hits pip_install
  [[ $(ccache --print-stats | awk '$1 == "cache_miss" { print $2 }') == 2 ]]
}

@test "a PyTorch extension for ROCm" {
  need hipcc
  sed -i '1i #include <cuda_runtime.h>' k.cu
  GPU=amd NINJA=1 compiles_then_hits pip_install
  offcut-check --arch gfx90a site/sample.*.so
}

@test "scikit-build-core" {
  rm setup.py
  printf '%s\n' '[build-system]' 'requires = ["scikit-build-core"]' 'build-backend = "scikit_build_core.build"' \
    '[project]' 'name = "sample"' 'version = "1"' >pyproject.toml
  printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' 'set(CMAKE_CUDA_ARCHITECTURES 80)' 'project(Sample CXX CUDA)' \
    'find_package(CUDAToolkit REQUIRED)' 'add_library(sample MODULE host.cpp k.cu)' \
    'target_link_libraries(sample CUDA::cudart)' 'install(TARGETS sample DESTINATION .)' >CMakeLists.txt
  # CMake's own trial compiles are in the report too.
  build() {
    OFFCUT_REPORT=$PWD/all.jsonl pip_install
    jq -c 'select(.source // "" | endswith("/k.cu"))' all.jsonl >"$OFFCUT_REPORT"
    rm all.jsonl
  }
  compiles_then_hits build
  offcut-check --arch sm_80 site/libsample.so
}
