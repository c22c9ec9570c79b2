#include "cache/remote/outage.h"

#include "base/file.h"
#include "base/hash.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { NAME_BYTES = 8 };

void offcut_outage_path(const char *dir, const char *service, struct offcut_buf *out)
{
    char hex[2 * NAME_BYTES + 1];
    struct offcut_digest digest = offcut_digest_of(offcut_span_of(service));
    offcut_hex(digest.bytes, NAME_BYTES, hex);
    if (dir)
        offcut_buf_printf(out, "%s/outage-%s", dir, hex);
}

/* A file server's clock may be ahead of ours. */
bool offcut_outage_within(const struct offcut_buf *path, int seconds)
{
    struct stat info;
    return path->size && stat(path->data, &info) == 0 && llabs(time(NULL) - info.st_mtime) <= seconds;
}

void offcut_outage_note(const struct offcut_buf *path)
{
    struct offcut_error ignored;
    if (path->size)
        (void)offcut_file_write(path->data, offcut_span_of(""), &ignored);
}

void offcut_outage_forget(const struct offcut_buf *path)
{
    if (path->size)
        (void)unlink(path->data);
}
