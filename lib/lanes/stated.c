// What only the author knows: `// shflsync: uniform` on a test, and the [values] of the config file.
#include "lib/lanes/lanes.h"
#include "lib/pp/suppression.h"

bool is_test_stated_uniform(const Function *function, const Node *test)
{
    const Span span = test && test->first != NOWHERE
                          ? visible_span(function_stream(function), test->first, test->first)
                          : (Span){0};
    return span.file && is_stated_uniform(span);
}

static bool is_spelled(const Stream *stream, const Node *node, const char *name)
{
    for (uint32_t at = node->first; at <= node->last; at++) {
        if (!g_str_has_prefix(name, piece_text(stream, at)))
            return false;
        name += strlen(piece_text(stream, at));
    }
    return !*name;
}

static bool find_write(Node *node, void *context)
{
    int64_t *variable = context;
    const Node *place = node->kind == NODE_ASSIGN || node->kind == NODE_ADDRESS || node->kind == NODE_CLOBBER
                            ? node->kids[0]
                        : node->may_be_written ? node
                                               : NULL;
    while (place && place->kind == NODE_FIELD)
        place = place->kids[0];
    if (place && place->kind == NODE_VARIABLE && place->value == *variable)
        *variable = -1;
    return *variable >= 0;
}

// A local variable of the same name is another thing, and so is a parameter once it has been changed.
static bool comes_from_outside(const Function *function, const Node *node)
{
    while (node->kind == NODE_FIELD || node->kind == NODE_DEREFERENCE)
        node = node->kids[0];
    if (node->kind != NODE_VARIABLE)
        return node->kind == NODE_GLOBAL ? !node->shared
                                         : node->kind == NODE_VARYING || node->kind == NODE_UNIFORM;
    int64_t variable = node->value;
    if (!function->declaration->is_kernel || variable > function->parameter_count)
        return false;
    function_walk(function, find_write, &variable);
    return variable >= 0;
}

typedef struct {
    const Function *host;
    int64_t variable, stated;
    const char *field; // of the variable, or NULL
    int depth;
    bool differs;
} Trace;

static bool may_spell_other(Trace trace, const Node *node);

static bool find_other_value(Node *node, void *context)
{
    Trace *trace = context;
    const bool assigns = node->kind == NODE_ASSIGN && !node->name[0];
    const Node *place = assigns ? node->kids[0] : node;
    const bool sets_field = trace->field && place->kind == NODE_FIELD && same(place->name, trace->field);
    const bool sets_whole =
        place->kind == (assigns ? NODE_VARIABLE : NODE_DECLARE) && place->value == trace->variable;
    Trace further = *trace;
    further.field = sets_field ? NULL : trace->field;
    if (node->count && (sets_whole || (assigns && sets_field)))
        trace->differs |= may_spell_other(further, node->kids[node->count - 1]);
    return true;
}

// The callers of a launcher are not lowered, so this goes by the tokens of its unit.
static bool is_passed_other(const Function *host, int64_t parameter, int64_t stated)
{
    const Stream *stream = function_stream(host);
    for (uint32_t at = 0; parameter && parameter <= host->parameter_count && at < stream->count; at++) {
        if (!piece_is(stream, at + 1, "(") || !piece_is(stream, at, host->declaration->name))
            continue;
        const uint32_t close = MIN(piece_partner(stream, at + 1), stream->count);
        uint32_t first = at + 2;
        for (int i = 1; i < parameter && first < close; i++)
            first = piece_find(stream, first, close, ",") + 1;
        int64_t value = 0;
        if (first < close && among(piece_text(stream, first + 1), ", )") &&
            integer_literal(piece_text(stream, first), &value) && value != stated)
            return true;
    }
    return false;
}

