// The runs of one kernel, and the sites that they come to.
#pragma once

#include "lib/trial/kernels.h"

typedef struct {
    TrialSite site;
    unsigned searches;
} KnownSite;

// The lines of own files at which the optimised code has a warp operation.
typedef struct {
    const TrialRequest *request;
    GPtrArray *all;      // KnownSite *
    GHashTable *by_line; // see line_key
} SiteTable;

SiteTable *site_table_new(const Code *code, const TrialRequest *request);
void site_table_free(SiteTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteTable, site_table_free)

// `code` may be any compilation of the unit. NULL if the spot is at none of the sites.
KnownSite *site_table_find(const SiteTable *table, const Code *code, Spot spot);

typedef struct {
    const Code *code;
    const TrialRequest *request;
    const SiteTable *table;
    const Kernel *kernel;
    GPtrArray *sites;  // KnownSite *: those of the kernel
    GPtrArray *sought; // in the second round, those that it is run for
    int64_t steps, comparing_steps;

    unsigned runs;
    unsigned ends[END_COUNT], comparison_ends[END_COUNT];
    unsigned comparisons; // that came to a result
    bool is_long;         // a whole block is too much for one run
    GPtrArray *faults;    // Fault *
    GHashTable *reached;  // KnownSite * -> WAS_ flags
} Series;

Series *series_new(const Code *code, const SiteTable *table, const Kernel *kernel);
void series_free(gpointer data);

static inline bool series_compares(const Series *series)
{
    return series->kernel->old_entry && series->kernel->new_entry;
}

// Makes runs until these steps, or the sets of inputs, are used up.
void series_run(Series *series);

// Why no run came to its end, or else why none could be compared; NULL if all is well.
char *series_note(const Series *series);

// Moves the faults (Fault *) of which `to` has no like, and drops the others.
void faults_move_new(GPtrArray *to, GPtrArray *from);
