#include "driver/clang/unit_id.h"

#include "format/elf/elf.h"
#include "format/elf/rename.h"

#include <inttypes.h>
#include <md5.h>
#include <stdio.h>

enum { HASH_SIZE = sizeof "0123456789abcdef" };

/* It has no leading zeros. The blank was chosen to give sixteen decimal digits: there is room for any other,
 * and no name is an ending of it. */
static void hash_of(const char *cuid, char out[HASH_SIZE])
{
    MD5_CTX state;
    uint8_t sum[MD5_DIGEST_LENGTH];
    MD5Init(&state);
    MD5Update(&state, (const uint8_t *)cuid, strlen(cuid));
    MD5Final(sum, &state);
    (void)snprintf(out, HASH_SIZE, "%" PRIx64, offcut_load_le(sum, sizeof(uint64_t)));
}

static bool has_id(struct offcut_span file)
{
    struct offcut_elf elf;
    struct offcut_error ignored;
    bool has = offcut_elf_open(file, &elf, &ignored) &&
               offcut_span_find(offcut_elf_contents(&elf, ".strtab"), "__hip_cuid_");
    offcut_elf_close(&elf);
    return has;
}

bool offcut_unit_id_fill(struct offcut_buf *file, const char *cuid, struct offcut_error *err)
{
    char blank[HASH_SIZE], real[HASH_SIZE];
    hash_of(OFFCUT_BLANK_CUID, blank);
    hash_of(cuid, real);
    if (offcut_span_find(offcut_buf_span(file), blank))
        return strcmp(blank, real) == 0 || offcut_elf_rename(file, blank, real, err);
    return !has_id(offcut_buf_span(file)) ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED,
                       "this compiler makes names from the unit's ID in a way that is not known");
}
