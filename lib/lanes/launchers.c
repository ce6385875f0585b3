// Block shapes that no `<<<>>>` gives: a kernel handed to a wrapper or to cudaLaunchKernel, and
// `__launch_bounds__`. They are read from names and conventions, so they only add runs for the rules to
// watch. The run with an unknown block is still made, and no mask gets bolder.
#include "lib/lanes/interpreter.h"
#include "lib/model/index.h"
#include "lib/pp/condition.h"

typedef struct {
    GHashTable *held; // the index of a local variable -> GPtrArray of the kernels that it is ever given
    GPtrArray *kernels;
} KernelSearch;

static bool find_kernels(Node *node, void *context)
{
    KernelSearch *search = context;
    EACH (Function, target, node->kind == NODE_FUNCTION ? node->call->targets : NULL)
        if (target->declaration->is_kernel)
            g_ptr_array_add(search->kernels, target);
    if (search->held && node->kind == NODE_VARIABLE &&
        (node->type.kind == TYPE_POINTER || node->type.kind == TYPE_UNKNOWN))
        EACH (Function, kernel, g_hash_table_lookup(search->held, GINT_TO_POINTER(node->value)))
            g_ptr_array_add(search->kernels, kernel);
    return node->kind != NODE_CALL && node->kind != NODE_LAMBDA;
}

static bool find_assignments(Node *node, void *held)
{
    const bool assigns = node->kind == NODE_ASSIGN && node->kids[0]->kind == NODE_VARIABLE;
    if (!assigns && !(node->kind == NODE_DECLARE && node->count))
        return true;
    g_autoptr(GPtrArray) kernels = g_ptr_array_new();
    node_walk(node->kids[assigns], find_kernels, &(KernelSearch){NULL, kernels});
    EACH (Function, kernel, kernels)
        multimap_add(held, GINT_TO_POINTER(assigns ? node->kids[0]->value : node->value), kernel);
    return true;
}

GPtrArray *launcher_kernels(Interpreter *in, const Function *function, const Node *call)
{
    if (!function->names_kernel || call->call->launches || call->call->site ||
        builtin_find(call->name) == BUILTIN_CONFIGURE)
        return NULL;
    KernelSearch search = {g_hash_table_lookup(in->held_kernels, function), g_ptr_array_new()};
    if (!search.held) {
        g_hash_table_insert(in->held_kernels, (Function *)function, search.held = multimap_new());
        function_walk(function, find_assignments, search.held);
    }
    EACH_CHILD (argument, call)
        node_walk(argument, find_kernels, &search);
    return search.kernels;
}

static bool names_block(const char *name)
{
    g_autoptr(GString) plain = g_string_ascii_down(g_string_new(name));
    g_string_replace(plain, "_", "", 0);
    return among(plain->str, "block blockdim blockdims blocksize blockshape threads nthreads numthreads "
                             "threadsperblock dimblock");
}

static const Value *block_in_record(const Value *record)
{
    for (; record && record->kind == VALUE_RECORD; record = record->rest)
        if (names_block(record->name))
            return record->field;
    return NULL;
}

// `Config(grid, block)` shows which argument is the block even where its body was not loaded.
static const Value *block_among(Interpreter *in, const Node *call, int depth)
{
    const Declaration *callee = call->call->declarations->len ? call->call->declarations->pdata[0] : NULL;
    const GArray *parameters = callee ? callee->parameters : NULL;
    int shapes = 0;
    for (int i = 0; i < call->count; i++) {
        Node *argument = call->kids[i]->kind == NODE_ADDRESS ? call->kids[i]->kids[0] : call->kids[i];
        uint32_t name =
            parameters && (guint)i < parameters->len ? g_array_index(parameters, Parameter, i).name : NOWHERE;
        const Value *value = evaluate(in, argument), *inner = block_in_record(value);
        bool is_shape = value->kind == VALUE_RECORD && among(value->name, "x y z");
        if (name != NOWHERE ? names_block(piece_text(callee->module->stream, name))
                            : is_shape && ++shapes == 2)
            return value;
        if (!callee && i == 2 && among(call->name, "cudaLaunchKernel cudaLaunchCooperativeKernel"))
            return value;
        if (!inner && !depth && argument->kind == NODE_CALL && argument->call->constructs)
            inner = block_among(in, argument, depth + 1);
        if (inner)
            return inner;
    }
    return NULL;
}

void note_launcher_call(Interpreter *in, const Node *call)
{
    g_autoptr(GPtrArray) kernels = in->on_host == HOST_WRAPPERS && !in->calls_deep
                                       ? launcher_kernels(in, in->frame->function, call)
                                       : NULL;
    const Value *block = kernels && kernels->len ? block_among(in, call, 0) : NULL;
    if (block)
        add_launches(in, in->wrapped_launches, kernels, call, block, block->kind != VALUE_RECORD);
}

// A literal, or a name that the file gives one.
static int64_t number_at(const Outline *outline, uint32_t at)
{
    int64_t number = 0;
    if (integer_literal(token_at(outline, at)->text, &number))
        return number;
    for (uint32_t other = at; other-- > 1;) {
        bool is_macro = token_is(outline, other - 1, "define");
        if (!token_is(outline, other, token_at(outline, at)->text) ||
            !(is_macro || token_is(outline, other + 1, "=")))
            continue;
        uint32_t value = other + 2 - is_macro;
        bool ends = is_macro ? line_after(outline, other) == value + 1 : token_is(outline, value + 1, ";");
        return ends && integer_literal(token_at(outline, value)->text, &number) ? number : 0;
    }
    return 0;
}

int lanes_launch_bound(const Function *kernel)
{
    const Piece *name = piece_at(function_stream(kernel), kernel->declaration->at);
    const Outline *outline = name->outline;
    for (uint32_t at = name->token - 1;
         outline && at < name->token && !among(token_at(outline, at)->text, "; { }"); at--) {
        if (token_is(outline, at, "__launch_bounds__") && among(token_at(outline, at + 3)->text, ", )")) {
            int64_t bound = number_at(outline, at + 2);
            return bound > 0 && bound <= MOST_THREADS ? (int)bound : 0;
        }
    }
    return 0;
}
