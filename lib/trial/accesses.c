// The instructions that load and store. A store out of bounds shows that the inputs are not ones that the
// program passes; it is left out, so that it cannot change what other lanes load, and the run becomes
// doubtful.
#include "lib/trial/block.h"

typedef struct {
    Block *block;
    Thread *thread;
    uint64_t address;
    Mark mark; // of the address
    DataType type;
} Transfer;

inline uint64_t access_address(const Block *block, Thread *thread, const Operand *operand, Space space,
                               Mark *mark)
{
    const Datum base = thread_read(block, thread, operand);
    const uint64_t address = base.bits + (operand->kind == OPERAND_REGISTER ? operand->number : 0);
    *mark = base.mark;
    if (space == SPACE_SHARED)
        return SHARED_WINDOW + (uint32_t)address;
    if (space == SPACE_LOCAL || operand->kind == OPERAND_FRAME ||
        (space == SPACE_PARAM && address < WINDOW_SIZE))
        return LOCAL_WINDOW + (uint32_t)address;
    return operand->kind == OPERAND_NUMBER && address < WINDOW_SIZE ? SHARED_WINDOW + address : address;
}

static inline Transfer transfer_at(Block *block, Thread *thread, unsigned operand, Space space)
{
    Mark mark;
    const uint64_t address = access_address(block, thread, thread_operand(thread, operand), space, &mark);
    return (Transfer){block, thread, address, mark, thread->at->form->stored_type};
}

// Made-up indices collide where real ones would not, so only addresses that no input had a part in are
// watched.
static inline void watch(const Transfer *transfer, Touch touch)
{
    if (in_window(transfer->address, SHARED_WINDOW) && transfer->mark == MARK_NONE &&
        memory_is_in_bounds(transfer->block, transfer->thread, transfer->address))
        races_touch(transfer->block, transfer->thread, transfer->address, transfer->type.bits / 8,
                    HAS(transfer->thread->at->form, relaxed) ? TOUCH_ATOMIC : touch);
}

static unsigned usage_of(const Thread *thread, const Operand *target)
{
    return target->kind == OPERAND_REGISTER ? thread->frame->function->usage[target->index] : 0;
}

static inline Datum load_for(const Transfer *transfer, const Operand *target)
{
    const Expected expected = {transfer->type, usage_of(transfer->thread, target)};
    Datum value = memory_load(transfer->block, transfer->thread, transfer->address, expected);
    const Form *form = transfer->thread->at->form;
    const bool polls =
        form->opcode == OP_ATOM || HAS(form, volatile) || HAS(form, relaxed) || HAS(form, acquire);
    if (polls && !in_window(transfer->address, LOCAL_WINDOW))
        thread_polls(transfer->thread, transfer->address, value.bits);
    return datum(extended(value.bits, transfer->type), MAX(value.mark, derived_mark(transfer->mark)));
}

// A value from an absent lane may rest in shared or local memory, from where it keeps its mark.
static void store(const Transfer *transfer, Datum value, bool is_atomic)
{
    Block *block = transfer->block;
    Thread *thread = transfer->thread;
    const uint64_t address = transfer->address;
    block->was_steered_by_absent_lane |= transfer->mark >= MARK_ABSENT;
    thread_uses(block, thread, MAX(transfer->mark, is_global(address) ? value.mark : MARK_NONE),
                ROLE_STORES_IT);
    if (!memory_is_in_bounds(block, thread, address)) {
        block->plan.doubtful = true;
        return;
    }
    const bool changed = memory_store(block, thread, address, transfer->type.bits / 8, value);
    if (in_window(address, LOCAL_WINDOW))
        return;
    block->idle_polls = changed ? 0 : block->idle_polls;
    masks_note_effect(block, thread);
    watch(transfer, is_atomic ? TOUCH_ATOMIC : changed ? TOUCH_STORE : TOUCH_SAME_VALUE);
    if (block->stores && is_global(address) && block_reserve(block, sizeof(GlobalStore)))
        g_array_append_vals(block->stores,
                            &(GlobalStore){address, value, transfer->type, thread->number, spot_of(thread)},
                            1);
}

