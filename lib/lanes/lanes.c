// Finds where runs start and with what shape of block: first the launches, then each kernel under each of its
// shapes, then each function that nothing calls.
#include "lib/lanes/interpreter.h"
#include "lib/limits.h"

enum { WARP_ALIGN = 5 };

static void begin_run(Interpreter *in, int threads)
{
    values_init(&in->values, threads);
    in->summaries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    in->contexts = g_hash_table_new(NULL, NULL);
    in->steps = g_ptr_array_new();
    in->worst_cases = g_hash_table_new(NULL, NULL);
    in->fuel = limits[LIMIT_STATEMENTS];
    in->candidates_run = 0;
    races_begin(in);
    in->lanes_have_exited = false;
    in->mirrored_call = NULL;
    for (int axis = 0; axis < 3; axis++)
        in->thread_index[axis] = in->block_size[axis] = in->values.by_thread;
}

// True if it must be made again.
static bool end_run(Interpreter *in)
{
    bool again = races_end(in);
    for (guint i = 0; i < in->steps->len; i++) {
        Step *step = in->steps->pdata[i];
        if (step->kept)
            g_ptr_array_add(in->result->steps, step);
        else
            g_free(step);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, in->worst_cases);
    for (gpointer key; !again && g_hash_table_iter_next(&iterator, &key, NULL);)
        g_hash_table_add(in->past_worst_cases, key);
    g_hash_table_unref(in->worst_cases);
    g_ptr_array_unref(in->steps);
    g_hash_table_unref(in->summaries);
    g_hash_table_unref(in->contexts);
    return again;
}

static void add_launch(GHashTable *table, const void *kernel, Step *launch)
{
    GPtrArray *launches = g_hash_table_lookup(table, kernel);
    if (!launches)
        g_hash_table_insert(table, (void *)kernel, launches = g_ptr_array_new());
    EACH (Step, known, launches)
        if (memcmp(&known->shape, &launch->shape, sizeof(Shape)) == 0)
            return;
    g_ptr_array_add(launches, (Step *)route_keep(launch));
}

void add_launches(Interpreter *in, GHashTable *launches, const GPtrArray *kernels, const Node *launch,
                  const Value *block, bool scalar)
{
    static const char *const axes[] = {"x", "y", "z"};

    Shape shape = {{0, 0, 0}, 0};
    for (int axis = 0; axis < 3; axis++) {
        const Value *size = !scalar ? value_field(&in->values, block, axes[axis])
                            : axis  ? value_constant(&in->values, 1)
                                    : block;
        if (value_is_constant(size) && size->constant > 0 && size->constant <= MOST_THREADS)
            shape.size[axis] = (int)size->constant;
        else if (!axis && size->kind == VALUE_OFFSET)
            shape.x_align = MIN(size->align, trailing_zeros(size->constant));
    }
    Step *step = step_new(
        in, (Step){.kind = STEP_LAUNCH, .function = in->frame->function, .node = launch, .shape = shape});
    EACH (Function, kernel, kernels) {
        add_launch(launches, kernel, step);
        add_launch(launches, kernel->declaration->routine, step);
    }
}

void note_launch(Interpreter *in, const Node *launch, const Value *block)
{
    if (in->on_host == HOST_LAUNCHES && !in->calls_deep)
        add_launches(in, in->launches, launch->call->targets, launch,
                     in->frame->function->declaration->differs_on_host ? in->values.varying : block,
                     launch->call->block->type.kind == TYPE_INTEGER || value_is_constant(block));
}

typedef struct {
    Interpreter *in;
    const Function *function;
    bool found;
} LaunchSearch;

static bool find_launch(Node *node, void *context)
{
    LaunchSearch *search = context;
    const Declaration *declaration = search->function->declaration;
    g_autoptr(GPtrArray) handed_over =
        node->kind == NODE_CALL && !declaration->is_device && !declaration->is_kernel
            ? launcher_kernels(search->in, search->function, node)
            : NULL;
    search->found |= (node->call && node->call->launches) || (handed_over && handed_over->len);
    return !search->found;
}

static Shape complete_shape(const Interpreter *in, Shape shape, bool reads_y_or_z)
{
    const Settings *settings = in->program->sources->settings;
    if (settings->whole_warps)
        shape.x_align = MAX(shape.x_align, WARP_ALIGN);
    for (int axis = 1; axis < 3 && !reads_y_or_z && !settings->strict; axis++)
        shape.size[axis] = shape.size[axis] ? shape.size[axis] : 1;
    if ((long)shape.size[0] * shape.size[1] * shape.size[2] > MOST_THREADS)
        shape = (Shape){{0, 0, 0}, 0};
    return shape;
}

