/* A toolchain is some 200 MB, which SHA-256 takes a second to read and XXH3 a twentieth of that. We run these
 * files anyway, so a sum that only accidents cannot fool is enough. Sums are cached by the file's stamp. */
#include "cache/inputs/identity.h"

#include "base/file.h"
#include "base/process.h"
#include "cache/inputs/script.h"
#include "cache/inputs/version_check.h"
#include "cache/query/query.h"

#include <sys/auxv.h>

#define SELF "/proc/self/exe"

enum { SUM_SIZE = 16 };

static bool add_file(struct offcut_store *store, const char *path, struct offcut_hash *identity,
                     struct offcut_error *err)
{
    struct stat info;
    uint64_t now = offcut_stamp_clock();
    if (stat(path, &info) != 0)
        return offcut_fail_errno(err, path, "open");
    struct offcut_stamp stamp = offcut_stamp_of(&info);
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "file sum 1");
    offcut_hash_text(&hash, "path", path);
    offcut_hash_field(&hash, "stamp", (struct offcut_span){ (const char *)&stamp, sizeof stamp });
    struct offcut_digest key = offcut_hash_end(&hash);

    struct offcut_buf sum = { 0 };
    struct offcut_view view = { 0 };
    bool ok = true;
    if (!offcut_store_get(store, &key, &sum) && (ok = offcut_view_open(path, &view, err))) {
        unsigned char bytes[SUM_SIZE];
        offcut_checksum_128(view.bytes, bytes);
        offcut_buf_add(&sum, bytes, sizeof bytes);
        if ((ok = offcut_buf_ok(&sum, err)) && !offcut_stamp_since(&stamp, now))
            offcut_store_put(store, &key, offcut_buf_span(&sum));
    }
    offcut_hash_field(identity, "file", offcut_buf_span(&sum));
    offcut_view_close(&view);
    offcut_buf_free(&sum);
    return ok;
}

/* Only the dynamic loader heeds LD_TRACE_LOADED_OBJECTS; any other program would really run. */
static bool is_dynamically_linked(const char *path)
{
    struct offcut_view view;
    struct offcut_error ignored;
    bool found = offcut_view_open(path, &view, &ignored) && offcut_program_loader(view.bytes).size;
    offcut_view_close(&view);
    return found;
}

static bool run(void *err, const struct offcut_command *command, struct offcut_exit *out)
{
    return offcut_process_run(command, out, err);
}

/* Lines read "\tlibz.so.1 => /lib/libz.so.1 (0x7f...)", or "\t/path (0x7f...)" for a preloaded library. */
static bool list_libraries(struct offcut_store *store, const char *program,
                           const struct offcut_strv *settings, struct offcut_strv *out,
                           struct offcut_error *err)
{
    struct offcut_strv argv = { .arena = out->arena }, env = argv;
    struct offcut_buf listing = { .arena = out->arena }, log = listing;
    offcut_strv_add(&argv, program);
    offcut_strv_add(&env, "TMPDIR"); /* It may name a scratch folder, which is another each time. */
    if (settings)
        offcut_strv_extend(&env, settings);
    offcut_strv_add(&env, "LD_TRACE_LOADED_OBJECTS=1");
    argv.failed |= env.failed;
    struct offcut_command command = { .argv = &argv, .env = &env, .out = &listing, .log = &log };
    struct offcut_exit result;
    struct offcut_query query = { store, out->arena, .only_loads = true, .run = run, .owner = err };
    bool ok =
        offcut_query_ask(&query, &command, &result) && offcut_buf_ok(&listing, err) &&
        (result.status == 0 || offcut_fail(err, OFFCUT_ETOOL, "%s: cannot list its libraries", program));
    for (struct offcut_span rest = offcut_buf_span(&listing), line; ok && offcut_span_line(&rest, &line);) {
        const char *arrow = offcut_span_find(line, " => "), *address = memrchr(line.data, '(', line.size);
        const char *begin = arrow ? arrow + strlen(" => ") : line.data + 1;
        if (!address || address <= begin || (!arrow && !memchr(line.data, '/', line.size)))
            continue;
        offcut_strv_add_span(out, offcut_span_between(begin, address - 1));
    }
    return ok && offcut_strv_ok(out, err);
}

/* A program that has passed is remembered by its identity. */
static bool check_once(struct offcut_store *store, const struct offcut_digest *identity,
                       const struct offcut_strv *files, const struct offcut_strv *env,
                       struct offcut_error *err)
{
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "known tool 1");
    offcut_hash_digest(&hash, "program", identity);
    struct offcut_digest key = offcut_hash_end(&hash);
    struct offcut_buf entry = { 0 };
    bool known = offcut_store_get(store, &key, &entry);
    offcut_buf_free(&entry);
    if (!known && (known = offcut_version_check(files, env, err)))
        offcut_store_put(store, &key, offcut_span_of("known"));
    return known;
}

/* `files` are the scripts, the program and its libraries, and `loaded` those without the scripts. The stamps
 * of all of them key the result, so that a warm command reads one entry. */
