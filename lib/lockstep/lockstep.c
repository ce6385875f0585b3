// Chooses the blocks, the warps and the inputs of the runs.
#include "lib/lockstep/machine.h"

// Fuel counts statements. A small kernel gets more runs, as they are cheap.
enum { FUEL = 20000, FEWEST_RUNS = 2, RUNS_WITHOUT_INPUTS = 4, MOST_RUNS = 40, STEERED_RUNS = 6 };
enum { FURTHER_RUNS = 200, FURTHER_EFFORT = 80000, STEERED_SHARE = 3 };
enum { EFFORT = 8000, WITNESS_EFFORT = 40000, VALUES_IN_A_STATEMENT = 8, VALUES_IN_A_LONG_STATEMENT = 16 };

enum { RAGGED_BLOCK = 180, GUESSING_RUNS = 3, MOST_OVERRIDES = 6 };

static const Sample samples[] = {
    {.data_range = 256},
    {.data_range = 4, .argument = 37, .eases_tests = true},
    {.data_range = 256, .data_is_signed = true, .argument = 100},
    {.data_range = 32, .argument = 5, .eases_tests = true},
    {.data_range = 2, .argument = 1000},
    {.data_range = 1024, .argument = -1, .eases_tests = true},
    {.data_range = 8, .data_is_signed = true, .argument = -1},
    {.data_range = 1 << 16, .argument = 21, .data_differs = true},
    {.data_range = 256, .argument = 2, .eases_tests = true},
    {.data_range = 64, .argument = -1},
};

void machine_tell(const Machine *m, Moment moment)
{
    moment.setup = &m->setup;
    moment.statement = m->statement.use;
    moment.present = m->present;
    moment.living = m->living;
    moment.callers = m->callers;
    moment.blindly_split = m->blindly_split;
    moment.parted_blindly = m->parted_blindly;
    moment.bounded_by_argument = m->bounded_by_argument;
    moment.in_data_range = m->in_data_range;
    moment.tested = m->tested;
    moment.is_forced = m->phase == PHASE_STEERED || m->setup.sample.eases_tests || m->has_skipped_trips ||
                       setup_overrides(&m->setup);
    m->watcher.watch(m->watcher.context, &moment);
}

void machine_note(const Machine *m, MomentKind kind, const Node *node)
{
    machine_tell(m, (Moment){.kind = kind, .use = machine_use(m, node)});
}

void machine_pass_gap(const Machine *m, GapKind kind, Use statement)
{
    if (m->present && !m->in_expression)
        machine_tell(
            m, (Moment){.kind = MOMENT_GAP, .use = statement, .gap = kind, .lanes = m->present | m->at_test});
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

static Shape take_launched_block(Machine *m, Shape shape)
{
    int *block = m->setup.block;
    for (int axis = 0; axis < 3; axis++) {
        const Node *extent = shape.size[axis] ? NULL : launch_extent(m->setup.root.launch, axis);
        int64_t size = 0;
        if (extent && launch_value(&m->setup, extent, &size) && size > 0 && size <= MOST_THREADS)
            shape.size[axis] = block[axis] = (int)size;
    }
    return shape;
}

// Code that is written for rows of whole warps seldom says so, and nobody can be blamed for that.
static void choose_usual_block(Machine *m, Shape shape, size_t run)
{
    int *block = m->setup.block, bound = m->setup.root.function->declaration->is_kernel
                                             ? lanes_launch_bound(m->setup.root.function)
                                             : 0;
    m->setup.guesses_rows = !shape.size[0];
    if (!shape.size[0])
        block[0] =
            run == 1 && lockstep_block_may_be_ragged(m->setup.root) ? RAGGED_BLOCK : MAX(block[0], WARP);
    if (!shape.size[1])
        block[1] = MAX(WARP / MIN(block[0] & -block[0], WARP), 2) << run % 2;
    int unknown = !shape.size[1] ? 1 : 0, least = unknown ? 1 : WARP;
    while (!shape.size[unknown] && block[unknown] > least &&
           block[0] * block[1] * block[2] > (bound ? bound : MOST_THREADS))
        block[unknown] /= 2;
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

typedef struct {
    const Lanes *lanes;
    Setup setup;
    LockstepWatcher watcher;
    GHashTable *outcomes;
    GArray *launches; // Use
    long spent;
    bool inputs_matter;
} Series;

static Series series_new(const Lanes *lanes, Setup setup, LockstepWatcher watcher)
{
    setup.overrides = g_array_new(FALSE, FALSE, sizeof(Override));
    setup.template_uses = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    setup.watches_global_memory = setup.root.migrates && !setup.seeks_witness;
    return (Series){lanes,
                    setup,
                    watcher,
                    g_hash_table_new(NULL, NULL),
                    setup.root.function->is_pattern ? lockstep_launches_alike(setup.root)
                                                    : g_array_new(FALSE, FALSE, sizeof(Use)),
                    0,
                    false};
}

static void series_clear(Series *series)
{
    g_hash_table_unref(series->setup.template_uses);
    g_hash_table_unref(series->outcomes);
    g_array_unref(series->launches);
    g_array_unref(series->setup.overrides);
}

static void run_once(Series *series, Phase phase, size_t run)
{
    Setup setup = series->setup;
    setup.sample = samples[run % G_N_ELEMENTS(samples)];
    setup.seed = run;
    // The launches of a template as written may each spell other arguments.
    if (series->launches->len)
        setup.instance = setup.root.launch =
            g_array_index(series->launches, Use, run % series->launches->len);
    g_autoptr(GHashTable) template_values = setup.template_values =
        g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) objects = g_ptr_array_new_with_free_func(object_free);
    g_autoptr(GPtrArray) arrays = g_ptr_array_new();
    g_autoptr(GHashTable) cells = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) tickets = g_hash_table_new(NULL, NULL);
    Machine m = {series->lanes,
                 series->watcher,
                 setup,
                 phase,
                 series->outcomes,
                 .fuel = FUEL,
                 .objects = objects,
                 .arrays = arrays,
                 .cells = cells,
                 .tickets = tickets};
    if (phase == PHASE_MORE && m.setup.sample.argument > 0)
        m.setup.sample.argument += (int)(run / G_N_ELEMENTS(samples));
    choose_block(&m, setup.root.shape, run);
    const Shape shape = setup.seeks_witness || setup.root.function->is_pattern
                            ? take_launched_block(&m, setup.root.shape)
                            : setup.root.shape;
    if (setup.seeks_witness)
        choose_usual_block(&m, shape, run);
    choose_warps(&m, run);
    machine_tell(&m, (Moment){.kind = MOMENT_START});
    machine_start(&m, setup.root.function);
    machine_tell(&m, (Moment){.kind = MOMENT_END});
    series->spent += MAX(
        FUEL - m.fuel, m.values / (setup.seeks_witness ? VALUES_IN_A_LONG_STATEMENT : VALUES_IN_A_STATEMENT));
    series->setup.watches_global_memory = m.setup.watches_global_memory;
    series->setup.lacks_arguments |= m.setup.lacks_arguments;
    series->inputs_matter |= m.met_made_up || m.setup.argument_count;
}

