#include "lib/lower/tally.h"

struct Tally {
    GHashTable *tokens, *bodies; // see place_of
    size_t given, given_edited, lowered, instances;
};

Tally *tally_new(void)
{
    if (!dump_is_wanted("work"))
        return NULL;
    const Tally tally = {.tokens = g_hash_table_new(NULL, NULL), .bodies = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&tally, sizeof tally);
}

// Each use of a macro has tokens of its own.
static gpointer place_of(const Stream *stream, uint32_t at)
{
    uint64_t place = GPOINTER_TO_SIZE(piece_token(piece_at(stream, at)));
    for (uint32_t context = piece_at(stream, at)->context; context;
         context = expansion_at(stream, context)->name.context)
        place = hash_mix(place, GPOINTER_TO_SIZE(piece_token(&expansion_at(stream, context)->name)));
    return GSIZE_TO_POINTER(place);
}

void tally_add(Tally *tally, const ParseJob *job)
{
    if (!tally || !job->module)
        return;
    const bool is_edited = job->stubs != NULL;
    for (uint32_t at = 0; at < job->stream->count; at++) {
        if (job->slice->marks[at] & MARK_OMITTED)
            continue;
        *(is_edited ? &tally->given_edited : &tally->given) += job->module->parses;
        if (!is_edited)
            g_hash_table_add(tally->tokens, place_of(job->stream, at));
    }
    for (const Function *function = job->module->functions; function && !is_edited;
         function = function->next) {
        const bool is_instance = function->declaration->is_template && !function->is_pattern;
        ++*(is_instance ? &tally->instances : &tally->lowered);
        g_hash_table_add(tally->bodies, place_of(job->stream, function->declaration->body));
    }
}

void tally_print_and_free(Tally *tally)
{
    if (!tally)
        return;
    const guint tokens = g_hash_table_size(tally->tokens), bodies = g_hash_table_size(tally->bodies);
    g_printerr("work: libclang got %zu tokens, %.2f for each of %u distinct ones, and %zu of edited code\n",
               tally->given, (double)tally->given / MAX(tokens, 1), tokens, tally->given_edited);
    g_printerr("work: %zu bodies and %zu instances were lowered, %.2f for each of %u distinct bodies\n",
               tally->lowered, tally->instances, (double)(tally->lowered + tally->instances) / MAX(bodies, 1),
               bodies);
    g_hash_table_unref(tally->tokens);
    g_hash_table_unref(tally->bodies);
    g_free(tally);
}
