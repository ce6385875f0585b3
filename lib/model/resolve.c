// Gives each call its targets, and tells which calls and asm statements are sites.
#include "lib/model/linker.h"

void use_function(Linker *linker, Function *function)
{
    if (function->used)
        return;
    function->used = true;
    g_ptr_array_add(function->declaration->routine->functions, function);
    g_ptr_array_add(linker->used, function);
}

void add_target(Linker *linker, Node *node, Function *target)
{
    g_ptr_array_add(node->call->targets, target);
    use_function(linker, target);
    Use use = {linker->function, node};
    if (node->kind == NODE_CALL && (node->call->launches || !linker->on_host))
        g_array_append_val(target->declaration->routine->callers, use);
}

// The function as written, rather than one of its instances.
static void add_definition(Linker *linker, Node *node, const Declaration *declaration)
{
    for (Function *function = declaration->functions; function; function = function->sibling) {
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
            g_hash_table_add(done, member->routine))
            add_definition(linker, node, member);
}

static void resolve_by_name(Linker *linker, Node *node)
{
    look_up_by_name(linker, node);
    EACH (Declaration, candidate, node->call->declarations)
        add_definition(linker, node, candidate);
    if (!node->call->targets->len)
        EACH (Declaration, candidate, node->call->declarations)
            add_family(linker, node, candidate);
}

static void resolve_indirect(Linker *linker, Node *node)
{
    const Node *object = node->call->object;
    uint32_t lambda =
        object && object->kind == NODE_VARIABLE ? linker->function->variables[object->value].lambda : 0;
    Use use = {linker->function, node};
    if (!lambda && !linker->on_host)
        g_array_append_val(linker->indirect_calls, use);
    for (Declaration *d = linker->function->declaration->module->declarations; lambda && d; d = d->next) {
        if (d->body == lambda) {
            g_ptr_array_add(node->call->declarations, d);
            add_definition(linker, node, d);
        }
    }
}

static void use_site(Linker *linker, Site *site, Node *node)
{
    GArray *uses = g_hash_table_lookup(linker->program->site_uses, site);
    if (!uses)
        g_hash_table_insert(linker->program->site_uses, site, uses = g_array_new(FALSE, FALSE, sizeof(Use)));
    Use use = {linker->function, node};
    g_array_append_val(uses, use);
    site->to_cuda = true;
    linker->function->reaches_site |= !site->kept;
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
                     !piece_is(stream, node->at - 2, "return"));
    if (site->primitive && site->primitive->bare)
        projects |= call->declarations->len || node->count != 1 || node->kids[0]->type.kind == TYPE_RECORD ||
                    !(caller->is_device || caller->is_kernel);
    site->to_project |= projects || call->declarations->len;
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
    Call *call = node->call;
    if (!call)
        return true;
    call->site = NULL;
    g_ptr_array_add(linker->program->owned, call->targets = g_ptr_array_new());
    g_ptr_array_add(linker->program->owned, call->declarations = g_ptr_array_new());
    if (call->declaration)
        g_ptr_array_add(call->declarations, call->declaration);
    if (call->declaration && call->declaration->class_name) {
        const Token *name = piece_token(piece_at(function_stream(linker->function), node->at));
        const char *known = g_hash_table_lookup(linker->classes, name),
                   *class_name = call->declaration->class_name;
        g_hash_table_insert(linker->classes, (Token *)name,
                            (char *)(known && !same(known, class_name) ? "" : class_name));
    }
    if (call->target)
        add_target(linker, node, call->target);
    else if (call->declaration)
        add_family(linker, node, call->declaration);
    else if (call->kind == CALL_BY_NAME)
        resolve_by_name(linker, node);
    else if (call->kind == CALL_INDIRECT)
        resolve_indirect(linker, node);
    if (node->kind == NODE_CALL)
        resolve_site(linker, node);
    else
        EACH (Function, target, call->targets)
            family_of(target->declaration)->address_taken = true;
    if (builtin_find(node->name) != BUILTIN_CONFIGURE)
        return true;
    EACH_CHILD (argument, node) {
        if (argument->kind == NODE_FUNCTION)
            *argument =
                (Node){.kind = NODE_UNIFORM, .name = "", .first = argument->first, .last = argument->last};
    }
    return true;
}
