#include "cache/inputs/script.h"

#include "base/file.h"
#include "samples.h"

#include <sys/stat.h>

/* The length of the chain that starts at a script with this body; 0 if it is not followed. SELF is its path.
 */
static size_t follow(const char *body)
{
    struct offcut_buf folder = { 0 }, path = { 0 }, text = { 0 };
    struct offcut_strv chain = { 0 };
    struct offcut_error err;
    assert_true(offcut_dir_make_temporary(&folder, &err));
    offcut_buf_printf(&path, "%s/tool", folder.data);
    offcut_buf_add_text(&text, "#!/bin/sh\n");
    offcut_buf_add_replacing(&text, offcut_span_of(body), "SELF", path.data);
    assert_true(offcut_file_write(path.data, offcut_buf_span(&text), &err));
    assert_int_equal(chmod(path.data, 0700), 0);
    size_t count = offcut_script_follow(path.data, &chain, &err) ? chain.count : 0;
    if (count)
        assert_string_equal(chain.items[count - 1], "/bin/sh");
    else
        assert_error(false, &err, OFFCUT_EUNSUPPORTED, "tool is a script");
    assert_true(offcut_dir_remove(folder.data));
    offcut_strv_free(&chain);
    offcut_buf_free(&folder);
    offcut_buf_free(&path);
    offcut_buf_free(&text);
    return count;
}

static void plain_scripts_are_followed(void **state)
{
    (void)state;
    assert_int_equal(follow("exec /bin/sh \"$@\""), 2);
    assert_int_equal(follow("  # exec other \"$@\"\nexport A=1\n\n'/bin/sh' -e \"$@\" -x\n"), 2);
    assert_int_equal(follow("exec -a \"$0\" \"/bin/sh\" \"$@\"\n"), 2);
}

static void others_are_refused(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        "",
        "exec sh \"$@\"",
        "exec \"$HOME/sh\" \"$@\"",
        "exec /usr/bin/env sh \"$@\"",
        "exec /bin/sh $FLAGS \"$@\"",
        "exec /bin/sh --options=/etc/options \"$@\"",
        "exec /no/such/program \"$@\"",
        "exec \"SELF\" \"$@\"",
        "set -- $FLAGS \"$@\"\nexec /bin/sh \"$@\"",
        "if [ -e new ]; then\nexec /bin/sh \"$@\"\nfi\nexec /bin/ls \"$@\"",
        ". /etc/profile\nexec /bin/sh \"$@\"",
        "/bin/ls $1 $2 && exit\nexec /bin/sh \"$@\"",
        "A=$(cat /etc/hostname)\nexec /bin/sh \"$@\"",
        "export LD_LIBRARY_PATH=/opt\nexec /bin/sh \"$@\"",
    };
    for (size_t i = 0; i < OFFCUT_COUNT(bodies); i++)
        assert_int_equal(follow(bodies[i]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_scripts_are_followed),
        cmocka_unit_test(others_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
