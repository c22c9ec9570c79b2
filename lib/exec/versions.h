/* The results of an action that discovers its inputs. One command has a result for each state of its headers
 * that was built, here or on a machine that shares the cache. */
#ifndef OFFCUT_EXEC_VERSIONS_H
#define OFFCUT_EXEC_VERSIONS_H

#include "exec/action.h"

/* Makes the action a hit, or tells the build why it is none. Waits for the shared cache, and may run the
 * preprocessor. */
void offcut_versions_look_up(struct offcut_action *action);
/* Runs the preprocessor. False if __DATE__ and __TIME__ are known not to reach the code. */
bool offcut_versions_use_clock(struct offcut_action *action);
/* `outputs` are as in outputs.h. */
void offcut_versions_store(struct offcut_action *action, struct offcut_span outputs);

#endif
