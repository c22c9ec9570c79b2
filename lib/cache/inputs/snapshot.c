/* Which files a front end reads is known only afterwards, so they are foreseen: from the source on, every
 * header name in every branch is followed, and so is whatever looks like a header's name in a macro. That
 * misses only a name that macros put together. Its folder can often vouch for such a file. If not, the result
 * is not stored, and the path is remembered in the cache for later commands. */
#include "cache/inputs/snapshot.h"

#include "base/file.h"
#include "cache/inputs/header_search.h"
#include "cache/record.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_REMEMBERED_BYTES = 1 << 18, MOST_GUESSES = 2048, LONGEST_GUESS = 256 };

struct offcut_path_state {
    enum offcut_path_kind kind;
    struct offcut_stamp stamp, link; /* the second is zero unless the path is a symbolic link */
};

static struct offcut_path_state look_at(const char *path)
{
    struct offcut_path_state state = { OFFCUT_PATH_ABSENT, { 0 }, { 0 } };
    struct stat info;
    if (lstat(path, &info) != 0)
        return state;
    if (S_ISLNK(info.st_mode))
        state.link = offcut_stamp_of(&info);
    state.kind = offcut_path_look(path, &state.stamp);
    return state;
}

/* "file/" names nothing. */
static enum offcut_path_kind kind_as_spelt(const char *path, enum offcut_path_kind kind)
{
    return kind == OFFCUT_PATH_FILE && !*offcut_path_name(path) ? OFFCUT_PATH_ABSENT : kind;
}

/* With the lock. The first look stands. */
static struct offcut_path_state note_name(struct offcut_snapshot *self, const char *name)
{
    uint32_t index = offcut_map_get(&self->paths.index, offcut_span_of(name));
    if (index != OFFCUT_NONE)
        return self->states[index];
    size_t count = self->paths.list.count;
    struct offcut_path_state now = look_at(name);
    struct offcut_path_state *states =
        offcut_grow_in(self->files->arena, self->states, &self->capacity, count + 1, sizeof *states);
    if (states)
        self->states = states;
    if (states && offcut_set_add(&self->paths, offcut_span_of(name)))
        states[count] = now;
    return now;
}

static struct offcut_path_state note(struct offcut_snapshot *self, const char *path, struct offcut_buf *name)
{
    return note_name(self, offcut_real_name(&self->names, path, name));
}

/* GCC goes on with a system header's real path, so the way to that is noted too. */
static void note_passed(void *owner, const char *name)
{
    char *real = note_name(owner, name).link.inode ? realpath(name, NULL) : NULL;
    struct offcut_buf ignored = { 0 };
    if (real)
        (void)note(owner, real, &ignored);
    offcut_buf_free(&ignored);
    free(real);
}

void offcut_snapshot_open(struct offcut_snapshot *self, struct offcut_files *files,
                          struct offcut_store *store)
{
    const struct offcut_set empty = { .list.arena = files->arena };
    *self = (struct offcut_snapshot){ files,
                                      store,
                                      PTHREAD_MUTEX_INITIALIZER,
                                      offcut_real_names_in(files->arena, note_passed, self),
                                      .paths = empty,
                                      .taken = empty };
}

struct forecast {
    struct offcut_snapshot *snapshot;
    struct offcut_header_search search;
    struct offcut_set found, guesses, aliases, macros; /* see scan.h; the last has the aliases' names */
    struct offcut_buf name;
    size_t scanned, guessed_names, guessed_dirs, rescanned, known_wrappers;
    bool follows;
};

static bool visit(void *owner, const char *path)
{
    struct forecast *self = owner;
    struct offcut_path_state state = note(self->snapshot, path, &self->name);
    enum offcut_path_kind kind = kind_as_spelt(path, state.kind);
    if (kind != OFFCUT_PATH_FILE || !self->follows)
        return kind != OFFCUT_PATH_ABSENT;
    offcut_set_add(&self->found, offcut_buf_span(&self->name));
    char *real = state.link.inode ? realpath(path, NULL) : NULL;
    if (real && note(self->snapshot, real, &self->name).kind == OFFCUT_PATH_FILE)
        offcut_set_add(&self->found, offcut_buf_span(&self->name));
    free(real);
    return true;
}

static void take_guesses(struct forecast *self, const struct offcut_scan *scan)
{
    offcut_set_extend(&self->guesses, &scan->guesses);
    offcut_set_extend(&self->aliases, &scan->aliases);
    for (size_t i = 0; i < scan->aliases.count; i++)
        offcut_set_add(&self->macros,
                       (struct offcut_span){ scan->aliases.items[i], strcspn(scan->aliases.items[i], "=") });
}

static void scan_new_files(struct forecast *self)
{
    while (self->scanned < self->found.list.count) {
        const char *path = self->found.list.items[self->scanned++];
        const struct offcut_scan *scan = offcut_files_scan(self->snapshot->files, path);
        if (scan) {
            offcut_header_search_take_scan(&self->search, path, scan);
            take_guesses(self, scan);
        }
    }
}

