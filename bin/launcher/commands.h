/* The launcher's own options: --summary, --stats, --doctor and the like. */
#ifndef OFFCUT_BIN_COMMANDS_H
#define OFFCUT_BIN_COMMANDS_H

int run_command(int argc, char **argv);

#endif
