#include "driver/nvcc/device/cicc.h"

#include "base/file.h"
#include "base/option.h"
#include "driver/nvcc/id.h"

#include <ctype.h>

#define STUB_OPTION "--stub_file_name"
#define LOWERED_OPTION "--gen_device_file_name"
#define ID_OPTION "--module_id_file_name"
#define OWN_STUB "stub.c"

bool offcut_cicc_records_lines(const struct offcut_nvcc_job *job)
{
    return offcut_strv_has(&job->argv, "-generate-line-info") || offcut_strv_has(&job->argv, "-g");
}

const char *offcut_cicc_stub_name(const struct offcut_nvcc_job *job)
{
    const char *path = offcut_nvcc_value(job, STUB_OPTION);
    return path ? offcut_path_name(path) : OWN_STUB;
}

struct offcut_strv offcut_cicc_guarded_command(const struct offcut_nvcc_job *job)
{
    struct offcut_strv argv = { .arena = job->argv.arena };
    for (size_t i = 0; i < job->argv.count; i++) {
        if (strcmp(job->argv.items[i], "-split-compile") == 0)
            i++;
        else
            offcut_strv_add(&argv, job->argv.items[i]);
    }
    return argv;
}

static const char *in_own_folder(const struct offcut_nvcc_tools *tools, const struct offcut_cicc *run,
                                 const char *planned)
{
    struct offcut_buf word = { .arena = &tools->build->arena };
    offcut_buf_add_replacing(&word, offcut_span_of(planned), tools->folder, run->action.prefix);
    return offcut_buf_text(&word);
}

/* nvcc asks for no stub under -ptx, and cicc then writes neither the ID nor the lowered code. */
static void add_own_options(const struct offcut_nvcc_front *front, const struct offcut_cicc *run,
                            struct offcut_strv *argv)
{
    static const char *const files[][2] = { { STUB_OPTION, OWN_STUB }, { LOWERED_OPTION, "lowered.gpu" } };
    if (!run->id.size) {
        offcut_nvcc_tools_seed(front->tools, front->pair->job, argv);
        offcut_strv_add(argv, "--gen_module_id_file");
    }
    for (size_t i = 0; i < OFFCUT_COUNT(files); i++) {
        if (!offcut_nvcc_value(front->pair->job, files[i][0])) {
            offcut_strv_add(argv, files[i][0]);
            offcut_strv_printf(argv, "%s%s", run->action.prefix, files[i][1]);
        }
    }
}

static struct offcut_strv make_command(const struct offcut_nvcc_front *front, const struct offcut_cicc *run)
{
    const struct offcut_nvcc_job *job = front->pair->job;
    const struct offcut_strv planned = run->is_guarded ? offcut_cicc_guarded_command(job) : job->argv;
    struct offcut_strv argv = { .arena = &front->tools->build->arena };
    for (size_t i = 0; i < planned.count; i++) {
        if (strcmp(planned.items[i], ID_OPTION) == 0)
            add_own_options(front, run, &argv);
        if (strcmp(planned.items[i], "--gen_module_id_file") != 0)
            offcut_strv_add(&argv, in_own_folder(front->tools, run, planned.items[i]));
    }
    return argv;
}

static bool continues_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$';
}

/* The front end counts its temporaries through the device code and on into the stub. They are counted anew,
 * so that an edit to a kernel leaves the stub as it is. */
static void renumber_temporaries(struct offcut_span stub, struct offcut_buf *out)
{
    struct offcut_map numbers = { .arena = out->arena };
    const char *done = stub.data, *end = stub.data + stub.size;
    for (const char *at; (at = offcut_span_find(offcut_span_between(done, end), "__T"));) {
        const char *digits = at + strlen("__T"), *after = digits;
        while (after < end && isdigit((unsigned char)*after))
            after++;
        bool is_temporary = after > digits && at > stub.data && !continues_name(at[-1]) && after < end &&
                            !continues_name(*after);
        offcut_buf_add_span(out, offcut_span_between(done, is_temporary ? digits : after));
        struct offcut_span number = offcut_span_between(digits, done = after);
        if (is_temporary && offcut_map_get(&numbers, number) == OFFCUT_NONE)
            (void)offcut_map_put(&numbers, number, (uint32_t)numbers.count);
        if (is_temporary)
            offcut_buf_add_decimal(out, offcut_map_get(&numbers, number));
    }
    offcut_buf_add_span(out, offcut_span_between(done, end));
    offcut_map_free(&numbers);
}

