// Shared by the files that place changes. A patch is one end of a change, at its bytes.
#pragma once

#include "lib/edit/layout.h"
#include "lib/edit/rewrite.h"
#include "lib/files/cuda_string.h"

// At one offset, ends of earlier code come first, then starts of later code, then a replacement.
typedef enum { SIDE_CLOSES, SIDE_OPENS, SIDE_REPLACES } Side;

typedef struct {
    Outline *outline;
    uint32_t offset, length;
    const char *text;
    const char *old; // for old toolkits, if it is guarded; NULL for the source as it was
    Guarding guarding;
    Side side;
    int rank; // of the code that it belongs to: the outer comes first when opening and last when closing
    uint32_t partner; // the offset of the change's other end
    bool whole_lines;
    bool written_out;     // a whole use of a macro, or its arguments: it is needed even with the full mask
    const Change *change; // NULL for a patch of our own
    uint32_t context;     // the expansion in whose macro it lies, until macros.c has settled that; else 0
} Patch;

struct Rewriter {
    Program *program;
    Sources *sources;
    GHashTable *hip_files, *inline_files; // SourceFile *
    const GPtrArray *changes;
    GPtrArray *patches;
    GArray *refusals;
    GHashTable *unfolded;     // Token *: the names of macro uses that are written out in place
    GHashTable *inline_ends;  // Token *: after these something closes on the same line
    GHashTable *indent_units; // Outline * -> const char *
    GArray *indented;         // Span
    GPtrArray *folded;        // Folded *: the ends of changes inside those uses
    GStringChunk *strings;
    bool again;
};

typedef struct {
    const Change *change;
    uint32_t first, last; // pieces
    Side side;
    int rank;
    const char *text;
} Folded;

// A barrier in a test goes inside the vote on that test, at the same bytes.
static inline bool cuts_test(const Change *change)
{
    return change->gap && change->kind == CHANGE_WRAP;
}

// place.c
const char *rewriter_text(Rewriter *r, const char *format, ...) G_GNUC_PRINTF(2, 3);
Patch *patch_add(Rewriter *r, const Change *change, Outline *outline, size_t offset, Side side,
                 const char *text);
void rewriter_refuse(Rewriter *r, const Change *change, const char *why);
int rank_of(const Change *change);
const char *for_old_toolkits(Rewriter *r, const char *text);
gint patch_order(gconstpointer a, gconstpointer b);

// layout.c
size_t line_start_at(const Outline *outline, size_t offset);
const char *indent_unit(Rewriter *r, const Outline *outline);
// Ends each of the lines as the file does, and indents it. A leading tab stands for one more level.
const char *as_lines(Rewriter *r, const Outline *outline, size_t offset, const char *indent,
                     const char *lines);
const char *as_one_line(Rewriter *r, const char *lines);
void note_layout(Rewriter *r, const Change *change, Place from, Place to);
void lay_out_statement(Rewriter *r, const Change *change, Place from, Place to);
void lay_out_parameter(Rewriter *r, const Change *change, Place close);

// macros.c
void settle_macros(Rewriter *r);

// unfold.c
// Asks for the macro use that holds a piece to be written out. False if that is not possible.
bool unfold(Rewriter *r, const Change *change, uint32_t piece);
bool is_unfolded(const Rewriter *r, const Stream *stream, uint32_t piece);
void write_unfolded(Rewriter *r);

// styles.c
void styles_choose(Rewriter *r);
GuardStyle style_of(const Rewriter *r, const Outline *outline);

// guards.c
const char *guard_condition(const Rewriter *r, const Outline *outline);
void guard_duplicates(Rewriter *r);
// Such text gets only edits that stay within a line. And a string takes as many values as it has
// placeholders, so no edit may repeat or drop one.
void refuse_edits_of_assembled_text(Rewriter *r);
// `patches` are those of one file, in order.
GArray *guarded_edits(Rewriter *r, const GPtrArray *patches);

// What a file's edits need to have been defined.
typedef struct {
    Outline *outline;
    unsigned names;   // bit N stands for the Nth name that the block can map
    unsigned helpers; // the same for the helpers that vote
    bool barrier;
    size_t first_edit;
    Outline *host; // the header that defines it all for the file, or NULL
} Needs;

static inline bool needs_prologue(const Needs *needs)
{
    return needs->names || needs->helpers || needs->barrier;
}

// hosts.c
// Sets the `host` of those Needs that can share one. `enclosed` holds the Outline * that are included inside
// braces.
void hosts_choose(Rewriter *r, GArray *all, GHashTable *enclosed);

// prologue.c
// Whether the token is the name in a #define that is spelled as the block's are.
bool prologue_is_shim(const Outline *outline, uint32_t name);
bool prologue_is_in(const Outline *outline);
// Adds the macro block and the helper wherever patches need them, and names the helper.
bool add_prologues(Rewriter *r, GError **error);
