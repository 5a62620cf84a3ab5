/* The module has one thread, and all that the core asks of threads is which one it is on. */
#pragma once

#include <sys/types.h>

#define pthread_self() ((pthread_t)0)
#define pthread_equal(a, b) ((a) == (b))
