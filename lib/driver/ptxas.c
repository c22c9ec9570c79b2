/* The cubin must not depend on how many tokens happened to be free. On one thread ptxas orders symbols
 * otherwise than on several, so a large module always gets at least two; with a single token they share one
 * CPU. The count is also recorded in a note, where it is set to 2: the result is then, byte for byte, what
 * ptxas writes on two threads. */
#include "driver/ptxas.h"

#include "base/option.h"
#include "driver/heap.h"
#include "format/elf/elf.h"
#include "split/cuda/lex.h"

#include <stdlib.h>

#define FIRST_RELEASE_WITH_THREADS OFFCUT_CUDA(12, 8)
#define THREADS_OPTION "-split-compile"
#define OPTIONS_NOTE ".note.nv.tkinfo"

enum { MODULE_ID = 1 }; /* among the action's files */
enum {
    MOST_THREADS = 9,           /* one digit; reading the module takes a tenth of the time, on one thread */
    SMALLEST_THREADED = 200000, /* bytes of PTX: about half a second of work */
};

const char *offcut_ptxas_refused(const struct offcut_strv *argv)
{
    return offcut_option_find(
        argv, OFFCUT_NAMES("optf", "options-file", "apply-controls", "fdevice-time-trace", "timeTraceFile"));
}

static void hide_thread_count(struct offcut_buf *cubin)
{
    struct offcut_elf elf;
    struct offcut_error ignored;
    bool readable = offcut_elf_open(offcut_buf_span(cubin), &elf, &ignored);
    for (size_t i = 0; readable && i < elf.section_count; i++) {
        struct offcut_span note = elf.sections[i].bytes;
        const char *option = strcmp(elf.sections[i].name, OPTIONS_NOTE) == 0
                                 ? offcut_span_find(note, THREADS_OPTION " ")
                                 : NULL;
        if (option && option + strlen(THREADS_OPTION " ") < note.data + note.size)
            cubin->data[(size_t)(option - cubin->data) + strlen(THREADS_OPTION " ")] = '2';
    }
    offcut_elf_close(&elf);
}

static bool assemble(void *owner)
{
    struct offcut_ptxas *self = owner;
    struct offcut_action *action = &self->action;
    struct offcut_build *build = action->build;
    bool threaded = self->toolkit->release >= FIRST_RELEASE_WITH_THREADS &&
                    self->ptx.size >= SMALLEST_THREADED &&
                    !offcut_option_find(self->argv, OFFCUT_NAMES(THREADS_OPTION, "-" THREADS_OPTION));
    if (threaded) {
        uint32_t more = offcut_scheduler_widen(build->scheduler, MOST_THREADS - 1, self->sharers);
        offcut_strv_printf(&action->commands[0], "-" THREADS_OPTION "=%u", more ? more + 1 : 2);
    }
    if (!offcut_action_execute(action))
        return false;
    if (threaded)
        hide_thread_count(&action->files[0]);
    offcut_buf_add_span(&action->files[MODULE_ID], self->id);
    action->cacheable &= offcut_manifest_holds(&build->files, offcut_buf_span(&self->times));
    return !action->files[0].size || offcut_driver_check_code(build, offcut_buf_span(&action->files[0]));
}

static bool take_id(void *owner)
{
    struct offcut_ptxas *self = owner;
    struct offcut_action *action = &self->action;
    struct offcut_buf *texts[] = { &action->files[0], &action->out, &action->log, NULL };
    for (size_t i = 0; texts[i]; i++)
        offcut_buf_overwrite(texts[i], offcut_buf_span(&action->files[MODULE_ID]), self->id);
    return true;
}

/* The key has zeros for the ID. */
static void add_ptx(struct offcut_ptxas *self)
{
    struct offcut_buf text = { .arena = &self->action.build->arena }, zeros = text;
    if (self->id.size) {
        offcut_buf_add_span(&text, self->ptx);
        offcut_buf_add_zeros(&zeros, self->id.size);
        offcut_buf_overwrite(&text, self->id, offcut_buf_span(&zeros));
    }
    offcut_action_input(&self->action, self->input, self->id.size ? offcut_buf_span(&text) : self->ptx);
    offcut_buf_free(&text);
}

/* Line information holds the time and the size of each file that a .file directive names, as a path or as a
 * folder and a name. */
static void add_times(struct offcut_span ptx, struct offcut_buf *out)
{
    struct offcut_buf path = { .arena = out->arena };
    for (const char *at; (at = offcut_span_find(ptx, ".file"));) {
        struct offcut_span line = { at, 0 };
        ptx = offcut_span_between(at, ptx.data + ptx.size);
        (void)offcut_span_line(&ptx, &line);
        struct offcut_cuda_lexer lexer = offcut_cuda_lexer_of(line);
        offcut_buf_resize(&path, 0);
        for (struct offcut_cuda_token token; (token = offcut_cuda_next(&lexer)).kind != OFFCUT_CUDA_END;) {
            if (token.kind != OFFCUT_CUDA_LITERAL)
                continue;
            offcut_buf_add_text(&path, path.size ? "/" : "");
            offcut_marker_add_path(&(struct offcut_marker){ .file = token.text }, &path);
        }
        if (path.size)
            offcut_manifest_add_time(path.data, out);
    }
}

struct offcut_job *offcut_ptxas_add(struct offcut_ptxas *self, struct offcut_build *build, const char *folder)
{
    struct offcut_action *action = &self->action;
    /* nvcc names the files after the other architectures too. Only full debug information records them. */
    bool records_names = offcut_strv_has(self->argv, "-g") || offcut_strv_has(self->argv, "--device-debug");
    offcut_action_open(action, build, "ptxas", folder,
                       OFFCUT_ACTION_IS_STEP | OFFCUT_ACTION_CARELESS |
                           (records_names ? 0 : OFFCUT_ACTION_NAMELESS));
    self->sharers = self->toolkit->assemblies_to_start--;
    self->all_env.arena = self->times.arena = &build->arena;
    if (self->env)
        offcut_strv_extend(&self->all_env, self->env);
    offcut_strv_extend(&self->all_env, offcut_heap_env(OFFCUT_HEAP_REUSED));
    if (action->cacheable && self->output)
        add_times(self->ptx, &self->times);
    action->env = &self->all_env;
    action->paths[0] = self->output;
    action->reason = OFFCUT_REASON_JOB_FAILED;
    action->make = assemble;
    action->accept = take_id;
    action->owner = self;
    offcut_action_command(action, self->argv, 0);
    add_ptx(self);
    offcut_action_input(action, NULL, offcut_buf_span(&self->times));
    return offcut_action_add(action);
}
