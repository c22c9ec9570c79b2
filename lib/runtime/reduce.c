#include "runtime/reduce.h"

#include "runtime/memory/extents.h"

#include <string.h>

bool offcut_reduction_valid(const struct offcut_rt_arg *arg)
{
    bool wide = arg->size == 4 || arg->size == 8, narrow = arg->size == 1 || arg->size == 2;
    bool integer = arg->type == OFFCUT_RT_SIGNED || arg->type == OFFCUT_RT_UNSIGNED;
    return offcut_is_reduction(arg) && arg->data &&
           ((integer && (wide || narrow)) || (arg->type == OFFCUT_RT_FLOAT && wide));
}

union offcut_scalar offcut_reduction_start(const struct offcut_rt_arg *arg)
{
    union offcut_scalar start = { .i64 = 0 };
    if (arg->kind != OFFCUT_RT_SUM)
        memcpy(&start, arg->data, arg->size);
    else if (arg->type == OFFCUT_RT_FLOAT && arg->size == 4)
        start.f32 = -0.0F; /* Adding +0 would lose the sign of a zero. */
    else if (arg->type == OFFCUT_RT_FLOAT)
        start.f64 = -0.0;
    return start;
}

/* Sums are made in SUM_TYPE, which for integers is unsigned, and so wraps. A NaN gives way: a loop that
 * compares keeps it in every part, and one that calls fmin() or fmax() does not. */
#define DEFINE_FOLD(name, TYPE, SUM_TYPE)                                                        \
    static void name(unsigned kind, void *variable, const char *at, size_t count, size_t stride) \
    {                                                                                            \
        TYPE total, part;                                                                        \
        memcpy(&total, variable, sizeof total);                                                  \
        for (; count--; at += stride) {                                                          \
            memcpy(&part, at, sizeof part);                                                      \
            if (kind == OFFCUT_RT_SUM)                                                           \
                total = (TYPE)((SUM_TYPE)total + (SUM_TYPE)part);                                \
            else if (total != total || (kind == OFFCUT_RT_MIN ? part < total : part > total))    \
                total = part;                                                                    \
        }                                                                                        \
        memcpy(variable, &total, sizeof total);                                                  \
    }

/* NOLINTBEGIN(misc-redundant-expression) */
DEFINE_FOLD(fold_i8, int8_t, uint8_t)
DEFINE_FOLD(fold_i16, int16_t, uint16_t)
DEFINE_FOLD(fold_i32, int32_t, uint32_t)
DEFINE_FOLD(fold_i64, int64_t, uint64_t)
DEFINE_FOLD(fold_u8, uint8_t, uint8_t)
DEFINE_FOLD(fold_u16, uint16_t, uint16_t)
DEFINE_FOLD(fold_u32, uint32_t, uint32_t)
DEFINE_FOLD(fold_u64, uint64_t, uint64_t)
DEFINE_FOLD(fold_f32, float, float)
DEFINE_FOLD(fold_f64, double, double)
/* NOLINTEND(misc-redundant-expression) */

void offcut_reduction_finish(const struct offcut_rt_arg *arg, const void *partials, unsigned long count,
                             unsigned long stride)
{
    static void (*const folds[][4])(unsigned, void *, const char *, size_t, size_t) = {
        [OFFCUT_RT_SIGNED] = { fold_i8, fold_i16, fold_i32, fold_i64 },
        [OFFCUT_RT_UNSIGNED] = { fold_u8, fold_u16, fold_u32, fold_u64 },
        [OFFCUT_RT_FLOAT] = { NULL, NULL, fold_f32, fold_f64 },
    };
    folds[arg->type][__builtin_ctzl(arg->size)](arg->kind, offcut_address((uintptr_t)arg->data), partials,
                                                count, stride);
}
