#include "format/input.h"

bool offcut_fatbin_check_single(const struct offcut_fatbin_input *input, size_t size,
                                struct offcut_error *err)
{
    for (size_t at = size; at < input->bytes.size; at++)
        if (input->bytes.data[at])
            return offcut_fail(err, OFFCUT_EFORMAT, "%s: other data follows its first fat binary",
                               input->name);
    return true;
}
