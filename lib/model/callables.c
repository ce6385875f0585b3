// Follows lambdas and the addresses of functions through variables, parameters and captures, whatever the
// order of statements. That finds the calls which libclang cannot resolve, as in a template that is analysed
// as written, and it shows which callables go where their calls cannot be found.
#include "lib/model/linker.h"

// Stands among a parameter's callables for anything else that it is given.
static Declaration something_else;

typedef enum { KEPT_SOMEWHERE, GIVEN_AWAY } Fate;

typedef struct {
    Linker *linker;
    bool changed;
    bool judges; // the tracing is done
} Tracing;

// An owner is a Declaration for what a lambda has captured, and otherwise comes from `variables_of`.
typedef struct {
    GHashTable *variables; // name -> GPtrArray of Declaration *
    GPtrArray *readers;    // Function *: those that must be traced again if it comes to hold more
} Owner;

struct Callables {
    GHashTable *owners;
    GHashTable *settled; // Function *: nothing that they read has changed since they were traced
    GHashTable *lambdas; // the Piece * that opens a body -> Declaration *
    GHashTable *blind;   // Module * -> what module_has_blind_call has found
};

static void owner_free(gpointer data)
{
    Owner *owner = data;
    g_clear_pointer(&owner->variables, g_hash_table_unref);
    g_ptr_array_unref(owner->readers);
    g_free(owner);
}

