// Runs one thread until it must wait for others. Each value carries a mark, so that one read from an absent
// lane is a fault only when it comes to matter.
#include "lib/trial/block.h"

enum { TURN_STEPS = 1 << 13, CLOCK_TICK = 1000, DYNAMIC_SHARED_SIZE = 48 << 10 };

uint64_t thread_special_value(const Block *block, Thread *thread, Special special)
{
    const int *shape = block->plan.shape;
    const uint32_t bit = lane_bit(thread);
    const unsigned index = input_block_index(&block->plan);
    switch ((unsigned)special) {
    case SPECIAL_TID:
        return thread->number % shape[0];
    case SPECIAL_TID + 1:
        return thread->number / shape[0] % shape[1];
    case SPECIAL_TID + 2:
        return thread->number / shape[0] / shape[1];
    case SPECIAL_NTID:
    case SPECIAL_NTID + 1:
    case SPECIAL_NTID + 2:
        return shape[special - SPECIAL_NTID];
    case SPECIAL_CTAID:
        return index;
    case SPECIAL_NCTAID:
        return 2 * index + 1;
    case SPECIAL_NCTAID + 1:
    case SPECIAL_NCTAID + 2:
    case SPECIAL_ONE:
        return 1;
    case SPECIAL_LANEID:
        return thread->number % WARP_SIZE;
    case SPECIAL_WARPID:
        return thread->number / WARP_SIZE;
    case SPECIAL_LANEMASK_EQ:
        return bit;
    case SPECIAL_LANEMASK_LT:
        return bit - 1;
    case SPECIAL_LANEMASK_LE:
        return bit | (bit - 1);
    case SPECIAL_LANEMASK_GT:
        return ~(bit | (bit - 1));
    case SPECIAL_LANEMASK_GE:
        return ~(bit - 1);
    case SPECIAL_CLOCK:
        return thread->clock += CLOCK_TICK;
    case SPECIAL_SHARED_SIZE:
        return DYNAMIC_SHARED_SIZE;
    case SPECIAL_GRID_WORKSPACE: // the upper half of its address, which grid.sync() insists on
        return input_region(0) >> 32;
    default:
        return 0;
    }
}

void thread_uses(Block *block, const Thread *thread, Mark mark, Role use)
{
    if (mark < MARK_ABSENT)
        return;
    block->was_steered_by_absent_lane |= use == ROLE_BRANCHES_ON_IT;
    Scene scene = g_array_index(block->scenes, Scene, mark - MARK_ABSENT);
    scene_add(&scene, (Party){use, thread->number / WARP_SIZE, lane_bit(thread), 0, spot_of(thread)});
    block_add_fault(block, scene.from_activemask ? FAULT_ACTIVEMASK : FAULT_ABSENT_LANE, &scene);
}

// A move may pack a list into a word, or unpack one.
static void move(const Block *block, Thread *thread, const Operand *to, const Operand *from)
{
    const CodeFunction *function = thread->frame->function;
    const unsigned targets = element_count(to), sources = element_count(from);
    if (targets == sources) {
        for (unsigned i = 0; i < targets; i++)
            thread_write(thread, element_of(function, to, i),
                         thread_read(block, thread, element_of(function, from, i)));
        return;
    }
    const unsigned bits = thread->at->form->types[0].bits;
    unsigned __int128 whole = 0;
    Mark mark = MARK_NONE;
    for (unsigned i = 0; i < sources; i++) {
        const Datum part = thread_read(block, thread, element_of(function, from, i));
        whole |= (unsigned __int128)low_bits(part.bits, bits / sources) << i * (bits / sources);
        mark = MAX(mark, part.mark);
    }
    for (unsigned i = 0; i < targets; i++)
        thread_write(thread, element_of(function, to, i),
                     datum(low_bits((uint64_t)(whole >> i * (bits / targets)), bits / targets), mark));
}

static void hash_operands(const Block *block, Thread *thread)
{
    const CodeFunction *function = thread->frame->function;
    const Instruction *at = thread->at;
    const Operand *results = thread_operand(thread, 0);
    if (results->is_address)
        return;
    Datum hash = datum(g_str_hash(at->form->name), MARK_DERIVED);
    for (unsigned i = 1; i < at->count; i++)
        for (unsigned k = 0; k < element_count(thread_operand(thread, i)); k++) {
            const Datum part = thread_read(block, thread, element_of(function, thread_operand(thread, i), k));
            hash = datum(mixed(hash.bits, (uint32_t)part.bits), MAX(hash.mark, derived_mark(part.mark)));
        }
    for (unsigned i = 0; i < element_count(results); i++)
        thread_write(thread, element_of(function, results, i),
                     datum(input_number(&block->plan, mixed(hash.bits, i), at->form->types[0]), hash.mark));
    thread->frame->registers[at->flag] = datum(1, MARK_NONE);
}

