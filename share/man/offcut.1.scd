offcut(1) "Offcut" "Offcut manual"

# NAME

offcut - compile HIP and CUDA code in parallel, cached parts

# SYNOPSIS

*offcut* _COMPILER_ _ARG_...

*offcut* *--stats* [*--json*] | *--show-config* [*--json*] | *--clear*

*offcut* *--doctor* [*--json*] [_COMPILER_...]

# DESCRIPTION

*offcut* stands in front of hipcc, clang or nvcc. It cuts each file's device code into parts that compile side by side
and are cached, and writes a fat binary for the stock runtime. The outputs, messages and exit status are those of
_COMPILER_ _ARG_... A command that it does not understand goes to the compiler unchanged, and the reason is counted.

# OPTIONS

*--stats*
	Show cache hits, misses, and the reasons for compiles that were not split.

*--clear*
	Empty the cache and zero its counters.

*--doctor*
	Try a small split compile with the compilers named, or those that can be found, and say what works. Also try the
	shared cache and the runner, if they are set.

*--show-config*
	Show each setting, and where its value comes from.

*--serve-part*
	Compile the part on standard input. This is the far end of *OFFCUT_RUNNER*, and not for use by hand.

*--json*
	Print *--stats*, *--doctor* or *--show-config* as JSON.

*--help*, *--version*
	Print a summary, or the version.

# ENVIRONMENT

An empty variable counts as unset. Settings can also be kept in files; see *offcut.conf*(5).

*OFFCUT_JOBS*=_N_
	The most jobs at once. By default, make's jobserver decides, or else slots that all of this user's launchers share.

*OFFCUT_JOB_MEMORY*=_SIZE_
	The least that a job is expected to need. *off* never holds a job back.

*OFFCUT_PARTS*=_N_
	Parts per architecture. By default, their estimated cost decides.

*OFFCUT_CACHE*=*off*
	Neither read nor write the cache.

*OFFCUT_CACHE_DIR*=_DIR_
	The cache's folder. The default is _$XDG_CACHE_HOME/offcut_, else _~/.cache/offcut_.

*OFFCUT_CACHE_SIZE*=_SIZE_
	Its limit, in bytes or with K, M, G or T. The default is 5G.

*OFFCUT_COMPRESS*=_MODE_
	*off*, *fast*, *max*, a zstd level, or the default, *auto*: *fast* if the toolchain's runtime is shown to
	read it correctly. Behind ccache or sccache, this variable, *OFFCUT_MIN_ROCM* and *OFFCUT_PARTS* are ignored, and the
	compiler's own flags decide.

*OFFCUT_MIN_ROCM*=_X.Y_
	The oldest runtime that *auto* must serve.

*OFFCUT_STRICT*=*1*
	Fail rather than compile device code unsplit.

*OFFCUT_VERIFY*=*1*
	Also build with the compiler alone, and compare the kernels.

*OFFCUT_REPORT*=_FILE_
	Append a line of JSON for each command.

*OFFCUT_TRACE*=_FILE_
	Append the job timeline, for Perfetto.

*OFFCUT_REMOTE_CACHE*=_URL_
	A cache that machines share: an HTTP or HTTPS address, or a folder.

*OFFCUT_REMOTE_LAYOUT*=_NAME_
	How its entries are named: *subdirs*, the default, *flat* or *bazel*.

*OFFCUT_REMOTE_TOKEN*=_TEXT_
	Its bearer token.

*OFFCUT_REMOTE_INSECURE_HOSTS*=_HOSTS_
	Hosts that may get a token or a password over plain HTTP, with commas between them. Without it, only this machine may.

*OFFCUT_REMOTE_READ_ONLY*=*1*
	Never write to it.

*OFFCUT_REMOTE_TIMEOUT*=_MS_
	How long it may stall a command. The default is 1000.

*OFFCUT_RUNNER*=_PREFIX_
	A command that runs parts elsewhere, such as srun.

*OFFCUT_RUNNER_JOBS*=_N_
	The most parts that one command has there at once. The default is 32.

*OFFCUT_RUNNER_TIMEOUT*=_SECONDS_
	How long a part may take there. By default, its estimated cost decides.

*OFFCUT_TRUSTED_PROJECTS*=_DIRS_
	Folders whose _.offcut.conf_ may set anything.

*OFFCUT_CONFIG*=_FILE_
	The project's settings, in place of _.offcut.conf_. With *off*, no file at all is read.

*OFFCUT_SYSTEM_CONFIG*=_FILE_
	The file to read in place of _/etc/offcut.conf_.

# EXIT STATUS

That of the compiler. 2 for a wrong call or setting, and 126 or 127 if the compiler cannot be run or found.
*--doctor* exits with 1 if no compiler can be split.

# EXAMPLES

```
offcut hipcc -O3 --offload-arch=gfx90a -c prim.hip
make HIPCC="offcut hipcc"
cmake -B build -DCMAKE_CUDA_COMPILER_LAUNCHER=offcut
```

# SEE ALSO

*offcut-bundle*(1), *offcut-check*(1), *offcut-extract*(1), *offcut-split*(1), and _launcher.md_ in the manual, which
is installed under _share/doc_.
