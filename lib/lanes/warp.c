// What the warp primitives give, in C and in PTX, and which lanes they read.
#include "lib/lanes/interpreter.h"
#include "lib/pp/condition.h"

enum { MOST_VISITS = 6 };

void meet(Interpreter *in, const Node *node, bool fences)
{
    if (in->frame->state.liveness == LIVE) {
        in->collective = threads_or(&in->collective, &in->frame->state.lanes);
        in->fenced |= fences;
    }
    notify(in, (Event){.kind = EVENT_COLLECTIVE, .node = node});
    if (fences)
        notify(in, (Event){.kind = EVENT_FENCE, .node = node});
}

static bool same_route(const Step *a, const Step *b)
{
    while (a && b && a->node == b->node && a->function == b->function) {
        a = a->previous;
        b = b->previous;
    }
    return a == b;
}

// The token of the test that last parted the lanes; NULL if none has.
static const Token *parting_test(const Step *route)
{
    while (route && route->kind != STEP_BRANCH)
        route = route->previous;
    return route ? piece_token(piece_at(function_stream(route->function), route->node->first)) : NULL;
}

static void visit(Interpreter *in, Event event)
{
    const State *state = &in->frame->state;
    GArray *visits = g_hash_table_lookup(in->result->visits, event.site);
    if (!visits)
        g_hash_table_insert(in->result->visits, (Site *)event.site,
                            visits = g_array_new(FALSE, FALSE, sizeof(Visit)));
    int alike = 0;
    EACH_ITEM (Visit, earlier, visits)
        alike += same_route(earlier->route, state->route)                     ? MOST_VISITS
                 : parting_test(earlier->route) == parting_test(state->route) ? MOST_VISITS / 2
                                                                              : 0;
    Visit this_one = {state->route, state->lanes, in->values.threads,
                      state->certain && state->liveness == LIVE};
    if (alike < MOST_VISITS && visits->len < MOST_VISITS * 2 && !in->on_host) {
        route_keep(state->route);
        g_array_append_val(visits, this_one);
    }
    int assumes =
        state->assumes | (!in->strict && (in->lanes_have_exited || in->is_ragged) ? ASSUMES_EXITED_LANES : 0);
    g_hash_table_insert(
        in->result->assumed, (Site *)event.site,
        GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(in->result->assumed, event.site)) | assumes));
    event.kind = EVENT_SITE;
    notify(in, event);
    meet(in, event.node, event.operation == OPERATION_SYNCWARP);
}

static int source_lane(Operation operation, int lane, int argument, int width)
{
    int start = lane / width * width;
    int source = operation == OPERATION_SHUFFLE_INDEX ? start + (argument & (width - 1))
                 : operation == OPERATION_SHUFFLE_UP  ? lane - argument
                 : operation == OPERATION_SHUFFLE_XOR ? lane ^ argument
                                                      : lane + argument;
    return source >= start + width || (operation == OPERATION_SHUFFLE_UP && source < start) ? lane : source;
}

// The threads that read an absent lane, or garbage that one holds.
static void track_garbage(Interpreter *in, const Event *event, int width, Value *result)
{
    const State *state = &in->frame->state;
    const Value *mask = event->mask && value_is_exact(event->mask) ? event->mask : NULL;
    Threads garbage = {0};
    for (int thread = 0; thread < in->values.threads; thread++) {
        if (!threads_has(&state->lanes, thread))
            continue;
        int lane = source_lane(event->operation, thread % WARP,
                               (int)(value_at(event->lane, thread) & (WARP - 1)), width);
        int source = thread / WARP * WARP + lane;
        bool absent = !threads_has(&state->lanes, source) || (mask && !(value_at(mask, thread) >> lane & 1));
        bool relayed = event->value->garbage && threads_has(event->value->garbage, source);
        // A caller that is missing from its own mask has a rule of its own.
        if ((absent || relayed) && (!mask || value_at(mask, thread) >> thread % WARP & 1))
            threads_add(&garbage, thread);
    }
    result->garbage = values_keep(&in->values, &garbage, sizeof garbage);
    result->culprit = event->value->garbage ? event->value->culprit : event->site;
}