static void run_overrides(Series *series, size_t run, long effort)
{
    const GArray *overrides = series->setup.overrides;
    for (guint i = 0; i < MIN(overrides->len, MOST_OVERRIDES) && series->spent < effort; i++) {
        series->setup.override = g_array_index(overrides, Override, i);
        run_once(series, PHASE_MORE, run);
    }
    series->setup.override = (Override){0};
}

static gboolean has_untaken_branch(gpointer node, gpointer outcomes, G_GNUC_UNUSED gpointer unused)
{
    return ((Node *)node)->kind != NODE_BINARY && GPOINTER_TO_INT(outcomes) != BOTH_OUTCOMES;
}

static void run_samples(const Lanes *lanes, Setup setup, LockstepWatcher watcher, long effort)
{
    Series series = series_new(lanes, setup, watcher);
    size_t run = 0;
    for (; run < (series.inputs_matter ? G_N_ELEMENTS(samples) : RUNS_WITHOUT_INPUTS) &&
           series.spent < (run < FEWEST_RUNS ? MAX(effort, EFFORT) : effort);
         run++)
        run_once(&series, PHASE_FIRST, run);
    // No input gives a steered run, so it is no witness.
    for (size_t turn = 0; !setup.seeks_witness && turn < STEERED_RUNS && series.spent < 2 * effort &&
                          g_hash_table_find(series.outcomes, has_untaken_branch, NULL);
         turn++)
        run_once(&series, PHASE_STEERED, turn);
    for (size_t turn = 0; !setup.seeks_witness && turn < FEWEST_RUNS; turn++)
        run_overrides(&series, turn, 2 * effort);
    for (; series.inputs_matter && run < MOST_RUNS && series.spent < effort / 2; run++)
        run_once(&series, PHASE_MORE, run);
    series.setup.may_guess = series.setup.lacks_arguments;
    for (size_t turn = 0;
         series.setup.may_guess && turn < GUESSING_RUNS && (!turn || series.spent < 2 * effort); turn++)
        run_once(&series, PHASE_FIRST, turn);
    series_clear(&series);
}

void lockstep_run(const Lanes *lanes, Root root, LockstepWatcher watcher, int rank)
{
    run_samples(lanes, (Setup){.root = root}, watcher, EFFORT / rank);
}

void lockstep_run_further(const Lanes *lanes, Root root, LockstepWatcher watcher, int rank)
{
    Series series = series_new(lanes, (Setup){.root = root}, watcher);
    for (size_t run = 0;
         run < FURTHER_RUNS && (!run || series.inputs_matter) && series.spent < FURTHER_EFFORT / rank; run++)
        run_once(&series,
                 run < G_N_ELEMENTS(samples) ? PHASE_FIRST
                 : run % STEERED_SHARE       ? PHASE_MORE
                                             : PHASE_STEERED,
                 MOST_RUNS + run);
    for (size_t run = 0; run < G_N_ELEMENTS(samples); run++)
        run_overrides(&series, run, FURTHER_EFFORT / rank);
    series_clear(&series);
}

void lockstep_seek_witness(const Lanes *lanes, Root root, LockstepWatcher watcher)
{
    run_samples(lanes, (Setup){.root = root, .seeks_witness = true}, watcher, WITNESS_EFFORT);
}
