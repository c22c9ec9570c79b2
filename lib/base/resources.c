/* /proc/self/cgroup names our group, and each group above it may have a limit too. A container often has its
 * own group at the top of the mount, so that the start of that name is not there; the rest is then sought. */
#include "base/resources.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NO_LIMIT (UINT64_C(1) << 60) /* version 1 writes a larger number for none */

/* `throttle` is a lower limit, past which the kernel stalls the group. */
static const struct layout {
    const char *limit, *throttle, *usage, *active_files, *inactive_files;
} layouts[] = {
    { "memory.max", "memory.high", "memory.current", "active_file ", "inactive_file " },
    { "memory.limit_in_bytes", NULL, "memory.usage_in_bytes", "total_active_file ", "total_inactive_file " },
};

static void read_text(const char *folder, const char *name, struct offcut_buf *out)
{
    struct offcut_buf path = { 0 };
    struct offcut_error ignored;
    offcut_buf_printf(&path, "%s/%s", folder, name);
    if (!path.failed)
        (void)offcut_file_read(path.data, out, &ignored);
    offcut_buf_free(&path);
}

/* The number on the first line that starts with `label`. */
static uint64_t number_after(const struct offcut_buf *text, const char *label, uint64_t otherwise)
{
    for (struct offcut_span rest = offcut_buf_span(text), line; offcut_span_line(&rest, &line);) {
        if (!offcut_span_starts(line, label))
            continue;
        char *end;
        uint64_t number = strtoull(line.data + strlen(label), &end, 10);
        return end > line.data + strlen(label) ? number : otherwise;
    }
    return otherwise;
}

static uint64_t read_number(const char *folder, const char *name, const char *label, uint64_t otherwise)
{
    struct offcut_buf text = { 0 };
    read_text(folder, name, &text);
    uint64_t number = number_after(&text, label, otherwise);
    offcut_buf_free(&text);
    return number;
}

static uint64_t limit_of(const struct layout *layout, const char *group)
{
    uint64_t limit = read_number(group, layout->limit, "", NO_LIMIT);
    uint64_t throttle = layout->throttle ? read_number(group, layout->throttle, "", NO_LIMIT) : NO_LIMIT;
    return throttle < limit ? throttle : limit;
}

static bool lists(struct offcut_span controllers, const char *controller)
{
    for (const char *name = controllers.data, *end = name + controllers.size; name < end;) {
        const char *comma = memchr(name, ',', (size_t)(end - name));
        if (offcut_span_is(offcut_span_between(name, comma ? comma : end), controller))
            return true;
        name = comma ? comma + 1 : end;
    }
    return false;
}

/* Adds the folders of the group and of all above it. */
static void add_lineage(const char *root, struct offcut_span mount, struct offcut_span group,
                        struct offcut_strv *out)
{
    struct offcut_buf top = { 0 }, folder = { 0 };
    offcut_buf_printf(&top, "%s/sys/fs/cgroup%s%.*s", root, mount.size ? "/" : "", (int)mount.size,
                      mount.data);
    if (offcut_span_is(group, "/"))
        group.size = 0;
    for (bool done = top.failed || access(top.data, F_OK) != 0; !done;) {
        offcut_buf_resize(&folder, 0);
        offcut_buf_printf(&folder, "%s%.*s", top.data, (int)group.size, group.data);
        done = !group.size || access(offcut_buf_text(&folder), F_OK) == 0;
        for (; !folder.failed && folder.size >= top.size;
             offcut_buf_resize(&folder, offcut_path_dir(folder.data).size))
            if (!offcut_strv_has(out, folder.data) && access(folder.data, F_OK) == 0)
                offcut_strv_add(out, folder.data);
        const char *slash = group.size ? memchr(group.data + 1, '/', group.size - 1) : NULL;
        group = slash ? offcut_span_between(slash, group.data + group.size) : offcut_span_of("");
    }
    offcut_buf_free(&top);
    offcut_buf_free(&folder);
}

/* Adds the folders of the groups whose limits on that resource bind us, and returns whether they are of
 * version 1. Lines read "ID:CONTROLLERS:GROUP", with no controllers for version 2. Where both versions are
 * mounted, a controller belongs to version 1 if that names it. */
