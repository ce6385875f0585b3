#include "rules/masks.h"
#include "lib/lockstep/lockstep.h"
#include "rules/audit.h"

// Instances of a template mostly repeat each other.
enum { CANDIDATES_FOR_A_SITUATION = 2, MOST_LAUNCHES = 3 };

static void record_free(gpointer data)
{
    MaskRecord *record = data;
    g_hash_table_unref(record->guards);
    g_hash_table_unref(record->blamed_calls);
    g_free(record);
}

Masks *masks_new(void)
{
    Masks *masks = g_new(Masks, 1);
    *masks = (Masks){.records = g_hash_table_new_full(NULL, NULL, NULL, record_free),
                     .candidates = g_array_new(FALSE, FALSE, sizeof(Root)),
                     .situations = g_hash_table_new(NULL, NULL),
                     .tests = g_hash_table_new(NULL, NULL),
                     .in_current = g_hash_table_new(NULL, NULL)};
    return masks;
}

void masks_free(Masks *masks)
{
    GHashTable *tables[] = {masks->records, masks->situations, masks->tests, masks->in_current};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_array_unref(masks->candidates);
    g_free(masks);
}

Token *masks_test_token(const Function *function, const Node *test)
{
    return (Token *)piece_token(piece_at(function_stream(function), test->first));
}

// Each lane that comes is in its own mask, and all that it names come with that same mask.
static bool suits(const Event *event)
{
    if (!event->certain || !value_is_exact(event->mask))
        return false;
    for (int thread = 0; thread < event->values->threads; thread++) {
        uint32_t mask = (uint32_t)value_at(event->mask, thread);
        if (!threads_has(event->lanes, thread))
            continue;
        int leader = thread / WARP * WARP + __builtin_ctz(mask | 1U << (WARP - 1));
        if (!(mask >> thread % WARP & 1) || mask & ~event->lanes->warps[thread / WARP])
            return false;
        for (uint32_t rest = mask; rest && event->mask->table; rest &= rest - 1)
            if ((uint32_t)value_at(event->mask, leader / WARP * WARP + __builtin_ctz(rest)) != mask)
                return false;
    }
    return true;
}

// Those of the template too.
static char *arguments_text(Use launch)
{
    const Stream *stream = function_stream(launch.function);
    uint32_t angle = piece_closing_angle(stream, launch.node->at + 1, launch.node->open);
    g_autofree char *of_template =
        stream_quote(stream, launch.node->at, angle == NOWHERE ? launch.node->at : angle);
    g_autofree char *of_call = stream_quote(stream, launch.node->open, launch.node->close);
    return g_strconcat(of_template, of_call, NULL);
}

// The lanes stage keeps one launch for each block, but another may pass other arguments.
static void list_current(Masks *masks)
{
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) launches = lockstep_launches_alike(masks->current);
    masks->is_listed = true;
    EACH_ITEM (Use, launch, launches)
        if (!launch->node ||
            (g_hash_table_size(listed) < (masks->current.function->is_pattern ? 1 : MOST_LAUNCHES) &&
             g_hash_table_add(listed, arguments_text(*launch))))
            g_array_append_vals(
                masks->candidates,
                &(Root){masks->current.function, masks->current.shape, *launch, .shares = false}, 1);
}

static void consider_running(Masks *masks, const Event *event, bool is_full)
{
    if (is_full && !event->route->partial && (event->certain || !event->in_kernel) &&
        !(operation_shuffles(event->operation) && lockstep_block_may_be_ragged(masks->current)))
        return;
    uint64_t hash = lockstep_hash(GPOINTER_TO_SIZE(event->site),
                                  value_is_exact(event->mask) ? (uint64_t)event->mask->constant : 1);
    hash = lockstep_hash(hash, GPOINTER_TO_SIZE(masks->current.function->declaration->routine));
    for (int axis = 0; axis < 3; axis++)
        hash = lockstep_hash(hash, (uint64_t)event->route->shape.size[axis]);
    for (const Step *step = event->route; step; step = step->previous)
        if (step->kind == STEP_BRANCH && (!step->previous || step->previous->node != step->node))
            hash = lockstep_hash(hash, GPOINTER_TO_SIZE(masks_test_token(step->function, step->node)));
    int count = GPOINTER_TO_INT(g_hash_table_lookup(masks->situations, GSIZE_TO_POINTER(hash)));
    if (count >= CANDIDATES_FOR_A_SITUATION || !g_hash_table_add(masks->in_current, GSIZE_TO_POINTER(hash)))
        return;
    g_hash_table_insert(masks->situations, GSIZE_TO_POINTER(hash), GINT_TO_POINTER(count + 1));
    if (!masks->is_listed)
        list_current(masks);
}

typedef struct {
    const Node *test;
    int64_t counter; // of the loop that has this test, if it starts at a constant
    bool may_differ;
} TestSurvey;

