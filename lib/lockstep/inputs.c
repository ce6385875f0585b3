// The integer arguments of a kernel. Each gets a name and a bit in
// Vector.made, and a value that its launch allows: a constant if that passes one, and a multiple of K if it
// passes `x * K` or the code asserts `x % K == 0`.
#include "lib/lockstep/machine.h"

enum { UNKNOWN_DIVISOR = 256, LARGEST_MULTIPLE = 1 << 16, DEEPEST_DEFINITION = 4, FARTHEST_LAUNCHER = 20000 };

static int64_t greatest_divisor(int64_t a, int64_t b)
{
    return b ? greatest_divisor(b, a % b) : a;
}

static int64_t common_multiple(int64_t a, int64_t b)
{
    return MIN(a / greatest_divisor(a, b) * b, LARGEST_MULTIPLE);
}

// `name % K == 0`, `name % K != 0` and `CHECK_EQ(name % K, 0)`, by tokens: such checks are mostly macros.
static int64_t multiple_tested_in(const Stream *stream, uint32_t first, uint32_t last, const char *name)
{
    int64_t multiple = 1;
    for (uint32_t at = first; at < last; at++) {
        if (!piece_is(stream, at + 1, "%") || !piece_is(stream, at, name))
            continue;
        uint32_t end = piece_find(stream, at + 2, last, "== != , ; ) && || ?");
        uint32_t test = end + piece_is(stream, end, ")");
        int64_t divisor = 0;
        if (!among(piece_text(stream, test), "== != ,") || !piece_is(stream, test + 1, "0"))
            continue;
        bool is_literal =
            end == at + 3 && integer_literal(piece_text(stream, at + 2), &divisor) && divisor > 0;
        multiple = common_multiple(multiple, is_literal ? MIN(divisor, LARGEST_MULTIPLE) : UNKNOWN_DIVISOR);
    }
    return multiple;
}

int64_t launch_tested_multiple(const Function *function, const char *name)
{
    const Declaration *declaration = function->declaration;
    return multiple_tested_in(function_stream(function), declaration->body, declaration->last, name);
}

// Host code is not always loaded. The launcher mostly follows its kernel, and uses the same names.
static int64_t multiple_tested_below(const Function *kernel, const char *name)
{
    const Stream *stream = function_stream(kernel);
    uint32_t first = kernel->declaration->last, end = stream->count;
    EACH_ITEM (FileVisit, visit, stream->files)
        end = visit->first <= first && first < visit->end ? MIN(end, visit->end) : end;
    return multiple_tested_in(stream, first, MIN(end, first + FARTHEST_LAUNCHER), name);
}

static int64_t multiple_of(Use launch, const Node *node, int depth)
{
    const Function *host = launch.function;
    node = node_uncast(node);
    if (node->kind == NODE_CONSTANT)
        return node->value > 0 && node->value <= LARGEST_MULTIPLE ? node->value : 1;
    if (node->kind == NODE_BINARY && among(node->name, "* + -")) {
        int64_t left = multiple_of(launch, node->kids[0], depth),
                right = multiple_of(launch, node->kids[1], depth);
        return node->name[0] == '*' ? MIN(left * right, LARGEST_MULTIPLE) : greatest_divisor(left, right);
    }
    const Node *definition = depth < DEEPEST_DEFINITION ? launch_definition(launch, node) : node;
    int64_t tested = node->last == NOWHERE
                         ? 1
                         : launch_tested_multiple(host, piece_text(function_stream(host), node->last));
    return definition == node ? tested : common_multiple(tested, multiple_of(launch, definition, depth + 1));
}

