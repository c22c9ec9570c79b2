/* Under the sanitizers, these also show that closing frees every block, and each only once. */
#include "base/arena.h"

#include "base/map.h"
#include "samples.h"

static struct offcut_arena arena;

static int set_up(void **state)
{
    (void)state;
    offcut_arena_open(&arena);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    offcut_arena_close(&arena);
    return 0;
}

static void new_memory_is_zeroed_and_aligned(void **state)
{
    (void)state;
    static const char zeros[100];
    for (size_t size = 1; size <= sizeof zeros; size++) {
        char *memory = offcut_arena_new(&arena, size, 1);
        assert_memory_equal(memory, zeros, size);
        assert_int_equal((uintptr_t)memory % _Alignof(max_align_t), 0);
        offcut_arena_release(&arena, memset(memory, 1, size));
    }
}

static void blocks_keep_their_contents_as_others_move_and_go(void **state)
{
    (void)state;
    enum { BLOCKS = 16, ROUNDS = 2000 };
    unsigned char *blocks[BLOCKS] = { 0 };
    size_t sizes[BLOCKS] = { 0 };
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        size_t i = sample_random(&seed) % BLOCKS,
               size = sample_random(&seed) % 4 ? sample_random(&seed) % 300 : 0;
        if (!size) {
            offcut_arena_release(&arena, blocks[i]);
            blocks[i] = NULL;
        } else {
            assert_non_null(blocks[i] = offcut_arena_resize(&arena, blocks[i], size, 1));
            for (size_t at = 0; at < size && at < sizes[i]; at++)
                assert_int_equal(blocks[i][at], i);
            memset(blocks[i], (int)i, size);
        }
        sizes[i] = size;
    }
    for (size_t i = 0; i < BLOCKS; i++)
        offcut_arena_release(&arena, blocks[i]);
    assert_null(arena.blocks);
}

static void without_an_arena_memory_comes_from_malloc(void **state)
{
    (void)state;
    char *memory = offcut_arena_resize(NULL, strdup("text"), 100, 8);
    assert_string_equal(memory, "text");
    offcut_arena_release(NULL, memory);
}

static void a_failure_is_remembered_and_keeps_the_old_block(void **state)
{
    (void)state;
    struct offcut_error err;
    char *memory = memcpy(offcut_arena_new(&arena, 5, 1), "text", 5);
    assert_true(offcut_arena_ok(&arena, &err));
    assert_null(offcut_arena_resize(&arena, memory, SIZE_MAX / 8 + 2, 8)); /* The product wraps to 8. */
    assert_string_equal(memory, "text");
    assert_non_null(arena.blocks);
    assert_string_equal(offcut_arena_printf(&arena, "%s %d", memory, 7), "text 7");
    assert_error(offcut_arena_ok(&arena, &err), &err, OFFCUT_ENOMEM, "out of memory");
}

static void the_arena_learns_that_a_buffer_failed(void **state)
{
    (void)state;
    struct offcut_buf buf = { .arena = &arena };
    assert_null(offcut_buf_reserve(&buf, SIZE_MAX));
    assert_true(buf.failed && arena.failed);
}

static void the_arena_learns_that_a_list_took_in_a_failed_one(void **state)
{
    (void)state;
    struct offcut_strv list = { .arena = &arena };
    offcut_strv_extend(&list, &(struct offcut_strv){ .failed = true });
    assert_true(list.failed && arena.failed);
}

static char cleaned[4];

static void clean(void *letter)
{
    cleaned[strlen(cleaned)] = *(char *)letter;
}

static void cleanups_run_latest_first_while_the_memory_lives(void **state)
{
    (void)state;
    for (const char *letter = "abc"; *letter; letter++)
        assert_true(offcut_arena_defer(&arena, clean, memcpy(offcut_arena_new(&arena, 1, 1), letter, 1)));
    assert_string_equal(cleaned, "");
    offcut_arena_close(&arena);
    offcut_arena_open(&arena);
    assert_string_equal(cleaned, "cba");
}

static void lists_of_one_arena_share_strings_safely(void **state)
{
    (void)state;
    struct offcut_strv first = { .arena = &arena }, second = { .arena = &arena }, outside = { 0 };
    offcut_strv_add_each(&first, "a", "b", "c", NULL);
    offcut_strv_extend(&second, &first);
    offcut_strv_extend(&outside, &first);
    assert_ptr_equal(second.items[0], first.items[0]);
    assert_ptr_not_equal(outside.items[0], first.items[0]);
    offcut_strv_extend(&second, &outside);
    offcut_strv_free(&outside);
    offcut_strv_set(&first, 0, "changed");
    offcut_strv_remove(&first, "b");
    offcut_strv_free(&first);
    assert_ptr_equal(first.arena, &arena);
    assert_int_equal(second.count, 6);
    for (size_t i = 0; i < second.count; i++)
        assert_string_equal(second.items[i], ((char[]){ "abc"[i % 3], '\0' }));
}

static void buffers_and_sets_grow_in_the_arena(void **state)
{
    (void)state;
    struct offcut_buf buf = { .arena = &arena };
    struct offcut_set set = { .list.arena = &arena };
    for (int i = 0; i < 1000; i++) {
        offcut_buf_add_char(&buf, 'x');
        offcut_set_add(&set, offcut_span_of(offcut_arena_printf(&arena, "%d", i % 500)));
    }
    assert_int_equal(strspn(buf.data, "x"), 1000);
    assert_int_equal(set.list.count, 500);
    assert_true(offcut_set_has(&set, offcut_span_of("499")));
}

static void *churn(void *unused)
{
    for (int i = 0; i < 20000; i++)
        offcut_arena_release(&arena, offcut_arena_resize(&arena, offcut_arena_new(&arena, 1, 8), 2, 8));
    return unused;
}

static void threads_share_an_arena(void **state)
{
    (void)state;
    pthread_t threads[4];
    for (size_t i = 0; i < OFFCUT_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, NULL), 0);
    for (size_t i = 0; i < OFFCUT_COUNT(threads); i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_null(arena.blocks);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(new_memory_is_zeroed_and_aligned),
        TEST(blocks_keep_their_contents_as_others_move_and_go),
        TEST(without_an_arena_memory_comes_from_malloc),
        TEST(a_failure_is_remembered_and_keeps_the_old_block),
        TEST(the_arena_learns_that_a_buffer_failed),
        TEST(the_arena_learns_that_a_list_took_in_a_failed_one),
        TEST(cleanups_run_latest_first_while_the_memory_lives),
        TEST(lists_of_one_arena_share_strings_safely),
        TEST(buffers_and_sets_grow_in_the_arena),
        TEST(threads_share_an_arena),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
