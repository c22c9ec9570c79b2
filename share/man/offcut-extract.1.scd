offcut-extract(1) "Offcut" "Offcut manual"

# NAME

offcut-extract - make GPU kernels of plain C loops

# SYNOPSIS

*offcut-extract* *-o* _DIR_ [*--target* _LIST_] [*--auto*] _FILE.c_ [-- _CFLAG_...]

# DESCRIPTION

Makes kernels of the loops in functions marked OFFCUT_OFFLOAD. It writes _DIR/FILE.host.c_, which takes the source's
place in the build and needs liboffcut-rt, and _DIR/FILE.cl_, _.cu_ and _.hip_. Each loop gets a remark: its kernel's
name, or why it stays as it is. _CFLAG_... are the flags that the source is compiled with.

Host threads pass on _errno_ and the floating-point exception flags, and devices cannot. So a loop with floating-point
arithmetic gets device code only if its function is also marked OFFCUT_IGNORE_MATH_ERRORS, or if _CFLAG_... have
*-fno-trapping-math*. One that calls a function such as *log*(3) needs *-fno-math-errno* too. *-ffast-math* implies both.

# OPTIONS

*-o*, *--output* _DIR_
	Where the files go.

*--target* _LIST_
	Any of *opencl*, *cuda* and *hip*; the default is all three. *host* is for threads alone.

*--auto*
	Try every function, marked or not.

*--reorder*
	Allow floating-point reductions, as OFFCUT_REORDER does.

*--inexact*
	Allow devices that flush subnormal numbers or round quotients loosely, as
	OFFCUT_INEXACT does.

*--depfile* _FILE_
	Write the host file's dependencies, for Make or Ninja.

*-q*, *--quiet*
	Print no remarks.

*--help*, *--version*
	Print a summary, or the version.

*@*_FILE_
	Read more arguments from _FILE_.

# ENVIRONMENT

The program that is built reads these, at its first loop.

*OFFCUT_DEVICE*
	*auto*, the default; or *serial*, *host*, *opencl*, *cuda* or *hip* for every loop, however small.

*OFFCUT_THREADS*
	The number of host threads. The default is one for each core that the process may use.

*OFFCUT_TRACE*
	A file that collects launches and copies.

# EXIT STATUS

0 for success, 1 for a failure, 2 for a wrong call or unreadable input.

# SEE ALSO

*offcut*(1), and _offload.md_ in the manual, which
is installed under _share/doc_.
