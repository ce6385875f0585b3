// Linking goes in four steps: group declarations, resolve calls, choose the functions that stand for each
// routine, and spread "reaches a site" from callee to caller.
#include "lib/model/program.h"

typedef struct {
    Program *program;
    GHashTable *by_identity; // of external definitions -> GPtrArray of Declaration *
    GHashTable *by_name;     // Module * -> name -> GPtrArray of Declaration *
    GHashTable *everywhere;  // name -> GPtrArray of Declaration *, of all modules
    GHashTable *classes;     // the token of a call -> the class that its instances call; "" if several
    GPtrArray *used;         // Function *
    GArray *indirect_calls;  // Use
    Function *function;      // the one being resolved
    bool on_host;            // it is plain host code
} Linker;

static void routine_free(gpointer data)
{
    Routine *routine = data;
    g_ptr_array_unref(routine->functions);
    g_array_unref(routine->callers);
    g_free(routine);
}

static void family_free(gpointer data)
{
    Family *family = data;
    g_ptr_array_unref(family->declarations);
    g_ptr_array_unref(family->routines);
    g_free(family);
}

Program *program_new(Sources *sources, Sites *sites)
{
    Program *program = g_new(Program, 1);
    *program = (Program){
        .sources = sources,
        .sites = sites,
        .modules = g_ptr_array_new(),
        .routines = g_ptr_array_new_with_free_func(routine_free),
        .assemblies = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)asm_free),
        .site_uses = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .variants = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .owned = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .families = g_ptr_array_new_with_free_func(family_free),
    };
    return program;
}

void program_free(Program *program)
{
    g_ptr_array_unref(program->modules);
    g_ptr_array_unref(program->routines);
    g_hash_table_unref(program->assemblies);
    g_hash_table_unref(program->site_uses);
    g_hash_table_unref(program->variants);
    g_ptr_array_unref(program->owned);
    g_ptr_array_unref(program->families);
    g_free(program);
}

Span piece_span(const Piece *piece)
{
    return (Span){piece->outline->file, piece_token(piece)->offset, piece_token(piece)->length};
}

Span visible_span(const Stream *stream, uint32_t first, uint32_t last)
{
    Place from, to;
    if (first <= last && stream_spelling(stream, first, last, 0, &from, &to) && from.outline->file) {
        uint32_t start = token_at(from.outline, from.token)->offset;
        return (Span){from.outline->file, start, token_end(token_at(to.outline, to.token)) - start};
    }
    const Piece *seen = piece_seen_from(stream, piece_at(stream, first), 0);
    return piece_span(seen->outline->file ? seen : piece_at(stream, first));
}

bool is_probe(const Declaration *declaration)
{
    return declaration->at >= declaration->module->stream->probes;
}

const Asm *program_asm(Program *program, const Function *function, const Node *node)
{
    Asm *statement = g_hash_table_lookup(program->assemblies, node);
    if (!statement) {
        statement = asm_read(function_stream(function), node->at);
        g_hash_table_insert(program->assemblies, (Node *)node, statement);
    }
    return statement;
}

Family *family_of(const Declaration *declaration)
{
    Family *family = declaration->family;
    while (family && family->merged_into)
        family = family->merged_into;
    return family;
}

static void merge(Family *into, Family *from)
{
    if (into == from)
        return;
    if (into->declarations->len < from->declarations->len) {
        merge(from, into);
        return;
    }
    from->merged_into = into;
    g_ptr_array_extend(into->declarations, from->declarations, NULL, NULL);
}

static GHashTable *list_table(GHashFunc hash, GEqualFunc equal)
{
    return g_hash_table_new_full(hash, equal, NULL, (GDestroyNotify)g_ptr_array_unref);
}

static void list_add(GHashTable *table, const void *key, void *item)
{
    GPtrArray *list = g_hash_table_lookup(table, key);
    if (!list)
        g_hash_table_insert(table, (void *)key, list = g_ptr_array_new());
    g_ptr_array_add(list, item);
}

// Puts the declaration in one family with the first that had the same key.
static void join_by(GHashTable *firsts, const void *key, Declaration *declaration)
{
    const Declaration *first = g_hash_table_lookup(firsts, key);
    if (first)
        merge(family_of(first), family_of(declaration));
    else
        g_hash_table_insert(firsts, (void *)key, declaration);
}

