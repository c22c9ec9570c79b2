/* Each call of run() is one build of one action, whose command is a shell script. */
#include "exec/action.h"

#include "workspace.h"

#include <limits.h>

enum { HANG_SECONDS = 120 };

/* All may be left out. */
struct recipe {
    const char *script;  /* gets the two output paths, the input's path and `argument` */
    const char *program; /* in place of the shell: it gets `argument` alone, and is really identified */
    const char *argument, *input, *reads, *prefix, *implied;
    const char *scratch_name, *scratch_text; /* a file of another job, in place of `argument` */
    const char *cache, *shared;              /* folders in the test's own */
    uint64_t setting;
    unsigned flags, command_flags;
    unsigned char identity; /* of the shell */
    bool names_folder, discovers, has_one_output;
    enum offcut_reason reason;
    bool (*make)(void *action);
    bool (*revise)(void *action);
    bool (*accept)(void *action);
};

/* Those of the latest build, which stays open for the test to look at. */
static struct recipe recipe;
static struct offcut_settings settings;
static struct offcut_build build;
static struct offcut_action action;
static struct offcut_inputs search;
static bool followed;

static const char *root;

static void describe_command(void)
{
    struct offcut_strv argv = { .arena = &build.arena };
    const char *argument = recipe.argument ? recipe.argument : "none";
    const char *input = offcut_build_text(&build, "%sinput", action.prefix);
    if (recipe.scratch_name) {
        argument = offcut_build_text(&build, "%s/%s", build.scratch, recipe.scratch_name);
        (void)offcut_build_write(&build, argument, offcut_span_of(recipe.scratch_text));
    }
    if (recipe.input)
        offcut_action_input(&action, input, offcut_span_of(recipe.input));
    if (recipe.program) {
        offcut_strv_add_each(&argv, recipe.program, argument, NULL);
    } else {
        const char *second = offcut_build_text(&build, "%ssecond", action.prefix);
        action.paths[0] = offcut_build_text(&build, "%sfirst", action.prefix);
        action.paths[1] = recipe.has_one_output ? NULL : second;
        offcut_strv_add_each(&argv, "sh", "-c", recipe.script ? recipe.script : "echo made >\"$1\"", "sh",
                             action.paths[0], second, input, argument, NULL);
    }
    offcut_action_command(&action, &argv, recipe.command_flags);
    if (recipe.implied) {
        offcut_strv_set(&argv, 2, recipe.implied);
        offcut_action_command(&action, &argv, OFFCUT_COMMAND_IMPLIED);
    }
}

static bool follow(void *owner)
{
    (void)owner;
    followed = true;
    return true;
}

static bool describe(void *owner)
{
    (void)owner;
    offcut_identity_set(&build.identities, "sh", &(struct offcut_digest){ { recipe.identity } });
    offcut_action_open(
        &action, &build, "script",
        offcut_build_text(&build, "%s/%s", build.scratch, recipe.prefix ? recipe.prefix : "own."),
        recipe.flags);
    action.reason = recipe.reason;
    action.make = recipe.make;
    action.revise = recipe.revise;
    action.owner = &action;
    action.accept = recipe.accept;
    search = offcut_inputs_in(&build.arena);
    if (recipe.discovers)
        offcut_action_discovers(&action, "the test", &search, "main.c", NULL);
    describe_command();
    offcut_action_setting(&action, "choice", recipe.setting);
    if (recipe.reads)
        offcut_action_reads(&action, recipe.reads);
    if (recipe.names_folder)
        offcut_action_names_folder(&action);
    return offcut_job_then(&build.graph, offcut_action_add(&action), "follow", follow, NULL);
}

static void close_build(void)
{
    if (build.settings)
        offcut_build_close(&build);
    memset(&build, 0, sizeof build);
}

static void run(struct recipe wanted)
{
    static char cache[PATH_MAX], shared[PATH_MAX];
    close_build();
    recipe = wanted;
    followed = false;
    (void)snprintf(cache, sizeof cache, "%s/%s", root, recipe.cache ? recipe.cache : "cache");
    (void)snprintf(shared, sizeof shared, "%s/%s", root, recipe.shared ? recipe.shared : "");
    settings = (struct offcut_settings){
        .jobs = 1,
        .job_memory = OFFCUT_MEMORY_UNCHECKED,
        .cache_dir = cache,
        .cache_on = true,
        .cache_size = 1 << 24,
        .remote = { .location = recipe.shared ? shared : NULL, .timeout_ms = HANG_SECONDS * 1000 },
    };
    build.settings = &settings;
    offcut_build_open(&build);
    offcut_job_add(&build.graph, "describe", 1, describe, NULL);
    offcut_build_run(&build);
}

