// From the state of a block to a witness: who is where, in terms of the source. nvcc copies calls when it
// unrolls loops and threads jumps, so "the same call" is a place in the source and not an instruction.
#include "lib/trial/block.h"
#include "lib/trial/kernels.h"

enum { MAX_FAULTS = 64, MAX_LISTED_RANGES = 4, MAX_FIELDS = 12, MAX_STRUCT_BYTES = 4096 };

unsigned spot_origins(Spot spot, const Origin **origins)
{
    unsigned count = 0;
    for (const Spot *level = &spot; level && level->instruction; level = level->caller)
        for (const Origin *at = level->instruction->origin; at && count < MAX_TRACE; at = at->inlined_at)
            origins[count++] = at;
    return count;
}

// Negative if `a` comes first in the function where the two part. 0 if they are the same place, or if line
// information does not tell: the compiler gives line 0 to code that it has merged.
static int compare_spots(Spot a, Spot b)
{
    if (a.caller == b.caller && a.instruction->origin == b.instruction->origin)
        return 0;
    const Origin *left[MAX_TRACE], *right[MAX_TRACE];
    for (unsigned i = spot_origins(a, left), k = spot_origins(b, right); i-- > 0 && k-- > 0;) {
        if (!left[i]->line || !right[k]->line)
            return 0;
        if (left[i]->file != right[k]->file || left[i]->line != right[k]->line)
            return left[i]->line < right[k]->line ? -1 : 1;
        if (left[i]->column != right[k]->column)
            return left[i]->column < right[k]->column ? -1 : 1;
    }
    return 0;
}

// Whether the innermost places differ, or else some callers before the first that is only a guess.
bool spots_differ(Spot a, Spot b)
{
    if (!compare_spots(a, b))
        return false;
    const Origin *left[MAX_TRACE], *right[MAX_TRACE];
    const unsigned left_count = spot_origins(a, left), right_count = spot_origins(b, right);
    for (unsigned i = 0; i < MIN(left_count, right_count); i++) {
        if (left[i]->file != right[i]->file || left[i]->line != right[i]->line ||
            left[i]->column != right[i]->column)
            return true;
        if (left[i]->caller_is_guessed || right[i]->caller_is_guessed)
            return false;
    }
    return true;
}

void scene_add(Scene *scene, Party party)
{
    if (party.lanes && scene->count < MAX_PARTIES)
        scene->parties[scene->count++] = party;
}

static bool is_in_party(const Thread *thread, const Party *party)
{
    const Instruction *at = party->spot.instruction;
    const bool same_place = at->origin ? !spots_differ(party->spot, spot_of(thread)) : at == thread->at;
    return same_place && at->form == thread->at->form &&
           (!is_warp_operation(at) || party->mask == thread->mask.bits);
}

void scene_add_lanes(Scene *scene, const Warp *warp, uint32_t lanes, Role role)
{
    while (lanes) {
        const Thread *first = &warp->threads[__builtin_ctz(lanes)];
        Party party = {role, warp->number, 0, first->mask.bits, spot_of(first)};
        EACH_LANE (lane, lanes)
            party.lanes |= (uint32_t)is_in_party(&warp->threads[lane], &party) << lane;
        scene_add(scene, party);
        lanes &= ~party.lanes;
    }
}

void scene_put_first(Scene *scene, unsigned index)
{
    const Party party = scene->parties[index];
    memmove(scene->parties + 1, scene->parties, index * sizeof party);
    scene->parties[0] = party;
}

// Where lanes have parted, those in the branch are at the earlier call, and the others have gone on.
void scene_put_earliest_first(Scene *scene)
{
    for (unsigned i = 1; i < scene->count; i++)
        if (compare_spots(scene->parties[i].spot, scene->parties[0].spot) < 0)
            scene_put_first(scene, i);
}

