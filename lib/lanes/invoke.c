// Calls. A callee is interpreted for the arguments and lanes at hand, and the outcome is remembered, so that
// many paths to one function cost no more than its distinct contexts. References are copied in and out.
#include "lib/lanes/interpreter.h"
#include "lib/limits.h"

// A run that has used up its statements is a large one, and gets this much less of each other limit.
enum { LARGE_RUN_SHARE = 8 };

typedef struct {
    const Value *value;
    size_t mode; // SlotMode; as wide as a pointer, since contexts are compared as bytes
} Argument;

typedef struct {
    const Function *function;
    Threads lanes;
    uint64_t flags;       // the upper half is Frame.lent
    Argument arguments[]; // `this` first
} Context;

typedef struct {
    bool done, fenced;
    Threads collective;
    bool touches_memory, keeps_address;
    guint entry_interval, exit_interval;
    const Value *result;
    Argument outputs[]; // a NULL value: not written
} Summary;

typedef struct {
    Node *node; // NULL if it is not there
    Location location;
    const Value *value;
    bool is_lent; // the argument is the address of `node`, which the callees use like a reference
    bool is_kept; // a constructor in it may have kept its object's address
} Passed;

static Frame frame_new(Interpreter *in, const Function *function, const State *caller, const Step *route)
{
    Frame frame = {.function = function, .state = *caller, .is_kernel = function->declaration->is_kernel};
    frame.state.slots = g_new(Slot, function->variable_count + 1);
    frame.state.split = 0;
    frame.state.route = route;
    for (int i = 0; i <= function->variable_count; i++)
        frame.state.slots[i] = (Slot){.value = in->values.varying};
    return frame;
}

void invoke_root(Interpreter *in, const Function *function, const Value *argument, const Step *route)
{
    State outside = {.lanes = route->lanes, .certain = in->in_kernel};
    Frame frame = frame_new(in, function, &outside, route);
    in->frame = &frame;
    in->callers = route->lanes;
    notify(in, (Event){.kind = EVENT_START});
    for (int i = 0; i <= function->parameter_count; i++) {
        const Variable *parameter = &function->variables[i];
        bool may_point =
            in->in_kernel && (parameter->type.kind == TYPE_POINTER || parameter->type.kind == TYPE_UNKNOWN);
        const Value *value =
            may_point ? value_in(&in->values, argument, place_named(in, parameter->name)) : argument;
        const bool is_object = in->in_kernel && !function->is_pattern && !parameter->type.is_reference &&
                               parameter->type.kind == TYPE_RECORD;
        slot_set(in, i, is_object ? value_from(&in->values, value, FROM_ARGUMENT) : value,
                 in->on_host == HOST_LAUNCHES && (!i || parameter->type.is_reference) ? SLOT_ESCAPED
                                                                                      : SLOT_PLAIN);
    }
    execute_body(in, &frame);
    g_free(frame.state.slots);
    in->frame = NULL;
}

// Each instance of a template has static variables of its own, so as written their addresses are not known.
static const Value *as_of_any_instance(Interpreter *in, const Function *function, const Value *value)
{
    const bool is_address = value->kind == VALUE_EXACT && value->array;
    return function->is_pattern && !function->declaration->is_lambda && is_address
               ? value_blur(&in->values, value, &in->frame->state.lanes)
               : value;
}

