# An ordinary HIP Makefile, with offcut in front of the compiler. `make HIPCC=hipcc` builds without it.
HIPCC = offcut hipcc
ARCHS = gfx90a gfx1030
HIPFLAGS = -O3
ARCH_FLAGS = $(ARCHS:%=--offload-arch=%)

saxpy: saxpy.o
	$(HIPCC) $(ARCH_FLAGS) -o $@ $^

# The + lets the launcher take job tokens from a make older than 4.4, so that -j bounds its parts too.
%.o: %.hip
	+$(HIPCC) $(ARCH_FLAGS) $(HIPFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -f saxpy *.o *.d

.PHONY: clean
-include saxpy.d
