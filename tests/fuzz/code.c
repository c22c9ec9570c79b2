/* Device code: AMD code objects with their metadata, cubins and PTX. */
#include "format/amd/code_object.h"
#include "format/nvidia/cubin.h"
#include "format/nvidia/ptx_image.h"

#include "fuzz.h"

static void check_kernels(struct offcut_kernels *kernels, size_t count, struct offcut_span bytes)
{
    FUZZ_CHECK(kernels->count == count);
    for (size_t i = 0; i < count; i++)
        FUZZ_CHECK(fuzz_within(kernels->items[i].name, bytes));
}

static void check_compacted(struct offcut_span bytes, const struct offcut_ptx_image *ptx)
{
    struct offcut_buf compact = { 0 };
    struct offcut_ptx_image again;
    struct offcut_error err;
    offcut_ptx_image_compact(bytes, &compact);
    FUZZ_CHECK(offcut_ptx_image_read(offcut_buf_span(&compact), &again, NULL, &err));
    FUZZ_CHECK(again.kernel_count == ptx->kernel_count && again.arch.number == ptx->arch.number);
    offcut_buf_free(&compact);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span bytes = { (const char *)data, size };
    struct offcut_kernels kernels = { 0 };
    struct offcut_code_object code;
    struct offcut_cubin cubin;
    struct offcut_ptx_image ptx;
    struct offcut_error err;
    /* The count comes from a quicker reader than the names do. */
    if (offcut_code_object_read(bytes, &code, &err) && offcut_code_object_kernels(bytes, &kernels, &err))
        check_kernels(&kernels, code.kernel_count, bytes);
    if (offcut_cubin_read(bytes, &cubin, &kernels, &err)) {
        FUZZ_CHECK(cubin.size <= size && fuzz_within(cubin.compat, bytes));
        check_kernels(&kernels, cubin.kernel_count, bytes);
    }
    if (offcut_ptx_image_read(bytes, &ptx, &kernels, &err)) {
        check_kernels(&kernels, ptx.kernel_count, bytes);
        check_compacted(bytes, &ptx);
    }
    free(kernels.items);
    return 0;
}
