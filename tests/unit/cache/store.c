#include "cache/store.h"

#include "base/file.h"
#include "samples.h"

#include <fcntl.h>
#include <sys/stat.h>

struct fixture {
    struct offcut_buf dir, found;
    struct offcut_store store;
};

static int set_up(void **state)
{
    struct fixture *self = *state = calloc(1, sizeof *self);
    struct offcut_error err;
    if (!self || !offcut_dir_make_temporary(&self->dir, &err))
        return -1;
    self->store.dir = self->dir.data;
    self->store.limit = 1 << 20;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *self = *state;
    bool removed = offcut_dir_remove(self->dir.data);
    offcut_buf_free(&self->dir);
    offcut_buf_free(&self->found);
    free(self);
    return removed ? 0 : -1;
}

/* The key whose bytes all equal `byte`, and its entry's path in format 1. */
static struct offcut_digest key_of(const struct fixture *self, int byte, struct offcut_buf *path)
{
    struct offcut_digest key;
    memset(key.bytes, byte, sizeof key.bytes);
    offcut_buf_resize(path, 0);
    offcut_buf_printf(path, "%s/v1/%02x/", self->dir.data, byte);
    for (size_t i = 1; i < sizeof key.bytes; i++)
        offcut_buf_printf(path, "%02x", byte);
    return key;
}

/* Built from the format's description, not by the writer: every later release must read it. */
static void reads_format_1_and_refuses_any_damage(void **state)
{
    static const char frame[] = "\x28\xb5\x2f\xfd\x20\x05\x29\x00\x00hello";
    struct fixture *self = *state;
    struct offcut_buf path = { 0 }, entry = { 0 };
    struct offcut_error err;
    struct offcut_digest key = key_of(self, 7, &path);
    offcut_store_put(&self->store, &key, offcut_span_of("makes the folder"));
    offcut_buf_add(&entry, "OFCE\1\0\0\0\5\0\0\0\0\0\0\0", 16);
    offcut_buf_add(&entry, key.bytes, sizeof key.bytes);
    offcut_buf_add(&entry, frame, sizeof frame - 1);
    offcut_buf_add_le(&entry, 8, offcut_checksum(offcut_buf_span(&entry)));
    assert_true(offcut_file_write(path.data, offcut_buf_span(&entry), &err));
    assert_true(offcut_store_get(&self->store, &key, &self->found));
    assert_string_equal(self->found.data, "hello");
    for (size_t i = 0; i < entry.size; i++) {
        entry.data[i] ^= 1;
        assert_true(offcut_file_write(path.data, offcut_buf_span(&entry), &err));
        assert_false(offcut_store_get(&self->store, &key, &self->found));
        entry.data[i] ^= 1;
        assert_true(offcut_file_write(path.data, (struct offcut_span){ entry.data, i }, &err));
        assert_false(offcut_store_get(&self->store, &key, &self->found));
    }
    assert_int_equal(self->store.damaged, 2 * entry.size);
    offcut_buf_free(&path);
    offcut_buf_free(&entry);
}

static void evicts_the_least_recently_used(void **state)
{
    struct fixture *self = *state;
    struct offcut_buf path = { 0 };
    self->store.limit = UINT64_C(10) * 4096;
    for (int i = 0; i <= 10; i++) {
        struct offcut_digest key = key_of(self, 0, &path);
        assert_int_equal(offcut_store_get(&self->store, &key, &self->found), i > 0);
        key = key_of(self, i, &path);
        offcut_store_put(&self->store, &key, offcut_span_of("small"));
        const struct timespec times[] = { { .tv_sec = i + 1 }, { .tv_sec = i + 1 } };
        assert_int_equal(utimensat(AT_FDCWD, path.data, times, 0), 0);
    }
    for (int i = 0; i <= 10; i++) {
        struct offcut_digest key = key_of(self, i, &path);
        assert_int_equal(offcut_store_get(&self->store, &key, &self->found), i == 0 || i > 3);
    }
    offcut_buf_free(&path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(reads_format_1_and_refuses_any_damage, set_up, tear_down),
        cmocka_unit_test_setup_teardown(evicts_the_least_recently_used, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
