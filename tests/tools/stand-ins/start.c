/* Runs the script PROGRAM.bash. The launcher caches only for a program that holds the version it prints. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("stand-in 1.0") < 0;
    char script[4096] = "", **words = calloc((size_t)argc + 2, sizeof *words);
    ssize_t size = readlink("/proc/self/exe", script, sizeof script - sizeof ".bash");
    if (words && size > 0) {
        memcpy(script + size, ".bash", sizeof ".bash");
        words[0] = argv[0];
        words[1] = script;
        memcpy(words + 2, argv + 1, (size_t)(argc - 1) * sizeof *words);
        execv("/bin/bash", words);
    }
    perror(argv[0]);
    free(words);
    return 127;
}
