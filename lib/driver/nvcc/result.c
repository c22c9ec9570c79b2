#include "driver/nvcc/result.h"

#include "cache/record.h"
#include "driver/nvcc/file_times.h"
#include "driver/nvcc/host.h"
#include "format/elf/elf.h"
#include "format/elf/object.h"

enum { LEAST_FRAGMENT = 5 };

void offcut_nvcc_each_command(const struct offcut_nvcc_recipe *recipe,
                              void (*visit)(void *owner, const struct offcut_nvcc_job *job), void *owner)
{
    for (size_t i = 0; i <= recipe->cicc_count; i++) {
        const struct offcut_nvcc_pair *pair = i ? &recipe->ciccs[i - 1] : &recipe->cudafe;
        if (pair->feeder)
            visit(owner, pair->feeder);
        if (pair->job)
            visit(owner, pair->job);
    }
    for (size_t i = 0; i < recipe->ptxas_count; i++)
        visit(owner, recipe->ptxases[i].job);
    if (recipe->fatbinary)
        visit(owner, recipe->fatbinary);
    if (recipe->host) {
        struct offcut_nvcc_job host = { recipe->host->kind,
                                        .argv = offcut_nvcc_host_command(recipe, "-c", "") };
        visit(owner, &host);
    }
}

struct unit_hash {
    const struct offcut_nvcc_tools *tools;
    struct offcut_hash hash;
};

static void hash_command(void *owner, const struct offcut_nvcc_job *job)
{
    struct unit_hash *self = owner;
    offcut_hash_number(&self->hash, "job", job->kind);
    offcut_action_hash_arguments(self->tools->build, &job->argv, self->tools->folder, &self->hash);
}

/* The texts count too: one command can be run twice with a header changed, and both objects be kept. The
 * object of a command that links lies in the scratch folder. */
struct offcut_digest offcut_nvcc_result_identify(const struct offcut_nvcc_result *self,
                                                 struct offcut_span tokens)
{
    const char *output = self->recipe->output, *folder = self->tools->folder;
    struct unit_hash unit = { .tools = self->tools };
    offcut_hash_begin(&unit.hash, "module ID 2");
    offcut_nvcc_each_command(self->recipe, hash_command, &unit);
    offcut_action_hash_folder(&unit.hash);
    if (offcut_starts(output, folder))
        offcut_hash_text(&unit.hash, "linked file", self->tools->build->output);
    offcut_hash_text(&unit.hash, "output", offcut_starts(output, folder) ? output + strlen(folder) : output);
    offcut_hash_field(&unit.hash, "tokens", tokens);
    return offcut_hash_end(&unit.hash);
}

static const char *real_source(const struct offcut_nvcc_result *self)
{
    const char *path = offcut_nvcc_value(self->recipe->ciccs[0].job, "--orig_src_path_name");
    return path ? path : self->recipe->source;
}

/* Those in the scratch folder; -Xfatbin can name others. */
static struct offcut_strv image_paths(const struct offcut_nvcc_result *self)
{
    struct offcut_strv paths = { .arena = &self->tools->build->arena };
    const struct offcut_nvcc_job *job = self->recipe->fatbinary;
    for (size_t i = 0; job && i < job->argv.count; i++) {
        const char *field =
            offcut_starts(job->argv.items[i], "--image") ? strstr(job->argv.items[i], "file=") : NULL;
        if (field && offcut_starts(field + strlen("file="), self->tools->folder))
            offcut_strv_add(&paths, field + strlen("file="));
    }
    return paths;
}

/* PTX may spell it as a list of bytes. */
static bool has_id(struct offcut_span image, struct offcut_span id)
{
    struct offcut_buf copy = { 0 }, other = { 0 };
    offcut_buf_add_span(&copy, image);
    offcut_buf_add_zeros(&other, id.size);
    offcut_nvcc_id_replace(&copy, id, offcut_buf_span(&other));
    bool has = other.failed || !offcut_span_equal(image, offcut_buf_span(&copy));
    offcut_buf_free(&copy);
    offcut_buf_free(&other);
    return has;
}

