/* A link stands for the next program of its name on PATH. Three things keep that from being Offcut again:
 *
 * - Every build of Offcut has an ELF note, so copies and other installations are passed over.
 * - A compiler cache's link would search PATH too, and so is told the compiler instead.
 * - A wrapper may search in any way. Those that were entered are listed in a variable, and a link that one of
 *   them calls goes on to the next program. */
#include "launch/links.h"

#include "base/file.h"
#include "base/process.h"
#include "cache/inputs/files.h"
#include "cache/inputs/script.h"
#include "cache/query/programs.h"
#include "config/config_file.h"
#include "launch/launch.h"
#include "launch/mirror.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define SELF "/proc/self/exe"
#define ENTERED "OFFCUT_ENTERED" /* "[DEVICE:INODE]" for each time that a link ran a program */
#define NOTE_OWNER "Offcut"

enum { MOST_ENTRIES = 8, NOTES_END = 4096 };

/* Linkers put notes just after the program headers, and strip keeps them. */
__asm__(".pushsection .note.offcut, \"a\", %note\n"
        ".balign 4\n"
        ".4byte 7, 0, 1\n"
        ".asciz \"" NOTE_OWNER "\"\n"
        ".balign 4\n"
        ".popsection");

bool offcut_links_is_compiler_name(const char *program)
{
    const char *name = offcut_path_name(program);
    return !strstr(name, "offcut") &&
           fnmatch("@(*clang*|*nvcc*|*@(cc|CC|++|cxx)?([-.]*))", name, FNM_EXTMATCH) == 0;
}

static bool is_same_file(const char *a, const char *b)
{
    struct offcut_stamp first = offcut_stamp_at(a), second = offcut_stamp_at(b);
    return first.inode && first.device == second.device && first.inode == second.inode;
}

static bool is_offcut(const char *path)
{
    if (!offcut_file_is_regular(path))
        return false;
    char start[NOTES_END], note[12 + sizeof NOTE_OWNER] = { 0 };
    offcut_store_le(note, 4, sizeof NOTE_OWNER);
    offcut_store_le(note + 8, 4, 1);
    memcpy(note + 12, NOTE_OWNER, sizeof NOTE_OWNER);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof start);
    if (fd >= 0)
        close(fd);
    return (size > 0 && memmem(start, (size_t)size, note, sizeof note)) || is_same_file(path, SELF);
}

static const char *folder_of(struct offcut_arena *arena, const char *path)
{
    struct offcut_span folder = offcut_path_dir(path);
    return offcut_arena_printf(arena, "%.*s", (int)folder.size, folder.data);
}

static const char *real_path_of(struct offcut_arena *arena, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? offcut_arena_printf(arena, "%s", real) : path;
}

/* The folders of PATH as they are written, so an empty one is the working folder. */
static struct offcut_strv search_path(struct offcut_arena *arena)
{
    struct offcut_strv folders = { .arena = arena };
    const char *path = getenv("PATH");
    for (const char *at = path ? path : "/bin:/usr/bin";; at++) {
        const char *end = strchrnul(at, ':');
        offcut_strv_add_span(&folders, offcut_span_between(at, end));
        if (!*(at = end))
            return folders;
    }
}

static bool set_variable(const char *name, const char *value, struct offcut_error *err)
{
    return setenv(name, value, 1) == 0 || offcut_fail_memory(err);
}

static bool set_search_path(const struct offcut_strv *folders, struct offcut_error *err)
{
    struct offcut_buf path = { .arena = folders->arena };
    for (size_t i = 0; i < folders->count; i++)
        offcut_buf_printf(&path, "%s%s", i ? ":" : "", folders->items[i]);
    return offcut_arena_ok(folders->arena, err) && set_variable("PATH", offcut_buf_text(&path), err);
}

static const char *program_in(struct offcut_arena *arena, const char *folder, const char *name)
{
    struct offcut_buf path = { .arena = arena };
    return offcut_program_find(offcut_arena_printf(arena, "%s/%s", *folder ? folder : ".", name), &path)
               ? path.data
               : NULL;
}

/* What a mirror's script runs; any other path as it is. */
static const char *behind_mirror(struct offcut_arena *arena, const char *path)
{
    const char *real = real_path_of(arena, path);
    const char *origin = offcut_mirror_origin(arena, folder_of(arena, folder_of(arena, real)));
    return origin ? offcut_arena_printf(arena, "%s/%s", origin, offcut_path_name(real)) : path;
}

static const char *entry_for(struct offcut_arena *arena, const char *path)
{
    struct offcut_stamp stamp = offcut_stamp_at(path);
    return offcut_arena_printf(arena, "[%" PRIu64 ":%" PRIu64 "]", stamp.device, stamp.inode);
}

