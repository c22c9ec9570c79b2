/* Which names host code can use to influence the device's compile.
 *
 * Host code does so by instantiating templates: a kernel, a device variable, or a trait that device code asks
 * too. A name has influence if a declaration of it is such a template, or mentions a name that has. So does
 * any device code of the user's, and anything that the host pass sees otherwise, for only cicc would report
 * an error in its use. Names are not looked up, so all that share a name share its influence. */
#ifndef OFFCUT_SPLIT_CUDA_INFLUENCE_H
#define OFFCUT_SPLIT_CUDA_INFLUENCE_H

#include "split/cuda/source.h"

enum offcut_cuda_name_flag {
    OFFCUT_NAME_HAS_INFLUENCE = 1 << 0,
    OFFCUT_NAME_IS_FUNCTION = 1 << 1,
    OFFCUT_NAME_IS_TYPE = 1 << 2,
    /* Of the user's declarations that cicc warns of if they are not used: */
    OFFCUT_NAME_IS_INTERNAL = 1 << 3,
    OFFCUT_NAME_HAS_UNCLEAR_USES = 1 << 4, /* a mention of the name need not be a use of each */
    OFFCUT_NAME_IS_ON_DEVICE = 1 << 5,     /* the user's device code may mean it */
    OFFCUT_NAME_IS_DECLARED = 1 << 6,
    OFFCUT_NAME_MAY_BE_SCALAR = 1 << 7, /* it is a type that need not be a class */
};

/* It lives in the source's arena. */
struct offcut_cuda_influence {
    uint8_t *names;  /* flags, by word */
    bool *entities;  /* whether each has influence */
    bool *functions; /* whether the host pass sees each as it is */
};

/* `host` is the text of the host pass. False if any code may have influence without naming anything, as
 * through an operator template for all types; and when memory runs out. */
bool offcut_cuda_influence_find(const struct offcut_cuda_source *device,
                                const struct offcut_cuda_source *host, struct offcut_cuda_influence *out);

#endif
