// Plans passes for the sites, callers and #if arms that none has seen. What stays unseen after a few attempts
// makes a family's callers unknown, and so its sites manual.
#include "lib/cuda/prefilter.h"
#include "lib/load/loading.h"

enum { ATTEMPTS_THROUGH_INCLUDERS = 2, MOST_ATTEMPTS = 3 };

bool wants_site(const Loader *loader, const Site *site)
{
    return site && !site->kept && g_hash_table_contains(loader->files, site->span.file);
}

static int next_attempt(Loader *loader, const void *key)
{
    int attempt = GPOINTER_TO_INT(g_hash_table_lookup(loader->attempts, key));
    g_hash_table_insert(loader->attempts, (void *)key, GINT_TO_POINTER(attempt + 1));
    return attempt;
}

// Plans a pass for a token that none has seen. False once there is nothing left to try.
static bool want(Loader *loader, Place place, int depth)
{
    Macro *macro = macro_around(place.outline, place.token);
    if (token_at(place.outline, place.token)->analysed ||
        g_hash_table_contains(loader->failed, place.outline->file))
        return false;
    bool planned = false;
    if (macro && depth < MOST_ROUNDS)
        EACH_ITEM (Place, use, mentions_near(loader->mentions, macro_name(macro), place.outline->file))
            if (macro_around(use->outline, use->token) != macro)
                planned |= want(loader, *use, depth + MOST_ROUNDS / 4);
    int attempt = planned ? 0 : next_attempt(loader, token_at(place.outline, place.token));
    if (planned || attempt >= MOST_ATTEMPTS)
        return planned;
    PlannedPass *pass = attempt < ATTEMPTS_THROUGH_INCLUDERS
                            ? schedule_through_includers(&loader->schedule, place)
                            : schedule_pass(&loader->schedule, place.outline->file, &place, 1);
    // A macro under an #if may yet be used once its arm is taken; any other has no use, so it gets one.
    bool unused = macro && (attempt > 0 || !token_at(place.outline, place.token)->arm ||
                            arm_at(place.outline, token_at(place.outline, place.token)->arm)->taken);
    if (unused && !g_ptr_array_find(pass->pass.probes, macro, NULL))
        g_ptr_array_add(pass->pass.probes, macro);
    return true;
}

static void add_new_places(GArray *all, const GArray *places, GHashTable *seen)
{
    EACH_ITEM (Place, place, places)
        if (g_hash_table_add(seen, (Token *)token_at(place->outline, place->token)))
            g_array_append_vals(all, place, 1);
}

static void want_mentions(Loader *loader, Family *family, const GArray *mentions)
{
    EACH_ITEM (Place, mention, mentions) {
        const Token *token = token_at(mention->outline, mention->token);
        if (token->analysed || want(loader, *mention, 0))
            continue;
        family->unknown_callers = "it is named in code that could not be analysed";
        family->unknown_at = (Span){mention->outline->file, token->offset, token->length};
    }
}

static void want_callers(Loader *loader, const Routine *routine)
{
    const Declaration *declaration = routine->declaration;
    Family *family = family_of(declaration);
    bool is_operator = among(declaration->name, "operator ~");
    const char *name = is_operator ? declaration->class_name : declaration->name;
    if (!name || declaration->is_lambda || is_probe(declaration))
        return;
    g_hash_table_add(loader->names, (char *)declaration->name);
    g_autoptr(GArray) mentions = g_array_new(FALSE, FALSE, sizeof(Place));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const Declaration *first = family->declarations->pdata[0];
    if (first->is_external && !first->class_name)
        add_new_places(mentions, mentions_as_prototype(loader->mentions, name), seen);
    EACH (Declaration, member, family->declarations) {
        SourceFile *file = declaration_file(member);
        if (file && g_hash_table_add(seen, file))
            add_new_places(mentions, mentions_near(loader->mentions, name, file), seen);
    }
    want_mentions(loader, family, mentions);
}

static bool launches_site(Node *node, void *found)
{
    if (node->kind == NODE_CALL && node->call->launches)
        EACH (Function, kernel, node->call->targets)
            *(bool *)found |= kernel->reaches_site;
    return true;
}

