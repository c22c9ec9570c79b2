/* Wheels, and the bytes as a RECORD. A wheel that opens must read back the same after a member is replaced.
 */
#include "format/wheel/wheel.h"
#include "format/wheel/record.h"

#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

static void check_record(struct offcut_span bytes)
{
    struct offcut_buf name = { 0 }, text = { 0 };
    struct offcut_strv wrong = { 0 };
    struct offcut_error err;
    offcut_buf_printf(&name, "%.*s.py", (int)bytes.size, bytes.data);
    const struct offcut_record_row rows[] = { { .path = "first" },
                                              { .path = name.data, .has_digest = true } };
    offcut_record_write(rows, OFFCUT_COUNT(rows), &text);
    FUZZ_CHECK(offcut_record_compare(offcut_buf_span(&text), rows, OFFCUT_COUNT(rows), &wrong, &err));
    FUZZ_CHECK(wrong.count == 0);
    FUZZ_CHECK(offcut_record_compare(bytes, rows, OFFCUT_COUNT(rows), &wrong, &err));
    offcut_strv_free(&wrong);
    offcut_buf_free(&text);
    offcut_buf_free(&name);
}

static void check_rewriting(const struct offcut_zip *zip)
{
    struct offcut_zip_edit *edits = calloc(zip->count, sizeof *edits);
    struct offcut_buf written = { 0 }, contents = { 0 };
    struct offcut_zip again = { 0 };
    struct offcut_error err;
    int fd = memfd_create("wheel", MFD_CLOEXEC);
    FUZZ_CHECK(edits && fd >= 0 && offcut_zip_replace(zip->members, zip->bytes, edits, &err));
    if (offcut_zip_write(zip, edits, fd, &err) && lseek(fd, 0, SEEK_SET) == 0 &&
        offcut_fd_read(fd, &written) && offcut_zip_open(offcut_buf_span(&written), &again, &err) &&
        again.count && offcut_zip_read(&again, 0, &contents, &err))
        FUZZ_CHECK(offcut_span_equal(offcut_buf_span(&contents), zip->bytes));
    close(fd);
    offcut_zip_close(&again);
    offcut_buf_free(&contents);
    offcut_buf_free(&written);
    offcut_buf_free(&edits->packed);
    free(edits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_span bytes = { (const char *)data, size };
    struct offcut_inventory inventory;
    struct offcut_zip zip = { 0 };
    struct offcut_error err;
    check_record(bytes);
    (void)offcut_wheel_detect(bytes, "file");
    if (offcut_wheel_scan(bytes, &(struct offcut_inventory_options){ .limit = FUZZ_LIMIT }, &inventory,
                          &err) &&
        offcut_wheel_open(bytes, FUZZ_LIMIT, &zip, &err) && zip.count)
        check_rewriting(&zip);
    offcut_zip_close(&zip);
    offcut_inventory_free(&inventory);
    return 0;
}
