noinst_LTLIBRARIES += tools/lib/libwriter.la
tools_lib_libwriter_la_SOURCES = tools/lib/writer.c tools/lib/writer.h
