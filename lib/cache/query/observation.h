/* Turns the system calls of one run of a query into facts. The first call that facts cannot account for is
 * refused, as is each later one that writes or starts something. So a run that is of no use has no effect
 * either, and can be made again unobserved. */
#ifndef OFFCUT_CACHE_QUERY_OBSERVATION_H
#define OFFCUT_CACHE_QUERY_OBSERVATION_H

#include "base/observer.h"
#include "cache/query/facts.h"

struct offcut_observation {
    /* Set by the caller, with the rest zero. For the first three, see query.h. */
    const struct offcut_strv *argv;
    const char *scratch;
    bool only_loads;
    struct offcut_facts facts;
    struct offcut_set temporaries; /* the paths that it used in the scratch folder, in the facts' arena */

    bool refused;
};

/* For offcut_observer.allows. */
bool offcut_observation_allows(void *observation, const struct offcut_system_call *call);

#endif
