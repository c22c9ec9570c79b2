/* The tests play the front end: they say which files it read. */
#include "cache/inputs/manifest.h"

#include "cache/inputs/manifest_item.h"
#include "workspace.h"

static struct {
    struct offcut_arena arena;
    struct offcut_store store;
    struct offcut_files files;
    struct offcut_snapshot snapshot;
    struct offcut_inputs inputs;
    struct offcut_portability portability;
    struct offcut_strv read;
    struct offcut_reported reported;
    struct offcut_buf manifest;
    struct offcut_error err;
} unit;

/* main.c reads second/a.h, with the search folders first/ and second/. */
static int set_up(void **state)
{
    if (workspace_enter(state) != 0)
        return -1;
    memset(&unit, 0, sizeof unit);
    offcut_arena_open(&unit.arena);
    offcut_files_open(&unit.files, &unit.arena);
    offcut_snapshot_open(&unit.snapshot, &unit.files, &unit.store);
    unit.inputs = offcut_inputs_in(&unit.arena);
    unit.read.arena = unit.manifest.arena = &unit.arena;
    offcut_set_add(&unit.inputs.search_dirs, offcut_span_of("first/"));
    offcut_set_add(&unit.inputs.search_dirs, offcut_span_of("second/"));
    offcut_strv_add_each(&unit.read, "main.c", "second/a.h", NULL);
    if (mkdir("first", 0700) != 0 || mkdir("second", 0700) != 0)
        return -1;
    workspace_write("main.c", "#include \"a.h\"\n");
    workspace_write("second/a.h", "int one;\n");
    return 0;
}

static int tear_down(void **state)
{
    offcut_arena_close(&unit.arena);
    return workspace_leave(state);
}

static void start(void)
{
    offcut_snapshot_take(&unit.snapshot, &unit.inputs, "main.c");
    unit.reported = (struct offcut_reported){ .files = &unit.read, .started = offcut_stamp_clock() };
}

static bool finish(void)
{
    return offcut_manifest_make(&unit.snapshot, &unit.inputs, &unit.portability, &unit.reported,
                                &unit.manifest, &unit.err);
}

/* As a later command sees it. The copy has no spare room, so that a sanitizer sees a read past its end. */
static bool prefix_holds(size_t size)
{
    struct offcut_files files;
    offcut_files_open(&files, &unit.arena);
    char *copy = offcut_arena_new(&unit.arena, size, 1);
    struct offcut_manifest_check check = { &files, &unit.inputs, &unit.portability, .reach = NULL };
    return offcut_manifest_check(&check, (struct offcut_span){ memcpy(copy, unit.manifest.data, size),
                                                               size }) == OFFCUT_MANIFEST_HOLDS;
}

static bool holds(void)
{
    return prefix_holds(unit.manifest.size);
}

static void compile(void)
{
    start();
    if (!finish())
        fail_msg("%s", unit.err.text);
    assert_true(holds());
}

/* The manifest fails after the first script, and holds again after the second. */
static void assert_notices(const char *change, const char *undo)
{
    workspace_shell(change);
    assert_false(holds());
    workspace_shell(undo);
    assert_true(holds());
}

static void notices_an_edit(void **state)
{
    (void)state;
    compile();
    assert_notices("echo 'int longer;' >second/a.h", "echo 'int one;' >second/a.h");
    assert_notices("cp main.c saved; echo >>main.c", "cp saved main.c");
}

static void notices_an_edit_that_keeps_the_size_and_the_time(void **state)
{
    (void)state;
    compile();
    assert_notices("cp -p second/a.h saved; echo 'int two;' >second/a.h; touch -r saved second/a.h",
                   "cp -p saved second/a.h");
}

static void ignores_a_touch_a_fresh_copy_and_other_files(void **state)
{
    (void)state;
    compile();
    workspace_shell("touch -d 2001-02-03 second/a.h; cp main.c copy; mv copy main.c; touch first/b.h b.h");
    assert_true(holds());
}

static void notices_a_removed_file(void **state)
{
    (void)state;
    compile();
    assert_notices("mv second/a.h saved", "mv saved second/a.h");
    assert_notices("mv second/a.h saved; mkdir second/a.h", "rmdir second/a.h; mv saved second/a.h");
}

static void notices_a_new_header_that_shadows_the_old_one(void **state)
{
    (void)state;
    compile();
    assert_notices("touch first/a.h", "rm first/a.h");
    assert_notices("touch a.h", "rm a.h");
}

static void notices_a_header_in_a_folder_that_was_missing(void **state)
{
    (void)state;
    assert_int_equal(rmdir("first"), 0);
    compile();
    assert_notices("mkdir first; touch first/a.h", "rm -r first");
}

static void notices_that_has_include_flips(void **state)
{
    (void)state;
    workspace_write("first/present.h", "");
    workspace_write("second/a.h", "#if __has_include(<absent.h>) || __has_include(<present.h>)\n#endif\n");
    compile();
    assert_notices("touch second/absent.h", "rm second/absent.h");
    assert_notices("rm first/present.h", "touch first/present.h");
}

