/* A jobserver is a pipe of bytes: a client runs one job for free, reads a byte for each further one, and
 * writes the same bytes back.
 *
 * Slots are locks on single bytes of a file in /tmp, one byte per processor that we may run on. The kernel
 * releases them however a launcher dies. */
#include "exec/tokens.h"

#include "base/file.h"
#include "base/process_tree.h"
#include "base/resources.h"
#include "base/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SLOT_FIELD = 4, SPARE_SLOTS = 8 };

static bool is_pipe(long fd)
{
    struct stat info;
    return fd > STDERR_FILENO && fd < INT32_MAX && fstat((int)fd, &info) == 0 && S_ISFIFO(info.st_mode);
}

/* The value of the last --jobserver-auth, or of its name before make 4.2. */
static const char *jobserver_address(void)
{
    static const char *const options[] = { "--jobserver-auth=", "--jobserver-fds=" };
    const char *flags = getenv("MAKEFLAGS"), *address = NULL;
    for (size_t i = 0; flags && !address && i < OFFCUT_COUNT(options); i++)
        for (const char *p = flags; (p = strstr(p, options[i]));)
            address = p += strlen(options[i]);
    return address;
}

static bool open_jobserver(struct offcut_tokens *tokens)
{
    const char *address = jobserver_address();
    if (!address)
        return false;
    struct offcut_buf path = { 0 };
    if (offcut_starts(address, "fifo:")) {
        for (const char *p = address + strlen("fifo:"); *p && *p != ' '; p++)
            offcut_buf_add(&path, *p == '\\' && p[1] ? ++p : p, 1);
    } else {
        char *comma;
        long reader = strtol(address, &comma, 10), writer = *comma == ',' ? strtol(comma + 1, NULL, 10) : -1;
        /* Opened anew, because O_NONBLOCK on the inherited descriptor would change it for make as well. */
        if (is_pipe(reader) && is_pipe(writer))
            offcut_buf_printf(&path, "/proc/self/fd/%ld", reader);
    }
    tokens->fd = open(offcut_buf_text(&path), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    offcut_buf_free(&path);
    if (tokens->fd >= 0 && !is_pipe(tokens->fd)) {
        close(tokens->fd);
        tokens->fd = -1;
    }
    return tokens->fd >= 0;
}

static bool open_slots(struct offcut_tokens *tokens)
{
    tokens->fd = offcut_scratch_open_shared("slots");
    struct flock probe = { .l_type = F_WRLCK, .l_len = 1 };
    if (tokens->fd >= 0 && fcntl(tokens->fd, F_GETLK, &probe) != 0) {
        close(tokens->fd);
        tokens->fd = -1;
    }
    return tokens->fd >= 0;
}

void offcut_tokens_open(struct offcut_tokens *tokens, uint32_t jobs)
{
    *tokens = (struct offcut_tokens){ .source = OFFCUT_TOKENS_FIXED, .limit = jobs, .fd = -1 };
    if (jobs)
        return;
    if (open_jobserver(tokens)) {
        tokens->source = OFFCUT_TOKENS_JOBSERVER;
        return;
    }
    tokens->limit = offcut_processors_available("", &tokens->cpus);
    if (open_slots(tokens))
        tokens->source = OFFCUT_TOKENS_SLOTS;
}

static bool holds_slot_of(const struct offcut_tokens *tokens, size_t cpu)
{
    for (size_t at = 0; at < tokens->taken.size; at += SLOT_FIELD)
        if (offcut_load_le(tokens->taken.data + at, SLOT_FIELD) % CPU_SETSIZE == cpu)
            return true;
    return false;
}

/* A build that was suspended with Ctrl-Z keeps its locks, so each processor has spare slots. */
static bool lock_slot_of(struct offcut_tokens *tokens, size_t cpu)
{
    for (size_t slot = cpu; slot < (size_t)SPARE_SLOTS * CPU_SETSIZE; slot += CPU_SETSIZE) {
        struct flock lock = { .l_type = F_WRLCK, .l_start = (off_t)slot, .l_len = 1 };
        if (fcntl(tokens->fd, F_SETLK, &lock) == 0) {
            offcut_buf_add_le(&tokens->taken, SLOT_FIELD, slot);
            return true;
        }
        struct offcut_process_status holder;
        if (fcntl(tokens->fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK ||
            !offcut_process_status(lock.l_pid, &holder) || !holder.stopped)
            break;
    }
    return false;
}

static bool take_slot(struct offcut_tokens *tokens)
{
    for (size_t cpu = 0, tried = 0; cpu < CPU_SETSIZE && tried < tokens->limit; cpu++) {
        if (!CPU_ISSET(cpu, &tokens->cpus))
            continue;
        tried++;
        if (!holds_slot_of(tokens, cpu) && lock_slot_of(tokens, cpu))
            return true;
    }
    return false;
}

static bool take_byte(struct offcut_tokens *tokens)
{
    char byte;
    if (read(tokens->fd, &byte, 1) != 1)
        return false;
    offcut_buf_add_char(&tokens->taken, byte);
    return true;
}

bool offcut_tokens_take(struct offcut_tokens *tokens)
{
    bool taken;
    if (tokens->source == OFFCUT_TOKENS_FIXED || !offcut_buf_reserve(&tokens->taken, SLOT_FIELD))
        taken = tokens->source == OFFCUT_TOKENS_FIXED ? tokens->held < tokens->limit : tokens->held == 0;
    else if (tokens->source == OFFCUT_TOKENS_JOBSERVER)
        taken = tokens->held == 0 || take_byte(tokens);
    else
        taken = take_slot(tokens);
    tokens->held += taken;
    return taken;
}

void offcut_tokens_give_back(struct offcut_tokens *tokens)
{
    tokens->held--;
    if (tokens->taken.size == 0)
        return;
    size_t size = tokens->source == OFFCUT_TOKENS_JOBSERVER ? 1 : SLOT_FIELD;
    const char *last = tokens->taken.data + tokens->taken.size - size;
    if (tokens->source == OFFCUT_TOKENS_JOBSERVER) {
        (void)offcut_fd_write(tokens->fd, (struct offcut_span){ last, size });
    } else {
        struct flock lock = { .l_type = F_UNLCK, .l_start = (off_t)offcut_load_le(last, size), .l_len = 1 };
        (void)fcntl(tokens->fd, F_SETLK, &lock);
    }
    offcut_buf_resize(&tokens->taken, tokens->taken.size - size);
}

void offcut_tokens_close(struct offcut_tokens *tokens)
{
    while (tokens->held > 0)
        offcut_tokens_give_back(tokens);
    if (tokens->fd >= 0)
        close(tokens->fd);
    tokens->fd = -1;
    offcut_buf_free(&tokens->taken);
}

const char *offcut_tokens_describe(const struct offcut_tokens *tokens)
{
    static const char *const names[] = { [OFFCUT_TOKENS_FIXED] = "fixed",
                                         [OFFCUT_TOKENS_JOBSERVER] = "jobserver",
                                         [OFFCUT_TOKENS_SLOTS] = "slots" };
    return names[tokens->source];
}
