/* The launcher's own options: --stats, --clear, --doctor, --show-config and --serve-part. */
#ifndef OFFCUT_BIN_COMMANDS_H
#define OFFCUT_BIN_COMMANDS_H

int run_command(int argc, char **argv);

#endif