static void run(Interpreter *in, const Context *context, Summary *summary, const Node *node)
{
    const Function *function = context->function;
    Frame frame = frame_new(in, function, &in->frame->state, step_add(in, STEP_CALL, node));
    frame.state.lanes = context->lanes;
    frame.state.certain = context->flags & 1;
    frame.lent = (uint32_t)(context->flags >> MOST_LENT);
    unsigned entered = ++in->clock;
    for (int i = 0; i <= function->parameter_count; i++)
        frame.state.slots[i] = (Slot){
            context->arguments[i].value, ++in->clock, (SlotMode)context->arguments[i].mode, {0, 0}, NULL};
    Threads collective = in->collective;
    bool fenced = in->fenced;
    in->collective = (Threads){0};
    in->fenced = false;
    Threads callers = in->callers;
    in->callers = threads_and(&callers, &in->frame->state.lanes, false);
    unsigned activity = in->races.activity, kept = in->kept_addresses;
    summary->entry_interval = frame.state.interval;
    in->calls_deep++;
    execute_body(in, &frame);
    in->calls_deep--;
    in->callers = callers;
    for (int i = 0; i <= function->parameter_count; i++)
        if (frame.state.slots[i].stamp != entered + 1 + (unsigned)i)
            summary->outputs[i] = (Argument){as_of_any_instance(in, function, frame.state.slots[i].value),
                                             frame.state.slots[i].mode};
    summary->result = value_assuming(
        &in->values, as_of_any_instance(in, function, frame.state.slots[function->variable_count].value),
        frame.state.assumes & ~in->frame->state.assumes);
    summary->collective = in->collective;
    summary->fenced = in->fenced;
    summary->done = !function->declaration->incomplete;
    summary->touches_memory = in->races.activity != activity;
    summary->keeps_address = in->kept_addresses != kept && function->result.kind != TYPE_INTEGER;
    summary->exit_interval = in->frame->state.interval =
        frame.state.liveness < JUMPED ? frame.state.interval : summary->entry_interval;
    in->collective = threads_or(&collective, &summary->collective);
    in->fenced |= fenced;
    g_free(frame.state.slots);
}

static void widen(Interpreter *in, Context *context, bool fully)
{
    for (int i = 0; i <= context->function->parameter_count; i++) {
        Argument *argument = &context->arguments[i];
        bool uniform = !fully && value_is_uniform(&in->values, argument->value, &context->lanes);
        bool is_index = !fully && argument->value == in->thread_index[0];
        const Value *unknown =
            fully || value_follows_thread(argument->value) ? in->values.by_thread : in->values.varying;
        if (!is_index)
            argument->value = value_in(
                &in->values,
                uniform ? value_assuming(&in->values, in->values.uniform, argument->value->assumes) : unknown,
                fully ? 0 : argument->value->places);
    }
    context->lanes = threads_first(in->values.threads);
    context->flags &= ~(size_t)1;
}

// NULL if nothing is known: the call is recursive, or the callee was not seen whole.
static const Summary *summarise(Interpreter *in, Context *context, size_t size, const Node *node)
{
    const Function *function = context->function;
    int count = GPOINTER_TO_INT(g_hash_table_lookup(in->contexts, function));
    const void *key = NULL;
    for (int widened = 0; widened <= 2; widened++) {
        if (widened)
            widen(in, context, widened == 2);
        key = values_keep(&in->values, context, size);
        const Summary *known = g_hash_table_lookup(in->summaries, key);
        if (known && known->done && known->fenced)
            notify(in, (Event){.kind = EVENT_FENCE, .node = node});
        if (known && known->done && !threads_empty(&known->collective))
            notify(in, (Event){.kind = EVENT_COLLECTIVE, .node = node, .lanes = &known->collective});
        if (known && known->touches_memory) {
            join_intervals(in, in->frame->state.interval, known->entry_interval);
            in->frame->state.interval = known->exit_interval;
            in->races.activity++;
        }
        if (known) {
            in->fenced |= known->fenced;
            in->collective = threads_or(&in->collective, &known->collective);
            return known->done ? known : NULL;
        }
        // Past half of the contexts, they keep only which arguments are uniform; past all, nothing.
        if (count * (in->fuel < 0 ? LARGE_RUN_SHARE : 1) * (widened ? 1 : 2) < limits[LIMIT_CONTEXTS] &&
            in->calls_deep < limits[LIMIT_CALL_DEPTH])
            break;
    }
    Summary *summary =
        g_malloc0(sizeof *summary + (size_t)(function->parameter_count + 1) * sizeof(Argument));
    g_hash_table_insert(in->summaries, (void *)key, summary);
    g_hash_table_insert(in->contexts, (Function *)function, GINT_TO_POINTER(count + 1));
    run(in, context, summary, node);
    return summary->done ? summary : NULL;
}

static bool binds_reference(const Function *function, const Passed *operands, int count, int index)
{
    const Declaration *declaration = function->declaration;
    bool has_this = declaration->is_lambda || declaration->is_lost ||
                    (declaration->class_name && !declaration->is_static);
    return index < count && operands[index].node &&
           (function->variables[index].type.is_reference || operands[index].is_lent) && (index || has_this);
}

