// What a command found and did, and the formats in which that is told. Each format fills a page; printing
// it is left to the console.
#pragma once

#include "lib/report/page.h"
#include "lib/verify/verify.h"

typedef enum { FORMAT_TEXT, FORMAT_CONCISE, FORMAT_JSON, FORMAT_SARIF, FORMAT_GITHUB } Format;

// What became of the edits.
typedef enum {
    EDITS_UNUSED,  // `check`
    EDITS_SHOWN,   // as a diff
    EDITS_MAILED,  // as a patch
    EDITS_WRITTEN, // to the files; spans then lie in the edited text
    EDITS_REFUSED, // nvcc rejected them, or they could not be written
} EditsFate;

// Nothing here is owned by the report.
typedef struct {
    const Tree *tree;
    const GPtrArray *findings;        // Finding *
    const GPtrArray *edits;           // FileEdits *
    const GPtrArray *problems;        // char *: files that could not be analysed
    const GPtrArray *advice;          // Note *: about build files; may be NULL
    const Verification *verification; // NULL if nvcc was not asked
    MaskCounts masks;
    unsigned obstacles;          // see Result
    bool partly_audited;         // see Result
    const char *lacks_instances; // the same
    bool migrates;               // the command's edits settle a legacy site
    bool repairs;                // the run had --repair
    EditsFate fate;
    bool verbose; // text also lists kept sites, and those that got the full mask
} Report;

typedef struct {
    unsigned verdicts[VERDICT_COUNT];          // every legacy site
    unsigned migrated[VERDICT_COUNT];          // those that the edits settle
    unsigned migrated_sites, unmigrated_sites; // kept sites are neither
    unsigned ported;                           // obstacles to the build that the edits settle
    unsigned repaired;                         // other findings that the edits settle
    unsigned errors, warnings;                 // other findings that are left
    unsigned named_files;
} Tally;

// Whether the edits settle the finding and have been handed over.
bool report_settles(const Report *report, const Finding *finding);
Tally report_tally(const Report *report);

// Whether the code is migrated, and may now fail for this finding.
bool report_leaves_unsafe(const Report *report, const Finding *finding);

// Whether such a finding is left, or an error, or with `deny_warnings` a warning.
bool report_has_failures(const Report *report, bool deny_warnings);

void report_render(const Report *report, Format format, Page *page);

// One for each format; text.c has the first two.
void report_text(const Report *report, Page *page);
void report_concise(const Report *report, Page *page);
void report_json(const Report *report, Page *page);
void report_sarif(const Report *report, Page *page);
void report_github(const Report *report, Page *page);

// One finding as the text format shows it, without its notes.
void report_finding(const Finding *finding, Page *page);
// A note for each assumption on which its verdict rests.
void report_assumptions(const Finding *finding, Page *page);
