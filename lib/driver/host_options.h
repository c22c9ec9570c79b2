/* What is known about the options of a host compile, in GCC's spelling and that of clang's driver and front
 * end. A compile that has any other option takes the slow way. */
#ifndef OFFCUT_DRIVER_HOST_OPTIONS_H
#define OFFCUT_DRIVER_HOST_OPTIONS_H

#include "base/strv.h"

enum offcut_host_trait {
    /* The compiler reads only the files that are included or named, writes only the object, and names nothing
     * after it. */
    OFFCUT_HOST_SELF_CONTAINED = 1,
    /* That, and clang gives the same object if its back end starts from the front end's bitcode. */
    OFFCUT_HOST_SEPARABLE,
};

/* The first option that is not known to have the trait; NULL if there is none. */
const char *offcut_host_option_without(const struct offcut_strv *words, enum offcut_host_trait trait);

#endif
