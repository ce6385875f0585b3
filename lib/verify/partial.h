// Compiles as much device code as will, of a unit that does not compile as a whole.
#pragma once

#include "lib/verify/compile.h"

// What it took to get a unit compiled.
typedef struct {
    GPtrArray *failures; // Attempt *: those whose errors were cut, in order
    char *text;          // what was left; NULL if that did not compile either
} Cuts;

void cuts_clear(Cuts *cuts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cuts, cuts_clear)

// Takes the failed attempt on the whole unit, which may be NULL. Its errors save a round.
void cuts_start_from(Cuts *cuts, Compilation *compilation, Attempt *whole);

// `probes` holds Helper *. It first makes the cuts of `like`, and notes its own in `cuts`.
// Sets `*attempt` to NULL if nothing could be saved, and leaves in the compilation what stands in for missing
// parts. False with an error if the stage cannot be written.
bool compile_partly(Compilation *compilation, Stage *stage, const GPtrArray *probes, const Cuts *like,
                    Cuts *cuts, Attempt **attempt, GError **error);
