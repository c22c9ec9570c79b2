/* The memory and the processors that are left, read from made-up /proc and /sys folders, and what jobs are
 * expected to need. */
#include "exec/memory.h"

#include "base/file.h"
#include "samples.h"

#include <fcntl.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)

static void put(const struct offcut_buf *root, const char *folder, const char *name, const char *text)
{
    struct offcut_buf path = { 0 };
    struct offcut_error err;
    offcut_buf_printf(&path, "%s/%s", root->data, folder);
    assert_true(offcut_dir_make(path.data, &err));
    offcut_buf_printf(&path, "/%s", name);
    assert_true(offcut_file_write(path.data, offcut_span_of(text), &err));
    offcut_buf_free(&path);
}

static uint64_t available_under(const struct offcut_buf *root)
{
    struct offcut_memory_limits limits;
    offcut_memory_limits_open(&limits, root->data);
    uint64_t bytes = offcut_memory_available(&limits);
    offcut_memory_limits_close(&limits);
    return bytes;
}

static void takes_the_tightest_group_of_version_2(void **state)
{
    const struct offcut_buf *root = *state;
    assert_int_equal(available_under(root), UINT64_MAX);
    put(root, "proc", "meminfo", "MemFree: 1 kB\nMemAvailable:      9 kB\n");
    put(root, "proc/self", "cgroup", "0::/a b/c\n");
    put(root, "sys/fs/cgroup/a b/c", "memory.max", "max\n");
    assert_int_equal(available_under(root), 9 * 1024);
    put(root, "sys/fs/cgroup/a b", "memory.max", "8000\n");
    put(root, "sys/fs/cgroup/a b", "memory.current", "7000\n");
    put(root, "sys/fs/cgroup/a b", "memory.stat", "file 900\ninactive_file 20\nactive_file 300\n");
    assert_int_equal(available_under(root), 1320);
    put(root, "sys/fs/cgroup/a b/c", "memory.high", "500\n");
    assert_int_equal(available_under(root), 500);
    put(root, "sys/fs/cgroup/a b/c", "memory.current", "600\n");
    assert_int_equal(available_under(root), 0);
}

static void finds_a_container_of_version_1(void **state)
{
    const struct offcut_buf *root = *state;
    put(root, "proc/self", "cgroup", "5:cpu:/x\n4:memory:/docker/unseen\n0::/\n");
    put(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(available_under(root), UINT64_MAX);
    put(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "8000\n");
    put(root, "sys/fs/cgroup/memory", "memory.usage_in_bytes", "7000\n");
    put(root, "sys/fs/cgroup/memory", "memory.stat", "active_file 1\ntotal_active_file 50\n");
    assert_int_equal(available_under(root), 1050);
}

static void finds_a_group_below_a_container(void **state)
{
    const struct offcut_buf *root = *state;
    put(root, "proc/self", "cgroup", "4:hugetlb,memory:/docker/unseen/job/step\n");
    put(root, "sys/fs/cgroup/memory/job/step", "memory.limit_in_bytes", "9000\n");
    put(root, "sys/fs/cgroup/memory/job", "memory.limit_in_bytes", "700\n");
    assert_int_equal(available_under(root), 700);
}

static void obeys_a_quota_at_any_level(void **state)
{
    const struct offcut_buf *root = *state;
    cpu_set_t cpus;
    uint32_t all = offcut_processors_available(root->data, &cpus);
    assert_int_equal(all, CPU_COUNT(&cpus));
    put(root, "proc/self", "cgroup", "0::/a/b\n");
    put(root, "sys/fs/cgroup/a/b", "cpu.max", "max 100000\n");
    assert_int_equal(offcut_processors_available(root->data, &cpus), all);
    put(root, "sys/fs/cgroup/a", "cpu.max", "100001 100000\n");
    assert_int_equal(offcut_processors_available(root->data, &cpus), all < 2 ? all : 2);
    put(root, "sys/fs/cgroup/a", "cpu.max", "20000 100000\n");
    assert_int_equal(offcut_processors_available(root->data, &cpus), 1);

    put(root, "proc/self", "cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/x/y\n0::/a/b\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/x/y", "cpu.cfs_quota_us", "-1\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/x/y", "cpu.cfs_period_us", "100000\n");
    assert_int_equal(offcut_processors_available(root->data, &cpus), all);
    put(root, "sys/fs/cgroup/cpu,cpuacct/x", "cpu.cfs_quota_us", "50000\n");
    put(root, "sys/fs/cgroup/cpu,cpuacct/x", "cpu.cfs_period_us", "50000\n");
    assert_int_equal(offcut_processors_available(root->data, &cpus), 1);
}

static void expects_of_a_part_what_its_cost_suggests(void **state)
{
    (void)state;
    struct offcut_memory memory = { .per_job = 100 * MIB };
    assert_int_equal(offcut_memory_to_come(&memory, 1000, 30 * MIB), 70 * MIB);
    offcut_memory_observe(&memory, 1000, 4000 * MIB);
    assert_int_equal(offcut_memory_to_come(&memory, 1000, 4000 * MIB), 1000 * MIB);
    assert_int_equal(offcut_memory_to_come(&memory, 500, 0), 2500 * MIB);
    assert_int_equal(offcut_memory_to_come(&memory, 1, 0), 100 * MIB);
    assert_int_equal(offcut_memory_to_come(&memory, UINT64_MAX - 1, 0), 100 * MIB);
}

static int open_ledger(const struct offcut_buf *root)
{
    struct offcut_buf path = { 0 };
    offcut_buf_printf(&path, "%s/ledger", root->data);
    int fd = open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_true(fd >= 0);
    offcut_buf_free(&path);
    return fd;
}

static void counts_what_other_launchers_expect(void **state)
{
    const struct offcut_buf *root = *state;
    put(root, "proc", "meminfo", "MemAvailable: 1024000 kB\n");
    struct offcut_memory ours = { .limits.root = root->data, .ledger_fd = open_ledger(root) };
    struct offcut_memory theirs = { .limits.root = root->data, .ledger_fd = open_ledger(root) };
    /* A third launcher, with a lower process ID and a later lock. */
    int third = open_ledger(root);
    offcut_memory_publish(&ours, 400 * MIB);
    offcut_memory_publish(&theirs, 600 * MIB);
    assert_true(offcut_memory_suffices(&ours));
    assert_int_equal(fcntl(third, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK, .l_len = 1 }), 0);
    assert_false(offcut_memory_suffices(&ours));
    offcut_memory_publish(&theirs, 599 * MIB);
    assert_true(offcut_memory_suffices(&ours));
    offcut_memory_publish(&ours, 999 * MIB);
    assert_false(offcut_memory_suffices(&ours));
    offcut_memory_close(&theirs);
    assert_true(offcut_memory_suffices(&ours));
    offcut_memory_close(&ours);
    close(third);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(takes_the_tightest_group_of_version_2, sample_folder_make,
                                        sample_folder_remove),
        cmocka_unit_test_setup_teardown(finds_a_container_of_version_1, sample_folder_make,
                                        sample_folder_remove),
        cmocka_unit_test_setup_teardown(finds_a_group_below_a_container, sample_folder_make,
                                        sample_folder_remove),
        cmocka_unit_test_setup_teardown(obeys_a_quota_at_any_level, sample_folder_make, sample_folder_remove),
        cmocka_unit_test(expects_of_a_part_what_its_cost_suggests),
        cmocka_unit_test_setup_teardown(counts_what_other_launchers_expect, sample_folder_make,
                                        sample_folder_remove),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
