/* How functions cross between the module and JavaScript. 64-bit numbers cross as doubles. */
#pragma once

#define EXPORT(name) __attribute__((export_name(#name)))
#define IMPORT(name) __attribute__((import_module("host"), import_name(#name)))
/* An import that may return a promise. The whole call is then suspended until that settles, which
 * is how the core waits without blocking the page: see src/instance.ts. */
#define WAITING_IMPORT(name) __attribute__((import_module("waiting"), import_name(#name)))
