#include "cache/inputs/inputs.h"

#include "base/file.h"

void offcut_inputs_add_macro(struct offcut_inputs *inputs, const char *definition)
{
    int name_size = (int)strcspn(definition, "=");
    offcut_buf_printf(&inputs->macros, "#define %.*s %s\n", name_size, definition,
                      definition + name_size + (definition[name_size] == '='));
}

struct offcut_inputs offcut_inputs_in(struct offcut_arena *arena)
{
    return (struct offcut_inputs){ .search_dirs.list.arena = arena,
                                   .system_dirs.list.arena = arena,
                                   .own_dirs.list.arena = arena,
                                   .forced_includes.arena = arena,
                                   .macros.arena = arena,
                                   .named_files.arena = arena };
}

bool offcut_inputs_is_system(const struct offcut_inputs *inputs, const char *path)
{
    const struct offcut_strv *dirs = &inputs->system_dirs.list;
    for (size_t i = 0; i < dirs->count; i++)
        if (*dirs->items[i] ? offcut_starts(path, dirs->items[i]) : *path != '/')
            return true;
    return false;
}

const char *offcut_named_file(const char *argument)
{
    for (const char *name = argument;; name++) {
        name += *name == '@'; /* LLVM reads such a file of options wherever it gets one. */
        if (*name != '-' && offcut_file_is_regular(name))
            return name;
        if (!(name = strchr(name, '=')))
            return NULL;
    }
}
