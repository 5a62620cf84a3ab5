/* Expands the shader templates in wgsl/. A line that starts with # is a directive:
 *
 *     #set name word          defines a name
 *     #const NAME number      defines a name, and declares it in WGSL as a u32
 *     #include file a=word    expands wgsl/file.wgsl, with more names defined
 *     #if, #elif, #else       a test is `name` (not 0), `name == word` or `name != word`
 *     #for name count         repeats with the name set to 0, 1...; the count is a number or a name
 *     #end
 *
 * Anywhere, ${name} stands for the name's word. No text from a model file ever enters a shader. */
#pragma once

#include "base/text.h"

typedef struct ShaderFile {
    const char *name;
    const char *text;
} ShaderFile;

/* Made by the build from wgsl/. It ends with an empty entry. */
extern const ShaderFile SHADER_FILES[];

bool template_expand(const char *text, Text *out, Error *error);
