AC_PREREQ([2.69])
AC_INIT([embstore], [0.1.0])
AC_CONFIG_SRCDIR([embstore.pc.in])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
dnl With no static archives, libtool compiles each file once, as PIC.
LT_INIT([disable-static pic-only])

PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR
PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1 libevent_extra >= 2.1])
PKG_CHECK_MODULES([JEMALLOC], [jemalloc >= 5])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8])
PKG_CHECK_MODULES([HIREDIS], [hiredis >= 0.14])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([ZLIB], [zlib >= 1.2.9])
PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c >= 1.3])
AC_CHECK_PROGS([PROTOC_C], [protoc-c protoc])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c was not found; install protobuf-c's compiler])])
AC_CHECK_LIB([csv], [csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])],
    [AC_MSG_ERROR([libcsv was not found])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [],
    [AC_MSG_WARN([cmocka was not found; 'make check' needs it])])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h was not found; install uthash])])
AC_CHECK_LIB([unistring], [u8_check], [AC_SUBST([UNISTRING_LIBS], [-lunistring])],
    [AC_MSG_ERROR([libunistring was not found])])
AC_SEARCH_LIBS([sqrt], [m])

WARN_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings"
WARN_CFLAGS="$WARN_CFLAGS -Wstrict-prototypes -Wmissing-prototypes"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_ARG_ENABLE([sanitizer], [AS_HELP_STRING([--enable-sanitizer=KIND],
    [address (ASan and UBSan), thread (TSan), or fuzzer (address with libFuzzer; needs clang)])],
    [], [enable_sanitizer=no])
address_flags="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
AS_CASE([$enable_sanitizer],
    [no], [SANITIZER_CFLAGS=],
    [address], [SANITIZER_CFLAGS="$address_flags -fno-omit-frame-pointer"],
    [fuzzer], [SANITIZER_CFLAGS="$address_flags -fsanitize=fuzzer-no-link"],
    [thread], [SANITIZER_CFLAGS="-fsanitize=thread"],
    [AC_MSG_ERROR([--enable-sanitizer: expected address, thread or fuzzer, got '$enable_sanitizer'])])
AC_SUBST([SANITIZER_CFLAGS])
dnl Instrumenting the unrolled kernels takes minutes, so only the address build does.
AS_CASE([$enable_sanitizer], [fuzzer | thread], [KERNEL_SANITIZER_CFLAGS=-fno-sanitize=all])
AC_SUBST([KERNEL_SANITIZER_CFLAGS])
AC_SUBST([FUZZER_LDFLAGS], [-fsanitize=fuzzer])

AC_CONFIG_FILES([Makefile embstore.pc])
AC_OUTPUT