static bool may_lead_to_variable(Type parameter, const Passed *operand)
{
    const bool is_number =
        parameter.kind == TYPE_BOOL || parameter.kind == TYPE_INTEGER || parameter.kind == TYPE_FLOAT;
    return !is_number ||
           (parameter.is_reference && !parameter.is_const && operand->location.kind != PLACE_TEMPORARY);
}

static Argument pass(Interpreter *in, const Function *function, const Passed *operands, int count, int index,
                     bool expands_pack)
{
    const Variable *parameter = &function->variables[index];
    if (index && expands_pack)
        return (Argument){in->values.by_thread, parameter->type.is_reference ? SLOT_ESCAPED : SLOT_PLAIN};
    if (index >= count || !operands[index].node)
        return (Argument){parameter->default_value ? evaluate(in, parameter->default_value)
                                                   : in->values.varying,
                          SLOT_PLAIN};
    const Location *location = &operands[index].location;
    if (parameter->untracked && parameter->type.is_reference)
        return (Argument){in->values.varying, SLOT_ESCAPED};
    if (operands[index].is_kept &&
        (parameter->type.kind == TYPE_RECORD || parameter->type.kind == TYPE_UNKNOWN))
        return (Argument){in->values.varying, SLOT_ESCAPED};
    // Where another build gives the parameter another type, it binds to a converted copy.
    const bool may_be_copy =
        parameter->type.is_const && parameter->type.kind == TYPE_UNKNOWN && parameter->type.bits;
    if (may_be_copy && parameter->type.is_reference && location->kind != PLACE_TEMPORARY)
        return (Argument){in->values.varying, SLOT_ESCAPED};
    if ((!parameter->type.is_reference && !operands[index].is_lent) || may_be_copy)
        return (Argument){
            value_convert(&in->values, operands[index].value, parameter->type, &in->frame->state.lanes),
            SLOT_PLAIN};
    if (location->kind == PLACE_MEMORY)
        return (Argument){location->is_volatile ? in->values.varying : location->value, SLOT_MEMORY};
    // What a call or a `?:` gives may lie in any variable that the callee can write.
    for (int other = 0; other <= function->parameter_count && location->kind == PLACE_TEMPORARY; other++)
        if (other != index && other < count && operands[other].node &&
            may_be_reference(operands[index].node) &&
            may_lead_to_variable(function->variables[other].type, &operands[other]))
            return (Argument){in->values.varying, SLOT_ESCAPED};
    bool aliased =
        location->kind == PLACE_LOCAL && in->frame->state.slots[location->slot].mode == SLOT_ESCAPED;
    for (int other = 0; other <= function->parameter_count && location->kind == PLACE_LOCAL; other++)
        aliased |= other != index && binds_reference(function, operands, count, other) &&
                   operands[other].location.kind == PLACE_LOCAL &&
                   operands[other].location.slot == location->slot &&
                   !(parameter->type.is_const && function->variables[other].type.is_const);
    return aliased ? (Argument){in->values.varying, SLOT_ESCAPED}
                   : (Argument){operands[index].value, SLOT_PLAIN};
}

// The operands before a pack expansion go to the parameters in their own positions; any later one may not.
static int placed_operands(const Interpreter *in, const Node *node, int count)
{
    if (!node->call->expands_pack)
        return count;
    const Stream *stream = function_stream(in->frame->function);
    uint32_t dots = node->open == NOWHERE ? 0 : piece_find(stream, node->open + 1, node->close, "...");
    int placed = 1;
    while (placed < count && dots < node->close && node->kids[placed - 1]->last < dots &&
           piece_is(stream, node->kids[placed - 1]->last + 1, ","))
        placed++;
    return placed;
}

// Calls by name may join a whole library into one cycle, which every run would go through again. Overloads
// that may each call any other, as for vector types, do so with few statements.
static bool assumes_the_worst(const Interpreter *in, const Call *call)
{
    const bool has_many_candidates = (int)call->targets->len > limits[LIMIT_CANDIDATES];
    return (has_many_candidates && (int)in->candidates_run > limits[LIMIT_CANDIDATE_RUNS]) ||
           in->fuel < -limits[LIMIT_STATEMENTS];
}

static gpointer worst_case_key(const Interpreter *in, const Function *function)
{
    const State *state = &in->frame->state;
    const uint64_t place =
        (uint64_t)state->assumes << 3 | (uint64_t)state->liveness << 1 | state->route->partial;
    return GSIZE_TO_POINTER(hash_mix(hash_mix(in->kind_of_run, place), GPOINTER_TO_SIZE(function)));
}

