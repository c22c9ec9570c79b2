/* Decides, for given arguments, whether a nest's iterations are independent. The runtime asks before each
 * launch; offcut-extract asks with sample arguments, to learn whether the answer can ever be yes. */
#ifndef OFFCUT_RUNTIME_PROOF_H
#define OFFCUT_RUNTIME_PROOF_H

#include <offcut/guard.h>

enum offcut_proof_verdict {
    OFFCUT_PROVEN,
    OFFCUT_PROOF_EMPTY,      /* a dimension has no iterations */
    OFFCUT_PROOF_WRAPS,      /* a limit is passed, or a bound or subscript cannot be computed */
    OFFCUT_PROOF_DEPENDENCE, /* two iterations may reach one byte, and one of them writes it */
    OFFCUT_PROOF_NO_MEMORY,
};

struct offcut_proof {
    long counts[3];        /* of the dimensions */
    long fewest;           /* the least, over all loops, of the most iterations that the loop has */
    unsigned write, other; /* the accesses of a dependence */
    int limit;             /* the limit that is passed, or -1 */
};

/* `data` is read for integer values only. If proven, and `ranges` is not NULL, it gets one for each access.
 */
enum offcut_proof_verdict offcut_prove(const struct offcut_guard *guard, unsigned dimensions,
                                       const void *const *data, struct offcut_proof *out,
                                       struct offcut_rt_range *ranges);

#endif
