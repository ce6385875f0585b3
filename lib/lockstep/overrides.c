// A constant that a build may override has its usual value in most runs. But `if (GROUP > 8)` or `if (SAFE)`
// may hide an exchange that another build has, so further runs give such a constant a value that changes the
// outcome. Constants go by their usual value, which also reaches a template parameter that is given one.
#include "lib/lockstep/machine.h"
#include "lib/pp/condition.h"

enum { SMALLEST_SIZE = 4 };

static void note_override(const Machine *m, Override wanted)
{
    EACH_ITEM (Override, known, m->setup.overrides)
        if (known->usual == wanted.usual && known->other == wanted.other)
            return;
    g_array_append_val(m->setup.overrides, wanted);
}

int64_t override_value(const Machine *m, const Node *constant)
{
    // The `sizeof` in an assert would switch that off.
    if (piece_is(function_stream(m->frame->function), constant->first, "sizeof"))
        return constant->value;
    if ((constant->value == 0 || constant->value == 1) && !m->frame->function->is_unsure)
        note_override(m, (Override){constant->value, !constant->value});
    return constant->value == m->setup.override.usual ? m->setup.override.other : constant->value;
}

static bool holds_with(const Node *comparison, int side, int64_t value)
{
    const int64_t bound = node_uncast(comparison->kids[!side])->value;
    int64_t outcome = 0;
    operator_apply(comparison->name, side ? bound : value, side ? value : bound, &outcome);
    return outcome;
}

void override_note_test(const Machine *m, const Node *comparison)
{
    const int side = !node_uncast(comparison->kids[0])->has_usual_value;
    const Node *constant = node_uncast(comparison->kids[side]), *bound = node_uncast(comparison->kids[!side]);
    // In an instance, a small number is more likely a mode that its caller has fixed than a size.
    const int64_t least = m->frame->function->is_unsure ? SMALLEST_SIZE : 0;
    if (!constant->has_usual_value || bound->kind != NODE_CONSTANT || bound->value < least ||
        bound->value > MOST_THREADS)
        return;
    // Sizes tend to be powers of two.
    const int64_t candidates[] = {bound->value, bound->value * 2, bound->value / 2, bound->value + 1};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        if (holds_with(comparison, side, candidates[i]) != holds_with(comparison, side, constant->value)) {
            note_override(m, (Override){constant->value, candidates[i]});
            return;
        }
    }
}