Callables *callables_new(const Program *program)
{
    Callables *all = g_new(Callables, 1);
    *all = (Callables){g_hash_table_new_full(NULL, NULL, NULL, owner_free), g_hash_table_new(NULL, NULL),
                       g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    EACH (Module, module, program->modules)
        for (Declaration *d = module->declarations; d; d = d->next)
            if (d->is_lambda && !g_hash_table_contains(all->lambdas, piece_at(module->stream, d->body)))
                g_hash_table_insert(all->lambdas, (Piece *)piece_at(module->stream, d->body), d);
    return all;
}

void callables_free(Callables *all)
{
    GHashTable *tables[] = {all->owners, all->settled, all->lambdas, all->blind};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_free(all);
}

static Owner *owner_for(const Linker *linker, const void *key)
{
    Owner *owner = g_hash_table_lookup(linker->callables->owners, key);
    if (!owner) {
        owner = g_memdup2(&(Owner){NULL, g_ptr_array_new()}, sizeof *owner);
        g_hash_table_insert(linker->callables->owners, (void *)key, owner);
    }
    return owner;
}

static GPtrArray *held_by(const Linker *linker, const void *key, const char *name)
{
    Owner *owner = owner_for(linker, key);
    if (!owner->readers->len || owner->readers->pdata[owner->readers->len - 1] != linker->function)
        g_ptr_array_add(owner->readers, linker->function);
    return owner->variables ? g_hash_table_lookup(owner->variables, name) : NULL;
}

// A template as written does not get what its real instances get.
static const void *variables_of(const Function *function)
{
    return function->is_pattern ? (const void *)function : &function->declaration->functions;
}

static Declaration *lambda_at(const Linker *linker, const Node *node)
{
    return g_hash_table_lookup(linker->callables->lambdas,
                               piece_at(function_stream(linker->function), node->at));
}

static Node *unwrapped(Node *node)
{
    while (node && node->count == 1 &&
           (node->kind == NODE_CAST || node->kind == NODE_ADDRESS || node->kind == NODE_DEREFERENCE ||
            node->kind == NODE_CLOBBER || node->kind == NODE_VARYING))
        node = node->kids[0];
    return node;
}

// What the expression may be; NULL if it is no callable that we follow. Free with g_ptr_array_unref.
static GPtrArray *callables_in(Linker *linker, Node *node)
{
    const Function *function = linker->function;
    node = unwrapped(node);
    if (node && node->kind == NODE_LAMBDA && lambda_at(linker, node)) {
        GPtrArray *one = g_ptr_array_new();
        g_ptr_array_add(one, lambda_at(linker, node));
        return one;
    }
    GPtrArray *found = NULL;
    if (!node || node->type.kind == TYPE_INTEGER || node->type.kind == TYPE_FLOAT)
        return NULL;
    if (node->kind == NODE_FUNCTION)
        found = node->call->declarations;
    else if (node->kind == NODE_VARIABLE ||
             (node->kind == NODE_FIELD && node->kids[0]->kind == NODE_VARIABLE && !node->kids[0]->value &&
              function->declaration->is_lambda))
        found = node->kind == NODE_FIELD
                    ? held_by(linker, function->declaration, node->name)
                    : held_by(linker, variables_of(function), function->variables[node->value].name);
    return found && found->len ? g_ptr_array_ref(found) : NULL;
}

static void hold(Tracing *t, const void *key, const char *name, const GPtrArray *callables)
{
    Owner *owner = owner_for(t->linker, key);
    owner->variables = owner->variables ? owner->variables : list_table(NULL, NULL);
    GPtrArray *held = g_hash_table_lookup(owner->variables, name);
    if (!held)
        g_hash_table_insert(owner->variables, (char *)name, held = g_ptr_array_new());
    const guint known = held->len;
    EACH (Declaration, callable, callables)
        if (!g_ptr_array_find(held, callable, NULL))
            g_ptr_array_add(held, callable);
    if (held->len == known)
        return;
    t->changed = true;
    EACH (Function, reader, owner->readers)
        g_hash_table_remove(t->linker->callables->settled, reader);
    g_ptr_array_set_size(owner->readers, 0);
}

static bool has_blind_call(Node *node, void *found)
{
    const Call *call = node->kind == NODE_CALL ? node->call : NULL;
    *(bool *)found |= node_runs_iterator(node);
    *(bool *)found |=
        call && !call->site && !call->launches &&
        (call->kind == CALL_INDIRECT || (call->kind == CALL_BY_NAME && !call->declarations->len &&
                                         node->name[0] != '_' && !builtin_find(node->name)));
    return !*(bool *)found;
}

// libclang finds every call of a lambda by its type, but only in code that it could resolve.
static bool module_has_blind_call(const Linker *linker, const Module *module)
{
    gpointer known;
    if (g_hash_table_lookup_extended(linker->callables->blind, module, NULL, &known))
        return known != NULL;
    bool found = module->has_destructors;
    for (const Function *function = module->functions; function && !found; function = function->next)
        if (function->used && !function->declaration->is_plain_host)
            function_walk(function, has_blind_call, &found);
    g_hash_table_insert(linker->callables->blind, (Module *)module, GINT_TO_POINTER(found));
    return found;
}

static void lose(Tracing *t, const Declaration *callable, const Node *node, Fate fate)
{
    Program *program = t->linker->program;
    const Function *function = t->linker->function;
    Family *family = t->judges && callable != &something_else ? family_of(callable) : NULL;
    if (!family || callable->is_kernel ||
        (callable->is_lambda && !g_hash_table_add(program->loose_lambdas, callable->routine) &&
         fate == KEPT_SOMEWHERE))
        return;
    Span span = visible_span(function_stream(function), node->first, node->first);
    if (!function->declaration->is_device && !function->declaration->is_kernel && callable->is_lambda)
        family->handed_over_at = fate == GIVEN_AWAY || module_has_blind_call(t->linker, callable->module)
                                     ? span
                                     : family->handed_over_at;
    else if (fate == GIVEN_AWAY && callable->on_path)
        program_doubt_callers(program, family, span, "it is given to code that is not in the tree");
    else if (callable->on_path && (!callable->is_lambda || function->is_pattern ||
                                   module_has_blind_call(t->linker, callable->module)))
        program_doubt_callers(program, family, span,
                              "it is kept here, and could not be followed to its calls");
    // What it has captured goes with it.
    for (uint32_t at = callable->first; callable->is_lambda && at < callable->last; at++)
        EACH (Declaration, captured, held_by(t->linker, callable, piece_text(callable->module->stream, at)))
            if (captured != &something_else &&
                !g_hash_table_contains(program->loose_lambdas, captured->routine) && captured->is_lambda)
                lose(t, captured, node, fate);
}

static void trace(Tracing *t, Node *node, bool is_followed);

static void call_through(Tracing *t, Node *node, const GPtrArray *callables)
{
    Call *call = node->call;
    const bool is_alone = callables && callables->len == 1;
    EACH (Declaration, callable, callables) {
        call->is_open |= callable == &something_else;
        if (callable == &something_else || g_ptr_array_find(call->declarations, callable, NULL) ||
            (!call->expands_pack && !declaration_accepts(callable, call->written)))
            continue;
        g_ptr_array_add(call->declarations, callable);
        // One parameter may get every lambda of a unit. Those that lead to no site are taken as unknown code.
        if (callable->on_path || is_alone)
            add_definition(t->linker, node, callable);
        t->changed = true;
        g_hash_table_remove(t->linker->callables->settled, t->linker->function);
    }
}

static void pass_on(Tracing *t, const Node *node, int position)
{
    const Call *call = node->call;
    g_autoptr(GPtrArray) callables = callables_in(t->linker, node->kids[position]);
    g_autoptr(GPtrArray) others = NULL;
    EACH (Function, target, call->targets) {
        const char *name = target->variables[MIN(position + 1, target->parameter_count)].name;
        if (!callables && !others && target->is_pattern && held_by(t->linker, variables_of(target), name))
            g_ptr_array_add(others = g_ptr_array_new(), &something_else);
        // Another build's text may call what this one only takes.
        EACH (Declaration, callable, target->declaration->incomplete ? callables : NULL)
            target->reaches_site |= callable->on_path && !target->declaration->is_plain_host;
        if (callables || (others && held_by(t->linker, variables_of(target), name)))
            hold(t, variables_of(target), name, callables ? callables : others);
    }
    bool is_followed = call->targets->len > 0 || call->site || builtin_find(node->name);
    EACH (Declaration, callable, is_followed ? NULL : callables)
        lose(t, callable, node->kids[position],
             call->declarations->len || call->kind == CALL_INDIRECT ? KEPT_SOMEWHERE : GIVEN_AWAY);
}

static void trace_call(Tracing *t, Node *node)
{
    Call *call = node->call;
    const Declaration *caller = t->linker->function->declaration;
    g_autoptr(GPtrArray) callees = call->kind == CALL_INDIRECT ? callables_in(t->linker, call->object) : NULL;
    bool may_be_capture =
        call->kind == CALL_BY_NAME && caller->is_lambda && !call->as_member && !call->qualified;
    call_through(t, node, callees);
    const void *owners[] = {caller, variables_of(t->linker->function)};
    for (size_t i = 0; may_be_capture && i < G_N_ELEMENTS(owners); i++)
        call_through(t, node, held_by(t->linker, owners[i], node->name));
    // No call can be followed through a lambda's conversion to a pointer, or a method of an object made from
    // it.
    g_autoptr(GPtrArray) converted =
        call->kind == CALL_EXTERNAL || (call->kind == CALL_BY_NAME && !same(node->name, "operator"))
            ? callables_in(t->linker, call->object)
            : NULL;
    EACH (Declaration, callable, converted)
        lose(t, callable, node, call->kind == CALL_EXTERNAL ? GIVEN_AWAY : KEPT_SOMEWHERE);
    trace(t, call->object, true);
    trace(t, call->block, false);
    trace(t, call->implied, false);
    for (int i = 0; i < node->count; i++) {
        pass_on(t, node, i);
        trace(t, node->kids[i], true);
    }
}

// `is_followed`: if the node is a callable, its parent has seen to it.
static void trace(Tracing *t, Node *node, bool is_followed)
{
    if (!node)
        return;
    const Function *function = t->linker->function;
    g_autoptr(GPtrArray) own = is_followed || !t->judges ? NULL : callables_in(t->linker, node);
    EACH (Declaration, callable, own)
        lose(t, callable, node, KEPT_SOMEWHERE);
    node = is_followed || own ? unwrapped(node) : node;
    if (!node)
        return;
    if (node->kind == NODE_CALL) {
        trace_call(t, node);
        return;
    }
    EACH_CHILD (kid, node) {
        bool holds = node->kind == NODE_DECLARE || (node->kind == NODE_LAMBDA && lambda_at(t->linker, node));
        Node *value = node->kind == NODE_LAMBDA ? kid->kids[0] : kid;
        g_autoptr(GPtrArray) callables = holds ? callables_in(t->linker, value) : NULL;
        if (callables && node->kind == NODE_DECLARE)
            hold(t, variables_of(function), function->variables[node->value].name, callables);
        else if (callables)
            hold(t, lambda_at(t->linker, node), kid->name, callables);
        trace(t, value, holds);
    }
}

static void trace_all(Tracing *t)
{
    // Functions that become used on the way have no resolved calls yet.
    for (guint i = 0, resolved = t->linker->resolved; i < resolved; i++) {
        Function *function = t->linker->function = t->linker->used->pdata[i];
        if (!g_hash_table_add(t->linker->callables->settled, function) && !t->judges)
            continue;
        trace(t, function->initialisers, false);
        trace(t, function->body, false);
    }
}

void trace_callables(Linker *linker)
{
    for (Tracing t = {linker, true, false}; t.changed;) {
        t.changed = false;
        trace_all(&t);
    }
}

void judge_callables(Linker *linker)
{
    trace_all(&(Tracing){linker, false, true});
}
