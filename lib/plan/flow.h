// The control flow of one routine as it is spelled: all its instances and #if variants merged into one tree,
// with only what masks depend on. Every jump names the node at whose end its lanes are present again.
#pragma once

#include "lib/model/program.h"

typedef enum {
    FLOW_BLOCK, // statements, with or without braces
    FLOW_SCOPE, // statements that a jump leaves; see ScopeRole
    FLOW_GROUP, // an #if chain; its kids are FLOW_ARM
    FLOW_ARM,
    FLOW_SIMPLE, // an expression or a declaration
    FLOW_IF,     // these have `parts`
    FLOW_LOOP,
    FLOW_SWITCH,
    FLOW_CASE,
    FLOW_LABEL,
    FLOW_JUMP,
    FLOW_OPAQUE,
    FLOW_OPERANDS,    // what is evaluated together, in any order
    FLOW_CONDITIONAL, // &&, || or ?:, with the parts of an `if`
    FLOW_CALL,        // a site or a call; its kids are its arguments
    FLOW_ASM,
    FLOW_LAMBDA,
    FLOW_IMPLIED, // see NODE_IMPLIED
} FlowKind;

typedef enum {
    SCOPE_TRIP, // the rest of a loop's body from its first `continue`
    SCOPE_GOTO, // from the first `goto` to its label
    SCOPE_CASE, // an arm of a switch whose lanes part; its first kid is the arm that falls into it, if any
} ScopeRole;

typedef struct Flow {
    FlowKind kind;
    ScopeRole role;
    struct Flow *parent;
    GPtrArray *kids;
    struct Flow *parts[PART_COUNT];
    GArray *spellings;   // Use: one for each variant of the routine
    GArray *calls;       // Use: all, for a call
    GArray *tests;       // Use: all, for a node with a test and for a jump
    GPtrArray *labels;   // Flow *: the label that ends a goto scope, or those that open a case
    struct Flow *target; // of a jump; NULL if it leaves the kernel
    Place directive;     // the `#` that opens a group
    int depth;
    int farthest; // the least depth of a target of the jumps inside
    bool diverges;
    bool splits;     // the lanes inside may be fewer than those that entered
    bool falls;      // control can reach its end
    bool blocks;     // it waits at a barrier
    bool may_jump;   // it holds what may be a macro from a missing header
    bool recurs;     // a macro or a pack has it several times in one statement
    bool loops_back; // of the root: a `goto` may run any of it again
    bool irregular;  // its labels or jumps fit no pattern that we can vote on

    // The planner's.
    bool needs;             // something inside takes a mask
    bool holds_whole_warps; // what takes a mask inside may be in a branch that only whole warps enter
    bool barrier_follows, barrier_in_test;
    bool shares_body; // see heads.c
    bool declares;    // a copy of the mask is made before it, for jumps to narrow
} Flow;

// Whether a jump leads out of it.
static inline bool flow_is_left(const Flow *flow)
{
    return flow->farthest < flow->depth;
}

// Says at which nodes the lanes may part.
typedef struct {
    bool (*at)(const void *context, const Function *function, const Node *node);
    const void *context;
} Divergence;

// `exits`: a `return` leaves the kernel. All nodes are added to `pool`, which frees them with flow_free.
Flow *flow_build(Routine *routine, bool exits, Divergence divergence, GPtrArray *pool);
void flow_free(gpointer data);

// flow_build.c, for flow_shape.c
Flow *flow_new(GPtrArray *pool, FlowKind kind, Flow *parent);
void flow_shape(Flow *root, bool exits, GPtrArray *pool);

// The first spelling of a node, or of its first statement if it has none of its own.
Use flow_use(const Flow *flow);

static inline Node *flow_node(const Flow *flow)
{
    return flow_use(flow).node;
}

// The macro expansion in which a function is written; 0 for plain text.
uint32_t function_home(const Function *function);

// Calls `visit` on each part and kid.
void flow_each(Flow *flow, void (*visit)(Flow *flow, void *context), void *context);