static guint variant_of(Program *program, const Declaration *declaration)
{
    GByteArray *tokens = g_byte_array_new();
    for (uint32_t at = declaration->body; at < declaration->last; at++) {
        const Token *token = piece_token(piece_at(declaration->module->stream, at));
        g_byte_array_append(tokens, (const guint8 *)&token, sizeof(gpointer));
    }
    g_autoptr(GBytes) key = g_byte_array_free_to_bytes(tokens);
    if (!g_hash_table_contains(program->variants, key))
        g_hash_table_insert(program->variants, g_bytes_ref(key),
                            GUINT_TO_POINTER(g_hash_table_size(program->variants) + 1));
    return GPOINTER_TO_UINT(g_hash_table_lookup(program->variants, key));
}

static void add_routine(Program *program, GHashTable *routines, Declaration *declaration)
{
    const Token *brace = piece_token(piece_at(declaration->module->stream, declaration->body));
    declaration->variant = variant_of(program, declaration);
    declaration->routine = is_probe(declaration) ? NULL : g_hash_table_lookup(routines, brace);
    if (declaration->routine)
        return;
    declaration->routine = g_new(Routine, 1);
    *declaration->routine =
        (Routine){declaration, g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(Use)), false};
    g_ptr_array_add(program->routines, declaration->routine);
    g_hash_table_insert(routines, (Token *)brace, declaration->routine);
}

static void group_module(Linker *linker, Module *module, GHashTable *lowered, GHashTable *by_place,
                         GHashTable *routines)
{
    g_autoptr(GHashTable) by_identity = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *names = list_table(g_str_hash, g_str_equal);
    g_hash_table_insert(linker->by_name, module, names);
    for (Declaration *declaration = module->declarations; declaration; declaration = declaration->next) {
        list_add(names, declaration->name, declaration);
        if (!g_hash_table_contains(lowered, declaration->name))
            continue;
        declaration->family = g_new0(Family, 1);
        declaration->family->declarations = g_ptr_array_new();
        declaration->family->routines = g_ptr_array_new();
        g_ptr_array_add(declaration->family->declarations, declaration);
        g_ptr_array_add(linker->program->families, declaration->family);
        join_by(by_identity, declaration->identity, declaration);
        uint32_t mark = declaration->open == NOWHERE ? declaration->at : declaration->open;
        join_by(by_place, piece_token(piece_at(module->stream, mark)), declaration);
        if (!declaration->functions)
            continue;
        add_routine(linker->program, routines, declaration);
        list_add(linker->everywhere, declaration->name, declaration);
        if (declaration->is_external)
            list_add(linker->by_identity, declaration->identity, declaration);
    }
}

static bool is_defined(const Family *family)
{
    EACH (Declaration, declaration, family->declarations)
        if (declaration->body != NOWHERE)
            return true;
    return false;
}

static void group_declarations(Linker *linker)
{
    Program *program = linker->program;
    g_autoptr(GHashTable) lowered = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_place = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) routines = g_hash_table_new(NULL, NULL);
    EACH (Module, module, program->modules) {
        for (Declaration *d = module->declarations; d; d = d->next) {
            d->module = module;
            d->family = NULL;
            d->routine = NULL;
            d->functions = NULL;
        }
        for (Function *function = module->functions; function; function = function->next) {
            function->sibling = function->declaration->functions;
            function->declaration->functions = function;
            function->used = function->reaches_site = false;
            g_hash_table_add(lowered, (char *)function->declaration->name);
        }
    }
    EACH (Module, module, program->modules)
        group_module(linker, module, lowered, by_place, routines);
    // A prototype that shares no header with its definition finds it as a linker would.
    EACH (Family, family, program->families) {
        const Declaration *prototype = family->declarations->pdata[0];
        if (!family->merged_into && !is_defined(family))
            EACH (Declaration, definition, g_hash_table_lookup(linker->by_identity, prototype->identity))
                merge(family_of(prototype), family_of(definition));
    }
    EACH (Routine, routine, program->routines)
        g_ptr_array_add(family_of(routine->declaration)->routines, routine);
}

static void use_function(Linker *linker, Function *function)
{
    if (function->used)
        return;
    function->used = true;
    g_ptr_array_add(function->declaration->routine->functions, function);
    g_ptr_array_add(linker->used, function);
}

