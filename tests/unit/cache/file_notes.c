#include "cache/inputs/file_notes.h"

#include "workspace.h"

enum { HEADER_SIZE = 1 << 18 };

struct noted_command {
    struct offcut_arena arena;
    struct offcut_store store;
    struct offcut_files files;
    struct offcut_file_notes notes;
};

/* `age` is added to that of every file. */
static void start(struct noted_command *self, uint64_t age)
{
    *self = (struct noted_command){ .store = { .dir = "cache", .limit = UINT32_MAX } };
    offcut_arena_open(&self->arena);
    offcut_files_open(&self->files, &self->arena);
    self->files.store = &self->store;
    offcut_file_notes_open(&self->notes, &self->files);
    self->notes.opened += age;
    struct offcut_inputs inputs = offcut_inputs_in(&self->arena);
    offcut_file_notes_load(&self->notes, &(struct offcut_digest){ { 0 } }, &inputs);
}

static void finish(struct noted_command *self)
{
    offcut_file_notes_save(&self->notes);
    offcut_arena_close(&self->arena);
}

static void write_header(const char *first_lines)
{
    struct offcut_buf text = { 0 };
    offcut_buf_printf(&text, "%s%*s", first_lines, HEADER_SIZE, "");
    workspace_write("a.h", offcut_buf_text(&text));
    offcut_buf_free(&text);
}

/* A look at the scan alone gives the digest too only if that was noted. */
static bool is_noted(const char *header)
{
    struct noted_command command;
    start(&command, 0);
    const struct offcut_scan *scan = offcut_files_scan(&command.files, "a.h");
    assert_non_null(scan);
    assert_int_equal(scan->headers.count, 2);
    assert_string_equal(scan->headers.items[1], header);
    assert_string_equal(scan->untrackable, "#embed");
    assert_true(scan->uses_clock && !scan->computed_include);
    bool noted = memcmp(&command.files.items[0]->digest, &(struct offcut_digest){ { 0 } },
                        sizeof(struct offcut_digest));
    finish(&command);
    return noted;
}

static void read_header(uint64_t age)
{
    struct noted_command command;
    start(&command, age);
    assert_non_null(offcut_files_get(&command.files, "a.h", true));
    finish(&command);
}

static void only_settled_and_unchanged_files_are_recalled(void **state)
{
    (void)state;
    write_header("#include <a>\n#include \"b\"\n#embed <c>\n__DATE__");
    read_header(0);
    assert_false(is_noted("\"b"));
    read_header(3600 * OFFCUT_SECOND);
    assert_true(is_noted("\"b"));
    write_header("#include <a>\n#include \"x\"\n#embed <c>\n__DATE__");
    assert_false(is_noted("\"x"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_settled_and_unchanged_files_are_recalled, workspace_enter,
                                        workspace_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
