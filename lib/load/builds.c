// A dimension is something that builds vary independently: the toolkit and GPU, a macro that is set or not,
// or, where no setting explains a chain, which of its arms is taken. A build may show further dimensions, so
// the product is taken again until it grows no more.
#include "lib/load/builds.h"
#include "lib/cuda/primitives.h"
#include "lib/load/choices.h"

// Every build is parsed if there are this few, and they have this few pieces in all.
enum { MOST_BUILDS = 32, MOST_PIECES = 24 << 10 };

// In a template library, the host code around a launch may need all the rest.
enum { MOST_PIECES_WITH_HOST_CODE = 100000 };

typedef struct {
    Closure *closure;
    GPtrArray *choices;
} Build;

typedef struct {
    char *key;         // the macro, or the conditions of the chains
    unsigned settings; // of a macro: SET_ flags
    GArray *chains;    // Place: the file and the first arm of each; NULL for a macro
    GArray *outcomes;  // guint: which arm of those is taken, counting from 0; past the last for none
} Dimension;

typedef struct {
    Loader *loader;
    const PlannedPass *start;
    GArray *worlds;        // WorldSet: the worlds of each take the same arms
    GPtrArray *dimensions; // Dimension *
    GHashTable *seen;      // see outcome_key
    GPtrArray *result;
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

static Closure *closure_of(Loader *loader, const PlannedPass *planned, Stream *stream, bool shared_memory,
                           bool stops_short)
{
    g_autoptr(GArray) wanted = wanted_pieces(loader, stream, shared_memory);
    return closure_new(loader->sources, loader->texts, index_new(stream), wanted, planned->names,
                       stops_short);
}

// Namesakes can put a whole library on a path. A migration needs all of that, but an audit is not worth it,
// nor is a search for races in arms that were forced together and may be no real build.
static Closure *affordable_closure(Loader *loader, const PlannedPass *planned, Stream *stream)
{
    enum { MOST_NAMES = 2000 };
    Closure *closure = closure_of(loader, planned, stream, loader->shared_memory, false);
    const bool may_shrink =
        loader->program->only_audits || (loader->shared_memory && g_hash_table_size(planned->pass.forced));
    if (!may_shrink || g_hash_table_size(closure->slice.path_names) <= MOST_NAMES)
        return closure;
    closure_free(closure);
    return closure_of(loader, planned, stream, loader->shared_memory && loader->program->only_audits,
                      loader->program->only_audits);
}

// NULL if it gives no stream that could compile. `failure` may be NULL.
static Build *build_open(const Search *search, const PlannedPass *planned, char **failure)
{
    Loader *loader = search->loader;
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

    g_autoptr(GHashTable) defaults = g_hash_table_new(NULL, NULL);
    Build build = {affordable_closure(loader, planned, stream), NULL};
    if (loader->seen && build.closure->size > MOST_PIECES_WITH_HOST_CODE)
        closure_leave_host_code(build.closure);
    build.closure->planned = planned_pass_copy(planned);
    build.choices = find_choices(build.closure, search->start->common, defaults);
    // No setting of a switch undoes what the pass forces.
    EACH (Choice, choice, build.choices)
        for (const ArmVisit *visit = choice->arms; visit < choice->arms + choice->count; visit++)
            choice->by_number |=
                g_hash_table_contains(search->start->pass.forced, arm_at(visit->outline, visit->arm));
    mark_defaults(build.closure, defaults);
    mark_host_differences(build.closure);
    return g_memdup2(&build, sizeof build);
}

static void deliver(Search *search, Build *build)
{
    g_ptr_array_add(search->result, g_steal_pointer(&build->closure));
}

// Stands for "this arm of the chain is taken", or past the last arm for "none is".
static void *outcome_key(const Choice *choice, guint outcome)
{
    Arm *arm = arm_at(choice->arms->outline, choice->arms[MIN(outcome, choice->count - 1)].arm);
    return outcome < choice->count ? (void *)arm : &arm->end;
}

static guint outcome_taken(const Choice *choice)
{
    guint outcome = 0;
    while (outcome < choice->count && !choice->arms[outcome].taken)
        outcome++;
    return outcome;
}

static bool is_possible(const Search *search, const Build *build, const Choice *choice, guint outcome)
{
    const ArmVisit *arm = &choice->arms[MIN(outcome, choice->count - 1)];
    if (outcome == choice->count)
        return choice->may_skip_all &&
               (outcome == outcome_taken(choice) ||
                chain_skipping_worlds(search->loader->sources, arm->outline, arm->arm) &
                    search->start->worlds);
    return arm->taken ||
           (closure_skips(build->closure, arm) &&
            arm_worlds(search->loader->sources, arm->outline, arm->arm) & search->start->worlds);
}

static void force(PlannedPass *planned, Place chain, guint outcome)
{
    for (uint32_t arm = chain.token; arm; arm = arm_at(chain.outline, arm)->next, outcome--) {
        g_hash_table_add(outcome ? planned->pass.dropped : planned->pass.forced, arm_at(chain.outline, arm));
        g_hash_table_remove(outcome ? planned->pass.forced : planned->pass.dropped,
                            arm_at(chain.outline, arm));
    }
}

static void dimension_free(gpointer data)
{
    Dimension *dimension = data;
    g_clear_pointer(&dimension->chains, g_array_unref);
    g_clear_pointer(&dimension->outcomes, g_array_unref);
    g_free(dimension->key);
    g_free(dimension);
}

static Dimension *dimension_for(Search *search, const char *key)
{
    EACH (Dimension, known, search->dimensions)
        if (same(known->key, key))
            return known;
    Dimension *dimension = g_new0(Dimension, 1);
    dimension->key = g_strdup(key);
    g_ptr_array_add(search->dimensions, dimension);
    return dimension;
}

// Chains with the same conditions go together. True if that is news.
static bool add_chain(Search *search, const Build *build, const Choice *choice)
{
    Place chain = {choice->arms->outline, choice->arms->arm};
    g_autoptr(GString) key = g_string_new("#");
    for (guint i = 0; i < choice->count; i++) {
        g_autoptr(GPtrArray) words = arm_condition(chain.outline, choice->arms[i].arm);
        EACH (const char, word, words)
            g_string_append_printf(key, " %s", word);
        g_string_append_c(key, '#');
    }
    // A macro may be defined anew between two chains.
    EACH (const char, name, choice->tested) {
        const GPtrArray *macros = g_hash_table_lookup(build->closure->macros, name);
        if (macros && macros->len > 1)
            g_string_append_printf(key, " %p", outcome_key(choice, 0));
    }
    Dimension *dimension = dimension_for(search, key->str);
    if (!dimension->chains) {
        dimension->chains = g_array_new(FALSE, FALSE, sizeof(Place));
        dimension->outcomes = g_array_new(FALSE, FALSE, sizeof(guint));
        for (guint outcome = 0; outcome <= choice->count; outcome++)
            if (is_possible(search, build, choice, outcome))
                g_array_append_val(dimension->outcomes, outcome);
    }
    EACH_ITEM (Place, known, dimension->chains)
        if (known->outline == chain.outline && known->token == chain.token)
            return false;
    g_array_append_val(dimension->chains, chain);
    return true;
}

static bool split_worlds(Search *search, const ArmVisit *visit)
{
    WorldSet possible = arm_worlds(search->loader->sources, visit->outline, visit->arm);
    guint known = search->worlds->len;
    for (guint i = 0; i < known; i++) {
        WorldSet all = g_array_index(search->worlds, WorldSet, i), first = all & (~all + 1);
        WorldSet others = all & (possible & first ? ~possible : possible);
        g_array_index(search->worlds, WorldSet, i) = all & ~others;
        if (others)
            g_array_append_val(search->worlds, others);
    }
    return search->worlds->len > known;
}

static bool add_dimensions(Search *search, const Build *build)
{
    bool grew = false;
    EACH (Choice, choice, build->choices) {
        g_hash_table_add(search->seen, outcome_key(choice, outcome_taken(choice)));
        if (choice->by_number) {
            grew |= add_chain(search, build, choice);
            continue;
        }
        for (guint i = 0; choice->by_toolkit && i < choice->count; i++)
            grew |= split_worlds(search, &choice->arms[i]);
        EACH_ITEM (Switch, one, choice->switches) {
            Dimension *dimension = dimension_for(search, one->name);
            unsigned settings = dimension->settings | one->settings;
            settings |= settings & TESTS_VALUE && settings & TESTS_DEFINITION ? SET_TO_0 : 0;
            grew |= (settings ^ dimension->settings) & (SET_TO_0 | SET_TO_1);
            dimension->settings = settings;
        }
    }
    return grew;
}

static bool has_unseen_outcome(const Search *search, const Build *build, const Choice *choice)
{
    for (guint outcome = 0; outcome <= choice->count; outcome++)
        if (is_possible(search, build, choice, outcome) &&
            !g_hash_table_contains(search->seen, outcome_key(choice, outcome)))
            return true;
    return false;
}

static bool leaves_arm_unseen(const Search *search, const Build *build)
{
    EACH (Choice, choice, build->choices)
        if (has_unseen_outcome(search, build, choice))
            return true;
    return false;
}

// No setting reached these arms, as with a GPU that no world lists, or a #define that people edit.
static bool add_unexplained_chains(Search *search, const Build *build)
{
    bool grew = false;
    EACH (Choice, choice, build->choices)
        if (has_unseen_outcome(search, build, choice))
            grew |= add_chain(search, build, choice);
    return grew;
}

static guint width_of(const Dimension *dimension)
{
    return dimension->chains ? dimension->outcomes->len : dimension->settings & SET_TO_0 ? 3U : 2U;
}

static PlannedPass *combination(const Search *search, guint number)
{
    PlannedPass *planned = planned_pass_copy(search->start);
    planned_pass_narrow(planned, g_array_index(search->worlds, WorldSet, number % search->worlds->len));
    number /= search->worlds->len;
    EACH (Dimension, dimension, search->dimensions) {
        guint which = number % width_of(dimension);
        number /= width_of(dimension);
        if (dimension->chains) {
            EACH_ITEM (Place, chain, dimension->chains)
                force(planned, *chain, g_array_index(dimension->outcomes, guint, which));
        } else if (which) {
            planned_pass_define(planned, dimension->key, which == 1);
        }
    }
    return planned;
}

// False if there are too many, or if an arm may be only in builds that cannot be read.
static bool enumerate(Search *search, Build *start)
{
    bool has_broken = false;
    g_autoptr(GPtrArray) builds = g_ptr_array_new_with_free_func(build_free);
    for (bool grew = add_dimensions(search, start) || add_unexplained_chains(search, start); grew;) {
        size_t count = search->worlds->len;
        bool forces = false;
        EACH (Dimension, dimension, search->dimensions) {
            count = MIN(count * width_of(dimension), MOST_BUILDS + 1);
            forces |= dimension->chains != NULL;
        }
        if (count > MOST_BUILDS || (count > 1 && count * start->closure->size > MOST_PIECES))
            return false;
        g_ptr_array_set_size(builds, 0);
        for (guint number = !forces; number < count; number++) {
            PlannedPass *planned = combination(search, number);
            Build *build = build_open(search, planned, NULL);
            planned_pass_free(planned);
            has_broken |= !build;
            if (build && build->closure->stream->rejected && !start->closure->stream->rejected)
                build_free(build);
            else if (build)
                g_ptr_array_add(builds, build);
        }
        grew = false;
        EACH (Build, build, builds)
            grew |= add_dimensions(search, build);
        grew = grew || add_unexplained_chains(search, start);
        EACH (Build, build, builds)
            grew = grew || add_unexplained_chains(search, build);
    }
    bool loses_arm = has_broken && leaves_arm_unseen(search, start);
    EACH (Build, build, builds)
        loses_arm = loses_arm || (has_broken && leaves_arm_unseen(search, build));
    if (loses_arm)
        return false;
    closure_hash(start->closure);
    deliver(search, start);
    EACH (Build, build, builds) {
        closure_hash(build->closure);
        deliver(search, build);
    }
    return true;
}

// An arm that still needs a pass.
typedef struct {
    const Choice *choice;
    guint outcome;
    bool planned;
    bool hides_sites; // see redefines_primitive()
} Gap;

// False if the pass has settled the chain, or is for other GPUs.
static bool add_to_pass(const Search *search, PlannedPass *planned, const Gap *gap, GHashTable *settled)
{
    const Choice *choice = gap->choice;
    const ArmVisit *arm = &choice->arms[MIN(gap->outcome, choice->count - 1)];
    WorldSet allowed = (gap->outcome < choice->count ? arm_worlds : chain_skipping_worlds)(
        search->loader->sources, arm->outline, arm->arm);
    if ((g_hash_table_size(settled) && !(allowed & planned->worlds)) ||
        !g_hash_table_add(settled, (Choice *)choice))
        return false;
    planned_pass_narrow(planned, allowed);
    force(planned, (Place){choice->arms->outline, choice->arms->arm}, gap->outcome);
    // What the arm uses is often declared under the same switch.
    const Switch *only = choice->switches->len == 1 && choice->tested->len == 1
                             ? &g_array_index(choice->switches, Switch, 0)
                             : NULL;
    if (only && !(only->settings & SET_TO_0))
        planned_pass_define(planned, only->name, true);
    return true;
}

static void cover(Search *search, const PlannedPass *base, Build *build, GHashTable *asked);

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
static void fill_gaps(Search *search, const PlannedPass *base, Gap *first, const Gap *end, GHashTable *asked)
{
    PlannedPass *planned = planned_pass_copy(base);
    g_autoptr(GHashTable) settled = g_hash_table_new(NULL, NULL);
    add_to_pass(search, planned, first, settled);
    first->planned = true;
    for (Gap *gap = first + 1; gap < end; gap++)
        gap->planned = gap->planned ||
                       (gap->hides_sites == first->hides_sites && add_to_pass(search, planned, gap, settled));
    Build *build = build_open(search, planned, NULL);
    if (build) {
        cover(search, planned, build, asked);
        build_free(build);
    }
    planned_pass_free(planned);
}

static void note_unseen_arm(const Search *search, const Closure *closure, const Choice *choice)
{
    const Token *hash =
        token_at(choice->arms->outline, arm_at(choice->arms->outline, choice->arms->arm)->hash);
    EACH (Item, item, choice->reshapes)
        program_note_unseen_arm(search->loader->program, piece_at(closure->stream, item->body),
                                (Span){choice->arms->outline->file, hash->offset, hash->length});
}

// Arms that hold a site still get their passes. Where others change code, nothing counts as proved.
static bool is_last_build_of_audit(const Search *search, const Build *build)
{
    enum { MOST_PIECES_OF_A_UNIT = 200000 };
    const Closure *closure = build->closure;
    GHashTable *spent = search->loader->pieces_spent;
    const size_t total = GPOINTER_TO_SIZE(g_hash_table_lookup(spent, closure->stream->main)) + closure->size;
    g_hash_table_insert(spent, closure->stream->main, GSIZE_TO_POINTER(total));
    if (!search->loader->program->only_audits || total + closure->size <= MOST_PIECES_OF_A_UNIT)
        return false;
    EACH (Choice, choice, build->choices)
        if (choice->calls || choice->reshapes->len) {
            doubt_paths(search->loader, closure);
            break;
        }
    return true;
}

static void cover(Search *search, const PlannedPass *base, Build *build, GHashTable *asked)
{
    Closure *closure = build->closure;
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(Gap));
    mark_choices(closure, build->choices);
    closure_hash(closure);
    g_ptr_array_add(search->result, closure);
    if (is_last_build_of_audit(search, build)) {
        build->closure = NULL;
        return;
    }
    EACH_ITEM (ArmVisit, visit, closure->stream->arms) {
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
    EACH (Choice, choice, build->choices) {
        uint64_t context = choice_context(closure, choice);
        for (Gap gap = {choice, 0, false, redefines_primitive(choice)};
             context && gap.outcome <= choice->count; gap.outcome++) {
            void *key = outcome_key(choice, gap.outcome);
            // Another unit may have had the arm in the same code.
            bool is_new = !search->loader->seen ||
                          g_hash_table_add(search->loader->covered,
                                           GSIZE_TO_POINTER(context * 31 + GPOINTER_TO_SIZE(key)));
            if (is_possible(search, build, choice, gap.outcome) &&
                !g_hash_table_contains(search->seen, key) && g_hash_table_add(asked, key) && is_new)
                g_array_append_val(gaps, gap);
        }
    }
    for (int hiding = 0; hiding <= 1; hiding++)
        EACH_ITEM (Gap, gap, gaps)
            if (!gap->planned && gap->hides_sites == hiding)
                fill_gaps(search, base, gap, &g_array_index(gaps, Gap, gaps->len), asked);
    // One arm may have hidden another, or the two may not compile together.
    EACH_ITEM (Gap, gap, gaps) {
        if (!g_hash_table_contains(search->seen, outcome_key(gap->choice, gap->outcome)))
            fill_gaps(search, base, gap, gap + 1, asked);
        if (!g_hash_table_contains(search->seen, outcome_key(gap->choice, gap->outcome)))
            note_unseen_arm(search, closure, gap->choice);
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
                if (g_hash_table_contains(lists[i] == text->mentioned ? closure->slice.path_names
                                                                      : closure->needed_names,
                                          name))
                    return true;
    }
    return false;
}

static bool search_from(Loader *loader, const PlannedPass *planned, GHashTable *tried, GPtrArray *result,
                        char **failure)
{
    g_autoptr(GArray) classes =
        g_array_append_val(g_array_new(FALSE, FALSE, sizeof(WorldSet)), planned->worlds);
    g_autoptr(GPtrArray) dimensions = g_ptr_array_new_with_free_func(dimension_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    Search search = {loader, planned, classes, dimensions, seen, result};
    Build *start = build_open(&search, planned, failure);
    if (!start)
        return false;
    EACH_ITEM (AmbiguousInclude, include, start->closure->stream->ambiguous)
        EACH (SourceFile, candidate, include->candidates)
            if (candidate != include->chosen && g_hash_table_add(tried, candidate) &&
                file_bears(start->closure, candidate))
                g_ptr_array_add(others, candidate);
    dump_choices(start->closure, start->choices);
    if (!enumerate(&search, start)) {
        g_hash_table_remove_all(seen);
        cover(&search, planned, start, asked);
    }
    build_free(start);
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