/* Adds the guess with each value in place of its first folder that is a macro, as Thrust's names need. */
static void expand_guess(struct forecast *self, const char *guess)
{
    struct offcut_buf text = { .arena = self->name.arena };
    const char *at = guess, *slash;
    while ((slash = strchr(at, '/')) && !offcut_set_has(&self->macros, offcut_span_between(at, slash)))
        at = slash + 1;
    for (size_t i = 0; slash && i < self->aliases.list.count && self->guesses.list.count < MOST_GUESSES;
         i++) {
        const char *alias = self->aliases.list.items[i];
        size_t size = (size_t)(slash - at);
        if (strncmp(alias, at, size) != 0 || alias[size] != '=')
            continue;
        offcut_buf_resize(&text, 0);
        offcut_buf_printf(&text, "%.*s%s%s", (int)(at - guess), guess, alias + size + 1, slash);
        if (text.size < LONGEST_GUESS)
            offcut_set_add(&self->guesses, offcut_buf_span(&text));
    }
}

static void try_new_guesses(struct forecast *self)
{
    size_t dirs = self->search.computed_dirs.list.count;
    for (size_t i = 0; dirs && i < self->guesses.list.count; i++)
        expand_guess(self, self->guesses.list.items[i]);
    if (dirs > self->guessed_dirs)
        self->guessed_names = 0;
    self->guessed_dirs = dirs;
    while (dirs && self->guessed_names < self->guesses.list.count)
        offcut_header_search_take_computed(&self->search, self->guesses.list.items[self->guessed_names++]);
}

static void scan_for_wrappers(struct forecast *self)
{
    const struct offcut_strv *wrappers = &self->search.wrappers.list;
    if (wrappers->count > self->known_wrappers) {
        self->rescanned = 0;
        self->known_wrappers = wrappers->count;
        offcut_header_search_take_command(&self->search);
    }
    while (wrappers->count && self->rescanned < self->found.list.count) {
        const char *path = self->found.list.items[self->rescanned++];
        const struct offcut_scan *scan = offcut_files_scan(self->snapshot->files, path);
        struct offcut_buf text = { 0 };
        struct offcut_error ignored;
        if (scan && offcut_scan_may_use(scan, wrappers) && offcut_file_read(path, &text, &ignored))
            offcut_header_search_take_text(&self->search, path, offcut_buf_span(&text));
        offcut_buf_free(&text);
    }
}

static void foresee(struct offcut_snapshot *snapshot, const struct offcut_inputs *inputs, const char *source)
{
    struct offcut_arena *arena = snapshot->files->arena;
    const struct offcut_set empty = { .list.arena = arena };
    struct forecast self = { snapshot,
                             offcut_header_search_in(arena, inputs, visit, &self),
                             empty,
                             empty,
                             empty,
                             empty,
                             .name.arena = arena,
                             .follows = true };
    struct offcut_scan macros = offcut_scan_in(arena);
    offcut_scan_source(offcut_buf_span(&inputs->macros), NULL, &macros);
    take_guesses(&self, &macros);
    (void)note(snapshot, "./", &self.name);
    (void)note(snapshot, "/", &self.name);
    (void)visit(&self, source);
    offcut_header_search_take_command(&self.search);
    do {
        scan_new_files(&self);
        try_new_guesses(&self);
        scan_for_wrappers(&self);
        offcut_header_search_run(&self.search);
    } while (self.scanned < self.found.list.count || self.known_wrappers < self.search.wrappers.list.count);
    self.follows = false;
    if (!inputs->reports_loosely)
        offcut_header_search_take_found(&self.search, &self.found.list);
    offcut_header_search_run(&self.search);
}

/* The host and the device have the same folders in another order. */
static uint64_t sum_of(const struct offcut_strv *texts)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < texts->count; i++)
        sum += offcut_checksum(offcut_span_of(texts->items[i]));
    return sum;
}

static struct offcut_digest key_of_unforeseen(void)
{
    return offcut_digest_of(offcut_span_of("unforeseen paths 1"));
}

static void read_unforeseen(struct offcut_store *store, struct offcut_set *out)
{
    struct offcut_digest key = key_of_unforeseen();
    struct offcut_buf entry = { 0 };
    if (offcut_store_get(store, &key, &entry))
        for (struct offcut_record_reader in = { .rest = offcut_buf_span(&entry) };
             in.rest.size && !in.failed;)
            offcut_set_add(out, offcut_record_bytes(&in));
    offcut_buf_free(&entry);
}