static bool with_predicate(const Form *form, bool result, bool other)
{
    return HAS(form, and)  ? result && other
           : HAS(form, or) ? result || other
                           : result != (HAS(form, xor) && other);
}

// For a pair of halves, the second result is that of the upper halves; otherwise it is the opposite.
static uint64_t comparison_result(Thread *thread, const uint64_t *in, Mark mark)
{
    const Form *form = thread->at->form;
    const DataType to = form->types[0], type = form->types[2];
    const bool other = (in[2] & 1) != thread_operand(thread, 3)->negated;
    const bool holds = form->comparison & compared(in[0], in[1], type);
    const unsigned half = type.bits / 2 % 64;
    const bool opposite =
        type.parts == 2 ? form->comparison & compared(in[0] >> half, in[1] >> half, type) : !holds;
    const bool first = with_predicate(form, holds, other), second = with_predicate(form, opposite, other);
    if (form->opcode == OP_SETP) {
        thread->frame->registers[thread->at->flag] = datum(second, mark);
        return first;
    }
    const uint64_t truth = type_is_float(to) ? float_encoded(1, to) : UINT64_MAX;
    const uint64_t lower = type.parts == 2 ? low_bits(UINT64_MAX, half) : UINT64_MAX;
    return truth & ((first ? lower : 0) | (second ? ~lower : 0));
}

static uint64_t window_of(Space space)
{
    return space == SPACE_SHARED ? SHARED_WINDOW : space == SPACE_LOCAL ? LOCAL_WINDOW : 0;
}

static bool is_in_space(uint64_t address, Space space)
{
    if (window_of(space))
        return in_window(address, window_of(space));
    return !in_window(address, SHARED_WINDOW) && !in_window(address, LOCAL_WINDOW);
}

static void compute(Block *block, Thread *thread, const Operand *operands)
{
    const Instruction *at = thread->at;
    const Form *form = at->form;
    Datum data[4] = {0};
    uint64_t in[4] = {0};
    Mark mark = MARK_NONE;
    for (unsigned i = 0; i + 1 < at->count && i < G_N_ELEMENTS(in); i++) {
        data[i] = thread_read(block, thread, &operands[i + 1]);
        in[i] = data[i].bits ^= operands[i + 1].negated && form->types[0].bits == 1;
        mark = MAX(mark, derived_mark(data[i].mark));
    }
    if (at->opcode == OP_ADD && in_window(in[0], LOCAL_WINDOW) && operands[2].kind == OPERAND_REGISTER &&
        block->plan.logs_stores)
        block->overran_variable |= call_offset_leaves_variable(thread, in[0], data[1]);
    Datum result = datum(0, mark);
    if (mark >= MARK_ABSENT) {
        result.sound_bits = MIN(sound_bits_of_result(at, data), 64);
        if (result.sound_bits >= form->types[0].bits << HAS(form, wide))
            result.mark = MARK_DERIVED;
    }
    switch (at->opcode) {
    case OP_MOV:
        result = data[0];
        break;
    case OP_SETP:
    case OP_SET:
        result.bits = comparison_result(thread, in, mark);
        break;
    case OP_SELP:
    case OP_SLCT:
        result =
            data[at->opcode == OP_SELP ? (in[2] & 1) == operands[3].negated
                                       : !(compared(in[2], 0, form->types[1]) & (IS_EQUAL | IS_GREATER))];
        if (data[2].mark >= MARK_ABSENT)
            result = datum(result.bits, data[2].mark);
        break;
    case OP_CVT:
        result.bits = converted(form, in);
        break;
    case OP_CVTA:
        result.bits = HAS(form, to) ? in[0] - window_of(form->space) : in[0] + window_of(form->space);
        break;
    case OP_ISSPACEP:
        result.bits = is_in_space(in[0], form->space);
        break;
    case OP_VADD ... OP_VMAD:
        result.bits = video_result(form, operands, in);
        break;
    default:
        result.bits =
            type_is_float(form->types[0]) ? float_result(form, in) : integer_result(form, in, &thread->carry);
    }
    thread_write(thread, &operands[0], result);
}

// False if it goes round a loop that has polled the same values twice, and so waits for another thread.
static bool jump(Block *block, Thread *thread, const Operand *label)
{
    if (label->kind != OPERAND_LABEL) {
        block->end = END_TRAPPED;
        return false;
    }
    const bool goes_back = label->index < thread->frame->next;
    thread->frame->next = label->index;
    block->trips += goes_back;
    if (!goes_back || !thread->polls)
        return true;
    const bool waits = thread->polls == thread->earlier_polls;
    thread->earlier_polls = thread->polls;
    thread->polls = 0;
    warp_of(block, thread)->yields |= waits;
    block->idle_polls += waits;
    return !waits;
}