// A function that has run with nothing known of its arguments, lanes and memory can show no more in the same
// kind of run, and so counts as unknown code.
static bool shows_no_more(const Interpreter *in, const Call *call, const Function *target)
{
    return assumes_the_worst(in, call) &&
           (g_hash_table_contains(in->worst_cases, worst_case_key(in, target)) ||
            g_hash_table_contains(in->past_worst_cases, worst_case_key(in, target)));
}

static const Value *call_function(Interpreter *in, const Node *node, const Function *function,
                                  const Passed *operands, int count)
{
    const State *state = &in->frame->state;
    size_t size = sizeof(Context) + (size_t)(function->parameter_count + 1) * sizeof(Argument);
    g_autofree Context *context = zeroed_array(1, size);
    context->function = function;
    context->lanes = state->lanes;
    context->flags = (size_t)state->certain | (size_t)state->route->partial << 1 |
                     (size_t)state->liveness << 2 | (size_t)state->assumes << 8;
    // Which branch parted the lanes matters to the notes of a site.
    for (const Step *step = state->route; step && function->reaches_site && step->kind != STEP_CALL;
         step = step->previous)
        context->flags |=
            (size_t)step->one_lane_a_warp << 4 | (size_t)(step->origin & FROM_THREAD && !step->is_exact) << 5;
    for (int i = 0; i < count && i < MOST_LENT; i++)
        context->flags |= (uint64_t)operands[i].is_lent << (MOST_LENT + i);
    int placed = placed_operands(in, node, count);
    for (int i = 0; i <= function->parameter_count; i++)
        context->arguments[i] =
            pass(in, function, operands, count, i,
                 (node->call->expands_pack && (i >= placed || function->variables[i].type.is_reference)) ||
                     (node->call->is_unspelled && node->name != function->declaration->class_name));
    g_autofree Argument *passed = g_memdup2(context->arguments, size - sizeof(Context));
    const bool is_worst_case = assumes_the_worst(in, node->call),
               is_spent = shows_no_more(in, node->call, function);
    if (is_worst_case && !is_spent) {
        g_hash_table_add(in->worst_cases, worst_case_key(in, function));
        widen(in, context, true);
        note_unknown_stores(in);
    }
    const Summary *summary = is_spent ? NULL : summarise(in, context, size, node);
    for (int i = 0; i < count; i++) {
        const Location *location = &operands[i].location;
        bool declared = i <= function->parameter_count;
        bool is_writable =
            !declared || i >= placed ||
            (binds_reference(function, operands, count, i) && !function->variables[i].type.is_const);
        if (operands[i].node && is_writable && (!summary || !declared || summary->outputs[i].value))
            escape_alternatives(in, operands[i].node);
        if (operands[i].node && node->call->expands_pack && i &&
            (i >= placed || !declared || function->variables[i].type.is_reference ||
             function->variables[i].untracked))
            escape(in, location);
        if (!operands[i].node || location->kind != PLACE_LOCAL ||
            (declared && !function->variables[i].type.is_reference && !operands[i].is_lent))
            continue;
        bool read_only = declared && function->variables[i].type.is_const;
        if (!declared || passed[i].mode == SLOT_ESCAPED ||
            (summary ? summary->outputs[i].mode == SLOT_ESCAPED : !read_only)) {
            // Whoever has its address may cast the `const` away.
            if (!read_only || passed[i].mode != SLOT_ESCAPED)
                escape(in, location);
        } else if (summary && summary->outputs[i].value) {
            store(in, location, summary->outputs[i].value, node);
        }
    }
    if (!summary || is_worst_case)
        note_unknown_stores(in);
    in->kept_addresses += summary ? summary->keeps_address ||
                                        (node->call->constructs && summary->outputs[0].mode == SLOT_ESCAPED)
                                  : node->call->constructs;
    if (!summary || (node->call->constructs && !summary->outputs[0].value))
        return in->values.varying;
    return node->call->constructs ? summary->outputs[0].value : summary->result;
}

// What another build's overload may give is unknown, but no sign that it follows the thread where ours does
// not.
static const Value *unknown_unless_ours_varies(Interpreter *in, const Value *ours, const Value *any)
{
    Values *values = &in->values;
    if (ours->kind == VALUE_RECORD)
        return value_with_field(
            values, unknown_unless_ours_varies(in, ours->rest, any), ours->name,
            unknown_unless_ours_varies(in, ours->field, value_field(values, any, ours->name)));
    if (any->kind == VALUE_RECORD)
        return values->varying;
    return any->kind == VALUE_VARYING && !value_follows_thread(ours) ? values->varying : any;
}

