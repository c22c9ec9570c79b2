#include "cache/inputs/inputs.h"

void offcut_inputs_add_macro(struct offcut_inputs *inputs, const char *definition)
{
    int name_size = (int)strcspn(definition, "=");
    offcut_buf_printf(&inputs->macros, "#define %.*s %s\n", name_size, definition,
                      definition + name_size + (definition[name_size] == '='));
}

void offcut_inputs_free(struct offcut_inputs *inputs)
{
    offcut_set_free(&inputs->search_dirs);
    offcut_set_free(&inputs->system_dirs);
    offcut_set_free(&inputs->own_dirs);
    offcut_strv_free(&inputs->forced_includes);
    offcut_buf_free(&inputs->macros);
    offcut_strv_free(&inputs->named_files);
}
