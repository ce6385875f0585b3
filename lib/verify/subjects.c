#include "lib/verify/subjects.h"
#include "lib/plan/plan.h"

static void add_unit(Result *result, const Stream *stream)
{
    Unit *unit = NULL;
    EACH (Unit, known, result->units)
        unit = known->main == stream->main ? known : unit;
    if (!unit) {
        unit = g_new(Unit, 1);
        *unit = (Unit){stream->main, g_ptr_array_new()};
        g_ptr_array_add(result->units, unit);
    }
    EACH_ITEM (FileVisit, visit, stream->files)
        if (visit->outline->file && !g_ptr_array_find(unit->files, visit->outline->file, NULL))
            g_ptr_array_add(unit->files, visit->outline->file);
}

static void add_helper(Result *result, const Declaration *declaration, bool has_callers)
{
    const Stream *stream = declaration->module->stream;
    Helper helper = {stream->main,
                     visible_span(stream, declaration->at, declaration->last),
                     g_strdup(declaration->probe_name),
                     g_strdup(declaration->probe_object),
                     g_ptr_array_new_with_free_func(g_free),
                     has_callers};
    g_auto(GStrv) types = g_strsplit(declaration->probe_types, "\n", -1);
    for (char **type = types; *type; type++)
        g_ptr_array_add(helper.parameter_types, g_strdup(*type));
    g_ptr_array_add(result->unused, g_memdup2(&helper, sizeof helper));
}

static void add_helpers(Result *result, const Program *program, const GPtrArray *demands, GHashTable *seen,
                        bool with_callers)
{
    EACH (Demand, demand, demands) {
        const GArray *uses = g_hash_table_lookup(program->site_uses, demand->site);
        for (guint i = 0; uses && demand->verdict != VERDICT_MANUAL && i < uses->len; i++) {
            const Declaration *declaration = g_array_index(uses, Use, i).function->declaration;
            bool unused = demand->assumed || !declaration->routine->callers->len;
            if (unused != with_callers && declaration->probe_name && !is_probe(declaration) &&
                g_hash_table_add(seen, declaration->routine))
                add_helper(result, declaration, with_callers);
        }
    }
}

static void add_launch(Result *result, const char *kernel, Shape shape)
{
    const LaunchShape launch = {(char *)g_intern_string(kernel),
                                {shape.size[0], shape.size[1], shape.size[2]}};
    EACH_ITEM (LaunchShape, known, result->launches)
        if (known->kernel == launch.kernel && memcmp(known->block, launch.block, sizeof launch.block) == 0)
            return;
    g_array_append_val(result->launches, launch);
}

static void add_argument(Result *result, const char *kernel, unsigned index, const Node *given,
                         bool is_stated)
{
    const LaunchArgument argument = {g_intern_string(kernel), index,
                                     given->kind == NODE_CONSTANT || given->has_usual_value, given->value,
                                     is_stated};
    EACH_ITEM (LaunchArgument, known, result->arguments) {
        if (known->kernel == argument.kernel && known->index == index) {
            known->is_constant &= argument.is_constant && argument.value == known->value;
            *known = is_stated ? argument : *known;
            return;
        }
    }
    g_array_append_val(result->arguments, argument);
}

static bool add_arguments(Node *node, void *result)
{
    EACH (Function, kernel, node->kind == NODE_CALL && node->call->launches ? node->call->targets : NULL)
        for (int i = 0; i < node->count; i++)
            add_argument(result, kernel->declaration->name, i, node->kids[i], false);
    return true;
}

static void add_stated_arguments(Result *result, const Lanes *lanes, const Function *kernel, GArray *values)
{
    for (int i = 1; i <= kernel->parameter_count; i++)
        EACH_ITEM (KnownValue, known, values)
            if (same(known->name, kernel->variables[i].name) &&
                !lanes_launch_refutes(lanes, kernel, i, NULL, known->value))
                add_argument(result, kernel->declaration->name, (unsigned)i - 1,
                             &(Node){.kind = NODE_CONSTANT, .value = known->value}, true);
}

typedef struct {
    Result *result;
    const Call *launch;
} ShapeSearch;

// Where the analysis cannot tell which value a launch's variable has, the run tries each that is spelled.
static bool add_spelled_shapes(Node *node, void *context)
{
    const ShapeSearch *search = context;
    const Node *variable = node->kind == NODE_ASSIGN && !node->name[0] ? node->kids[0] : node;
    if (!node->count || variable->kind != (variable == node ? NODE_DECLARE : NODE_VARIABLE) ||
        variable->value != node_uncast(search->launch->block)->value)
        return true;
    const Node *value = node_uncast(node->kids[node->count - 1]);
    Shape shape = {{value->kind == NODE_CONSTANT ? (int)value->value : 0, 1, 1}, 0};
    for (int axis = 0; value->kind == NODE_AGGREGATE && axis < MIN(value->count, 3); axis++) {
        const Node *size = node_uncast(value->kids[axis]->kids[0]);
        shape.size[axis] = size->kind == NODE_CONSTANT ? (int)size->value : 0;
    }
    EACH (Function, kernel, shape.size[0] && shape.size[1] && shape.size[2] ? search->launch->targets : NULL)
        add_launch(search->result, kernel->declaration->name, shape);
    return true;
}

void list_subjects(Result *result, const Program *program, const Lanes *lanes, const GPtrArray *demands)
{
    EACH (Module, module, program->modules)
        add_unit(result, module->stream);
    EACH (char, folder, program->sources->include_dirs)
        g_ptr_array_add(result->include_dirs, g_strdup(folder));
    EACH (Step, step, lanes->steps) {
        const Call *launch = step->kind == STEP_LAUNCH ? step->node->call : NULL;
        const Node *block = launch && launch->block ? node_uncast(launch->block) : NULL;
        EACH (Function, kernel, launch ? launch->targets : NULL)
            add_launch(result, kernel->declaration->name, step->shape);
        if (block && block->kind == NODE_VARIABLE && step->function->variables[block->value].untracked)
            function_walk(step->function, add_spelled_shapes, &(ShapeSearch){result, launch});
    }
    EACH (Routine, routine, program->routines)
        EACH (Function, function, routine->functions)
            function_walk(function, add_arguments, result);
    EACH_ITEM (Root, root, lanes->roots)
        if (root->function->declaration->is_kernel && program->sources->settings->values)
            add_stated_arguments(result, lanes, root->function, program->sources->settings->values);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    add_helpers(result, program, demands, seen, false);
    add_helpers(result, program, demands, seen, true);
}