static bool sum_files(struct offcut_store *store, const struct offcut_strv *files,
                      const struct offcut_strv *loaded, const struct offcut_strv *env,
                      struct offcut_digest *out, struct offcut_error *err)
{
    struct offcut_hash hash;
    uint64_t now = offcut_stamp_clock();
    bool settled = true;
    offcut_hash_begin(&hash, "program by stamps 1");
    for (size_t i = 0; i < files->count; i++) {
        struct offcut_stamp stamp = offcut_stamp_at(files->items[i]);
        offcut_hash_field(&hash, files->items[i], (struct offcut_span){ (const char *)&stamp, sizeof stamp });
        settled &= stamp.inode && !offcut_stamp_since(&stamp, now);
    }
    struct offcut_digest key = offcut_hash_end(&hash);
    struct offcut_buf entry = { .arena = files->arena };
    if (offcut_store_get(store, &key, &entry) && entry.size == sizeof *out) {
        memcpy(out, entry.data, sizeof *out);
        return true;
    }
    offcut_hash_begin(&hash, "program 1");
    for (size_t i = 0; i < files->count; i++)
        if (!add_file(store, files->items[i], &hash, err))
            return false;
    *out = offcut_hash_end(&hash);
    if (!check_once(store, out, loaded, env, err))
        return false;
    if (settled)
        offcut_store_put(store, &key, (struct offcut_span){ (const char *)out, sizeof *out });
    return true;
}

static bool examine(struct offcut_store *store, struct offcut_files *pins, const char *program,
                    const struct offcut_strv *env, struct offcut_digest *out, struct offcut_error *err)
{
    struct offcut_strv chain = { .arena = pins->arena }, loaded = chain;
    if (!offcut_script_follow(program, &chain, err))
        return false;
    const char *real = chain.items[chain.count - 1];
    offcut_strv_add(&loaded, real);
    if (!offcut_strv_ok(&loaded, err) ||
        (is_dynamically_linked(real) && !list_libraries(store, real, env, &loaded, err)))
        return false;
    offcut_strv_add_argv(&chain, loaded.items + 1);
    for (size_t i = 0; i < chain.count; i++)
        offcut_files_pin(pins, chain.items[i]);
    return offcut_strv_ok(&chain, err) && sum_files(store, &chain, &loaded, env, out, err);
}

/* Where the dynamic loader was run as the program, the second file is ours. */
static bool examine_self(struct offcut_store *store, struct offcut_digest *out, struct offcut_error *err)
{
    struct offcut_hash identity;
    const char *started = (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    offcut_hash_begin(&identity, "offcut " OFFCUT_VERSION);
    bool ok = add_file(store, SELF, &identity, err) &&
              (getauxval(AT_BASE) || !started || add_file(store, started, &identity, err));
    *out = offcut_hash_end(&identity);
    return ok;
}

void offcut_identities_open(struct offcut_identities *self, struct offcut_store *store,
                            struct offcut_files *pins)
{
    *self = (struct offcut_identities){ store, pins, PTHREAD_MUTEX_INITIALIZER,
                                        .programs.list.arena = pins->arena, .digests.arena = pins->arena };
}

/* With the lock. NULL if the program has none yet. */
static char *digest_of(const struct offcut_identities *self, const char *program)
{
    size_t index = offcut_map_get(&self->programs.index, offcut_span_of(program));
    return index < self->digests.size / sizeof(struct offcut_digest)
               ? self->digests.data + index * sizeof(struct offcut_digest)
               : NULL;
}

static void remember(struct offcut_identities *self, const char *program,
                     const struct offcut_digest *identity)
{
    if (digest_of(self, program))
        memcpy(digest_of(self, program), identity, sizeof *identity);
    else if (offcut_set_add(&self->programs, offcut_span_of(program)))
        offcut_buf_add(&self->digests, identity, sizeof *identity);
}

void offcut_identity_set(struct offcut_identities *self, const char *program,
                         const struct offcut_digest *identity)
{
    pthread_mutex_lock(&self->lock);
    remember(self, program, identity);
    pthread_mutex_unlock(&self->lock);
}

bool offcut_identity_of(struct offcut_identities *self, const char *program, const struct offcut_strv *env,
                        struct offcut_digest *out, struct offcut_error *err)
{
    pthread_mutex_lock(&self->lock);
    const char *known = digest_of(self, program);
    bool ok = true;
    if (known)
        memcpy(out, known, sizeof *out);
    else if ((ok = strcmp(program, SELF) == 0 ? examine_self(self->store, out, err)
                                              : examine(self->store, self->pins, program, env, out, err)))
        remember(self, program, out);
    pthread_mutex_unlock(&self->lock);
    return ok;
}

bool offcut_identity_of_self(struct offcut_identities *self, struct offcut_digest *out,
                             struct offcut_error *err)
{
    return offcut_identity_of(self, SELF, NULL, out, err);
}
