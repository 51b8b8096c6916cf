# A stray -march on one file. `make -f configured.mk BITS_ARCH=rv64gc` is the sound build.
AC_INIT([app], [1])
AC_PROG_CC
AC_SEARCH_LIBS([cos], [m])
AC_CHECK_FUNCS([getpid no_such_function])
AC_CONFIG_FILES([configured.mk])
AC_OUTPUT
