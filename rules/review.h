// The policy between the stages: which files and rules a request covers, which sites get a mask, and what is
// reported.
#pragma once

#include "lib/edit/rewrite.h"
#include "lib/plan/barriers.h"
#include "lib/request.h"
#include "rules/audit.h"
#include "rules/proofs.h"

typedef struct {
    Program *program;
    const Request *request;
    const Lanes *lanes;
    Audit *audit;
    GPtrArray *findings;
    GPtrArray *files; // SourceFile *: those whose sites are looked at
    bool audits;      // more than legacy sites is looked for in them
    bool adds_barriers;
    bool audits_masks;    // some rule looks at `_sync` sites
    bool shared_memory;   // some rule needs the functions that use __shared__
    GPtrArray *guards;    // BrokenGuard *
    GPtrArray *demands;   // Demand *: the sites that get a mask
    GPtrArray *doubted;   // Site *: those that --pedantic reports
    GHashTable *unproved; // Site * -> the reason
    MaskCounts counts;
    GPtrArray *problems; // Problem *: those of the audit that are reported
    GHashTable *blamed;  // Site *
    Hazards *hazards;    // NULL unless `shared_memory`
    Barriers *barriers;  // for the exchanges that are to be mended
} Review;

// Chooses the files and checks their guards. Each Finding * goes to `findings`.
Review *review_new(Program *program, const Request *request, GPtrArray *findings);
void review_free(Review *r);

// Whether nothing is audited, though a file has something for the rules.
bool review_leaves_files_out(const Review *r);

// Fills `hazards`, `barriers` and the demands of legacy sites, and returns the routines (Routine *) that
// would get a barrier.
GPtrArray *review_find_hazards(Review *r, const Lanes *lanes, const HazardMemo *hazard_memo);

// Adds the other demands, once the audit has seen every event.
void review_demand_masks(Review *r);

// Reports, once the demands have their verdicts. Mended guards go to the rewriter.
void review_report(Review *r, Rewriter *rewriter);