// Host code is run only for the size of a block, which small helpers work out. Of a name with many meanings,
// only those are run that may lead to a site.
static bool is_worth_running(const Interpreter *in, const Call *call, const Function *target)
{
    const int candidates = (int)call->targets->len;
    if (in->on_host)
        return in->calls_deep < limits[LIMIT_HOST_CALL_DEPTH] && candidates <= limits[LIMIT_CANDIDATES] &&
               has_plain_control_flow(target) && !target->declaration->differs_on_host;
    if (shows_no_more(in, call, target))
        return false;
    return target->reaches_site ||
           candidates <= limits[LIMIT_CANDIDATES] / (in->fuel < 0 ? LARGE_RUN_SHARE / 2 : 1);
}

// A call by name may run any of several functions, but all lanes run the same one.
static const Value *call_targets(Interpreter *in, Node *node, const GPtrArray *targets,
                                 const Passed *operands, int count)
{
    Frame *frame = in->frame;
    if (targets->len == 1)
        return call_function(in, node, targets->pdata[0], operands, count);
    in->candidates_run += (int)targets->len > limits[LIMIT_CANDIDATES] ? targets->len : 0;
    State before = state_copy(in, &frame->state), after = {.liveness = ABSENT};
    const Value *result = NULL, *ours = NULL;
    EACH (Function, target, targets) {
        const Value *one = call_function(in, node, target, operands, count);
        ours = target == node->call->target ? one : ours;
        result = result ? value_join(&in->values, result, &before.lanes, one, &before.lanes, false) : one;
        state_join(in, &after, frame->state, false);
        frame->state = state_copy(in, &before);
    }
    g_free(before.slots);
    state_replace(&frame->state, after);
    return ours ? unknown_unless_ours_varies(in, ours, result) : result;
}

static bool may_take_references(const Node *node)
{
    EACH (Declaration, declaration, node->call->declarations)
        if (declaration->takes_references)
            return true;
    return !node->call->declarations->len;
}

static void call_unknown(Interpreter *in, const Node *node, const Passed *operands, int count)
{
    const Call *call = node->call;
    bool unresolved = (call->kind == CALL_BY_NAME || call->kind == CALL_INDIRECT) && !call->launches;
    // A call does not change the pointer that it goes through.
    bool through_pointer =
        call->kind == CALL_INDIRECT && operands[0].node && operands[0].node->type.kind == TYPE_POINTER;
    bool lends_all = unresolved && (call->is_open || may_take_references(node));
    for (int i = through_pointer; i < count; i++)
        if (operands[i].node && (operands[i].node->may_be_written || (unresolved && !i) || lends_all)) {
            if (operands[i].location.kind == PLACE_MEMORY)
                note_store(in, operands[i].location.value);
            escape_alternatives(in, operands[i].node);
            escape(in, &operands[i].location);
        }
    for (int i = 0; i < count && !same(node->name, "printf"); i++)
        if (operands[i].node && (operands[i].value->places || operands[i].node->type.kind == TYPE_POINTER))
            note_store(in, operands[i].value);
    if (call->kind != CALL_EXTERNAL) {
        in->fenced = true;
        note_unknown_stores(in);
        notify(in, (Event){.kind = EVENT_FENCE, .node = node});
    }
}

// Only a resolved call has converted its arguments to the type of the fields.
static bool is_vector_maker(const Node *node, int arguments)
{
    return same(node->name, "make_uint1")
               ? arguments == 1
               : node->call->kind == CALL_EXTERNAL &&
                     among(node->name, "make_int2 make_int3 make_int4 make_uint2 make_uint3 make_uint4") &&
                     arguments == node->name[strlen(node->name) - 1] - '0';
}

