// The last line of a run: what was done, what is left, and what to run next.
#pragma once

#include "lib/report/report.h"

// How the user can carry on, as shell words.
typedef struct {
    const char *arguments; // the paths and the flags that shape the edits, each after a space
    const char *apply;     // the command that applies a diff or a patch; NULL for other runs
} NextSteps;

void summary_line(const Report *report, const NextSteps *next, Page *page);

// "Not safe to run yet: ..."; empty if it is, as far as is known.
char *summary_of_what_is_unsafe(const Report *report);

// "1 manual site, 2 warnings" and the like, for all else that is left after the edits; empty if nothing is.
char *summary_of_what_is_left(const Report *report);

// The last line of `verify`.
void summary_of_verify(const Report *report, const NextSteps *next, Page *page);

// A word quoted for the shell, if it needs that.
char *shell_word(const char *word);
