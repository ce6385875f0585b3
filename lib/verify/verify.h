// Asks nvcc about a staged copy of the tree, and runs the kernels that it makes. It prints nothing and leaves
// the tree alone.
#pragma once

#include "lib/edit/edits.h"
#include "lib/result.h"

typedef struct {
    SourceFile *file; // NULL if the place is outside the tree
    char *path;       // for display; the unit's own if the compiler named no place
    unsigned line;    // in the edited text for an added error, otherwise in the file on disk; 0 if unknown
    unsigned edited_line; // in the edited text, which is the file on disk once `fix` has written
    char *message;        // the compiler's words, without place and severity
    char *source;         // the text of that line, or NULL
    char *architecture;
} CompileError;

// From best to worst.
typedef enum {
    UNIT_COMPILES,
    UNIT_FAILS_AT_MANUAL_SITES, // and nowhere else
    UNIT_FAILS_ANYWAY,          // for reasons that the edits did not add
    UNIT_TIMED_OUT,
    UNIT_REJECTED, // the edits add an error; from verify_tree, any error
} UnitOutcome;

typedef struct {
    SourceFile *file;
    char *path;          // for display: the name under which it was compiled, such as a .cu symlink
    UnitOutcome outcome; // the worst over the architectures
    GPtrArray *errors;   // CompileError *: those that explain the outcome
    GPtrArray
        *stalled; // Finding *, owned by the Result: if it timed out, its edited sites that no unit reached
    bool is_of_build; // one of Result.build_units
    bool partial;     // it does not compile, but its device code did once the parts at fault were cut out
} UnitReport;

// A line with a warp operation, in the code that was compiled.
typedef struct {
    Span span;
    bool executed, diverged, compared;
} OperationLine;

typedef struct {
    char *nvcc_version;       // such as "13.0.88"; NULL if there is no nvcc, and then the arrays are empty
    GPtrArray *architectures; // char *
    GPtrArray *units;         // UnitReport *, by path
    bool rejected;            // some unit is UNIT_REJECTED: write nothing, and exit 3
    bool ports;               // every unit was compiled, and its errors are findings
    bool nvcc_broke;          // on every unit, nvcc failed without blaming a line

    // From verify_edits only.
    unsigned edited_sites;  // findings that are `fixed` and are not guards
    unsigned reached_sites; // those of them for which nvcc made code that ptxas accepted
    GPtrArray *unreached;   // Finding *, owned by the Result: the others

    // The trial run. From verify_edits the sites are those that were reached, and otherwise `operations`.
    bool ran;
    bool only_ran;        // from verify_by_running: a unit that "compiles" has only been taken as far as PTX
    bool compares;        // there is old code
    const char *revision; // that of verify_against
    unsigned kernels, compared_kernels, new_kernels;
    unsigned compiled_sites, executed_sites, diverged_sites, compared_sites;
    GArray *operations;    // OperationLine, by path and offset
    GPtrArray *unexecuted; // Span *, into findings of the Result or into `operations`
    GPtrArray *uncompared; // the same: those that were executed, but not compared with the old code
    GPtrArray *undiverged; // the same: those that only whole warps executed
    GPtrArray *disproved;  // Finding *: for an edited site, at its span, a witness against its edit
    GPtrArray *warnings;   // Finding *: the other witnesses; those that the old code lacks are errors
    GPtrArray *notes;      // char *: "PATH: text" about kernels that could not be run to their end
    GPtrArray *problems;   // char *: "PATH:LINE: cause" for each named .ptx file that is malformed
} Verification;

// Compiles the units that hold an edit, and compares their results with those of the tree as it stands. No
// nvcc on PATH is not an error. NULL with an error if the settings name an nvcc that does not run or an
// architecture that it lacks, or if the copy cannot be staged. On Ctrl-C it ends its compilers, removes its
// files and lets the signal take its course.
Verification *verify_edits(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                           GError **error);

// The same for edits that were planned anew. Units on which nvcc timed out in `earlier` are not tried again.
Verification *verify_edits_again(Tree *tree, const Result *result, const Verification *earlier,
                                 const Settings *settings, Progress progress, GError **error);

// The same for the tree as it stands: every named CUDA file, and the units of `result` that reach a named
// header. Legacy sites count as errors like any other.
Verification *verify_tree(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                          GError **error);

// The same, but only what the git revision lacks counts as an error, and the kernels' results are compared
// with the revision's. NULL with an error if git does not know it.
Verification *verify_against(Tree *tree, const Result *result, const char *revision, const Settings *settings,
                             Progress progress, GError **error);

// Only runs the tree as it stands, and its named .ptx files. A unit that does not compile is no rejection.
Verification *verify_by_running(Tree *tree, const Result *result, const Settings *settings, Progress progress,
                                GError **error);
void verification_free(Verification *verification);
