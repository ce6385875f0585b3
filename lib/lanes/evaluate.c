// Expressions.
#include "lib/lanes/interpreter.h"
#include "lib/model/index.h"

static const Threads *here(const Interpreter *in)
{
    return &in->frame->state.lanes;
}

static Mirror mirror_of(const Interpreter *in, const Node *node)
{
    if (node == in->mirrored_call)
        return in->mirror;
    if (node->kind != NODE_VARIABLE || in->frame->state.slots[node->value].mode != SLOT_PLAIN)
        return (Mirror){0, 0};
    const Slot *slot = &in->frame->state.slots[node->value];
    return slot->mirror.stamp ? slot->mirror : (Mirror){slot->stamp, 0};
}

// `v + shfl_xor(v, bit)` is the same in both lanes of a pair; after all five bits it is the same in the warp.
const Value *symmetric_result(Interpreter *in, const Value *result, const Node *left, const Node *right)
{
    Mirror a = mirror_of(in, left), b = mirror_of(in, right);
    const Node *own = a.bit ? right : left;
    if (!a.stamp || a.stamp != b.stamp || !a.bit == !b.bit || result->kind != VALUE_VARYING)
        return result;
    Value paired = *result;
    paired.mirrored = (uint8_t)(in->frame->state.slots[own->value].value->mirrored | a.bit | b.bit);
    return paired.mirrored == WARP - 1 ? value_derive(&in->values, in->values.uniform, result, result)
                                       : value_intern(&in->values, paired);
}

static bool is_dependent(const Node *node)
{
    return node->type.kind == TYPE_UNKNOWN && (node->kind >= NODE_VARIABLE || node->kind == NODE_CALL);
}

// The type of an operator's result is unknown in a template and in damaged code. It may be unsigned, and then
// a negative number stands for a large one.
static const Value *fit(Interpreter *in, const Value *value, Type type)
{
    if (type.kind != TYPE_UNKNOWN)
        return value_convert(&in->values, value, type, here(in));
    bool may_wrap = false;
    for (int thread = 0; value_is_exact(value) && value->table && thread < in->values.threads; thread++)
        may_wrap |= value_at(value, thread) < 0 || value_at(value, thread) > UINT32_MAX;
    return may_wrap ? value_blur(&in->values, value, here(in)) : value;
}

// The usual arithmetic conversions. libclang shows them for `a % b`, but not for `a %= b` or in a template.
static const Value *as_operand(Interpreter *in, const Value *value, Type own, Type other)
{
    if (own.kind == TYPE_FLOAT || other.kind == TYPE_FLOAT)
        return value_blur(&in->values, value, here(in));
    if (own.kind == TYPE_UNKNOWN || other.kind == TYPE_UNKNOWN)
        return fit(in, value, (Type){.kind = TYPE_UNKNOWN});
    const bool turns_unsigned = own.kind == TYPE_INTEGER && other.kind == TYPE_INTEGER && own.is_signed &&
                                !other.is_signed && other.bits >= MAX(own.bits, 32);
    return turns_unsigned ? value_convert(&in->values, value, other, here(in)) : value;
}

static bool may_be_real(const Node *node)
{
    if (node->type.kind != TYPE_UNKNOWN || node->type.is_integral)
        return false;
    return node->kind != NODE_BINARY || may_be_real(node->kids[0]) || may_be_real(node->kids[1]);
}

static bool may_be_fraction(const Node *node, const Value *value)
{
    return node->type.kind == TYPE_UNKNOWN && value->kind == VALUE_OFFSET && !value->align &&
           !value->non_negative && (node->kind != NODE_UNIFORM || node->type.bits);
}

// Where the operand's class is missing, libclang sees no call of the operator that the unit has for it.
static bool may_be_overloaded(const Function *function, const Node *node)
{
    const Index *index = function->declaration->module->index;
    EACH_CHILD (kid, node) {
        const Node *operand = node_uncast(kid);
        if (operand->kind != NODE_VARIABLE || operand->type.kind != TYPE_UNKNOWN || function->is_pattern)
            continue;
        const uint32_t at = function->variables[operand->value].at;
        const char *type = piece_text(index->stream, at - 1 - piece_is(index->stream, at - 1, "&"));
        EACH (Item, item, is_keyword(type) || index_definers(index, type) ? NULL : index->free_operators)
            if (!item->is_plain_host && piece_is(index->stream, item->name + 1, node->name) &&
                piece_find(index->stream, item->name + 3, piece_partner(index->stream, item->name + 2),
                           type) < piece_partner(index->stream, item->name + 2))
                return true;
    }
    return false;
}

