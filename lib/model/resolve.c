// Gives each call its targets, and tells which calls and asm statements are sites.
#include "lib/model/index.h"
#include "lib/model/linker.h"

void use_function(Linker *linker, Function *function)
{
    if (function->used)
        return;
    function->used = true;
    function->reaches_site =
        g_hash_table_contains(linker->program->barrier_hosts, body_token(function->declaration));
    g_ptr_array_add(function->declaration->routine->functions, function);
    g_ptr_array_add(linker->used, function);
}

void add_target(Linker *linker, Node *node, Function *target)
{
    // A call in a template library may have thousands of targets.
    if (linker->call_at_hand != node->call) {
        linker->call_at_hand = node->call;
        linker->turn++;
        EACH (Function, known, node->call->targets)
            known->targeted_in = linker->turn;
    }
    if (target->targeted_in == linker->turn)
        return;
    target->targeted_in = linker->turn;
    g_ptr_array_add(node->call->targets, target);
    use_function(linker, target);
    Use use = {linker->function, node};
    bool on_host = linker->function->declaration->is_plain_host;
    if (on_host && node->call->is_unspelled)
        family_of(target->declaration)->handed_over_at =
            visible_span(function_stream(linker->function), node->first, node->first);
    if (node->kind == NODE_CALL && (node->call->launches || !on_host))
        g_array_append_val(target->declaration->routine->callers, use);
}

void add_definition(Linker *linker, Node *node, const Declaration *declaration)
{
    for (Function *function = declaration->lowered ? declaration->lowered->functions : NULL; function;
         function = function->sibling) {
        if (function->is_pattern || !function->sibling) {
            add_target(linker, node, function);
            return;
        }
    }
}

static void add_family(Linker *linker, Node *node, const Declaration *declaration)
{
    const Family *family = family_of(declaration);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    EACH (Declaration, member, family ? family->declarations : NULL)
        if (member->functions && same(member->name, declaration->name) &&
            g_hash_table_add(done, GSIZE_TO_POINTER(member->meaning + member->variant)))
            add_definition(linker, node, member);
}

static void add_specialisations(Linker *linker, Node *node, const Declaration *primary)
{
    EACH (Declaration, other, g_hash_table_lookup(linker->everywhere, primary->name))
        if (other->is_specialisation && family_of(other) == family_of(primary))
            add_definition(linker, node, other);
}

// A host function that device code seems to call stays a candidate, and so counts as unknown code.
static bool may_run(const Linker *linker, const Declaration *callee)
{
    return !callee->is_plain_host || linker->function->declaration->is_plain_host ||
           piece_find(callee->module->stream, callee->first, callee->at, "constexpr") < callee->at;
}

static void resolve_by_name(Linker *linker, Node *node)
{
    look_up_by_name(linker, node);
    EACH (Declaration, candidate, node->call->declarations)
        if (may_run(linker, candidate))
            add_definition(linker, node, candidate);
    if (!node->call->targets->len)
        EACH (Declaration, candidate, node->call->declarations)
            if (may_run(linker, candidate))
                add_family(linker, node, candidate);
}

// Whether constants can choose between two overloads: by a tag, by the arguments of a class, or by a
// condition.
static bool is_twin(const Declaration *a, const Declaration *b)
{
    const Stream *stream = a->module->stream;
    const GArray *ours = a->parameters;
    const GArray *theirs = b->parameters;
    for (uint32_t at = b->first; at < MIN(b->body, b->last); at++)
        if (strcasestr(piece_text(stream, at), "enable") || piece_is(stream, at, "requires"))
            return true;
    bool alike = ours->len == theirs->len;
    for (guint i = 0; alike && i < ours->len; i++) {
        const Parameter *x = &g_array_index(ours, Parameter, i), *y = &g_array_index(theirs, Parameter, i);
        uint32_t x_type = x->first + piece_is(stream, x->first, "const"),
                 y_type = y->first + piece_is(stream, y->first, "const");
        alike = x->name == NOWHERE || y->name == NOWHERE ||
                piece_text(stream, x_type) == piece_text(stream, y_type) ||
                (!is_builtin_type_word(piece_text(stream, x_type)) &&
                 !is_builtin_type_word(piece_text(stream, y_type)));
    }
    return alike;
}

// What the call may mean in a build with other constants or types.
static void add_alternatives(Linker *linker, Node *node)
{
    Call *call = node->call;
    const Declaration *chosen = call->declaration;
    look_up_by_name(linker, node);
    for (guint i = chosen ? call->declarations->len : 0; i-- > 1;) {
        const Declaration *other = call->declarations->pdata[i];
        bool is_overload = other->class_first == chosen->class_first && same(other->scope, chosen->scope) &&
                           !same(other->identity, chosen->identity);
        bool is_chosen =
            other->module != chosen->module || other->body == NOWHERE ||
            (call->target ? other == call->target->declaration : family_of(other) == family_of(chosen));
        if (is_chosen || (is_overload && !call->has_unsure_types && !is_twin(chosen, other)))
            g_ptr_array_remove_index(call->declarations, i);
        else
            add_definition(linker, node, other);
    }
}

