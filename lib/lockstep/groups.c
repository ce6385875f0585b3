// Cooperative groups, whose header is never read. A group is a number that says what kind it is, and a tile's
// also says how many threads it has.
#include "lib/lockstep/machine.h"

enum { WHOLE_BLOCK = 0x5b10c000, WHOLE_GRID = 0x5b10d000, TILE = 0x5b10e000, SIZE_BITS = 0xfff };

static Vector tile_of(Machine *m, Node *node, const Vector *arguments)
{
    const Stream *stream = function_stream(m->frame->function);
    int64_t size = node->count > 1 && !arguments[1].made ? arguments[1].at[first_lane(m->present)] : 0;
    const bool is_spelled = piece_is(stream, node->at + 1, "<") && node->open != NOWHERE;
    Vector spelled;
    if (is_spelled && template_text_value(&m->setup, machine_use(m, node), node->at + 2, node->open - 1,
                                          m->callers, &spelled))
        size = spelled.at[0];
    return vector_of(size > 0 && size <= WARP && !(size & (size - 1)) ? TILE + size : 0, MADE_BLINDLY);
}

bool machine_tile_call(Machine *m, Node *node, const Vector *object, const Vector *arguments)
{
    const char *name = node->name;
    const int64_t group = (node->call->object ? object : arguments)->at[first_lane(m->present)],
                  size = group & SIZE_BITS;
    const bool waits = among(name, "sync reduce inclusive_scan exclusive_scan ballot any all") ||
                       g_str_has_prefix(name, "shfl") || g_str_has_prefix(name, "match_");
    if (!waits || group != (TILE | size) || !size || size > WARP)
        return false;
    Vector mask = {0};
    EACH_LANE (lane, m->present)
        mask.at[lane] = (((int64_t)1 << size) - 1) << ((int64_t)lane % WARP / size * size);
    machine_tell(m, (Moment){MOMENT_TILE, machine_use(m, node), .arguments = &mask,
                             .operation = same(name, "sync") ? OPERATION_SYNCWARP : OPERATION_REDUCE});
    return true;
}

bool machine_group_call(Machine *m, Node *node, const Vector *object, const Vector *arguments, Vector *result)
{
    const char *name = node->name;
    int64_t group = (node->call->object ? object : arguments)->at[first_lane(m->present)];
    int64_t kind = group & ~(int64_t)SIZE_BITS,
            block = (int64_t)m->setup.block[0] * m->setup.block[1] * m->setup.block[2];
    int64_t size = kind == TILE ? MAX(group & SIZE_BITS, 1) : block;
    *result = (Vector){0};
    if (among(name, "this_thread_block this_grid")) {
        *result = vector_of(same(name, "this_grid") ? WHOLE_GRID : WHOLE_BLOCK, MADE_BLINDLY);
        return true;
    }
    if (kind != WHOLE_BLOCK && kind != WHOLE_GRID && (kind != TILE || size > WARP))
        return false;
    if (same(name, "tiled_partition")) {
        *result = tile_of(m, node, arguments);
    } else if (same(name, "thread_rank") || (same(name, "meta_group_rank") && kind == TILE)) {
        for (int lane = 0; lane < LANES; lane++)
            result->at[lane] = name[0] == 't' ? m->setup.threads[lane] % size : m->setup.threads[lane] / size;
        result->made = kind == WHOLE_GRID ? MADE_ARGUMENT : 0;
    } else if (among(name, "size num_threads meta_group_size") && kind != WHOLE_GRID) {
        *result = vector_of(name[0] == 'm' ? (block + size - 1) / size : size, 0);
    } else if (same(name, "sync") && kind != TILE) {
        machine_note(m, MOMENT_BARRIER, node);
    } else {
        return false;
    }
    return true;
}