static const Value *operate(Interpreter *in, const Node *node, const Value *a, const Value *b)
{
    Values *values = &in->values;
    if (!among(node->name, "<< >>")) {
        a = as_operand(in, a, node->kids[0]->type, node->kids[1]->type);
        b = as_operand(in, b, node->kids[1]->type, node->kids[0]->type);
    }
    // A factor of an unknown type may be a fraction.
    if (same(node->name, "*") && (may_be_fraction(node->kids[0], a) || may_be_fraction(node->kids[1], b)))
        return value_assuming(values, value_of_both(values, a, b, here(in)),
                              in->frame->function->is_pattern ? ASSUMES_PLAIN_TYPES : 0);
    if (same(node->name, "/") && a->kind == VALUE_OFFSET && a->table &&
        (may_be_real(node->kids[0]) || may_be_real(node->kids[1])))
        return value_of_both(values, a, b, here(in));
    const Value *result = value_binary(values, node->name, a, b, here(in));
    if (in->frame->function->is_pattern && (is_dependent(node->kids[0]) || is_dependent(node->kids[1])))
        result = value_assuming(values, result, ASSUMES_PLAIN_TYPES);
    const Node *left = node->kids[0]->kind == NODE_CAST ? node->kids[0]->kids[0] : node->kids[0];
    bool is_block_size =
        left->kind == NODE_UNIFORM || (left->kind == NODE_THREAD && same(left->name, "blockDim"));
    if (is_block_size && result->kind == VALUE_OFFSET && value_is_constant(b) &&
        ((same(node->name, "/") && b->constant == WARP) ||
         (same(node->name, ">>") && b->constant == trailing_zeros(WARP))))
        return value_from(values, result, FROM_WARP_COUNT);
    return among(node->name, "+ * & | ^") ? symmetric_result(in, result, node->kids[0], node->kids[1])
                                          : result;
}

static const Value *unary(Interpreter *in, Node *node)
{
    Values *values = &in->values;
    const Value *operand = evaluate(in, node->kids[0]);
    const char *op = same(node->name, "!") ? "==" : same(node->name, "~") ? "^" : node->name;
    if (!among(op, "== ^ + -"))
        return value_blur(values, operand, here(in));
    return fit(in, value_binary(values, op, value_constant(values, op[0] == '^' ? -1 : 0), operand, here(in)),
               node->type);
}

static void remember_mirror(Interpreter *in, const Location *location, const Node *source)
{
    if (location->kind == PLACE_LOCAL && !location->length && !location->blurred && !location->in_array &&
        source == in->mirrored_call)
        in->frame->state.slots[location->slot].mirror = in->mirror;
}

// An object whose constructor has kept its address may change at any time.
static void escape_if_kept(Interpreter *in, const Location *location, Type type, unsigned kept_before)
{
    if (in->kept_addresses != kept_before && (type.kind == TYPE_RECORD || type.kind == TYPE_UNKNOWN))
        escape(in, location);
}

static const Value *assign(Interpreter *in, Node *node)
{
    unsigned kept = in->kept_addresses;
    const Value *value = evaluate(in, node->kids[1]), *old = NULL;
    Location location = locate_to_write(in, node->kids[0]);
    if (node->name[0]) {
        old = load(in, &location, node->kids[0]);
        value = operate(in, node, old, value);
    }
    value = value_convert(&in->values, value, node->kids[0]->type, here(in));
    // A bit-field may hold less than its type.
    value = node->kids[0]->kind == NODE_FIELD && node->kids[0]->overlaps
                ? value_blur(&in->values, value, here(in))
                : value;
    store(in, &location, value_without_argument(&in->values, value), node->kids[0]);
    escape_if_kept(in, &location, node->kids[0]->type, kept);
    if (!old)
        remember_mirror(in, &location, node->kids[1]);
    return old && node->postfix ? old : value;
}

