Name:           ktrace
Version:        0.2.0
Release:        1%{?dist}
Summary:        Linux kernel probe events as Performance Co-Pilot metrics
License:        LGPL-2.1-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc glibc-devel make autoconf automake pkgconf-pkg-config clang bpftool
BuildRequires:  pcp pcp-libs-devel libtracefs-devel libtraceevent-devel inih-devel uthash-devel
BuildRequires:  capstone-devel elfutils-devel binutils-devel xz-devel libseccomp-devel
BuildRequires:  systemtap-sdt-devel elfutils-libelf-devel libbpf-devel libcap-devel
BuildRequires:  libtracecmd-devel libpcap-devel libzstd-devel libmicrohttpd-devel
BuildRequires:  libbabeltrace2-devel yajl-devel libcsv-devel zlib-devel xz-devel bzip2-devel
Requires:       pcp >= 6
Requires:       procps-ng shadow-utils capstone
# Install loads the SELinux module ktrace.cil, which builds on PCP's, with semodule.
Requires:       ((pcp-selinux and policycoreutils and libselinux-utils) if selinux-policy-targeted)

%global agentdir %{_sharedstatedir}/pcp/pmdas/ktrace
%global in_pmcd grep -qs '^ktrace[[:space:]]' %{_sysconfdir}/pcp/pmcd/pmcd.conf

%description
A PCP agent that serves tracepoints, kprobes, uprobes and USDT markers as event
records, the pmktrace command, and the libpcp_event library with its headers.

%prep
%autosetup

%build
%set_build_flags
%make_build WERROR=

%install
%make_install

%post
if [ $1 -gt 1 ] && %{in_pmcd}; then
    %{agentdir}/Install </dev/null || echo "run %{agentdir}/Install to start the new agent" >&2
fi

%preun
if [ $1 -eq 0 ] && %{in_pmcd}; then
    %{agentdir}/Remove
fi

%files
%license COPYING
%doc docs/*
%dir %{_sysconfdir}/pcp/ktrace
%config(noreplace) %{_sysconfdir}/pcp/ktrace/ktrace.conf
%{_bindir}/pmktrace
%(. /etc/pcp.conf && echo "$PCP_BINADM_DIR")/pmktrace-import
%{_libdir}/libpcp_event.so*
%{_libdir}/pkgconfig/libpcp_event.pc
%{_includedir}/pcp/event*.h
%{_datadir}/bash-completion/completions/pmktrace
%{_datadir}/pcp/demos/ktrace
%{_mandir}/man?/*
%{_sharedstatedir}/pcp/config/pmchart/Trace*
%{agentdir}
