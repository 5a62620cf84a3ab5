/* A map is the size of a trie in 32 bits, the trie, and the replacements, each ended by a zero
 * byte. The trie is a double array of 32-bit units. A node's child for a byte lies at the node's
 * base XOR that byte, and has the byte as its label. Where a key ends, the unit at the base itself
 * says where the replacement starts. */
#include "character_map.h"

#include "base64.h"
#include "unicode.h"

enum { UNIT_BYTES = 4, BLOCK_BYTES = 256 * UNIT_BYTES };

#define IS_VALUE UINT32_C(0x80000000) /* the unit is no node, and the other bits are an offset */
#define LABEL UINT32_C(0xff)
#define ENDS_KEY UINT32_C(0x100)
#define IS_FAR UINT32_C(0x200) /* the distance to the base counts whole blocks */

struct CharacterMap {
    Span trie;
    Span replacements;
};

static uint32_t unit_at(Span units, size_t index) {
    const uint8_t *bytes = (const uint8_t *)units.chars + index * UNIT_BYTES;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static size_t base_of(size_t index, uint32_t node) {
    return index ^ (node >> 10 << (node & IS_FAR ? 8 : 0));
}

static size_t replacement_start(const CharacterMap *map, size_t base) {
    return unit_at(map->trie, base) & ~IS_VALUE;
}

/* The trie has whole blocks, so if a base is inside it, then so is any child. */
static bool is_valid(const CharacterMap *map, size_t index) {
    uint32_t unit = unit_at(map->trie, index);
    if (unit & IS_VALUE) return index > 0; /* the first is the root */
    size_t base = base_of(index, unit);
    ONLY_IF(base < map->trie.size / UNIT_BYTES);
    if (!(unit & ENDS_KEY)) return true;
    size_t start = replacement_start(map, base);
    return start < map->replacements.size &&
           first_character(span_from(map->replacements, start)).wholeness == CHARACTER_WHOLE;
}

static bool refuse(Error *error, const char *fault) {
    return FAIL(error, FORMAT, "its precompiled_charsmap %s; fetch the file again", fault);
}

static bool parse(Span bytes, CharacterMap *map, Error *error) {
    if (bytes.size < UNIT_BYTES || unit_at(bytes, 0) >= bytes.size - UNIT_BYTES ||
        bytes.chars[bytes.size - 1])
        return refuse(error, "is cut short");
    map->trie = (Span){bytes.chars + UNIT_BYTES, unit_at(bytes, 0)};
    map->replacements = span_from(bytes, UNIT_BYTES + map->trie.size);
    if (!map->trie.size || map->trie.size % BLOCK_BYTES)
        return refuse(error, "has a trie of an impossible size");
    if (well_formed_size(map->replacements) < map->replacements.size)
        return refuse(error, "has a replacement that is not UTF-8");
    for (size_t i = 0; i < map->trie.size / UNIT_BYTES; i++)
        if (!is_valid(map, i)) return refuse(error, "has an entry that leads nowhere");
    return true;
}

bool character_map_read(Arena *arena, Span base64, const CharacterMap **out_map, Error *error) {
    CharacterMap *map = ARENA_NEW(arena, CharacterMap, 1);
    TRY(*out_map = map);
    Text decoded = {0};
    bool ok = base64_decode(base64, &decoded) || refuse(error, "is not base64");
    Span bytes = span_of_text(&decoded);
    ok = ok && !decoded.failed && span_keep(arena, &bytes);
    text_free(&decoded);
    return ok && parse(bytes, map, error);
}

/* Looks for the shortest key that starts the text. */
static bool find(const CharacterMap *map, Span text, Span *out_replacement) {
    size_t base = base_of(0, unit_at(map->trie, 0));
    for (size_t i = 0; i < text.size && text.chars[i]; i++) {
        uint8_t byte = (uint8_t)text.chars[i];
        uint32_t child = unit_at(map->trie, base ^ byte);
        if ((child & (IS_VALUE | LABEL)) != byte) break;
        base = base_of(base ^ byte, child);
        if (child & ENDS_KEY) {
            *out_replacement = span_of(map->replacements.chars + replacement_start(map, base));
            return true;
        }
    }
    return false;
}

static Span take(MapCursor *cursor, size_t size) {
    Span taken = span_slice(cursor->rest, 0, size);
    cursor->rest = span_from(cursor->rest, size);
    cursor->grapheme_size -= size;
    return taken;
}

/* SentencePiece replaces the longest key. The tokenizers package, which we follow, replaces all of
 * a short grapheme that starts with a key, and otherwise each of its characters. */
Span character_map_next(const CharacterMap *map, MapCursor *cursor) {
    enum { MAX_SHORT_GRAPHEME_BYTES = 5 };
    Span replacement;
    if (!cursor->grapheme_size) {
        size_t size = cursor->grapheme_size = first_grapheme_size(cursor->rest);
        Span grapheme = span_slice(cursor->rest, 0, size);
        if (size <= MAX_SHORT_GRAPHEME_BYTES && find(map, grapheme, &replacement)) {
            take(cursor, size);
            return replacement;
        }
    }
    Span character = take(cursor, first_character(cursor->rest).size);
    return find(map, character, &replacement) ? replacement : character;
}
