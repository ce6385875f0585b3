// Name lookup for the calls that libclang could not resolve. Where it is in doubt, it keeps the candidate.
#include "lib/model/index.h"
#include "lib/model/linker.h"

bool declaration_accepts(const Declaration *declaration, int count)
{
    const Stream *stream = declaration->module->stream;
    const Family *family = family_of(declaration);
    const GArray *parameters = declaration->parameters;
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
                return declaration_accepts(first, count);
    return count >= required && count <= (int)parameters->len;
}

// No integer but a constant 0 converts to a pointer, which tells `launch(f, n)` from `launch(f, const int
// *n)`.
static bool may_convert(const Function *caller, const Node *call, const Declaration *candidate)
{
    const Stream *stream = candidate->module->stream;
    const GArray *parameters = candidate->parameters;
    for (int i = 0; i < call->count && i < (int)parameters->len && !candidate->incomplete; i++) {
        const Parameter *parameter = &g_array_index(parameters, Parameter, i);
        const Node *argument = call->kids[i];
        if (piece_find(stream, parameter->first, parameter->equals, "...") < parameter->equals ||
            piece_is(function_stream(caller), argument->last + 1, "..."))
            break;
        const bool cannot_be_null =
            argument->kind == NODE_CONSTANT ? argument->value != 0 : argument->kind != NODE_UNIFORM;
        if (cannot_be_null && argument->type.kind == TYPE_INTEGER && !argument->has_unsure_type &&
            parameter->name != NOWHERE && piece_is(stream, parameter->name - 1, "*"))
            return false;
    }
    return true;
}

static bool is_globally_qualified(const Stream *stream, uint32_t name)
{
    const Piece *before = piece_at(stream, name - 2);
    return piece_is(stream, name - 1, "::") &&
           (before->kind == TOKEN_NAME ? is_keyword(before->text) : !among(before->text, "> >> )"));
}

static bool is_of_same_class(const Declaration *a, const Declaration *b)
{
    return a->class_name && b->class_name &&
           piece_token(piece_at(a->module->stream, a->class_last)) ==
               piece_token(piece_at(b->module->stream, b->class_last)) &&
           a->class_name == b->class_name;
}

