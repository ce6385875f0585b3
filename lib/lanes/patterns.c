// Finds the branches that the same lanes take in every warp, as with `lane % 2 == 0`.
#include "lib/lanes/interpreter.h"

// Each pair is for the `else` and then for the other arm.
typedef struct {
    uint32_t inside[2], outside[2]; // the lanes that take the arm, and that pass it by while others take it
    bool is_unknown;
} Patterns;

// A literal would go stale without a word when someone changes a named constant.
static bool find_setting(Node *node, void *context)
{
    const Function **function = context;
    const Piece *piece = *function ? piece_at(function_stream(*function), node->first) : NULL;
    if (piece &&
        ((node->kind == NODE_CONSTANT && (node->first != node->last || piece->context ||
                                          (piece->kind == TOKEN_NAME && !same(piece->text, "warpSize")))) ||
         (node->kind == NODE_THREAD && !same(node->name, "threadIdx"))))
        *function = NULL;
    return *function != NULL;
}

void note_pattern(Interpreter *in, const Node *branch, const Value *test)
{
    const State *state = &in->frame->state;
    const Function *function = in->frame->function;
    if (in->on_host || !function->declaration->is_kernel || function->declaration->is_template)
        return;
    Patterns *patterns = g_hash_table_lookup(in->result->patterns, branch);
    if (!patterns)
        g_hash_table_insert(in->result->patterns, (Node *)branch, patterns = g_new0(Patterns, 1));
    node_walk(branch->kids[PART_TEST], find_setting, &function);
    patterns->is_unknown |= !function || !value_is_exact(test) || test->assumes || state->assumes ||
                            state->liveness != LIVE || in->strict || !in->exact_block;
    if (patterns->is_unknown)
        return;
    Threads passing = threads_where(&in->values, test);
    for (int warp = 0; warp < MOST_WARPS; warp++) {
        for (int taken = 0; taken <= 1; taken++) {
            uint32_t inside = state->lanes.warps[warp] & (taken ? passing.warps[warp] : ~passing.warps[warp]);
            patterns->inside[taken] |= inside;
            patterns->outside[taken] |= inside ? state->lanes.warps[warp] & ~inside : 0;
        }
    }
}

uint32_t lanes_fixed_pattern(const Lanes *lanes, const Node *branch, bool taken)
{
    const Patterns *patterns = g_hash_table_lookup(lanes->patterns, branch);
    return patterns && !patterns->is_unknown && !(patterns->inside[taken] & patterns->outside[taken])
               ? patterns->inside[taken]
               : 0;
}
