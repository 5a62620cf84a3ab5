/* The module has one thread, so there is nothing to tell apart or to lock. */
#pragma once

#include <sys/types.h>

#define pthread_self() ((pthread_t)0)
#define pthread_equal(a, b) ((a) == (b))

#define pthread_mutex_init(mutex, attributes) ((void)(mutex))
#define pthread_mutex_destroy(mutex) ((void)(mutex))
#define pthread_mutex_lock(mutex) ((void)(mutex))
#define pthread_mutex_unlock(mutex) ((void)(mutex))