static bool has_run_a_program(void)
{
    for (const struct offcut_trace_span *span = build.summary.spans; span; span = span->next)
        if (span->is_program)
            return true;
    return false;
}

/* Whether the action hit. The build must succeed, and run a program on a miss only. */
static bool hits(struct recipe wanted)
{
    run(wanted);
    assert_string_equal(build.detail.text, "");
    assert_int_equal(build.outcome, OFFCUT_BUILT);
    assert_null(action.failure);
    assert_true(followed);
    assert_int_equal(has_run_a_program(), !action.cached);
    return action.cached;
}

#define RUN(...) run((struct recipe){ __VA_ARGS__ })
#define HIT(...) assert_true(hits((struct recipe){ __VA_ARGS__ }))
#define MISS(...) assert_false(hits((struct recipe){ __VA_ARGS__ }))
#define MISS_THEN_HIT(...) (MISS(__VA_ARGS__), HIT(__VA_ARGS__))
#define assert_text(buf, text) assert_string_equal(offcut_buf_text(&(buf)), text)

static int set_up(void **state)
{
    alarm(HANG_SECONDS);
    int status = workspace_enter(state);
    root = status == 0 ? offcut_buf_text(*state) : NULL;
    return status;
}

static int tear_down(void **state)
{
    close_build();
    return workspace_leave(state);
}

static void each_part_of_the_description_is_in_the_key(void **state)
{
    (void)state;
    MISS_THEN_HIT(.script = NULL);
    MISS_THEN_HIT(.argument = "other");
    MISS_THEN_HIT(.input = "");
    MISS_THEN_HIT(.input = "one");
    MISS_THEN_HIT(.input = "two");
    MISS_THEN_HIT(.identity = 1);
    MISS_THEN_HIT(.setting = 1);
    MISS_THEN_HIT(.has_one_output = true);
    MISS_THEN_HIT(.names_folder = true);
    HIT(.script = NULL);
}

/* Every build has a scratch folder with a new name. */
static void names_in_the_scratch_folder_are_not_in_the_key(void **state)
{
    (void)state;
    MISS(.input = "text", .prefix = "part1.");
    HIT(.input = "text", .prefix = "part2.");
    HIT(.input = "text", .prefix = "part3/");
    MISS(.scratch_name = "a", .scratch_text = "one");
    HIT(.scratch_name = "b", .scratch_text = "one");
    MISS(.scratch_name = "a", .scratch_text = "two");
}

