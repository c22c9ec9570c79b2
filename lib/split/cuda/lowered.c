/* A declaration is hashed token by token, without our own guards and without what depends on the rest of the
 * file:
 *
 * - A numbered name stands for the order in which the declaration first mentions it, and for its definition
 * if that is at file scope. Such definitions come before the functions, but in no fixed order, and can name
 * each other. So they are hashed in several rounds, each of which uses the hashes of the one before.
 * - A template's types are spelled with the typedefs of whatever instantiated it first, so a typedef stands
 * for its type. What those typedefs mention is declared too, though no code uses it. So a prototype counts
 * only if it is used, and a part may have instances whose names the survey lacks. */
#include "split/cuda/lowered.h"

#include "base/hash.h"
#include "base/map.h"
#include "split/cuda/write.h"

#include <stdlib.h>

enum { ROUNDS = 4, LONGEST_EXPANSION = 4096 };

/* Its bytes are those of the digest. */
struct digest_record {
    char name[8]; /* a hash; zeros if the survey must have the declaration */
    char hash[8];
};

struct round {
    struct offcut_buf records;
    struct offcut_map definitions; /* of numbered names, to offsets in `records` */
};

struct declaration {
    struct offcut_map mentions, temporaries; /* to their order, and to hashes of their types */
    size_t statement;                        /* where the present one starts in the text */
    struct offcut_span first, name;
    size_t depth, before_word; /* the size of the text before its latest word */
    bool is_function, is_numbered, has_value, has_braces, is_dropped;
};

