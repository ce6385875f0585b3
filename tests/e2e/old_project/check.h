#ifndef CHECK_H
#define CHECK_H
#include <cstdio>

extern int failures;
#define CHECK(test)                                                                                          \
    ((test) ? (void)0 : (void)(failures++, std::printf("%s:%d: %s\n", __FILE__, __LINE__, #test)))
#endif