static bool rows_are_whole_warps(Shape shape)
{
    return shape.size[0] ? shape.size[0] % WARP == 0 : shape.x_align >= WARP_ALIGN;
}

static void set_thread_values(Interpreter *in, Shape shape, int assumes)
{
    Values *values = &in->values;
    const int *size = shape.size;
    bool one_row = size[1] == 1 && size[2] == 1;
    bool rows_known =
        size[0] && (size[1] || size[2] == 1) && (in->exact_block || !rows_are_whole_warps(shape));
    int64_t table[3][MOST_THREADS];
    for (int thread = 0; thread < values->threads; thread++) {
        int row = size[0] ? thread / size[0] : 0;
        table[0][thread] = size[0] ? thread % size[0] : thread;
        table[1][thread] = size[1] ? row % size[1] : row;
        table[2][thread] = size[1] ? row / size[1] : 0;
    }
    for (int axis = 0; axis < 3; axis++) {
        in->block_size[axis] = size[axis] ? value_constant(values, size[axis])
                                          : value_unknown(values, axis ? 0 : shape.x_align, true);
        if (size[axis] == 1)
            in->thread_index[axis] = value_constant(values, 0);
        else if (rows_known || (!axis && (size[0] || one_row || rows_are_whole_warps(shape))))
            in->thread_index[axis] = value_table(values, table[axis]);
        else if (rows_are_whole_warps(shape))
            in->thread_index[axis] = value_unknown(values, 0, true);
        // The index may wrap anywhere in a warp. As the only table, and with no alignment, it can but cancel
        // itself.
        else if (!axis && !in->reads_lane)
            in->thread_index[axis] = value_binary(values, "+", value_table(values, table[axis]),
                                                  value_unknown(values, 0, true), NULL);
        if (axis || !rows_are_whole_warps(shape))
            in->thread_index[axis] = value_assuming(values, in->thread_index[axis], assumes);
    }
}

static void run(Interpreter *in, const Function *function, Step start, bool reads_y_or_z)
{
    start.kept = false; // it may be the copy of a launch
    // A launch such as `dim3(48, rows)` is seen to have rows.
    reads_y_or_z |= start.shape.size[0] || start.shape.size[1] || start.shape.size[2];
    int assumes = !reads_y_or_z && !in->strict ? ASSUMES_ONE_ROW : 0;
    start.shape = complete_shape(in, start.shape, reads_y_or_z);
    if (!in->is_unwatched)
        g_array_append_vals(in->result->roots,
                            &(Root){function,
                                    start.shape,
                                    {(Function *)start.function, (Node *)start.node},
                                    in->shares,
                                    in->migrates},
                            1);
    if (!function->reaches_site)
        return;
    const int *size = start.shape.size;
    int product = size[0] * size[1] * size[2];
    int threads = product ? product : size[0] && size[0] % WARP == 0 ? size[0] : MOST_THREADS;
    in->exact_block = product > 0;
    in->in_kernel = function->declaration->is_kernel;
    if (in->in_kernel && (product ? product % WARP != 0 : !rows_are_whole_warps(start.shape)))
        g_hash_table_add(in->result->ragged, function->declaration->routine);
    start.lanes = threads_first(threads);
    in->is_ragged = product % WARP != 0;
    const int kind[] = {size[0], size[1],       size[2],         start.shape.x_align,
                        assumes, in->in_kernel, in->is_unwatched};
    in->kind_of_run = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kind); i++)
        in->kind_of_run = hash_mix(in->kind_of_run, (uint64_t)kind[i]);
    do {
        begin_run(in, threads);
        set_thread_values(in, start.shape, assumes);
        invoke_root(in, function, in->in_kernel ? in->values.uniform : in->values.varying,
                    step_new(in, start));
    } while (end_run(in));
}

// Runs the kernel with the blocks that its wrappers or its bounds show. False if they show none.
static bool run_as_handed_over(Interpreter *in, const Function *kernel, bool reads_y_or_z, bool is_launched)
{
    const GPtrArray *launches =
        g_hash_table_lookup(in->wrapped_launches,
                            kernel->declaration->is_template ? (void *)kernel : kernel->declaration->routine);
    launches = launches ? launches : g_hash_table_lookup(in->wrapped_launches, kernel->declaration->routine);
    int bound = launches || is_launched || reads_y_or_z ? 0 : lanes_launch_bound(kernel);
    EACH (Step, launch, launches)
        run(in, kernel, *launch, reads_y_or_z);
    if (bound)
        run(in, kernel, (Step){.kind = STEP_ENTRY, .function = kernel, .shape = {{bound, 1, 1}, 0}}, false);
    return launches || bound;
}

