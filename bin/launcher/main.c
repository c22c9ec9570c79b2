/* offcut: the compiler launcher. */
#include "commands.h"
#include "common/cli.h"
#include "show_config.h"

#include "base/file.h"
#include "base/option.h"
#include "base/secrets.h"
#include "driver/outer_cache.h"
#include "driver/shim.h"
#include "exec/protocol.h"
#include "launch/launch.h"
#include "launch/links.h"
#include "launch/report.h"
#include "launch/verify.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define TOOL "offcut"
#define DISABLE "OFFCUT_DISABLE"
#define NESTED "OFFCUT_NESTED" /* set while another launcher is in charge of the command */
#define CLEAR_LINE "\r\033[K"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, QUIET_SECONDS = 2, DEFAULT_COLUMNS = 80 };

static bool in_foreground_of_terminal(void)
{
    const char *term = getenv("TERM");
    return term && strcmp(term, "dumb") != 0 && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

struct progress {
    const struct offcut_build *build;
    bool shown;
};

static void show_progress(void *owner, uint32_t jobs_ended, uint32_t jobs_added)
{
    struct progress *progress = owner;
    const struct offcut_build *build = progress->build;
    double seconds = offcut_now() - build->started;
    if (seconds < QUIET_SECONDS || !*offcut_build_subject(build) || !in_foreground_of_terminal())
        return;
    struct winsize size = { 0 };
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
    char line[256];
    (void)snprintf(line, sizeof line, TOOL ": %u of %u jobs done, %u parts cached, %.0f s: %s", jobs_ended,
                   jobs_added, build->tally.parts_cached, seconds,
                   offcut_path_name(offcut_build_subject(build)));
    /* The cursor goes back to the left, so that what another program prints overwrites the line. */
    (void)fprintf(stderr, CLEAR_LINE "%.*s\r", columns - 1, line);
    progress->shown = true;
}

static int become(char *const argv[])
{
    execvp(argv[0], argv);
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    struct offcut_error err;
    offcut_error_set_errno(&err, argv[0], "run");
    return cli_error(TOOL, &err, status);
}

static int run_unchanged(char *const argv[])
{
    offcut_secrets_unset();
    return become(argv);
}

/* If a job failed, the code may be at fault, and then the compiler's own verdict is the answer. */
static int refuse_fallback(const struct offcut_build *build, char *const argv[])
{
    bool wrote = build->ran;
    if (!build->ran && build->reason >= OFFCUT_REASON_PART_FAILED) {
        struct offcut_strv words = { 0 };
        offcut_strv_add_argv(&words, argv);
        struct offcut_exit result;
        struct offcut_error err;
        bool ran = offcut_process_run(&(struct offcut_command){ .argv = &words }, &result, &err);
        offcut_strv_free(&words);
        if (ran && result.status != 0)
            return result.status;
        wrote = true;
    }
    if (wrote && offcut_file_is_regular(build->output))
        (void)unlink(build->output);
    (void)fprintf(stderr, TOOL ": error: OFFCUT_STRICT is set, and this compile cannot be split (%s): %s\n",
                  offcut_reason_name(build->reason), build->detail.text);
    return CLI_FAILED;
}

static int conclude(const struct offcut_build *build, char *const argv[])
{
    if (build->summary.signal) {
        (void)raise(build->summary.signal);
        return 128 + build->summary.signal;
    }
    if (build->outcome == OFFCUT_FALLBACK && build->settings->strict)
        return refuse_fallback(build, argv);
    if (build->outcome < OFFCUT_BUILT && !build->ran)
        return run_unchanged(argv);
    (void)offcut_fd_write(STDOUT_FILENO, offcut_buf_span(&build->out));
    (void)offcut_fd_write(STDERR_FILENO, offcut_buf_span(&build->log));
    return build->outcome == OFFCUT_SOURCE_ERRORS;
}

static int launch_compiler(char *const argv[])
{
    struct offcut_settings settings;
    struct offcut_error err;
    if (read_config(&settings) != CLI_OK) {
        offcut_settings_free(&settings);
        return CLI_BAD_CALL;
    }
    offcut_outer_cache_find(&settings);
    struct progress progress = { 0 };
    struct offcut_build build = { &settings, isatty(STDERR_FILENO) ? show_progress : NULL,
                                  .progress_owner = &progress };
    progress.build = &build;
    (void)signal(SIGCHLD, SIG_DFL); /* If it were ignored, children's statuses would be lost. */
    /* The compiler may meet a link, or be a wrapper that starts Offcut. That one must stand aside, unless we
     * see no device code in the command. */
    (void)setenv(NESTED, "1", 1);
    offcut_launch_run(&build, argv);
    if (build.outcome == OFFCUT_NO_DEVICE_CODE)
        (void)unsetenv(NESTED);
    if (progress.shown)
        (void)fputs(CLEAR_LINE, stderr);
    if (settings.verify && build.outcome == OFFCUT_BUILT && !build.summary.signal)
        offcut_verify(&build, argv);
    if (!offcut_report_write(&build, argv[0], &err))
        offcut_build_warn(&build, "%s", err.text);
    offcut_outer_cache_review(&build);
    print_warnings(&build.warnings);
    int status = conclude(&build, argv);
    offcut_build_close(&build);
    offcut_settings_free(&settings);
    return status;
}

static int preprocess_for_ccache(char *const argv[])
{
    int status;
    struct offcut_error err;
    return offcut_outer_cache_preprocess(argv, &status, &err) ? status : cli_error(TOOL, &err, CLI_FAILED);
}

static bool is_among(const char *value, const char *const *words)
{
    while (*words && !offcut_config_is_word(value, *words))
        words++;
    return *words;
}

/* Disabling is no setting, so that it also works while the settings are wrong. */
static int run_resolved(char *const argv[])
{
    if (getenv(NESTED))
        return run_unchanged(argv);
    const char *value = offcut_config_variable(DISABLE);
    bool disabled = value && is_among(value, OFFCUT_NAMES("on", "yes", "true", "1"));
    if (value && !disabled && !is_among(value, OFFCUT_NAMES("off", "no", "false", "0")))
        return cli_bad_call(TOOL, DISABLE " is '%s'; expected on or off (or 1 or 0)", value);
    if (offcut_outer_cache_is_preprocessing(argv))
        return preprocess_for_ccache(offcut_launch_compiler(argv));
    return disabled ? run_unchanged(argv) : launch_compiler(argv);
}

static int run_compiler(char *const argv[], bool through_link)
{
    struct offcut_arena arena;
    struct offcut_strv command = { .arena = &arena };
    struct offcut_error err;
    offcut_arena_open(&arena);
    int status = offcut_links_resolve(argv, through_link, &command, &err)
                     ? run_resolved(command.items)
                     : cli_error(TOOL, &err, err.code == OFFCUT_ETOOL ? STATUS_NOT_FOUND : CLI_FAILED);
    offcut_arena_close(&arena);
    return status;
}

/* The compiler's own @files are for it to read; only one that stands first is ours. */
static int run_expanded(int argc, char **argv)
{
    return argc > 1 && argv[1][0] != '-' ? run_compiler(argv + 1, false) : run_command(argc, argv);
}

/* The build keeps the secrets, for the launchers that it will start. */
static int run_build(int argc, char **argv)
{
    enum { RUN = 256 };
    static const struct option options[] = {
        { "run", no_argument, NULL, RUN },
        { "help", no_argument, NULL, 'h' },
        { NULL, 0, NULL, 0 },
    };
    for (int option; (option = getopt_long(argc, argv, "+:h", options, NULL)) != -1;)
        if (option != RUN)
            return option == 'h' ? cli_help(TOOL) : cli_bad_option(TOOL, option, argv);
    if (optind == argc)
        return cli_bad_call(TOOL, "--run needs a command, such as make");
    struct offcut_arena arena;
    struct offcut_error err;
    offcut_arena_open(&arena);
    bool ok = offcut_links_enter(&arena, &err);
    offcut_arena_close(&arena);
    return ok ? become(argv + optind) : cli_error(TOOL, &err, CLI_FAILED);
}

static int run_shim(char **argv)
{
    struct offcut_arena arena;
    struct offcut_buf real = { .arena = &arena };
    struct offcut_error err;
    offcut_arena_open(&arena);
    int status = offcut_shim_run(argv, &real, &err) ? CLI_OK : cli_error(TOOL, &err, CLI_FAILED);
    if (status == CLI_OK && real.size) {
        argv[0] = real.data;
        status = run_unchanged(argv);
    }
    offcut_arena_close(&arena);
    return status;
}

int main(int argc, char **argv)
{
    if (argc > 0 && offcut_shim_is(argv[0]))
        return run_shim(argv);
    /* The runner starts our own file, which has a compiler's name if the link is a hard one. */
    if (argc > 0 && offcut_links_is_compiler_name(argv[0]) &&
        (argc == 1 || strcmp(argv[1], OFFCUT_PROTOCOL_OPTION) != 0))
        return run_compiler(argv, true);
    if (argc > 1 && argv[1][0] != '-' && argv[1][0] != '@')
        return run_compiler(argv + 1, false);
    if (argc > 1 && strcmp(argv[1], "--run") == 0)
        return run_build(argc, argv);
    /* sccache, placed in front, takes us for the compiler and asks us to preprocess a C file. Once cc has
     * answered, it finds the real commands uncacheable and runs them as they are. */
    if (argc > 2 && strcmp(argv[1], "-E") == 0) {
        static char system_compiler[] = "cc";
        argv[0] = system_compiler;
        return run_unchanged(argv);
    }
    return cli_main(TOOL, argv, run_expanded);
}
