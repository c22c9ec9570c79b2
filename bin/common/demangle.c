/* A mangled name refers back to its own parts, so 200 bytes can stand for terabytes, and the demangler cannot
 * be stopped. It therefore runs in a child process with a timer, which sends one text for each name. When the
 * child dies, a new one goes on with the name after. */
#include "common/demangle.h"

#include "base/file.h"
#include "check/names.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CHILDREN = 8, MAX_MICROSECONDS = 100000, MAX_GROWTH = 256 };

/* From the C++ runtime. To load that would slow every compile down, so the launcher does it only here. */
typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

static demangler *find_demangler(void)
{
#ifdef OFFCUT_WITH_DLOPEN
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    return library ? __extension__(demangler *) dlsym(library, "__cxa_demangle") : NULL;
#else
    extern demangler cxa_demangle __asm__("__cxa_demangle");
    return cxa_demangle;
#endif
}

static _Noreturn void serve(const char *const *names, size_t count, size_t first, int fd)
{
    demangler *demangle = find_demangler();
    (void)signal(SIGPROF, SIG_DFL);
    for (size_t i = first; demangle && i < count; i++) {
        const char *name = names[i];
        (void)setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = MAX_MICROSECONDS }, NULL);
        /* Other names would be read as types: "f" as float. */
        char *text = offcut_starts(name, "_Z") ? demangle(name, NULL, NULL, NULL) : NULL;
        const char *sent = text && strlen(text) / MAX_GROWTH < strlen(name) ? text : "";
        if (!offcut_fd_write(fd, (struct offcut_span){ sent, strlen(sent) + 1 }))
            break;
        free(text);
    }
    _exit(0);
}

static void run_child(const char *const *names, size_t count, size_t first, struct offcut_buf *texts)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        serve(names, count, first, ends[1]);
    }
    close(ends[1]);
    (void)offcut_fd_read(ends[0], texts);
    close(ends[0]);
    if (child > 0)
        (void)waitpid(child, NULL, 0);
}

void demangle_names(const char **names, size_t count, struct offcut_buf *storage)
{
    size_t done = 0;
    for (int child = 0; child < MAX_CHILDREN && done < count; child++) {
        size_t end = storage->size;
        run_child(names, count, done, storage);
        for (size_t at = end; at < storage->size; at++) {
            if (storage->data[at] == '\0') {
                end = at + 1;
                done++;
            }
        }
        offcut_buf_resize(storage, end);
        offcut_buf_add_char(storage, '\0'); /* for the name that it died on */
        done++;
    }
    for (size_t i = 0, at = 0; i < count && at < storage->size; i++) {
        const char *text = storage->data + at;
        names[i] = *text ? text : names[i];
        at += strlen(text) + 1;
    }
}

bool demangle_check(struct offcut_check *check, struct demangled *out)
{
    offcut_names_stable(&check->names.list, &out->stable);
    out->names = calloc(out->stable.count + 1, sizeof *out->names);
    if (!offcut_check_has(check, out->names && !out->stable.failed) || !out->names)
        return false;
    for (size_t i = 0; i < out->stable.count; i++)
        out->names[i] = out->stable.items[i];
    demangle_names(out->names, out->stable.count, &out->storage);
    check->readable = out->names;
    return true;
}

void demangled_free(struct demangled *demangled)
{
    offcut_strv_free(&demangled->stable);
    free(demangled->names);
    offcut_buf_free(&demangled->storage);
}
