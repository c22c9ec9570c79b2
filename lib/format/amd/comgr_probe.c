/* Verdicts are remembered as lines: a digit for the verdict, a digest, the library's path, and after tabs the
 * paths of all that was loaded with it. The digest covers the verdict and the present state of each of those
 * files, so a line that is stale, torn or damaged matches nothing, and the file needs no lock. */
#include "format/amd/comgr_probe.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LIBRARY "libamd_comgr.so"

enum { OLDEST_MAJOR = 2, NEWEST_MAJOR_SOUGHT = 6, HEAD_SIZE = 1 + 2 * sizeof(struct offcut_digest) };
enum { MOST_REMEMBERED_BYTES = 64 << 10 };

static void add_file(const char *path, struct offcut_strv *found)
{
    char *real = offcut_file_is_regular(path) ? realpath(path, NULL) : NULL;
    if (real && !offcut_strv_has(found, real))
        offcut_strv_add(found, real);
    free(real);
}

static void add_folder(struct offcut_span parent, const char *child, struct offcut_strv *found)
{
    struct offcut_buf path = { 0 };
    offcut_buf_printf(&path, "%.*s/%s/" LIBRARY, (int)parent.size, parent.data, child);
    add_file(offcut_buf_text(&path), found);
    size_t size = path.size;
    for (int major = OLDEST_MAJOR; major <= NEWEST_MAJOR_SOUGHT; major++) {
        offcut_buf_resize(&path, size);
        offcut_buf_printf(&path, ".%d", major);
        add_file(offcut_buf_text(&path), found);
    }
    found->failed |= path.failed;
    offcut_buf_free(&path);
}

/* What is found will be run. Headers in /tmp/include do not make /tmp a toolchain, for anyone can write
 * there. */
static void add_prefix(const char *prefix, struct offcut_strv *found)
{
    struct stat info;
    if (stat(prefix, &info) != 0 || info.st_mode & S_IWOTH)
        return;
    struct utsname system = { 0 };
    char multiarch[sizeof system.machine + sizeof "lib/-linux-gnu"];
    (void)uname(&system);
    (void)snprintf(multiarch, sizeof multiarch, "lib/%s-linux-gnu", system.machine);
    const char *const children[] = { ".", "lib", "lib64", multiarch };
    for (size_t i = 0; i < OFFCUT_COUNT(children); i++)
        add_folder(offcut_span_of(prefix), children[i], found);
}

/* A relative folder would be another where the program runs. */
static void find_in_toolchain(const struct offcut_strv *toolchain, struct offcut_strv *found)
{
    for (size_t i = 0; toolchain && i < toolchain->count; i++)
        add_prefix(toolchain->items[i], found);
    for (const char *dir = getenv("LD_LIBRARY_PATH"); dir && *dir; dir += *dir == ':') {
        const char *end = strchrnul(dir, ':');
        if (*dir == '/')
            add_folder(offcut_span_between(dir, end), ".", found);
        dir = end;
    }
}

static void find_in_rocm_path(struct offcut_strv *found)
{
    const char *prefix = getenv("ROCM_PATH");
    if (prefix && *prefix)
        add_prefix(prefix, found);
}

/* Every version of the loader's cache holds whole paths as C strings. */
static void find_in_system(struct offcut_strv *found)
{
    struct offcut_buf cache = { 0 };
    struct offcut_error ignored;
    (void)offcut_file_read("/etc/ld.so.cache", &cache, &ignored);
    for (size_t at = 0; at < cache.size; at += strlen(cache.data + at) + 1)
        if (cache.data[at] == '/' && offcut_starts(offcut_path_name(cache.data + at), LIBRARY))
            add_file(cache.data + at, found);
    offcut_buf_free(&cache);
    add_prefix("/usr", found);
    add_prefix("/opt/rocm", found);
}

static void hash_file(struct offcut_hash *hash, struct offcut_span path)
{
    char *name = strndup(path.data, path.size);
    struct stat info;
    offcut_hash_field(hash, "path", path);
    if (name && stat(name, &info) == 0) {
        offcut_hash_number(hash, "device", info.st_dev);
        offcut_hash_number(hash, "inode", info.st_ino);
        offcut_hash_number(hash, "size", (uint64_t)info.st_size);
        offcut_hash_field(hash, "written",
                          (struct offcut_span){ (char *)&info.st_mtim, sizeof info.st_mtim });
        offcut_hash_field(hash, "changed",
                          (struct offcut_span){ (char *)&info.st_ctim, sizeof info.st_ctim });
    }
    free(name);
}

/* What a line with this verdict and these paths starts with, as the files are now. */
static void make_head(char digit, struct offcut_span paths, char out[HEAD_SIZE + 1])
{
    const char *search = getenv("LD_LIBRARY_PATH"), *end = paths.data + paths.size;
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "comgr verdict 1");
    offcut_hash_number(&hash, "verdict", (unsigned char)digit);
    offcut_hash_text(&hash, "search", search ? search : "");
    for (const char *path = paths.data; path < end;) {
        const char *tab = memchr(path, '\t', (size_t)(end - path));
        hash_file(&hash, offcut_span_between(path, tab ? tab : end));
        path = tab ? tab + 1 : end;
    }
    struct offcut_digest digest = offcut_hash_end(&hash);
    out[0] = digit;
    offcut_hex(digest.bytes, sizeof digest.bytes, out + 1);
}

