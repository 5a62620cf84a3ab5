/* How functions cross between the module and JavaScript. 64-bit numbers cross as doubles. */
#pragma once

#define EXPORT(name) __attribute__((export_name(#name)))
#define IMPORT(name) __attribute__((import_module("host"), import_name(#name)))
