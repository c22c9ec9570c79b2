/* Friend injection: a class template defines a function that is declared elsewhere, so that other code can
 * tell whether the template has been instantiated. Compile-time counters and type lists are made of it. */
#ifndef OFFCUT_SPLIT_CUDA_FRIENDS_H
#define OFFCUT_SPLIT_CUDA_FRIENDS_H

#include "split/cuda/lex.h"

/* Fails with OFFCUT_EUNSUPPORTED, and names the function, if the preprocessed source does that. */
bool offcut_cuda_check_friends(struct offcut_span text, struct offcut_error *err);

#endif
