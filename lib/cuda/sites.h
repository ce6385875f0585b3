// The sites of a run: each spelling of a warp primitive. The lexer finds them, so none is lost to a failed
// parse.
#pragma once

#include "lib/cuda/asm.h"
#include "lib/cuda/primitives.h"
#include "lib/finding.h"
#include "lib/pp/preprocess.h"

typedef struct Site {
    Place place;
    Span span;
    const Primitive *primitive; // NULL for PTX, and for a pasted name that no use completes
    bool is_ptx;
    bool has_mask;
    bool is_vote;
    bool tentative;   // a site only if the analysis says so: a bare `any`, or PTX in a string outside asm
    bool handed_on;   // a tentative one that is a macro's argument or alias, and so needs a call to count
    const char *kept; // why it must stay as it is, or NULL

} Site;

// A project's function that the toolkit has too, so that the two clash.
typedef struct {
    Outline *outline;
    uint32_t first, last, name; // tokens
} Duplicate;

typedef struct {
    Sources *sources;
    GPtrArray *all;        // Site *
    GHashTable *by_byte;   // the address of a site's first byte -> Site *
    GHashTable *scanned;   // Outline *
    GPtrArray *duplicates; // Duplicate *
    GHashTable *hidden;    // those declarations, as Pass.hidden wants them
} Sites;

Sites *sites_new(Sources *sources);
void sites_free(Sites *sites);

// Adds the sites of a file, once.
void sites_scan(Sites *sites, Outline *outline);

// The site that a piece of a stream spells, or NULL. Adds those that only pasting brings about.
Site *site_of_piece(Sites *sites, const Piece *piece);
Site *site_of_instruction(Sites *sites, const Asm *statement, const PtxInstruction *instruction);

RuleId site_rule(const Site *site);

// Whether the name at `token` is that of a function being declared, going by the tokens alone.
bool declares_function(const Outline *outline, uint32_t token);

// The first token of the declaration or statement that holds `token`.
uint32_t declaration_start(const Outline *outline, uint32_t token);