static void run_kernel(Interpreter *in, const Function *kernel, bool reads_y_or_z)
{
    const Declaration *declaration = kernel->declaration;
    const Family *family = family_of(declaration);
    const GPtrArray *launches = g_hash_table_lookup(in->launches, kernel);
    launches = launches ? launches : g_hash_table_lookup(in->launches, declaration->routine);
    // Each unit and #if variant has its own copy of a plain kernel, but any launch may reach any of them.
    if (!declaration->is_template)
        launches = g_hash_table_lookup(in->launches, declaration->routine);
    EACH (Step, launch, launches)
        run(in, kernel, *launch, reads_y_or_z);
    Step elsewhere = {.kind = STEP_ENTRY, .function = kernel};
    bool configured = false;
    EACH_ITEM (LaunchShape, stated, in->program->sources->settings->launches) {
        if (same(stated->kernel, declaration->name)) {
            memcpy(elsewhere.shape.size, stated->block, sizeof stated->block);
            run(in, kernel, elsewhere, reads_y_or_z);
            configured = true;
        }
    }
    bool has_c_linkage = false;
    EACH (Declaration, member, family->declarations)
        has_c_linkage |= member->has_c_linkage;
    bool may_be_launched_unseen =
        has_c_linkage || family->address_taken || family->unknown_callers ||
        g_hash_table_contains(in->program->missing_headers, body_token(declaration)) ||
        g_hash_table_contains(in->program->in_failed_units, declaration_file(declaration));
    if (configured || (launches && !may_be_launched_unseen))
        return;
    in->is_unwatched = run_as_handed_over(in, kernel, reads_y_or_z, launches != NULL);
    run(in, kernel, elsewhere, reads_y_or_z);
    in->is_unwatched = false;
}

static void run_on_host(Interpreter *in, const Function *function, HostRun purpose)
{
    in->on_host = purpose;
    begin_run(in, 1);
    invoke_root(in, function, in->values.uniform,
                step_new(in, (Step){.kind = STEP_ENTRY, .lanes = threads_first(1)}));
    end_run(in);
}

static void find_launches(Interpreter *in)
{
    g_autoptr(GHashTable) held_kernels = in->held_kernels =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    EACH (Routine, routine, in->program->routines) {
        EACH (Function, function, routine->functions) {
            LaunchSearch search = {in, function, false};
            function_walk(function, find_launch, &search);
            if (!search.found)
                continue;
            // Where control may come from anywhere, a variable has a value only if nothing changes it.
            if (!has_plain_control_flow(function))
                run_on_host(in, function, HOST_WRITES);
            run_on_host(in, function, HOST_LAUNCHES);
            if (function->names_kernel)
                run_on_host(in, function, HOST_WRAPPERS);
        }
    }
    in->on_host = NOT_ON_HOST;
    in->held_kernels = NULL;
}

static void start_from(Interpreter *in, const Function *function, GHashTable *all_traits)
{
    const unsigned traits = GPOINTER_TO_UINT(g_hash_table_lookup(all_traits, function));
    in->shares = traits & USES_SHARED;
    in->reads_lane = traits & READS_LANE;
    in->migrates = traits & HAS_LEGACY_SITE;
    if (!function->reaches_site && !in->shares)
        return;
    if (function->declaration->is_kernel)
        run_kernel(in, function, traits & READS_Y_OR_Z);
    else
        run(in, function, (Step){.kind = STEP_ENTRY, .function = function}, traits & READS_Y_OR_Z);
}

static void start_everywhere(Interpreter *in)
{
    find_launches(in);
    g_autoptr(GHashTable) traits = traits_of_functions(in->program);
    EACH (Routine, routine, in->program->routines)
        EACH (Function, function, routine->functions)
            if (function->declaration->is_kernel ||
                ((!routine->callers->len || routine_is_only_an_alternative(routine) ||
                  family_of(function->declaration)->handed_over_at.file) &&
                 (function->reaches_site ||
                  (function->declaration->is_device && function->declaration->on_path))))
                start_from(in, function, traits);
    // What is left is text that no caller reached: a cycle of calls, or a variant that only other arms call.
    EACH (Routine, routine, in->program->routines)
        EACH (Function, function, routine->functions)
            if (function->reaches_site &&
                !g_hash_table_contains(in->entered, GUINT_TO_POINTER(function->declaration->variant)))
                start_from(in, function, traits);
}

