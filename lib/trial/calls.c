// Calls and returns. A frame's parameters and local variables start as zeros, so that nothing depends on
// earlier calls, and a call copies its arguments there. A function that the file only declares returns a hash
// of its arguments.
#include "lib/trial/block.h"

enum { MAX_CALL_DEPTH = 200, FRAME_ALIGNMENT = 128 };

typedef struct {
    const Operand *results, *target, *arguments;
} CallOperands;

static size_t frame_bytes(const CodeFunction *function)
{
    return sizeof(StackFrame) + function->registers * sizeof(Datum) +
           function->frame_size * (sizeof(Mark) + 1);
}

static bool enter(Block *block, Thread *thread, const CodeFunction *function, const Spot *call)
{
    StackFrame *outer = thread->frame;
    const uint64_t top = outer ? outer->base + outer->function->frame_size : 0;
    if (outer && (outer->depth == MAX_CALL_DEPTH || top > WINDOW_SIZE / 2))
        block->end = END_OUT_OF_MEMORY;
    if (block->end || !block_reserve(block, frame_bytes(function)))
        return false;
    thread->frame = g_malloc0(frame_bytes(function));
    thread->frame->marks = (Mark *)(thread->frame->registers + function->registers);
    thread->frame->bytes = (uint8_t *)(thread->frame->marks + function->frame_size);
    thread->frame->function = function;
    thread->frame->base = (top / FRAME_ALIGNMENT + 1) * FRAME_ALIGNMENT;
    thread->frame->call = call;
    thread->frame->outer = outer;
    thread->frame->depth = outer ? outer->depth + 1 : 0;
    return true;
}

StackFrame *call_frame_at(const Thread *thread, uint64_t address)
{
    StackFrame *frame = thread->frame;
    while (frame && frame->base > address - LOCAL_WINDOW)
        frame = frame->outer;
    return frame && address - LOCAL_WINDOW - frame->base < frame->function->frame_size ? frame : NULL;
}

// A pointer may stand just past its variable, unless a made-up index put it there.
bool call_offset_leaves_variable(const Thread *thread, uint64_t address, Datum offset)
{
    const StackFrame *frame = call_frame_at(thread, address);
    if (!frame)
        return false;
    const int64_t from = (int64_t)(address - LOCAL_WINDOW - frame->base);
    const int64_t to = (int64_t)(from + offset.bits - (!offset.mark && (int64_t)offset.bits > 0));
    EACH_ITEM (uint64_t, start, frame->function->variable_starts)
        if ((int64_t)*start > MIN(from, to))
            return (int64_t)*start <= MAX(from, to);
    return false;
}

void call_leave(Block *block, Thread *thread)
{
    StackFrame *frame = thread->frame;
    thread->frame = frame->outer;
    block->bytes -= frame_bytes(frame->function);
    g_free(frame);
}

// `call (results), target, (arguments), prototype`, of which only the target must be there.
static CallOperands call_operands(const CodeFunction *function, const Instruction *call)
{
    static const Operand empty = {.kind = OPERAND_LIST};
    const bool has_results = operand_of(function, call, 0)->kind == OPERAND_LIST;
    const Operand *arguments = operand_of(function, call, has_results + 1);
    return (CallOperands){has_results ? operand_of(function, call, 0) : &empty,
                          operand_of(function, call, has_results),
                          arguments->kind == OPERAND_LIST ? arguments : &empty};
}

const Operand *call_target(const CodeFunction *function, const Instruction *call)
{
    return call_operands(function, call).target;
}

static uint64_t address_in(const StackFrame *frame, const Operand *variable)
{
    return LOCAL_WINDOW + frame->base + variable->number;
}

static Datum fetch(Block *block, const Thread *thread, const StackFrame *frame, const Operand *from)
{
    if (from->kind == OPERAND_FRAME) {
        const DataType type = {TYPE_BITS, from->index >= 8 ? 64 : 32, 1};
        return memory_load(block, thread, address_in(frame, from), (Expected){type, USED_AS_NUMBER});
    }
    return from->kind == OPERAND_REGISTER ? frame->registers[from->index] : datum(from->number, MARK_NONE);
}

