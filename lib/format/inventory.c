#include "format/inventory.h"

#include <stdlib.h>

bool offcut_omission_was_read(const struct offcut_omission *omission)
{
    return omission->reason == OFFCUT_OMITTED_NO_WRAPPER || omission->reason == OFFCUT_OMITTED_JOINED;
}

void offcut_inventory_free(struct offcut_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++)
        free(inventory->containers[i].entries);
    free(inventory->containers);
    free(inventory->omissions);
    free(inventory->kernels);
    offcut_set_free(&inventory->strings);
    *inventory = (struct offcut_inventory){ 0 };
}