static const Value *pure_result(Interpreter *in, const Node *node, const Passed *operands, int count)
{
    Values *values = &in->values;
    const Threads *lanes = &in->frame->state.lanes;
    if (same(node->name, "__builtin_expect") && count > 1)
        return operands[1].value;
    if (is_vector_maker(node, count - 1)) {
        static const char *const axes[] = {"x", "y", "z", "w"};
        const Value *vector = values->varying;
        for (int i = 1; i < count; i++)
            vector = value_with_field(values, vector, axes[i - 1], operands[i].value);
        return vector;
    }
    const Value *result = values->uniform;
    for (int i = 1; i < count; i++)
        result = value_of_both(values, result, operands[i].value, lanes);
    return result;
}

// NULL if the name is not one that the table knows.
static const Value *call_builtin(Interpreter *in, Node *node, const Passed *operands, int count)
{
    Values *values = &in->values;
    switch (g_str_has_prefix(node->name, "make_") && node->call->kind == CALL_EXTERNAL
                ? BUILTIN_PURE
                : builtin_find(node->name)) {
    case BUILTIN_PURE:
    case BUILTIN_FIND_LANE:
        return pure_result(in, node, operands, count);
    case BUILTIN_SYMMETRIC:
        // std::max keeps a NaN in its first argument only.
        if (piece_is(function_stream(in->frame->function), node->at - 1, "::") &&
            node->type.kind != TYPE_INTEGER)
            return pure_result(in, node, operands, count);
        return count == 3 ? symmetric_result(in, pure_result(in, node, operands, count), node->kids[0],
                                             node->kids[1])
                          : NULL;
    case BUILTIN_LOAD:
        return count == 2 ? load(in, &(Location){.kind = PLACE_MEMORY, .value = operands[1].value}, node)
                          : NULL;
    case BUILTIN_ATOMIC:
        if (count < 2 || (node->call->kind != CALL_EXTERNAL && operands[1].node->type.kind != TYPE_POINTER &&
                          operands[1].node->kind != NODE_ADDRESS && operands[1].node->kind != NODE_BINARY))
            return NULL;
        note_store(in, operands[1].value);
        notify(in, (Event){.kind = EVENT_ATOMIC, .node = node, .value = operands[count - 1].value});
        return values->by_thread;
    case BUILTIN_BARRIER:
        if (g_str_has_prefix(node->name, "__syncthreads"))
            pass_barrier(in);
        meet(in, node, true);
        return values->uniform;
    case BUILTIN_ACTIVE_MASK:
        if (only_runs_in_lockstep(in->program, (Use){(Function *)in->frame->function, (Node *)node}))
            return values->varying;
        return value_from(values, values->varying, FROM_ACTIVE_MASK | FROM_ACTIVE_MASK_ALONE);
    default:
        return NULL;
    }
}

// In a template, `frexp(x, &e)` may mean CUDA's function although the project has one of that name.
static bool may_mean_toolkit(const Node *node)
{
    const Call *call = node->call;
    return call->kind != CALL_PROJECT && !call->object && !call->as_member && !call->qualified &&
           !call->constructs && node->name && !primitive_find(node->name) && toolkit_may_declare(node->name);
}

// Whether the call runs one of its targets, and nothing else.
static bool has_known_targets(const Node *node)
{
    const Call *call = node->call;
    if (!call->targets->len || call->is_open || call->kind == CALL_INDIRECT ||
        (call->declaration && call->declaration->is_virtual))
        return false;
    if (call->kind == CALL_PROJECT && !call->resolves_otherwise)
        return true;
    return call->targets->len >= call->declarations->len && !may_mean_toolkit(node) &&
           !(call->resolves_otherwise && same(node->name, "operator"));
}

// Whether the argument is `&variable` or `&variable.field`, and every callee only dereferences it.
static bool lends_variable(const Interpreter *in, const Node *node, int position)
{
    const Call *call = node->call;
    const Node *place = node->kids[position - 1];
    if (place->kind != NODE_ADDRESS || place->is_variant || position >= MOST_LENT ||
        !has_known_targets(node) || call->launches || call->constructs || call->expands_pack)
        return false;
    for (place = place->kids[0]; place->kind == NODE_FIELD && !place->overlaps && !place->captured;)
        place = place->kids[0];
    bool lends = place->kind == NODE_VARIABLE && in->frame->state.slots[place->value].mode == SLOT_PLAIN &&
                 !place->type.is_volatile && node->kids[position - 1]->kids[0]->type.kind != TYPE_ARRAY;
    EACH (Function, target, call->targets)
        lends &= position <= target->parameter_count && target->variables[position].only_dereferenced;
    return lends;
}

