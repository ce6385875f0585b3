// The modules of a whole tree, linked: which function a call may run, which declarations belong together,
// and which call is a site.
#pragma once

#include "lib/cuda/sites.h"
#include "lib/model/model.h"

typedef struct {
    Function *function;
    Node *node;
} Use;

// One function as it is spelled, however many units, instances and #if variants it has.
typedef struct Routine {
    Declaration *declaration; // one of its definitions
    GPtrArray *functions;     // Function *: those that are used
    GArray *callers;          // Use
    bool reaches_site;
} Routine;

// The declarations that must change together if a signature does.
typedef struct Family {
    struct Family *merged_into;
    GPtrArray *declarations; // Declaration *, of all modules
    GPtrArray *routines;     // Routine *
    bool address_taken;
    const char *unknown_callers; // why some may be missing, or NULL
    Span unknown_at;
} Family;

typedef struct Program {
    Sources *sources;
    Sites *sites;
    GPtrArray *modules;     // Module *
    GPtrArray *routines;    // Routine *, in a fixed order
    GHashTable *assemblies; // Node * -> Asm *
    GHashTable *site_uses;  // Site * -> GArray of Use
    GPtrArray *owned;       // GPtrArray *: the lists that calls point to
    GHashTable *variants;   // the tokens of a body -> its number
    GPtrArray *families;
} Program;

Program *program_new(Sources *sources, Sites *sites);
void program_free(Program *program);

// Links the modules afresh; call it again after adding some.
void program_link(Program *program);

Family *family_of(const Declaration *declaration);
const Asm *program_asm(Program *program, const Function *function, const Node *node);

// Where a piece is spelled, and where the user sees it: at the outermost macro use, if it comes from a body.
Span piece_span(const Piece *piece);
Span visible_span(const Stream *stream, uint32_t first, uint32_t last);

// The file in which the user sees its name; NULL for text of our own.
SourceFile *declaration_file(const Declaration *declaration);

// Whether the function is one of those made up for unused macros.
bool is_probe(const Declaration *declaration);
