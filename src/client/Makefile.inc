pkginclude_HEADERS += include/embstore/embstore.h
