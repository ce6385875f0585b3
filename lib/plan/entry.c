// Which lanes enter a routine: those of its callers if all are known, and otherwise an assumption or nothing.
#include "lib/files/cuda_string.h"
#include "lib/plan/planner.h"

typedef struct {
    GHashTable *seen; // Function *
    bool found;
} Question;

// Looks for `__ballot(1)`, in the function or below it.
static bool find_lane_question(Node *node, void *context)
{
    Question *question = context;
    question->found |= is_lane_question(node);
    EACH (Function, callee, node->kind == NODE_CALL && !node->call->launches ? node->call->targets : NULL)
        if (callee->reaches_site && g_hash_table_add(question->seen, callee))
            function_walk(callee, find_lane_question, question);
    return !question->found;
}

bool asks_for_lanes(const Routine *routine)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Question question = {seen, false};
    EACH (Function, function, routine->functions)
        function_walk(function, find_lane_question, &question);
    return question.found;
}

static bool find_site_by_name(Node *node, void *context)
{
    Question *question = context;
    const Call *call = node->kind == NODE_CALL ? node->call : NULL;
    question->found |= (call && call->site) || node->kind == NODE_ASM;
    EACH (Function, callee, call && call->kind != CALL_INDIRECT ? call->targets : NULL)
        if (callee->reaches_site && g_hash_table_add(question->seen, callee))
            function_walk(callee, find_site_by_name, question);
    return !question->found;
}

// And not only through a helper such as `for_each`, to which other callers give a lambda with a site.
static bool calls_site_by_name(const Routine *routine)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Question question = {seen, false};
    EACH (Function, function, routine->functions)
        function_walk(function, find_site_by_name, &question);
    return question.found;
}

bool asks_for_lanes_of_macros(const Routine *routine)
{
    EACH_ITEM (Use, caller, routine->callers)
        if (!is_probe(caller->function->declaration))
            return false;
    return routine->callers->len && !routine->declaration->is_lambda && asks_for_lanes(routine);
}

// A mask that the routine works out for itself, before anything else.
static Mask opening_mask(Planner *p, const char *first_lines, const char *value, const char *old_value)
{
    const char *name = marked(p, fresh_name(p, NULL, "entry_mask"));
    EACH_ITEM (Use, use, p->plan->root->spellings) {
        Change *change =
            change_at(p, *use, CHANGE_STATEMENT, use->node->open, use->node->open, p->plan->root->depth + 1);
        change->after =
            plan_text(p, "%sconst unsigned " NAME_DECLARED "%s = %s;\n", first_lines, name, value);
        change->old = old_value ? plan_text(p, "const unsigned %s = %s;\n", name, old_value) : NULL;
        change->guarding = old_value ? GUARD_IF_INLINE : GUARD_NEVER;
    }
    return (Mask){.name = name};
}

static Mask kernel_entry(Planner *p)
{
    if (!p->settings->strict || !g_hash_table_contains(p->lanes->ragged, p->plan->routine) ||
        p->plan->unstructured)
        return p->settings->strict && p->plan->unstructured ? unknown_mask(p->plan->unstructured)
                                                            : (Mask){.name = FULL_NAME};
    const char *left = fresh_name(p, NULL, "threads_left");
    const char *lines =
        plan_text(p,
                  "const unsigned %s = blockDim.x * blockDim.y * blockDim.z -\n"
                  "\t((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) / 32 * 32;\n",
                  left);
    return opening_mask(p, lines, plan_text(p, "%s < 32 ? (1u << %s) - 1 : " FULL_MASK, left, left), NULL);
}

typedef struct {
    GHashTable *seen; // Function *
    const Function *function, *found;
    const char *symbol; // of the operator; NULL for a constructor
} OperatorSearch;

