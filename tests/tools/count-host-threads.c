/* count-host-threads PLUGIN: prints how many threads the runtime's host plugin uses by default. */
#include "runtime/plugin.h"

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    const struct offcut_plugin *plugin = library ? dlsym(library, "offcut_plugin") : NULL;
    struct offcut_device_facts facts = { 0 };
    struct offcut_error err;
    return !plugin || !plugin->open(&facts, &err) || printf("%u\n", facts.threads) < 0;
}
