# Offcut for GNU Make. Its rules and variables are described in make.md in the manual.
#
#   include $(shell pkg-config --variable=makefile offcut)
#
# It defines variables and pattern rules only, so it leaves the default goal alone, and may stand anywhere.
ifndef offcut_included
offcut_included := 1

# The programs that pkg-config knows, else those on PATH. `make OFFCUT=` compiles without the launcher.
PKG_CONFIG ?= pkg-config
offcut_bin := $(shell $(PKG_CONFIG) --variable=bindir offcut 2>/dev/null)
offcut_prefix = $(if $(offcut_bin),$(offcut_bin)/)
OFFCUT ?= $(offcut_prefix)offcut
OFFCUT_BUNDLE ?= $(offcut_prefix)offcut-bundle
OFFCUT_CHECK ?= $(offcut_prefix)offcut-check
HIPCC ?= hipcc
NVCC ?= nvcc

offcut_comma := ,
offcut_list = $(subst ;, ,$(subst $(offcut_comma), ,$1))
offcut_hip_target = $(subst -sramecc,:sramecc,$(subst -xnack,:xnack,$1))
# As in CMake, 90 is machine code and PTX, 90-real the first and 90-virtual the second; so are sm_90 and compute_90.
offcut_cuda_number = $(patsubst sm_%,%,$(patsubst compute_%,%,$(patsubst %-real,%,$(patsubst %-virtual,%,$1))))
offcut_cuda_forms = $(if $(filter compute_% %-virtual,$1),,sm) $(if $(filter sm_% %-real,$1),,compute)
offcut_gencode = $(foreach form,$(call offcut_cuda_forms,$1),-gencode=arch=compute_$2$(offcut_comma)code=$(form)_$2)
offcut_cuda_flags = $(foreach arch,$(call offcut_list,$(CUDA_ARCHS)),$(call offcut_gencode,$(arch),$(call offcut_cuda_number,$(arch))))
offcut_hip_flags = $(addprefix --offload-arch=,$(call offcut_hip_target,$(call offcut_list,$(HIP_ARCHS))))

# For the Makefile's own rules, such as the link.
OFFCUT_HIPCC = $(OFFCUT) $(HIPCC) $(offcut_hip_flags)
OFFCUT_NVCC = $(OFFCUT) $(NVCC) $(offcut_cuda_flags)

# Before 4.4, make shares its jobserver only with recipes that start with +. It would run those under -n, -q and -t too.
offcut_modes = $(firstword -$(MAKEFLAGS))
offcut_share = $(if $(findstring n,$(offcut_modes))$(findstring q,$(offcut_modes))$(findstring t,$(offcut_modes)),,+)

%.o: %.hip
	$(offcut_share)$(OFFCUT_HIPCC) $(CPPFLAGS) $(HIPFLAGS) -MMD -MP -MF $@.d -c -o $@ $<

# Clang 21's driver ignores -MMD in a device-only compile, so the front end is asked directly.
%.hipfb: %.hip
	$(offcut_share)$(OFFCUT_HIPCC) $(CPPFLAGS) $(HIPFLAGS) --cuda-device-only \
	  $(addprefix -Xclang ,-dependency-file $@.d -MT $@ -MP) -c -o $@ $<

%.o: %.cu
	$(offcut_share)$(OFFCUT_NVCC) $(CPPFLAGS) $(NVCCFLAGS) -MMD -MP -MF $@.d -c -o $@ $<

%.fatbin: %.cu
	$(offcut_share)$(OFFCUT_NVCC) $(CPPFLAGS) $(NVCCFLAGS) -MMD -MP -MF $@.d -fatbin -o $@ $<

# A pass holds only for the flags that it was given and the files that they name, so the stamp records those.
# Under -q, which runs nothing, the times alone decide.
offcut_quote = '$(subst ','\'',$1)'
offcut_check_files = $(wildcard $(subst ", ,$(subst ', ,$(subst =, ,$(subst @, ,$(OFFCUT_CHECK_FLAGS))))))
offcut_check_inputs = $(strip $(OFFCUT_CHECK_FLAGS) $(foreach file,$(offcut_check_files),\
  $(shell find -L $(call offcut_quote,$(abspath $(file))) -type f -exec cksum {} + | sort | cksum)))
offcut_differs = $(subst x$1,,x$2)$(subst x$2,,x$1)
offcut_must_check = $(filter-out offcut-always,$?)$(call offcut_differs,$(offcut_check_inputs),$(shell cat $@ 2>&1))
define offcut_check_recipe
@rm -f $@
$(OFFCUT_CHECK) $(OFFCUT_CHECK_FLAGS) $<
@printf '%s\n' $(call offcut_quote,$(offcut_check_inputs)) >$@
endef

.PHONY: offcut-always
%.checked: % $(if $(findstring q,$(offcut_modes)),,offcut-always)
	$(if $(offcut_must_check),$(offcut_check_recipe))

endif
