# Build with: rpmbuild -tb dapl-ng-VERSION.tar.gz
%bcond_without ofi
# For a distribution that has no GCC 16.
%bcond_with clang

%if %{with clang}
%global toolchain clang
%endif

# The providers choose their own link-time optimisation.
%global _lto_cflags %{nil}

Name:           dapl-ng
Version:        3.0.0
Release:        1%{?dist}
Summary:        uDAPL 2.0 library and providers
License:        BSD-2-Clause
Source0:        %{name}-%{version}.tar.gz

%if %{with clang}
BuildRequires:  clang >= 22
%else
BuildRequires:  gcc >= 16
%endif
BuildRequires:  make
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(librdmacm)
%if %{with ofi}
BuildRequires:  pkgconfig(libfabric) >= 1.11
Recommends:     libfabric%{?_isa}
%endif
Provides:       dapl = %{version}-%{release}
Provides:       dapl%{?_isa} = %{version}-%{release}
Obsoletes:      dapl < 3

%description
uDAPL is an interface for messages and remote direct memory access, used by MPI
libraries. dapl-ng runs programs built for OpenFabrics dapl 2.1 unchanged, on
InfiniBand, RoCE, iWARP, libfabric and shared memory.

%package devel
Summary:        uDAPL 2.0 headers and manual
Requires:       %{name}%{?_isa} = %{version}-%{release}
Provides:       dapl-devel = %{version}-%{release}
Obsoletes:      dapl-devel < 3

%description devel
What is needed to build a DAT program, with examples.

%package utils
Summary:        Tools to list, check and measure uDAPL adapters
Requires:       %{name}%{?_isa} = %{version}-%{release}
Provides:       dapl-utils = %{version}-%{release}
Obsoletes:      dapl-utils < 3

%description utils
datinfo, dattest, dapltest and the dtest family.

%prep
%autosetup

%build
%configure --with-verbs --with-ofi=%{?with_ofi:yes}%{!?with_ofi:no} --without-cmocka \
        --disable-relocatable --docdir=%{_docdir}/%{name} %{?with_clang:CC=clang}
# Otherwise libtool may give a system directory as a run path.
sed -i 's|^sys_lib_dlsearch_path_spec="|&%{_libdir} |' libtool
%make_build

%install
%make_install
rm %{buildroot}%{_libdir}/*.la %{buildroot}%{_docdir}/%{name}/LICENSE

%check
make check-libraries
. test/env
dtest --loopback -P ofa-v2-shm --sizes 8,1M --iterations 20 --validate

%files
%license LICENSE
%config(noreplace) %{_sysconfdir}/dat.conf
%dir %{_sysconfdir}/dat.conf.d
%config(noreplace) %{_sysconfdir}/dat.conf.d/*.conf
%{_libdir}/*.so.*
# Intel MPI and HP-MPI load this name at run time.
%{_libdir}/libdat2.so
%{_datadir}/%{name}/
%dir %{_docdir}/%{name}
%{_docdir}/%{name}/*.md
%{_docdir}/%{name}/*.svg
%{_docdir}/%{name}/developer/
%{_mandir}/man5/*
%{_mandir}/man7/*

%files devel
%{_includedir}/dat2/
%{_libdir}/libdapl*.so
%{_libdir}/pkgconfig/dat2.pc
%{_docdir}/%{name}/examples/
%{_mandir}/man3/*

%files utils
%{_bindir}/*
%{_datadir}/bash-completion/
%{_mandir}/man1/*

%changelog
* Sat Jan 02 2027 The dapl-ng contributors - 3.0.0-1
- First release
