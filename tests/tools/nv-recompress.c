/* nv-recompress MODE lz4|zstd IN OUT: runs offcut_nvfatbin_recompress() on a file. */
#include "base/file.h"
#include "format/nvidia/fatbin.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 5) {
        (void)fputs("usage: nv-recompress MODE lz4|zstd IN OUT\n", stderr);
        return 2;
    }
    enum offcut_nvcodec codec = strcmp(argv[2], "lz4") == 0 ? OFFCUT_NVCODEC_LZ4 : OFFCUT_NVCODEC_ZSTD;
    struct offcut_compression how;
    struct offcut_buf in = { 0 }, out = { 0 };
    struct offcut_error err;
    bool ok = offcut_compression_parse(argv[1], &how, &err) && offcut_file_read(argv[3], &in, &err) &&
              offcut_nvfatbin_recompress(offcut_buf_span(&in), how, codec, &out, &err) &&
              offcut_file_write(argv[4], offcut_buf_span(&out), &err);
    if (!ok)
        (void)fprintf(stderr, "%s\n", err.text);
    offcut_buf_free(&in);
    offcut_buf_free(&out);
    return !ok;
}
