// Each arm that can change calls or control flow gets a pass, also with each definition of its macros. One
// pass takes as many as go together. In a small unit, so does each other arm that bears on the closure, and
// each pair of arms, and all of it is lowered again.
#include "lib/load/builds.h"
#include "lib/cuda/primitives.h"
#include "lib/limits.h"
#include "lib/load/packing.h"

typedef struct {
    Closure *closure;
    GPtrArray *choices;
    GHashTable *defaults; // Macro *
} Build;

typedef struct {
    Loader *loader;
    const PlannedPass *start;
    GHashTable *seen, *asked; // see gap_key
    GPtrArray *result;
    uint64_t first_text;    // see closure_hash_text(); 0 in a unit that is too large to be parsed again whole
    bool has_needed_passes; // any further one is optional, and so are those that it leads to
    int spare_passes;       // for arms that change no calls or control flow
} Search;

void build_discard(Closure *closure)
{
    Stream *stream = closure->stream;
    closure_free(closure);
    stream_free(stream);
}

static void build_free(gpointer data)
{
    Build *build = data;
    g_ptr_array_unref(build->choices);
    g_hash_table_unref(build->defaults);
    g_clear_pointer(&build->closure, build_discard);
    g_free(build);
}

// NULL if the stream could compile.
static char *describe_flaw(const Stream *stream)
{
    if (stream->failure)
        return g_strdup(stream->failure);
    if (stream->nesting > DEEPEST_BRACKET)
        return g_strdup_printf("its brackets nest more than %d deep", DEEPEST_BRACKET);
    if (stream->unbalanced == NOWHERE)
        return NULL;
    const Piece *piece = piece_seen_from(stream, piece_at(stream, stream->unbalanced), 0);
    SourceFile *file = piece->outline->file ? piece->outline->file : stream->main;
    return g_strdup_printf("the `%s` at %s:%u has no partner", piece_text(stream, stream->unbalanced),
                           file->path,
                           piece->outline->file ? source_position(file, piece_token(piece)->offset).line : 1);
}

// The tokens of every build that is parsed stay in memory to the end.
static size_t count_held_tokens(const Search *search)
{
    size_t held = 0;
    EACH (Stream, stream, search->loader->streams)
        held += stream->count;
    EACH (Closure, closure, search->result)
        held += closure->stream->count;
    return held;
}

// NULL if it gives no stream that could compile. `failure` may be NULL.
static Build *build_open(const Search *search, const PlannedPass *planned, char **failure)
{
    Loader *loader = search->loader;
    if ((loader->is_full |= count_held_tokens(search) > (size_t)limits[LIMIT_RUN_TOKENS]))
        return NULL;
    PlannedPass *spent = planned_pass_copy(planned);
    Stream *stream = preprocess(loader->sources, &spent->pass);
    planned_pass_free(spent);
    g_autofree char *flaw = describe_flaw(stream);
    if (flaw) {
        if (failure)
            *failure = g_steal_pointer(&flaw);
        stream_free(stream);
        return NULL;
    }

    GHashTable *defaults = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) wanted = wanted_pieces(loader, stream);
    Build build = {closure_new(loader->sources, loader->texts, index_new(stream), wanted, planned->names),
                   NULL, defaults};
    EACH_ITEM (uint32_t, at, wanted) {
        const Site *site = site_of_piece(loader->program->sites, piece_at(stream, *at));
        build.closure->has_masks_to_judge |= site && site->has_mask;
    }
    choose_needs(&loader->given, build.closure);
    build.closure->planned = planned_pass_copy(planned);
    build.choices = find_choices(build.closure, search->start->common, defaults);
    mark_defaults(build.closure, defaults);
    mark_choices(build.closure, build.choices, defaults);
    mark_host_differences(build.closure);
    return g_memdup2(&build, sizeof build);
}

// Stands for "this arm of the chain is taken", or past the last arm for "none is".
static void *outcome_key(const Choice *choice, guint outcome)
{
    Arm *arm = arm_at(choice->arms->outline, choice->arms[MIN(outcome, choice->count - 1)].arm);
    return outcome < choice->count ? (void *)arm : &arm->end;
}

static bool is_possible(const Search *search, const Build *build, const Choice *choice, guint outcome)
{
    const ArmVisit *arm = &choice->arms[MIN(outcome, choice->count - 1)];
    if (outcome == choice->count)
        return choice->may_skip_all &&
               (outcome == choice_outcome(choice) ||
                chain_skipping_worlds(search->loader->sources, arm->outline, arm->arm) &
                    search->start->worlds);
    return arm->taken ||
           (closure_skips(build->closure, arm) &&
            arm_worlds(search->loader->sources, arm->outline, arm->arm) & search->start->worlds);
}

