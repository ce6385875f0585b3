// Plans passes for the sites and callers that none has seen. What stays unseen after a few attempts
// makes a family's callers unknown, and so its sites manual.
#include "lib/cuda/prefilter.h"
#include "lib/limits.h"
#include "lib/load/loading.h"
#include "lib/pp/search.h"

enum { ATTEMPTS_THROUGH_INCLUDERS = 2 };

bool wants_site(const Loader *loader, const Site *site)
{
    return site && !site->kept && (!site->has_mask || loader->masks) &&
           g_hash_table_contains(loader->files, site->span.file);
}

// Several names may ask for one token in a round.
static int next_attempt(Loader *loader, const Token *token)
{
    int attempts = GPOINTER_TO_INT(g_hash_table_lookup(loader->attempts, token));
    if (g_hash_table_add(loader->asked, (Token *)token))
        g_hash_table_insert(loader->attempts, (Token *)token, GINT_TO_POINTER(++attempts));
    return attempts - 1;
}

// What is asked about one name.
typedef struct {
    GHashTable *macros; // Macro *: those whose uses have been followed
    Place lost;         // a token for which there is nothing left to try
} Inquiry;

// Plans a pass for a token that none has seen, and for the uses of the macro that holds it. True if it did.
static bool want(Loader *loader, Place place, Inquiry *inquiry)
{
    Macro *macro = macro_around(place.outline, place.token);
    const Token *token = token_at(place.outline, place.token);
    bool planned = false;
    if (macro && g_hash_table_add(inquiry->macros, macro)) {

        EACH_ITEM (Place, use, mentions_of(loader->mentions, macro_name(macro), place.outline->file))
            if (macro_around(use->outline, use->token) != macro)
                planned |= want(loader, *use, inquiry);
    }
    if (planned || g_hash_table_contains(loader->program->analysed, token))
        return planned;
    int attempt = g_hash_table_contains(loader->failed, place.outline->file) ? limits[LIMIT_ATTEMPTS]
                                                                             : next_attempt(loader, token);
    if (attempt >= limits[LIMIT_ATTEMPTS]) {
        inquiry->lost = place;
        return false;
    }
    PlannedPass *pass = attempt < ATTEMPTS_THROUGH_INCLUDERS
                            ? schedule_through_includers(&loader->schedule, place)
                            : schedule_pass(&loader->schedule, place.outline->file, &place, 1);
    g_hash_table_add(pass->names, (char *)token->text);
    if (dump_is_wanted("builds"))
        g_printerr("wanted: %s at %s:%u\n", token->text, place.outline->file->path,
                   source_position(place.outline->file, token->offset).line);
    // A macro under an #if may yet be used once its arm is taken; any other has no use, so it gets one.
    if (macro && (attempt > 0 || token->arm == place.outline->include_guard || !token->arm) &&
        !g_ptr_array_find(pass->pass.probes, macro, NULL))
        g_ptr_array_add(pass->pass.probes, macro);
    return true;
}

static void note_lost(Loader *loader, Family *family, Place place)
{
    const Token *token = token_at(place.outline, place.token);
    program_doubt_callers(loader->program, family, (Span){place.outline->file, token->offset, token->length},
                          "%s names it in code that could not be analysed", place.outline->file->path);
}

// The driver API finds a kernel by a string, and host code that nvcc never sees may take its address.
static void doubt_launches(Loader *loader, const Declaration *kernel)
{
    Place place = mention_outside_cuda(loader->mentions, kernel->name);
    if (place.outline)
        note_lost(loader, family_of(kernel), place);
}

// Plans a pass for each unit with the file that has not had `subject` on a path. `name` may be NULL.
static void want_units_above(Loader *loader, SourceFile *file, const void *subject, const char *name)
{
    g_autoptr(GPtrArray) above = file ? sources_above(loader->sources, file) : NULL;
    EACH (SourceFile, unit, above) {
        if (!is_cuda_source(loader->sources, unit) ||
            !g_hash_table_add(loader->on_paths, unit_key(unit, subject)))
            continue;
        PlannedPass *pass = schedule_pass(&loader->schedule, unit, NULL, 0);
        if (name)
            g_hash_table_add(pass->names, (char *)name);
    }
}

static bool is_nameless(const Declaration *declaration)
{
    return declaration->is_constructor || among(declaration->name, "operator ~ begin end get");
}

// Any unit that sees the declaration may call it, through an alias or a class that holds the type.
static void want_nameless_callers(Loader *loader, const Declaration *declaration)
{
    const Stream *stream = declaration->module->stream;
    SourceFile *file = declaration_file(declaration);
    if (declaration->class_name)
        want_units_above(loader, file, declaration->class_name, declaration->class_name);
    for (uint32_t at = declaration->open; !declaration->class_name && at < declaration->close; at++)
        if (piece_at(stream, at)->kind == TOKEN_NAME && !is_keyword(piece_text(stream, at)) &&
            among(piece_text(stream, at - 1), "( , const ::"))
            want_units_above(loader, file, piece_text(stream, at), piece_text(stream, at));
}