// One of the numbers that the kernel compares the input with, if there are any.
static void pick_compared_number(const Machine *m, const char *name, int64_t *number)
{
    const Declaration *kernel = m->setup.root.function->declaration;
    const Stream *stream = kernel->module->stream;
    uint64_t seen = 0;
    int64_t literal = 0;
    for (uint32_t at = kernel->body; at < kernel->last; at++)
        if (piece_is(stream, at, name) && among(piece_text(stream, at + 1), "== !=") &&
            integer_literal(piece_text(stream, at + 2), &literal) && literal > 1 &&
            lockstep_hash(m->setup.seed, at) % ++seen == 0)
            *number = literal;
}

// False if the launch does not settle the value.
static bool passed_value(Machine *m, Use launch, const Node *argument, int64_t *value)
{
    for (int axis = 0; axis < 3; axis++) {
        const Node *extent = launch_extent(launch, axis);
        if (extent && nodes_spelled_alike(function_stream(launch.function), node_uncast(argument), extent)) {
            *value = m->setup.block[axis];
            return true;
        }
    }
    return launch_value(&m->setup, argument, value);
}

void machine_name_input(Machine *m, const char *name, int parameter, Vector *value)
{
    const Use launch = m->setup.root.launch;
    const Node *argument = launch.node && launch.node->call->launches && !launch.node->call->expands_pack &&
                                   parameter && parameter <= launch.node->count
                               ? launch.node->kids[parameter - 1]
                               : NULL;
    // A run takes one of the first two blocks, so a larger count would hide what happens in the last.
    const int *block = m->setup.block;
    const int64_t largest = m->setup.seeks_witness ? INT64_MAX : 2 * (int64_t)block[0] * block[1] * block[2];
    int64_t number = value->at[0], passed = 0;
    if (argument && passed_value(m, launch, argument, &passed) && passed <= largest) {
        *value = vector_of(passed, 0);
        return;
    }
    if (name_suggests_warp_size(name)) {
        *value = vector_of(WARP, 0);
        return;
    }
    if (m->setup.sample.eases_tests)
        pick_compared_number(m, name, &number);
    int64_t multiple = launch_tested_multiple(m->setup.root.function, name);
    if (launch.node)
        multiple = common_multiple(multiple, argument ? multiple_of(launch, argument, 0)
                                                      : launch_tested_multiple(launch.function, name));
    else
        multiple = common_multiple(multiple, multiple_tested_below(m->setup.root.function, name));
    if (multiple > 1)
        number = (number + multiple - 1) / multiple * multiple;
    int slot = 0;
    while (slot < m->setup.input_count && !same(m->setup.inputs[slot].name, name))
        slot++;
    if (slot == m->setup.input_count && slot < MOST_INPUTS)
        m->setup.inputs[m->setup.input_count++] = (Input){name, number};
    *value = vector_of(slot < MOST_INPUTS ? m->setup.inputs[slot].value : number,
                       (m->setup.seeks_witness ? MADE_ARGUMENT : value->made) |
                           (slot < MOST_INPUTS ? MADE_FIRST_INPUT << slot : 0));
}

char *lockstep_describe_inputs(const Setup *setup, int made)
{
    const int *block = setup->block;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "with a block of %d", block[0]);
    for (int axis = 1; axis < (block[2] > 1 ? 3 : block[1] > 1 ? 2 : 1); axis++)
        g_string_append_printf(text, " x %d", block[axis]);
    g_string_append(text, " threads");
    for (int i = 0; i < setup->argument_count; i++)
        g_string_append_printf(text, ", %s = %" G_GINT64_FORMAT, setup->arguments[i].name,
                               setup->arguments[i].value);
    for (int i = 0; i < setup->input_count; i++)
        if (made & MADE_FIRST_INPUT << i)
            g_string_append_printf(text, ", %s = %" G_GINT64_FORMAT, setup->inputs[i].name,
                                   setup->inputs[i].value);
    if (made & MADE_DATA)
        g_string_append_printf(text, ", memory that holds numbers from %d to %d",
                               setup->sample.data_is_signed ? -setup->sample.data_range / 2 : 0,
                               setup->sample.data_range / (1 + setup->sample.data_is_signed) - 1);
    return g_string_free(text, FALSE);
}
