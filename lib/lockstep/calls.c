// Calls of the project's own functions, and inline asm.
#include "lib/lockstep/machine.h"
#include "lib/pp/condition.h"

#include <stdio.h>

enum { DEEPEST_CALL = 40 };

static void enter(Machine *m, Activation *frame)
{
    Activation *caller = m->frame;
    Statement statement = m->statement;
    LaneSet entered = m->present;
    int in_expression = m->in_expression;
    m->frame = frame;
    m->statement.split = NULL;
    m->in_expression = 0;
    m->calls_deep++;
    m->fuel -= frame->function->declaration->is_constructor; // they may call each other without a statement
    EACH_CHILD (initialiser, frame->function->initialisers ? frame->function->initialisers : &(Node){0})
        machine_value(m, initialiser);
    machine_run_scope(m, NULL, frame->function->body);
    m->calls_deep--;
    m->in_expression = in_expression;
    m->statement = statement;
    m->frame = caller;
    m->present = entered & m->living;
    g_clear_pointer(&frame->labels, g_hash_table_unref);
}

void machine_start(Machine *m, const Function *function)
{
    g_autofree Object **variables = zeroed_array((size_t)function->variable_count + 1, sizeof(Object *));
    Activation frame = {.function = function, .variables = variables};
    for (int i = 1; i <= function->parameter_count; i++) {
        const Variable *parameter = &function->variables[i];
        Type type = parameter->type.kind == TYPE_ARRAY ? (Type){.kind = TYPE_POINTER} : parameter->type;
        Vector value = vector_make_up(m, type, &(Vector){0}, g_str_hash(parameter->name),
                                      function->declaration->is_kernel ? MADE_ARGUMENT : MADE_BLINDLY);
        if (value.made & MADE_ARGUMENT && type.kind == TYPE_INTEGER)
            machine_name_input(m, parameter->name, i, &value);
        variables[i] = object_new(m, &value);
    }
    enter(m, &frame);
}

static Object *pass(Machine *m, Node *argument, Type type)
{
    Object *parameter = object_new(m, &(Vector){.made = MADE_BLINDLY});
    if (!argument)
        return parameter;
    Vector value = type.is_reference ? machine_address(m, argument)
                                     : vector_convert(m, machine_value(m, argument), type);
    // A reference of an unknown type would take the array's first cell for its address.
    if (type.is_reference && type.kind != TYPE_ARRAY && argument->type.kind == TYPE_ARRAY)
        value = vector_of(object_new(m, &value)->address, 0);
    Vector address = vector_of(parameter->address, 0);
    machine_write(m, &address, &value, argument);
    return parameter;
}

// Of the functions that a name may stand for, the first that takes these arguments. Its variants take turns.
static const Function *choose_target(const Machine *m, const Node *node)
{
    g_autoptr(GPtrArray) variants = g_ptr_array_new();
    EACH (Function, target, node->call->targets) {
        bool fits =
            target->parameter_count == node->count ||
            (target->parameter_count > node->count && target->variables[node->count + 1].default_value);
        if (!target->body || (!fits && node->call->targets->len > 1))
            continue;
        if (!variants->len && !target->declaration->is_variant)
            return target;
        const Function *first = variants->len ? variants->pdata[0] : target;
        if (target->declaration->is_variant && target->is_pattern == first->is_pattern &&
            same(target->declaration->scope, first->declaration->scope))
            g_ptr_array_add(variants, target);
    }
    return variants->len ? variants->pdata[m->setup.seed % variants->len] : NULL;
}

// A project's own overload of CUDA's atomics does what its name says.
static bool is_atomic_on_address(const Node *node)
{
    return node->name && !node->call->object && node->count > 1 &&
           among(node->name, "atomicAdd atomicSub atomicMin atomicMax atomicAnd atomicOr atomicXor") &&
           (node->kids[0]->type.kind == TYPE_POINTER || node->kids[0]->kind == NODE_ADDRESS ||
            node->kids[0]->kind == NODE_BINARY);
}

Vector machine_call(Machine *m, Node *node, bool *is_address)
{
    const Call *call = node->call;
    if (call->site && call->site->primitive)
        return machine_primitive(m, node, call->site->primitive);
    const Function *function =
        call->launches || is_atomic_on_address(node) || m->calls_deep > DEEPEST_CALL || m->fuel < 0
            ? NULL
            : choose_target(m, node);
    if (!function)
        return machine_unseen_call(m, node);
    g_autofree Object **variables = zeroed_array((size_t)function->variable_count + 1, sizeof(Object *));
    Object *made = call->constructs ? object_new(m, &(Vector){0}) : NULL;
    Vector self = made           ? vector_of(made->address, 0)
                  : call->object ? machine_address(m, call->object)
                                 : vector_of(0, MADE_BLINDLY);
    variables[0] = object_new(m, &self);
    for (int i = 1; i <= function->parameter_count; i++) {
        const Variable *parameter = &function->variables[i];
        bool is_written = i <= node->count &&
                          (node->kids[i - 1]->first != NOWHERE || node->kids[i - 1]->kind == NODE_CONSTANT);
        Node *fallback = parameter->default_value && parameter->default_value->kind == NODE_CONSTANT
                             ? parameter->default_value
                             : NULL;
        variables[i] = pass(m, is_written ? node->kids[i - 1] : fallback, parameter->type);
    }
    Activation frame = {.function = function, .variables = variables};
    Caller caller = {machine_use(m, node), m->callers};
    m->callers = &caller;
    enter(m, &frame);
    m->callers = caller.outer;
    *is_address = function->result.is_reference && !made;
    return made ? (Vector){.record = made} : frame.result;
}

