#pragma once

#include <stdio.h>
#include <stdlib.h>

/* An assertion that a release build keeps. */
#define REQUIRE(condition) \
    ((condition)           \
         ? (void)0         \
         : (fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition), abort()))
