// What else stops an old tree on today's toolkit. Each rule that has `find_obstacles` reports findings and
// attaches edits to them; an edit counts only if its finding is still `fixed` at the end.
#pragma once

#include "lib/edit/edits.h"
#include "lib/port/patterns.h"
#include "lib/pp/sources.h"
#include "lib/result.h"
#include "lib/verify/nvcc.h"

typedef struct {
    Finding *finding; // in whose file it lies
    Edit edit;
} PortEdit;

typedef struct Port {
    Sources *sources;
    bool makes_edits; // otherwise the findings are only counted
    GPtrArray *findings;
    GArray *edits;      // PortEdit
    GArray *needs;      // Need, of header.c
    GPtrArray *scripts; // Script *; NULL until port_scripts
    GStringChunk *strings;
    GError *error;

    bool has_sought_nvcc;
    Nvcc *nvcc;
    GPtrArray *wanted; // char *: the numbers that --arch names, such as "90a", from the oldest
} Port;

// With --port, adds the findings, `port_edits` and `build_units` to the result. Otherwise it gives only
// `advice`, and the number of `obstacles` if `counts`. False with an error if --nvcc or --arch is wrong.
bool port_tree(Sources *sources, Result *result, bool counts, GError **error);

// A finding that no edit settles yet. NULL if it is suppressed.
Finding *port_report(Port *port, RuleId rule, Span span, const char *format, ...) G_GNUC_PRINTF(4, 5);

// For one that need not stop the build. Takes NULL too.
void port_warn(Finding *finding);

// Takes NULL for the finding too. Each line of `text` gets the file's line end.
void port_edit(Port *port, Finding *finding, size_t offset, size_t length, const char *text);

// Leaves the finding to the user after all.
void port_withdraw(Finding *finding, const char *why);

// Whether its name is that of a C or C++ unit.
bool is_host_unit(const SourceFile *file);

// A text that lasts as long as the port.
const char *port_text(Port *port, const char *format, ...) G_GNUC_PRINTF(2, 3);

// The toolkit to port to: the nvcc that verifies, or else CUDA 13.0. Its version is as in CUDA_VERSION.
int port_toolkit_version(Port *port);
const char *port_toolkit_name(Port *port);
bool port_toolkit_accepts(Port *port, const char *number);
const char *port_default_architecture(Port *port);
const GPtrArray *port_wanted_architectures(Port *port);
