/* x86-64 has two sets of flags and trap masks, and <fenv.h> uses those of the x87 unit for some calls. Floats
 * and doubles use MXCSR, whose bits for the flags have the values of FE_*. */
#include "runtime/status.h"

#include <errno.h>

bool offcut_status_traps(void)
{
#if defined(__x86_64__)
    enum { ALL_MASKED = 0x3f << 7 };
    if ((__builtin_ia32_stmxcsr() & ALL_MASKED) != ALL_MASKED)
        return true;
#endif
    return fegetexcept() > 0;
}

void offcut_status_hold(struct offcut_held_status *held)
{
    held->error = errno;
    (void)feholdexcept(&held->environment);
}

void offcut_status_release(const struct offcut_held_status *held, struct offcut_status added)
{
    (void)fesetenv(&held->environment);
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | (unsigned)added.exceptions);
#else
    (void)feraiseexcept(added.exceptions);
#endif
    errno = added.error ? added.error : held->error;
}

void offcut_status_clear(void)
{
    errno = 0;
    if (fetestexcept(FE_ALL_EXCEPT))
        (void)feclearexcept(FE_ALL_EXCEPT);
}

struct offcut_status offcut_status_read(void)
{
    return (struct offcut_status){ errno, fetestexcept(FE_ALL_EXCEPT) };
}
