/* The plugin for CUDA and for HIP, whose module interfaces differ only in their names. gpu.c has what they
 * share; cuda.c or hip.c has the rest. Functions return 0 or the vendor's code. A device address is a 64-bit
 * integer to CUDA and a pointer to HIP, which are passed alike. */
#ifndef OFFCUT_RUNTIME_PLUGINS_GPU_H
#define OFFCUT_RUNTIME_PLUGINS_GPU_H

#include "runtime/plugin.h"

struct offcut_gpu {
    char architecture[256]; /* as an image's find() takes it */
    int (*load)(void **module, const void *image);
    int (*find)(void **function, void *module, const char *name);
    int (*function_attribute)(int *value, int attribute, void *function);
    int (*allocate)(void **memory, size_t size);
    int (*release)(void *memory);
    int (*pointer_attribute)(void *value, int attribute, void *memory);
    int (*upload)(void *to, const void *from, size_t size, void *stream);
    int (*download)(void *to, void *from, size_t size, void *stream);
    int (*launch)(void *function, unsigned groups_x, unsigned groups_y, unsigned groups_z, unsigned size_x,
                  unsigned size_y, unsigned size_z, unsigned shared_bytes, void *stream,
                  const void **parameters, void **extra);
    int (*create_stream)(void **stream, unsigned flags);
    int (*synchronize)(void *stream);
    int (*exchange_capture_mode)(int *mode);
};

/* Fills *gpu for device 0. */
bool offcut_gpu_open(struct offcut_gpu *gpu, struct offcut_error *err);
/* Makes that device current in this thread, and puts back what the program had there. */
int offcut_gpu_enter(void);
void offcut_gpu_leave(void);
const char *offcut_gpu_error_name(int code);

/* True if `code` is 0; else says that `action` failed. */
bool offcut_gpu_check(int code, const char *action, struct offcut_error *err);

#endif