static Vector special_register(const char *text)
{
    static const char *const names[] = {"%laneid",      "%lanemask_lt", "%lanemask_le",
                                        "%lanemask_gt", "%lanemask_ge", "%lanemask_eq"};
    Vector value = {.made = MADE_BLINDLY};
    for (size_t which = 0; which < G_N_ELEMENTS(names); which++) {
        for (uint32_t lane = 0; strstr(text, names[which]) && lane < LANES; lane++) {
            uint32_t own = 1U << lane % WARP, below = own - 1;
            value.at[lane] =
                (uint32_t[]){lane % WARP, below, below | own, ~(below | own), ~below, own}[which];
            value.made = 0;
        }
    }
    return value;
}

static Vector instruction_operand(const Asm *statement, const PtxInstruction *instruction, int operand,
                                  const Vector *inputs)
{
    int number = asm_operand_number(statement, instruction, operand);
    g_autofree char *text = asm_operand_text(statement, instruction, operand);
    int64_t literal = 0;
    bool is_literal = integer_literal(text + (text[0] == '-'), &literal);
    return number >= 0 ? inputs[number]
                       : vector_of((uint32_t)(text[0] == '-' ? -(uint64_t)literal : (uint64_t)literal),
                                   is_literal ? 0 : MADE_BLINDLY);
}

// The usual way to write a ballot is a `setp.ne p, %N, 0` and the vote. Returns that N, or else -1.
static int balloted_operand(const Asm *statement)
{
    char digit = 0;
    int length = 0;
    int matched = sscanf(
        statement->text->str,
        " { .reg .pred %*[^;]; setp.ne.%*[usb]32 %*[^,], %%%c , 0 ; vote%*[a-z.]32 %%0 , %*[^!;]; } %n",
        &digit, &length);
    bool fits = matched == 1 && (size_t)length == statement->text->len && g_ascii_isdigit(digit);
    return fits && (guint)(digit - '0') < statement->operands->len ? digit - '0' : -1;
}

static Vector run_instruction(Machine *m, Node *node, const Asm *statement, const PtxInstruction *instruction,
                              const Vector *inputs)
{
    Moment moment = {.use = machine_use(m, node),
                     .operation = operation_of_instruction(instruction),
                     .site = site_of_instruction(m->lanes->program->sites, statement, instruction)};
    Vector arguments[] = {vector_of(UINT32_MAX, 0),
                          instruction_operand(statement, instruction, 1, inputs),
                          {.made = 0},
                          vector_of(WARP, 0)};
    if (balloted_operand(statement) >= 0)
        arguments[1] = inputs[balloted_operand(statement)];
    if (instruction->sync)
        arguments[0] =
            instruction_operand(statement, instruction, ptx_operands_expected(instruction) - 1, inputs);
    if (operation_shuffles(moment.operation)) {
        Vector control = instruction_operand(statement, instruction, 3, inputs);
        int width = shuffle_control_width(moment.operation, control.at[first_lane(m->present)]);
        arguments[2] = instruction_operand(statement, instruction, 2, inputs);
        arguments[3] = vector_of(width, width ? control.made : MADE_BLINDLY);
    }
    // It is not known which lanes run it.
    arguments[0].made |= instruction->predicated || instruction->after_branch ? MADE_BLINDLY : 0;
    return machine_warp_operation(m, moment, instruction->mode, arguments);
}

Vector machine_asm(Machine *m, Node *node)
{
    const Asm *statement = program_asm((Program *)m->lanes->program, m->frame->function, node);
    const char *text = statement->text->str;
    Vector output = special_register(text);
    // Were it always 0, the branches that test it would always go one way.
    if (output.made && !m->setup.seeks_witness)
        output = vector_make_up(m, (Type){.kind = TYPE_INTEGER}, &output, 0, MADE_BLINDLY);
    for (int lane = 0; lane < LANES && strstr(text, "%warpid"); lane++)
        output.at[lane] = m->setup.threads[lane] / WARP, output.made = 0;
    g_autofree Vector *operands = zeroed_array((size_t)node->count + 1, sizeof(Vector));
    for (int i = 0; i < node->count; i++)
        operands[i] =
            (g_array_index(statement->operands, AsmOperand, i).output ? machine_address
                                                                      : machine_value)(m, node->kids[i]);
    g_autofree Vector *inputs = g_memdup2(operands, ((size_t)node->count + 1) * sizeof(Vector));
    for (int i = 0; i < node->count; i++)
        if (g_array_index(statement->operands, AsmOperand, i).output)
            inputs[i] = vector_of(0, MADE_BLINDLY);
    EACH_ITEM (PtxInstruction, instruction, statement->instructions) {
        Vector result = run_instruction(m, node, statement, instruction, inputs);
        output = asm_is_one_instruction(statement) || balloted_operand(statement) >= 0 ? result : output;
    }
    machine_asm_transfers(m, node, statement, inputs, &output);
    for (int i = 0; i < node->count; i++)
        if (g_array_index(statement->operands, AsmOperand, i).output)
            machine_write(m, &operands[i], &output, node->kids[i]);
    if (strstr(text, "membar") || strstr(text, "fence"))
        machine_note(m, MOMENT_FENCE, node);
    else if (strstr(text, "mma.sync"))
        machine_note(m, MOMENT_MATRIX, node);
    else if (strstr(text, "bar") && !strstr(text, "bar.warp"))
        machine_note(m, MOMENT_UNSEEN, node);
    return output;
}