static char *lanes_text(uint32_t lanes)
{
    if (!(lanes & (lanes - 1)))
        return g_strdup_printf("lane %d", lanes ? __builtin_ctz(lanes) : 0);
    if (__builtin_popcount(lanes & ~(lanes << 1)) > MAX_LISTED_RANGES)
        return g_strdup_printf("%d lanes", __builtin_popcount(lanes));
    GString *text = g_string_new("lanes ");
    while (lanes) {
        const int first = __builtin_ctz(lanes), end = first + __builtin_ctzll(~((uint64_t)lanes >> first));
        g_string_append_printf(text, "%d", first);
        if (end - first > 1)
            g_string_append_printf(text, "-%d", end - 1);
        lanes &= ~low_bits(UINT64_MAX, end);
        g_string_append(text, lanes ? ", " : "");
    }
    return g_string_free(text, false);
}

static uint32_t other_lanes(const Scene *scene, Role role)
{
    uint32_t lanes = 0;
    for (unsigned i = 1; i < scene->count; i++)
        lanes |= scene->parties[i].role == role ? scene->parties[i].lanes : 0;
    return lanes;
}

static char *describe_fault(FaultKind kind, const Scene *scene)
{
    const Party *first = &scene->parties[0];
    const bool is_absent = kind == FAULT_ABSENT_LANE || kind == FAULT_ACTIVEMASK;
    const uint32_t others = other_lanes(scene, is_absent                 ? ROLE_ABSENT
                                               : kind == FAULT_RACE      ? ROLE_STORES
                                               : kind == FAULT_WIDE_MASK ? ROLE_GOES_ON
                                                                         : first->role);
    g_autofree char *who = lanes_text(first->lanes);
    g_autofree char *whom =
        lanes_text(kind == FAULT_HANG && others & first->mask ? others & first->mask : others);
    const char *s = first->lanes & (first->lanes - 1) ? "" : "s";
    switch (kind) {
    case FAULT_OUTSIDE_MASK:
        return g_strdup_printf("the mask 0x%08x leaves out %s, which make%s this call", first->mask, who, s);
    case FAULT_NARROW_MASK:
        return g_strdup_printf("the mask 0x%08x leaves out %s, which in lockstep make this call too",
                               first->mask, whom);
    case FAULT_WIDE_MASK:
        return g_strdup_printf("the mask 0x%08x names %s, which in lockstep pass this call by", first->mask,
                               whom);
    case FAULT_HANG:
        return g_strdup_printf("%s wait%s here forever: the mask names %s, waiting elsewhere", who, s, whom);
    case FAULT_CALL_BEHIND:
    case FAULT_CROSSED_CALLS:
        return g_strdup_printf("%s make%s this call, but the mask also names %s, making another one", who, s,
                               whom);
    case FAULT_ABSENT_LANE:
    case FAULT_ACTIVEMASK:
        return g_strdup_printf("%s read%s from %s, %s, and the value is used", who, s, whom,
                               kind == FAULT_ACTIVEMASK ? "which __activemask() need not name"
                                                        : "absent from this call");
    case FAULT_BARRIER:
        return g_strdup_printf("%s of warp %u wait%s at this barrier, which not all living threads reach",
                               who, first->warp, s);
    default:
        return g_strdup_printf("%s %s shared memory that %s writes, with no barrier between them", who,
                               first->role == ROLE_LOADS ? "reads" : "writes", whom);
    }
}

static char *describe_action(const Party *party)
{
    static const char *const actions[] = {
        [ROLE_WAITS] = "waiting at",
        [ROLE_CALLS] = "at",
        [ROLE_MET_EARLIER] = "earlier met other lanes from",
        [ROLE_EXITED] = "exited",
        [ROLE_READS_ABSENT] = "reading absent lanes at",
        [ROLE_ABSENT] = "absent",
        [ROLE_STORES_IT] = "using that value in",
        [ROLE_BRANCHES_ON_IT] = "branching on that value at",
        [ROLE_LOADS] = "reading with",
        [ROLE_STORES] = "writing with",
        [ROLE_GOES_ON] = "elsewhere, and going on to",
    };
    const Instruction *at = party->spot.instruction;
    GString *text = g_string_new(actions[party->role]);
    if (at)
        g_string_append_printf(text, " %s", at->form->name);
    if (at && is_warp_operation(at) && HAS(at->form, sync) && party->role != ROLE_BRANCHES_ON_IT &&
        party->role != ROLE_GOES_ON)
        g_string_append_printf(text, ", mask 0x%08x", party->mask);
    return g_string_free(text, false);
}