void offcut_snapshot_take(struct offcut_snapshot *self, const struct offcut_inputs *inputs,
                          const char *source)
{
    struct offcut_buf command = { .arena = self->files->arena }, name = command;
    struct offcut_set remembered = { .list.arena = command.arena };
    offcut_buf_add_decimal(&command, sum_of(&inputs->search_dirs.list) + sum_of(&inputs->forced_includes));
    offcut_buf_printf(&command, " %s\n%s", source, offcut_buf_text(&inputs->macros));
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < inputs->named_files.count; i++)
        (void)note(self, inputs->named_files.items[i], &name);
    if (offcut_set_add(&self->taken, offcut_buf_span(&command))) {
        read_unforeseen(self->store, &remembered);
        for (size_t i = 0; i < remembered.list.count; i++)
            (void)note_name(self, remembered.list.items[i]);
        foresee(self, inputs, source);
    }
    pthread_mutex_unlock(&self->lock);
}

/* A folder's two times move together as files come and go in it. If only one moves, the folder itself was
 * renamed, perhaps away and back. */
static bool is_same(const struct offcut_path_state *then, const struct offcut_path_state *now)
{
    const struct offcut_stamp *a = &then->stamp, *b = &now->stamp;
    if (then->kind != now->kind || !offcut_stamp_equal(&then->link, &now->link))
        return false;
    if (now->kind != OFFCUT_PATH_FOLDER)
        return offcut_stamp_equal(a, b);
    return a->device == b->device && a->inode == b->inode &&
           (a->changed == b->changed || a->modified != b->modified);
}

/* With the lock. A folder that is as it was has the entries that it had. One of them that is no newer than
 * the folder was not written since either, by the file system's own clock. */
static bool folder_vouches_for(const struct offcut_snapshot *self, const char *path,
                               const struct offcut_path_state *now)
{
    uint32_t index = offcut_map_get(&self->paths.index, offcut_path_dir(path));
    if (index == OFFCUT_NONE || now->link.inode)
        return false;
    const struct offcut_stamp *then = &self->states[index].stamp;
    struct offcut_stamp folder = offcut_stamp_at(self->paths.list.items[index]);
    return offcut_stamp_equal(then, &folder) && !offcut_stamp_is_vague(then) &&
           (now->kind == OFFCUT_PATH_ABSENT ||
            (now->stamp.device == then->device && now->stamp.changed <= then->changed));
}

static struct offcut_path_state compare(struct offcut_recheck *self, const char *path)
{
    struct offcut_snapshot *snapshot = self->snapshot;
    struct offcut_path_state now = look_at(path);
    pthread_mutex_lock(&snapshot->lock);
    uint32_t index = offcut_map_get(&snapshot->paths.index, offcut_span_of(path));
    if (index == OFFCUT_NONE && !folder_vouches_for(snapshot, path, &now))
        offcut_set_add(&self->unforeseen, offcut_span_of(path));
    if (index != OFFCUT_NONE && !is_same(&snapshot->states[index], &now) && !self->changed.text[0])
        offcut_error_set(&self->changed, OFFCUT_EIO, "%s changed during the compile", path);
    pthread_mutex_unlock(&snapshot->lock);
    return now;
}

static void compare_passed(void *owner, const char *name)
{
    (void)compare(owner, name);
}

void offcut_recheck_open(struct offcut_recheck *self, struct offcut_snapshot *snapshot)
{
    struct offcut_arena *arena = snapshot->files->arena;
    *self = (struct offcut_recheck){ snapshot, offcut_real_names_in(arena, compare_passed, self),
                                     .name.arena = arena, .unforeseen.list.arena = arena };
}

enum offcut_path_kind offcut_recheck_path(struct offcut_recheck *self, const char *path,
                                          struct offcut_stamp *stamp)
{
    struct offcut_path_state now = compare(self, offcut_real_name(&self->names, path, &self->name));
    *stamp = now.stamp;
    return kind_as_spelt(path, now.kind);
}

/* The newest come first, and the oldest drop out. */
static void remember_unforeseen(struct offcut_recheck *self)
{
    struct offcut_snapshot *snapshot = self->snapshot;
    struct offcut_digest key = key_of_unforeseen();
    struct offcut_buf entry = { 0 };
    size_t new_count = self->unforeseen.list.count;
    pthread_mutex_lock(&snapshot->lock);
    read_unforeseen(snapshot->store, &self->unforeseen);
    for (size_t i = 0; i < self->unforeseen.list.count; i++)
        if (i < new_count || entry.size < MOST_REMEMBERED_BYTES)
            offcut_record_add(&entry, offcut_span_of(self->unforeseen.list.items[i]));
    if (!entry.failed)
        offcut_store_put(snapshot->store, &key, offcut_buf_span(&entry));
    pthread_mutex_unlock(&snapshot->lock);
    offcut_buf_free(&entry);
}

bool offcut_recheck_close(struct offcut_recheck *self, struct offcut_error *err)
{
    bool ok = offcut_arena_ok(self->name.arena, err);
    if (ok && self->unforeseen.list.count) {
        ok = offcut_fail(err, OFFCUT_EUNSUPPORTED, "%s was not known to be an input before the compile",
                         self->unforeseen.list.items[0]);
        remember_unforeseen(self);
    }
    if (self->changed.text[0]) {
        *err = self->changed;
        ok = false;
    }
    return ok;
}