// A template that is analysed as written does not show which operator it means.
static bool find_unresolved_operator(Node *node, void *context)
{
    OperatorSearch *search = context;
    const Function *function = search->function;
    bool is_call =
        node->kind == NODE_CALL && (node->call->kind == CALL_INDIRECT ||
                                    (node->call->kind == CALL_BY_NAME && !node->call->declarations->len &&
                                     !node->call->site && node->name[0] != '_' && !builtin_find(node->name)));
    bool is_operand = node->kind >= NODE_VARIABLE && node->kind <= NODE_DEREFERENCE &&
                      (node->type.kind == TYPE_UNKNOWN || node->type.kind == TYPE_RECORD) &&
                      (node->kind != NODE_VARIABLE || node->value);
    const bool may_construct =
        is_call || (node->kind == NODE_CAST && node->type.kind == TYPE_UNKNOWN) ||
        (node->kind == NODE_DECLARE && function->variables[node->value].type.kind == TYPE_UNKNOWN);
    if (function->is_pattern && !function->declaration->is_plain_host &&
        (!search->symbol             ? may_construct
         : same(search->symbol, "(") ? is_call
                                     : is_operand))
        search->found = function;
    EACH (Function, callee, node->call && !search->found ? node->call->targets : NULL) {
        search->function = callee;
        if (g_hash_table_add(search->seen, callee))
            function_walk(callee, find_unresolved_operator, search);
        search->function = function;
    }
    return !search->found;
}

static uint32_t mention_of(const Declaration *in, const char *name)
{
    for (uint32_t at = in->first; at < in->last; at++)
        if (piece_text(in->module->stream, at) == name)
            return at;
    return NOWHERE;
}

// A template that may be given an object of the operator's class, by a function that names the class or,
// unless `named`, in any other way. NULL if there is none.
static const Function *template_with_operator(Planner *p, const Declaration *callee, bool named)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    OperatorSearch search = {
        seen, NULL, NULL, callee->is_constructor ? NULL : piece_text(callee->module->stream, callee->at + 1)};
    EACH (Routine, routine, p->program->routines) {
        EACH (Function, function, routine->functions) {
            const Declaration *d = function->declaration;
            if (!declarations_meet(p->program, d, callee) || routine == callee->routine ||
                (d->class_name && d->class_name == callee->class_name) ||
                (named && callee->class_name && mention_of(d, callee->class_name) == NOWHERE) ||
                !g_hash_table_add(seen, function))
                continue;
            search.function = function;
            function_walk(function, find_unresolved_operator, &search);
            if (search.found)
                return search.found;
        }
    }
    return NULL;
}

static Span name_span(const Declaration *declaration)
{
    return visible_span(declaration->module->stream, declaration->at, declaration->at);
}

static const Obstacle *operator_in_template(Planner *p, const Declaration *callee)
{
    const Function *template = template_with_operator(p, callee, true);
    if (!template)
        return NULL;
    return obstacle_at(
        p, name_span(template->declaration),
        "this template is analysed as written, so it is not known where it calls '%s'; %s",
        callee->class_name ? callee->class_name : "the operator",
        callee->is_constructor || piece_is(callee->module->stream, callee->at + 1, "(")
            ? "add an `unsigned mask` parameter by hand"
            : "move the operator's body into a named function with an `unsigned mask` parameter");
}

// Host code hands such a lambda to a launcher, so it is like any other function without a caller in the tree.
static bool is_made_on_host(const Declaration *lambda)
{
    bool on_host = false;
    for (const Declaration *d = lambda->module->declarations; d; d = d->next) {
        if (d->body < lambda->first && lambda->last < d->last && (d->is_device || d->is_kernel))
            return false;
        on_host |= d->body < lambda->first && lambda->last < d->last;
    }
    return on_host;
}

static const Obstacle *obstacle_to_callers(Planner *p, const Routine *routine)
{
    const Declaration *declaration = routine->declaration;
    const Family *family = family_of(declaration);
    Span span = visible_span(declaration->module->stream, declaration->at, declaration->at);
    bool called_indirectly = false, has_unknown_calls = false;
    EACH (Declaration, member, family->declarations)
        has_unknown_calls |= same(member->name, "~") &&
                             (!member->has_known_calls || member->is_variant || !routine->callers->len);
    EACH_ITEM (Use, caller, routine->callers)
        called_indirectly |= caller->node->call->kind == CALL_INDIRECT;
    if (family->unknown_callers)
        return obstacle_at(p, family->unknown_at,
                           "not all callers of '%s' are known: %s; pass it a mask by hand", declaration->name,
                           family->unknown_callers);
    const SourceFile *failed =
        g_hash_table_lookup(p->program->in_failed_units, declaration_file(declaration));
    if (failed)
        return obstacle_at(p, (Span){0}, "%s includes '%s', and could not be analysed; mend that file first",
                           failed->path, declaration->name);
    if (declaration->is_virtual || has_unknown_calls ||
        (family->address_taken && !called_indirectly && !family->has_pointer))
        return obstacle_at(p, span,
                           "it is not known where this function is called, as no call spells its name; keep "
                           "a mask where it can read it");
    if (declaration->is_lambda && !routine->callers->len && !is_made_on_host(declaration))
        return obstacle_at(
            p, span, "it is not known where this lambda is called; give it an `unsigned mask` parameter");
    return same(declaration->name, "operator") || (declaration->is_constructor && calls_site_by_name(routine))
               ? operator_in_template(p, declaration)
               : NULL;
}

