dh_offcut_repack(1) "Offcut" "Offcut manual"

# NAME

dh_offcut_repack - shrink the GPU code in package build directories

# SYNOPSIS

*dh_offcut_repack* [_debhelper options_] [*-X*_item_] [-- _params_]

# DESCRIPTION

Runs *offcut-bundle repack --in-place* on each package. By itself it drops the device code's debug information, which
*dh_strip*(1) does not reach. It compresses only if _params_ ask for it, since not every runtime reads the result.

With *dh-sequence-offcut* in Build-Depends, *dh*(1) runs it before *dh_dwz*(1) and *dh_strip*(1), so that the debug files
match the new layout. For host architectures other than amd64 and arm64, it warns and changes nothing.

# OPTIONS

*-X*_item_, *--exclude=*_item_
	Pass over the files whose paths contain _item_.

\-- _params_
	Options for *offcut-bundle repack*, such as *--compress max* or *--arch gfx90a*. With *--debug-dir* _DIR_, the
	unstripped code is kept there.

# ENVIRONMENT

*DEB_BUILD_OPTIONS*
	*nostrip* keeps the debug information, and *parallel* sets the number of threads.

# SEE ALSO

*debhelper*(7), *dh_offcut_check*(1), *offcut-bundle*(1), and _/usr/share/doc/offcut/packaging.md_.
