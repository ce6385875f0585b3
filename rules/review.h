// The policy between the stages: which files and rules a request covers, which sites get a mask, and what is
// reported.
#pragma once

#include "lib/edit/rewrite.h"
#include "lib/request.h"
#include "rules/audit.h"

typedef struct {
    Program *program;
    const Request *request;
    const Lanes *lanes;
    Audit *audit;
    GPtrArray *findings;
    GPtrArray *files;    // SourceFile *: those whose sites are looked at
    bool shared_memory;  // some rule needs the functions that use __shared__
    GPtrArray *guards;   // BrokenGuard *
    GPtrArray *demands;  // Demand *: the sites that get a mask
    GPtrArray *proofs;   // Demand *: full masks that are only put to the proof
    GPtrArray *problems; // Problem *: those of the audit that are reported
    GHashTable *blamed;  // Site *
} Review;

// Chooses the files and checks their guards. Each Finding * goes to `findings`.
Review *review_new(Program *program, const Request *request, GPtrArray *findings);
void review_free(Review *r);

// Fills `demands`, once the audit has seen every event.
void review_demand_masks(Review *r, const Lanes *lanes);

// Reports, once the demands have their verdicts. Mended guards go to the rewriter.
void review_report(Review *r, Rewriter *rewriter);
