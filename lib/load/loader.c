// Each round parses what is new in the builds of the planned passes.
#include "lib/limits.h"
#include "lib/load/builds.h"
#include "lib/load/recipe.h"

// A build that a worker has been given.
typedef struct {
    ParseJob job;
    Closure *closure;
    GArray *meanings; // uint64_t: those that are new in it
} Parsing;

Loader *loader_new(Program *program, Progress progress, GPtrArray *problems)
{
    Loader *loader = g_new(Loader, 1);
    *loader = (Loader){
        .program = program,
        .sources = program->sources,
        .progress = progress,
        .problems = problems,
        .schedule = {program->sources, g_ptr_array_new_with_free_func(planned_pass_free)},
        .streams = g_ptr_array_new_with_free_func((GDestroyNotify)stream_free),
        .recipes = g_ptr_array_new_with_free_func(recipe_free),
        .files = g_hash_table_new(NULL, NULL),
        .attempts = g_hash_table_new(NULL, NULL),
        .mentions = mentions_new(program->sources),
        .texts = arm_texts_new(program->sources),
        .given = {g_strcmp0(g_getenv("SHFLSYNC_SHORTCUTS"), "0") ? g_hash_table_new(NULL, NULL) : NULL,
                  g_hash_table_new(NULL, NULL), limits[LIMIT_INSTANCE_TOKENS] / 4},
        .covered = g_hash_table_new(NULL, NULL),
        .edited = g_hash_table_new(NULL, NULL),
        .on_paths = g_hash_table_new(NULL, NULL),
        .asked = g_hash_table_new(NULL, NULL),
        .failed = g_hash_table_new(NULL, NULL),
    };
    return loader;
}

void loader_free(Loader *loader)
{
    GHashTable *tables[] = {loader->files,  loader->attempts,       loader->failed,
                            loader->asked,  loader->given.meanings, loader->covered,
                            loader->edited, loader->on_paths,       loader->given.bodies};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_clear_pointer(&tables[i], g_hash_table_unref);
    g_clear_pointer(&loader->fragments, fragments_free);
    mentions_free(loader->mentions);
    arm_texts_free(loader->texts);
    g_clear_pointer(&loader->pool, workers_free);
    g_ptr_array_unref(loader->schedule.planned);
    g_ptr_array_unref(loader->streams);
    g_ptr_array_unref(loader->recipes);
    g_free(loader);
}

static bool shows_sharing(const Stream *stream, uint32_t at)
{
    const char *name = piece_text(stream, at);
    const SourceFile *file = piece_at(stream, at)->outline->file;
    if (same(name, "volatile"))
        return (!is_asm_keyword(piece_text(stream, at - 1)) ||
                strstr(piece_text(stream, at + 2), ".volatile")) &&
               file && strstr(file->text, "threadIdx");
    return same(name, "__shared__") || same(name, "this_thread_block") ||
           g_str_has_prefix(name, "__syncthreads");
}

GArray *wanted_pieces(Loader *loader, const Stream *stream)
{
    Sites *sites = loader->program->sites;
    GArray *wanted = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t at = 0; at < stream->count; at++) {
        const Piece *piece = &stream->pieces[at];
        if (piece->text[0] == '{' && g_hash_table_contains(loader->edited, piece_token(piece)))
            g_array_append_val(wanted, at);
        if (piece->kind != TOKEN_NAME || !strchr("_abtv", piece->text[0]))
            continue;
        // A macro may make a member's name of its argument, as in `matrix.all()`.
        bool is_member = piece->text[0] != '_' && among(piece_text(stream, at - 1), ". ->");
        bool wants =
            (!is_member && wants_site(loader, site_of_piece(sites, piece))) ||
            (loader->shared_memory && shows_sharing(stream, at) && piece->outline->file &&
             piece->outline->file->named && g_hash_table_contains(loader->files, piece->outline->file));
        g_autoptr(Asm) statement = is_asm_keyword(piece->text) ? asm_read(stream, at) : NULL;
        for (guint i = 0; statement && i < statement->instructions->len; i++)
            wants |= wants_site(
                loader, site_of_instruction(sites, statement,
                                            &g_array_index(statement->instructions, PtxInstruction, i)));
        if (wants)
            g_array_append_val(wanted, at);
    }
    return wanted;
}

void scan_sites_below(Loader *loader, SourceFile *file)
{
    g_autoptr(GPtrArray) included = file ? sources_below(loader->sources, file) : NULL;
    EACH (SourceFile, one, included)
        if (one->outline)
            sites_scan(loader->program->sites, one->outline);
}

