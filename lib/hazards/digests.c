// Tells which roots would run alike: units, builds and instances often repeat one.
#include "lib/hazards/watch.h"
#include "lib/pp/condition.h"

typedef struct {
    GHashTable *digests;
    const Function *function;
    Digest digest;
} Walk;

static Digest digest_of_function(GHashTable *digests, const Function *function);

static void mix(Digest *into, uint64_t whole, uint64_t outline)
{
    into->whole = lockstep_hash(into->whole, whole);
    into->outline = lockstep_hash(into->outline, outline);
}

static bool fold(const Node *node, int64_t *value)
{
    int64_t left = 0, right = 0;
    node = node_uncast(node);
    *value = node->value;
    return node->kind == NODE_CONSTANT ||
           (node->kind == NODE_BINARY && fold(node->kids[0], &left) && fold(node->kids[1], &right) &&
            operator_apply(node->name, left, right, value));
}

static bool is_always_true(const Node *node)
{
    const Node *test = node->kind == NODE_IF          ? node->kids[PART_TEST]
                       : node->type.kind == TYPE_BOOL ? node
                                                      : NULL;
    int64_t value = 0;
    return test && fold(test, &value) && value;
}

static bool digest_node(Node *node, void *context)
{
    Walk *walk = context;
    const Stream *stream = function_stream(walk->function);
    uint64_t place = node->at < stream->count ? GPOINTER_TO_SIZE(piece_token(piece_at(stream, node->at))) : 0;
    uint64_t value = node->kind == NODE_GLOBAL ? 0 : (uint64_t)node->value;
    mix(&walk->digest, place + node->kind, place + node->kind);
    mix(&walk->digest, lockstep_hash(value, (uint64_t)node->type.size << 32 | node->type.step),
        is_always_true(node));
    walk->digest.reads_y_or_z |=
        node->kind == NODE_THREAD && node->value && among(node->name, "threadIdx blockDim");
    EACH (Function, target, node->call ? node->call->targets : NULL) {
        const Digest callee = digest_of_function(walk->digests, target);
        mix(&walk->digest, callee.whole, callee.outline);
        walk->digest.reads_y_or_z |= callee.reads_y_or_z;
    }
    return true;
}

static Digest digest_of_function(GHashTable *digests, const Function *function)
{
    Digest *digest = g_hash_table_lookup(digests, function);
    if (!digest) {
        const uint64_t body = GPOINTER_TO_SIZE(body_token(function->declaration));
        Walk walk = {digests, function, {body, body, false}};
        g_hash_table_insert(digests, (Function *)function,
                            digest = g_memdup2(&walk.digest, sizeof walk.digest));
        function_walk(function, digest_node, &walk);
        *digest = walk.digest;
    }
    return *digest;
}

Digest digest_of_root(GHashTable *digests, const Root *root)
{
    Digest digest = digest_of_function(digests, root->function);
    mix(&digest, (uint64_t)root->shape.x_align, 0);
    for (int axis = 0; axis < 3; axis++)
        mix(&digest, (uint64_t)root->shape.size[axis], (uint64_t)root->shape.size[axis]);
    return digest;
}