bool may_be_reference(const Node *node)
{
    while (node->kind == NODE_FIELD || node->kind == NODE_INDEX)
        node = node->kids[0];
    if (node->kind != NODE_CALL)
        return node->kind == NODE_CHOICE || node->kind == NODE_SEQUENCE || node->kind == NODE_ASSIGN ||
               node->kind == NODE_VARYING;
    bool found = !node->call->targets->len && !node->call->site && !node->call->constructs &&
                 (!builtin_find(node->name) || node->call->qualified || among(node->name, "min max"));
    EACH (Function, target, node->call->targets)
        found |= target->result.is_reference || target->result.kind == TYPE_UNKNOWN;
    return found;
}

static const Value *declare(Interpreter *in, Node *node)
{
    Location self = {.kind = PLACE_LOCAL, .slot = (int)node->value};
    const Variable *variable = &in->frame->function->variables[node->value];
    Type type = variable->type;
    slot_set(in, self.slot, in->values.varying, variable->untracked ? SLOT_ESCAPED : SLOT_PLAIN);
    if (!node->count)
        return in->values.varying;
    unsigned kept = in->kept_addresses;
    Location source = type.is_reference ? locate_to_write(in, node->kids[0]) : locate(in, node->kids[0]);
    if (type.is_reference && source.kind != PLACE_TEMPORARY) {
        const Value *address = escape(in, &source);
        slot_set(in, self.slot, address,
                 source.kind == PLACE_MEMORY && !variable->untracked && !source.is_volatile ? SLOT_MEMORY
                                                                                            : SLOT_ESCAPED);
    } else if (type.is_reference && may_be_reference(node->kids[0])) {
        slot_set(in, self.slot, NULL, SLOT_ESCAPED);
    } else {
        store(in, &self, value_convert(&in->values, load(in, &source, node->kids[0]), type, here(in)), node);
        remember_mirror(in, &self, node->kids[0]);
        escape_if_kept(in, &self, type, kept);
    }
    return in->values.varying;
}

// `&&`, `||` and `?:`.
static const Value *conditional(Interpreter *in, Node *node)
{
    Values *values = &in->values;
    Frame *frame = in->frame;
    const Value *test = evaluate(in, node->kids[0]);
    // Which lanes run a later round of a fold is not known.
    if (node->repeats && !value_is_uniform(values, test, here(in))) {
        run_opaque(in, node);
        return values->by_thread;
    }
    bool parted, is_logical = node->kind == NODE_LOGICAL;
    Construct construct = construct_enter(in);
    State others = branch(in, node, node->kids[0], test, &parted), arms[2];
    const Value *results[2];
    for (int arm = 0; arm < 2; arm++) {
        Node *operand = !is_logical                     ? node->kids[1 + arm]
                        : (node->name[0] == '|') == arm ? node->kids[1]
                                                        : NULL;
        results[arm] = operand ? evaluate(in, operand) : value_constant(values, !arm);
        if (is_logical)
            results[arm] = value_convert(values, results[arm], (Type){.kind = TYPE_BOOL}, here(in));
        arms[arm] = frame->state;
        frame->state = others;
    }
    const Value *result =
        arms[0].liveness != arms[1].liveness
            ? results[arms[1].liveness < arms[0].liveness]
            : value_join(values, results[0], &arms[0].lanes, results[1], &arms[1].lanes, parted);
    frame->state = arms[0];
    state_join(in, &frame->state, arms[1], parted);
    construct_leave(in, &construct);
    result = value_assuming(values, result, test->assumes);
    return node->unvotable ? value_of_both(values, result, test, here(in)) : result;
}

static const Value *thread_value(Interpreter *in, const Node *node)
{
    if (same(node->name, "threadIdx"))
        return in->thread_index[node->value];
    return same(node->name, "blockDim") ? in->block_size[node->value] : value_unknown(&in->values, 0, true);
}