static bool may_name(const Declaration *caller, const Node *node, const Declaration *candidate,
                     bool own_class_has_it)
{
    const Call *call = node->call;
    if (candidate->is_pointer ||
        (candidate->is_kernel != call->launches && node->kind == NODE_CALL && !candidate->is_lost))
        return false;
    if (call->as_member && !candidate->class_name && !candidate->is_lost)
        return false;
    if (call->qualified && *candidate->scope && is_globally_qualified(caller->module->stream, node->at))
        return false;
    bool unqualified = !call->as_member && !call->qualified && !call->constructs;
    if (unqualified && own_class_has_it)
        return is_of_same_class(caller, candidate) ||
               (candidate->is_specialisation && candidate->class_name == caller->class_name);
    return !unqualified || !candidate->class_name || candidate->is_constructor || caller->class_name ||
           caller->is_lambda;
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

// A namespace may have the name from an inline one, or by a `using`.
static bool may_be_member_of_any(const Declaration *declaration, const GPtrArray *owners, const Index *index)
{
    EACH (const char, owner, owners) {
        bool is_class = false;
        EACH (Item, definer, index_definers(index, owner))
            is_class |= definer->members != NULL;
        if (is_member_of(declaration, owner) || (!is_class && !declaration->class_name))
            return true;
    }
    return false;
}

// Whether the class, in any of its specialisations, may have the name from elsewhere or as no function: by
// inheritance, by a `using`, or as a functor.
static bool may_borrow(const Index *index, const char *class_name, const char *name)
{
    EACH (Item, class, index_definers(index, class_name)) {
        bool has_own = false;
        EACH (Item, member, class->members ? index_definers(index, name) : NULL) {
            if (member->parent == class && (member->name == NOWHERE || member->members))
                return true;
            has_own |= member->parent == class;
        }
        if (class->members && class->bases != NOWHERE && !has_own)
            return true;
    }
    return false;
}

// The classes or namespaces to which the search can be limited, going by the tokens; or NULL.
static GPtrArray *likely_owners(const Linker *linker, const Node *node, const GPtrArray *named)
{
    g_autoptr(GPtrArray) owners = classes_named(linker->function, receiver_name(linker->function, node));
    EACH (const char, owner, owners) {
        bool has_one = false;
        EACH (Declaration, candidate, named)
            has_one |= is_member_of(candidate, owner);
        if (!has_one || may_borrow(linker->function->declaration->module->index, owner, node->name))
            return NULL;
    }
    return owners->len ? g_steal_pointer(&owners) : NULL;
}

// Whether a `using` in the function or in its class brings in the name.
static bool is_brought_in(const Declaration *caller, const char *name)
{
    const Stream *stream = caller->module->stream;
    const Item *around = index_item_at(caller->module->index, caller->body);
    for (uint32_t at = around ? around->body : caller->body; at < caller->last; at++)
        if (piece_text(stream, at) == name && piece_is(stream, at - 1, "::") &&
            among(piece_text(stream, at + 1), "; ,"))
            return true;
    EACH (Item, member, around && around->owner ? index_definers(caller->module->index, name) : NULL)
        if (member->is_alias && member->owner == around->owner)
            return true;
    return false;
}

// Whether the caller's unit has a member of that name which libclang never got.
static bool lacks_member(const Declaration *caller, const char *name, const GPtrArray *owners,
                         const GPtrArray *named)
{
    EACH (Item, member, index_definers(caller->module->index, name)) {
        bool is_lacking = member->kind == ITEM_FUNCTION && !member->is_plain_host &&
                          (!owners || g_ptr_array_find((GPtrArray *)owners, member->owner, NULL));
        EACH (Declaration, known, is_lacking ? named : NULL)
            is_lacking &= known->body == NOWHERE ||
                          body_token(known) != piece_token(piece_at(caller->module->stream, member->body));
        if (is_lacking)
            return true;
    }
    return false;
}

// `Alias(a, b)` and `Alias x(a, b)` call the constructors of the classes behind the alias.
static GPtrArray *constructors_behind(const Linker *linker, GHashTable *by_name, const Node *node)
{
    const Stream *stream = function_stream(linker->function);
    bool is_plain_call = node->kind == NODE_CALL && !node->call->as_member && !node->call->qualified;
    uint32_t name = piece_is(stream, node->at, node->name) ? node->at : called_name(stream, node->at);
    g_autoptr(GPtrArray) classes =
        is_plain_call && piece_is(stream, name, node->name) ? classes_named(linker->function, name) : NULL;
    GPtrArray *constructors = g_ptr_array_new();
    EACH (const char, class_name, classes)
        EACH (Declaration, candidate, g_hash_table_lookup(by_name, class_name))
            if (candidate->is_constructor)
                g_ptr_array_add(constructors, candidate);
    return constructors;
}

// One argument may be an object to copy, for which no constructor is written.
static bool surely_constructs(const Call *call)
{
    bool all = call->declarations->len && call->written != 1;
    EACH (Declaration, candidate, call->declarations)
        all &= candidate->is_constructor;
    return all;
}

bool missing_header_may_hold(const Linker *linker, const Declaration *other)
{
    const Declaration *caller = linker->function->declaration;
    if (!other->on_path || other->class_name || other->is_lambda || other->is_kernel)
        return false;
    EACH_ITEM (MissingInclude, missing, caller->module->stream->missing)
        if (missing->quoted)
            return !declarations_meet(linker->program, caller, other) &&
                   !sources_is_cuda_unit(linker->program->sources, declaration_file(other));
    return false;
}

// A function is lowered for the first of its units only, and the others may have further namesakes.
static GPtrArray *namesakes_in_sight(const Linker *linker, const char *name)
{
    const Declaration *caller = linker->function->declaration;
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    GPtrArray *named = g_ptr_array_new();
    EACH (Declaration, own, g_hash_table_lookup(g_hash_table_lookup(linker->by_name, caller->module), name)) {
        g_ptr_array_add(named, own);
        if (own->lowered)
            g_hash_table_add(known, GSIZE_TO_POINTER(own->lowered->meaning + own->lowered->variant));
    }
    EACH (Declaration, other, g_hash_table_lookup(linker->everywhere, name))
        if ((declarations_meet(linker->program, caller, other) ||
             (named->len && missing_header_may_hold(linker, other))) &&
            g_hash_table_add(known, GSIZE_TO_POINTER(other->meaning + other->variant)))
            g_ptr_array_add(named, other);
    return named;
}

void look_up_by_name(const Linker *linker, Node *node)
{
    const Declaration *caller = linker->function->declaration;
    GHashTable *by_name = g_hash_table_lookup(linker->by_name, caller->module);
    g_autoptr(GPtrArray) in_sight = namesakes_in_sight(linker, node->name);
    const GPtrArray *named = in_sight->len ? in_sight : NULL;
    g_autoptr(GPtrArray) constructors = named ? NULL : constructors_behind(linker, by_name, node);
    named = constructors && constructors->len ? constructors : named;
    g_autoptr(GPtrArray) owners = named ? likely_owners(linker, node, named) : NULL;
    bool own_class_has_it = false;
    EACH (Declaration, candidate, named)
        own_class_has_it |= is_of_same_class(caller, candidate) && !candidate->is_constructor;
    const bool is_borrowed = own_class_has_it && is_brought_in(caller, node->name);
    own_class_has_it &= !is_borrowed;
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    // A fragment, or a file that lacks a header, may call what only another unit defines.
    bool elsewhere = !named && !primitive_find(node->name);
    EACH (Declaration, candidate, elsewhere ? g_hash_table_lookup(linker->everywhere, node->name) : named)
        if (may_name(caller, node, candidate, own_class_has_it) &&
            (!owners || may_be_member_of_any(candidate, owners, caller->module->index)) &&
            (node->kind != NODE_CALL || node->call->expands_pack ||
             declaration_accepts(candidate, node->call->written)) &&
            (node->kind != NODE_CALL || may_convert(linker->function, node, candidate)) &&
            (!elsewhere || g_hash_table_add(done, GUINT_TO_POINTER(candidate->variant))))
            g_ptr_array_add(node->call->declarations, candidate);
    node->call->constructs |= surely_constructs(node->call);
    bool may_be_overridden = false;
    EACH (Declaration, candidate, node->call->declarations)
        may_be_overridden |= candidate->is_virtual;
    // A namesake says nothing of what the call gives, if the real callee may be a library's.
    bool on_this =
        node->call->object && node->call->object->kind == NODE_VARIABLE && !node->call->object->value;
    // libclang has resolved the call, so it is to none of a library's.
    if (node->call->declaration) {
        const bool is_inherited = caller->class_name && node->call->declaration->class_name &&
                                  !is_of_same_class(caller, node->call->declaration);
        node->call->is_open = (node->call->as_member || node->call->qualified || is_inherited) &&
                              lacks_member(caller, node->name, owners, named);
        return;
    }
    node->call->is_open =
        elsewhere || is_borrowed || may_be_overridden ||
        (owners && lacks_member(caller, node->name, owners, named)) ||
        ((node->call->as_member || node->call->qualified) && !owners && !(on_this && own_class_has_it));
}