static const Value *shuffle(Interpreter *in, const Event *event, const Node *source)
{
    Values *values = &in->values;
    const State *state = &in->frame->state;
    int lanes_wide = event->width;
    bool broadcast = event->operation == OPERATION_SHUFFLE_INDEX && lanes_wide == WARP &&
                     value_is_uniform(values, event->lane, &state->lanes) &&
                     (!event->mask || value_is_uniform(values, event->mask, &state->lanes));
    Value result = broadcast ? *values->uniform : *values->varying;
    result.assumes = event->lane->assumes;
    result.origin = FROM_DATA | FROM_THREAD | (event->value->origin & (FROM_VOTE | FROM_ACTIVE_MASK));
    if (lanes_wide && value_is_exact(event->lane) && state->certain)
        track_garbage(in, event, lanes_wide, &result);
    int64_t bit = value_is_constant(event->lane) ? event->lane->constant : 0;
    bool whole_warp = !state->route->partial && !in->lanes_have_exited && !in->strict;
    if (event->operation == OPERATION_SHUFFLE_XOR && lanes_wide == WARP && bit > 0 && bit < WARP &&
        !(bit & (bit - 1)) && whole_warp && source && source->kind == NODE_VARIABLE &&
        state->slots[source->value].mode == SLOT_PLAIN) {
        in->mirrored_call = event->node;
        in->mirror = (Mirror){state->slots[source->value].stamp, (int)bit};
    }
    return value_intern(values, result);
}

static const Value *vote(Interpreter *in, const Event *event)
{
    Values *values = &in->values;
    const State *state = &in->frame->state;
    const Value *mask = event->mask;
    bool one_group =
        event->operation != OPERATION_MATCH && (!mask || value_is_uniform(values, mask, &state->lanes));
    Value result = one_group ? *values->uniform : *values->varying;
    // Code that is not understood may end a lane, so a migration does not rest on which lanes vote.
    if (event->operation == OPERATION_BALLOT && !in->migrates && state->certain && in->exact_block &&
        value_is_exact(event->value) && (!mask || value_is_exact(mask))) {
        Threads passing = threads_where(values, event->value);
        int64_t table[MOST_THREADS];
        for (int thread = 0; thread < values->threads; thread++)
            table[thread] = passing.warps[thread / WARP] & state->lanes.warps[thread / WARP] &
                            (mask ? value_at(mask, thread) : -1);
        result = *value_table(values, table);
    }
    result.origin = FROM_VOTE;
    if (mask && mask->origin & FROM_ACTIVE_MASK) {
        result.origin |= FROM_ACTIVE_MASK | FROM_SUBSET_VOTE;
        result.culprit = event->site;
    }
    return value_intern(values, result);
}

// All constants are unsure in an #if branch that declares some, but digits at a call are what they say.
static bool is_spelled_number(const Interpreter *in, const Node *node)
{
    const Piece *piece = piece_at(function_stream(in->frame->function), node->first);
    return node_uncast(node)->has_usual_value && node->first == node->last && piece->kind == TOKEN_NUMBER &&
           !piece->context;
}

const Value *evaluate_primitive(Interpreter *in, Node *node, const Primitive *primitive)
{
    Values *values = &in->values;
    const Value *arguments[] = {value_constant(values, UINT32_MAX), values->varying, values->varying,
                                value_constant(values, WARP)};
    int first = primitive->sync_name ? 1 : 0;
    for (int i = 0; i < node->count; i++) {
        const Value *argument = evaluate(in, node->kids[i]);
        if (first + i < (int)G_N_ELEMENTS(arguments))
            arguments[first + i] = argument;
    }
    if (!first && node->count && is_spelled_number(in, node->kids[0]))
        arguments[0] = value_constant(values, (uint32_t)node_uncast(node->kids[0])->value);
    Event event = {.node = node,
                   .site = node->call->site,
                   .operation = primitive->operation,
                   .mask = first ? NULL : arguments[0],
                   .value = arguments[1],
                   .lane = arguments[2]};
    if (value_is_constant(arguments[3]) && arguments[3]->constant > 0 && arguments[3]->constant <= WARP)
        event.width = (int)arguments[3]->constant;
    in->mirrored_call = NULL;
    visit(in, event);
    if (node->count < 2 - first)
        return values->varying;
    return operation_shuffles(primitive->operation) ? shuffle(in, &event, node->kids[1 - first])
                                                    : vote(in, &event);
}

static const Value *ptx_operand(Interpreter *in, const Asm *statement, const PtxInstruction *instruction,
                                int operand, const Value *const *inputs)
{
    int number = asm_operand_number(statement, instruction, operand);
    g_autofree char *text = asm_operand_text(statement, instruction, operand);
    int64_t literal;
    if (integer_literal(text + (text[0] == '-'), &literal))
        return value_constant(&in->values,
                              (uint32_t)(text[0] == '-' ? -(uint64_t)literal : (uint64_t)literal));
    return number >= 0 ? inputs[number] : in->values.varying;
}

