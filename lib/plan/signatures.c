// Adds a mask parameter to every declaration of a function, such that every call resolves as it did.
#include "lib/model/index.h"
#include "lib/plan/planner.h"

static const Piece *head_of(const Declaration *declaration)
{
    return piece_at(declaration->module->stream,
                    declaration->close == NOWHERE ? declaration->at : declaration->close);
}

static bool is_variadic(const Declaration *declaration)
{
    return declaration->open != NOWHERE && piece_find(declaration->module->stream, declaration->open + 1,
                                                      declaration->close, "...") < declaration->close;
}

bool has_default_arguments(const Declaration *declaration)
{
    EACH_ITEM (Parameter, parameter, declaration->parameters)
        if (parameter->equals != parameter->end)
            return true;
    return false;
}

// An operator other than `()`.
static bool is_symbol(const Declaration *declaration)
{
    return same(declaration->name, "operator") &&
           !piece_is(declaration->module->stream, declaration->at + 1, "(");
}

static bool may_be_macro(Planner *p, const Declaration *declaration)
{
    EACH (Macro, macro, sources_definitions(p->program->sources, declaration->name))
        EACH_ITEM (FileVisit, visit, declaration->module->stream->files)
            if (visit->outline == macro->outline &&
                token_at(macro->outline, macro->name)->arm != macro->outline->include_guard)
                return true;
    return false;
}

static const Obstacle *obstacle_to_parameter(Planner *p, const Signature *signature)
{
    const Family *family = signature->family;
    EACH (Declaration, declaration, family->declarations) {
        const Stream *stream = declaration->module->stream;
        Span span = visible_span(stream, declaration->at, declaration->at);
        if (is_symbol(declaration) && !signature->operator_name)
            return obstacle_at(p, span,
                               "only some lanes may call this operator, which cannot take a mask; move its "
                               "body into a named function with an `unsigned mask` parameter");
        if (family->address_taken || declaration->is_virtual)
            return obstacle_at(p, span,
                               "only some lanes may call '%s' through a pointer; add an `unsigned mask` "
                               "parameter to it and to the pointer's type",
                               declaration->name);
        if (!primitive_find(declaration->name) && may_be_macro(p, declaration))
            return obstacle_at(p, span,
                               "only some lanes may call '%s', which is a macro in another build; give both "
                               "an `unsigned mask` parameter",
                               declaration->name);
        if (declaration->open == NOWHERE && !declaration->is_lambda)
            return obstacle_at(p, span, "only some lanes may call '%s', whose parameters could not be found",
                               declaration->name);
    }
    return NULL;
}

// Whether one overload, given a mask, would have as many arguments as another accepts. All are weighed
// together, since one call in a template may name several; default and copy constructors only for themselves.
static bool mask_may_pass_for_argument(const GPtrArray *overloads, const Family *family)
{
    enum { MOST_COUNTED = 62 };
    uint64_t with_mask = 0, accepted = 0;
    EACH (Declaration, overload, overloads) {
        const GArray *list = overload->parameters;
        guint required = 0;
        EACH_ITEM (Parameter, parameter, list)
            required += parameter->equals == parameter->end;
        if (list->len > MOST_COUNTED)
            return true;
        for (guint count = required; count <= list->len; count++)
            accepted |= (uint64_t)1 << count;
        if (!overload->is_constructor || list->len > 1 || family_of(overload) == family)
            with_mask |= (uint64_t)1 << (list->len + 1);
    }
    return with_mask & accepted;
}

// Every call in the tree must then pass a mask, so it needs a list of arguments.
static bool can_default_to_active(const Family *family)
{
    // A default is evaluated by host code too.
    EACH (Declaration, declaration, family->declarations)
        if (declaration->is_host || is_symbol(declaration) || primitive_find(declaration->name) ||
            (declaration->is_lambda && same(declaration->name, "operator")))
            return false;
    EACH (Routine, routine, family->routines)
        EACH_ITEM (Use, caller, routine->callers)
            if (caller->node->call->constructs &&
                (caller->node->call->is_unspelled || caller->node->open == NOWHERE))
                return false;
    return true;
}