// Another specialisation of the object's class may have another such operator, or a functor for the method.
static void add_other_operators(Linker *linker, Node *node)
{
    const Declaration *chosen = node->call->declaration;
    const bool is_operator = same(node->name, "operator");
    bool may_be_functor = false;
    EACH (Item, member, index_definers(chosen->module->index, chosen->name))
        may_be_functor |= item_is_field(member) && member->owner == chosen->class_name;
    const char *symbol = is_operator ? piece_text(chosen->module->stream, chosen->at + 1) : "(";
    EACH (Declaration, other,
          is_operator || may_be_functor
              ? g_hash_table_lookup(g_hash_table_lookup(linker->by_name, chosen->module), "operator")
              : NULL) {
        const bool is_rival =
            other->class_name == chosen->class_name && other->class_first != chosen->class_first;
        if ((is_rival || may_be_functor) && piece_is(other->module->stream, other->at + 1, symbol)) {
            g_ptr_array_add(node->call->declarations, other);
            add_definition(linker, node, other);
        }
    }
}

static void resolve_pointer(Linker *linker, Node *node)
{
    for (const Binding *binding = linker->function->declaration->module->bindings; binding;
         binding = binding->next) {
        if (binding->pointer == node->call->declaration && binding->function)
            add_definition(linker, node, binding->function);
        node->call->is_open |= binding->pointer == node->call->declaration && !binding->function;
    }
}

// Whether the callee's unit has the other function too, and so libclang has weighed it.
static bool is_weighed(const Linker *linker, const Declaration *callee, const Declaration *other)
{
    EACH (Declaration, own,
          g_hash_table_lookup(g_hash_table_lookup(linker->by_name, callee->module), callee->name))
        if (own != callee && own->body != NOWHERE && body_token(own) == body_token(other) &&
            (callee->body == NOWHERE || body_token(own) != body_token(callee)))
            return true;
    return false;
}

static bool may_stand_for(const Linker *linker, const Declaration *callee, const Declaration *other,
                          bool is_shared)
{
    if (other->module == callee->module || other->is_lambda || other->is_kernel != callee->is_kernel ||
        ((callee->class_name || other->class_name) && !same(other->scope, callee->scope)))
        return false;
    if (same(callee->name, "operator") && !same(other->identity, callee->identity))
        return false;
    if (missing_header_may_hold(linker, other))
        return true;
    const bool is_variant = other->is_variant && callee->is_variant && same(other->scope, callee->scope);
    return (is_variant || is_shared) && !is_weighed(linker, callee, other) &&
           declarations_meet(linker->program, other, is_variant ? callee : linker->function->declaration);
}

static bool has_instance(const Declaration *declaration)
{
    return declaration->is_template &&
           (declaration->functions->sibling || !declaration->functions->is_pattern);
}

// The same instance of another variant, or else that variant as written.
static void add_counterpart(Linker *linker, Node *node, const Declaration *variant)
{
    const unsigned instance = node->call->target ? node->call->target->instance : 0;
    Function *same_instance = instance ? variant->functions : NULL;
    while (same_instance && same_instance->instance != instance)
        same_instance = same_instance->sibling;
    if (same_instance)
        add_target(linker, node, same_instance);
    else
        add_definition(linker, node, variant);
}

// A caller is lowered once, in one build of one unit. Others may give the name another text or overload.
static void add_variants(Linker *linker, Node *node, const Declaration *callee)
{
    const bool is_shared = program_count_units(linker->program, linker->function->declaration) > 1;
    // Whatever makes an instance is lowered again where the template's meaning differs.
    const bool is_instance = callee->is_template && node->call->target && !node->call->target->is_pattern;
    const bool counts_arguments =
        node->kind == NODE_CALL && !node->call->is_operator && !node->call->expands_pack;
    EACH (Declaration, other,
          is_shared || callee->is_variant || function_stream(linker->function)->missing->len
              ? g_hash_table_lookup(linker->everywhere, callee->name)
              : NULL) {
        if (!may_stand_for(linker, callee, other, is_shared) ||
            (is_instance && !(other->is_variant && callee->is_variant) &&
             (has_instance(other) || (!other->is_variant && body_token(other) == body_token(callee)))))
            continue;
        bool is_known = false;
        EACH (Function, target, node->call->targets)
            is_known |= target->declaration->meaning == other->meaning;
        if (is_known || (counts_arguments && !declaration_accepts(other, node->call->written)))
            continue;
        g_ptr_array_add(node->call->declarations, other);
        add_counterpart(linker, node, other);
    }
}

void add_meaning(Program *program, Site *site, int meaning)
{
    g_hash_table_insert(
        program->site_meanings, site,
        GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(program->site_meanings, site)) | meaning));
}

