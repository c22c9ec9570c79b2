/* liboffcut reads, writes and checks the fat binaries of HIP and CUDA. See library.md in the manual.
 *
 * A function that can fail returns a status. If its last argument, `message`, is not NULL, it also sets
 * *message: to NULL on success, and otherwise to a text that names the input and the cause, which the caller
 * frees with free(). That is NULL too if there is no memory for it.
 *
 * `options` is NULL, or a NULL-terminated list of texts such as "arch=gfx90a": the tools' own options, with
 * or without their dashes.
 *
 * Whatever is returned as const belongs to the file, writer or report that it came from, and lasts as long.
 * An index past the end gives NULL. Threads may share a const handle. The library never prints or exits,
 * starts no process, and reads no settings. */
#ifndef OFFCUT_OFFCUT_H
#define OFFCUT_OFFCUT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* The numbers in this file never change. Later releases may add to them. */
typedef enum {
    OFFCUT_OK = 0,
    OFFCUT_ERROR_READ = 1,        /* a file could not be read */
    OFFCUT_ERROR_FORMAT = 2,      /* the input is malformed, or past a limit */
    OFFCUT_ERROR_MEMORY = 3,      /* out of memory */
    OFFCUT_ERROR_UNSUPPORTED = 4, /* valid input that this release does not handle */
    OFFCUT_ERROR_USAGE = 5,       /* a wrong option, or inputs that do not go together */
    OFFCUT_ERROR_WRITE = 6        /* a file could not be written */
} offcut_status_t;

/* Of the library that is loaded, such as "0.1.0". */
const char *offcut_version(void);

/* Reading. A file holds bundles, a bundle holds objects, and an object holds kernels. */

typedef struct offcut_api_file offcut_file_t;
typedef struct offcut_api_bundle offcut_bundle_t; /* a fat binary of any format, or code outside one */
typedef struct offcut_api_object offcut_object_t; /* the code for one target */
typedef struct offcut_api_kernel offcut_kernel_t;

typedef enum {
    OFFCUT_OBJECT_OTHER = 0,
    OFFCUT_OBJECT_AMD = 1, /* a code object */
    OFFCUT_OBJECT_CUBIN = 2,
    OFFCUT_OBJECT_PTX = 3,
    OFFCUT_OBJECT_BITCODE = 4,
    OFFCUT_OBJECT_SPIRV = 5,
    OFFCUT_OBJECT_LTO_IR = 6,
    OFFCUT_OBJECT_FATBIN = 7, /* NVIDIA's, inside another container */
    OFFCUT_OBJECT_TILE_IR = 8
} offcut_object_kind_t;

/* Opens a program, library, object, archive, fat binary, code object, cubin or PTX file, which must not
 * change while it is open. A damaged bundle is no failure: see offcut_bundle_status(). After a failure *out
 * is NULL. Options: max-size=SIZE, all-sections. */
offcut_status_t offcut_file_open(const char *path, const char *const *options, offcut_file_t **out,
                                 char **message);
/* The same for bytes, which it borrows until the file is closed. `name` is for messages. */
offcut_status_t offcut_file_open_memory(const char *name, const void *data, size_t size,
                                        const char *const *options, offcut_file_t **out, char **message);
/* Accepts NULL. */
void offcut_file_close(offcut_file_t *file);
size_t offcut_file_bundle_count(const offcut_file_t *file);
const offcut_bundle_t *offcut_file_bundle(const offcut_file_t *file, size_t index);
/* A sentence for each place that may hold device code which the bundles do not account for. */
const char *offcut_file_omission(const offcut_file_t *file, size_t index);

/* Whether all of the bundle was read. If not, its objects are those that are sound. */
offcut_status_t offcut_bundle_status(const offcut_bundle_t *bundle, char **message);
/* NULL outside an archive, and outside a host file. */
const char *offcut_bundle_member(const offcut_bundle_t *bundle);
const char *offcut_bundle_section(const offcut_bundle_t *bundle);
/* Where it lies in the file; for a thin archive, in the member. The size is as stored, and 0 if unknown. */
uint64_t offcut_bundle_offset(const offcut_bundle_t *bundle);
uint64_t offcut_bundle_size(const offcut_bundle_t *bundle);
/* Empty entries, such as the host's, are left out. */
size_t offcut_bundle_object_count(const offcut_bundle_t *bundle);
const offcut_object_t *offcut_bundle_object(const offcut_bundle_t *bundle, size_t index);