// An arm, or a pair of arms, that still needs a pass.
typedef struct {
    const Choice *choice;
    guint outcome;
    bool hides_sites;      // see redefines_primitive()
    uint64_t control;      // see control_around()
    bool is_optional;      // mark_choices() stands in for it
    const Choice *partner; // may be NULL
    guint partner_outcome;
} Gap;

static gpointer gap_key(const Gap *gap)
{
    const size_t own = GPOINTER_TO_SIZE(outcome_key(gap->choice, gap->outcome));
    return GSIZE_TO_POINTER(
        gap->partner ? hash_mix(own, GPOINTER_TO_SIZE(outcome_key(gap->partner, gap->partner_outcome)))
                     : own + gap->control);
}

static bool is_filled(const Search *search, const Gap *gap)
{
    return g_hash_table_contains(search->seen, gap_key(gap));
}

static bool reshape_one_function(const Choice *a, const Choice *b)
{
    EACH (Item, item, a->reshapes)
        if (g_ptr_array_find(b->reshapes, item, NULL))
            return true;
    return false;
}

// A hash of the arms that the build takes of the other choices that may control this one's code; 0 if none
// may.
static uint64_t control_around(const Build *build, const Choice *choice)
{
    uint64_t hash = 0;
    EACH (Choice, other, choice->reshapes->len ? build->choices : NULL)
        if (other->controls_others && reshape_one_function(choice, other) &&
            !choices_ask_the_same(choice, other))
            hash += hash_mix(1, GPOINTER_TO_SIZE(outcome_key(other, choice_outcome(other))));
    return hash;
}

static void cover(Search *search, const PlannedPass *base, Build *build);

// As a project's shim for HIP does. In a pass that takes such an arm, the sites of other arms are not CUDA's.
static bool redefines_primitive(const Choice *choice)
{
    EACH (const char, name, choice->defines) {
        const Primitive *primitive = primitive_find(name);
        if (primitive && !primitive->bare)
            return true;
    }
    return false;
}

// Makes a pass for the first gap, and for all later ones that fit in.
static void fill_gaps(Search *search, const PlannedPass *base, const Build *from, const Gap *first,
                      size_t count)
{
    dump_choice(from->closure, "a pass", first->choice);
    Packing packing = packing_new(search->loader->sources, base, from->choices);
    for (const Gap *gap = first; gap < first + count; gap++) {
        if (is_filled(search, gap) || gap->hides_sites != first->hides_sites ||
            !packing_admits(&packing, gap->choice, gap->outcome) ||
            (gap->partner && !packing_admits(&packing, gap->partner, gap->partner_outcome)))
            continue;
        packing_add(&packing, gap->choice, gap->outcome);
        if (gap->partner)
            packing_add(&packing, gap->partner, gap->partner_outcome);
    }
    Build *build = build_open(search, packing.planned, NULL);
    if (build) {
        // The switch may have taken away the #include that leads to the chain.
        if (count == 1 && first->choice->only_switch)
            g_hash_table_add(search->seen, gap_key(first));
        cover(search, packing.planned, build);
        build_free(build);
    }
    packing_clear(&packing);
}

static void note_unseen_arm(const Search *search, const Closure *closure, const Choice *choice)
{
    const Token *hash =
        token_at(choice->arms->outline, arm_at(choice->arms->outline, choice->arms->arm)->hash);
    EACH (Item, item, choice->reshapes)
        program_note_unseen_arm(search->loader->program, piece_at(closure->stream, item->body),
                                (Span){choice->arms->outline->file, hash->offset, hash->length});
}

static void note_outcomes(const Search *search, const Stream *stream)
{
    EACH_ITEM (ArmVisit, visit, stream->arms) {
        Arm *arm = arm_at(visit->outline, visit->arm);
        bool none_taken = !arm->next;
        for (const ArmVisit *other = visit; none_taken; other--) {
            none_taken = !other->taken;
            if (!arm_at(other->outline, other->arm)->previous)
                break;
        }
        if (visit->taken || none_taken)
            g_hash_table_add(search->seen, visit->taken ? (void *)arm : &arm->end);
    }
}

static bool is_first_with(const Search *search, const Gap *gap, uint64_t code)
{
    return g_hash_table_add(search->loader->covered,
                            GSIZE_TO_POINTER(hash_mix(code, GPOINTER_TO_SIZE(gap_key(gap)))));
}

// False if other units have had the arm with all the code that it changes here.
static bool note_coverage(const Search *search, const Closure *closure, const Gap *gap)
{
    bool is_new = is_first_with(search, gap, gap->is_optional ? search->first_text : gap->choice->calls);
    EACH (Item, item, gap->choice->reshapes)
        is_new |= is_first_with(search, gap, facts_of(&closure->slice, item)->meaning);
    return is_new || !search->loader->given.meanings;
}