static bool escape_variables(Node *node, void *in)
{
    if (node->kind == NODE_VARIABLE)
        escape(in, &(Location){.kind = PLACE_LOCAL, .slot = (int)node->value});
    return true;
}

static bool is_assignment(const char *symbol)
{
    return g_str_has_suffix(symbol, "=") && !among(symbol, "== != <= >=");
}

const Value *evaluate_call(Interpreter *in, Node *node)
{
    const Call *call = node->call;
    if (call->site && call->site->primitive)
        return evaluate_primitive(in, node, call->site->primitive);
    // The compiler may leave the operands of its own functions unevaluated.
    if (g_str_has_prefix(node->name, "__builtin_") && in->on_host)
        EACH_CHILD (operand, node)
            node_walk(operand, escape_variables, in);
    note_launcher_call(in, node);
    execute(in, call->configuration);
    if (call->launches)
        note_launch(in, node, evaluate(in, call->block));
    int count = node->count + 1;
    g_autofree Passed *operands = zeroed_array(count, sizeof(Passed));
    const bool goes_backwards =
        call->is_operator && call->declaration &&
        is_assignment(piece_text(call->declaration->module->stream, call->declaration->at + 1));
    for (int turn = 0; turn < count; turn++) {
        const int i = goes_backwards ? count - 1 - turn : turn;
        operands[i] = (Passed){.node = i ? node->kids[i - 1] : call->object, .value = in->values.varying};
        operands[i].is_lent = i && lends_variable(in, node, i);
        operands[i].node = operands[i].is_lent ? operands[i].node->kids[0] : operands[i].node;
        if (operands[i].node) {
            const unsigned kept = in->kept_addresses;
            operands[i].location =
                (operands[i].node->may_be_written ? locate_to_write : locate)(in, operands[i].node);
            operands[i].value = load(in, &operands[i].location, operands[i].node);
            operands[i].is_kept = in->kept_addresses != kept && operands[i].location.kind == PLACE_TEMPORARY;
        }
    }
    if (call->implied)
        evaluate(in, call->implied);
    // A later argument may have written what an earlier one names.
    for (int i = 0; i + 1 < count; i++)
        if (operands[i].node && operands[i].location.kind == PLACE_LOCAL &&
            load(in, &operands[i].location, operands[i].node) != operands[i].value)
            operands[i].value = in->values.by_thread;
    if (call->launches)
        return in->values.varying;
    if (call->kind == CALL_INDIRECT && call->targets->len &&
        !((Function *)call->targets->pdata[0])->declaration->is_lambda && !in->on_host &&
        !value_is_uniform(&in->values, operands[0].value, &in->frame->state.lanes))
        g_hash_table_add(in->result->diverging, node);
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    EACH (Function, target, call->targets)
        if (is_worth_running(in, call, target))
            g_ptr_array_add(targets, target);
    bool skips_some = targets->len < call->targets->len;
    bool lends_all = skips_some && count > 1 && may_take_references(node);
    for (int i = 0; skips_some && i < count; i++) {
        if (operands[i].node && (!i || operands[i].is_lent || lends_all)) {
            escape_alternatives(in, operands[i].node);
            escape(in, &operands[i].location);
        }
    }
    in->kept_addresses += skips_some && call->constructs;
    const Value *result = targets->len ? call_targets(in, node, targets, operands, count) : NULL;
    if (!skips_some && has_known_targets(node))
        return result;
    // A member or a function of some namespace may have the name of one of CUDA's.
    bool may_be_builtin =
        !call->declarations->len && !call->object && !call->as_member &&
        (!call->qualified || piece_is(function_stream(in->frame->function), node->at - 2, "std") ||
         piece_at(function_stream(in->frame->function), node->at - 2)->kind != TOKEN_NAME);
    const bool may_be_either = result && !skips_some && !call->is_open && may_mean_toolkit(node) &&
                               call->targets->len >= call->declarations->len;
    const Value *own = may_be_builtin || may_be_either ? call_builtin(in, node, operands, count) : NULL;
    if (own)
        return may_be_either ? value_of_both(&in->values, result, own, &in->frame->state.lanes) : own;
    call_unknown(in, node, operands, count);
    for (int i = 0; i < count; i++)
        if (value_follows_thread(operands[i].value))
            return in->values.by_thread;
    return name_suggests_thread(node->name) ? in->values.by_thread : in->values.varying;
}