// A function such as `for_each` leads to a site only through the callables that it is given, and whoever
// gives it those is on a path already. Its other callers matter once it is edited.
static bool only_carries(const Loader *loader, const Routine *routine)
{
    EACH (Function, function, routine->functions)
        if (function->declaration->on_path)
            return false;
    return loader->given.meanings && !g_hash_table_contains(loader->edited, body_token(routine->declaration));
}

// Where CUDA that is no unit may use what the file defines; `file` is NULL if none may.
static Span use_in_fragment(Loader *loader, const char *name, SourceFile *file)
{
    if (!file || (!file->string && is_cuda_source(loader->sources, file)))
        return (Span){0};
    loader->fragments = loader->fragments ? loader->fragments : fragments_new(loader->sources->tree);
    return fragments_find_mention(loader->fragments, name, file);
}

static void want_callers(Loader *loader, const Routine *routine)
{
    const Declaration *declaration = routine->declaration;
    Family *family = family_of(declaration);
    const char *name = among(declaration->name, "operator ~") ? declaration->class_name : declaration->name;
    if (declaration->is_kernel)
        doubt_launches(loader, declaration);
    if (declaration->is_lambda || is_probe(declaration) || only_carries(loader, routine))
        return;
    EACH (Declaration, member, is_nameless(declaration) ? family->declarations : NULL)
        want_nameless_callers(loader, member);
    if (!name)
        return;

    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) macros = g_hash_table_new(NULL, NULL);
    Inquiry inquiry = {macros, {NULL, 0}};
    bool is_launched_apart = false;
    EACH (Declaration, member, declaration->is_kernel ? family->declarations : NULL)
        is_launched_apart |= member->body == NOWHERE;
    is_launched_apart |= declaration->is_kernel && !declaration->is_template && declaration->is_external;
    EACH (Declaration, member, family->declarations) {
        SourceFile *file = declaration_file(member);
        if (!file || !g_hash_table_add(files, file))
            continue;
        EACH_ITEM (Place, mention, mentions_of(loader->mentions, name, file)) {
            want(loader, *mention, &inquiry);
            // Each unit may give a header's launch a block of its own, without seeing the kernel's body.
            if (is_launched_apart && token_at(mention->outline, mention->token + 1)->text[0] == '<')
                want_units_above(loader, mention->outline->file, name, name);
        }
    }
    if (inquiry.lost.outline)
        note_lost(loader, family, inquiry.lost);
    const Span fragment = declaration->is_kernel || !declaration->is_device
                              ? (Span){0}
                              : use_in_fragment(loader, name, declaration_file(declaration));
    if (fragment.file && strings_is_faint(fragment))
        family->spelled_at = fragment;
    else if (fragment.file)
        program_doubt_callers(loader->program, family, fragment,
                              "%s names it in code that cannot be analysed", fragment.file->path);
    g_autoptr(GPtrArray) unreadable = search_unreadable(loader->sources, name);
    EACH (SourceFile, file, unreadable)
        program_doubt_callers(loader->program, family, (Span){0}, "%s may name it, and cannot be read (%s)",
                              file->path, tree_failure(loader->sources->tree, file));
}

// A use of the site's macro that no pass sees may need another mask.
static void want_site(Loader *loader, Site *site)
{
    g_autoptr(GHashTable) macros = g_hash_table_new(NULL, NULL);
    Inquiry inquiry = {macros, {NULL, 0}};
    want(loader, site->place, &inquiry);
    const Macro *macro = macro_around(site->place.outline, site->place.token);
    g_autoptr(GPtrArray) unreadable = macro ? search_unreadable(loader->sources, macro_name(macro)) : NULL;
    SourceFile *file = unreadable && unreadable->len ? unreadable->pdata[0]
                       : inquiry.lost.outline        ? inquiry.lost.outline->file
                                                     : NULL;
    file = macro && !file ? use_in_fragment(loader, macro_name(macro), site->span.file).file : file;
    if (macro && file)
        g_hash_table_insert(loader->program->unseen_uses, site, file);
    else
        g_hash_table_remove(loader->program->unseen_uses, site);
}

static bool is_named(const SourceFile *file)
{
    return file && file->named;
}

// The routines whose callers matter: those that are in a named file, hold one of its sites, or call such a
// one. A site in another file is looked at only for what the named files do to it.
static GHashTable *routines_in_question(const Loader *loader)
{
    g_autoptr(GPtrArray) trail = g_ptr_array_new();
    EACH (Routine, routine, loader->program->routines)
        if (routine->reaches_site && is_named(declaration_file(routine->declaration)))
            g_ptr_array_add(trail, routine);
    EACH (Site, site, loader->program->sites->all) {
        const GArray *uses =
            site->span.file->named ? g_hash_table_lookup(loader->program->site_uses, site) : NULL;
        for (guint i = 0; uses && i < uses->len; i++)
            g_ptr_array_add(trail, g_array_index(uses, Use, i).function->declaration->routine);
    }
    GHashTable *routines = g_hash_table_new(NULL, NULL);
    EACH (Routine, routine, trail)
        if (g_hash_table_add(routines, routine))
            EACH_ITEM (Use, caller, routine->callers)
                g_ptr_array_add(trail, caller->function->declaration->routine);
    return routines;
}

