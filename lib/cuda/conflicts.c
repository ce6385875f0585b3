#include "lib/cuda/conflicts.h"
#include "lib/cuda/prefilter.h"

void note_conflicts(Sources *sources, GPtrArray *problems)
{
    EACH (SourceFile, file, sources->tree->files) {
        if (!file->named || file->language != LANGUAGE_C_FAMILY || !(file->hints & HINT_CONFLICT) ||
            !(file->hints & (HINT_WARP | HINT_SHARED) || looks_like_cuda(sources, file)))
            continue;
        const char *cause = outline_conflict(sources_outline(sources, file));
        g_autofree char *head = g_strconcat(file->path, ": ", NULL);
        bool noted = false;
        EACH (char, problem, problems)
            noted |= g_str_has_prefix(problem, head);
        if (cause && !noted)
            g_ptr_array_add(problems, g_strconcat(head, "not analysed: ", cause, NULL));
    }
}
