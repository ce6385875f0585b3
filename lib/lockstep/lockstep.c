// Chooses the blocks, the warps and the inputs of the runs.
#include "lib/lockstep/machine.h"

enum { FUEL = 60000, RUNS_WITHOUT_INPUTS = 3 };

static const Sample samples[] = {
    {256, false, 0, false},  {4, false, 37, true},    {256, true, 100, false}, {32, false, 5, true},
    {2, false, 1000, false}, {1024, false, -1, true}, {8, true, -1, false},    {1 << 16, false, 21, false},
    {256, false, 2, true},   {64, false, -1, false},
};

void machine_tell(const Machine *m, Moment moment)
{
    moment.setup = &m->setup;
    moment.statement = m->statement.use;
    moment.present = m->present;
    moment.living = m->living;
    moment.parted_blindly = m->parted_blindly;
    m->watcher.watch(m->watcher.context, &moment);
}

void machine_note(const Machine *m, MomentKind kind, const Node *node)
{
    machine_tell(m, (Moment){.kind = kind, .use = machine_use(m, node)});
}

void machine_pass_gap(const Machine *m, GapKind kind, Use statement)
{
    if (m->present && !m->in_expression)
        machine_tell(m, (Moment){.kind = MOMENT_GAP, .use = statement, .gap = kind});
}

static void choose_block(Machine *m, Shape shape, size_t run)
{
    static const int rows[] = {256, 64, 128, 32}, tiles[][2] = {{32, 4}, {16, 8}, {32, 2}, {8, 8}};
    bool one_row = shape.size[1] == 1 && shape.size[2] == 1;
    const int usual[] = {one_row ? rows[run % G_N_ELEMENTS(rows)] : tiles[run % G_N_ELEMENTS(tiles)][0],
                         tiles[run % G_N_ELEMENTS(tiles)][1], 1};
    m->setup.knows_block = shape.size[0] && shape.size[1] && shape.size[2];
    for (int axis = 0; axis < 3; axis++)
        m->setup.block[axis] = shape.size[axis] ? shape.size[axis] : usual[axis];
    if (!shape.size[0] && shape.x_align)
        m->setup.block[0] = MAX(m->setup.block[0], 1 << MIN(shape.x_align, 8));
}

// The first warp often has a part of its own. Its companion is the second, the last, and then each in turn.
static void choose_warps(Machine *m, size_t run)
{
    int threads = m->setup.block[0] * m->setup.block[1] * m->setup.block[2],
        others = MAX((threads - 1) / WARP, 1);
    int companion = run == 1 ? others : 1 + (int)(run ? run - 1 : 0) % others;
    for (int lane = 0; lane < LANES; lane++) {
        m->setup.threads[lane] = lane < WARP ? lane : companion * WARP + lane - WARP;
        m->living |= m->setup.threads[lane] < threads ? lane_bit((LaneSet)lane) : 0;
    }
    m->present = m->living;
}

// False if other inputs would show the same.
static bool run_once(const Lanes *lanes, Root root, LockstepWatcher watcher, size_t run)
{
    g_autoptr(GPtrArray) objects = g_ptr_array_new_with_free_func(object_free);
    g_autoptr(GPtrArray) arrays = g_ptr_array_new();
    g_autoptr(GHashTable) cells = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Machine m = {lanes,
                 watcher,
                 {.root = root, .sample = samples[run], .seed = run},
                 .fuel = FUEL,
                 .objects = objects,
                 .arrays = arrays,
                 .cells = cells};
    choose_block(&m, root.shape, run);
    choose_warps(&m, run);
    machine_tell(&m, (Moment){.kind = MOMENT_START});
    machine_start(&m, root.function);
    machine_tell(&m, (Moment){.kind = MOMENT_END});
    return m.met_made_up;
}

void lockstep_run(const Lanes *lanes, Root root, LockstepWatcher watcher)
{
    bool inputs_matter = false;
    for (size_t run = 0; run < G_N_ELEMENTS(samples) && (inputs_matter || run <= RUNS_WITHOUT_INPUTS); run++)
        inputs_matter |= run_once(lanes, root, watcher, run);
}
