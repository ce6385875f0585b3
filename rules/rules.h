// The table of rules: what `--select`, suppression comments, `explain RULE` and SARIF know about each.
#pragma once

#include "lib/finding.h"

typedef struct {
    const char *name;
    Severity severity;
    bool repairable;     // `--repair` can mend it
    const char *summary; // one line
    const char *help;    // paragraphs: why it matters and what to do
    const char *before;  // CUDA that draws the finding
    const char *after;   // the same, mended
} Rule;

const Rule *rule_get(RuleId id);

// RULE_COUNT if no rule has that name.
RuleId rule_find(const char *name);