// Code outside the tree can call it.
static bool is_in_header(const Planner *p, const Family *family)
{
    EACH (Declaration, declaration, family->declarations) {
        SourceFile *file = declaration_file(declaration);
        if (file && declaration->is_public && !sources_is_cuda_unit(p->program->sources, file))
            return true;
    }
    return false;
}

// A library's function that asks `__ballot(1)`, but whose mask cannot default to `__activemask()`.
static const Obstacle *outside_callers(Planner *p, const Declaration *declaration)
{
    const Signature *signature = signature_of(p, family_of(declaration));
    if (signature->defaults_to_active || signature->existing || p->plan->from_active_mask ||
        declaration->is_lambda || !p->plan->routine->callers->len || !is_in_header(p, signature->family) ||
        !asks_for_lanes(p->plan->routine))
        return NULL;
    return obstacle_at(
        p, name_span(declaration),
        "'%s' asks which lanes are present, and callers outside the tree are not known to bring all",
        declaration->class_name && same(declaration->name, "operator") ? declaration->class_name
                                                                       : declaration->name);
}

// Callers that the tree may have, although none of its text shows them. NULL if there are none.
static const Obstacle *unseen_callers(Planner *p, const Declaration *declaration)
{
    const char *header = g_hash_table_lookup(p->program->missing_headers, body_token(declaration));
    Span handed_over = family_of(declaration)->handed_over_at;
    if (handed_over.file)
        return obstacle_at(p, handed_over, "a library may call '%s'",
                           declaration->class_name && !declaration->is_lambda ? declaration->class_name
                                                                              : declaration->name);
    const Span spelled = family_of(declaration)->spelled_at;
    if (spelled.file)
        return obstacle_at(p, spelled, "%s may hold code that calls '%s'", spelled.file->path,
                           declaration->name);
    if (header && !declaration->is_lambda)
        return obstacle_at(p, (Span){0}, "the header \"%s\" is missing, and may call '%s'", header,
                           declaration->name);
    if (routine_is_only_an_alternative(p->plan->routine))
        return obstacle_at(p, name_span(declaration), "no call in the tree is known to mean this '%s'",
                           declaration->name);
    const Function *template = same(declaration->name, "operator") && p->plan->routine->callers->len
                                   ? template_with_operator(p, declaration, false)
                                   : NULL;
    return template ? obstacle_at(p, name_span(template->declaration),
                                  "this template is analysed as written, and may call '%s'",
                                  declaration->class_name ? declaration->class_name : "the operator")
                    : NULL;
}