static bool is_meant_for_any_lanes(const Family *family)
{
    EACH (Routine, routine, family->routines)
        if (asks_for_lanes(routine))
            return true;
    return false;
}

// Looks at the other functions of the same name.
static void choose_form(Signature *signature)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
    EACH (Declaration, declaration, signature->family->declarations) {
        gpointer first = NULL;
        if (g_hash_table_lookup_extended(firsts, piece_token(head_of(declaration)), NULL, &first))
            signature->every_call |=
                GPOINTER_TO_INT(first) != (declaration->is_first || declaration->is_lambda);
        g_hash_table_insert(firsts, (Token *)piece_token(head_of(declaration)),
                            GINT_TO_POINTER(declaration->is_first || declaration->is_lambda));
        // With a plain mask, a default constructor would convert from every integer.
        const GArray *own = declaration->parameters;
        signature->is_distinct |= primitive_find(declaration->name) ||
                                  (!declaration->class_name && toolkit_may_declare(declaration->name)) ||
                                  (declaration->is_constructor && !own->len);
        // A friend declaration can have no default.
        signature->every_call |= declaration->is_first && declaration->body == NOWHERE &&
                                 piece_find(declaration->module->stream, declaration->first, declaration->at,
                                            "friend") < declaration->at;
        signature->is_first |= is_variadic(declaration);
        if (declaration->is_lambda || is_symbol(declaration) ||
            !g_hash_table_add(modules, declaration->module))
            continue;
        g_autoptr(GPtrArray) overloads = g_ptr_array_new();
        for (Declaration *other = declaration->module->declarations; other; other = other->next) {
            if (!same(other->name, declaration->name) || is_symbol(other) || other->is_lambda)
                continue;
            g_ptr_array_add(overloads, other);
            signature->is_first |= is_variadic(other) && same(other->scope, declaration->scope);
        }
        signature->is_distinct =
            signature->is_distinct || mask_may_pass_for_argument(overloads, signature->family);
    }
    signature->is_distinct |= signature->is_first;
    signature->defaults_to_active =
        can_default_to_active(signature->family) && is_meant_for_any_lanes(signature->family);
    signature->every_call |= signature->is_first || signature->family->has_pointer;
}

bool mask_needs_distinct_type(const Family *family)
{
    Signature signature = {.family = (Family *)family};
    choose_form(&signature);
    return signature.is_distinct;
}

// A last parameter without a default cannot follow one that has one.
static const Obstacle *default_before_mask(Planner *p, const Family *family)
{
    EACH (Declaration, declaration, family->declarations)
        if (has_default_arguments(declaration))
            return obstacle_at(p, visible_span(declaration->module->stream, declaration->at, declaration->at),
                               "only some lanes may call '%s', whose mask can have no default, as its other "
                               "parameters do; add an `unsigned mask` parameter before them",
                               declaration->name);
    return NULL;
}

Signature *signature_of(Planner *p, Family *family)
{
    Signature *signature = g_hash_table_lookup(p->signatures, family);
    if (signature)
        return signature;
    signature = g_new0(Signature, 1);
    g_hash_table_insert(p->signatures, family, signature);
    signature->family = family;
    const int repaired = p->repairs ? repairs_mask_parameter(p, family) : 0,
              reused = reuse_parameter(p, family);
    signature->is_reused = reused && (!repaired || (p->only_proves && !p->barriers));
    signature->existing = signature->is_reused ? reused : repaired;
    signature->obstacle = g_hash_table_lookup(p->refused, family);
    if (is_symbol(family->declarations->pdata[0]) && !signature->existing)
        signature->operator_name = operator_name_for(p, family);
    if (!signature->obstacle && !signature->existing)
        signature->obstacle = obstacle_to_parameter(p, signature);
    if (!signature->existing) {
        choose_form(signature);
        signature->sync_name = sync_name_for(p, family);
    }
    if (signature->sync_name) {
        signature->is_first = true;
        signature->is_distinct = signature->every_call = false;
    }
    if (!signature->obstacle && signature->every_call && !signature->is_first)
        signature->obstacle = default_before_mask(p, family);
    return signature;
}

