// A project's own overload of an atomic function is put under a test for the toolkits and GPUs that lack it.
#include "lib/edit/layout.h"
#include "lib/port/names.h"
#include "lib/port/removed.h"
#include "lib/pp/worlds.h"

static void guard(Port *port, const AddedOverload *added, Hit hit)
{
    const Outline *outline = hit.outline;
    uint32_t first = hit.token, last = token_partner(outline, hit.token + 1);
    while (first && !token_at(outline, first - 1)->in_directive &&
           !among(text_at(outline, first - 1), "; { } )"))
        first--;
    bool may_be_for_device = false;
    for (uint32_t at = first; at < hit.token; at++)
        may_be_for_device |=
            !among(text_at(outline, at), "static inline extern __host__ void float double long unsigned int");
    // One in a namespace or a class only hides CUDA's, and a template loses to it.
    if (last == NOWHERE || !may_be_for_device ||
        !(arm_worlds(port->sources, hit.outline, token_at(outline, hit.token)->arm) &
          (worlds_of(WORLD_DEVICE) | worlds_of(WORLD_HOST))) ||
        !is_declarator(outline, hit.token) || bracket_around(outline, hit.token) != NOWHERE ||
        token_is(outline, first, "template") || token_at(outline, hit.token)->in_directive)
        return;
    last = token_is(outline, last + 1, "{") ? token_partner(outline, last + 1) : last + 1;
    last += last != NOWHERE && token_is(outline, last + 1, ";");
    Finding *finding = port_report(port, RULE_DUPLICATE_OVERLOAD, hit_span(hit),
                                   "CUDA has this overload of %s itself since sm_%d",
                                   text_at(outline, hit.token), added->architecture / 10);
    if (last == NOWHERE || token_at(outline, first)->arm != token_at(outline, last)->arm)
        return;
    const bool ends_line = token_at(outline, last + 1)->starts_line;
    const size_t end = token_end(token_at(outline, last)), next_line = next_line_after(outline, last);
    const bool starts_line = token_at(outline, first)->starts_line;
    const size_t offset = token_at(outline, first)->offset;
    port_edit(port, finding, starts_line ? source_position(outline->file, offset).line_start : offset, 0,
              port_text(port, "%s#if CUDART_VERSION < %d || (defined(__CUDA_ARCH__) && __CUDA_ARCH__ < %d)\n",
                        starts_line ? "" : "\n", added->version, added->architecture));
    port_edit(port, finding,
              ends_line ? source_position(outline->file, next_line ? next_line - 1 : end).line_end : end, 0,
              ends_line ? "\n#endif" : "\n#endif\n");
}

static void find_obstacles(Port *port)
{
    for (const AddedOverload *added = added_overloads; added < added_overloads + added_overload_count;
         added++) {
        g_autoptr(GArray) hits =
            names_search(port, port_text(port,
                                         "\\b%s\\s*\\(\\s*%s\\s*\\*\\s*(?:const\\s+|__restrict__\\s+)?\\w*"
                                         "\\s*,\\s*(?:const\\s+)?%s\\s*\\w*\\s*\\)",
                                         added->name, added->first_parameter, added->first_parameter));
        EACH_ITEM (Hit, hit, hits)
            guard(port, added, *hit);
    }
}

// clang-format off
const Rule duplicate_overload_rule = {
    .name = "duplicate-overload",
    .severity = SEVERITY_ERROR,
    .find_obstacles = find_obstacles,
    .summary = "The project defines an atomic function that CUDA has gained since",
    .help = "Many projects have their own `atomicAdd` for `double`, which is a second definition from sm_60 on.\n\n"
            "`shflsync fix --port` keeps it for the toolkits and GPUs that need it.",
    .before = "__device__ double atomicAdd(double *sum, double more);\n",
    .after = "#if CUDART_VERSION < 8000 || (defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600)\n"
             "__device__ double atomicAdd(double *sum, double more);\n"
             "#endif\n",
};
// clang-format on
