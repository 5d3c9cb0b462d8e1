AC_INIT([ktrace], [0.2.0])
AC_CONFIG_SRCDIR([include/pcp/event.h])

: "${CFLAGS=-O2 -g}"
AC_PROG_CC
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([PCP], [libpcp_pmda libpcp >= 6 libpcp < 8])
PKG_CHECK_MODULES([TRACE], [libtracefs >= 1.6 libtraceevent >= 1.7])
PKG_CHECK_MODULES([PROBE], [libelf libdw capstone liblzma libseccomp libbpf >= 1.0])
AC_CHECK_LIB([iberty], [cplus_demangle], [PROBE_LIBS="$PROBE_LIBS -liberty"],
    [AC_MSG_ERROR([libiberty is missing; ./quickstart build installs what is needed])])
PKG_CHECK_MODULES([INIH], [inih])
PKG_CHECK_MODULES([CAP], [libcap])
PKG_CHECK_MODULES([IMPORT], [libtracecmd >= 1.3 libpcap >= 1.9 libzstd babeltrace2 yajl >= 2 zlib liblzma])
PKG_CHECK_MODULES([HTTP], [libmicrohttpd >= 0.9.71])
AC_CHECK_HEADERS([bzlib.h csv.h uthash.h sys/sdt.h], [],
    [AC_MSG_ERROR([a header is missing; ./quickstart build installs what is needed])])
AC_PATH_PROG([CLANG], [clang])
dnl Ubuntu's is a wrapper that fails unless the running kernel's own is there, though any will do.
AC_CACHE_CHECK([for a bpftool that runs], [ac_cv_path_BPFTOOL],
    [AC_PATH_PROGS_FEATURE_CHECK([BPFTOOL], [bpftool],
        [AS_IF(["$ac_path_BPFTOOL" version >/dev/null 2>&1],
            [ac_cv_path_BPFTOOL=$ac_path_BPFTOOL ac_path_BPFTOOL_found=:])],
        [:], [$PATH:/usr/sbin:/sbin:$(printf %s: /usr/lib/linux-tools/* /usr/lib/linux-tools-*)])])
AC_SUBST([BPFTOOL], [$ac_cv_path_BPFTOOL])
AS_IF([test -z "$CLANG" || test -z "$BPFTOOL"],
    [AC_MSG_ERROR([the BPF programs need clang and bpftool; ./quickstart build installs them])])

AC_CONFIG_FILES([config.mk])
AC_OUTPUT