struct digester {
    struct offcut_cuda_lexer lexer;
    struct offcut_span id;
    struct round earlier, round;
    struct offcut_map typedefs; /* to offsets in `types`, where each has its size in front */
    struct offcut_map unused;   /* prototypes, to offsets in `prototypes` */
    struct offcut_buf types, prototypes, used, text;
    struct declaration now;
    bool failed;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* __T7 is a temporary and __C7 a type; __cuda_local_var_12_3_const_x and __1_12_3_x hold a line and a column;
 * and NAME__81_ is a local enumerator. */
static bool is_numbered(struct offcut_span word)
{
    const char *end = word.data + word.size, *digits = end - (end[-1] == '_');
    if (offcut_span_starts(word, "__cuda_local_var_") ||
        (word.size > 2 && offcut_span_starts(word, "__") && is_digit(word.data[2])))
        return true;
    const char *last = digits;
    while (digits > word.data && is_digit(digits[-1]))
        digits--;
    struct offcut_span stem = offcut_span_between(word.data, digits);
    if (digits == last)
        return false;
    return last == end
               ? offcut_span_is(stem, "__T") || offcut_span_is(stem, "__C") || offcut_span_is(stem, "__E")
               : stem.size > 2 && digits[-1] == '_' && digits[-2] == '_';
}

static void add_text(struct digester *self, struct offcut_span text)
{
    for (const char *at;
         self->id.size && (at = memmem(text.data, text.size, self->id.data, self->id.size));) {
        offcut_buf_add_span(&self->text, offcut_span_between(text.data, at));
        text = offcut_span_between(at + self->id.size, text.data + text.size);
    }
    offcut_buf_add_span(&self->text, text);
    offcut_buf_add_char(&self->text, ' ');
}

static bool is_tag(struct offcut_span word)
{
    return offcut_span_is(word, "struct") || offcut_span_is(word, "union") || offcut_span_is(word, "enum");
}

/* A function or variable of such a type starts with its execution space. */
static bool declares_type(const struct declaration *now)
{
    return is_tag(now->first) || offcut_span_is(now->first, "typedef");
}

static bool precedes(const struct digester *self, const char *signs)
{
    struct offcut_cuda_lexer ahead = self->lexer;
    struct offcut_cuda_token next = offcut_cuda_next(&ahead);
    return next.kind == OFFCUT_CUDA_SIGN && *next.text.data && strchr(signs, *next.text.data);
}

/* A guard can move the declaration of a temporary to another block, so its type is hashed where it is used.
 * If `word` ends such a declaration, this takes that out of the text. */
static bool drop_temporary(struct digester *self, struct offcut_span word, struct offcut_span previous)
{
    struct declaration *now = &self->now;
    if (!now->is_function || !offcut_span_starts(word, "__T") || offcut_span_is(previous, "goto") ||
        !precedes(self, ";") || self->text.failed || offcut_map_get(&now->mentions, word) != OFFCUT_NONE ||
        offcut_map_get(&now->temporaries, word) != OFFCUT_NONE ||
        offcut_map_get(&self->earlier.definitions, word) != OFFCUT_NONE)
        return false;
    uint64_t type = offcut_checksum(
        (struct offcut_span){ self->text.data + now->statement, self->text.size - now->statement });
    self->failed |= !offcut_map_put(&now->temporaries, word, (uint32_t)type >> 1);
    offcut_buf_resize(&self->text, now->statement);
    (void)offcut_cuda_next(&self->lexer);
    return true;
}

static void add_numbered(struct digester *self, struct offcut_span word)
{
    struct declaration *now = &self->now;
    uint32_t definition = offcut_map_get(&self->earlier.definitions, word),
             mention = offcut_map_get(&now->mentions, word);
    if (mention == OFFCUT_NONE)
        self->failed |= !offcut_map_put(&now->mentions, word, mention = (uint32_t)now->mentions.count);
    offcut_buf_add_char(&self->text, '#');
    offcut_buf_add_decimal(&self->text, mention);
    offcut_buf_add_le(&self->text, sizeof(uint32_t), offcut_map_get(&now->temporaries, word));
    if (definition < self->earlier.records.size)
        offcut_buf_add(&self->text, self->earlier.records.data + definition, sizeof(struct digest_record));
    offcut_buf_add_char(&self->text, ' ');
    if (!now->depth && !now->has_value && (offcut_span_starts(word, "__T") || precedes(self, "{"))) {
        now->is_numbered = true;
        self->failed |= !offcut_map_put(&self->round.definitions, word, (uint32_t)self->round.records.size);
    }
}

/* Of a type; or of a function or variable, if it is mangled, as that of every instance is. */
static bool is_own_name(const struct digester *self, struct offcut_span word, struct offcut_span previous)
{
    const struct declaration *now = &self->now;
    if (now->name.size || now->has_braces || now->has_value)
        return false;
    if (declares_type(now))
        return precedes(self, is_tag(now->first) ? "{" : ";[)");
    return offcut_span_starts(word, "_Z") && !is_tag(previous);
}

static void note_use(struct digester *self, struct offcut_span word)
{
    uint32_t prototype = offcut_map_get(&self->unused, word);
    if (prototype == OFFCUT_NONE)
        return;
    offcut_buf_add(&self->used, self->prototypes.data + prototype, sizeof(struct digest_record));
    self->failed |= !offcut_map_put(&self->unused, word, OFFCUT_NONE);
}

/* glibc's int32_t is "signed int", and its int64_t "long int". Takes all the words of one such type. */
static bool add_integer_type(struct digester *self, struct offcut_span word)
{
    enum { UNSIGNED, SHORT, LONG, CHAR, SIGNED, INT, WORDS };
    static const char *const words[WORDS] = { "unsigned", "short", "long", "char", "signed", "int" };
    unsigned counts[WORDS] = { 0 }, total = 0;
    for (struct offcut_cuda_lexer ahead = self->lexer;; word = offcut_cuda_next(&ahead).text) {
        size_t i = 0;
        while (i < WORDS && !offcut_span_is(word, words[i]))
            i++;
        if (i == WORDS)
            break;
        counts[i]++;
        total++;
        self->lexer = ahead;
    }
    if (!counts[CHAR]) {
        counts[SIGNED] = 0;
        counts[INT] = total > 0;
    }
    for (size_t i = 0; i < WORDS; i++)
        while (counts[i]-- > 0)
            add_text(self, offcut_span_of(words[i]));
    return total > 0;
}

static void add_word(struct digester *self, struct offcut_span word, struct offcut_span previous)
{
    struct declaration *now = &self->now;
    uint32_t type = offcut_map_get(&self->typedefs, word);
    now->before_word = self->text.size;
    if (type != OFFCUT_NONE) {
        uint32_t size;
        memcpy(&size, self->types.data + type, sizeof size);
        offcut_buf_add(&self->text, self->types.data + type + sizeof size, size);
    } else if (is_numbered(word)) {
        if (!drop_temporary(self, word, previous))
            add_numbered(self, word);
    } else if (!add_integer_type(self, word)) {
        now->is_dropped |= !now->is_function && offcut_span_find(word, OFFCUT_CUDA_PREFIX);
        add_text(self, word);
        if (now->is_function || now->has_value)
            note_use(self, word);
        else if (is_own_name(self, word, previous))
            now->name = word;
    }
}

/* If the text so far ends with `start`, which opens a block, takes that back and skips the block. */
static bool drop_guard(struct digester *self, const char *start)
{
    size_t size = strlen(start);
    if (self->text.size < size || memcmp(self->text.data + self->text.size - size, start, size) != 0)
        return false;
    offcut_buf_resize(&self->text, self->now.statement = self->text.size - size);
    struct offcut_cuda_token token;
    for (size_t depth = 1; depth && (token = offcut_cuda_next(&self->lexer)).kind != OFFCUT_CUDA_END;)
        depth += (size_t)offcut_cuda_is_sign(token, '{') - offcut_cuda_is_sign(token, '}');
    self->now.depth--;
    return true;
}

static void forget_declaration(struct digester *self)
{
    offcut_buf_resize(&self->text, 0);
    offcut_map_free(&self->now.mentions);
    offcut_map_free(&self->now.temporaries);
    self->now = (struct declaration){ 0 };
}

/* One of an array or a function cannot be written out, and stands for itself: the text is then its name. */
static void note_typedef(struct digester *self, bool is_plain)
{
    size_t start = is_plain ? strlen("typedef ") : 0, offset = self->types.size;
    uint32_t size = (uint32_t)((is_plain ? self->now.before_word : self->text.size) - start);
    if (self->text.failed)
        return;
    offcut_buf_add(&self->types, &size, sizeof size);
    offcut_buf_add(&self->types, self->text.data + start, size);
    self->failed |= self->types.failed || !offcut_map_put(&self->typedefs, self->now.name, (uint32_t)offset);
}

/* The users of a numbered name hold its hash, so it needs no check of its own: its text is its name. */
static struct digest_record make_record(struct digester *self)
{
    struct digest_record record = { 0 };
    offcut_store_le(record.hash, sizeof record.hash, offcut_checksum(offcut_buf_span(&self->text)));
    if (self->now.name.size && !self->now.is_numbered) {
        offcut_buf_resize(&self->text, 0);
        add_text(self, self->now.name);
    }
    if (self->now.name.size || self->now.is_numbered)
        offcut_store_le(record.name, sizeof record.name, offcut_checksum(offcut_buf_span(&self->text)) | 1);
    return record;
}

static void end_declaration(struct digester *self, struct offcut_cuda_token previous)
{
    const struct declaration *now = &self->now;
    bool is_typedef = offcut_span_is(now->first, "typedef") && now->name.size;
    bool is_plain =
        is_typedef && previous.text.data == now->name.data && now->before_word <= LONGEST_EXPANSION;
    if (!now->is_dropped && !is_plain && !(is_tag(now->first) && !now->has_braces)) {
        bool is_prototype =
            now->name.size && !declares_type(now) && !now->has_value && offcut_cuda_is_sign(previous, ')');
        struct digest_record record = make_record(self);
        self->failed |=
            is_prototype && !offcut_map_put(&self->unused, now->name, (uint32_t)self->prototypes.size);
        offcut_buf_add(is_prototype ? &self->prototypes : &self->round.records, &record, sizeof record);
    }
    if (is_typedef)
        note_typedef(self, is_plain);
    self->failed |= self->text.failed || self->round.records.failed || self->prototypes.failed;
    forget_declaration(self);
}

static void add_sign(struct digester *self, struct offcut_cuda_token sign, struct offcut_cuda_token previous)
{
    struct declaration *now = &self->now;
    add_text(self, sign.text);
    if (strchr("{};", *sign.text.data))
        now->statement = self->text.size;
    now->has_value |= !now->depth && offcut_cuda_is_sign(sign, '=');
    if (offcut_cuda_is_sign(sign, '{') && now->depth++ == 0) {
        now->has_braces = true;
        now->is_function = offcut_cuda_is_sign(previous, ')') && !now->has_value && !declares_type(now);
    }
    now->depth -= now->depth && offcut_cuda_is_sign(sign, '}');
    if (!now->depth && (now->is_function || offcut_cuda_is_sign(sign, ';')))
        end_declaration(self, previous);
}

static void add_token(struct digester *self, struct offcut_cuda_token token,
                      struct offcut_cuda_token previous)
{
    if (!self->text.size)
        self->now.first = token.text;
    if (token.kind == OFFCUT_CUDA_SIGN) {
        add_sign(self, token, previous);
    } else if (token.kind == OFFCUT_CUDA_WORD) {
        if (!offcut_span_is(token.text, OFFCUT_CUDA_LEAVES) || !drop_guard(self, "{ char "))
            add_word(self, token.text, previous.text);
    } else if (offcut_span_is(token.text, "\"" OFFCUT_CUDA_ABSENT "\"")) {
        self->now.is_dropped |=
            !drop_guard(self, "if ( 0 ) { __asm ( "); /* Else the kernel is another part's. */
    } else if (token.kind != OFFCUT_CUDA_DIRECTIVE ||
               (self->now.depth && offcut_span_starts(token.text, "#pragma"))) {
        add_text(self, token.text);
    }
}

static void free_round(struct round *round)
{
    offcut_buf_free(&round->records);
    offcut_map_free(&round->definitions);
}

static void run_round(struct digester *self, struct offcut_span text, bool is_last)
{
    free_round(&self->earlier);
    self->earlier = self->round;
    self->round = (struct round){ 0 };
    self->lexer = offcut_cuda_lexer_of(text);
    offcut_map_free(&self->typedefs);
    offcut_map_free(&self->unused);
    offcut_buf_resize(&self->types, 0);
    offcut_buf_resize(&self->prototypes, 0);
    offcut_buf_resize(&self->used, 0);
    forget_declaration(self);
    for (struct offcut_cuda_token token, previous = { 0 };
         !self->failed && (is_last || !self->now.is_function) &&
         (token = offcut_cuda_next(&self->lexer)).kind != OFFCUT_CUDA_END;
         previous = token)
        add_token(self, token, previous);
}

static int compare_records(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct digest_record));
}