/* The record of the ID has the blank, the final one, the sum of the tokens and `computes_with_names`. Then
 * come the source's path, if the ID does not start with the hash that we would make of it, and the times. */
bool offcut_nvcc_result_keep(const struct offcut_nvcc_result *self, const struct offcut_nvcc_id *id,
                             struct offcut_span tokens)
{
    struct offcut_action *action = self->action;
    struct offcut_buf *record = &action->files[OFFCUT_NVCC_ID], ours = { .arena = record->arena };
    struct offcut_span final = offcut_buf_span(&id->final);
    offcut_buf_add_span(&ours, final);
    bool is_understood = offcut_nvcc_id_set_place(&ours, real_source(self)) &&
                         offcut_span_equal(offcut_buf_span(&ours), final);
    offcut_record_add(record, offcut_buf_span(&id->blank));
    offcut_record_add(record, final);
    offcut_record_add(record, tokens);
    offcut_record_add_number(record, self->computes_with_names);
    offcut_record_add(record, offcut_span_of(is_understood ? "" : real_source(self)));
    offcut_record_add(record, offcut_buf_span(&self->times));

    struct offcut_strv paths = image_paths(self);
    bool may_change = self->times.size;
    for (size_t i = 0; action->cacheable && i < paths.count; i++) {
        struct offcut_buf image = { .arena = record->arena };
        if (!offcut_build_read(action->build, paths.items[i], &image))
            return false;
        offcut_action_search_for_paths(action, offcut_buf_span(&image));
        may_change = may_change || has_id(offcut_buf_span(&image), final);
        offcut_record_add(&action->files[OFFCUT_NVCC_IMAGES], offcut_buf_span(&image));
        offcut_buf_free(&image);
    }
    if (!may_change)
        offcut_buf_free(&action->files[OFFCUT_NVCC_IMAGES]);
    return true;
}

static void replace_id(struct offcut_buf *file, struct offcut_span from, struct offcut_span to)
{
    (offcut_span_starts(offcut_buf_span(file), "\177ELF") ? offcut_buf_overwrite
                                                          : offcut_nvcc_id_replace)(file, from, to);
}

/* The host compiler may copy a name, as of a type, in pieces of eight bytes. One of them would then still
 * have half of a number of the old ID, with the '_' beside it. */
static bool has_fragment(struct offcut_span object, struct offcut_span from, struct offcut_span to)
{
    for (size_t at = 0; at + LEAST_FRAGMENT <= from.size; at++) {
        bool is_edge = from.data[at] == '_' || from.data[at + LEAST_FRAGMENT - 1] == '_';
        bool is_inner = memchr(from.data + at + 1, '_', LEAST_FRAGMENT - 2);
        if (is_edge && !is_inner && memcmp(from.data + at, to.data + at, LEAST_FRAGMENT) != 0 &&
            memmem(object.data, object.size, from.data + at, LEAST_FRAGMENT))
            return true;
    }
    return false;
}

/* Some assemblers compress debug information unasked. */
static bool has_compressed_section(struct offcut_span object)
{
    struct offcut_elf elf;
    struct offcut_error ignored;
    bool has = !offcut_elf_open(object, &elf, &ignored);
    for (size_t i = 0; !has && i < elf.section_count; i++)
        has = elf.sections[i].header.sh_flags & SHF_COMPRESSED;
    offcut_elf_close(&elf);
    return has;
}

static bool refill(const struct offcut_nvcc_result *self, struct offcut_span container)
{
    struct offcut_buf *object = &self->action->files[OFFCUT_NVCC_OUTPUT], filled = { .arena = object->arena };
    struct offcut_error ignored;
    if (!offcut_object_refill(offcut_buf_span(object),
                              self->recipe->relocatable ? "__nv_relfatbin" : ".nv_fatbin", container, &filled,
                              &ignored))
        return false;
    offcut_buf_free(object);
    *object = filled;
    return true;
}

