#!/usr/bin/env bats
# offcut-check on the files of AArch64 hosts.
# needs: aarch64 jq llvm python3
load ../helpers/common
load ../helpers/format
load ../helpers/check
load registrations

setup() {
  check_setup
  need aarch64-linux-gnu-gcc
  find_compilers
}

# arm_hip ARG...: compiles host code around k.hipfb.
arm_hip() {
  bare_hip --target=aarch64-linux-gnu --cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang k.hipfb -cuid=fixed "$@"
}

# link_forms NAME FLAG...: links NAME.o into NAME.bfd and NAME.lld, against a runtime that is a library.
link_forms() {
  local linker
  "$LLVM/llvm-nm" -uj "$1.o" | grep -E '^_*(hip|cuda)' | sed 's/.*/void &(void) {}/' >runtime.c
  aarch64-linux-gnu-gcc -shared -fPIC runtime.c -o libruntime.so
  for linker in bfd lld; do
    aarch64-linux-gnu-gcc -B "$LLVM" -fuse-ld=$linker "$1.o" "${@:2}" -L. -lruntime -o "$1.$linker"
  done
}

@test "clang's registrations are read from objects, archives, libraries and programs, however they were built" {
  local compile link form
  registering_source >k.hip
  bare_hip --cuda-device-only --offload-arch=gfx90a -cuid=fixed -c k.hip -o k.hipfb
  arm_hip -fPIC -c k.hip -o base.o
  arm_hip --target=x86_64-linux-gnu -fPIC -c k.hip -o larger.o -DLARGER
  while IFS='|' read -r compile link; do
    echo "$compile $link"
    read -ra compile <<<"$compile"
    read -ra link <<<"$link"
    arm_hip "${compile[@]}" -c k.hip -o good.o
    swap_names good.o bad.o kernel
    link_forms good "${link[@]}"
    link_forms bad "${link[@]}"
    for form in o bfd lld; do
      assert_clean --against base.o good.$form
      assert_differs registration-differs "kernel kernel1: host symbol kernel1 -> kernel2" good.o bad.$form
    done
  done <<'END'
-O0 -fPIC|-shared
-O2 -fPIE -mcmodel=tiny|-pie
-O2 -fno-pic -mcmodel=large|-no-pie
-Os -fPIC -mbranch-protection=standard|-shared -Wl,-z,pac-plt
END
  "$LLVM/llvm-ar" rc bad.a bad.o
  assert_differs registration-differs "kernel kernel1: host symbol kernel1 -> kernel2" base.o bad.a
  "$LLVM/llvm-strip" good.bfd
  assert_differs registration-differs "managed: size 16 -> 12" larger.o good.bfd
  arm_hip -fPIC -c k.hip -o fewer.o -DFEWER
  link_forms fewer -shared
  for form in o bfd lld; do
    assert_differs registration-differs "kernel kernel3: it is in this reference" base.o fewer.$form
  done
}

@test "a size is read wherever the code gets it from" {
  local size
  # Only the host's sizes differ. Without optimisation, the second of each pair comes from the stack.
  for size in 8 74565 1048320; do
    kernels one >k.hip
    printf '#ifdef __HIP_DEVICE_COMPILE__\n#define SIZE 1\n#endif\n__attribute__((device)) char a[SIZE], b[SIZE];\n' >>k.hip
    hip --target=aarch64-linux-gnu --offload-arch=gfx90a -O0 -Xarch_host -DSIZE=$size -c k.hip -o $size.o
  done
  assert_differs registration-differs "variable b: size 8 -> 74565" 8.o 74565.o
  assert_differs registration-differs "variable b: size 8 -> 1048320" 8.o 1048320.o
}

@test "GCC's calls are read in each code model" {
  local compile link form
  cat >stubs.c <<'END'
void __cudaRegisterFunction(void *, void (*)(void), const char *, const char *, int, long, long, long, long, long);
void kernel1(void) {}
void kernel2(void) {}
void kernel3(void) {}
#define ADD(name) __cudaRegisterFunction(handle, name, #name, #name, -1, 0, 0, 0, 0, 0)
void start(void *handle) { ADD(kernel1); ADD(kernel2); ADD(kernel3); }
int main(void) {}
END
  kernels one >k.hip
  hip --target=aarch64-linux-gnu --offload-arch=gfx90a -fPIC -c k.hip
  while IFS='|' read -r compile link; do
    echo "$compile $link"
    read -ra compile <<<"$compile"
    aarch64-linux-gnu-gcc "${compile[@]}" -fno-merge-constants -fno-ipa-icf -c stubs.c -o good.part
    swap_names good.part bad.part kernel .rodata
    for form in good bad; do
      aarch64-linux-gnu-ld -r $form.part k.o -o $form.o
    done
    link_forms bad "$link"
    for form in o bfd lld; do
      assert_differs registration-differs "kernel kernel2: host symbol kernel2 -> kernel1" good.o bad.$form
    done
  done <<'END'
-O0 -fpic|-shared
-O2 -fPIC -fno-plt|-shared
-O2 -fPIE|-pie
-O2 -fno-pic -mcmodel=large|-no-pie
END
}
