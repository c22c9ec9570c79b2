liboffcut(3) "Offcut" "Offcut manual"

# NAME

liboffcut - read, write and check the fat binaries of HIP and CUDA

# SYNOPSIS

```
#include <offcut/offcut.h>

cc program.c $(pkg-config --cflags --libs offcut)
```

In CMake, link *Offcut::lib*.

# DESCRIPTION

liboffcut gives a C program the code of *offcut-bundle*(1) and *offcut-check*(1). This page is an overview. The header
documents each function, the options that it takes, and the errors.

*offcut_file_open*(), *offcut_file_open_memory*(), *offcut_file_close*()
	Open and close a program, library, object, archive, fat binary, code object, cubin or PTX file.

*offcut_file_bundle*(), *offcut_bundle_object*(), *offcut_object_kernel*()
	Give the bundles of a file, the objects of a bundle and the kernels of an object, by index. Past the end, each
	gives NULL.

*offcut_bundle_status*(), *offcut_file_omission*()
	Say what is damaged, and what may be device code but was not read.

*offcut_bundle_unpack*()
	Passes the bytes of each object to your function.

*offcut_writer_new*(), *offcut_writer_add*(), *offcut_writer_make*(), *offcut_writer_save*(), *offcut_writer_free*()
	Write a bundle, as *offcut-bundle create* does.

*offcut_file_check*(), *offcut_report_verdict*(), *offcut_report_finding*(), *offcut_report_json*(), *offcut_report_free*()
	Check a file, as *offcut-check* does.

Options are those of the tools. They are passed as a NULL-terminated list of strings such as "arch=gfx90a", or as NULL.
Whatever is returned as const lasts as long as the file or report that it came from.

# RETURN VALUE

A function that can fail returns *OFFCUT_OK* or another value of *offcut_status_t*, whose numbers never change. If its
last argument is not NULL, it receives a message that you pass to *free*(3), or NULL on success.

# SEE ALSO

*offcut-bundle*(1), *offcut-check*(1), and _library.md_ in the manual, which is installed under _share/doc_.
