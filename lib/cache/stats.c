#include "cache/stats.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

json_t *offcut_stats_read(const struct offcut_store *store)
{
    struct offcut_buf path = { 0 }, text = { 0 };
    struct offcut_error ignored;
    json_t *counters = NULL;
    if (store->dir)
        offcut_buf_printf(&path, "%s/stats", store->dir);
    if (path.size && offcut_file_read(path.data, &text, &ignored))
        counters = json_loadb(offcut_buf_text(&text), text.size, 0, NULL);
    offcut_buf_free(&path);
    offcut_buf_free(&text);
    if (json_is_object(counters))
        return counters;
    json_decref(counters);
    return json_object();
}

void offcut_stats_add(const struct offcut_store *store, json_t *increments)
{
    int lock = store->dir ? offcut_store_lock(store, "stats.lock") : -1;
    if (lock < 0)
        return;
    json_t *counters = offcut_stats_read(store), *increment;
    const char *name;
    json_object_foreach (increments, name, increment) {
        json_int_t sum;
        if (!__builtin_add_overflow(json_integer_value(json_object_get(counters, name)),
                                    json_integer_value(increment), &sum))
            (void)json_object_set_new(counters, name, json_integer(sum));
    }
    char *text = json_dumps(counters, JSON_SORT_KEYS);
    struct offcut_buf path = { 0 };
    struct offcut_error ignored;
    offcut_buf_printf(&path, "%s/stats", store->dir);
    if (text && !path.failed)
        (void)offcut_file_write(path.data, offcut_span_of(text), &ignored);
    offcut_buf_free(&path);
    free(text);
    json_decref(counters);
    close(lock);
}

bool offcut_stats_zero(const struct offcut_store *store, struct offcut_error *err)
{
    if (!store->dir || (access(store->dir, F_OK) != 0 && errno == ENOENT))
        return true;
    int lock = offcut_store_lock(store, "stats.lock");
    if (lock < 0)
        return offcut_fail_errno(err, store->dir, "write");
    struct offcut_buf path = { 0 };
    offcut_buf_printf(&path, "%s/stats", store->dir);
    bool ok = offcut_buf_ok(&path, err) && offcut_file_write(path.data, offcut_span_of("{}"), err);
    offcut_buf_free(&path);
    close(lock);
    return ok;
}
