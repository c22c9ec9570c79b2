offcut.conf(5) "Offcut" "Offcut manual"

# NAME

offcut.conf - settings for the offcut launcher

# DESCRIPTION

Each variable of *offcut*(1) is also a key in these files, without its *OFFCUT\_*.
A later file wins over an earlier one, and the environment over all.

_/etc/offcut.conf_
	The system's. *OFFCUT_SYSTEM_CONFIG* names another.

_~/.config/offcut/offcut.conf_
	The user's; under *XDG_CONFIG_HOME*, if that is set.

_.offcut.conf_
	The project's: the nearest one in or above the working folder.
	*OFFCUT_CONFIG* names another.

With *OFFCUT_CONFIG=off* no file is read.
*offcut --show-config* prints each setting and where its value comes from.

# SYNTAX

A line is _key_ = _value_. A comment starts with a # at the start of a line or after a space.
An empty value restores the default. A path may start with ~/, and a relative one starts at the file's folder.
An unknown key or a wrong value is an error, which names the file, the line and the nearest valid word.
So is a no-break space, a zero-width character or a curly quote around a key or a value, or a line that ends in a lone
carriage return; the error names the character.

```
cache_dir = /scratch/offcut
cache_size = 50G
trusted_projects = ~/work
```

# TRUST

A project's file can set *jobs*, *job_memory*, *parts*, *cache*, *compress*, *min_rocm*, *strict* and *verify*.
Other keys are ignored there, with a warning, unless *OFFCUT_CONFIG* names the file, or it lies in or under one of
*trusted_projects*: absolute folders, separated by colons. A trusted file can run commands as you, and have your
token sent to any server.

A project's file is not read if its owner is neither you, root, nor the owner of the working folder.

# SEE ALSO

*offcut*(1); settings.md in the manual
