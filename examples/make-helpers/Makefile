# Builds kernels.hipfb step by step, with make in charge of every job:
#
#   kernels.hip -> ARCH.ll -> ARCH/part-*.ll -> ARCH/part-*.o -> ARCH.co -> kernels.hipfb
#
# offcut-split leaves unchanged parts untouched, so an edit recompiles only the parts that it changes.
HIPCC = hipcc
HIPFLAGS = -O3
# Write features with dashes, as in gfx90a-xnack-: make cannot have a colon in a file name.
ARCHS = gfx90a gfx1030
# ROCm 6.2 and later also read fast and max, unless `offcut --doctor` warns of their comgr.
COMPRESS = off
# These kernels are so small that they would share one part. Leave this empty for real code.
SPLITFLAGS = -n 3

compiler = $(HIPCC) $(HIPFLAGS) --offload-arch=$(subst -sramecc,:sramecc,$(subst -xnack,:xnack,$1))
# Clang 21's driver ignores -MMD in a device-only compile, so the front end is asked directly.
depfile = $(addprefix -Xclang ,-dependency-file $@.d -MT $@ -MP)

kernels.hipfb: $(ARCHS:%=build/%.co) build/bundle.flags
	offcut-bundle create --compress $(COMPRESS) -o $@ $(filter %.co,$^)

$(ARCHS:%=build/%.ll): build/%.ll: kernels.hip build/compile.flags
	$(call compiler,$*) --cuda-device-only -S -emit-llvm -Xclang -disable-llvm-passes $(depfile) -o $@ $<

# The parts are known only after the split. Make remakes this included list first, and then starts again.
$(ARCHS:%=build/%.mk): build/%.mk: build/%.ll
	parts=$$(offcut-split $(SPLITFLAGS) -o build/$* $<) && echo 'build/$*.co:' $$parts | sed 's/\.ll/.o/g' >$@

build/%.o: build/%.ll build/compile.flags
	offcut-split --compile -o $@ $< -- $(call compiler,$(notdir $(@D)))

$(ARCHS:%=build/%.co): build/%.co: build/%.mk
	offcut-split --join -o $@ $(filter %.o,$^)

# These files change only when the settings do. Some flags act on the parts without changing their text.
build/compile.flags: export SETTINGS = $(HIPCC) $(HIPFLAGS) $(SPLITFLAGS)
build/bundle.flags: export SETTINGS = $(ARCHS) $(COMPRESS)
build/compile.flags build/bundle.flags: FORCE
	@mkdir -p $(@D)
	@printf '%s\n' "$$SETTINGS" | cmp -s - $@ || printf '%s\n' "$$SETTINGS" >$@

clean:
	rm -rf build kernels.hipfb

.PHONY: clean FORCE
.DELETE_ON_ERROR:
ifneq ($(MAKECMDGOALS),clean)
include $(ARCHS:%=build/%.mk)
-include $(ARCHS:%=build/%.ll.d)
endif