/* UNPROVEN is never remembered, for its cause may pass; here it says that nothing is. */
static enum offcut_comgr_verdict recall(struct offcut_span lines, const char *library)
{
    for (struct offcut_span line; offcut_span_line(&lines, &line);) {
        if (line.size <= HEAD_SIZE + strlen(library) || line.data[HEAD_SIZE + strlen(library)] != '\t')
            continue;
        struct offcut_span paths = offcut_span_between(line.data + HEAD_SIZE, line.data + line.size);
        char head[HEAD_SIZE + 1];
        if (!offcut_span_starts(paths, library))
            continue;
        make_head(line.data[0], paths, head);
        if (offcut_span_starts(line, head))
            return (enum offcut_comgr_verdict)(line.data[0] - '0');
    }
    return OFFCUT_COMGR_UNPROVEN;
}

static void remember(int fd, enum offcut_comgr_verdict verdict, const char *library, const char *loaded)
{
    struct offcut_buf paths = { 0 }, line = { 0 };
    char head[HEAD_SIZE + 1];
    offcut_buf_printf(&paths, "%s%s", library, loaded);
    make_head((char)('0' + verdict), offcut_buf_span(&paths), head);
    offcut_buf_printf(&line, "\n%s%s\n", head, offcut_buf_text(&paths));
    if (!paths.failed && fcntl(fd, F_SETFL, O_APPEND) == 0 &&
        (lseek(fd, 0, SEEK_END) < MOST_REMEMBERED_BYTES || ftruncate(fd, 0) == 0))
        (void)offcut_fd_write(fd, offcut_buf_span(&line));
    offcut_buf_free(&paths);
    offcut_buf_free(&line);
}

static enum offcut_comgr_verdict recall_or_try(const char *library, struct offcut_buf *detail)
{
    struct offcut_buf lines = { 0 };
    int fd = offcut_scratch_open_shared("comgr");
    if (fd >= 0)
        (void)offcut_fd_read(fd, &lines);
    enum offcut_comgr_verdict verdict = recall(offcut_buf_span(&lines), library);
    offcut_buf_free(&lines);
    if (verdict == OFFCUT_COMGR_UNPROVEN) {
        char before[HEAD_SIZE + 1], after[HEAD_SIZE + 1];
        make_head('0', offcut_span_of(library), before);
        verdict = offcut_comgr_try(library, detail);
        make_head('0', offcut_span_of(library), after);
        if (fd >= 0 && verdict != OFFCUT_COMGR_UNPROVEN && !detail->failed && strcmp(before, after) == 0)
            remember(fd, verdict, library, offcut_buf_text(detail));
    }
    if (fd >= 0)
        close(fd);
    return verdict;
}

/* Frees *found. */
static void judge(struct offcut_strv *found, struct offcut_comgr *worst)
{
    static const char *const clauses[] = {
        [OFFCUT_COMGR_SOUND] = "unpacks compressed bundles correctly",
        [OFFCUT_COMGR_UNPROVEN] = "could not be tried: ",
        [OFFCUT_COMGR_FAULTY] = "gives one compressed bundle's code for another",
    };
    if (found->failed)
        *worst = (struct offcut_comgr){ OFFCUT_COMGR_UNPROVEN, "comgr could not be tried: out of memory" };
    for (size_t i = 0; i < found->count; i++) {
        struct offcut_buf detail = { 0 };
        enum offcut_comgr_verdict verdict = recall_or_try(found->items[i], &detail);
        if (verdict > worst->verdict) {
            worst->verdict = verdict;
            (void)snprintf(worst->text, sizeof worst->text, "the HIP runtime's %s %s%s", found->items[i],
                           clauses[verdict],
                           verdict == OFFCUT_COMGR_UNPROVEN ? offcut_buf_text(&detail) : "");
        }
        offcut_buf_free(&detail);
    }
    offcut_strv_free(found);
}

struct offcut_comgr offcut_comgr_probe(const struct offcut_strv *toolchain)
{
    struct offcut_comgr result = { OFFCUT_COMGR_ABSENT,
                                   "no " LIBRARY " that unpacks compressed bundles was found" };
    struct offcut_strv found = { .failed = toolchain && toolchain->failed };
    find_in_toolchain(toolchain, &found);
    judge(&found, &result);
    if (result.verdict == OFFCUT_COMGR_ABSENT) {
        find_in_rocm_path(&found);
        judge(&found, &result);
    }
    if (result.verdict == OFFCUT_COMGR_ABSENT) {
        find_in_system(&found);
        judge(&found, &result);
    }
    return result;
}

const char *offcut_comgr_verdict_name(enum offcut_comgr_verdict verdict)
{
    static const char *const names[] = { [OFFCUT_COMGR_ABSENT] = "absent",
                                         [OFFCUT_COMGR_SOUND] = "sound",
                                         [OFFCUT_COMGR_UNPROVEN] = "unproven",
                                         [OFFCUT_COMGR_FAULTY] = "faulty" };
    return names[verdict];
}