SourceStep origin_step(const Code *code, const Origin *origin)
{
    const char *file = g_hash_table_lookup(code->files, GUINT_TO_POINTER(origin->file));
    return (SourceStep){
        .file = file ? file : g_intern_static_string("?"), .line = origin->line, .column = origin->column};
}

void witness_add_party(Witness *witness, const Code *code, const Party *party, char *action)
{
    const Instruction *at = party->spot.instruction;
    LaneGroup *group = g_new(LaneGroup, 1);
    *group = (LaneGroup){party->warp,
                         party->lanes,
                         action,
                         at && is_warp_operation(at) && party->role != ROLE_GOES_ON,
                         at ? at->ptx_line : 0,
                         g_array_new(false, false, sizeof(SourceStep))};
    const Origin *origins[MAX_TRACE];
    for (unsigned i = 0, count = spot_origins(party->spot, origins); i < count; i++) {
        const SourceStep step = origin_step(code, origins[i]);
        if (step.line)
            g_array_append_val(group->trace, step);
    }
    g_ptr_array_add(witness->groups, group);
}

static char *describe_argument(const Block *block, const Operand *parameter)
{
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    for (uint32_t offset = 0; offset < MIN(parameter->index, MAX_STRUCT_BYTES) && fields->len <= MAX_FIELDS;
         offset++) {
        char *field =
            g_hash_table_lookup(block->plan.inputs->arguments, GSIZE_TO_POINTER(parameter->number + offset));
        if (field)
            g_ptr_array_add(fields, fields->len < MAX_FIELDS ? field : "...");
    }
    if (!fields->len)
        return g_strdup("_");
    const bool is_struct = fields->len > 1 || parameter->index > 8;
    g_ptr_array_add(fields, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)fields->pdata);
    return is_struct ? g_strdup_printf("{%s}", list) : g_steal_pointer(&list);
}

Witness *witness_of_run(const Block *block)
{
    const RunPlan *plan = &block->plan;
    Witness *witness = witness_new();
    witness->kernel = plain_name(plan->entry->name);
    memcpy(witness->block, plan->shape, sizeof witness->block);
    witness->block_index = input_block_index(plan);
    witness->grid = 2 * witness->block_index + 1;
    witness->memory = input_memory_text(plan);
    EACH_ITEM (Operand, parameter, plan->entry->parameters)
        if (plan->entry->is_kernel)
            g_ptr_array_add(witness->arguments, describe_argument(block, parameter));
    return witness;
}

static bool is_same_place(const Spot *a, const Spot *b)
{
    const Origin *origin = a->instruction->origin;
    return a->caller == b->caller &&
           (origin ? origin == b->instruction->origin : a->instruction == b->instruction);
}

void block_add_fault(Block *block, FaultKind kind, const Scene *scene)
{
    const Spot spot = scene->parties[0].spot;
    if (block->masks_unknown || block->faults->len == MAX_FAULTS)
        return;
    for (guint i = 0; i < block->faults->len; i++) {
        if (((Fault *)block->faults->pdata[i])->kind == kind && is_same_place(block->blamed->pdata[i], &spot))
            return;
    }
    Fault *fault = g_new(Fault, 1);
    *fault = (Fault){.kind = kind, .message = describe_fault(kind, scene), .witness = witness_of_run(block)};
    for (const Party *party = scene->parties; party < scene->parties + scene->count; party++)
        witness_add_party(fault->witness, block->code, party, describe_action(party));
    g_ptr_array_add(block->faults, fault);
    g_ptr_array_add(block->blamed, (gpointer)block_keep_spot(block, spot));
}

void fault_free(gpointer data)
{
    Fault *fault = data;
    if (!fault)
        return;
    g_clear_pointer(&fault->sites, g_array_unref);
    witness_unref(fault->witness);
    g_free(fault->message);
    g_free(fault);
}