/* A compiler itself may be needed again further down, by a linker script or a plugin of its own. */
static bool leads_back(struct offcut_arena *arena, const char *path)
{
    const char *entered = getenv(ENTERED);
    size_t times = entered ? offcut_span_count(offcut_span_of(entered), entry_for(arena, path)) : 0;
    struct offcut_buf end = { .arena = arena };
    struct offcut_strv no_arguments = { 0 };
    return times >= MOST_ENTRIES || (times && !(offcut_script_skip_bare(path, &end) &&
                                                offcut_program_is_repeatable(NULL, end.data, &no_arguments)));
}

struct compiler_search {
    struct offcut_arena *arena;
    const char *name;
    const char *cache;    /* the program behind the first link of a compiler cache on the way */
    const char *compiler; /* NULL until it is found */
    size_t place;         /* of its folder on PATH */
};

static bool try_folder(struct compiler_search *self, const char *folder)
{
    const char *path = program_in(self->arena, folder, self->name);
    if (!path || is_offcut(path = behind_mirror(self->arena, path)))
        return false;
    const char *real = real_path_of(self->arena, path);
    if (offcut_launch_is_cache(real))
        self->cache = self->cache ? self->cache : real;
    else if (!leads_back(self->arena, path))
        self->compiler = path;
    return self->compiler;
}

/* Starts after `own_folder` if that is on PATH, and ends with the folders before it. */
static bool try_search_path(struct compiler_search *self, const char *own_folder)
{
    struct offcut_strv folders = search_path(self->arena);
    size_t own = 0;
    while (own < folders.count && !(own_folder && is_same_file(folders.items[own], own_folder)))
        own++;
    size_t first = own < folders.count ? own + 1 : 0;
    for (size_t i = 0; i < folders.count; i++)
        if (try_folder(self, folders.items[self->place = (first + i) % folders.count]))
            return true;
    return false;
}

/* Builds look there if PATH has no compiler, but with a link on PATH they never get that far. */
static bool try_toolkits(struct compiler_search *self)
{
    for (const struct offcut_toolkit_kind *kind = offcut_toolkit_kinds; kind->name; kind++) {
        if (!kind->usual_root || fnmatch(kind->compilers, self->name, FNM_EXTMATCH) != 0)
            continue;
        for (const char *const *name = kind->variables; *name; name++)
            if (offcut_config_variable(*name) &&
                try_folder(self, offcut_arena_printf(self->arena, "%s/bin", getenv(*name))))
                return true;
        return try_folder(self, offcut_arena_printf(self->arena, "%s/bin", kind->usual_root));
    }
    return false;
}

/* `link` is a path, or a name if the link's place is unknown. */
static struct compiler_search follow_link(struct offcut_arena *arena, const char *link)
{
    struct compiler_search search = { arena, .name = offcut_path_name(link) };
    (void)(try_search_path(&search, strchr(link, '/') ? folder_of(arena, link) : NULL) ||
           try_toolkits(&search));
    return search;
}

const char *offcut_links_find(struct offcut_arena *arena, const char *program)
{
    struct offcut_buf found = { .arena = arena };
    if (!offcut_program_find(program, &found))
        return NULL;
    const char *path = behind_mirror(arena, found.data);
    return is_offcut(path) || offcut_launch_is_cache(real_path_of(arena, path))
               ? follow_link(arena, path).compiler
               : path;
}

static bool has_only_links(struct offcut_arena *arena, const char *folder)
{
    DIR *dir = opendir(folder);
    if (!dir)
        return false;
    bool any = false, all = true;
    for (const struct dirent *entry; all && (entry = readdir(dir));)
        if (*entry->d_name != '.')
            any = all = offcut_links_is_compiler_name(entry->d_name) &&
                        is_offcut(offcut_arena_printf(arena, "%s/%s", folder, entry->d_name));
    closedir(dir);
    return any;
}

/* hipcc, for one, chooses its platform by whether PATH has a clang++. */
static bool leave(struct offcut_arena *arena, struct offcut_error *err)
{
    for (const struct offcut_toolkit_kind *kind = offcut_toolkit_kinds; kind->name; kind++)
        for (const char *const *name = kind->variables; *name; name++) {
            const char *root = offcut_config_variable(*name);
            const char *origin = root ? offcut_mirror_origin(arena, root) : NULL;
            if (origin && !set_variable(*name, folder_of(arena, origin), err))
                return false;
        }
    struct offcut_strv folders = search_path(arena), kept = { .arena = arena };
    for (size_t i = 0; i < folders.count; i++)
        if (!offcut_mirror_origin(arena, folder_of(arena, folders.items[i])) &&
            !has_only_links(arena, folders.items[i]))
            offcut_strv_add(&kept, folders.items[i]);
    /* An empty PATH would mean the working folder. */
    return kept.count == folders.count || !kept.count || set_search_path(&kept, err);
}