static const Value *cast(Interpreter *in, Node *node)
{
    const Value *value = evaluate(in, node->kids[0]);
    // An address is counted in elements, which have another size in another type and none in an integer.
    const TypeKind from = node->kids[0]->type.kind;
    const bool is_address = node->type.kind == TYPE_POINTER || from == TYPE_POINTER || from == TYPE_ARRAY ||
                            (from == TYPE_UNKNOWN && value->kind == VALUE_OFFSET && node->type.bits == 64);
    // Where an unsigned number has wrapped in some lanes, a wider type shows it.
    const bool shows_wrap = from == TYPE_INTEGER && !node->kids[0]->type.is_signed &&
                            node->type.bits > node->kids[0]->type.bits && value->kind == VALUE_OFFSET &&
                            !value->non_negative;
    if ((is_address || shows_wrap) && (value->table || value->constant || value->align))
        return value_blur(&in->values, value, here(in));
    return value_convert(&in->values, value, node->type, here(in));
}

static const Value *evaluate_by_kind(Interpreter *in, Node *node)
{
    Values *values = &in->values;
    const Value *result = values->varying;
    Location location;
    switch (node->kind) {
    case NODE_CONSTANT:
        return value_assuming(values, fit(in, value_constant(values, node->value), node->type),
                              node->on_warp_size ? ASSUMES_WARP_SIZE : 0);
    case NODE_UNIFORM:
    case NODE_FUNCTION:
        return values->uniform;
    case NODE_THREAD:
        return thread_value(in, node);
    case NODE_UNARY:
        return unary(in, node);
    case NODE_BINARY:
        result = evaluate(in, node->kids[0]);
        return fit(in, operate(in, node, result, evaluate(in, node->kids[1])), node->type);
    case NODE_CAST:
        return cast(in, node);
    case NODE_ASSIGN:
        return assign(in, node);
    case NODE_DECLARE:
        return declare(in, node);
    case NODE_LOGICAL:
    case NODE_CHOICE:
        return conditional(in, node);
    case NODE_CALL:
        return evaluate_call(in, node);
    case NODE_ASM:
        evaluate_asm(in, node);
        return result;
    case NODE_AGGREGATE:
    case NODE_LAMBDA:
        EACH_CHILD (member, node)
            result = value_with_field(values, result, member->name, evaluate(in, member->kids[0]));
        return result;
    case NODE_ADDRESS:
    case NODE_CLOBBER:
        location = locate_to_write(in, node->kids[0]);
        result = escape(in, &location);
        in->kept_addresses += node->kind == NODE_CLOBBER && location.kind == PLACE_LOCAL && !location.slot;
        return node->kind == NODE_ADDRESS ? result : values->varying;
    case NODE_IMPLIED:
        if (node->value >= IMPLIED_BY_LIBRARY) {
            run_opaque(in, node);
            return result;
        }
        G_GNUC_FALLTHROUGH;
    case NODE_SEQUENCE:
    case NODE_VARYING:
        EACH_CHILD (kid, node) {
            const Value *value = evaluate(in, kid);
            result = node->kind == NODE_SEQUENCE   ? value
                     : value_follows_thread(value) ? values->by_thread
                                                   : result;
        }
        return result;
    case NODE_VARIABLE:
    case NODE_GLOBAL:
    case NODE_FIELD:
    case NODE_INDEX:
    case NODE_DEREFERENCE:
        location = locate(in, node);
        return load(in, &location, node);
    default:
        execute(in, node);
        return result;
    }
}

const Value *evaluate(Interpreter *in, Node *node)
{
    if (node->repeats)
        forget_variables(in, node);
    const Value *value = evaluate_by_kind(in, node);
    // A name from a missing header.
    if ((node->kind == NODE_UNIFORM || node->kind == NODE_VARYING) &&
        lanes_stated_value(in->result, in->frame->function, node))
        value = load(in, &(Location){.kind = PLACE_TEMPORARY, .value = value}, node);
    if (node->repeats)
        forget_variables(in, node);
    const bool is_hidden_call = (node->kind == NODE_UNARY || node->kind == NODE_BINARY) &&
                                may_be_overloaded(in->frame->function, node);
    return node->repeats || is_hidden_call ? in->values.by_thread
           : node->is_variant              ? in_other_builds(in, value)
                                           : value;
}