// Such a function runs no warp. A macro in its head may stand for `__device__` in a build that we do not see.
static bool is_plain_host(const Function *function)
{
    const Declaration *declaration = function->declaration;
    const Stream *stream = declaration->module->stream;
    const Piece *name = piece_at(stream, declaration->at);
    if (declaration->is_device || declaration->is_kernel || declaration->is_lost || name->context)
        return false;
    for (uint32_t at = declaration_start(name->outline, name->token); at < name->token; at++) {
        const char *word = name->outline->tokens[at].text;
        bool like_macro =
            word[0] == '_' || (strlen(word) > 1 && !strpbrk(word, G_CSET_a_2_z) && g_ascii_isupper(word[0]));
        if (like_macro && !same(word, "__host__") && !among(name->outline->tokens[at + 1].text, ", > ="))
            return false;
    }
    for (uint32_t at = declaration->body; at < declaration->last; at++)
        if (piece_is(stream, at, "threadIdx") || primitive_find(piece_text(stream, at)))
            return false;
    return true;
}

static void add_target(Linker *linker, Node *node, Function *target)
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

static bool accepts(const Declaration *declaration, int count)
{
    const Stream *stream = declaration->module->stream;
    const Family *family = family_of(declaration);
    g_autoptr(GArray) parameters = parameters_of(stream, declaration->open, declaration->close);
    int required = 0;
    EACH_ITEM (Parameter, parameter, parameters) {
        if (piece_find(stream, parameter->first, parameter->equals, "...") < parameter->equals)
            return count >= required;
        required += parameter->equals == parameter->end;
    }
    // Defaults stand on the first declaration only.
    if (count < required && !declaration->is_first)
        EACH (Declaration, first, family ? family->declarations : NULL)
            if (first->is_first && first->module == declaration->module)
                return accepts(first, count);
    return count >= required && count <= (int)parameters->len;
}

static bool may_name(const Declaration *caller, const Node *node, const Declaration *candidate,
                     bool own_class_has_it)
{
    const Call *call = node->call;
    if (candidate->is_kernel != call->launches && node->kind == NODE_CALL)
        return false;
    if (call->as_member && !candidate->class_name && !candidate->is_lost)
        return false;
    bool unqualified = !call->as_member && !call->qualified && !call->constructs;
    if (unqualified && own_class_has_it)
        return candidate->class_first == caller->class_first && candidate->class_name;
    return !unqualified || !candidate->class_name || candidate->is_constructor || caller->class_name ||
           caller->is_lambda;
}

// The class whose member a call names, as far as that can be told: from an instance of the same call, from
// the qualifier, or from the type of the object.
static const char *likely_class(const Linker *linker, const Node *node)
{
    const Stream *stream = function_stream(linker->function);
    const char *resolved = g_hash_table_lookup(linker->classes, piece_token(piece_at(stream, node->at)));
    const Node *object = node->call->object;
    if (resolved)
        return resolved;
    if (node->call->qualified)
        return piece_text(stream,
                          called_name(stream, node->at - 1 - piece_is(stream, node->at - 1, "template")));
    uint32_t declared =
        object && object->kind == NODE_VARIABLE ? linker->function->variables[object->value].at : NOWHERE;
    return declared == NOWHERE
               ? ""
               : piece_text(stream, called_name(stream, declared - piece_is(stream, declared - 1, "&")));
}

// Of a class, or directly of a namespace.
static bool is_member_of(const Declaration *declaration, const char *name)
{
    size_t length = strlen(name), end = strlen(declaration->scope);
    if (declaration->class_name)
        return same(declaration->class_name, name);
    const char *last = declaration->scope + end - MIN(end, length + 2);
    return length && end >= length + 2 && strncmp(last, name, length) == 0 &&
           (last == declaration->scope || last[-1] == ':');
}

