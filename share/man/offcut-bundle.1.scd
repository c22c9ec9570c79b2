offcut-bundle(1) "Offcut" "Offcut manual"

# NAME

offcut-bundle - create, list, extract and shrink GPU fat binaries

# SYNOPSIS

*offcut-bundle create* *-o* _OUT_ [*--compress* _MODE_] _FILE_...

*offcut-bundle list* [*--json*] [*--kernels*] _FILE_...

*offcut-bundle extract* *-o* _DIR_ [*--arch* _LIST_] [*--host*] _FILE_

*offcut-bundle repack* *-o* _OUT_ [_OPTION_...] _FILE_

*offcut-bundle repack* *--in-place* [_OPTION_...] _FILE-OR-FOLDER_...

*offcut-bundle* *-type=o* *-targets=*_ID_,... *-input=*_FILE_... *-output=*_OUT_

# DESCRIPTION

Reads and writes the containers that hold AMD and NVIDIA device code, by themselves or in objects, static archives,
executables and shared libraries. A file's kind is told by its content.

_MODE_ is *off*, *fast*, *max*, or a zstd level from 1 to 22. A compressed AMD bundle needs ROCm 6.2, or 7.0 with
generic targets or SPIR-V, and a writable temporary folder at run time. If this machine's comgr library mixes up
compressed bundles, AMD code is compressed only when you name a _MODE_, and then with a warning.

_LIST_ names architectures, separated by commas, semicolons or spaces, as in gfx90a:xnack-,sm_90,compute_90.

# COMMANDS

## create

Makes a fat binary from linked AMD code objects, or from cubins and PTX, bare or in other fat binaries.

*-o*, *--output* _OUT_
	The file to write.

*--compress* _MODE_
	The default is *fast*.

*--bundle-version* _N_
	For AMD code: 2, the default, or 3, which may pass 4 GiB and which ROCm 6.3 cannot read.

*--codec* _NAME_
	For NVIDIA code: *lz4*; *zstd*, which needs the driver of CUDA 12.4; or the default, *auto*, which takes zstd for
	code from CUDA 13 or later.

## list

Shows each container, and the totals by target.

*--json*
	Print JSON.

*--kernels*
	Add the size of each kernel, largest first.

*--summary*
	Print only the totals.

*--all-sections*
	Also read containers outside the sections that compilers use.

## extract

Writes each piece of device code to a file, and prints the names. It takes *--all-sections* too.

*-o*, *--output* _DIR_
	The folder to write to.

*--arch* _LIST_
	Only the code for these architectures.

*--host*
	Also write each object without its device code.

## repack

Compresses, thins and strips the device code of a file that is already built, and checks the result before it takes
its name. The host must be x86-64. It takes *--codec* too.

*-o*, *--output* _OUT_
	The file to write, which may be _FILE_.

*--in-place*
	Rewrite each file with device code that is named, or lies below a folder that is. Hard links among them are kept.
	Wheels, packages and other archives are not opened: one that is named is refused, and one in a folder gets a warning.

*--exclude* _TEXT_
	With *--in-place*, pass over the paths that contain _TEXT_. It may be repeated.

*--compress* _MODE_
	By default each container keeps its form, unless nothing else is asked for: then it is *fast*.

*--arch* _LIST_
	Keep only the code that these architectures run.

*--allow-missing*
	Accept a container that has no code for one of them.

*--strip-debug*
	Drop the device code's debug information.

*--debug-dir* _DIR_
	Drop it, and keep the unstripped code in _DIR_.

*--per-arch*
	Write _OUT/ARCHITECTURE/FILE_ for each architecture.

*-j*, *--jobs* _N_
	Threads. The default is *OFFCUT_JOBS*, or one per core.

## As clang-offload-bundler

The last form takes that program's flags, with *-bundle-align*, *-compress*, *-compression-level*, *-unbundle*,
*-allow-missing-bundles* and *-list*.

# COMMON OPTIONS

*--max-size* _SIZE_
	Refuse a bundle or entry that unpacks to more. The default is 4G.

*-h*, *--help*, *--version*
	Print a summary, or the version.

*@*_FILE_
	Read more arguments from _FILE_.

# EXIT STATUS

0 for success, 1 for a refusal or failure, 2 for a wrong call or unreadable input.

# EXAMPLES

```
offcut-bundle list --kernels libmine.so
offcut-bundle repack -o small.so --compress max --strip-debug libmine.so
```

# SEE ALSO

*offcut*(1), *offcut-check*(1), and _bundles.md_ and _repack.md_ in the manual, which
is installed under _share/doc_.
