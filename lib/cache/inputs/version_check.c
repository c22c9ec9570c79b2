#include "cache/inputs/version_check.h"

#include "base/file.h"
#include "base/process.h"
#include "format/elf/elf.h"

#include <ctype.h>

/* cicc and cudafe++ have no documented option for their version, but hold the line that NVIDIA's tools print.
 */
#define NVIDIA_BANNER "Cuda compilation tools, release"
/* Messages from the main functions of clang and lld, which take long to start. */
#define CLANG_MESSAGE "unknown integrated tool"
#define LLD_MESSAGE "lld is a generic driver"

/* The longest dotted number on the first line that has one. Later lines name folders and libraries. */
static struct offcut_span find_version(struct offcut_span text)
{
    struct offcut_span best = { "", 0 };
    for (struct offcut_span line; !best.size && offcut_span_line(&text, &line);) {
        for (const char *at = line.data, *end = at + line.size; at < end; at++) {
            const char *begin = at;
            while (at < end && (isdigit((unsigned char)*at) ||
                                (*at == '.' && at > begin && at + 1 < end && isdigit((unsigned char)at[1]))))
                at++;
            struct offcut_span number = offcut_span_between(begin, at);
            if (number.size > best.size && memchr(number.data, '.', number.size))
                best = number;
        }
    }
    return best;
}

static bool ask_version(const char *program, const struct offcut_strv *env, struct offcut_buf *out,
                        struct offcut_error *err)
{
    const char *name = offcut_path_name(program);
    if (strcmp(name, "cicc") == 0 || strcmp(name, "cudafe++") == 0) {
        offcut_buf_add_text(out, NVIDIA_BANNER);
        return offcut_buf_ok(out, err);
    }
    struct offcut_strv argv = { 0 };
    struct offcut_buf answer = { 0 };
    offcut_strv_add(&argv, program);
    if (strstr(name, "lld") && !strstr(name, "ld.lld"))
        offcut_strv_add_each(&argv, "-flavor", "gnu", NULL);
    if (offcut_starts(name, "cc1"))
        offcut_strv_add_each(&argv, "-version", "-quiet", "-E", NULL);
    else
        offcut_strv_add(&argv, "--version");
    struct offcut_command command = {
        .argv = &argv, .env = env, .out = &answer, .log = &answer, .input = "/dev/null"
    };
    struct offcut_exit result;
    bool ok = offcut_process_run(&command, &result, err) && offcut_buf_ok(&answer, err);
    offcut_buf_add_span(out, find_version(offcut_buf_span(&answer)));
    offcut_strv_free(&argv);
    offcut_buf_free(&answer);
    return ok && offcut_buf_ok(out, err);
}

static const char *program_header(struct offcut_span file, size_t index)
{
    if (file.size < sizeof(Elf64_Ehdr) || !offcut_span_starts(file, ELFMAG "\2") ||
        index >= OFFCUT_ELF_LOAD(file.data, Elf64_Ehdr, e_phnum))
        return NULL;
    uint64_t at = OFFCUT_ELF_LOAD(file.data, Elf64_Ehdr, e_phoff) + index * sizeof(Elf64_Phdr);
    return at <= file.size - sizeof(Elf64_Phdr) ? file.data + at : NULL;
}

struct offcut_span offcut_program_loader(struct offcut_span file)
{
    const char *header;
    for (size_t i = 0; (header = program_header(file, i)); i++) {
        uint64_t at = OFFCUT_ELF_LOAD(header, Elf64_Phdr, p_offset);
        if (OFFCUT_ELF_LOAD(header, Elf64_Phdr, p_type) == PT_INTERP && at < file.size)
            return (struct offcut_span){ file.data + at, strnlen(file.data + at, file.size - at) };
    }
    return offcut_span_of("");
}

/* What follows the segments includes .comment, which has the version of the compiler that built the file. */
static struct offcut_span loaded_bytes(struct offcut_span file)
{
    uint64_t end = 0;
    const char *header;
    for (size_t i = 0; (header = program_header(file, i)); i++) {
        uint64_t last =
            OFFCUT_ELF_LOAD(header, Elf64_Phdr, p_offset) + OFFCUT_ELF_LOAD(header, Elf64_Phdr, p_filesz);
        if (last > end && last <= file.size)
            end = last;
    }
    return (struct offcut_span){ file.data, (size_t)end };
}

/* A wrapper may well hold the version in the path of what it starts. */
static bool holds_outside_paths(struct offcut_span bytes, const char *version)
{
    const char *end = bytes.data + bytes.size;
    for (const char *at = bytes.data; (at = offcut_span_find(offcut_span_between(at, end), version));) {
        const char *begin = at;
        while (begin > bytes.data && isgraph((unsigned char)begin[-1]))
            begin--;
        for (at += strlen(version); at < end && isgraph((unsigned char)*at);)
            at++;
        if (!memchr(begin, '/', (size_t)(at - begin)))
            return true;
    }
    return false;
}

/* Every wrapper loads these, and they are full of version numbers. */
static bool is_language_runtime(const char *path)
{
    static const char *const names[] = { "libc.", "libm.", "ld-", "libstdc++.", "libgcc_s." };
    for (size_t i = 0; i < OFFCUT_COUNT(names); i++)
        if (offcut_starts(offcut_path_name(path), names[i]))
            return true;
    return false;
}

static bool holds_own_message(const char *program)
{
    const char *name = offcut_path_name(program);
    const char *message = strstr(name, "lld") ? LLD_MESSAGE : strstr(name, "clang") ? CLANG_MESSAGE : NULL;
    struct offcut_view view = { 0 };
    struct offcut_error ignored;
    bool holds =
        message && offcut_view_open(program, &view, &ignored) && offcut_span_find(view.bytes, message);
    offcut_view_close(&view);
    return holds;
}

bool offcut_version_check(const struct offcut_strv *files, const struct offcut_strv *env,
                          struct offcut_error *err)
{
    if (holds_own_message(files->items[0]))
        return true;
    struct offcut_buf version = { 0 };
    bool ok = ask_version(files->items[0], env, &version, err), found = false;
    for (size_t i = 0; ok && version.size && !found && i < files->count; i++) {
        struct offcut_view view;
        found = (ok = offcut_view_open(files->items[i], &view, err)) &&
                (i == 0 || !is_language_runtime(files->items[i])) &&
                holds_outside_paths(loaded_bytes(view.bytes), version.data);
        offcut_view_close(&view);
    }
    offcut_buf_free(&version);
    return ok &&
           (found || offcut_fail(err, OFFCUT_EUNSUPPORTED,
                                 "%s does not hold the version that it prints, so it may run another program",
                                 files->items[0]));
}