static void resolve_by_name(Linker *linker, Node *node)
{
    const Declaration *caller = linker->function->declaration;
    const GPtrArray *named =
        g_hash_table_lookup(g_hash_table_lookup(linker->by_name, caller->module), node->name);
    const char *class_name = likely_class(linker, node);
    bool own_class_has_it = false, that_class_has_it = false;
    EACH (Declaration, candidate, named) {
        own_class_has_it |=
            caller->class_name && candidate->class_first == caller->class_first && !candidate->is_constructor;
        that_class_has_it |= is_member_of(candidate, class_name);
    }
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    // A fragment, or a file that lacks a header, may call what only another unit defines.
    bool elsewhere = !named && !primitive_find(node->name);
    EACH (Declaration, candidate, elsewhere ? g_hash_table_lookup(linker->everywhere, node->name) : named) {
        if (!may_name(caller, node, candidate, own_class_has_it) ||
            (that_class_has_it && !is_member_of(candidate, class_name)) ||
            (node->kind == NODE_CALL && !accepts(candidate, node->call->written)) ||
            (elsewhere && !g_hash_table_add(done, candidate->routine)))
            continue;
        g_ptr_array_add(node->call->declarations, candidate);
        add_definition(linker, node, candidate);
    }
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

static bool resolve(Node *node, void *context)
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

// A template as written is analysed once, and only if the tree has no instance of that text.
static void choose_functions(Linker *linker)
{
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    for (int patterns = 0; patterns <= 1; patterns++)
        EACH (Module, module, linker->program->modules)
            for (Function *function = module->functions; function; function = function->next)
                if (function->is_pattern == patterns &&
                    (g_hash_table_add(covered, GUINT_TO_POINTER(function->declaration->variant)) ||
                     !patterns))
                    use_function(linker, function);
    EACH (Function, function, linker->used) {
        linker->function = function;
        linker->on_host = is_plain_host(function);
        function_walk(function, resolve, linker);
    }
    linker->on_host = false;
}

// A name outside every function, as in a table of pointers or an explicit instantiation, takes an address.
static void find_addresses_at_file_scope(Linker *linker, const Module *module)
{
    const Stream *stream = module->stream;
    GHashTable *names = g_hash_table_lookup(linker->by_name, module);
    g_autofree bool *inside = zeroed_array(stream->count + 1, sizeof(bool));
    for (const Declaration *d = module->declarations; d; d = d->next)
        if (d->first <= d->last && d->last < stream->count)
            memset(inside + d->first, true, d->last - d->first + 1);
    for (uint32_t at = 1, start = 0; at < stream->count; at++) {
        start = strchr(";{}", piece_text(stream, at - 1)[0]) ? at : start;
        bool names_value =
            among(piece_text(stream, at - 1), "= & , { (") || piece_is(stream, start, "template");
        if (inside[at] || piece_at(stream, at)->kind != TOKEN_NAME || !names_value)
            continue;
        bool instantiates = piece_is(stream, start, "template") && !piece_is(stream, start + 1, "<");
        EACH (Declaration, named, g_hash_table_lookup(names, piece_text(stream, at))) {
            if (!named->functions || named->class_name || piece_is(stream, start, "enum"))
                continue;
            if (named->is_kernel || !piece_is(stream, start, "template"))
                family_of(named)->address_taken = true;
            for (Function *function = named->functions; function && instantiates;
                 function = function->sibling)
                if (function->is_pattern)
                    use_function(linker, function);
        }
    }
}

static void spread_reach(Linker *linker)
{
    g_autoptr(GPtrArray) reaching = g_ptr_array_new();
    EACH (Function, function, linker->used)
        if (function->reaches_site)
            g_ptr_array_add(reaching, function);
    EACH (Function, function, reaching) {
        Routine *routine = function->declaration->routine;
        if (routine->reaches_site)
            continue;
        routine->reaches_site = true;
        if (family_of(function->declaration)->address_taken && !function->declaration->is_kernel) {
            EACH_ITEM (Use, use, linker->indirect_calls) {
                linker->function = use->function;
                if (use->node->call->written == function->parameter_count && !use->node->call->launches) {
                    g_ptr_array_add(use->node->call->declarations, function->declaration);
                    add_target(linker, use->node, function);
                }
            }
        }
        EACH_ITEM (Use, caller, routine->callers) {
            if (!caller->function->reaches_site && !caller->node->call->launches) {
                caller->function->reaches_site = true;
                g_ptr_array_add(reaching, caller->function);
            }
        }
    }
}

void program_link(Program *program)
{
    g_ptr_array_set_size(program->routines, 0);
    g_ptr_array_set_size(program->families, 0);
    g_ptr_array_set_size(program->owned, 0);
    g_hash_table_remove_all(program->site_uses);
    EACH (Site, site, program->sites->all)
        site->to_cuda = site->to_project = false;
    g_autoptr(GHashTable) by_identity = list_table(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) everywhere = list_table(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_name =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GPtrArray) used = g_ptr_array_new();
    g_autoptr(GArray) indirect_calls = g_array_new(FALSE, FALSE, sizeof(Use));
    g_autoptr(GHashTable) classes = g_hash_table_new(NULL, NULL);
    Linker linker = {program, by_identity, by_name, everywhere, classes, used, indirect_calls, NULL, false};
    group_declarations(&linker);
    EACH (Module, module, program->modules)
        find_addresses_at_file_scope(&linker, module);
    choose_functions(&linker);
    spread_reach(&linker);
}
