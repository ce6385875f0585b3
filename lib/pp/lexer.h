// Splits the bytes of a C-family file into preprocessing tokens. It accepts any input.
#pragma once

#include "lib/base.h"
#include <string.h>

typedef enum { TOKEN_NAME, TOKEN_NUMBER, TOKEN_STRING, TOKEN_CHARACTER, TOKEN_PUNCTUATOR } TokenKind;

typedef struct {
    const char *text; // without line splices
    uint32_t offset, length;
    uint32_t arm; // the innermost #if arm; set by the outline
    uint8_t kind;
    bool starts_line : 1;
    bool after_space : 1;
    bool in_directive : 1;

} Token;

typedef struct {
    uint32_t offset, length;
} Comment;

// Returns an array of Token whose texts live in `strings`. A NUL must follow `text`. `comments` may be NULL.
GArray *lex(const char *text, size_t size, GStringChunk *strings, GArray *comments);

// The length of the line splice at `text`, or 0. `text` must be NUL-terminated.
size_t splice_length(const char *text);

// The length of the Unicode space, zero-width character or byte order mark at `text`, or 0.
size_t wide_space_length(const char *text);

// The number of bytes at `text` that can be part of a name.
size_t name_length(const char *text);

// `&&` for `and`, and so on; any other word itself. Such a token is a punctuator, but keeps its text.
const char *operator_of_word(const char *word);

static inline bool is_name_byte(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

// Whether a template engine chooses between texts there, as with `% if` or `{% if %}`.
bool has_template_lines(const Token *tokens, size_t count);

// Whether it puts values there, as with `{{ name }}`, `%(name)d`, `${name}` or `@NAME@`.
bool has_placeholders(const Token *tokens, size_t count);