static void jump_by_table(Block *block, Thread *thread)
{
    const CodeFunction *function = thread->frame->function;
    const Datum index = thread_read(block, thread, thread_operand(thread, 0));
    const Operand *table = thread_operand(thread, 1);
    thread_uses(block, thread, index.mark, ROLE_BRANCHES_ON_IT);
    if (table->kind == OPERAND_LABEL && table->index < function->instructions->len)
        jump(block, thread,
             operand_of(function, &g_array_index(function->instructions, Instruction, table->index),
                        index.bits));
    else
        block->end = END_TRAPPED;
}

static void wait_in(Block *block, Thread *thread, uint32_t *lanes)
{
    masks_note_effect(block, thread);
    warp_of(block, thread)->running &= ~lane_bit(thread);
    *lanes |= lane_bit(thread);
}

// The mask is the last operand. Legacy operations and `activemask` take whoever comes.
static void wait_for_lanes(Block *block, Thread *thread)
{
    Warp *warp = warp_of(block, thread);
    if (!HAS(thread->at->form, sync) || thread->at->opcode == OP_ACTIVEMASK) {
        wait_in(block, thread, &warp->at_convergence);
        return;
    }
    thread->mask = thread_read(block, thread, thread_operand(thread, thread->at->count - 1U));
    thread->mask.bits = (uint32_t)thread->mask.bits;
    wait_in(block, thread, &warp->at_operation);
}

void thread_clear(Block *block, Thread *thread)
{
    while (thread->frame)
        call_leave(block, thread);
}

// False if the thread's turn ends here.
static bool execute(Block *block, Thread *thread)
{
    const Instruction *at = thread->at;
    const Operand *operands = thread_operand(thread, 0);
    switch (at->opcode) {
    case OP_NOTHING:
    case OP_TARGETS:
        return true;
    case OP_OTHER:
        hash_operands(block, thread);
        return true;
    case OP_BRA:
        return jump(block, thread, operands);
    case OP_BRX:
        jump_by_table(block, thread);
        return true;
    case OP_LD ... OP_CP_ASYNC:
        access_execute(block, thread);
        return true;
    case OP_MBARRIER:
        mbarrier_execute(block, thread);
        return true;
    case OP_CALL:
        call_execute(block, thread);
        return true;
    case OP_RET:
        call_return(block, thread);
        return true;
    case OP_EXIT:
        thread_clear(block, thread);
        return false;
    case OP_TRAP:
        block->end = END_TRAPPED;
        return false;
    case OP_SLEEP:
        warp_of(block, thread)->yields = true;
        return false;
    case OP_BARRIER:
        wait_in(block, thread, &warp_of(block, thread)->at_barrier);
        return false;
    case OP_CLUSTER:
        return cluster_barrier_execute(block, thread);
    case OP_MATRIX:
        hash_operands(block, thread);
        wait_in(block, thread, &warp_of(block, thread)->at_convergence);
        return false;
    case OP_ACTIVEMASK ... OP_SYNCWARP:
        wait_for_lanes(block, thread);
        return false;
    default:
        if (at->opcode == OP_MOV && (operands[0].kind == OPERAND_LIST || operands[1].kind == OPERAND_LIST))
            move(block, thread, &operands[0], &operands[1]);
        else
            compute(block, thread, operands);
        return true;
    }
}

// A guard that came from an absent lane decides a branch, or else what the instruction's result is.
static bool execute_guarded(Block *block, Thread *thread)
{
    const Instruction *at = thread->at;
    const Datum guard = thread->frame->registers[at->guard];
    const Operand *result = thread_operand(thread, 0);
    const bool only_computes = at->opcode <= OP_LD;
    if (!only_computes)
        thread_uses(block, thread, guard.mark, ROLE_BRANCHES_ON_IT);
    const bool goes_on = (guard.bits & 1) == at->guard_negated || execute(block, thread);
    if (only_computes && guard.mark >= MARK_ABSENT && result->kind == OPERAND_REGISTER)
        thread_write(thread, result, datum(thread->frame->registers[result->index].bits, guard.mark));
    return goes_on;
}

bool thread_step(Block *block, Thread *thread)
{
    StackFrame *frame = thread->frame;
    bool goes_on = true;
    if (frame->next < frame->function->instructions->len) {
        thread->at = &g_array_index(frame->function->instructions, Instruction, frame->next++);
        goes_on = thread->at->guard ? execute_guarded(block, thread) : execute(block, thread);
    } else {
        call_return(block, thread);
    }
    if (!thread->frame)
        warp_of(block, thread)->running &= ~lane_bit(thread);
    return goes_on && thread->frame && !block->end;
}

void thread_run(Block *block, Thread *thread)
{
    if (!thread->frame && !call_start(block, thread))
        return;
    int steps = 1;
    while (thread_step(block, thread) && steps < TURN_STEPS)
        steps++;
    block->plan.steps -= steps;
}