static Mask mask_from_callers(Planner *p)
{
    RoutinePlan *plan = p->plan;
    const Declaration *declaration = plan->routine->declaration;
    const SourceFile *failed =
        g_hash_table_lookup(p->program->in_failed_units, declaration_file(declaration));
    if (declaration->is_kernel && failed)
        return plan_doubt(p, kernel_entry(p),
                          obstacle_at(p, (Span){0}, "%s includes '%s', and could not be analysed",
                                      failed->path, declaration->name));
    if (declaration->is_kernel)
        return kernel_entry(p);
    if (!plan->obstacle && !plan->runs_in_place)
        plan->obstacle = obstacle_to_callers(p, plan->routine);
    if (plan->obstacle)
        return unknown_mask(plan->obstacle);
    if (plan->runs_in_place) {
        plan->captured.name = plan->captured.name ? plan->captured.name : FULL_NAME;
        g_autofree char *name =
            g_strndup(plan->captured.name + 1, strcspn(plan->captured.name + 1, "." NAME_END));
        g_hash_table_add(p->names, (char *)plan_text(p, "%s", name));
        return plan->captured;
    }
    Signature *signature = signature_of(p, family_of(declaration));
    bool uncalled = !plan->routine->callers->len || asks_for_lanes_of_macros(plan->routine);
    if (p->settings->mask_params && (uncalled || unseen_callers(p, declaration)) && !signature->obstacle &&
        !is_probe(declaration))
        require_mask(p, signature);
    if (signature->defaults_to_active && !uncalled && !signature->obstacle &&
        is_in_header(p, signature->family))
        require_mask(p, signature);
    // Callers that are spared may come with few lanes, so a vote in here must be among those that they name.
    if (signature->existing && p->spares_callers)
        require_mask(p, signature);
    if (signature->takes_mask) {
        g_hash_table_add(p->names, (char *)signature->name);
        return parameter_mask(p, signature);
    }
    if (!uncalled)
        return (Mask){.name = FULL_NAME};
    if (p->settings->strict)
        return unknown_mask(obstacle_at(
            p, visible_span(declaration->module->stream, declaration->at, declaration->at),
            "nothing in the tree %s, and --strict does not assume whole warps; --mask-params lets callers "
            "pass a mask",
            is_probe(declaration) ? "uses its macro" : plan_text(p, "calls '%s'", declaration->name)));
    plan->assumed = plan->routine->callers->len
                        ? g_array_index(plan->routine->callers, Use, 0).function->declaration
                        : declaration;
    if (!plan->unstructured)
        plan->from_active_mask = asks_for_lanes(plan->routine);
    // A macro has no start of its own; plan_statements() names the mask where it is needed twice.
    if (plan->from_active_mask && is_probe(declaration))
        return (Mask){.name = ACTIVE_NAME};
    if (plan->from_active_mask && plan->root->parts[PART_INIT] && plan->root->parts[PART_INIT]->needs)
        return unknown_mask(obstacle_at(p, name_span(declaration),
                                        "nothing in the tree calls '%s', whose initialisers come before any "
                                        "mask that it could take; --mask-params lets callers pass one",
                                        declaration->name));
    return plan->from_active_mask && !plan->unstructured ? opening_mask(p, "", ACTIVE_MASK, "__ballot(1)")
                                                         : (Mask){.name = FULL_NAME};
}

Mask plan_doubt(Planner *p, Mask mask, const Obstacle *why)
{
    if (p->settings->strict && !mask.obstacle)
        return unknown_mask(
            obstacle_at(p, why->span, "%s, and --strict does not assume that away", why->reason));
    p->plan->doubt = p->plan->doubt ? p->plan->doubt : why;
    return mask;
}

Mask plan_doubt_within(Planner *p, Mask mask, const Obstacle *why)
{
    ((Obstacle *)why)->is_within = true;
    p->plan->doubt = p->plan->doubt && p->plan->doubt->is_within ? p->plan->doubt : NULL;
    return plan_doubt(p, mask, why);
}

Mask entry_mask(Planner *p)
{
    const Declaration *declaration = p->plan->routine->declaration;
    const Span *arm = g_hash_table_lookup(p->program->unseen_arms, body_token(declaration));
    if (arm)
        return unknown_mask(
            obstacle_at(p, *arm, "a branch of this #if could not be analysed; write the mask by hand"));
    const SourceFile *file = declaration_file(declaration);
    if (file && file->has_template_lines)
        return unknown_mask(
            obstacle_at(p, name_span(declaration),
                        "a template engine chooses the lines of this file; write the mask by hand"));
    Mask mask = mask_from_callers(p);
    if (file && source_is_assembled(file) && !mask.obstacle)
        return plan_doubt_within(
            p, mask,
            obstacle_at(p, name_span(declaration), "a program assembles this text, and may add to it"));
    const Obstacle *unseen = declaration->is_kernel || mask.obstacle || p->plan->runs_in_place
                                 ? NULL
                                 : unseen_callers(p, declaration);
    if (!unseen && !declaration->is_kernel && !mask.obstacle && !p->plan->runs_in_place)
        unseen = outside_callers(p, declaration);
    // Such callers can pass a mask too, where the user has asked for parameters.
    return unseen && !(p->settings->mask_params && !same(mask.name, FULL_NAME)) ? plan_doubt(p, mask, unseen)
                                                                                : mask;
}
