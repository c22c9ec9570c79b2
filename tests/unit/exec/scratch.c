#include "base/scratch.h"

#include "base/file.h"
#include "samples.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

/* The tests run in a temporary folder of their own, which is also $TMPDIR. */
static int set_up(void **state)
{
    if (sample_folder_make(state) != 0)
        return -1;
    const struct offcut_buf *root = *state;
    return chdir(root->data) | setenv("TMPDIR", ".", 1);
}

static bool survives_a_run(const char *path)
{
    struct offcut_buf own = { 0 };
    struct offcut_error err;
    int lock;
    assert_true(offcut_scratch_open(&own, &lock, &err));
    offcut_scratch_close(&own, lock);
    assert_int_not_equal(access(own.data, F_OK), 0);
    offcut_buf_free(&own);
    return access(path, F_OK) == 0;
}

/* Dropping the lock is all that a kill does. */
static void make_orphan(struct offcut_buf *path)
{
    struct offcut_error err;
    int lock;
    assert_true(offcut_scratch_open(path, &lock, &err));
    assert_true(survives_a_run(path->data));
    close(lock);
}

static void an_orphan_goes_without_what_it_links_to(void **state)
{
    const struct offcut_buf *root = *state;
    struct offcut_buf path = { 0 };
    struct offcut_error err;
    make_orphan(&path);
    assert_true(offcut_file_write("precious", offcut_span_of(""), &err));
    assert_int_equal(chdir(path.data), 0);
    assert_true(offcut_dir_make("a/b", &err));
    assert_int_equal(symlink(root->data, "a/b/link"), 0);
    assert_int_equal(chdir(root->data), 0);
    assert_false(survives_a_run(path.data));
    assert_true(offcut_file_is_regular("precious"));
    offcut_buf_free(&path);
}

static void a_folder_without_its_own_mark_stays(void **state)
{
    (void)state;
    struct offcut_buf path = { 0 };
    assert_int_equal(mkdir("offcut-master", 0700), 0);
    assert_true(survives_a_run("offcut-master"));
    make_orphan(&path);
    assert_int_equal(rename(path.data, "offcut-backup"), 0);
    assert_int_equal(symlink("offcut-backup", path.data), 0);
    assert_true(survives_a_run("offcut-backup"));
    assert_true(survives_a_run(path.data));
    offcut_buf_free(&path);
}

static void another_kernels_folder_stays_for_a_week(void **state)
{
    (void)state;
    assert_int_equal(mkdir("offcut-abcdef", 0700), 0);
    assert_int_equal(symlink("offcut-abcdef elsewhere", "offcut-abcdef/.owner"), 0);
    assert_true(survives_a_run("offcut-abcdef"));
    assert_int_equal(utimes("offcut-abcdef", (const struct timeval[2]){ 0 }), 0);
    assert_false(survives_a_run("offcut-abcdef"));
}

static void another_users_folder_stays(void **state)
{
    (void)state;
    struct offcut_buf path = { 0 };
    make_orphan(&path);
    bool given_away = chown(path.data, geteuid() + 1, (gid_t)-1) == 0; /* Only root can. */
    assert_int_equal(survives_a_run(path.data), given_away);
    offcut_buf_free(&path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_orphan_goes_without_what_it_links_to),
        cmocka_unit_test(a_folder_without_its_own_mark_stays),
        cmocka_unit_test(another_kernels_folder_stays_for_a_week),
        cmocka_unit_test(another_users_folder_stays),
    };
    return cmocka_run_group_tests(tests, set_up, sample_folder_remove);
}