static void notices_that_has_include_flips_behind_a_macro(void **state)
{
    (void)state;
    workspace_write("main.c", "#include \"a.h\"\n#if HAS(<absent.h>)\n#endif\n");
    workspace_write("second/a.h", "#define HAS(x) __has_include(x)\n");
    compile();
    assert_notices("touch first/absent.h", "rm first/absent.h");
}

static void notices_an_edit_of_a_file_that_an_option_names(void **state)
{
    (void)state;
    workspace_write("library.bc", "one\n");
    offcut_strv_add(&unit.inputs.named_files, "library.bc");
    compile();
    assert_notices("echo two >library.bc", "echo one >library.bc");
}

/* "#pragma once" would then skip the second. */
static void notices_that_two_equal_headers_become_one_file(void **state)
{
    (void)state;
    workspace_write("main.c", "#include \"a.h\"\n#include \"b.h\"\n");
    workspace_shell("cp -p second/a.h second/b.h");
    workspace_settle("second/b.h");
    offcut_strv_add(&unit.read, "second/b.h");
    compile();
    assert_notices("ln -f second/a.h second/b.h", "rm second/b.h; cp -p second/a.h second/b.h");
}

static void refuses_a_file_that_was_edited_meanwhile(void **state)
{
    (void)state;
    start();
    workspace_write("second/a.h", "int two;\n");
    workspace_write("second/a.h", "int one;\n");
    unit.reported.started = offcut_stamp_clock(); /* so that only the snapshot can tell */
    assert_error(finish(), &unit.err, OFFCUT_EIO, "second/a.h changed during the compile");
}

static void refuses_a_header_that_appeared_meanwhile(void **state)
{
    (void)state;
    start();
    workspace_write("first/a.h", "");
    assert_error(finish(), &unit.err, OFFCUT_EIO, "first/a.h changed during the compile");
}

static void refuses_a_file_that_is_as_new_as_the_compile(void **state)
{
    (void)state;
    start();
    unit.reported.started = offcut_stamp_at("second/a.h").changed;
    assert_error(finish(), &unit.err, OFFCUT_EIO, "changed during the compile");
}

static void refuses_a_file_that_the_snapshot_did_not_foresee(void **state)
{
    (void)state;
    assert_int_equal(mkdir("third", 0700), 0);
    workspace_write("third/c.h", "");
    offcut_strv_add(&unit.read, "third/c.h");
    start();
    assert_error(finish(), &unit.err, OFFCUT_EUNSUPPORTED, "was not known to be an input before the compile");
}

static void holds_a_file_to_its_time_on_request(void **state)
{
    (void)state;
    workspace_shell("echo one >timed; touch -d 2001-02-03 timed");
    offcut_manifest_add_time("timed", &unit.manifest);
    offcut_manifest_add_time("absent", &unit.manifest);
    assert_true(holds());
    assert_notices("touch timed", "touch -d 2001-02-03 timed");
    assert_notices("echo >>timed; touch -d 2001-02-03 timed", "echo one >timed; touch -d 2001-02-03 timed");
    assert_notices("touch absent", "rm absent");
}

/* A cut between two items leaves a shorter manifest. It is for the entry's checksum to catch that. */
static void a_manifest_that_is_cut_within_an_item_does_not_hold(void **state)
{
    (void)state;
    compile();
    offcut_manifest_add_time("absent", &unit.manifest);
    struct offcut_record_reader in = { .rest = offcut_buf_span(&unit.manifest) };
    for (size_t size = 1; size < unit.manifest.size; size++) {
        struct offcut_manifest_item item;
        assert_true(offcut_item_read(&in, &item));
        for (; size < unit.manifest.size - in.rest.size; size++)
            assert_false(prefix_holds(size));
    }
    assert_true(holds());
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(notices_an_edit),
        TEST(notices_an_edit_that_keeps_the_size_and_the_time),
        TEST(ignores_a_touch_a_fresh_copy_and_other_files),
        TEST(notices_a_removed_file),
        TEST(notices_a_new_header_that_shadows_the_old_one),
        TEST(notices_a_header_in_a_folder_that_was_missing),
        TEST(notices_that_has_include_flips),
        TEST(notices_that_has_include_flips_behind_a_macro),
        TEST(notices_an_edit_of_a_file_that_an_option_names),
        TEST(notices_that_two_equal_headers_become_one_file),
        TEST(refuses_a_file_that_was_edited_meanwhile),
        TEST(refuses_a_header_that_appeared_meanwhile),
        TEST(refuses_a_file_that_is_as_new_as_the_compile),
        TEST(refuses_a_file_that_the_snapshot_did_not_foresee),
        TEST(holds_a_file_to_its_time_on_request),
        TEST(a_manifest_that_is_cut_within_an_item_does_not_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