static void account_for(Program *program, const Stream *stream, const Piece *piece)
{
    if (piece->kind == TOKEN_NAME || piece->kind == TOKEN_STRING)
        g_hash_table_add(program->analysed, (Token *)piece_token(piece));
    if (piece->flags & PIECE_STRUNG)
        EACH_ITEM (Piece, quoted, (GArray *)g_hash_table_lookup(stream->strung, piece->text))
            account_for(program, stream, quoted);
}

// A token is accounted for if it was lowered, or if the closure weighed its name and left it off every path.
static bool is_settled(const Closure *closure, const Item *item, const char *name, bool lowered)
{
    const ItemFacts *facts = item ? facts_of(&closure->slice, item) : NULL;
    if (facts && facts->on_path)
        return lowered || !facts->is_lowered;
    return g_hash_table_contains(closure->slice.path_names, name) ||
           (strchr("_ab", *name) && primitive_find(name));
}

static void account_for_build(Program *program, const Closure *closure, bool lowered)
{
    const Stream *stream = closure->stream;
    for (uint32_t at = 0; at < stream->count; at++) {
        const Piece *piece = piece_at(stream, at);
        if ((piece->kind == TOKEN_NAME || piece->kind == TOKEN_STRING) &&
            is_settled(closure, index_item_at(closure->index, at), piece->text, lowered))
            account_for(program, stream, piece);
    }
    for (guint i = 1; i < stream->expansions->len; i++) {
        const Expansion *use = expansion_at(stream, i);
        const Item *item = closure_item_using(closure, use);
        Site *site = site_of_piece(program->sites, &use->name);
        if (site)
            g_hash_table_add(program->macro_sites, site);
        if (site || is_settled(closure, item, use->name.text, lowered))
            account_for(program, stream, &use->name);
        for (uint32_t at = use->name.token; use->name.outline == use->close.outline &&
                                            use->name.context == use->close.context && at < use->close.token;
             at++) {
            const Token *token = token_at(use->name.outline, at);
            if (token->kind == TOKEN_NAME && !primitive_find(token->text) &&
                is_settled(closure, item, token->text, lowered))
                g_hash_table_add(program->analysed, (Token *)token);
        }
    }
}

// The unit may give its own meaning to any function of the files that it includes.
static void give_up_unit(Loader *loader, SourceFile *main, const char *failure)
{
    if (!g_hash_table_add(loader->failed, main))
        return;
    // Nested dispatch macros in host code must not close a gate. The sites that it includes stay unjudged or
    // manual.
    if (main->hints & (HINT_WARP | HINT_SHARED) || g_strcmp0(failure, TOO_MANY_TOKENS))
        g_ptr_array_add(loader->problems, g_strdup_printf("%s: not analysed: %s", main->path, failure));
    g_autoptr(GPtrArray) included = sources_below(loader->sources, main);
    EACH (SourceFile, file, included)
        g_hash_table_insert(loader->program->in_failed_units, file, main);
}

// A header of the project that is missing may use what comes before it, and may include any other header.
static void note_missing_headers(Program *program, const Closure *closure)
{
    const Stream *stream = closure->stream;
    const MissingInclude *last = NULL;
    EACH_ITEM (MissingInclude, missing, stream->missing)
        last = missing->quoted ? missing : last;
    EACH (Item, item, last ? closure->index->items : NULL) {
        const Piece *body = piece_at(stream, item->body);
        if (item->kind == ITEM_FUNCTION && facts_of(&closure->slice, item)->on_path &&
            (item->first < last->before || piece_seen_from(stream, body, 0)->outline->file != stream->main))
            g_hash_table_insert(program->missing_headers, (Token *)piece_token(body), (char *)last->name);
    }
}

static void note_paths(Loader *loader, const Closure *closure)
{
    const Stream *stream = closure->stream;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, closure->slice.path_names);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        g_hash_table_add(loader->on_paths, unit_key(stream->main, name));
    EACH (Item, item, closure->index->items)
        for (uint32_t at = item->body; facts_of(&closure->slice, item)->on_path && at < item->last; at++)
            if (piece_is(stream, at, "{"))
                g_hash_table_add(loader->on_paths, unit_key(stream->main, piece_token(piece_at(stream, at))));
}

// A template with an instance in another unit needs to be analysed as written for those that this one hides.
static void note_stand_ins(Program *program, const Closure *closure)
{
    EACH (Item, item, closure->index->items)
        if (facts_of(&closure->slice, item)->stands_in)
            g_hash_table_add(program->stand_ins, (Token *)piece_token(piece_at(closure->stream, item->body)));
    if (closure->lacks_instances)
        program->lacks_instances = closure->lacks_instances;
}

