/* A forked child loads the library, and unpacks two bundles that differ in one byte of code, with the calls
 * that the HIP runtime makes. It answers through a pipe: the verdict as one byte, and then the detail. It is
 * forked and not spawned because liboffcut has no program of its own to start. */
#include "format/amd/comgr_trial.h"

#ifndef OFFCUT_WITH_DLOPEN

enum offcut_comgr_verdict offcut_comgr_try(const char *library, struct offcut_buf *detail)
{
    (void)library;
    offcut_buf_add_text(detail, "a static build of Offcut cannot load libraries");
    return OFFCUT_COMGR_UNPROVEN;
}

#else

#include "base/file.h"
#include "base/process.h"
#include "base/scratch.h"
#include "format/amd/bundle.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENTRY_ID "hipv4-amdgcn-amd-amdhsa--gfx90a"

enum { KIND_EXECUTABLE = 0x8, KIND_OBJ_BUNDLE = 0x14, UNBUNDLE_IN_2 = 0x12, UNBUNDLE_FROM_3 = 0xf };
enum { BUNDLES = 2, ROUNDS = 2, TIMEOUT_SECONDS = 30 };

static const char codes[BUNDLES][16] = { "offcut's code 1", "offcut's code 2" };

/* Every comgr object is passed as a struct of one number. */
typedef struct {
    uint64_t id;
} handle;

struct comgr {
    void *library;
    void (*get_version)(size_t *, size_t *);
    int (*create_data)(int, handle *);
    int (*set_data)(handle, size_t, const char *);
    int (*set_data_name)(handle, const char *);
    int (*get_data)(handle, size_t *, char *);
    int (*create_data_set)(handle *);
    int (*data_set_add)(handle, handle);
    int (*create_action_info)(handle *);
    int (*action_info_set_bundle_entry_ids)(handle, const char **, size_t);
    int (*do_action)(int, handle, handle, handle);
    int (*action_data_get_data)(handle, int, size_t, handle *);
};

static bool load(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address;
}

#define LOAD(comgr, name) load((comgr)->library, "amd_comgr_" #name, &(comgr)->name)
#define CALL(comgr, name, ...) (LOAD(comgr, name) && (comgr)->name(__VA_ARGS__) == 0)

/* Returns the index of the code that comgr finds in the bundle, or BUNDLES. */
static size_t unbundle(struct comgr *comgr, int action, const struct offcut_buf *bundle)
{
    const char *id = ENTRY_ID;
    char code[sizeof *codes];
    handle data, inputs, outputs, info, result;
    size_t size = 0, found = 0;
    bool ok = CALL(comgr, create_data, KIND_OBJ_BUNDLE, &data) &&
              CALL(comgr, set_data, data, bundle->size, bundle->data) &&
              CALL(comgr, set_data_name, data, "hipfatbin") && CALL(comgr, create_data_set, &inputs) &&
              CALL(comgr, create_data_set, &outputs) && CALL(comgr, data_set_add, inputs, data) &&
              CALL(comgr, create_action_info, &info) &&
              CALL(comgr, action_info_set_bundle_entry_ids, info, &id, 1) &&
              CALL(comgr, do_action, action, info, inputs, outputs) &&
              CALL(comgr, action_data_get_data, outputs, KIND_EXECUTABLE, 0, &result) &&
              CALL(comgr, get_data, result, &size, NULL) && size == sizeof code &&
              CALL(comgr, get_data, result, &size, code);
    while (found < BUNDLES && !(ok && memcmp(code, codes[found], sizeof code) == 0))
        found++;
    return found;
}

static enum offcut_comgr_verdict unproven(struct offcut_buf *detail, const char *cause)
{
    offcut_buf_add_text(detail, cause);
    return OFFCUT_COMGR_UNPROVEN;
}

static enum offcut_comgr_verdict question(const char *path, const struct offcut_buf bundles[BUNDLES],
                                          struct offcut_buf *detail)
{
    /* It would have read the real environment, and would put our bundles into the user's cache. */
    if (dlopen(path, RTLD_LAZY | RTLD_NOLOAD))
        return unproven(detail, "this program has loaded it already");
    struct comgr comgr = { .library = dlopen(path, RTLD_LAZY) };
    if (!comgr.library || !LOAD(&comgr, get_version))
        return unproven(detail, dlerror());
    size_t major = 0, minor = 0;
    comgr.get_version(&major, &minor);
    if (major < 2 || (major == 2 && minor < 8))
        return OFFCUT_COMGR_ABSENT;
    /* A cache may be pruned when it is first used, so each bundle comes twice. */
    for (size_t i = 0; i < (size_t)ROUNDS * BUNDLES; i++) {
        size_t found = unbundle(&comgr, major == 2 ? UNBUNDLE_IN_2 : UNBUNDLE_FROM_3, &bundles[i % BUNDLES]);
        if (found == BUNDLES)
            return unproven(detail, "it does not unpack a compressed bundle");
        if (found != i % BUNDLES)
            return OFFCUT_COMGR_FAULTY;
    }
    return OFFCUT_COMGR_SOUND;
}

