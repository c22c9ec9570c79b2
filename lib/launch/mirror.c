#include "launch/mirror.h"

#include "base/file.h"
#include "base/hash.h"
#include "config/config_file.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ORIGIN ".offcut-origin" /* a link to the toolkit's folder of programs */
#define VERSIONED "?(-+([0-9.]))"

/* A mirror's programs come before the toolkit's on PATH. That may be /usr/bin or a Python environment, whose
 * other programs must stay where they are. */
const struct offcut_toolkit_kind offcut_toolkit_kinds[] = {
    { "cuda", "nvcc", "nvcc",
      "@(nv*|__nv*|cuda*|cuobjdump|cu++filt|ptxas|tileiras|fatbinary|bin2c|crt|compute-sanitizer|ncu*|nsys*)",
      "include/cuda_runtime.h", "/usr/local/cuda", .variables = { "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT" } },
    { "rocm", "hipcc", "@(hipcc|amdclang?(++))", "@(hip*|.hip*|roc*|amd*|offload-arch)", "include/hip",
      "/opt/rocm", .variables = { "ROCM_HOME", "ROCM_PATH", "HIP_PATH" } },
    { "clang", "clang++", "clang++" VERSIONED, .tools = "@(clang-[a-z]*|llvm-*)" },
    { 0 },
};

struct mirroring {
    struct offcut_arena *arena;
    const struct offcut_toolkit_kind *kind;
    const char *launcher;
    struct offcut_error *err;
};

const char *offcut_mirror_origin(struct offcut_arena *arena, const char *root)
{
    char origin[PATH_MAX];
    ssize_t size = readlink(offcut_arena_printf(arena, "%s/" ORIGIN, root), origin, sizeof origin);
    return size > 0 ? offcut_arena_printf(arena, "%.*s", (int)size, origin) : NULL;
}

static bool add_link(const struct mirroring *self, const char *original, const char *path)
{
    return symlink(original, path) == 0 || errno == EEXIST || offcut_fail_errno(self->err, path, "write");
}

static void add_quoted(struct offcut_buf *script, const char *word)
{
    offcut_buf_add_text(script, " '");
    offcut_buf_add_replacing(script, offcut_span_of(word), "'", "'\\''");
    offcut_buf_add_char(script, '\'');
}

/* A link would not do, for some builds look for the toolkit above the compiler's real path. An existing
 * script stays, because ccache and make go by its time. */
static bool add_script(const struct mirroring *self, const char *compiler, const char *path)
{
    if (offcut_file_is_regular(path))
        return true;
    struct offcut_buf script = { .arena = self->arena };
    offcut_buf_add_text(&script, "#!/bin/sh\nexec");
    add_quoted(&script, self->launcher);
    add_quoted(&script, compiler);
    offcut_buf_add_text(&script, " \"$@\"\n");
    const char *draft = offcut_arena_printf(self->arena, "%s.%d", path, (int)getpid());
    return offcut_arena_ok(self->arena, self->err) &&
           offcut_file_write(draft, offcut_buf_span(&script), self->err) &&
           ((chmod(draft, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH) == 0 &&
             rename(draft, path) == 0) ||
            offcut_fail_errno(self->err, path, "write"));
}

static bool add_program(const struct mirroring *self, const char *original, const char *path)
{
    const char *name = offcut_path_name(path);
    if (fnmatch(self->kind->compilers, name, FNM_EXTMATCH) == 0)
        return access(original, X_OK) != 0 || add_script(self, original, path);
    return fnmatch(self->kind->tools, name, FNM_EXTMATCH) != 0 || add_link(self, original, path);
}

/* For what the toolkit has lost since the last time. */
static bool remove_if_gone(const struct mirroring *self, const char *path, const char *original)
{
    struct stat info;
    const char *name = offcut_path_name(path);
    bool is_ours = lstat(path, &info) == 0 &&
                   (S_ISLNK(info.st_mode) || fnmatch(self->kind->compilers, name, FNM_EXTMATCH) == 0);
    if (is_ours && strcmp(name, ORIGIN) != 0 && lstat(original, &info) != 0 && errno == ENOENT)
        (void)unlink(path);
    return true;
}

/* Calls visit() with the path of each entry of `folder`, and with that of its name in `other`. */
static bool each_entry(const struct mirroring *self, const char *folder, const char *other,
                       bool (*visit)(const struct mirroring *self, const char *here, const char *there))
{
    DIR *dir = opendir(folder);
    if (!dir)
        return offcut_fail_errno(self->err, folder, "read");
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(dir));)
        ok = visit(self, offcut_arena_printf(self->arena, "%s/%s", folder, entry->d_name),
                   offcut_arena_printf(self->arena, "%s/%s", other, entry->d_name));
    closedir(dir);
    return ok;
}

static const char *name_mirror(const struct mirroring *self, const char *programs)
{
    const char *state = offcut_config_variable("XDG_STATE_HOME"), *home = offcut_config_variable("HOME");
    if (!state || *state != '/')
        state = home && *home == '/' ? offcut_arena_printf(self->arena, "%s/.local/state", home) : NULL;
    if (!state || strchr(state, ':')) {
        offcut_error_set(self->err, OFFCUT_EUSAGE,
                         "set XDG_STATE_HOME to a folder for the mirror of %s; its path must be absolute, "
                         "and have no colon",
                         programs);
        return NULL;
    }
    const char *contents = offcut_arena_printf(self->arena, "%s\n%s", programs, self->launcher);
    return offcut_arena_printf(self->arena, "%s/offcut/%s-%016" PRIx64, state, self->kind->name,
                               offcut_checksum(offcut_span_of(contents)));
}

/* Nothing that is right is replaced, so builds may use a mirror while others do this. */
const char *offcut_mirror_make(struct offcut_arena *arena, const struct offcut_toolkit_kind *kind,
                               const char *programs, struct offcut_error *err)
{
    char launcher[PATH_MAX];
    if (!realpath("/proc/self/exe", launcher)) {
        offcut_error_set_errno(err, "/proc/self/exe", "open");
        return NULL;
    }
    const struct mirroring self = { arena, kind, launcher, err };
    const char *mirror = name_mirror(&self, programs);
    if (!mirror)
        return NULL;
    struct offcut_span above = offcut_path_dir(programs);
    const char *root = offcut_arena_printf(arena, "%.*s", (int)above.size, above.data);
    const char *bin = offcut_arena_printf(arena, "%s/bin", mirror);
    bool has_root = *root && strcmp(offcut_path_name(programs), "bin") == 0;
    bool ok =
        offcut_arena_ok(arena, err) && offcut_dir_make(bin, err) &&
        add_link(&self, programs, offcut_arena_printf(arena, "%s/" ORIGIN, mirror)) &&
        each_entry(&self, bin, programs, remove_if_gone) && each_entry(&self, programs, bin, add_program) &&
        (!has_root ||
         (each_entry(&self, mirror, root, remove_if_gone) && each_entry(&self, root, mirror, add_link)));
    return ok && offcut_arena_ok(arena, err) ? mirror : NULL;
}