// NULL if the build has nothing new.
static Parsing *start_parsing(Loader *loader, Closure *closure)
{
    g_autoptr(GArray) meanings = closure_cut(closure, &loader->given);
    note_missing_headers(loader->program, closure);
    note_paths(loader, closure);
    note_stand_ins(loader->program, closure);
    program_add_unit(loader->program, closure->stream);
    if (!meanings->len) {
        account_for_build(loader->program, closure, false);
        dump_build(closure, false);
        build_discard(closure);
        return NULL;
    }
    EACH_ITEM (uint64_t, meaning, meanings)
        if (loader->given.meanings)
            g_hash_table_add(loader->given.meanings, GSIZE_TO_POINTER(*meaning));
    dump_build(closure, true);
    g_ptr_array_add(loader->streams, closure->stream);
    Parsing *parsing = g_new(Parsing, 1);
    *parsing = (Parsing){{.stream = closure->stream,
                          .slice = &closure->slice,
                          .standard = closure->planned->pass.flags->standard},
                         closure,
                         g_steal_pointer(&meanings)};
    workers_start(loader->pool, &parsing->job);
    return parsing;
}

static void finish_parsing(Loader *loader, Parsing *parsing, GArray *lost)
{
    ParseJob *job = &parsing->job;
    workers_wait_for(loader->pool, job);
    // Too many instances are the usual reason for a failure.
    if (job->failure && !job->timed_out) {
        closure_withhold_host_code(parsing->closure);
        workers_start(loader->pool, job);
        workers_wait_for(loader->pool, job);
    }
    if (job->module) {
        g_ptr_array_add(loader->program->modules, job->module);
        if (job->module->instances > job->slice->most_instances)
            loader->program->lacks_instances = limit_name(instance_limit(parsing->closure));
        account_for_build(loader->program, parsing->closure, true);
        g_ptr_array_add(loader->recipes, recipe_of(parsing->closure, job->module));
    } else {
        give_up_unit(loader, job->stream->main, job->failure);
        g_array_append_vals(lost, parsing->meanings->data, parsing->meanings->len);
    }
    closure_free(parsing->closure);
    g_array_unref(parsing->meanings);
    g_free(parsing);
}

bool loader_parse(Loader *loader, GError **error)
{
    const guint jobs = (guint)loader->sources->settings->jobs;
    if (!loader->pool && !(loader->pool = workers_new((int)jobs, error)))
        return false;
    g_autoptr(GPtrArray) passes = loader->schedule.planned;
    g_autoptr(GArray) lost = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GQueue running = G_QUEUE_INIT;
    if (dump_is_wanted("builds"))
        g_printerr("round of %u units, after %.1f s of CPU outside the workers\n", passes->len,
                   (double)clock() / CLOCKS_PER_SEC);
    loader->schedule.planned = g_ptr_array_new_with_free_func(planned_pass_free);
    for (guint i = 0; i < passes->len && !loader->is_full; i++) {
        const PlannedPass *planned = passes->pdata[i];
        if (loader->progress.step)
            loader->progress.step(loader->progress.context, "analysing", (int)i, (int)passes->len);
        g_autofree char *failure = NULL;
        g_autoptr(GPtrArray) builds = builds_of(loader, planned, &failure);
        // Arms that we force together may be no real build. What they hold then stays unaccounted for.
        if (failure && !g_hash_table_size(planned->pass.forced) && !planned->pass.probes->len)
            give_up_unit(loader, planned->pass.main, failure);
        EACH (Closure, closure, builds) {
            Parsing *parsing = start_parsing(loader, closure);
            if (!parsing)
                continue;
            g_queue_push_tail(&running, parsing);
            if (running.length > 3 * jobs)
                finish_parsing(loader, g_queue_pop_head(&running), lost);
        }
    }
    while (running.length)
        finish_parsing(loader, g_queue_pop_head(&running), lost);
    // Only now, so that the number of workers changes nothing.
    EACH_ITEM (uint64_t, meaning, lost)
        if (loader->given.meanings)
            g_hash_table_remove(loader->given.meanings, GSIZE_TO_POINTER(*meaning));
    if (!loader->is_full)
        return true;
    g_set_error(error, SHFLSYNC_ERROR, 0,
                "the units that these files need are past the limit `%s`; name fewer files",
                limit_name(LIMIT_RUN_TOKENS));
    return false;
}

void loader_start(Loader *loader, const GPtrArray *files, bool shared_memory, bool masks)
{
    loader->shared_memory = shared_memory;
    loader->masks = masks;
    EACH (SourceFile, file, files)
        g_hash_table_add(loader->files, file);
    plan_first_round(loader, files);
    if (!loader->schedule.planned->len)
        loader_plan_more(loader);
}

bool loader_has_work(const Loader *loader)
{
    return loader->schedule.planned->len > 0;
}

const GPtrArray *loader_recipes(const Loader *loader)
{
    return loader->recipes;
}

Workers *loader_workers(const Loader *loader)
{
    return loader->pool;
}
