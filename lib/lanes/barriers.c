// CUDA allows __syncthreads() under a test only if the whole block agrees on it. That settles the tests of
// block-wide library code, whose operands come from callers or instances that the tree does not have.
#include "lib/lanes/interpreter.h"

typedef enum { UNASKED, BEING_ASKED, WAITS, MAY_NOT_WAIT } Answer;

// Of a node: every lane that runs it meets a barrier in it; its test decides whether one is reached.
enum { NODE_WAITS = 1, NODE_DECIDES = 2 };

typedef struct {
    Interpreter *in;
    bool found;
} JumpSearch;

static Answer ask(Interpreter *in, const Function *function);

static bool has_mark(const Interpreter *in, const Node *node, int mark)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(in->barrier_marks, node)) & mark;
}

static bool set_mark(Interpreter *in, const Node *node, int mark, bool on)
{
    int others = GPOINTER_TO_INT(g_hash_table_lookup(in->barrier_marks, node)) & ~mark;
    if (on || has_mark(in, node, mark))
        g_hash_table_insert(in->barrier_marks, (Node *)node, GINT_TO_POINTER(others | (on ? mark : 0)));
    return on;
}

static bool is_jump(const Node *node)
{
    return node->kind >= NODE_BREAK && node->kind <= NODE_GOTO;
}

static bool find_jump(Node *node, void *context)
{
    JumpSearch *search = context;
    bool node_waits = has_mark(search->in, node, NODE_WAITS);
    search->found |= is_jump(node) && !node_waits;
    return !search->found && !node_waits;
}

static bool may_jump_before_barrier(Interpreter *in, Node *node)
{
    JumpSearch search = {in, false};
    node_walk(node, find_jump, &search);
    return search.found;
}

static bool find_goto(Node *node, void *found)
{
    return !(*(bool *)found |= node->kind == NODE_GOTO);
}

// The label of a `goto` may stand before the barrier.
static bool ends_in_jump(Node *node)
{
    bool has_goto = false;
    node_walk(node, find_goto, &has_goto);
    while (node && node->kind == NODE_BLOCK && node->count)
        node = node->kids[node->count - 1];
    return node && is_jump(node) && !has_goto;
}

static bool waits(Interpreter *in, const Function *function, Node *node, bool barrier_follows);

static bool block_waits(Interpreter *in, const Function *function, const Node *block, bool barrier_follows)
{
    bool from_here = false;
    for (int i = block->count; i-- > 0;) {
        bool kid_waits = waits(in, function, block->kids[i], barrier_follows);
        bool leaves = barrier_follows && may_jump_before_barrier(in, block->kids[i]);
        from_here = kid_waits || (from_here && !leaves);
        barrier_follows = kid_waits || (barrier_follows && !leaves);
    }
    return from_here;
}

static bool choice_waits(Interpreter *in, const Function *function, Node *node, bool barrier_follows)
{
    bool is_statement = node->kind == NODE_IF;
    Node *test = node->kids[is_statement ? PART_TEST : 0], *yes = node->kids[is_statement ? PART_BODY : 1];
    Node *no = node->kind == NODE_LOGICAL ? NULL : node->kids[is_statement ? PART_ELSE : 2];
    bool yes_waits = waits(in, function, yes, barrier_follows),
         no_waits = waits(in, function, no, barrier_follows);
    // Lanes that leave the kernel are excused from its barriers.
    bool skips = barrier_follows && !function->declaration->is_kernel &&
                 ((ends_in_jump(yes) && !may_jump_before_barrier(in, no)) ||
                  (ends_in_jump(no) && !may_jump_before_barrier(in, yes)));
    set_mark(in, node, NODE_DECIDES, yes_waits || no_waits || skips);
    return waits(in, function, test, false) || (yes_waits && no_waits);
}

// A call by name often includes the caller among its overloads, or a host function, and then the others
// decide.
static bool all_callees_wait(Interpreter *in, const Function *caller, const Call *call)
{
    const Routine *own = caller->declaration->routine;
    guint others = 0;
    EACH (Function, target, call->targets)
        others += target->declaration->routine != own && !target->declaration->is_plain_host;
    bool all = others > 0 && call->kind != CALL_INDIRECT && !call->is_open &&
               call->targets->len >= call->declarations->len &&
               !(call->declaration && call->declaration->is_virtual);
    EACH (Function, target, call->targets)
        all = all && (target->declaration->is_plain_host || ask(in, target) == WAITS ||
                      (target->declaration->routine == own && ask(in, target) == BEING_ASKED));
    return all;
}

static bool node_waits(Interpreter *in, const Function *function, Node *node, bool barrier_follows)
{
    if (node->kind == NODE_BLOCK)
        return block_waits(in, function, node, barrier_follows);
    if (node->kind == NODE_IF || node->kind == NODE_CHOICE || node->kind == NODE_LOGICAL)
        return choice_waits(in, function, node, barrier_follows);
    if (node->kind == NODE_LOOP) {
        return set_mark(in, node, NODE_DECIDES, waits(in, function, node->kids[PART_BODY], false)) &&
               (node->tests_last || !node->kids[PART_TEST] ||
                (node->kids[PART_TEST]->kind == NODE_CONSTANT && node->kids[PART_TEST]->value));
    }
    bool found = false;
    EACH_CHILD (kid, node)
        found |= waits(in, function, kid, false);
    if (node->kind == NODE_CALL && !node->call->launches) {
        found |= builtin_find(node->name) == BUILTIN_BARRIER && g_str_has_prefix(node->name, "__syncthreads");
        found = found || all_callees_wait(in, function, node->call);
    }
    return found && node->kind != NODE_SWITCH && node->kind != NODE_OPAQUE;
}

// Marks the node and below it.
static bool waits(Interpreter *in, const Function *function, Node *node, bool barrier_follows)
{
    return node && set_mark(in, node, NODE_WAITS, node_waits(in, function, node, barrier_follows));
}

static Answer ask(Interpreter *in, const Function *function)
{
    Answer answer = GPOINTER_TO_INT(g_hash_table_lookup(in->waiting, function));
    if (answer != UNASKED)
        return answer;
    g_hash_table_insert(in->waiting, (Function *)function, GINT_TO_POINTER(BEING_ASKED));
    // A build that no pass has seen may lack the barrier.
    answer = !function->declaration->has_unseen_code && !function->declaration->incomplete &&
                     waits(in, function, function->body, false)
                 ? WAITS
                 : MAY_NOT_WAIT;
    g_hash_table_insert(in->waiting, (Function *)function, GINT_TO_POINTER(answer));
    if (answer == MAY_NOT_WAIT && !function->declaration->has_unseen_code &&
        !function->declaration->incomplete) // the marks may rest on its calls to itself
        waits(in, function, function->body, false);
    return answer;
}

bool barrier_vouches_for(Interpreter *in, const Node *construct, const Value *test)
{
    const Function *function = in->frame->function;
    bool lacks_context = !in->in_kernel || function->is_pattern || function->is_unsure;
    if (in->strict || !lacks_context || test->kind != VALUE_VARYING || value_follows_thread(test))
        return false;
    ask(in, function);
    return has_mark(in, construct, NODE_DECIDES);
}