/* The folder is taken out of the stub, so that objects are reproducible. */
static bool revise(void *owner)
{
    struct offcut_cicc *run = owner;
    struct offcut_buf *stub = &run->action.files[OFFCUT_CICC_STUB], placeless = { .arena = stub->arena };
    if (run->has_gauge)
        run->budget = offcut_cuda_take_gauge(&run->action.files[OFFCUT_CICC_OUTPUT], stub);
    offcut_buf_add_replacing(&placeless, offcut_buf_span(stub), run->action.prefix, "");
    offcut_buf_resize(stub, 0);
    renumber_temporaries(offcut_buf_span(&placeless), stub);
    offcut_buf_free(&placeless);
    if (!run->id.size)
        run->id = offcut_buf_span(&run->action.files[OFFCUT_CICC_ID]);
    return true;
}

static bool has_if_constexpr(const struct offcut_strv *argv)
{
    return offcut_strv_has(argv, "--c++17") || offcut_strv_has(argv, "--c++20") ||
           offcut_strv_has(argv, "--c++23");
}

static bool has_kernel(const struct offcut_cuda_source *source)
{
    for (uint32_t i = 0; i < source->function_count; i++)
        if (source->functions[i].space == OFFCUT_CUDA_KERNEL)
            return true;
    return false;
}

struct offcut_cicc *offcut_cicc_add(const struct offcut_nvcc_front *front,
                                    const struct offcut_cuda_choice *choice, struct offcut_span id,
                                    bool may_travel)
{
    struct offcut_nvcc_tools *tools = front->tools;
    const struct offcut_nvcc_job *job = front->pair->job;
    struct offcut_cicc *run = offcut_arena_new(&tools->build->arena, 1, sizeof *run);
    if (!run)
        return NULL;
    struct offcut_action *action = &run->action;
    struct offcut_buf text = { .arena = &tools->build->arena };
    *run = (struct offcut_cicc){ .id = id,
                                 choice != NULL,
                                 !choice || (choice->compiles_others && !choice->count) };
    if (choice)
        run->breaks_lines =
            offcut_cuda_write_guarded(&front->index, choice, has_if_constexpr(&job->argv),
                                      offcut_cicc_records_lines(job) || front->index.reads_positions, &text);
    if ((run->has_gauge = choice && has_kernel(&front->index)))
        offcut_cuda_add_gauge(&text);
    offcut_action_open(action, tools->build,
                       !choice || choice->compiles_others ? "cicc"
                       : choice->count                    ? "cicc part"
                                                          : "cicc survey",
                       offcut_build_text(tools->build, "%scicc-%u/", tools->folder, tools->runs++),
                       OFFCUT_ACTION_UNCACHED |
                           (may_travel && !offcut_cicc_records_lines(job) ? OFFCUT_ACTION_TRAVELS : 0));
    struct offcut_strv argv = make_command(front, run);
    action->env = &tools->plan.env;
    action->reason = choice ? OFFCUT_REASON_NONE : OFFCUT_REASON_JOB_FAILED;
    action->revise = revise;
    action->owner = run;
    action->paths[OFFCUT_CICC_OUTPUT] = offcut_option_value(&argv, "-o");
    action->paths[OFFCUT_CICC_STUB] = offcut_option_value(&argv, STUB_OPTION);
    action->paths[OFFCUT_CICC_ID] = offcut_option_value(&argv, ID_OPTION);
    action->paths[OFFCUT_CICC_LTO_OUTPUT] = offcut_option_value(&argv, "-olto");
    action->paths[OFFCUT_CICC_LOWERED] = offcut_option_value(&argv, LOWERED_OPTION);
    offcut_strv_add(&action->temporaries, action->prefix); /* It holds the whole source twice. */
    offcut_action_command(action, &argv, OFFCUT_COMMAND_LITERAL);
    offcut_action_input(action, in_own_folder(tools, run, front->pair->input),
                        offcut_buf_span(choice ? &text : &front->text));
    offcut_action_reads(action, offcut_nvcc_tools_libdevice(tools, job));
    if (id.size)
        offcut_action_input(action, action->paths[OFFCUT_CICC_ID], id);
    run->job = offcut_action_add(action);
    offcut_buf_free(&text);
    return run;
}

bool offcut_cicc_take_id(struct offcut_cicc *run, struct offcut_span id)
{
    struct offcut_buf *files = run->action.files;
    if (!offcut_nvcc_id_convert(&files[OFFCUT_CICC_OUTPUT], run->id, id) ||
        !offcut_nvcc_id_convert(&files[OFFCUT_CICC_STUB], run->id, id) ||
        !offcut_nvcc_id_convert(&files[OFFCUT_CICC_LOWERED], run->id, id) ||
        !offcut_nvcc_id_convert(&run->action.log, run->id, id))
        return false;
    run->id = id;
    return true;
}