// An asm statement that only reads a special register.
static const Value *special_register(Interpreter *in, const char *text)
{
    static const char *const names[] = {"laneid",      "lanemask_lt", "lanemask_le",
                                        "lanemask_gt", "lanemask_ge", "lanemask_eq"};
    if (strstr(text, "activemask"))
        return value_from(&in->values, in->values.varying, FROM_ACTIVE_MASK | FROM_ACTIVE_MASK_ALONE);
    char name[sizeof "lanemask_lt"];
    int end = 0;
    text += strspn(text, "{ \t\n");
    if (sscanf(text, "mov.%*1[ubs]32 %%0 , %*[%]%11[a-z_]%n", name, &end) != 1 ||
        text[end + strspn(text + end, ";} \t\n")])
        return NULL;
    if (same(name, "warpid"))
        return value_unknown(&in->values, 0, true);
    for (size_t which = 0; which < G_N_ELEMENTS(names); which++) {
        if (!same(name, names[which]))
            continue;
        int64_t table[MOST_THREADS];
        for (int thread = 0; thread < in->values.threads; thread++) {
            uint32_t own = 1U << thread % WARP, below = own - 1;
            const uint32_t meanings[] = {
                (uint32_t)(thread % WARP), below, below | own, ~(below | own), ~below, own};
            table[thread] = meanings[which];
        }
        return value_table(&in->values, table);
    }
    return NULL;
}

// An instruction that stores does so through one of its inputs, or else by a name in its text.
static void note_asm_stores(Interpreter *in, const Asm *statement, const Value *const *inputs, int count)
{
    const char *text = statement->text->str;
    if (!strstr(text, "st.") && !strstr(text, "atom") && !strstr(text, "red.") && !strstr(text, "cp.") &&
        !strstr(text, "call") && !strstr(text, "store"))
        return;
    bool has_address = false;
    for (int i = 0; i < count; i++) {
        if (inputs[i]->places)
            note_store(in, inputs[i]);
        has_address |= inputs[i]->places != 0;
    }
    if (!has_address)
        note_store(in, in->values.varying);
}

void evaluate_asm(Interpreter *in, Node *node)
{
    const Asm *statement = program_asm(in->program, in->frame->function, node);
    g_autofree const Value **inputs = zeroed_array(node->count + 1, sizeof(const Value *));
    g_autofree Location *locations = zeroed_array(node->count + 1, sizeof(Location));
    for (int i = 0; i < node->count; i++) {
        locations[i] = (g_array_index(statement->operands, AsmOperand, i).output ? locate_to_write
                                                                                 : locate)(in, node->kids[i]);
        bool read =
            !g_array_index(statement->operands, AsmOperand, i).output || locations[i].kind == PLACE_LOCAL;
        inputs[i] = read ? load(in, &locations[i], node->kids[i]) : in->values.varying;
    }
    const Value *output =
        node->count == 1 && !node->is_variant ? special_register(in, statement->text->str) : NULL;
    EACH_ITEM (PtxInstruction, instruction, statement->instructions) {
        Event event = {.node = node,
                       .instruction = instruction,
                       .site = site_of_instruction(in->program->sites, statement, instruction)};
        event.operation = operation_of_instruction(instruction);
        event.value = ptx_operand(in, statement, instruction, 1, inputs);
        event.lane = ptx_operand(in, statement, instruction, 2, inputs);
        if (instruction->sync)
            event.mask =
                ptx_operand(in, statement, instruction, ptx_operands_expected(instruction) - 1, inputs);
        const Value *control =
            instruction->family == PTX_SHUFFLE ? ptx_operand(in, statement, instruction, 3, inputs) : NULL;
        if (control && value_is_constant(control))
            event.width = shuffle_control_width(event.operation, control->constant);
        if (event.site)
            visit(in, event);
        output = value_from(&in->values, in->values.by_thread,
                            instruction->family == PTX_SHUFFLE ? FROM_DATA : FROM_VOTE);
        // A migration does not rest on what the text of an asm statement seems to do.
        if (!in->migrates && event.site && asm_is_one_instruction(statement))
            output = operation_shuffles(event.operation) ? shuffle(in, &event, NULL) : vote(in, &event);
    }
    if (!statement->instructions->len && strstr(statement->text->str, "bar"))
        meet(in, node, true);
    in->lanes_have_exited |= strstr(statement->text->str, "exit") != NULL;
    note_asm_stores(in, statement, inputs, node->count);
    for (int i = 0; i < node->count; i++)
        if (g_array_index(statement->operands, AsmOperand, i).output)
            store(in, &locations[i],
                  output && !i
                      ? value_convert(&in->values, output, node->kids[i]->type, &in->frame->state.lanes)
                      : in->values.varying,
                  node->kids[i]);
}
