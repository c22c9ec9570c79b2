/* The device is shared with the program, which may be using it at the same time.
 *
 * All work goes to a non-blocking stream of our own. The null stream would wait for some of the program's
 * streams and hold them up, and using it ends a graph capture in error. Allocating or waiting would do that
 * too, in any thread, unless the calling thread's capture mode is relaxed.
 *
 * A reset of the device frees our stream, modules and memory, whose addresses may then become the program's.
 * So each call first asks whether one allocation, the sentinel, still has its unique ID. */
#include "runtime/plugins/gpu.h"

/* Both vendors have the same numbers. */
enum {
    MAX_THREADS_PER_BLOCK = 0, /* a function's attribute */
    BUFFER_ID = 7,             /* a pointer's */
    STREAM_NON_BLOCKING = 1,
    CAPTURE_MODE_RELAXED = 2,
    INVALID_VALUE = 1, /* an error */
};

static struct offcut_gpu gpu;
static struct {
    void *stream, *sentinel;
    unsigned long long sentinel_id;
    int former_capture_mode;
} own;

bool offcut_gpu_check(int code, const char *action, struct offcut_error *err)
{
    if (code == 0)
        return true;
    const char *name = offcut_gpu_error_name(code);
    return offcut_fail(err, OFFCUT_ETOOL, "cannot %s: %s (%d)", action, name ? name : "error", code);
}

static bool enter_thread(struct offcut_error *err)
{
    if (!offcut_gpu_check(offcut_gpu_enter(), "select the device", err))
        return false;
    own.former_capture_mode = CAPTURE_MODE_RELAXED;
    int code = gpu.exchange_capture_mode(&own.former_capture_mode);
    if (code)
        offcut_gpu_leave();
    return offcut_gpu_check(code, "set the capture mode", err);
}

static void leave_thread(void)
{
    (void)gpu.exchange_capture_mode(&own.former_capture_mode);
    offcut_gpu_leave();
}

static bool leave(int code, const char *action, struct offcut_error *err)
{
    leave_thread();
    return offcut_gpu_check(code, action, err);
}

static bool enter(struct offcut_error *err)
{
    if (!enter_thread(err))
        return false;
    unsigned long long id = 0; /* HIP writes only 32 bits. */
    int code = gpu.pointer_attribute(&id, BUFFER_ID, own.sentinel);
    if (code == 0 && id == own.sentinel_id)
        return true;
    leave_thread();
    return (code == INVALID_VALUE || offcut_gpu_check(code, "reach the device", err)) &&
           offcut_fail(err, OFFCUT_ETOOL, "the program has reset the device");
}

/* Waits for the work whose call returned `code`. */
static bool finish(int code, const char *action, struct offcut_error *err)
{
    return leave(code ? code : gpu.synchronize(own.stream), action, err);
}

static void *at(void *memory, size_t offset)
{
    return (char *)memory + offset;
}

static bool open_device(struct offcut_device_facts *facts, struct offcut_error *err)
{
    facts->is_cpu = false;
    if (!offcut_gpu_open(&gpu, err) || !enter_thread(err))
        return false;
    int code = gpu.create_stream(&own.stream, STREAM_NON_BLOCKING);
    if (code == 0)
        code = gpu.allocate(&own.sentinel, 1);
    if (code == 0)
        code = gpu.pointer_attribute(&own.sentinel_id, BUFFER_ID, own.sentinel);
    return leave(code, "prepare the device", err);
}

static bool load(const struct offcut_rt_image *image, void **module, struct offcut_error *err)
{
    unsigned long size;
    const void *code = image->find ? image->find(gpu.architecture, &size) : NULL;
    if (!code)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "the program has no code for %s", gpu.architecture);
    return enter(err) && leave(gpu.load(module, code), "load the module", err);
}

static bool find(void *module, const char *name, void **entry, size_t *largest_group,
                 struct offcut_error *err)
{
    if (!enter(err))
        return false;
    int threads = 0, code = gpu.find(entry, module, name);
    if (code == 0)
        code = gpu.function_attribute(&threads, MAX_THREADS_PER_BLOCK, *entry);
    *largest_group = (size_t)threads;
    return leave(code, "find the kernel", err);
}

static bool allocate(size_t size, void **memory, struct offcut_error *err)
{
    return enter(err) && leave(gpu.allocate(memory, size), "allocate memory", err);
}

static void release(void *memory)
{
    struct offcut_error ignored;
    if (enter(&ignored)) {
        (void)gpu.release(memory);
        leave_thread();
    }
}

static bool upload(void *memory, size_t offset, const void *from, size_t size, struct offcut_error *err)
{
    return enter(err) &&
           finish(gpu.upload(at(memory, offset), from, size, own.stream), "copy to the device", err);
}

static bool download(void *memory, size_t offset, void *to, size_t size, struct offcut_error *err)
{
    return enter(err) &&
           finish(gpu.download(to, at(memory, offset), size, own.stream), "copy from the device", err);
}

static bool run(void *entry, const struct offcut_grid *grid, const struct offcut_parameter *parameters,
                unsigned count, struct offcut_error *err)
{
    const void *values[OFFCUT_MAX_PARAMETERS];
    for (unsigned i = 0; i < count; i++)
        values[i] = parameters[i].value;
    if (!enter(err))
        return false;
    const size_t *groups = grid->groups, *size = grid->group_size;
    int code =
        gpu.launch(entry, (unsigned)groups[0], (unsigned)groups[1], (unsigned)groups[2], (unsigned)size[0],
                   (unsigned)size[1], (unsigned)size[2], 0, own.stream, values, NULL);
    return finish(code, "run the kernel", err);
}

const struct offcut_plugin offcut_plugin = {
    .version = OFFCUT_PLUGIN_VERSION,
    .open = open_device,
    .load = load,
    .find = find,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .run = run,
};
