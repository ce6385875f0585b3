// Each round parses what is planned, links, and asks wants.c what is still unseen.
#include "lib/load/loading.h"

enum { MOST_RELEVANT_HELPERS = 100, MOST_INSTANTIATED_UNITS = 1 };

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
        .files = g_hash_table_new(NULL, NULL),
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .attempts = g_hash_table_new(NULL, NULL),
        .mentions = mentions_new(program->sources),
        .seen = g_hash_table_new(NULL, NULL),
        .failed = g_hash_table_new(NULL, NULL),
    };
    return loader;
}

void loader_free(Loader *loader)
{
    GHashTable *tables[] = {loader->files, loader->names, loader->attempts, loader->failed, loader->seen};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    mentions_free(loader->mentions);
    g_clear_pointer(&loader->frontend, frontend_free);
    g_ptr_array_unref(loader->schedule.planned);
    g_ptr_array_unref(loader->streams);
    g_free(loader);
}

static GArray *wanted_pieces(Loader *loader, const Stream *stream)
{
    Sites *sites = loader->program->sites;
    GArray *wanted = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t at = 0; at < stream->count; at++) {
        const Piece *piece = &stream->pieces[at];
        if (piece->kind != TOKEN_NAME || !strchr("_ab", piece->text[0]))
            continue;
        bool wants = wants_site(loader, site_of_piece(sites, piece)) ||
                     (loader->shared_memory && same(piece->text, "__shared__") && piece->outline->file &&
                      piece->outline->file->named);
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

static GArray *shadows_of(Loader *loader, const Stream *stream, bool forces)
{
    GArray *shadows = g_array_new(FALSE, FALSE, sizeof(ArmVisit));
    EACH_ITEM (ArmVisit, visit, stream->arms)
        if (forces && !visit->taken && !arm_kept_because(loader->sources, visit->outline, visit->arm))
            g_array_append_vals(shadows, visit, 1);
    return shadows;
}

static void mark_analysed(const Stream *stream, const Piece *piece)
{
    piece->outline->tokens[piece->token].analysed = true;
    if (piece->flags & PIECE_STRUNG)
        EACH_ITEM (Piece, quoted, (GArray *)g_hash_table_lookup(stream->strung, piece->text))
            mark_analysed(stream, quoted);
}

// Everything is accounted for but the bodies that were not lowered, here or in an earlier unit.
static void mark_stream(Loader *loader, const Stream *stream, const GArray *sketches, const Module *module)
{
    g_autofree bool *skipped = zeroed_array(stream->count + 1, sizeof(bool));
    EACH_ITEM (Sketch, sketch, sketches)
        if (!sketch->is_relevant)
            memset(skipped + sketch->body, true, sketch->last - sketch->body);
    for (const Function *f = module ? module->functions : NULL; f; f = f->next)
        if (f->declaration->last < stream->count)
            memset(skipped + f->declaration->body, false, f->declaration->last - f->declaration->body);
    for (uint32_t at = 0; at < stream->count; at++)
        if (!skipped[at])
            mark_analysed(stream, &stream->pieces[at]);
    for (guint i = 1; i < stream->expansions->len; i++) {
        const Expansion *use = expansion_at(stream, i);
        Site *site = site_of_piece(loader->program->sites, &use->name);
        mark_analysed(stream, &use->name);
        if (site)
            site->names_macro = true;
    }
}

// With plain host code left to the tokens, templates are analysed as written, which holds for every instance.
static void withhold_host_code(GArray *sketches)
{
    EACH_ITEM (Sketch, sketch, sketches)
        sketch->is_withheld = sketch->is_root;
}

// Each test of a template library instantiates its kernels by the thousand.
static bool is_deeply_templated(const GArray *sketches)
{
    int count = 0;
    EACH_ITEM (Sketch, sketch, sketches)
        count += sketch->is_relevant && sketch->is_device;
    return count > MOST_RELEVANT_HELPERS;
}

// Too many instances are the usual reason for a failure.
static void retry_without_instances(Loader *loader, Job *job)
{
    g_autoptr(GArray) wanted = wanted_pieces(loader, job->stream);
    g_autoptr(GArray) shadows = shadows_of(loader, job->stream, true);
    withhold_host_code(job->sketches);
    job->wanted = wanted;
    job->shadows = shadows;
    frontend_start(loader->frontend, job);
}

bool loader_parse(Loader *loader, GError **error)
{
    if (!loader->frontend && !(loader->frontend = frontend_new(loader->sources->settings->jobs, error)))
        return false;
    loader->rounds++;
    g_autoptr(GPtrArray) passes = loader->schedule.planned;
    loader->schedule.planned = g_ptr_array_new_with_free_func(planned_pass_free);
    g_autofree Job *jobs = zeroed_array(passes->len, sizeof(Job));
    for (guint i = 0; i < passes->len; i++) {
        Pass *pass = &((PlannedPass *)passes->pdata[i])->pass;
        if (loader->progress.step)
            loader->progress.step(loader->progress.context, "analysing", (int)i, (int)passes->len);
        g_autoptr(GPtrArray) included = sources_below(loader->sources, pass->main);
        EACH (SourceFile, file, included)
            if (file->outline)
                sites_scan(loader->program->sites, file->outline);
        bool forces = g_hash_table_size(pass->forced) + g_hash_table_size(pass->dropped) > 0;
        pass->hidden = loader->program->sites->hidden;
        Stream *stream = preprocess(loader->sources, pass);
        g_ptr_array_add(loader->streams, stream);
        g_autoptr(GArray) wanted = wanted_pieces(loader, stream);
        g_autoptr(GArray) shadows = shadows_of(loader, stream, forces);
        const char *standard = build_flags_for(loader->sources->builds, pass->main)->standard;
        GArray *sketches = sketch_functions(stream, wanted, loader->names);
        jobs[i] = (Job){stream, wanted, loader->names, shadows, sketches, standard, NULL, stream->failure};
        // A forced arm may hold no function at all, but a constant that one reads.
        bool parses = !stream->failure && (sketch_has_news(stream, sketches, loader->seen) || forces);
        if (g_getenv("SHFLSYNC_TRACE"))
            g_printerr("pass: %s: %u tokens%s%s\n", pass->main->path, stream->count,
                       forces ? ", with forced arms" : "", parses ? "" : ", nothing new");
        if (parses && is_deeply_templated(sketches) && ++loader->templated_units > MOST_INSTANTIATED_UNITS)
            withhold_host_code(sketches);
        if (parses) {
            frontend_start(loader->frontend, &jobs[i]);
        } else if (!stream->failure) {
            mark_stream(loader, stream, sketches, NULL);
            g_ptr_array_remove(loader->streams, stream);
        }
    }
    frontend_wait(loader->frontend);
    for (Job *job = jobs; job < jobs + passes->len; job++)
        if (job->failure && !job->stream->failure)
            retry_without_instances(loader, job);
    frontend_wait(loader->frontend);
    for (Job *job = jobs; job < jobs + passes->len; job++) {
        if (job->module) {
            g_ptr_array_add(loader->program->modules, job->module);
            mark_stream(loader, job->stream, job->sketches, job->module);
        } else if (job->failure && g_hash_table_add(loader->failed, job->stream->main)) {
            g_ptr_array_add(loader->problems,
                            g_strdup_printf("%s: not analysed: %s", job->stream->main->path, job->failure));
        }
        g_array_unref(job->sketches);
    }
    return true;
}

void loader_start(Loader *loader, const GPtrArray *files, bool shared_memory)
{
    loader->shared_memory = shared_memory;
    EACH (SourceFile, file, files)
        g_hash_table_add(loader->files, file);
    plan_first_round(loader, files);
    if (!loader->schedule.planned->len)
        loader_plan_more(loader);
}

bool loader_has_work(const Loader *loader)
{
    return loader->schedule.planned->len && loader->rounds < MOST_ROUNDS;
}
