// Expressions. All present lanes finish one operand before any starts the next, so within an assignment they
// all load before any stores.
#include "lib/lockstep/machine.h"

enum { MOST_VALUES = 400000 }; // in one run; generated code has statements of thousands

static Vector thread_value(Machine *m, const Node *node)
{
    int axis = (int)node->value;
    if (same(node->name, "blockDim"))
        return vector_of(m->setup.block[axis], 0);
    m->setup.reads_block_index |= same(node->name, "blockIdx");
    if (!same(node->name, "threadIdx"))
        return vector_of(axis                          ? same(node->name, "gridDim")
                         : same(node->name, "gridDim") ? 2
                                                       : m->setup.seed % 4 == 2,
                         MADE_ARGUMENT);
    int below = axis == 0 ? 1 : axis == 1 ? m->setup.block[0] : m->setup.block[0] * m->setup.block[1];
    Vector index = {.made = axis && m->setup.guesses_rows ? MADE_ARGUMENT : 0};
    for (int lane = 0; lane < LANES; lane++)
        index.at[lane] = m->setup.threads[lane] / below % m->setup.block[axis];
    return index;
}

static Vector uniform_value(Machine *m, const Node *node)
{
    const Piece *piece = piece_at(function_stream(m->frame->function), node->first);
    Vector value = vector_of(node->value, 0);
    if (node->has_usual_value)
        return vector_of(override_value(m, node), 0);
    if (template_value(&m->setup, machine_use(m, node), m->callers, &value))
        return value;
    if (node->first == node->last && piece->kind == TOKEN_NUMBER)
        return vector_of((int64_t)MIN(g_ascii_strtod(piece->text, NULL), INT32_MAX), 0);
    // A switch of a template that is analysed as written may be on or off.
    if (node->type.kind == TYPE_BOOL && !m->setup.seeks_witness)
        return vector_of((int64_t)((m->setup.seed ^ (m->setup.seed / 2 & g_str_hash(piece->text))) & 1) ^ 1,
                         MADE_BLINDLY);
    return node->type.kind == TYPE_POINTER ? vector_of(0, 0) : vector_of(WARP, MADE_BLINDLY);
}

static Vector unary(Machine *m, Node *node)
{
    Vector value = machine_value(m, node->kids[0]);
    char op = node->name[0];
    EACH_LANE (lane, m->present) {
        uint64_t bits = (uint64_t)value.at[lane];
        value.at[lane] = (int64_t)(op == '!' ? !bits : op == '~' ? ~bits : op == '-' ? -bits : bits);
    }
    return vector_convert(m, value, node->type);
}

// 0 unless the node is a floating-point literal.
static double literal_factor(const Machine *m, const Node *node)
{
    const Piece *piece = piece_at(function_stream(m->frame->function), node->first);
    return node->type.kind == TYPE_FLOAT && node->first == node->last && piece->kind == TOKEN_NUMBER
               ? g_ascii_strtod(piece->text, NULL)
               : 0;
}

static Vector binary(Machine *m, Node *node)
{
    Vector left = machine_value(m, node->kids[0]), right = machine_value(m, node->kids[1]);
    // Cut to an integer first, a fraction would wipe out its operand.
    for (int side = 0; side < 2 && same(node->name, "*"); side++) {
        const double factor = literal_factor(m, node->kids[side]);
        Vector *other = side ? &left : &right;
        if (factor <= 0 || factor >= 1)
            continue;
        EACH_LANE (lane, m->present)
            other->at[lane] = (int64_t)((double)other->at[lane] * factor);
        return *other;
    }
    return vector_convert(m, vector_combine(m, node, &left, &right), node->type);
}

static Vector sequence(Machine *m, Node *node)
{
    Vector value = {0};
    EACH_CHILD (kid, node)
        value = machine_value(m, kid);
    return value;
}

Vector machine_assign(Machine *m, Node *node, Vector *place)
{
    Vector value = machine_value(m, node->kids[1]), old = value;
    bool splits = node == m->statement.split;
    if (splits)
        machine_pass_gap(m, GAP_IN_VALUE, m->statement.use);
    Vector address = machine_address(m, node->kids[0]);
    if (node->name[0]) {
        old = machine_read(m, &address, node->kids[0]);
        value = vector_combine(m, node, &old, &value);
    }
    if (splits)
        machine_pass_gap(m, GAP_IN_UPDATE, m->statement.use);
    value = vector_convert(m, value, node->kids[0]->type);
    machine_write(m, &address, &value, node->kids[0]);
    if (place)
        *place = address;
    return node->postfix ? old : value;
}

static void declare(Machine *m, Node *node)
{
    Type type = m->frame->function->variables[node->value].type;
    m->frame->variables[node->value] = NULL;
    if (!node->count)
        return;
    Vector value = type.is_reference ? machine_address(m, node->kids[0])
                                     : vector_convert(m, machine_value(m, node->kids[0]), type);
    Vector address = vector_of(machine_variable(m, node->value)->address, 0);
    machine_write(m, &address, &value, node);
}

// Whether it is an assert that fails in the narrow rows which this run has guessed.
static bool refutes_guessed_rows(const Machine *m, const Node *node, const Vector *holds)
{
    return !m->setup.root.shape.size[0] && m->setup.block[0] < WARP && m->present && !holds->made &&
           !holds->at[first_lane(m->present)] &&
           piece_is(function_stream(m->frame->function), node->kids[0]->first + 2, "shflsync_asserts");
}