// A function that carries a lambda to a site may do so otherwise in a branch that only a path gets a pass
// for.
static void want_other_builds(Loader *loader, const Routine *routine)
{
    const Token *brace = body_token(routine->declaration);
    EACH (Function, function, routine->functions) {
        const Declaration *declaration = function->declaration;
        if (declaration->incomplete && !declaration->on_path &&
            g_hash_table_add(loader->edited, (Token *)brace))
            schedule_pass(&loader->schedule, declaration->module->stream->main, NULL, 0);
    }
}

void loader_plan_more(Loader *loader)
{
    g_autoptr(GHashTable) in_question = routines_in_question(loader);
    g_hash_table_remove_all(loader->asked);
    EACH (Site, site, loader->program->sites->all)
        if (wants_site(loader, site) && site->span.file->named &&
            !(site->is_ptx && site->tentative && !macro_around(site->place.outline, site->place.token)))
            want_site(loader, site);
    EACH (Routine, routine, loader->program->routines) {
        if (!routine->reaches_site || !g_hash_table_contains(in_question, routine))
            continue;
        want_other_builds(loader, routine);
        want_callers(loader, routine);
    }
}

void loader_follow_edits(Loader *loader, const GPtrArray *routines)
{
    bool has_news = false;
    EACH (Routine, routine, routines) {
        const Token *brace = body_token(routine->declaration);
        if (is_probe(routine->declaration))
            continue;
        // A namesake that gets a mask without using it changes only in its head.
        if (!routine->reaches_site && !g_hash_table_contains(loader->program->barrier_hosts, brace) &&
            !routine->declaration->is_lambda && !is_nameless(routine->declaration)) {
            const char *name = routine->declaration->name;
            want_units_above(loader, declaration_file(routine->declaration), name, name);
            continue;
        }
        has_news |= only_carries(loader, routine);
        g_hash_table_add(loader->edited, (Token *)brace);
        want_units_above(loader, declaration_file(routine->declaration), brace, NULL);
    }
    if (has_news)
        loader_plan_more(loader);
}

static bool includes_any(Loader *loader, SourceFile *file, GHashTable *wanted)
{
    g_autoptr(GPtrArray) below = sources_below(loader->sources, file);
    EACH (SourceFile, included, below)
        if (g_hash_table_contains(wanted, included))
            return true;
    return false;
}

// Each unit may instantiate, configure or launch the file's code in its own way. False if there is none.
static bool schedule_units_above(Loader *loader, SourceFile *file)
{
    bool found = false;
    g_autoptr(GPtrArray) above = sources_above(loader->sources, file);
    EACH (SourceFile, unit, above)
        if (is_cuda_source(loader->sources, unit))
            found = schedule_pass(&loader->schedule, unit, NULL, 0) != NULL;
    return found;
}

void plan_first_round(Loader *loader, const GPtrArray *files)
{
    g_autoptr(GHashTable) with_sites = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) others_with_sites = g_hash_table_new(NULL, NULL);
    EACH (Site, site, loader->program->sites->all)
        if (wants_site(loader, site) && !(site->is_ptx && site->tentative))
            g_hash_table_add(site->span.file->named ? with_sites : others_with_sites, site->span.file);
    EACH (SourceFile, file, files) {
        if (g_hash_table_contains(with_sites, file))
            schedule_units_above(loader, file);
        else if (loader->shared_memory && file->named && file->hints & HINT_SHARED)
            schedule_through_includers(&loader->schedule, (Place){file->outline, 0});
    }
    EACH (SourceFile, file, g_hash_table_size(others_with_sites) ? loader->sources->tree->files : NULL)
        if (file->named && file->outline && looks_like_cuda(loader->sources, file) &&
            includes_any(loader, file, others_with_sites) && !schedule_units_above(loader, file))
            schedule_through_includers(&loader->schedule, (Place){file->outline, 0});
}

bool loader_add_barrier_hosts(Loader *loader, const GPtrArray *routines)
{
    bool has_news = false;
    EACH (Routine, routine, routines)
        has_news |=
            g_hash_table_add(loader->program->barrier_hosts, (Token *)body_token(routine->declaration)) &&
            !routine->reaches_site;
    if (!has_news)
        return false;
    loader_follow_edits(loader, routines);
    program_link(loader->program);
    if (!loader_has_work(loader))
        loader_plan_more(loader);
    return true;
}