// Whether host code shows that an argument can have another value than the stated one.
static bool may_spell_other(Trace trace, const Node *node)
{
    enum { DEEPEST = 6 };
    node = node_uncast(node);
    if (trace.depth++ > DEEPEST)
        return false;
    if (node->kind == NODE_CONSTANT || node->has_usual_value)
        return !trace.field && node->value != trace.stated;
    EACH_CHILD (part, node) {
        const bool is_member = part->kind == NODE_MEMBER && trace.field && same(part->name, trace.field);
        if (is_member ? may_spell_other((Trace){trace.host, .stated = trace.stated}, part->kids[0])
                      : node->kind == NODE_CHOICE && part != node->kids[0] && may_spell_other(trace, part))
            return true;
    }
    if (node->kind != NODE_VARIABLE)
        return false;
    trace.variable = node->value;
    function_walk(trace.host, find_other_value, &trace);
    return trace.differs || (!trace.field && is_passed_other(trace.host, node->value, trace.stated));
}

typedef struct {
    const Function *kernel;
    int64_t parameter;
    Trace trace;
    bool is_named; // by the argument at hand
} Handover;

static bool find_other_address(Node *node, void *context)
{
    Trace *trace = context;
    trace->differs |= node->kind == NODE_ADDRESS && may_spell_other(*trace, node->kids[0]);
    return true;
}

static bool find_kernel(Node *node, void *context)
{
    Handover *handover = context;
    EACH (Function, target, node->kind == NODE_FUNCTION ? node->call->targets : NULL)
        handover->is_named |= target->declaration->routine == handover->kernel->declaration->routine;
    return node->kind != NODE_CALL && node->kind != NODE_LAMBDA;
}

// A call that is given the kernel passes its arguments last, or as addresses in an array.
static bool find_handover(Node *call, void *context)
{
    Handover *handover = context;
    const int64_t position = call->count - 1 - handover->kernel->parameter_count + handover->parameter;
    for (int i = 0; call->kind == NODE_CALL && i < call->count; i++) {
        handover->is_named = false;
        node_walk(call->kids[i], find_kernel, handover);
        if (!handover->is_named)
            continue;
        if (among(call->name, "cudaLaunchKernel cudaLaunchCooperativeKernel cudaLaunchKernelExC"))
            function_walk(handover->trace.host, find_other_address, &handover->trace);
        else if (position > i)
            handover->trace.differs |= may_spell_other(handover->trace, call->kids[position]);
    }
    return true;
}

bool lanes_launch_refutes(const Lanes *lanes, const Function *kernel, int64_t parameter, const char *field,
                          int64_t stated)
{
    Handover handover = {kernel, parameter, {.stated = stated, .field = field}, false};
    EACH (Routine, routine, family_of(kernel->declaration)->address_taken ? lanes->program->routines : NULL)
        EACH (Function, host, routine->functions) {
            handover.trace.host = host;
            if (host->names_kernel)
                function_walk(host, find_handover, &handover);
        }
    EACH_ITEM (Use, launch, kernel->declaration->routine->callers)
        if (parameter <= launch->node->count &&
            may_spell_other((Trace){launch->function, .stated = stated, .field = field},
                            launch->node->kids[parameter - 1]))
            return true;
    return handover.trace.differs;
}

static bool is_refuted(const Lanes *lanes, const Function *function, const Node *node, int64_t stated)
{
    const char *field = node->kind == NODE_FIELD ? node->name : NULL;
    while (node->kind == NODE_FIELD || node->kind == NODE_DEREFERENCE)
        node = node->kids[0];
    return node->kind == NODE_VARIABLE && node->value &&
           lanes_launch_refutes(lanes, function, node->value, field, stated);
}

const KnownValue *lanes_stated_value(const Lanes *lanes, const Function *function, const Node *node)
{
    const GArray *values = lanes->program->sources->settings->values;
    if (!values || node->first == NOWHERE || node->type.kind > TYPE_INTEGER)
        return NULL;
    EACH_ITEM (KnownValue, known, values)
        if (is_spelled(function_stream(function), node, known->name) && comes_from_outside(function, node) &&
            !is_refuted(lanes, function, node, known->value))
            return known;
    return NULL;
}
