/* Source text: preprocessed CUDA from its index to its kernels' keys, the scan for headers, and dependency
 * files. */
#include "cache/inputs/depfile.h"
#include "cache/inputs/scan.h"
#include "split/cuda/gauge.h"
#include "split/cuda/guard.h"
#include "split/cuda/kernels.h"
#include "split/cuda/passes.h"
#include "split/cuda/view.h"

#include "fuzz.h"

/* The text stands for the source, for its stub, and for the lowered code. */
static void split_cuda(struct offcut_arena *arena, struct offcut_span text)
{
    static const char module[] = ".version 8.0\n.target sm_80\n.entry k() { ret; }\n";
    struct offcut_cuda_source source;
    struct offcut_cuda_pieces pieces;
    struct offcut_cuda_kernels kernels;
    struct offcut_ptx ptx;
    struct offcut_buf out = { .arena = arena }, stub = out;
    struct offcut_error err;
    offcut_cuda_restore_messages(text, &out);
    if (!offcut_cuda_source_read(arena, text, &source, &err))
        return;
    for (const struct offcut_cuda_function *function = source.functions;
         function < source.functions + source.function_count; function++)
        FUZZ_CHECK(source.tokens.items[function->open].sign == '{' &&
                   source.tokens.items[function->close].sign == '}');
    FUZZ_CHECK(offcut_cuda_pieces_make(&source, text.size & 1, &pieces));
    offcut_cuda_write_view(&source, text.size & 1, text.size & 2, &out, &out);
    FUZZ_CHECK(offcut_cuda_sum_own_bodies(&source, &source) == 0);
    offcut_cuda_add_gauge(&out);
    offcut_buf_add_span(&stub, text);
    (void)offcut_cuda_take_gauge(&stub, &out);
    offcut_buf_resize(&stub, 0);
    (void)offcut_cuda_write_guarded(&source, &(struct offcut_cuda_choice){ 0 }, text.size & 2, text.size & 1,
                                    &out);
    (void)offcut_cuda_detach_stub(&source, text, "stub.c", &stub);
    (void)offcut_cuda_attach_stub(&source, offcut_buf_span(&stub), "stub.c", &out);
    FUZZ_CHECK(offcut_ptx_index("m", offcut_span_of(module), &ptx, &err));
    (void)offcut_cuda_kernels_find(
        arena, &pieces, &(struct offcut_cuda_run_output){ text, &ptx, text.size & 1, text.size & 2 },
        &kernels, &err);
    offcut_ptx_free(&ptx);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span text = { (const char *)data, size };
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    struct offcut_scan scan = offcut_scan_in(&arena);
    struct offcut_set files = { 0 };
    split_cuda(&arena, text);
    offcut_scan_source(text, NULL, &scan);
    offcut_arena_close(&arena);
    (void)offcut_scan_mentions_file_directive(text);
    offcut_depfile_parse(text, &files);
    offcut_set_free(&files);
    return 0;
}