static const char *choose_name(Planner *p, const Signature *signature)
{
    static const char *const names[] = {"mask", "warp_mask", "member_mask"};
    for (guint i = 0;; i++) {
        const char *name = i < G_N_ELEMENTS(names) ? names[i] : plan_text(p, "warp_mask%u", i - 1);
        bool is_free = true;
        EACH (Routine, routine, signature->family->routines) {
            if (signature->existing && routine->functions->len)
                return ((Function *)routine->functions->pdata[0])->variables[signature->existing].name;
            is_free &= name_is_free(p, plan_of(p, routine), name);
        }
        if (is_free)
            return name;
    }
}

void require_mask(Planner *p, Signature *signature)
{
    if (signature->takes_mask)
        return;
    signature->takes_mask = true;
    signature->name = choose_name(p, signature);
    g_ptr_array_add(p->taking, signature);
    EACH (Routine, routine, signature->family->routines) {
        replan(p, plan_of(p, routine));
        if (signature->every_call || signature->defaults_to_active)
            mark_needed(p, routine);
        EACH_ITEM (Use, caller, routine->callers)
            replan(p, plan_of(p, caller->function->declaration->routine));
    }
}

Mask parameter_mask(Planner *p, const Signature *signature)
{
    if (signature->is_reused)
        g_hash_table_insert(p->reused, (char *)signature->name, NULL);
    return (Mask){.name = marked(p, plan_text(p, signature->is_distinct ? "%s.x" : "%s", signature->name)),
                  .writable = !signature->existing || signature->is_reused};
}

static bool is_in_every_build(const Planner *p, const Change *change, const Piece *body)
{
    const Piece *piece = piece_at(change->stream, change->first),
                *seen = piece_seen_from(change->stream, piece, 0);
    return piece_token(seen)->arm == piece_token(body)->arm &&
           (!piece->context || piece_token(piece)->arm == piece->outline->include_guard) &&
           (change->guarding == GUARD_NEVER || !g_hash_table_contains(p->inline_files, piece->outline->file));
}

void signature_mark_used(Planner *p)
{
    const Declaration *declaration = p->plan->routine->declaration;
    const Signature *signature = g_hash_table_lookup(p->signatures, family_of(declaration));
    const Piece *body = piece_at(declaration->module->stream, declaration->body);
    // nvcc does not warn of a device function's parameters; compilers for the host and for HIP do.
    if (!signature || !signature->takes_mask || signature->existing || body->context ||
        declaration->is_lambda ||
        !(declaration->is_host || (p->settings->guard != GUARD_INLINE &&
                                   g_hash_table_contains(p->inline_files, body->outline->file))))
        return;
    const char *name = plan_text(p, NAME_START "%s", signature->name);
    EACH (Change, change, p->plan->changes)
        if ((strstr(change->before, name) || strstr(change->after, name)) &&
            is_in_every_build(p, change, body))
            return;
    EACH_ITEM (Use, use, p->plan->root->spellings)
        change_at(p, *use, CHANGE_STATEMENT, use->node->open, use->node->open, 0)->after =
            plan_text(p, "(void)%s;\n", signature->name);
}

Change *head_change(Planner *p, const Declaration *declaration, ChangeKind kind, uint32_t first,
                    uint32_t last)
{
    Change *change = g_new(Change, 1);
    const Stream *stream = declaration->module->stream;
    *change = (Change){.kind = kind,
                       .stream = stream,
                       .home = piece_at(stream, first)->context,
                       .first = first,
                       .last = last,
                       .key = first,
                       .before = "",
                       .after = "",
                       .family = family_of(declaration)};
    g_ptr_array_add(p->changes, change);
    return change;
}

static void add_parameter(Planner *p, const Signature *signature, const Declaration *declaration,
                          const char *parameter)
{
    const GArray *others = declaration->parameters;
    uint32_t open = declaration->open, close = declaration->close;
    if (open == NOWHERE) {
        uint32_t captures_end = piece_partner(declaration->module->stream, declaration->first);
        head_change(p, declaration, CHANGE_WRAP, captures_end, captures_end)->after =
            plan_text(p, "(%s)", parameter);
    } else if (!others->len && close > open + 1) {
        head_change(p, declaration, CHANGE_REPLACE, open + 1, open + 1)->before = parameter;
    } else if (signature->is_first || !others->len) {
        head_change(p, declaration, CHANGE_WRAP, open, open)->after =
            plan_text(p, others->len ? "%s, " : "%s", parameter);
    } else {
        head_change(p, declaration, CHANGE_PARAMETER, close, close)->before = parameter;
    }
}