static bool find_groups(const char *root, const char *controller, struct offcut_strv *out)
{
    struct offcut_buf list = { 0 };
    struct offcut_span group = offcut_span_of(""), controllers = group;
    read_text(root, "proc/self/cgroup", &list);
    for (struct offcut_span rest = offcut_buf_span(&list), line;
         !controllers.size && offcut_span_line(&rest, &line);) {
        const char *end = line.data + line.size, *first = memchr(line.data, ':', line.size);
        const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;
        if (second && (second == first + 1 || lists(offcut_span_between(first + 1, second), controller))) {
            controllers = offcut_span_between(first + 1, second);
            group = offcut_span_between(second + 1, end);
        }
    }
    bool is_v1 = controllers.size > 0;
    add_lineage(root, controllers, group, out);
    if (!is_v1 || out->count == 0)
        add_lineage(root, offcut_span_of(is_v1 ? controller : "unified"), group, out);
    offcut_buf_free(&list);
    return is_v1;
}

void offcut_memory_limits_open(struct offcut_memory_limits *self, const char *root)
{
    struct offcut_strv groups = { 0 };
    *self = (struct offcut_memory_limits){ .root = root, .is_v1 = find_groups(root, "memory", &groups) };
    for (size_t i = 0; i < groups.count; i++)
        if (limit_of(&layouts[self->is_v1], groups.items[i]) < NO_LIMIT)
            offcut_strv_add(&self->groups, groups.items[i]);
    offcut_strv_free(&groups);
}

static uint64_t room_in(const struct layout *layout, const char *group)
{
    struct offcut_buf stat = { 0 };
    read_text(group, "memory.stat", &stat);
    uint64_t files =
        number_after(&stat, layout->active_files, 0) + number_after(&stat, layout->inactive_files, 0);
    offcut_buf_free(&stat);
    uint64_t limit = limit_of(layout, group), usage = read_number(group, layout->usage, "", 0);
    uint64_t pinned = usage > files ? usage - files : 0;
    return limit > pinned ? limit - pinned : 0;
}

uint64_t offcut_memory_available(const struct offcut_memory_limits *self)
{
    uint64_t kilobytes = read_number(self->root, "proc/meminfo", "MemAvailable:", UINT64_MAX);
    uint64_t least = kilobytes < NO_LIMIT >> 10 ? kilobytes << 10 : UINT64_MAX;
    for (size_t i = 0; i < self->groups.count; i++) {
        uint64_t room = room_in(&layouts[self->is_v1], self->groups.items[i]);
        if (room < least)
            least = room;
    }
    return least;
}

void offcut_memory_limits_close(struct offcut_memory_limits *self)
{
    offcut_strv_free(&self->groups);
}

/* Version 2 has the quota and the period in one file. For no quota it writes "max", and version 1 writes -1.
 */
static uint64_t processors_granted(const char *group, bool is_v1)
{
    struct offcut_buf text = { 0 };
    read_text(group, is_v1 ? "cpu.cfs_quota_us" : "cpu.max", &text);
    char *rest;
    long long quota = strtoll(offcut_buf_text(&text), &rest, 10);
    uint64_t period = quota <= 0 ? 0
                      : is_v1    ? read_number(group, "cpu.cfs_period_us", "", 0)
                                 : strtoull(rest, NULL, 10);
    offcut_buf_free(&text);
    return period ? ((uint64_t)quota - 1) / period + 1 : NO_LIMIT;
}

uint32_t offcut_processors_available(const char *root, cpu_set_t *cpus)
{
    /* Those of the main thread, for another may be pinned to one. */
    if (sched_getaffinity(getpid(), sizeof *cpus, cpus) != 0)
        memset(cpus, 0xff, sizeof *cpus); /* The machine has more than the set can hold. */
    uint64_t least = (uint64_t)CPU_COUNT(cpus);
    struct offcut_strv groups = { 0 };
    bool is_v1 = find_groups(root, "cpu", &groups);
    for (size_t i = 0; i < groups.count; i++) {
        uint64_t granted = processors_granted(groups.items[i], is_v1);
        if (granted < least)
            least = granted;
    }
    offcut_strv_free(&groups);
    return (uint32_t)least;
}

uint64_t offcut_resident_bytes(pid_t pid)
{
    char name[32];
    struct offcut_buf text = { 0 };
    (void)snprintf(name, sizeof name, "%d/statm", (int)pid);
    read_text("/proc", name, &text);
    char *field;
    (void)strtoull(offcut_buf_text(&text), &field, 10);
    uint64_t resident = strtoull(field, &field, 10), shared = strtoull(field, NULL, 10);
    offcut_buf_free(&text);
    return resident > shared ? (resident - shared) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}
