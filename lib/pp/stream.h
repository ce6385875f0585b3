// A translation unit after preprocessing. Each token remembers where it was spelled and through which macros
// it came, which libclang does not tell.
#pragma once

#include "lib/pp/outline.h"
#include <stdio.h>

typedef struct {
    Outline *outline;
    uint32_t token;
} Place;

enum {
    PIECE_SPACE = 1,   // white space goes before it
    PIECE_PASTED = 2,  // made by ##; its place is that of the first operand
    PIECE_STRUNG = 4,  // made by #; see Stream.strung
    PIECE_PAINTED = 8, // names a macro that must not expand again
    PIECE_INCLUDE = 16 // a whole #include line for a standard header
};

typedef struct {
    const char *text;
    Outline *outline;
    uint32_t token;
    uint32_t context;        // the expansion in whose macro body it is spelled; 0 in plain text
    uint32_t outermost : 24; // the expansion in plain text that produced it, or 0
    uint32_t kind : 3;
    uint32_t flags : 5;
    uint32_t partner; // see piece_partner
} Piece;

typedef struct {
    Macro *macro;
    Piece name, close; // of the use; `close` is the name again for an object-like macro
    Piece open;
    uint32_t before; // the first piece that it gives, or else the one that follows it
    bool varies;     // it gives other text in another build; only the loader can tell
} Expansion;

typedef struct {
    Outline *outline;
    uint32_t arm;
    uint32_t before;       // the piece that follows it
    uint32_t end;          // of the arm that is taken: the piece after it
    guint definitions_end; // the same in Stream.definitions
    bool taken;
} ArmVisit;

typedef struct {
    Outline *outline;
    uint32_t first, end;   // pieces
    const char *chosen_by; // the macro that names it, or a file that includes it; else NULL
} FileVisit;

typedef enum {
    DEFINED_BY_HOST,     // by the host's compiler or headers, which differ from build to build
    DEFINED_BY_WORLD,    // see worlds.h
    DEFINED_BY_FLAG,     // Pass.flags
    DEFINED_BY_PREAMBLE, // Pass.preamble
    DEFINED_BY_SOURCE,
} Definer;

// A #define or #undef that was obeyed.
typedef struct {
    Place name;
    Macro *macro; // NULL for #undef
    Definer definer;
    guint arms_before; // the length of Stream.arms at the time
} Definition;

// An #include of a file that cannot be read, or is neither in the tree nor a header of the system or the
// toolkit.
typedef struct {
    Place hash;
    const char *name;
    bool quoted;
    uint32_t before; // the piece that follows it
} MissingInclude;

// An #include that may mean several files of the tree.
typedef struct {
    Place hash;
    const GPtrArray *candidates; // SourceFile *
    SourceFile *chosen;
    uint32_t before; // the piece that follows it
} AmbiguousInclude;

typedef struct Stream {
    SourceFile *main;
    Piece *pieces; // followed by one empty piece
    uint32_t count;
    uint32_t unbalanced; // a bracket without a partner, or NOWHERE
    uint32_t nesting;    // of the deepest bracket
    uint32_t probes;     // the first piece of the uses that we made up for unused macros
    GArray *expansions;  // Expansion; element 0 is unused
    GArray *arms;        // ArmVisit, in order
    GArray *files;       // FileVisit
    GArray *definitions; // Definition, in order
    GArray *missing;     // MissingInclude
    GArray *ambiguous;   // AmbiguousInclude
    bool rejected;       // it ran into an #error
    GHashTable *strung;  // the text of a strung piece -> GArray of the Piece that it quotes
    const char *failure; // why there are no pieces: a limit, a merge conflict, an unclosed macro use; or NULL
} Stream;

// Copies `count` pieces and the empty one after them.
void stream_set_pieces(Stream *stream, const Piece *pieces, uint32_t count);

// Whether a process that is forked from now on gets the pieces. A worker needs only those of its own unit.
void stream_pass_on_fork(Stream *stream, bool passes);

void stream_free(Stream *stream);

#define TOO_MANY_TOKENS "it expands to more than 8 million tokens"

// Prints `PATH:LINE: pieces` for each source line that gave any, and then the failure if there is one.
void stream_dump(const Stream *stream, FILE *out);

static inline const Piece *piece_at(const Stream *stream, uint32_t index)
{
    return &stream->pieces[MIN(index, stream->count)];
}

static inline const char *piece_text(const Stream *stream, uint32_t index)
{
    return piece_at(stream, index)->text;
}

static inline bool piece_is(const Stream *stream, uint32_t index, const char *text)
{
    return same(piece_text(stream, index), text);
}

static inline const Token *piece_token(const Piece *piece)
{
    return token_at(piece->outline, piece->token);
}

static inline const Expansion *expansion_at(const Stream *stream, uint32_t index)
{
    return &g_array_index(stream->expansions, Expansion, index);
}

// +1 for an opening bracket, -1 for a closing one, else 0.
static inline int bracket_step(const char *text)
{
    return (*text == '(' || *text == '[' || *text == '{') - (*text == ')' || *text == ']' || *text == '}');
}

void stream_match_brackets(Stream *stream);

// The partner of a bracket, in either direction; NOWHERE if it has none.
static inline uint32_t piece_partner(const Stream *stream, uint32_t bracket)
{
    return bracket < stream->count ? stream->pieces[bracket].partner : NOWHERE;
}

// The first piece in [from, end) outside brackets that is one of `words`; `end` if there is none.
uint32_t piece_find(const Stream *stream, uint32_t from, uint32_t end, const char *words);

// The `>` that closes the `<` at `open`, if the two can be a template's; else NOWHERE.
uint32_t piece_closing_angle(const Stream *stream, uint32_t open, uint32_t end);

// The comma that ends the argument or parameter at `from`; `end` if it is the last.
uint32_t piece_next_comma(const Stream *stream, uint32_t from, uint32_t end);

// The piece itself, or the name of the macro use that stands for it in `context`; NULL if neither exists.
const Piece *piece_seen_from(const Stream *stream, const Piece *piece, uint32_t context);

// The tokens, all in `context`, whose expansion is exactly the pieces [first, last].
bool stream_spelling(const Stream *stream, uint32_t first, uint32_t last, uint32_t context, Place *from,
                     Place *to);

// The pieces [first, last] as the user wrote them if that is possible, or else expanded.
char *stream_quote(const Stream *stream, uint32_t first, uint32_t last);

// The name before piece `open`, past any template arguments or launch configuration; or NOWHERE.
uint32_t called_name(const Stream *stream, uint32_t open);
