#include "extract/emit/adaptor.h"

#include <offcut/generated.h>
#include <string.h>
#include <strings.h>

#define GRID_ID(axis) "((long)blockIdx." axis " * blockDim." axis " + threadIdx." axis ")"
#define GRID_SIZE(axis) "((long)gridDim." axis " * blockDim." axis ")"
#define CUDA_SYNTAX                                                                                         \
    .kernel = "extern \"C\" __global__", .function = "static __device__", .memory = "",                     \
    .ids = { GRID_ID("x"), GRID_ID("y"), GRID_ID("z") },                                                    \
    .sizes = { GRID_SIZE("x"), GRID_SIZE("y"), GRID_SIZE("z") }, .math_prefix = "", .infinity = "INFINITY", \
    .nan = "NAN"

/* A fused multiply-add would round otherwise than the plain build. nvcc has only an option to forbid it. */
const struct offcut_adaptor offcut_adaptors[OFFCUT_ADAPTOR_COUNT] = {
    { .name = "opencl",
      .extension = "cl",
      .bit = OFFCUT_RT_OPENCL,
      .prelude = "#pragma OPENCL FP_CONTRACT OFF\n"
                 "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n"
                 "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Weverything\"\n#endif\n",
      .kernel = "__kernel",
      .function = "static",
      .memory = "__global ",
      .ids = { "(long)get_global_id(0)", "(long)get_global_id(1)", "(long)get_global_id(2)" },
      .sizes = { "(long)get_global_size(0)", "(long)get_global_size(1)", "(long)get_global_size(2)" },
      .math_prefix = "",
      .overloads = true,
      .infinity = "INFINITY",
      .nan = "NAN",
      .double_macro = "cl_khr_fp64" },
    { .name = "cuda",
      .extension = "cu",
      .bit = OFFCUT_RT_CUDA,
      .find_macro = "OFFCUT_CUDA_FIND",
      .prelude = "/* Compile it with nvcc -fmad=false, or clang -ffp-contract=off. */\n"
                 "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Weverything\"\n#endif\n"
                 "#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__\n#pragma nv_diag_suppress 177, 186, 549, 550\n#endif\n",
      CUDA_SYNTAX },
    { .name = "hip",
      .extension = "hip",
      .bit = OFFCUT_RT_HIP,
      .find_macro = "OFFCUT_HIP_FIND",
      .prelude = "#include <hip/hip_runtime.h>\n"
                 "#pragma clang fp contract(off)\n#pragma clang diagnostic ignored \"-Weverything\"\n",
      CUDA_SYNTAX },
};

/* Its code stands before the source's own, and so before any header. */
const struct offcut_adaptor offcut_host_adaptor = { .name = "host",
                                                    .function = "static __inline__",
                                                    .memory = "",
                                                    .math_prefix = "__builtin_",
                                                    .infinity = "__builtin_inff()",
                                                    .nan = "__builtin_nanf(\"\")" };

static bool is_named(const struct offcut_adaptor *adaptor, const char *name, size_t size)
{
    return strlen(adaptor->name) == size && strncasecmp(adaptor->name, name, size) == 0;
}

bool offcut_adaptors_parse(const char *list, unsigned *bits, struct offcut_error *err)
{
    static const char separators[] = ",; \t\r\n";
    const char *at = list + strspn(list, separators);
    if (!*at)
        return offcut_fail(err, OFFCUT_EUSAGE, "no target is named; expected opencl, cuda, hip or host");
    for (size_t size; (size = strcspn(at, separators)) > 0; at += size + strspn(at + size, separators)) {
        size_t i = 0;
        while (i < OFFCUT_ADAPTOR_COUNT && !is_named(&offcut_adaptors[i], at, size))
            i++;
        if (i < OFFCUT_ADAPTOR_COUNT)
            *bits |= offcut_adaptors[i].bit;
        else if (!is_named(&offcut_host_adaptor, at, size))
            return offcut_fail(err, OFFCUT_EUSAGE,
                               "unknown target '%.*s'; expected opencl, cuda, hip or host", (int)size, at);
    }
    return true;
}