static void the_working_folder_counts_only_where_it_is_named(void **state)
{
    (void)state;
    MISS(.names_folder = false);
    MISS(.names_folder = true);
    assert_true(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    HIT(.names_folder = false);
    MISS(.names_folder = true);
}

static void files_count_by_their_contents(void **state)
{
    (void)state;
    const struct recipe recipes[] = {
        { .argument = "data" }, { .argument = "--file=data" }, { .argument = "@data" }, { .reads = "data" }
    };
    for (size_t i = 0; i < OFFCUT_COUNT(recipes); i++) {
        workspace_write("data", "one");
        assert_false(hits(recipes[i]));
        workspace_write("data", "two");
        assert_false(hits(recipes[i]));
        workspace_write("data", "one");
        assert_true(hits(recipes[i]));
    }
}

static void a_read_file_that_is_missing_keeps_the_result_out(void **state)
{
    (void)state;
    MISS(.reads = "missing");
    MISS(.reads = "missing");
    assert_string_equal(build.uncacheable, "missing is not a regular file at rest");
}

static void a_program_counts_by_its_contents_and_not_its_path(void **state)
{
    (void)state;
    workspace_shell("mkdir a b; cp \"$(command -v cat)\" a/cat; cp a/cat b/cat; echo text >data");
    MISS(.program = "a/cat", .argument = "data");
    HIT(.program = "b/cat", .argument = "data");
    assert_text(action.out, "text\n");
    workspace_shell("echo >>b/cat");
    MISS_THEN_HIT(.program = "b/cat", .argument = "data");
}

static void a_program_that_hides_what_it_runs_is_never_cached(void **state)
{
    (void)state;
    workspace_write("wrapper", "#!/bin/sh\nfor tool in echo; do $tool \"$@\"; done\n");
    assert_int_equal(chmod("wrapper", 0700), 0);
    MISS(.program = "./wrapper");
    MISS(.program = "./wrapper");
    assert_text(action.out, "none\n");
    assert_non_null(build.uncacheable);
}

static void a_literal_command_names_no_files(void **state)
{
    (void)state;
    workspace_write("data", "one");
    MISS(.argument = "data", .command_flags = OFFCUT_COMMAND_LITERAL);
    workspace_write("data", "two");
    HIT(.argument = "data", .command_flags = OFFCUT_COMMAND_LITERAL);
    MISS(.argument = "other", .command_flags = OFFCUT_COMMAND_LITERAL);
}

static void an_implied_command_is_in_the_key_but_does_not_run(void **state)
{
    (void)state;
    MISS(.implied = NULL);
    MISS_THEN_HIT(.implied = "echo one");
    MISS(.implied = "echo two");
    assert_text(action.out, "");
}

static void an_uncached_action_neither_reads_nor_writes(void **state)
{
    (void)state;
    MISS(.flags = OFFCUT_ACTION_UNCACHED);
    assert_int_equal(offcut_store_measure(&build.store).entries, 0);
    MISS(.flags = 0);
    MISS(.flags = OFFCUT_ACTION_UNCACHED);
}

static void a_hit_gives_back_messages_and_files(void **state)
{
    (void)state;
    for (unsigned hit = 0; hit <= 1; hit++) {
        assert_int_equal(
            hits((struct recipe){
                .script = "echo out; echo \"$3: warning\" >&2; cp \"$3\" \"$1\"; printf 'a\\0b' >\"$2\"",
                .input = "text",
                .prefix = "own/",
                .flags = OFFCUT_ACTION_IS_STEP }),
            hit);
        assert_text(action.out, "out\n");
        assert_text(action.log, "input: warning\n");
        assert_text(action.files[0], "text");
        assert_true(offcut_span_equal(offcut_buf_span(&action.files[1]), (struct offcut_span){ "a\0b", 3 }));
        assert_int_equal(build.tally.steps, 1);
        assert_int_equal(build.tally.steps_cached, hit);
    }
}

static const char fails_while_broken[] =
    "echo made >\"$1\"; if test -e broken; then echo why >&2; exit 3; fi";

static void a_failure_without_a_reason_is_left_to_the_owner(void **state)
{
    (void)state;
    workspace_write("broken", "");
    RUN(.script = fails_while_broken);
    assert_int_equal(build.outcome, OFFCUT_BUILT);
    assert_true(followed);
    assert_string_equal(action.failure, "script failed with status 3: why\n");
    assert_int_equal(unlink("broken"), 0);
    MISS_THEN_HIT(.script = fails_while_broken);
}

static void a_failure_with_a_reason_ends_the_build(void **state)
{
    (void)state;
    workspace_write("broken", "");
    RUN(.script = fails_while_broken, .reason = OFFCUT_REASON_PART_FAILED);
    assert_int_equal(build.outcome, OFFCUT_FALLBACK);
    assert_int_equal(build.reason, OFFCUT_REASON_PART_FAILED);
    assert_string_equal(build.detail.text, "script failed with status 3: why\n");
    assert_false(followed);
    assert_int_equal(unlink("broken"), 0);
    MISS_THEN_HIT(.script = fails_while_broken, .reason = OFFCUT_REASON_PART_FAILED);
}

static void a_missing_first_output_is_a_failure(void **state)
{
    (void)state;
    RUN(.script = "echo made >\"$2\"");
    assert_non_null(action.failure);
    assert_int_equal(offcut_store_measure(&build.store).entries, 0);
}

static bool revise(void *owner)
{
    struct offcut_action *self = owner;
    offcut_buf_add_text(&self->files[0], "revised\n");
    offcut_set_add(&self->dependencies, offcut_span_of("a.h"));
    offcut_set_add(&self->dependencies, offcut_span_of("b.h"));
    self->parts = 3;
    return true;
}

static bool execute(void *owner)
{
    return offcut_action_execute(owner);
}

static bool make_by_jobs(void *owner)
{
    return offcut_job_then(&build.graph, offcut_job_add(&build.graph, "execute", 1, execute, owner), "revise",
                           revise, owner);
}

static void assert_stores_the_revised_result(struct recipe shaped)
{
    MISS(.revise = NULL);
    for (int hit = 0; hit <= 1; hit++) {
        assert_int_equal(hits(shaped), hit);
        assert_text(action.files[0], "made\nrevised\n");
        assert_int_equal(action.dependencies.list.count, 2);
        assert_string_equal(action.dependencies.list.items[1], "b.h");
    }
    assert_int_equal(build.tally.parts_cached, 3);
    HIT(.revise = NULL);
    assert_text(action.files[0], "made\n");
}

static void what_revise_changes_is_stored(void **state)
{
    (void)state;
    assert_stores_the_revised_result((struct recipe){ .revise = revise });
}

static void what_the_jobs_of_make_give_is_stored(void **state)
{
    (void)state;
    assert_stores_the_revised_result((struct recipe){ .make = make_by_jobs });
}

static bool reject(void *owner)
{
    return offcut_action_fail(owner, &(struct offcut_error){ OFFCUT_EFORMAT, "rejected" });
}

static bool forgo(void *owner)
{
    offcut_action_forgo_cache(owner, "forgone");
    return true;
}

static void what_revise_rejects_or_forgoes_is_not_stored(void **state)
{
    (void)state;
    RUN(.revise = reject);
    assert_string_equal(action.failure, "rejected");
    MISS(.revise = forgo);
    assert_string_equal(build.uncacheable, "forgone");
    MISS_THEN_HIT(.revise = revise);
}

static bool decline(void *owner)
{
    (void)owner;
    return false;
}

static void outputs_that_the_owner_does_not_accept_are_a_miss(void **state)
{
    (void)state;
    MISS_THEN_HIT(.accept = NULL);
    MISS(.accept = decline);
    assert_text(action.files[0], "made\n");
    HIT(.accept = follow);
}

static bool compile(void *owner)
{
    struct offcut_strv files = { .arena = &build.arena };
    offcut_strv_add_each(&files, "main.c", "header.h", NULL);
    struct offcut_reported reported = { .files = &files, .started = offcut_stamp_clock() };
    if (!offcut_action_execute(owner))
        return false;
    offcut_action_record_inputs(owner, &reported);
    return true;
}

#define COMPILE .script = "cat header.h >\"$1\"; test ! -e edit || echo edited >header.h", .discovers = true

static void write_source(void)
{
    workspace_write("main.c", "#include \"header.h\"\n");
    workspace_write("header.h", "one");
}

static void discovered_inputs_hit_while_the_manifest_holds(void **state)
{
    (void)state;
    write_source();
    MISS_THEN_HIT(COMPILE, .make = compile);
    workspace_write("header.h", "two");
    MISS_THEN_HIT(COMPILE, .make = compile);
    assert_text(action.files[0], "two");
    workspace_write("main.c", "#include \"header.h\"\nint edit;\n");
    MISS(COMPILE, .make = compile);
    workspace_write("main.c", "#include \"header.h\"\n");
    HIT(COMPILE, .make = compile);
}

static void nothing_is_stored_without_a_sound_manifest(void **state)
{
    (void)state;
    write_source();
    MISS(COMPILE, .make = execute);
    workspace_write("edit", "");
    MISS(COMPILE, .make = compile);
    assert_non_null(strstr(build.uncacheable, "header.h changed during the compile"));
    assert_int_equal(unlink("edit"), 0);
    workspace_settle("header.h");
    MISS(COMPILE, .make = compile);
    assert_text(action.files[0], "edited\n");
}

static void discovered_inputs_are_checked_on_the_machine_that_uses_them(void **state)
{
    (void)state;
    write_source();
    assert_int_equal(mkdir("shared", 0700), 0);
    MISS_THEN_HIT(COMPILE, .make = compile, .shared = "shared");
    HIT(COMPILE, .make = compile, .shared = "shared", .cache = "other");
    assert_int_equal(build.remote.hits, 1);
    workspace_write("header.h", "another\n");
    MISS(COMPILE, .make = compile, .shared = "shared", .cache = "third");
    assert_string_equal(build.miss, "header.h has changed");
}

static void a_shared_folder_serves_another_machine(void **state)
{
    (void)state;
    assert_int_equal(mkdir("shared", 0700), 0);
    MISS(.shared = "shared");
    assert_int_equal(build.remote.writes, 1);
    HIT(.shared = "shared", .cache = "other");
    assert_text(action.files[0], "made\n");
    assert_int_equal(build.remote.hits, 1);
    assert_int_equal(build.remote.writes, 0);
    HIT(.cache = "other");
}

static void a_damaged_entry_is_a_miss(void **state)
{
    (void)state;
    assert_int_equal(mkdir("shared", 0700), 0);
    MISS(.shared = "shared");
    workspace_shell("find cache/v1 shared -type f -exec truncate -s -1 {} +");
    MISS(.shared = "shared");
    assert_int_equal(build.store.damaged, 1);
    assert_int_equal(build.remote.damaged, 1);
    HIT(.shared = NULL);
}

/* The store's checksum is right here, so the action must see for itself that the record is cut short. */
static void a_short_record_is_a_miss_and_leaves_nothing_behind(void **state)
{
    (void)state;
    static const char script[] = "echo out; echo made >\"$1\"";
    MISS(.script = script);
    struct offcut_buf entry = { .arena = &build.arena };
    assert_true(offcut_store_get(&build.store, &action.key, &entry));
    offcut_store_put(&build.store, &action.key, (struct offcut_span){ entry.data, entry.size - 1 });
    MISS(.script = script);
    assert_text(action.out, "out\n");
    assert_text(action.files[0], "made\n");
}

static void a_hit_saves_what_the_work_took_if_the_record_says(void **state)
{
    (void)state;
    static const char script[] = "i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done; echo made >\"$1\"";
    MISS(.script = script);
    uint64_t took = (uint64_t)(action.cpu_seconds * 1e6);
    assert_int_equal(build.tally.microseconds_saved, 0);
    assert_true(hits((struct recipe){ .script = script }));
    assert_true(took > 0 && build.tally.microseconds_saved >= took);
    struct offcut_buf entry = { .arena = &build.arena };
    assert_true(offcut_store_get(&build.store, &action.key, &entry));
    offcut_store_put(&build.store, &action.key, (struct offcut_span){ entry.data, entry.size - sizeof took });
    assert_true(hits((struct recipe){ .script = script }));
    assert_text(action.files[0], "made\n");
    assert_int_equal(build.tally.microseconds_saved, 0);
}

static void nothing_is_stored_if_a_file_changes_meanwhile(void **state)
{
    (void)state;
    static const char script[] = "test ! -e edit || echo edited >data; cat data >\"$1\"";
    const struct recipe recipes[] = { { script, .argument = "data", .shared = "shared" },
                                      { script, .reads = "data", .shared = "shared" } };
    assert_int_equal(mkdir("shared", 0700), 0);
    for (size_t i = 0; i < OFFCUT_COUNT(recipes); i++) {
        workspace_write("data", "one");
        workspace_write("edit", "");
        assert_false(hits(recipes[i]));
        assert_text(action.files[0], "edited\n");
        assert_int_equal(unlink("edit"), 0);
        workspace_write("data", "one");
        assert_false(hits(recipes[i]));
        assert_true(hits(recipes[i]));
        assert_text(action.files[0], "one");
    }
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_part_of_the_description_is_in_the_key),
        TEST(names_in_the_scratch_folder_are_not_in_the_key),
        TEST(the_working_folder_counts_only_where_it_is_named),
        TEST(files_count_by_their_contents),
        TEST(a_read_file_that_is_missing_keeps_the_result_out),
        TEST(a_program_counts_by_its_contents_and_not_its_path),
        TEST(a_program_that_hides_what_it_runs_is_never_cached),
        TEST(a_literal_command_names_no_files),
        TEST(an_implied_command_is_in_the_key_but_does_not_run),
        TEST(an_uncached_action_neither_reads_nor_writes),
        TEST(a_hit_gives_back_messages_and_files),
        TEST(a_failure_without_a_reason_is_left_to_the_owner),
        TEST(a_failure_with_a_reason_ends_the_build),
        TEST(a_missing_first_output_is_a_failure),
        TEST(what_revise_changes_is_stored),
        TEST(what_the_jobs_of_make_give_is_stored),
        TEST(what_revise_rejects_or_forgoes_is_not_stored),
        TEST(outputs_that_the_owner_does_not_accept_are_a_miss),
        TEST(discovered_inputs_hit_while_the_manifest_holds),
        TEST(nothing_is_stored_without_a_sound_manifest),
        TEST(discovered_inputs_are_checked_on_the_machine_that_uses_them),
        TEST(a_shared_folder_serves_another_machine),
        TEST(a_damaged_entry_is_a_miss),
        TEST(a_short_record_is_a_miss_and_leaves_nothing_behind),
        TEST(a_hit_saves_what_the_work_took_if_the_record_says),
        TEST(nothing_is_stored_if_a_file_changes_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