// Whether the arm gives another meaning to one of the names.
static bool arm_redefines(const ArmVisit *visit, GHashTable *names)
{
    const Outline *outline = visit->outline;
    const Arm *arm = arm_at(outline, visit->arm);
    for (uint32_t at = arm->body; at < arm->end; at++) {
        const char *name = outline->tokens[at].text;
        bool is_default =
            token_is(outline, arm->hash + 1, "ifndef") && token_is(outline, arm->hash + 2, name);
        bool defines = token_is(outline, at - 1, "define") ||
                       (token_is(outline, at + 1, "=") &&
                        (token_is(outline, at - 2, "const") || token_is(outline, at - 2, "constexpr") ||
                         token_is(outline, at - 2, "enum")));
        if (defines && !is_default && g_hash_table_contains(names, name))
            return true;
    }
    return false;
}

// An arm without an #else may be what makes a value uniform, so the code must be seen without it too.
static void want_without(Loader *loader, SourceFile *main, const ArmVisit *visit)
{
    const Arm *arm = arm_at(visit->outline, visit->arm);
    bool assigns = false;
    for (uint32_t at = arm->body; at < arm->end; at++)
        assigns |= among(visit->outline->tokens[at].text, "= &= >>= /= -= return");
    if (arm->next || !assigns || next_attempt(loader, &arm->end) ||
        !chain_may_be_skipped(loader->sources, visit->outline, visit->arm))
        return;
    Place around = {visit->outline, arm->hash};
    GHashTable *dropped = schedule_pass(&loader->schedule, main, &around, 1)->pass.dropped;
    for (uint32_t other = visit->arm; other; other = arm_at(visit->outline, other)->previous)
        g_hash_table_add(dropped, arm_at(visit->outline, other));
}

static void want_arms(Loader *loader, const Module *module, GHashTable *in_question)
{
    const Stream *stream = module->stream;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree Function **owners = zeroed_array(stream->count + 1, sizeof(Function *));
    g_autoptr(GHashTable) bearing = g_hash_table_new(NULL, NULL);
    for (Function *function = module->functions; function; function = function->next) {
        const Declaration *declaration = function->declaration;
        bool bears = function->reaches_site;
        function->incomplete = false;
        if (function->used && !bears)
            function_walk(function, launches_site, &bears);
        if (bears && g_hash_table_contains(in_question, declaration->routine) &&
            g_hash_table_add(bearing, (Declaration *)declaration)) {
            for (uint32_t at = declaration->body; at < declaration->last; at++)
                for (const Piece *piece = piece_at(stream, at); piece;
                     piece = piece->context ? &expansion_at(stream, piece->context)->name : NULL)
                    g_hash_table_add(names, (char *)piece->text);
        }
        for (uint32_t at = declaration->body + 1;
             function == declaration->functions && at <= declaration->last; at++)
            owners[at] = owners[at] && declaration->is_lambda ? owners[at] : function;
    }
    EACH_ITEM (ArmVisit, visit, stream->arms) {
        const Arm *arm = arm_at(visit->outline, visit->arm);
        Function *owner = owners[MIN(visit->before, stream->count)];
        bool bears = !visit->taken && ((owner && g_hash_table_contains(bearing, owner->declaration)) ||
                                       arm_redefines(visit, names));
        if (visit->taken && owner && g_hash_table_contains(bearing, owner->declaration))
            want_without(loader, stream->main, visit);
        if (visit->taken || arm->body == arm->end || !(owner || bears) ||
            arm_kept_because(loader->sources, visit->outline, visit->arm))
            continue;
        Place inside = {visit->outline, arm->body};
        if (bears && !arm->taken && next_attempt(loader, arm) < MOST_ATTEMPTS)
            schedule_pass(&loader->schedule, stream->main, &inside, 1);
        for (Function *function = owner; function && !(bears && arm->taken); function = function->sibling)
            function->incomplete = true;
    }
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

void loader_plan_more(Loader *loader)
{
    g_autoptr(GHashTable) in_question = routines_in_question(loader);
    EACH (Site, site, loader->program->sites->all)
        if (wants_site(loader, site) && site->span.file->named &&
            !(site->is_ptx && site->tentative && !macro_around(site->place.outline, site->place.token)))
            want(loader, site->place, 0);
    EACH (Routine, routine, loader->program->routines)
        if (routine->reaches_site && g_hash_table_contains(in_question, routine))
            want_callers(loader, routine);
    EACH (Module, module, loader->program->modules)
        want_arms(loader, module, in_question);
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