static int add_library(struct dl_phdr_info *info, size_t size, void *detail)
{
    (void)size;
    if (*info->dlpi_name == '/')
        offcut_buf_printf(detail, "\t%s", info->dlpi_name);
    return 0;
}

/* The child must not hold the parent's pipes and locks, nor print among its messages. */
static void detach_descriptors(int kept)
{
    int sink = open("messages", O_RDWR | O_CREAT, 0600);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fd != kept && dup2(sink, fd) < 0)
            close(fd);
    DIR *dir = opendir("/proc/self/fd");
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != kept && fd != dirfd(dir))
            close(fd);
    }
    if (dir)
        closedir(dir);
}

struct trial {
    const char *library;
    struct offcut_buf folder, bundles[BUNDLES];
    struct offcut_strv environment;
};

static _Noreturn void be_child(const struct trial *trial, int answer_fd)
{
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    if (chdir(trial->folder.data) != 0)
        _exit(1);
    detach_descriptors(answer_fd);
    environ = trial->environment.items;
    struct offcut_buf detail = { 0 };
    char verdict = (char)question(trial->library, trial->bundles, &detail);
    if (verdict != OFFCUT_COMGR_UNPROVEN)
        (void)dl_iterate_phdr(add_library, &detail);
    offcut_buf_add_char(&detail, '\n');
    _exit(detail.failed || !offcut_fd_write(answer_fd, (struct offcut_span){ &verdict, 1 }) ||
          !offcut_fd_write(answer_fd, offcut_buf_span(&detail)));
}

/* False if the time runs out. */
static bool read_answer(int fd, struct offcut_buf *out)
{
    for (double end = offcut_now() + TIMEOUT_SECONDS; offcut_now() < end;) {
        char chunk[4096];
        if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1000) <= 0)
            continue;
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got > 0)
            offcut_buf_add(out, chunk, (size_t)got);
        else if (got == 0 || errno != EINTR)
            return true;
    }
    return false;
}

static enum offcut_comgr_verdict run_child(const struct trial *trial, struct offcut_buf *detail)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return unproven(detail, "no pipe can be made");
    pid_t child = fork();
    if (child == 0)
        be_child(trial, ends[1]);
    close(ends[1]);
    struct offcut_buf answer = { 0 };
    bool hung = child > 0 && !read_answer(ends[0], &answer);
    close(ends[0]);
    if (hung)
        (void)kill(child, SIGKILL);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    enum offcut_comgr_verdict verdict;
    if (answer.size >= 2 && answer.data[answer.size - 1] == '\n' &&
        (unsigned char)answer.data[0] <= OFFCUT_COMGR_FAULTY) {
        verdict = (enum offcut_comgr_verdict)answer.data[0];
        offcut_buf_add(detail, answer.data + 1, answer.size - 2);
    } else {
        verdict = unproven(detail, child < 0 ? "no process can be started"
                                   : hung    ? "it hangs"
                                             : "it crashes");
    }
    offcut_buf_free(&answer);
    return verdict;
}

/* Nothing of the builder's environment is kept, for it says nothing of where the programs will run. */
static bool prepare(struct trial *trial, struct offcut_error *err)
{
    static const char *const folders[] = { "AMD_COMGR_CACHE_DIR", "XDG_CACHE_HOME", "HOME", "TMPDIR" };
    offcut_strv_add(&trial->environment, "AMD_COMGR_CACHE=1");
    for (size_t i = 0; i < OFFCUT_COUNT(folders); i++)
        offcut_strv_printf(&trial->environment, "%s=%s", folders[i], trial->folder.data);
    for (size_t i = 0; i < BUNDLES; i++) {
        struct offcut_bundle_entry entries[] = { { "host-x86_64-unknown-linux-gnu-", offcut_span_of("") },
                                                 { ENTRY_ID, { codes[i], sizeof *codes } } };
        if (!offcut_bundle_write(entries, OFFCUT_COUNT(entries),
                                 (struct offcut_compression){ .mode = OFFCUT_COMPRESS_FAST },
                                 &trial->bundles[i], err))
            return false;
    }
    return offcut_strv_ok(&trial->environment, err);
}

enum offcut_comgr_verdict offcut_comgr_try(const char *library, struct offcut_buf *detail)
{
    struct trial trial = { .library = library };
    struct offcut_error err;
    int lock;
    bool opened = offcut_scratch_open(&trial.folder, &lock, &err);
    enum offcut_comgr_verdict verdict =
        opened && prepare(&trial, &err) ? run_child(&trial, detail) : unproven(detail, err.text);
    if (opened)
        offcut_scratch_close(&trial.folder, lock);
    for (size_t i = 0; i < BUNDLES; i++)
        offcut_buf_free(&trial.bundles[i]);
    offcut_strv_free(&trial.environment);
    offcut_buf_free(&trial.folder);
    return verdict;
}

#endif
