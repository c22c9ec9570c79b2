%bcond_without check
%bcond_without extract

Name:           offcut
Version:        0.1.0
Release:        1%{?dist}
Summary:        Parallel, incremental and compressed builds of GPU code
License:        MIT
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cmake >= 3.21
BuildRequires:  gcc
BuildRequires:  gcc-c++
BuildRequires:  make
BuildRequires:  pkgconfig(jansson)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(liblz4)
BuildRequires:  pkgconfig(libmd)
BuildRequires:  pkgconfig(libxxhash)
BuildRequires:  pkgconfig(libzip) >= 1.7
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  (pkgconfig(msgpack-c) or pkgconfig(msgpack))
BuildRequires:  pkgconfig(zlib)
BuildRequires:  scdoc
%if %{with check}
BuildRequires:  pkgconfig(cmocka)
%endif
%if %{with extract}
BuildRequires:  clang-devel
%endif
Requires:       %{name}-devel%{?_isa} = %{version}-%{release}
Recommends:     libcurl%{?_isa}

%description
Offcut stands in front of a HIP or CUDA compiler, cuts each file's device code
into parts that compile side by side and are cached, and writes compressed fat
binaries for the stock runtime. This package has the launcher, the tools that
split, bundle and check device code, and the CMake and Make files.

%package libs
Summary:        Offcut's libraries

%description libs
liboffcut reads, writes and checks GPU fat binaries. liboffcut-rt and its
plugins run C loops that offcut-extract has offloaded.

%package devel
Summary:        Development files for Offcut's libraries
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The headers and pkg-config files of liboffcut and liboffcut-rt.

%if %{with extract}
%package extract
Summary:        Makes GPU kernels of plain C loops
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description extract
offcut-extract turns the loops of a C file into kernels for host threads,
OpenCL, CUDA and HIP.
%endif

%package rpm-macros
Summary:        RPM macros that shrink and check GPU code
BuildArch:      noarch
Requires:       %{name} = %{version}-%{release}

%description rpm-macros
Macros that repack the AMD and NVIDIA device code of a package, and check that
it will load on the GPUs that the package is for.

%prep
%autosetup

# CMake is called directly, since each distribution has macros of its own for it.
%build
%set_build_flags
cmake -S . -B build \
    -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_INSTALL_PREFIX=%{_prefix} \
    -DCMAKE_INSTALL_LIBDIR=%{_lib} \
    -DCMAKE_INSTALL_LIBEXECDIR=%{_libexecdir} \
    -DCMAKE_INSTALL_DOCDIR=%{_docdir}/%{name} \
    -DCMAKE_SKIP_INSTALL_RPATH=ON \
    -DOFFCUT_BUILD_TESTS=%{with check} \
    -DOFFCUT_EXTRACT=%{with extract} \
    -DOFFCUT_RPM_MACRO_DIR=%{_rpmmacrodir}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
rm %{buildroot}%{_docdir}/%{name}/LICENSE

%if %{with check}
%check
ctest --test-dir build --output-on-failure %{?_smp_mflags}
%endif

%files
%{_bindir}/offcut
%{_bindir}/offcut-{bundle,check,split}
%{_libexecdir}/offcut/
%dir %{_libdir}/cmake/Offcut
%{_libdir}/cmake/Offcut/*.{cmake,in}
%{_datadir}/bash-completion/completions/offcut
%{_datadir}/bash-completion/completions/offcut-{bundle,check,split}
%{_datadir}/offcut/
%{_datadir}/zsh/site-functions/_offcut
%{_mandir}/man1/offcut.1*
%{_mandir}/man1/offcut-{bundle,check,split}.1*
%{_mandir}/man5/offcut.conf.5*
%doc %{_docdir}/%{name}/

%files libs
%license LICENSE
%{_libdir}/liboffcut.so.0*
%{_libdir}/liboffcut-rt.so.1*
%{_libdir}/offcut/

%files devel
%{_includedir}/offcut/
%{_libdir}/liboffcut{,-rt}.so
%{_libdir}/pkgconfig/offcut{,-rt}.pc
%{_mandir}/man3/liboffcut.3*

%if %{with extract}
%files extract
%{_bindir}/offcut-extract
%{_libdir}/cmake/Offcut/extract/
%{_datadir}/bash-completion/completions/offcut-extract
%{_mandir}/man1/offcut-extract.1*
%endif

%files rpm-macros
%{_rpmmacrodir}/macros.offcut

%changelog
* Fri Dec 25 2026 Offcut project <offcut@example.org> - 0.1.0-1
- First release.
