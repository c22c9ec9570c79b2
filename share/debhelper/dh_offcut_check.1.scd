dh_offcut_check(1) "Offcut" "Offcut manual"

# NAME

dh_offcut_check - check the GPU code in package build directories

# SYNOPSIS

*dh_offcut_check* [_debhelper options_] [*-X*_item_] [-- _params_]

# DESCRIPTION

Runs *offcut-check*(1) on the files with device code of each package, and fails if it does. If hipconfig is installed,
the code must load on the ROCm release that it names.

Archives in a package, other than wheels, are not opened, so the check fails for them. Name those that hold no device
code with *-X*. Compressed man pages and other compressed text need no such option.

If no package has device code it warns, or with *--arch* among _params_ it fails, unless all the packages that it acts
on are architecture-independent.

With *dh-sequence-offcut* in Build-Depends, *dh*(1) runs it after *dh_strip*(1), so that it sees what is shipped.

# OPTIONS

*-X*_item_, *--exclude=*_item_
	Pass over the files whose paths contain _item_.

\-- _params_
	Options for *offcut-check*(1), such as *--arch gfx90a*, or *--min-rocm* for another release.

# ENVIRONMENT

*DEB_BUILD_OPTIONS*
	With *nocheck*, it does nothing.

# SEE ALSO

*debhelper*(7), *dh_offcut_repack*(1), *offcut-check*(1), and _/usr/share/doc/offcut/packaging.md_.
