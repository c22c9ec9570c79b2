/* The drivers' plans, clang's and nvcc's, from their text to what they mean. Nothing is run. */
#include "driver/clang/plan/recipe.h"
#include "driver/nvcc/recipe.h"

#include "fuzz.h"

static void read_clang(struct offcut_arena *arena, struct offcut_span text)
{
    struct offcut_plan plan;
    struct offcut_recipe recipe = { 0 };
    struct offcut_error err;
    enum offcut_reason reason = OFFCUT_REASON_NONE;
    if (offcut_plan_parse(arena, text, &plan, &err)) {
        (void)offcut_plan_clang_release(&plan);
        for (size_t i = 0; i < plan.count; i++)
            FUZZ_CHECK(plan.jobs[i].count > 0 && offcut_option_output(&plan.jobs[i]) < plan.jobs[i].count);
        bool understood = offcut_recipe_read(&plan, &recipe, &reason, &err);
        FUZZ_CHECK(understood || offcut_reason_name(reason));
        for (size_t i = 0; understood && i < recipe.unit_count; i++)
            FUZZ_CHECK(recipe.units[i].output && recipe.units[i].device_count > 0);
    }
}

static void read_nvcc(struct offcut_arena *arena, struct offcut_span text)
{
    struct offcut_nvcc_plan plan;
    struct offcut_nvcc_recipes recipes = { 0 };
    struct offcut_error err;
    enum offcut_reason reason = OFFCUT_REASON_NONE;
    (void)offcut_nvcc_plan_compiles(text);
    if (offcut_nvcc_plan_parse(arena, text, &(struct offcut_strv){ 0 }, &plan, &err)) {
        bool understood = offcut_nvcc_recipes_read(&plan, "/tmp/", &recipes, &reason, &err);
        FUZZ_CHECK(understood || offcut_reason_name(reason));
        for (size_t i = 0; understood && i < recipes.count; i++)
            FUZZ_CHECK(recipes.items[i].source && recipes.items[i].cicc_count > 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct offcut_arena arena;
    offcut_arena_open(&arena);
    read_clang(&arena, (struct offcut_span){ (const char *)data, size });
    read_nvcc(&arena, (struct offcut_span){ (const char *)data, size });
    offcut_arena_close(&arena);
    return 0;
}