static bool change_id(struct offcut_nvcc_result *self, struct offcut_span from, struct offcut_span to)
{
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    struct offcut_action *action = self->action;
    struct offcut_buf *output = &action->files[OFFCUT_NVCC_OUTPUT];
    if (self->hides_strings || self->computes_with_names ||
        (recipe->host && has_compressed_section(offcut_buf_span(output))))
        return false;
    bool has_images = action->files[OFFCUT_NVCC_IMAGES].size;
    if (has_images && recipe->host && !refill(self, offcut_span_of("no image")))
        return false;
    if (recipe->host || !recipe->fatbinary)
        replace_id(output, from, to);
    if (recipe->host && has_fragment(offcut_buf_span(output), from, to))
        return false;
    offcut_buf_overwrite(&action->out, from, to);
    offcut_buf_overwrite(&action->log, from, to);
    struct offcut_buf images = { .arena = output->arena };
    struct offcut_record_reader in = { .rest = offcut_buf_span(&action->files[OFFCUT_NVCC_IMAGES]) };
    while (in.rest.size && !in.failed) {
        struct offcut_buf image = { .arena = output->arena };
        offcut_buf_add_span(&image, offcut_record_bytes(&in));
        replace_id(&image, from, to);
        offcut_record_add(&images, offcut_buf_span(&image));
        offcut_buf_free(&image);
    }
    action->files[OFFCUT_NVCC_IMAGES] = images;
    self->needs_packing = has_images && !in.failed;
    return !in.failed;
}

static bool renew_times(struct offcut_nvcc_result *self, struct offcut_span times)
{
    const struct offcut_nvcc_recipe *recipe = self->recipe;
    self->needs_packing = recipe->fatbinary;
    return offcut_file_times_renew(
               times, &self->action->files[recipe->fatbinary ? OFFCUT_NVCC_IMAGES : OFFCUT_NVCC_OUTPUT]) &&
           (!recipe->host || refill(self, offcut_span_of("no image")));
}

static bool adopt(struct offcut_nvcc_result *self)
{
    struct offcut_arena *arena = &self->tools->build->arena;
    struct offcut_record_reader in = { .rest = offcut_buf_span(&self->action->files[OFFCUT_NVCC_ID]) };
    struct offcut_buf blank = { .arena = arena };
    offcut_buf_add_span(&blank, offcut_record_bytes(&in));
    struct offcut_span old = offcut_record_bytes(&in), tokens = offcut_record_bytes(&in);
    self->computes_with_names = offcut_record_number(&in);
    struct offcut_span place = offcut_record_bytes(&in), times = offcut_record_bytes(&in);
    if (in.failed || (place.size ? !offcut_span_is(place, real_source(self))
                                 : !offcut_nvcc_id_set_place(&blank, real_source(self))))
        return false;
    struct offcut_digest unit = offcut_nvcc_result_identify(self, tokens);
    struct offcut_nvcc_id id;
    struct offcut_error ignored;
    return offcut_nvcc_id_open(arena, offcut_buf_span(&blank), &unit, &id, &ignored) &&
           id.final.size == old.size &&
           (offcut_span_equal(old, offcut_buf_span(&id.final)) ||
            change_id(self, old, offcut_buf_span(&id.final))) &&
           (offcut_file_times_hold(times) || renew_times(self, times));
}

bool offcut_nvcc_result_adopt(struct offcut_nvcc_result *self)
{
    bool adopted = adopt(self);
    self->needs_packing &= adopted;
    return adopted;
}

bool offcut_nvcc_result_write_images(const struct offcut_nvcc_result *self)
{
    struct offcut_strv paths = image_paths(self);
    struct offcut_record_reader in = { .rest = offcut_buf_span(&self->action->files[OFFCUT_NVCC_IMAGES]) };
    for (size_t i = 0; i < paths.count; i++)
        if (!offcut_build_write(self->tools->build, paths.items[i], offcut_record_bytes(&in)))
            return false;
    return true;
}

bool offcut_nvcc_result_embed(const struct offcut_nvcc_result *self, struct offcut_span container)
{
    struct offcut_buf *output = &self->action->files[OFFCUT_NVCC_OUTPUT];
    if (self->recipe->host)
        return refill(self, container) || offcut_build_refuse(self->tools->build, OFFCUT_REASON_SYSTEM,
                                                              "the cached object takes no fat binary");
    offcut_buf_resize(output, 0);
    offcut_buf_add_span(output, container);
    return true;
}