static int compare_names(const void *left, const void *right)
{
    const struct digest_record *a = left, *b = right;
    return memcmp(a->name, b->name, sizeof a->name);
}

bool offcut_cuda_lowered_digest(struct offcut_span text, struct offcut_span id, struct offcut_buf *out,
                                struct offcut_error *err)
{
    struct digester self = { .id = id };
    for (unsigned i = 1; text.size && i <= ROUNDS; i++)
        run_round(&self, text, i == ROUNDS);
    struct offcut_buf *records = &self.round.records;
    offcut_buf_add_span(records, offcut_buf_span(&self.used));
    self.failed |= records->failed || self.used.failed;
    if (records->size && !self.failed && !self.lexer.obstacle && !self.text.size) {
        qsort(records->data, records->size / sizeof(struct digest_record), sizeof(struct digest_record),
              compare_records);
        offcut_buf_add_span(out, offcut_buf_span(records));
    }
    forget_declaration(&self);
    free_round(&self.earlier);
    free_round(&self.round);
    offcut_map_free(&self.typedefs);
    offcut_map_free(&self.unused);
    offcut_buf_free(&self.prototypes);
    offcut_buf_free(&self.used);
    offcut_buf_free(&self.types);
    offcut_buf_free(&self.text);
    return (!self.failed && !out->failed) || offcut_fail_memory(err);
}

bool offcut_cuda_lowered_check(struct offcut_span survey, struct offcut_span part, struct offcut_error *err)
{
    size_t size = sizeof(struct digest_record), count = survey.size / size;
    if (!count || !part.size)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the device code that cicc writes as C cannot be read");
    for (size_t at = 0; at + size <= part.size; at += size) {
        const struct digest_record *record = (const struct digest_record *)(part.data + at);
        if (!bsearch(record, survey.data, count, size, compare_records) &&
            (!record->name[0] || bsearch(record, survey.data, count, size, compare_names)))
            return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                               "its code depends on the order of instantiations, which differs in a part");
    }
    return true;
}