static void use_site(Linker *linker, Site *site, Node *node)
{
    GArray *uses = g_hash_table_lookup(linker->program->site_uses, site);
    if (!uses)
        g_hash_table_insert(linker->program->site_uses, site, uses = g_array_new(FALSE, FALSE, sizeof(Use)));
    Use use = {linker->function, node};
    g_array_append_val(uses, use);
    add_meaning(linker->program, site, MEANS_CUDA);
    linker->function->reaches_site |= !site->kept;
}

// An argument whose type is a guess fits CUDA's `all(bool)`. In a file that has been migrated, it is far more
// likely that the project's own function of that name is meant.
static bool means_own_vote(const Linker *linker, const Site *vote, const Node *node)
{
    const Declaration *caller = linker->function->declaration;
    if (!caller->has_unsure_text ||
        !g_hash_table_contains(g_hash_table_lookup(linker->by_name, caller->module), node->name))
        return false;
    bool is_migrated = false;
    EACH (Site, site, linker->program->sites->all) {
        if (site->span.file != vote->span.file || site->kept || site->tentative)
            continue;
        if (!site->has_mask)
            return false;
        is_migrated = true;
    }
    return is_migrated;
}

static void resolve_site(Linker *linker, Node *node)
{
    Call *call = node->call;
    const Declaration *caller = linker->function->declaration;
    const Stream *stream = caller->module->stream;
    Site *site = site_of_piece(linker->program->sites, piece_at(stream, node->at));
    if (!site)
        return;
    bool passes_our_mask = node->count && same(node->kids[node->count - 1]->name, "make_uint1");
    bool projects = call->kind == CALL_PROJECT || call->as_member || passes_our_mask ||
                    (call->qualified && piece_at(stream, node->at - 2)->kind == TOKEN_NAME &&
                     !is_keyword(piece_text(stream, node->at - 2)));

    if (site->primitive && site->primitive->bare)
        projects |= call->declarations->len || node->count != 1 || node->kids[0]->type.kind == TYPE_RECORD ||
                    caller->is_plain_host || means_own_vote(linker, site, node);
    if (projects || call->declarations->len)
        add_meaning(linker->program, site, MEANS_PROJECT);
    if (!projects) {
        call->site = site;
        use_site(linker, site, node);
    }
}

bool resolve_node(Node *node, void *context)
{
    Linker *linker = context;
    if (node->kind == NODE_ASM) {
        const Asm *statement = program_asm(linker->program, linker->function, node);
        EACH_ITEM (PtxInstruction, instruction, statement->instructions) {
            Site *site = site_of_instruction(linker->program->sites, statement, instruction);
            if (site)
                use_site(linker, site, node);
        }
    }
    if ((node->kind == NODE_ASSIGN || node->kind == NODE_ADDRESS || node->kind == NODE_CLOBBER) &&
        node->kids[0]->kind == NODE_FIELD && !linker->function->declaration->is_constructor)
        g_hash_table_add(linker->program->changing_fields, (char *)node->kids[0]->name);
    Call *call = node->call;
    if (!call)
        return true;
    call->site = NULL;
    g_ptr_array_add(linker->program->owned, call->targets = g_ptr_array_new());
    g_ptr_array_add(linker->program->owned, call->declarations = g_ptr_array_new());
    if (call->declaration)
        g_ptr_array_add(call->declarations, call->declaration);
    call->is_open = false;
    // A template as written serves other units too, which may define what it knows only by a prototype.
    if (call->target && call->declaration &&
        !(linker->function->is_pattern && call->declaration->body == NOWHERE))
        add_target(linker, node, call->target);
    else if (call->declaration && call->declaration->lowered)
        add_definition(linker, node, call->declaration);
    else if (call->declaration && call->declaration->is_pointer)
        resolve_pointer(linker, node);
    else if (call->declaration)
        add_family(linker, node, call->declaration);
    else if (call->kind == CALL_BY_NAME)
        resolve_by_name(linker, node);
    // As written, a template stands for its specialisations too.
    if (call->declaration && call->targets->len && ((Function *)call->targets->pdata[0])->is_pattern &&
        !call->declaration->is_lambda)
        add_specialisations(linker, node, call->declaration);
    if (call->resolves_otherwise && !same(node->name, "operator"))
        add_alternatives(linker, node);
    if (call->resolves_otherwise && call->declaration)
        add_other_operators(linker, node);
    if (call->declaration && !call->declaration->is_lambda && !call->declaration->is_pointer)
        add_variants(linker, node, call->target ? call->target->declaration : call->declaration);
    if (node->kind == NODE_CALL)
        resolve_site(linker, node);
    EACH (Function, target, node->kind == NODE_CALL ? NULL : call->targets) {
        family_of(target->declaration)->address_taken = true;
        linker->function->names_kernel |= target->declaration->is_kernel;
    }
    if (builtin_find(node->name) != BUILTIN_CONFIGURE)
        return true;
    EACH_CHILD (argument, node) {
        if (argument->kind == NODE_FUNCTION)
            *argument =
                (Node){.kind = NODE_UNIFORM, .name = "", .first = argument->first, .last = argument->last};
    }
    return true;
}