static void ask_for(const Search *search, const Build *build, const Gap *gap, GArray *gaps)
{
    if (note_coverage(search, build->closure, gap) && is_possible(search, build, gap->choice, gap->outcome) &&
        (!gap->partner || is_possible(search, build, gap->partner, gap->partner_outcome)) &&
        !is_filled(search, gap) &&
        g_hash_table_add(search->asked, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(gap_key(gap)) + gap->is_optional)))
        g_array_append_vals(gaps, gap, 1);
}

// Whether a build can set the two apart.
static bool are_independent(const Choice *earlier, const Choice *later)
{
    EACH (const char, name, earlier->tested)
        if (g_ptr_array_find(later->tested, name, NULL))
            return false;
    EACH (const char, name, later->tested)
        if (g_ptr_array_find(earlier->macros, name, NULL))
            return false;
    return !choice_encloses(earlier, later->arms->before) && !redefines_primitive(earlier) &&
           !redefines_primitive(later);
}

static bool has_macro_used_in(const Choice *definer, const Choice *user)
{
    EACH_ITEM (uint32_t, use, definer->uses)
        if (choice_encloses(user, *use))
            return true;
    return false;
}

// One switch may give a macro the code that matters only under the other. No mark can stand for that.
static void ask_for_pairs(const Search *search, const Build *build, const GPtrArray *choices, GArray *gaps,
                          GArray *optional)
{
    const bool affords_all = 2 * (int)choices->len <= search->spare_passes;
    for (guint i = 0; i < choices->len; i++) {
        for (guint k = i + 1; k < choices->len; k++) {
            const Choice *a = choices->pdata[i], *b = choices->pdata[k];
            const bool is_nested = has_macro_used_in(a, b);
            if ((!is_nested && !affords_all) || !are_independent(a, b))
                continue;
            Gap gap = {a, choice_outcome(a), .partner = b, .partner_outcome = choice_outcome(b)};
            g_hash_table_add(search->seen, gap_key(&gap));
            for (gap.partner_outcome = 0; gap.partner_outcome <= b->count; gap.partner_outcome++) {
                gap.is_optional = !is_nested || gap.partner_outcome != choice_outcome(b);
                for (gap.outcome = 0; gap.outcome <= a->count; gap.outcome++)
                    ask_for(search, build, &gap, gap.is_optional ? optional : gaps);
            }
        }
    }
}

static void find_gaps(const Search *search, const Build *build, bool is_first, GArray *gaps, GArray *optional)
{
    const Closure *closure = build->closure;
    g_autoptr(GPtrArray) bearing = g_ptr_array_new();
    EACH (Choice, choice, build->choices) {
        Gap gap = {choice, choice_outcome(choice), redefines_primitive(choice), control_around(build, choice),
                   .is_optional =
                       !choice->calls && !choice->reshapes->len && !choice_adds_operators(closure, choice)};
        g_hash_table_add(search->seen, gap_key(&gap));
        if (gap.is_optional && (search->spare_passes <= 0 || !choice_bears(closure, choice)))
            continue;
        g_ptr_array_add(bearing, choice);
        const bool is_wanted =
            gap.is_optional ? is_first || search->has_needed_passes : !search->has_needed_passes;
        for (gap.outcome = 0; is_wanted && gap.outcome <= choice->count; gap.outcome++)
            ask_for(search, build, &gap, gap.is_optional ? optional : gaps);
    }
    // The passes for these serve their first arms too.
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Gap));
    ask_for_pairs(search, build, bearing, pairs, optional);
    g_array_prepend_vals(gaps, pairs->data, pairs->len);
}

static void cover(Search *search, const PlannedPass *base, Build *build)
{
    Closure *closure = build->closure;
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(Gap)),
                      optional = g_array_new(FALSE, FALSE, sizeof(Gap));
    const bool is_first = base == search->start;
    const uint64_t text = search->first_text ? closure_hash_text(closure) : 0;
    closure_hash(closure, text - search->first_text + closure->chosen_headers);
    if (is_first && !closure_has_news(closure, &search->loader->given))
        search->spare_passes = 0;
    g_ptr_array_add(search->result, closure);
    note_outcomes(search, closure->stream);
    find_gaps(search, build, is_first, gaps, optional);
    for (guint i = 0; i < gaps->len && !search->loader->is_full; i++) {
        const Gap *gap = &g_array_index(gaps, Gap, i);
        const bool is_past_limit =
            (gap->control || gap->partner) && (int)search->result->len > limits[LIMIT_PASSES];
        // One arm may hide another, or the two may not compile together.
        for (guint count = gaps->len - i; count && !is_past_limit && !is_filled(search, gap); count /= 2)
            fill_gaps(search, base, build, gap, count);
        const bool is_seen_apart =
            !is_past_limit && g_hash_table_contains(search->seen, outcome_key(gap->choice, gap->outcome));
        if (!is_filled(search, gap) && !is_seen_apart)
            note_unseen_arm(search, closure, gap->choice);
    }
    search->has_needed_passes |= is_first;
    // Each switch by itself, as people build, unless there are too many.
    for (guint i = 0; i < optional->len && search->spare_passes > 0; i++) {
        const Gap *gap = &g_array_index(optional, Gap, i);
        const guint left = optional->len - i;
        if (!is_filled(search, gap))
            fill_gaps(search, base, build, gap,
                      search->spare_passes-- >= (int)left && !gap->partner ? 1 : left);
    }
    build->closure = NULL;
}