// libclang has no cursor for an explicit instantiation, which repeats the parameters too.
static void add_to_instantiations(Planner *p, const Signature *signature, const Declaration *primary)
{
    EACH (Declaration, declaration, signature->family->declarations) {
        const Stream *stream = declaration->module->stream;
        for (uint32_t at = declaration->last; declaration->is_first && at < stream->count; at++) {
            if (!piece_is(stream, at, "template") || piece_is(stream, at + 1, "<") ||
                !among(piece_text(stream, at - 1), "; { } extern"))
                continue;
            Declaration instance = *declaration;
            uint32_t end = piece_find(stream, at, stream->count, "; {");
            instance.first = at - piece_is(stream, at - 1, "extern");
            instance.at = piece_find(stream, at, end, primary->name);
            instance.open = piece_find(stream, instance.at, end, "(");
            instance.close = piece_partner(stream, instance.open);
            instance.body = NOWHERE;
            g_autoptr(GArray) found =
                instance.open < end ? parameters_of(stream, instance.open, instance.close) : NULL;
            if (!found || found->len != primary->parameters->len)
                continue;
            instance.parameters = found;
            add_parameter(p, signature, &instance, signature->is_distinct ? "uint1" : "unsigned");
            if (signature->sync_name)
                write_sync_form(p, signature, &instance);
        }
    }
}

void write_signature(Planner *p, const Signature *signature)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    EACH (Declaration, declaration, signature->existing ? NULL : signature->family->declarations) {
        if (!g_hash_table_add(done, (Token *)piece_token(head_of(declaration))))
            continue;
        bool unused = declaration->body != NOWHERE &&
                      !(declaration->routine && plan_of(p, declaration->routine)->needs);
        bool has_default = !signature->every_call && !signature->sync_name &&
                           (declaration->is_first || declaration->is_lambda);
        const char *full = plan_text(p, signature->is_distinct ? " = make_uint1(%s)" : " = %s",
                                     signature->defaults_to_active ? ACTIVE_MASK : FULL_MASK);
        const char *parameter =
            plan_text(p, unused ? "%s /*%s*/%s" : "%s %s%s", signature->is_distinct ? "uint1" : "unsigned",
                      signature->name, has_default ? full : "");
        add_parameter(p, signature, declaration, parameter);
        if (has_default && signature->defaults_to_active)
            ((Change *)p->changes->pdata[p->changes->len - 1])->guarding = GUARD_IF_INLINE;
        if (signature->sync_name)
            write_sync_form(p, signature, declaration);
        if (signature->operator_name)
            operator_write_definition(p, signature, declaration);
        else if (declaration->is_template && declaration->is_first)
            add_to_instantiations(p, signature, declaration);
    }
}

// One call in a template may mean CUDA's shuffle or the project's, so the project's gets a `_sync` form too.
void write_sync_overload(Planner *p, const Declaration *declaration)
{
    const Stream *stream = declaration->module->stream;
    const GArray *list = declaration->parameters;
    g_autoptr(GString) arguments = g_string_new(NULL);
    EACH_ITEM (Parameter, parameter, list)
        g_string_append_printf(arguments, "%s, ", piece_text(stream, parameter->name));
    Signature *signature = signature_of(p, family_of(declaration));
    g_autofree char *head = stream_quote(stream, declaration->first, declaration->at - 1);
    g_autofree char *rest = stream_quote(stream, declaration->open + 1, declaration->close - 1);
    Change *change = head_change(p, declaration, CHANGE_STATEMENT, declaration->first, declaration->last);
    change->after = plan_text(p, "\n%s %s_sync(unsigned %s, %s)\n{\n\treturn %s(%smake_uint1(%s));\n}\n",
                              head, declaration->name, signature->name, rest, declaration->name,
                              arguments->str, signature->name);
}
