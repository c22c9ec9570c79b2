/* Replaces libFuzzer in ordinary builds: runs a target once on each file named. */
#include "base/file.h"

#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct offcut_view view;
        struct offcut_error err;
        if (!offcut_view_open(argv[i], &view, &err))
            fuzz_fail(err.text);
        (void)LLVMFuzzerTestOneInput((const uint8_t *)view.bytes.data, view.bytes.size);
        offcut_view_close(&view);
    }
    return 0;
}
