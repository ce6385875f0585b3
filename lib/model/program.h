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
    bool has_pointer;            // see Declaration.is_pointer
    const char *unknown_callers; // why some may be missing, or NULL
    Span unknown_at;             // `file` may be NULL
    Span handed_over_at;         // where host code gives it to a library; `file` is NULL if none does
    Span spelled_at;             // where a text that need not be CUDA seems to call it; the same
} Family;

typedef struct Program {
    Sources *sources;
    Sites *sites;
    GPtrArray *modules;         // Module *
    GPtrArray *routines;        // Routine *, in a fixed order
    GHashTable *assemblies;     // Node * -> Asm *
    GHashTable *site_uses;      // Site * -> GArray of Use
    GPtrArray *owned;           // GPtrArray *: the lists that calls point to
    GPtrArray *parameter_lists; // GArray *: those that declarations point to
    GHashTable *variants;       // the tokens of a body -> its number
    GPtrArray *families;
    GHashTable *site_meanings;   // Site * -> MEANS_ flags
    GHashTable *loose_lambdas;   // Routine *: those that are kept somewhere, and not only called or handed on
    GHashTable *changing_fields; // names of the fields that something other than a constructor writes
    GHashTable *barrier_hosts; // the Token * that opens each body that gets a barrier, which counts as a site
    GStringChunk *strings;
    const char *lacks_instances; // the limit for which some template is analysed as written, or NULL

    // What the loader has seen, and what it could not.
    GHashTable *analysed;    // Token *
    GHashTable *macro_sites; // Site *: those of which some use is a macro of the project
    GHashTable
        *unseen_uses; // Site * -> the SourceFile * that may use its macro in code that was not analysed
    GHashTable *unseen_arms; // the Token * that opens a body -> Span *: an #if in it that no pass could take
    GHashTable *missing_headers; // the same -> the name of a missing header that may use the function
    GHashTable *stand_ins;       // the same, of templates with instances that no module has
    GHashTable *units;           // SourceFile * -> GArray of guint64: a bit for each unit that has the file
    GPtrArray *mains;            // SourceFile *: those units
    GHashTable
        *in_failed_units; // SourceFile * -> the SourceFile * of a unit with it that could not be analysed
} Program;

enum { MEANS_CUDA = 1, MEANS_PROJECT = 2, MEANS_DECLARATION = 4 };

// Whether some use of the site is a call of CUDA's function, is a call of the project's, or declares one.
static inline bool site_means(const Program *program, const Site *site, int meaning)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(program->site_meanings, site)) & meaning;
}

void program_doubt_callers(Program *program, Family *family, Span span, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void program_add_unit(Program *program, const Stream *stream);
int program_count_units(const Program *program, const Declaration *declaration);
// Whether some unit has both declarations.
bool declarations_meet(const Program *program, const Declaration *a, const Declaration *b);
void program_note_unseen_arm(Program *program, const Piece *body, Span span);

static inline const Token *body_token(const Declaration *declaration)
{
    return piece_token(piece_at(declaration->module->stream, declaration->body));
}

Program *program_new(Sources *sources, Sites *sites);
void program_free(Program *program);

// Links the modules afresh; call it again after adding some.
void program_link(Program *program);

Family *family_of(const Declaration *declaration);
// Whether it has callers, but each only for the reason that another build may choose it among overloads.
bool routine_is_only_an_alternative(const Routine *routine);
const Asm *program_asm(Program *program, const Function *function, const Node *node);

// Whether it stands in an #if branch that only GPUs before Volta take.
bool only_runs_in_lockstep(const Program *program, Use use);

// Where a piece is spelled, and where the user sees it: at the outermost macro use, if it comes from a body.
Span piece_span(const Piece *piece);
Span visible_span(const Stream *stream, uint32_t first, uint32_t last);

// The file in which the user sees its name; NULL for text of our own.
SourceFile *declaration_file(const Declaration *declaration);

// Whether the function is one of those made up for unused macros.
bool is_probe(const Declaration *declaration);
