// A template as written has one body for all its callers, so the lambdas that they pass would mix:
//
//     iterate([&](int i) { sum += __shfl(v, i); });
//     if (first) iterate([&](int i) { cells[i] = 0; });
//
// A call that spells a lambda therefore gets a copy of its own, and so does each template that this hands a
// parameter on to. They stand in for the instances that C++ would make.
#include "lib/model/linker.h"

static void *copy_bytes(Program *program, const void *bytes, size_t size)
{
    void *copy = g_memdup2(bytes, size);
    if (copy)
        g_ptr_array_add(program->copied_bytes, copy);
    return copy;
}

static Node *copy_node(Program *program, const Node *original)
{
    Node *node = copy_bytes(program, original, sizeof *node);
    if (!node)
        return NULL;
    node->kids = (Node **)copy_bytes(program, (const void *)node->kids, (size_t)node->count * sizeof(Node *));
    for (int i = 0; node->kids && i < node->count; i++)
        node->kids[i] = copy_node(program, node->kids[i]);
    Call *call = node->call = copy_bytes(program, node->call, sizeof *node->call);
    if (call) {
        call->object = copy_node(program, call->object);
        call->block = copy_node(program, call->block);
        call->configuration = copy_node(program, call->configuration);
        call->implied = copy_node(program, call->implied);
    }
    return node;
}

// The call that spells the lambda which this one may pass, or NULL.
static const Node *origin_of(const Function *caller, const Node *call)
{
    const Node *origin = NULL;
    EACH_CHILD (kid, call) {
        const Node *argument = node_unwrapped(kid);
        if (argument->kind == NODE_LAMBDA)
            return call;
        if (argument->kind == NODE_VARIABLE && argument->value <= caller->parameter_count &&
            (argument->type.kind == TYPE_UNKNOWN || argument->type.kind == TYPE_RECORD))
            origin = caller->is_pattern ? caller->copied_for : call;
    }
    return origin;
}

Function *function_for_call(Linker *linker, const Node *call, Function *target)
{
    const Node *origin = target->is_pattern && !target->declaration->is_lambda &&
                                 !target->declaration->is_kernel &&
                                 !linker->function->declaration->is_plain_host && call->kind == NODE_CALL
                             ? origin_of(linker->function, call)
                             : NULL;
    if (!origin)
        return target;
    const gpointer key = GSIZE_TO_POINTER(hash_mix(GPOINTER_TO_SIZE(target), GPOINTER_TO_SIZE(origin)));
    Function *copy = g_hash_table_lookup(linker->program->copies, key);
    if (copy)
        return copy;
    g_hash_table_insert(linker->program->copies, key,
                        copy = copy_bytes(linker->program, target, sizeof *target));
    copy->initialisers = copy_node(linker->program, target->initialisers);
    copy->body = copy_node(linker->program, target->body);
    copy->copied_for = origin;
    copy->used = copy->reaches_site = false;
    copy->targeted_in = 0;
    return target->next_copy = copy;
}
