// The steps that the commands share: analyse, verify, report. A step that fails has said why.
#pragma once

#include "lib/engine.h"
#include "lib/report/summary.h"
#include "tool/commands.h"

typedef struct {
    const Options *options;
    Tree *tree;
    Result *result;
    Verification *verification; // NULL until nvcc has been asked
    GPtrArray *migration;       // FileEdits *: the edits without the port's, once those have been added
    EditsFate fate;
    GPtrArray *withheld, *voted; // see Request; NULL until the edits are verified
} Run;

void run_clear(Run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

// The operands, as tree_open takes them.
const char *const *run_paths(const Options *options);

// Opens the tree and runs the engine. The request's settings and progress are filled in here.
bool run_analyse(Run *run, const char *const *paths, Request request);

// The same for the operands, and for a command that wants edits.
bool run_plan_edits(Run *run);

// Moves findings and edits from the CUDA in strings to the files that hold them, and adds the port's edits.
// It comes after all compiling.
bool run_gather_edits(Run *run);

// Compiles the edits if the flags or `by_default` say so, and gathers them. If nvcc rejects them, the
// fate is EDITS_REFUSED.
bool run_verify_edits(Run *run, bool by_default);

// False if nvcc itself failed on every unit, as it does without a host compiler.
bool run_nvcc_worked(const Run *run);

// Prints the error, frees it, and returns STATUS_TROUBLE.
Status run_fail(GError *error);

// Sends the command's product to the file that -o names, or else to standard output.
bool run_output(const Run *run, const GString *text);
bool run_outputs_to_file(const Run *run);

Report run_report(const Run *run);

// Prints the findings to `stream`, or for `check -o` to its file, and then the summary line.
// `apply` is as in NextSteps. Returns the exit status.
Status run_finish(const Run *run, Channel stream, const char *apply);

// NextSteps.arguments.
char *run_repeated_arguments(const Run *run);

// Where the summary line goes when the findings go to `stream`: only the text format has room for it.
Channel run_summary_stream(const Run *run, Channel stream);