static bool add_linked_compiler(const char *link, bool has_cache, struct offcut_strv *out,
                                struct offcut_error *err)
{
    struct compiler_search search = follow_link(out->arena, link);
    if (!search.compiler)
        return offcut_fail(err, OFFCUT_ETOOL, "%s is a link to Offcut, and PATH has no real %s", link,
                           search.name);
    if (search.cache && !has_cache)
        offcut_strv_add(out, search.cache);
    offcut_strv_add(out, search.compiler);
    const char *entered = getenv(ENTERED);
    return set_variable(ENTERED,
                        offcut_arena_printf(out->arena, "%s%s", entered ? entered : "",
                                            entry_for(out->arena, search.compiler)),
                        err);
}

bool offcut_links_resolve(char *const argv[], bool through_link, struct offcut_strv *out,
                          struct offcut_error *err)
{
    struct offcut_arena *arena = out->arena;
    char *const *compiler = offcut_launch_compiler(argv);
    for (char *const *word = argv; word < compiler; word++)
        offcut_strv_add(out, *word);
    struct offcut_buf found = { .arena = arena };
    const char *path = offcut_program_find(*compiler, &found) ? behind_mirror(arena, found.data) : NULL;
    bool is_link = path && offcut_links_is_compiler_name(path) && is_offcut(path);
    if (!is_link && !through_link)
        offcut_strv_add(out, path && path != found.data ? path : *compiler);
    else if (!add_linked_compiler(is_link ? path : *compiler, compiler > argv, out, err))
        return false;
    offcut_strv_add_argv(out, compiler + 1);
    return leave(arena, err) && offcut_arena_ok(arena, err);
}

static bool is_in_toolkit(struct offcut_arena *arena, const struct offcut_toolkit_kind *kind,
                          const char *path)
{
    const char *root = folder_of(arena, folder_of(arena, path));
    return strcmp(offcut_path_name(path), kind->compiler) == 0 &&
           access(offcut_arena_printf(arena, "%s/%s", root, kind->headers), F_OK) == 0;
}

/* The compiler on PATH may be only a link or a script that leads into the toolkit. */
static const char *programs_of(struct offcut_arena *arena, const struct offcut_toolkit_kind *kind,
                               const char *compiler)
{
    struct offcut_buf end = { .arena = arena };
    if (kind->headers && !is_in_toolkit(arena, kind, compiler) && offcut_script_skip_bare(compiler, &end) &&
        is_in_toolkit(arena, kind, real_path_of(arena, end.data)))
        compiler = real_path_of(arena, end.data);
    const char *folder = folder_of(arena, compiler);
    return *folder == '/' ? folder : real_path_of(arena, folder);
}

static bool redirect_variable(struct offcut_arena *arena, const struct offcut_toolkit_kind *kind,
                              const char *name, const char *root, struct offcut_error *err)
{
    size_t size = strlen(root);
    while (size && root[size - 1] == '/')
        size--;
    const char *programs = offcut_arena_printf(arena, "%.*s/bin", (int)size, root);
    if (!program_in(arena, programs, kind->compiler))
        return true;
    const char *mirror =
        offcut_mirror_make(arena, kind, *root == '/' ? programs : real_path_of(arena, programs), err);
    return mirror && set_variable(name, mirror, err);
}

static bool enter_toolkit(struct offcut_arena *arena, const struct offcut_toolkit_kind *kind,
                          struct offcut_error *err)
{
    bool is_named = false;
    for (const char *const *name = kind->variables; *name; name++) {
        const char *root = offcut_config_variable(*name);
        if (root && !redirect_variable(arena, kind, *name, root, err))
            return false;
        is_named |= root != NULL;
    }
    struct compiler_search search = { arena, .name = kind->compiler };
    if (!try_search_path(&search, NULL))
        return is_named || !kind->usual_root ||
               redirect_variable(arena, kind, kind->variables[0], kind->usual_root, err);
    const char *mirror = offcut_mirror_make(arena, kind, programs_of(arena, kind, search.compiler), err);
    if (!mirror)
        return false;
    struct offcut_strv folders = search_path(arena), longer = { .arena = arena };
    for (size_t i = 0; i < folders.count; i++) {
        if (i == search.place)
            offcut_strv_printf(&longer, "%s/bin", mirror);
        offcut_strv_add(&longer, folders.items[i]);
    }
    return set_search_path(&longer, err);
}

bool offcut_links_enter(struct offcut_arena *arena, struct offcut_error *err)
{
    /* CMake asks hipconfig for its HIP compiler, and looks for nvcc beside the C++ compiler first. */
    static const char *const launchers[] = { "CMAKE_HIP_COMPILER_LAUNCHER", "CMAKE_CUDA_COMPILER_LAUNCHER" };
    bool ok = leave(arena, err);
    for (const struct offcut_toolkit_kind *kind = offcut_toolkit_kinds; ok && kind->name; kind++)
        ok = enter_toolkit(arena, kind, err);
    for (size_t i = 0; ok && i < OFFCUT_COUNT(launchers); i++)
        ok = offcut_config_variable(launchers[i]) ||
             set_variable(launchers[i], real_path_of(arena, SELF), err);
    return ok && offcut_arena_ok(arena, err);
}