// `&&`, `||` and `?:`.
static Vector conditional(Machine *m, Node *node)
{
    Vector test = machine_value(m, node->kids[0]), result = {.made = test.made};
    LaneSet all = m->present, yes = machine_branch(m, node, node->kids[0], &test);
    bool is_logical = node->kind == NODE_LOGICAL, of_constants = m->setup.seeks_witness && test.made;
    for (int arm = 0; arm < 2 && node->count > 2 - is_logical; arm++) {
        Node *operand = !is_logical                     ? node->kids[1 + arm]
                        : (node->name[0] == '|') == arm ? node->kids[1]
                                                        : NULL;
        m->present = arm ? all & ~yes : yes;
        Vector value = operand ? machine_value(m, operand) : vector_of(!arm, 0);
        if (operand && refutes_guessed_rows(m, node, &value))
            all = m->living = 0;
        vector_blend(&result, &value, m->present);
        of_constants &= !value.made;
    }
    m->present = all;
    result.made |= of_constants && !is_logical ? MADE_BY_CHOICE : 0;
    return is_logical ? vector_convert(m, result, (Type){.kind = TYPE_BOOL}) : result;
}

static Vector aggregate(Machine *m, Node *node)
{
    Vector value = vector_of(0, MADE_BLINDLY);
    Object *record = object_new(m, &value);
    EACH_CHILD (member, node) {
        Vector field = (node->kind == NODE_LAMBDA ? machine_address : machine_value)(m, member->kids[0]);
        object_set_field(m, record, member->name, &field);
    }
    return (Vector){.record = record};
}

static Vector read_or_decay(Machine *m, Node *node)
{
    const Function *function = m->frame->function;
    if (node->kind == NODE_VARIABLE && node->value && !node->type.is_reference &&
        node->type.kind < TYPE_ARRAY && !machine_variable(m, node->value)->parts)
        return machine_variable(m, node->value)->value;
    bool is_pointer = node->kind == NODE_VARIABLE && node->value <= function->parameter_count &&
                      !function->variables[node->value].type.is_reference;
    Vector address = machine_address(m, node);
    return node->type.kind == TYPE_ARRAY && !is_pointer ? address : machine_read(m, &address, node);
}

static Vector call(Machine *m, Node *node)
{
    bool is_address = false;
    Vector result = machine_call(m, node, &is_address);
    // A reference that nothing uses is not read.
    const bool is_read = is_address && !machine_discards(m, node) && node->type.kind != TYPE_ARRAY;
    return is_read ? machine_read(m, &result, node) : result;
}

static Vector unknown(Machine *m, Node *node)
{
    Vector seeds = {0};
    EACH_CHILD (kid, node) {
        // Code that we do not have may or may not run these.
        if (node->kind == NODE_IMPLIED && node->value >= IMPLIED_BY_LIBRARY)
            break;
        Vector value = machine_value(m, kid);
        for (int lane = 0; lane < LANES; lane++)
            seeds.at[lane] ^= value.at[lane];
    }
    return vector_make_up(m, node->type, &seeds, 0, MADE_BLINDLY);
}

static Vector clobber(Machine *m, Node *node)
{
    Node *place = node->kids[0];
    if (place->kind != NODE_VARIABLE || m->frame->function->variables[place->value].type.is_reference)
        machine_address(m, place);
    return vector_of(0, MADE_BLINDLY);
}

Vector machine_value(Machine *m, Node *node)
{
    if (!m->present)
        return vector_of(0, 0);
    if (++m->values > MOST_VALUES)
        m->fuel = -1;
    const KnownValue *stated = lanes_stated_value(m->lanes, m->frame->function, node);
    if (stated)
        return vector_of(stated->value, 0);
    switch (node->kind) {
    case NODE_CONSTANT:
        return vector_of(node->value, 0);
    case NODE_UNIFORM:
    case NODE_FUNCTION:
        return uniform_value(m, node);
    case NODE_THREAD:
        return thread_value(m, node);
    case NODE_UNARY:
        return unary(m, node);
    case NODE_BINARY:
        return binary(m, node);
    case NODE_CAST:
        return vector_convert(m, machine_value(m, node->kids[0]), node->type);
    case NODE_ASSIGN:
        return machine_assign(m, node, NULL);
    case NODE_DECLARE:
        declare(m, node);
        return vector_of(0, 0);
    case NODE_SEQUENCE:
        return sequence(m, node);
    case NODE_LOGICAL:
    case NODE_CHOICE:
        return conditional(m, node);
    case NODE_AGGREGATE:
    case NODE_LAMBDA:
        return aggregate(m, node);
    case NODE_ADDRESS:
        return machine_address(m, node->kids[0]);
    case NODE_CLOBBER:
        return clobber(m, node);
    case NODE_CALL:
        return call(m, node);
    case NODE_ASM:
        return machine_asm(m, node);
    case NODE_VARIABLE:
    case NODE_GLOBAL:
    case NODE_FIELD:
    case NODE_INDEX:
    case NODE_DEREFERENCE:
        return read_or_decay(m, node);
    default:
        if (node->kind < NODE_BLOCK)
            return unknown(m, node);
        m->in_expression++;
        machine_run(m, node);
        m->in_expression--;
        return vector_of(0, MADE_BLINDLY);
    }
}