static void load_all(Block *block, Thread *thread)
{
    const Operand *targets = thread_operand(thread, 0);
    Transfer transfer = transfer_at(block, thread, 1, thread->at->form->space);
    for (unsigned i = 0; i < element_count(targets); i++, transfer.address += transfer.type.bits / 8) {
        const Operand *target = element_of(transfer.thread->frame->function, targets, i);
        watch(&transfer,
              usage_of(transfer.thread, target) & USED_IN_EXCHANGE ? TOUCH_EXCHANGED_LOAD : TOUCH_LOAD);
        thread_write(transfer.thread, target, load_for(&transfer, target));
    }
}

static void store_all(Block *block, Thread *thread)
{
    const Operand *sources = thread_operand(thread, 1);
    Transfer transfer = transfer_at(block, thread, 0, thread->at->form->space);
    for (unsigned i = 0; i < element_count(sources); i++, transfer.address += transfer.type.bits / 8) {
        const Operand *source = element_of(transfer.thread->frame->function, sources, i);
        store(&transfer, thread_read(transfer.block, transfer.thread, source), false);
    }
}

static uint64_t atomic_result(const Form *form, DataType type, uint64_t old, uint64_t b, uint64_t c)
{
    const unsigned order = compared(old, b, type);
    if (HAS(form, cas))
        return order == IS_EQUAL ? c : old;
    if (HAS(form, inc))
        return order == IS_LESS ? old + 1 : 0;
    if (HAS(form, dec))
        return !old || order == IS_GREATER ? b : old - 1;
    if (HAS(form, exch))
        return b;
    const Form plain = {.opcode = reduction_opcode(form), .types = {type}};
    const uint64_t in[4] = {old, b};
    return type_is_float(type) ? float_result(&plain, in) : integer_result(&plain, in, &(bool){false});
}

static void update_atomically(Block *block, Thread *thread, bool has_result)
{
    static const Operand nowhere;
    const CodeFunction *function = thread->frame->function;
    const Form *form = thread->at->form;
    const Operand *results = has_result ? thread_operand(thread, 0) : &nowhere;
    const Operand *sources = thread_operand(thread, has_result + 1);
    Transfer transfer = transfer_at(block, thread, has_result, form->space);
    block->races_unknown |= HAS(form, cas) || HAS(form, exch); // as in a lock
    for (unsigned i = 0; i < element_count(sources); i++, transfer.address += transfer.type.bits / 8) {
        const Operand *result = i < element_count(results) ? element_of(function, results, i) : &nowhere;
        const Datum b = thread_read(block, thread, element_of(function, sources, i));
        const Datum c = thread_read(block, thread, thread_operand(thread, has_result + 2));
        const Datum old = load_for(&transfer, result);
        store(&transfer,
              datum(atomic_result(form, transfer.type, old.bits, b.bits, c.bits), MAX(old.mark, b.mark)),
              true);
        thread_write(thread, result, old);
    }
}

// The copy takes place at once, which is the earliest that it may.
static void copy_to_shared(Block *block, Thread *thread)
{
    Transfer to = transfer_at(block, thread, 0, SPACE_SHARED),
             from = transfer_at(block, thread, 1, SPACE_GLOBAL);
    const uint32_t size = MIN(thread_operand(thread, 2)->number, 16);
    const Operand *limit = thread_operand(thread, 3);
    const uint32_t filled = limit->kind == OPERAND_NONE ? size : thread_read(block, thread, limit).bits;
    for (uint32_t done = 0; done < size; done += 4, to.address += 4, from.address += 4)
        store(&to, done < filled ? load_for(&from, thread_operand(thread, 2)) : (Datum){0}, false);
}

void access_execute(Block *block, Thread *thread)
{
    const Instruction *at = thread->at;
    block->plan.steps--; // it takes about twice as long as other instructions
    block->races_unknown |= HAS(at->form, acquire);
    if (at->opcode == OP_LD)
        load_all(block, thread);
    else if (at->opcode == OP_ST)
        store_all(block, thread);
    else if (at->opcode == OP_CP_ASYNC)
        copy_to_shared(block, thread);
    else
        update_atomically(block, thread, at->opcode == OP_ATOM);
}