static void start_with_usual_blocks(Interpreter *in, GHashTable *kernels)
{
    enum { USUAL_THREADS = 256 };
    g_autoptr(GHashTable) traits = traits_of_functions(in->program);
    EACH (Routine, routine, in->program->routines) {
        EACH (Function, kernel, routine->functions) {
            const bool has_rows = GPOINTER_TO_UINT(g_hash_table_lookup(traits, kernel)) & READS_Y_OR_Z;
            const Shape shape = {{has_rows ? 2 * WARP : USUAL_THREADS, has_rows ? 2 : 1, 1}, 0};
            if (g_hash_table_contains(kernels, kernel))
                run(in, kernel, (Step){.kind = STEP_ENTRY, .function = kernel, .shape = shape}, has_rows);
        }
    }
}

// `kernels` and `parting_tests` are both NULL, or neither.
static Lanes *analyse(Program *program, Observer observer, GHashTable *kernels, GHashTable *parting_tests)
{
    Lanes *lanes = g_new(Lanes, 1);
    *lanes = (Lanes){.roots = g_array_new(FALSE, FALSE, sizeof(Root)),
                     .visits = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                     .ragged = g_hash_table_new(NULL, NULL),
                     .diverging = g_hash_table_new(NULL, NULL),
                     .from_memory = g_hash_table_new(NULL, NULL),
                     .assumed = g_hash_table_new(NULL, NULL),
                     .steps = g_ptr_array_new_with_free_func(g_free),
                     .program = program};
    g_autoptr(GHashTable) barrier_marks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) racy = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) launches =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) wrapped_launches =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) entered = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) waiting = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) past_worst_cases = g_hash_table_new(NULL, NULL);
    Interpreter in = {.program = program,
                      .past_worst_cases = past_worst_cases,
                      .result = lanes,
                      .observer = observer,
                      .launches = launches,
                      .wrapped_launches = wrapped_launches,
                      .entered = entered,
                      .waiting = waiting,
                      .barrier_marks = barrier_marks,
                      .racy = racy,
                      .strict = program->sources->settings->strict};
    in.parting_tests = parting_tests;
    if (kernels)
        start_with_usual_blocks(&in, kernels);
    else
        start_everywhere(&in);
    values_clear(&in.values);
    return lanes;
}

Lanes *lanes_analyse(Program *program, Observer observer)
{
    return analyse(program, observer, NULL, NULL);
}

GHashTable *lanes_tests_diverging_in_usual_blocks(Program *program, GHashTable *kernels)
{
    GHashTable *tests = g_hash_table_new(NULL, NULL);
    lanes_free(analyse(program, (Observer){0}, kernels, tests));
    return tests;
}

void lanes_free(Lanes *lanes)
{
    g_array_unref(lanes->roots);
    g_hash_table_unref(lanes->visits);
    g_hash_table_unref(lanes->ragged);
    g_hash_table_unref(lanes->diverging);
    g_hash_table_unref(lanes->from_memory);
    g_hash_table_unref(lanes->assumed);
    g_ptr_array_unref(lanes->steps);
    g_free(lanes);
}

typedef struct {
    const Lanes *lanes;
    bool found;
} EffectSearch;

static bool find_effects(Node *node, void *context)
{
    EffectSearch *search = context;
    const Lanes *lanes = search->lanes;
    // An object may lie in memory that other lanes write, even where no caller in the tree puts it there.
    bool is_private_field = node->kind == NODE_FIELD && !g_hash_table_contains(lanes->from_memory, node) &&
                            !(node->captured && node->overlaps) &&
                            (node->captured || node->kids[0]->kind != NODE_VARIABLE || node->kids[0]->value ||
                             !g_hash_table_contains(lanes->program->changing_fields, node->name));
    bool harmless = node->kind == NODE_CONSTANT || node->kind == NODE_UNIFORM || node->kind == NODE_THREAD ||
                    node->kind == NODE_UNARY || node->kind == NODE_BINARY || node->kind == NODE_CAST ||
                    node->kind == NODE_LOGICAL || is_private_field ||
                    (node->kind == NODE_VARIABLE && (!node->type.is_reference || !node->value));
    search->found |= !harmless || node->type.is_volatile || node->is_variant || node->repeats;
    return !search->found;
}

bool lanes_may_repeat(const Lanes *lanes, const Node *test)
{
    EffectSearch search = {lanes, false};
    node_walk((Node *)test, find_effects, &search);
    return !search.found;
}