static bool file_bears(const Closure *closure, SourceFile *file)
{
    Outline *outline = sources_outline(closure->sources, file);
    g_autoptr(GPtrArray) texts = outline ? arm_texts_of(closure->texts, outline, 0, closure->entered) : NULL;
    EACH (ArmText, text, texts) {
        const GPtrArray *lists[] = {text->declared, text->macros, text->mentioned};
        for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
            EACH (const char, name, lists[i])
                if (lists[i] == text->mentioned ? g_hash_table_contains(closure->slice.path_names, name)
                                                : closure_needs_name(closure, name))
                    return true;
    }
    return false;
}

// In tokens that libclang parses; our own preprocessor is much faster.
static size_t cost_of_pass(const Closure *closure)
{
    enum { PREPROCESSED_FOR_ONE_PARSED = 8, TOKENS_FOR_STARTING = 1000, INSTANCES_OF_A_TEMPLATE = 4 };
    size_t cost = TOKENS_FOR_STARTING + closure->stream->count / PREPROCESSED_FOR_ONE_PARSED;
    EACH (Item, item, closure->index->items)
        cost += closure->mentioned[item->id].needed == TAKE_BODY
                    ? (item->last - item->first) * (item->is_template ? INSTANCES_OF_A_TEMPLATE : 1)
                    : 0;
    return cost;
}

static bool search_from(Loader *loader, const PlannedPass *planned, GHashTable *tried, GPtrArray *result,
                        char **failure)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    Search search = {.loader = loader, .start = planned, .seen = seen, .asked = asked, .result = result};
    Build *start = build_open(&search, planned, failure);
    if (!start)
        return false;
    EACH_ITEM (AmbiguousInclude, include, start->closure->stream->ambiguous)
        EACH (SourceFile, candidate, include->candidates)
            if (candidate != include->chosen && g_hash_table_add(tried, candidate) &&
                file_bears(start->closure, candidate))
                g_ptr_array_add(others, candidate);
    EACH (Choice, choice, start->choices)
        dump_choice(start->closure, "choice", choice);
    search.spare_passes = limits[LIMIT_PASS_TOKENS] / (int)cost_of_pass(start->closure);
    search.first_text = search.spare_passes ? closure_hash_text(start->closure) : 0;
    GList *settings = find_pasted_settings(start->closure, start->defaults);
    cover(&search, planned, start);
    build_free(start);
    for (const GList *setting = settings; setting; setting = setting->next) {
        PlannedPass *other = planned_pass_copy(planned);
        planned_pass_define(other, setting->data);
        if (g_hash_table_add(tried, (char *)g_intern_string(setting->data)))
            search_from(loader, other, tried, result, NULL);
        planned_pass_free(other);
    }
    g_list_free_full(settings, g_free);
    // Which file an #include means may depend on the build's include path, too.
    EACH (SourceFile, candidate, others) {
        PlannedPass *other = planned_pass_copy(planned);
        g_hash_table_add(other->pass.includes, candidate);
        scan_sites_below(loader, candidate);
        search_from(loader, other, tried, result, NULL);
        planned_pass_free(other);
    }
    return true;
}

GPtrArray *builds_of(Loader *loader, const PlannedPass *planned, char **failure)
{
    GPtrArray *result = g_ptr_array_new();
    PlannedPass *own = planned_pass_copy(planned);
    own->pass.hidden = loader->program->sites->hidden;
    scan_sites_below(loader, own->pass.main);
    EACH (const BuildFlags, flags, build_flags_all(loader->sources->builds, own->pass.main)) {
        g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
        own->pass.flags = flags;
        EACH (char, path, flags->forced_includes)
            scan_sites_below(loader, tree_file_at(loader->sources->tree, path));
        if (!search_from(loader, own, tried, result, failure)) {
            EACH (Closure, closure, result)
                build_discard(closure);
            g_ptr_array_set_size(result, 0);
            break;
        }
    }
    planned_pass_free(own);
    return result;
}
