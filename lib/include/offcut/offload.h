/* Marks C functions for offcut-extract, and keeps data on a device between their loops. See
 * offload-runtime.md in the manual.
 *
 * The marks expand to nothing for a compiler, so a marked file builds as it is. The functions are in
 * liboffcut-rt. With OFFCUT_NO_RUNTIME defined they do nothing, and the program needs no library. */
#ifndef OFFCUT_OFFLOAD_H
#define OFFCUT_OFFLOAD_H

#include <stddef.h>

/* Each goes in front of a function's definition.
 *   OFFCUT_OFFLOAD                     its loops may run on any target of the build
 *   OFFCUT_OFFLOAD_TO("opencl, hip")   only on those named, and on the host
 *   OFFCUT_REORDER                     beside either: floating-point reductions may be done in any order
 *   OFFCUT_INEXACT                     likewise: a device may flush subnormals, or divide inexactly
 *   OFFCUT_IGNORE_MATH_ERRORS          likewise: its loops need not set errno or floating-point exception
 * flags, which no device can */
#ifdef OFFCUT_EXTRACTING
#define OFFCUT_OFFLOAD __attribute__((annotate("offcut.offload")))
#define OFFCUT_OFFLOAD_TO(targets) __attribute__((annotate("offcut.offload:" targets)))
#define OFFCUT_REORDER __attribute__((annotate("offcut.reorder")))
#define OFFCUT_INEXACT __attribute__((annotate("offcut.inexact")))
#define OFFCUT_IGNORE_MATH_ERRORS __attribute__((annotate("offcut.ignore_math_errors")))
#else
#define OFFCUT_OFFLOAD
#define OFFCUT_OFFLOAD_TO(targets)
#define OFFCUT_REORDER
#define OFFCUT_INEXACT
#define OFFCUT_IGNORE_MATH_ERRORS
#endif

#define OFFCUT_READ 1u
#define OFFCUT_WRITE 2u

#ifdef __cplusplus
extern "C" {
#endif

/* Those that return int give 0, or a value of <errno.h>. All may be called from any thread. */

/* Lets these bytes stay on a device between loops. From now on, code outside the marked functions must call
 * offcut_acquire() before it uses them. EINVAL: null or empty. EEXIST: overlaps a registered buffer. ENOMEM.
 */
int offcut_register(const void *data, size_t size);

/* Makes the registered buffer that holds this address current on the host, until the next marked function
 * uses it. `access` is OFFCUT_READ, or has OFFCUT_WRITE to discard the devices' copies. ENOENT, EINVAL. */
int offcut_acquire(const void *address, unsigned access);

/* Acquires the buffer that holds this address, and forgets it. Call it before the memory is freed. ENOENT. */
int offcut_unregister(const void *address);

/* Where this thread's latest scheduled loop ran: "serial", "host" (threads), "opencl", "cuda" or "hip". */
const char *offcut_last_device(void);

/* The latest device failure or wrong setting in the process, or NULL. The text is this thread's, until its
 * next call. The loops have run all the same. */
const char *offcut_last_error(void);

#ifdef OFFCUT_NO_RUNTIME
#if defined(__cplusplus) || (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 199901L)
#define OFFCUT_STAND_IN static inline
#elif defined(__GNUC__)
#define OFFCUT_STAND_IN static __inline__
#else
#define OFFCUT_STAND_IN static
#endif
OFFCUT_STAND_IN int offcut_without_runtime(const void *address, size_t number)
{
    (void)address;
    (void)number;
    return 0;
}
OFFCUT_STAND_IN const char *offcut_text_without_runtime(const char *text)
{
    return text;
}
#define offcut_register(data, size) offcut_without_runtime(data, size)
#define offcut_acquire(address, access) offcut_without_runtime(address, access)
#define offcut_unregister(address) offcut_without_runtime(address, 0)
#define offcut_last_device() offcut_text_without_runtime("serial")
#define offcut_last_error() offcut_text_without_runtime(NULL)
#endif

#ifdef __cplusplus
}
#endif

#endif