static void deliver(Block *block, const Thread *thread, StackFrame *frame, const Operand *to, Datum value)
{
    if (to->kind == OPERAND_REGISTER)
        frame->registers[to->index] = value;
    else if (to->kind == OPERAND_FRAME)
        memory_store(block, thread, address_in(frame, to), MIN(to->index, 8), value);
}

// The parameters of a probe are pointers.
bool call_start(Block *block, Thread *thread)
{
    const CodeFunction *entry = block->plan.entry;
    if (!enter(block, thread, entry, NULL))
        return false;
    for (guint i = 0; !entry->is_kernel && i < entry->parameters->len; i++)
        deliver(block, thread, thread->frame, &g_array_index(entry->parameters, Operand, i),
                datum(input_region(i + 1), MARK_NONE));
    return true;
}

static bool lies_in_frame(const StackFrame *frame, const Operand *variable)
{
    const uint32_t size = frame->function->frame_size;
    return variable->kind == OPERAND_FRAME && variable->number <= size &&
           variable->index <= size - variable->number;
}

static void pass(Block *block, const Thread *thread, const StackFrame *source, const Operand *from,
                 StackFrame *target, const Operand *to)
{
    if (!lies_in_frame(source, from) || !lies_in_frame(target, to)) {
        deliver(block, thread, target, to, fetch(block, thread, source, from));
        return;
    }
    const size_t size = MIN(from->index, to->index);
    block->plan.steps -= (int64_t)(size / 64);
    memcpy(target->bytes + to->number, source->bytes + from->number, size);
    memcpy(target->marks + to->number, source->marks + from->number, size * sizeof(Mark));
}

static void call_unknown(Block *block, Thread *thread, const char *name, CallOperands call)
{
    StackFrame *frame = thread->frame;
    if (among(name, "__assertfail __assert_fail abort"))
        block->end = END_TRAPPED;
    if (same(name, TRIAL_MISSING_CODE))
        block->end = END_MISSING_CODE;
    block->races_unknown |= !among(name, "vprintf malloc free");
    uint64_t hash = 0;
    for (unsigned i = 0; i < call.arguments->count; i++) {
        const Datum argument = fetch(block, thread, frame, element_of(frame->function, call.arguments, i));
        hash = in_window(argument.bits, LOCAL_WINDOW) ? hash : mixed(hash, argument.bits);
    }
    const uint64_t value =
        same(name, "malloc") ? input_region(mixed(thread->number, thread->clock++)) : hash & 1;
    for (unsigned i = 0; i < call.results->count; i++)
        deliver(block, thread, frame, element_of(frame->function, call.results, i), datum(value, MARK_INPUT));
}

void call_execute(Block *block, Thread *thread)
{
    const StackFrame *caller = thread->frame;
    const CallOperands call = call_operands(caller->function, thread->at);
    const CodeFunction *callee = code_function_at(block->code, thread_read(block, thread, call.target).bits);
    if (!callee || !callee->has_body || callee->is_kernel) {
        call_unknown(block, thread, callee ? callee->name : "", call);
        return;
    }
    if (!enter(block, thread, callee, block_keep_spot(block, spot_of(thread))))
        return;
    for (unsigned i = 0; i < MIN(call.arguments->count, callee->parameters->len); i++)
        pass(block, thread, caller, element_of(caller->function, call.arguments, i), thread->frame,
             &g_array_index(callee->parameters, Operand, i));
}

void call_return(Block *block, Thread *thread)
{
    const StackFrame *callee = thread->frame;
    StackFrame *caller = callee->outer;
    const Operand *results =
        caller ? call_operands(caller->function, callee->call->instruction).results : NULL;
    for (unsigned i = 0; results && i < MIN(results->count, callee->function->results->len); i++)
        pass(block, thread, callee, &g_array_index(callee->function->results, Operand, i), caller,
             element_of(caller->function, results, i));
    call_leave(block, thread);
}