static bool find_counter(Node *node, void *context)
{
    TestSurvey *survey = context;
    const Node *start =
        node->kind == NODE_LOOP && node->kids[PART_TEST] == survey->test ? node->kids[PART_INIT] : NULL;
    while (start && start->kind == NODE_SEQUENCE && start->count)
        start = start->kids[0];
    if (start && start->kind == NODE_DECLARE && start->count &&
        node_uncast(start->kids[0])->kind <= NODE_UNIFORM)
        survey->counter = start->value;
    return survey->counter < 0;
}

static bool find_lane_operand(Node *node, void *context)
{
    TestSurvey *survey = context;
    bool is_plain_call =
        node->kind == NODE_CALL && !node->count && !node->call->object && strcasestr(node->name, "size");
    survey->may_differ |= node->kind > NODE_UNIFORM && node->kind != NODE_UNARY &&
                          node->kind != NODE_BINARY && node->kind != NODE_CAST && !is_plain_call &&
                          (node->kind != NODE_VARIABLE || node->value != survey->counter);
    return !survey->may_differ;
}

// The lanes stage may lose track of a counted loop, or of a size that differs between builds. Unless a run
// shows otherwise, that is no reason for doubt.
static void note_guard(Masks *masks, MaskRecord *record, const Step *step)
{
    Token *token = masks_test_token(step->function, step->node);
    if (!g_hash_table_add(record->guards, token) || g_hash_table_contains(masks->tests, token))
        return;
    TestSurvey survey = {step->node, -1, false};
    function_walk(step->function, find_counter, &survey);
    node_walk((Node *)step->node, find_lane_operand, &survey);
    g_hash_table_insert(masks->tests, token,
                        GINT_TO_POINTER(survey.may_differ && test_reads_lane(step) ? 0 : TEST_PASSED));
}

// In a template, any operator or functor may be meant. The tests before such a call cast no doubt.
static bool is_guessed_call(const Step *step)
{
    const Call *call = step->kind == STEP_CALL ? step->node->call : NULL;
    return call && (call->is_unspelled || call->kind == CALL_INDIRECT ||
                    (call->kind == CALL_BY_NAME && same(step->node->name, "operator")));
}

static void start_run(Masks *masks, const Event *event)
{
    const Step *start = event->route;
    // The lanes stage repeats a run when it learns of a race.
    if (masks->current.function == event->function &&
        !memcmp(&masks->current.shape, &start->shape, sizeof(Shape)))
        return;
    // That the tree may have further launches does not make any block a witness.
    bool is_guess = masks->current.function == event->function && masks->current.launch.node &&
                    !start->node && !start->shape.size[0];
    masks->current = (Root){
        event->function, start->shape, {(Function *)start->function, (Node *)start->node}, .shares = false};
    masks->is_listed = is_guess;
    g_hash_table_remove_all(masks->in_current);
}

void masks_observe(Masks *masks, const Event *event)
{
    if (event->kind == EVENT_START)
        start_run(masks, event);
    if (!has_own_mask(event) || !event->route)
        return;
    uint32_t constant = (uint32_t)event->mask->constant;
    bool is_constant = value_is_constant(event->mask) && !(event->mask->origin & FROM_VOTE);
    MaskRecord *record = masks_record(masks, event->site);
    if (!record) {
        record = g_new(MaskRecord, 1);
        *record = (MaskRecord){true, constant, .suits_all = true, .guards = g_hash_table_new(NULL, NULL),
                               .blamed_calls = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(masks->records, (Site *)event->site, record);
    }
    bool is_right = suits(event);
    record->is_constant &= is_constant && constant == record->constant;
    record->may_be_group |=
        (event->mask->origin & (FROM_ACTIVE_MASK | FROM_ACTIVE_MASK_ALONE)) == FROM_ACTIVE_MASK;
    record->suits_some |= is_right;
    record->suits_all &= is_right;
    for (int warp = 0; is_constant && !event->certain && warp < MOST_WARPS; warp++)
        record->may_omit |= (event->lanes->warps[warp] & ~constant) != 0;
    for (const Step *step = event->route; step && !is_guessed_call(step); step = step->previous)
        if (step->kind == STEP_BRANCH && step->origin & FROM_THREAD)
            note_guard(masks, record, step);
    consider_running(masks, event, is_constant && constant == UINT32_MAX);
}

bool masks_lanes_may_lack(const Masks *masks, const MaskRecord *record)
{
    g_autoptr(GList) guards = g_hash_table_get_keys(record->guards);
    for (const GList *guard = guards; guard; guard = guard->next)
        if (GPOINTER_TO_INT(g_hash_table_lookup(masks->tests, guard->data)) != TEST_PASSED)
            return true;
    return record->lacks_lanes;
}