/* Gets an object's unpacked bytes, which last until it returns. It returns 0 to go on, or else ends the walk.
 */
typedef int offcut_visitor_t(void *context, const offcut_object_t *object, const void *data, size_t size);
/* Unpacks the bundle once, and calls `visit` for each of its objects in order. */
offcut_status_t offcut_bundle_unpack(const offcut_bundle_t *bundle, offcut_visitor_t *visit, void *context,
                                     char **message);

offcut_object_kind_t offcut_object_kind(const offcut_object_t *object);
/* Such as "gfx90a:xnack-", "sm_90a" or "compute_80"; NULL if it names none. */
const char *offcut_object_target(const offcut_object_t *object);
/* Unpacked. */
uint64_t offcut_object_size(const offcut_object_t *object);
/* Kernels are listed in AMD code objects, cubins and PTX; other kinds give 0. */
size_t offcut_object_kernel_count(const offcut_object_t *object);
const offcut_kernel_t *offcut_object_kernel(const offcut_object_t *object, size_t index);

/* Mangled. */
const char *offcut_kernel_name(const offcut_kernel_t *kernel);
/* Of its instructions, or of its text in PTX; 0 if unknown. */
uint64_t offcut_kernel_size(const offcut_kernel_t *kernel);

/* Writing, as `offcut-bundle create` does: a HIP bundle from AMD code, or a CUDA fat binary from NVIDIA's. */

typedef struct offcut_api_writer offcut_writer_t;

/* Options: compress=MODE (default: fast for NVIDIA code, off for AMD code), max-size=SIZE. */
offcut_status_t offcut_writer_new(const char *const *options, offcut_writer_t **out, char **message);
/* Accepts NULL. */
void offcut_writer_free(offcut_writer_t *writer);
/* Copies a code object, a cubin, PTX, or a fat binary of those. It is judged when the bundle is made. */
offcut_status_t offcut_writer_add(offcut_writer_t *writer, const char *name, const void *data, size_t size,
                                  char **message);
/* Makes the bundle. The caller frees *data with free(). */
offcut_status_t offcut_writer_make(const offcut_writer_t *writer, void **data, size_t *size, char **message);
/* Makes it and writes it. After a failure, a file that was at `path` is as it was. */
offcut_status_t offcut_writer_save(const offcut_writer_t *writer, const char *path, char **message);

/* Checking, as `offcut-check` does. */

typedef struct offcut_api_report offcut_report_t;
typedef struct offcut_api_finding offcut_finding_t;

typedef enum {
    OFFCUT_VERDICT_PASSED = 0,
    OFFCUT_VERDICT_INCOMPLETE = 1, /* no error was found, but some code was not examined */
    OFFCUT_VERDICT_FAILED = 2
} offcut_verdict_t;

typedef enum {
    OFFCUT_SEVERITY_NOTE = 0,
    OFFCUT_SEVERITY_WARNING = 1,
    OFFCUT_SEVERITY_ERROR = 2
} offcut_severity_t;

/* Faults in the code are findings, not failures. The report may outlive the file.
 * Options: arch=LIST, min-rocm=VERSION, min-driver=VERSION, ignore=IDS, fail-on=IDS, max-size=SIZE. */
offcut_status_t offcut_file_check(const offcut_file_t *file, const char *const *options,
                                  offcut_report_t **out, char **message);
/* Accepts NULL. */
void offcut_report_free(offcut_report_t *report);
offcut_verdict_t offcut_report_verdict(const offcut_report_t *report);
size_t offcut_report_finding_count(const offcut_report_t *report);
const offcut_finding_t *offcut_report_finding(const offcut_report_t *report, size_t index);
/* What `offcut-check --json` prints, each kernel's resources included, but with names left mangled. The
 * caller frees *text with free(). */
offcut_status_t offcut_report_json(const offcut_report_t *report, char **text, char **message);

/* One of `offcut-check --list-checks`, such as "missing-architecture". */
const char *offcut_finding_id(const offcut_finding_t *finding);
offcut_severity_t offcut_finding_severity(const offcut_finding_t *finding);
const char *offcut_finding_message(const offcut_finding_t *finding);
const char *offcut_finding_advice(const offcut_finding_t *finding);
/* Each is NULL where it does not apply. */
const char *offcut_finding_member(const offcut_finding_t *finding);
const char *offcut_finding_target(const offcut_finding_t *finding);
const char *offcut_finding_kernel(const offcut_finding_t *finding);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
