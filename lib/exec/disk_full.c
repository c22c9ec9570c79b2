#include "exec/disk_full.h"

#include "format/elf/elf.h"
#include "format/nvidia/fatbin.h"

#include <sys/statvfs.h>
#include <unistd.h>

#define FIELD(bytes, name) OFFCUT_ELF_LOAD((bytes).data, Elf64_Ehdr, name)

static bool holds_table(struct offcut_span bytes, uint64_t offset, uint64_t count, uint64_t entry_size)
{
    return offset <= bytes.size && count * entry_size <= bytes.size - offset;
}

static bool is_whole(struct offcut_span bytes)
{
    if (offcut_nvfatbin_detect(bytes)) {
        struct offcut_nvfatbin container;
        struct offcut_error ignored;
        (void)offcut_nvfatbin_read(bytes, &container, &ignored);
        bool ends = container.size != 0;
        offcut_nvfatbin_free(&container);
        return ends;
    }
    if (bytes.size < sizeof(Elf64_Ehdr))
        return false;
    /* The two tables come last in a cubin. */
    if (offcut_elf_detect(bytes))
        return bytes.data[EI_CLASS] != ELFCLASS64 ||
               (holds_table(bytes, FIELD(bytes, e_shoff), FIELD(bytes, e_shnum), FIELD(bytes, e_shentsize)) &&
                holds_table(bytes, FIELD(bytes, e_phoff), FIELD(bytes, e_phnum), FIELD(bytes, e_phentsize)));
    /* The C text ends with the wrapper, known by its magic, within a conditional 'extern "C"'. */
    const char *wrapper = offcut_span_find(bytes, "0x466243b1,");
    return !offcut_span_starts(bytes, "#") ||
           (wrapper && offcut_span_find(offcut_span_between(wrapper, bytes.data + bytes.size), "#endif\n"));
}

bool offcut_disk_wrote_all(const char *path, struct offcut_span bytes, struct offcut_error *err)
{
    return is_whole(bytes) ||
           offcut_fail(err, OFFCUT_EWRITE, "%s: ends early, after %zu bytes; is the disk full?", path,
                       bytes.size);
}

bool offcut_disk_has_room(const char *path, struct offcut_error *err)
{
    struct statvfs disk;
    return statvfs(path, &disk) != 0 || disk.f_blocks == 0 ||
           (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) > 0 ||
           offcut_fail(err, OFFCUT_EWRITE, "%s: the disk is full", path);
}

/* Any signal counts, for cicc crashes when it cannot write. */
bool offcut_starved(const struct offcut_exit *result, struct offcut_span log, const char *scratch)
{
    struct offcut_error ignored;
    return result->status != 0 &&
           (result->status > 128 || offcut_span_find(log, "No space left on device") ||
            offcut_span_find(log, "Disk quota exceeded") || !offcut_disk_has_room(scratch, &ignored));
}
