offcut-check(1) "Offcut" "Offcut manual"

# NAME

offcut-check - check that GPU code will load, without a GPU

# SYNOPSIS

*offcut-check* [_OPTION_...] _FILE-OR-FOLDER_...

# DESCRIPTION

Checks the AMD and NVIDIA device code of objects, libraries, programs and fat binaries: that it is sound, that every
bundle serves the GPUs you ship for, and that its kernels keep within their limits. In a folder, each file with device
code counts once. Wheels, packages and other archives are not opened, and are reported as not examined. The
rules come from the runtimes' sources and documentation; no verdict has been tried against a GPU.

# OPTIONS

## What is checked

*--arch* _LIST_
	Every bundle must serve these GPUs, as in gfx90a:xnack-,sm_90.

*--min-rocm* _VERSION_
	It must load on this ROCm, as in 6.1.

*--min-driver* _VERSION_
	It must load on this NVIDIA driver, as in 535, or 12.2 for that of a CUDA release.

*--budget* _FILE_
	Kernels must keep within the limits in _FILE_.

*--write-budget* _FILE_
	Record today's figures as a budget.

*--against* _REFERENCE_
	Compare the kernels with those of another file or folder. It may be repeated.

*--ignore* _IDS_
	Leave these findings out. *warning* and *note* stand for all of that severity.

*--fail-on* _IDS_
	Make these findings errors.

*--max-size* _SIZE_
	The most that a bundle may unpack to. The default is 4G.

## Output

*--resources*
	Show each kernel's registers, memory, spills and occupancy.

*--all*
	Show every finding, and whole names.

*--json*
	Print the result as JSON.

*--sarif* _FILE_
	Write the findings as SARIF too. With - as _FILE_, print only that.

*--html* _FILE_
	Likewise, a page with a size map and a table.

*--exclude* _TEXT_
	In a folder, pass over the paths that contain _TEXT_. It may be repeated.

*--together*
	The files make one whole, as those of a folder do, so only one of them needs device code.

*--list-checks*
	Show the IDs of all findings.

*-h*, *--help*, *--version*
	Print a summary, or the version.

*@*_FILE_
	Read more arguments from _FILE_.

# ENVIRONMENT

*NO_COLOR*
	Print no colours on a terminal.

# EXIT STATUS

0 if all passed; 1 for errors, or for code that was not examined; 2 for a wrong call or unreadable input.

# EXAMPLES

```
offcut-check --arch gfx90a,gfx1100 --min-rocm 6.1 libmine.so
offcut-check --against stock/libmine.so libmine.so
```

# SEE ALSO

*offcut*(1), *offcut-bundle*(1), and _check.md_ in the manual, which
is installed under _share/doc_.
