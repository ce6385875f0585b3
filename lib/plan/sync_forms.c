// Where a last parameter is not plainly safe, a function does as CUDA's did. It takes the mask first, under a
// new name, and the old name stays for callers that bring the whole warp:
//
//     __device__ int fold_sync(unsigned mask, int v, int width = 32) { ... }
//     __device__ int fold(int v, int width = 32) { return fold_sync(0xffffffffu, v, width); }
//
// One call in a template may mean any function of a name, so all of them take this form or none.
#include "lib/model/index.h"
#include "lib/plan/planner.h"
#include "lib/pp/worlds.h"

enum { LONGEST_LINE = 120 };

static const char *name_in(const Family *family)
{
    return ((const Declaration *)family->declarations->pdata[0])->name;
}

// Its `;` or `}`.
static uint32_t end_of(const Declaration *d)
{
    const Stream *stream = d->module->stream;
    return d->body == NOWHERE ? piece_find(stream, d->close + 1, stream->count, "; {") : d->last;
}

static uint32_t start_of(const Declaration *d)
{
    const Item *item = index_item_at(d->module->index, d->at);
    return item && item->name == d->at ? item->first : d->first;
}

static uint32_t end_of_head(const Declaration *d)
{
    return (d->body == NOWHERE ? end_of(d) : d->body) - 1;
}

static uint32_t end_of_template_head(const Declaration *d, uint32_t open)
{
    return MIN(piece_closing_angle(d->module->stream, open, d->at), d->at);
}

// Those of the function's own template. NULL if they cannot all be named.
static const char *template_arguments(Planner *p, const Declaration *d)
{
    const Stream *stream = d->module->stream;
    uint32_t open = NOWHERE;
    int heads = 0;
    for (uint32_t at = start_of(d); piece_is(stream, at, "template");
         at = end_of_template_head(d, open) + 1) {
        open = at + 1;
        heads++;
    }
    for (uint32_t at = d->at; piece_is(stream, at - 1, "::"); at = called_name(stream, at - 1))
        heads -= *piece_text(stream, at - 2) == '>';
    g_autoptr(GArray) parameters = parameters_of(stream, heads > 0 ? open : NOWHERE,
                                                 heads > 0 ? end_of_template_head(d, open) : NOWHERE);
    g_autoptr(GString) list = g_string_new(NULL);
    bool has_ended = false;
    EACH_ITEM (Parameter, parameter, parameters) {
        const bool has_name = parameter->name != NOWHERE;
        if (has_name ? has_ended : parameter->equals == parameter->end)
            return NULL;
        const bool is_pack = has_name && piece_is(stream, parameter->name - 1, "...");
        has_ended |= !has_name || is_pack;
        if (has_name)
            g_string_append_printf(list, "%s%s%s", list->len ? ", " : "", piece_text(stream, parameter->name),
                                   is_pack ? "..." : "");
    }
    return list->len ? plan_text(p, "<%s>", list->str) : "";
}

static bool is_explicit_specialisation(const Declaration *d)
{
    return piece_is(d->module->stream, start_of(d), "template") &&
           piece_is(d->module->stream, start_of(d) + 2, ">");
}

static bool may_name_class(const Index *index, const char *name, const char *class)
{
    EACH (Item, alias, index_definers(index, name))
        if (alias->is_alias && piece_find(index->stream, alias->first, alias->last, class) < alias->last)
            return true;
    return name == class;
}

// Whether the constructor may take an object of its own class, and nothing else.
static bool may_copy(const Index *index, const Item *constructor)
{
    const Stream *stream = index->stream;
    const uint32_t open = constructor->name + 1;
    g_autoptr(GArray) parameters = parameters_of(stream, open, piece_partner(stream, open));
    const Parameter *list = (Parameter *)(void *)parameters->data;
    if (!parameters->len || (parameters->len > 1 && list[1].equals == list[1].end))
        return false;
    bool is_reference = false, is_own_class = piece_is(stream, constructor->first, "template");
    for (uint32_t at = list->first; at < list->equals; at++) {
        is_reference |= *piece_text(stream, at) == '&';
        is_own_class |= may_name_class(index, piece_text(stream, at), constructor->owner);
    }
    return is_reference && is_own_class;
}

// Whether device code of the unit may notice that an object is copied once more.
static bool has_observable_copies(const Index *index)
{
    const Stream *stream = index->stream;
    EACH (Item, item, index->items) {
        if (item->name == NOWHERE || item->members || !item->owner)
            continue;
        const bool moves = piece_is(stream, item->name + 3, "&&");
        const bool forbids_copies = piece_is(stream, item->last - 1, "delete") ||
                                    (moves && piece_is(stream, item->last - 1, "default"));
        if (!forbids_copies && (item->is_plain_host || piece_is(stream, item->last - 1, "default")))
            continue;
        if (piece_is(stream, item->name, "~") || piece_is(stream, item->name - 1, "~") ||
            (piece_is(stream, item->name, item->owner) && may_copy(index, item)))
            return true;
    }
    return false;
}

// Whether the old form can hand each argument on as it came.
static bool can_forward(const Declaration *d)
{
    const Stream *stream = d->module->stream;
    const GArray *parameters = d->parameters;
    for (int i = 0; i < (int)parameters->len; i++) {
        const Parameter *parameter = &g_array_index(parameters, Parameter, i);
        if (parameter->name == NOWHERE && among(piece_text(stream, parameter->last), ") ] ..."))
            return false;
        bool shows_reference = false;
        for (uint32_t at = parameter->first; at < parameter->equals; at++)
            shows_reference |= *piece_text(stream, at) == '&';
        for (const Function *f = d->functions; f; f = f->sibling) {
            const Variable *variable = &f->variables[MIN(i + 1, f->parameter_count)];
            if (variable->type.is_reference
                    ? !shows_reference && !variable->untracked
                    : variable->type.has_constructors && has_observable_copies(d->module->index))
                return false;
        }
    }
    return true;
}

// Whether the head stands in the source as it is, and after no macro that only other builds fill.
static bool can_be_quoted(const Declaration *d)
{
    const Stream *stream = d->module->stream;
    Place from, to;
    if (!stream_spelling(stream, start_of(d), end_of_head(d), 0, &from, &to))
        return false;
    const Token *before = token_at(from.outline, from.token - 1);
    const Piece *previous = piece_at(stream, start_of(d) - 1);
    g_autofree char *head = stream_quote(stream, start_of(d), end_of_head(d));
    return !strchr(head, '#') && (before->kind != TOKEN_NAME || before->in_directive ||
                                  piece_token(piece_seen_from(stream, previous, 0)) == before);
}

// The old form repeats the head after the body, where its macros must still give the same text.
static bool head_means_the_same_later(const Declaration *d)
{
    const Stream *stream = d->module->stream;
    for (uint32_t at = start_of(d); at <= end_of_head(d); at++)
        if (piece_at(stream, at)->context &&
            same(expansion_at(stream, piece_at(stream, at)->context)->name.text, "__COUNTER__"))
            return false;
    const Piece *name = piece_at(stream, d->at), *end = piece_at(stream, end_of(d));
    for (uint32_t at = name->token; name->outline == end->outline && at < end->token; at++)
        if (token_is(name->outline, at, "#") &&
            among(token_at(name->outline, at + 1)->text, "define undef include"))
            return false;
    return name->outline == end->outline;
}

static bool can_be_renamed(Planner *p, const Declaration *d)
{
    const Stream *stream = d->module->stream;
    if (d->is_constructor || d->is_lambda || d->is_lost || d->open == NOWHERE || same(d->name, "operator") ||
        primitive_find(d->name) || family_of(d)->has_pointer || piece_at(stream, d->at)->context ||
        piece_at(stream, end_of(d))->context || !among(piece_text(stream, end_of(d)), "; }"))
        return false;
    const uint32_t arrow = piece_find(stream, d->close + 1, end_of_head(d) + 1, "->");
    return piece_find(stream, d->close + 1, arrow, "= , & &&") >= arrow && can_be_quoted(d) &&
           head_means_the_same_later(d) && template_arguments(p, d) && can_forward(d);
}

// Whether the token does more with the name than to declare or call a function that the analysis has seen.
static bool needs_old_meaning(Planner *p, Outline *outline, uint32_t at)
{
    const uint32_t arm = token_at(outline, at)->arm;
    if (token_is(outline, at - 1, "define") ||
        (token_is(outline, at + 1, ")") && token_is(outline, at + 2, "(")))
        return true;
    if (arm && declares_function(outline, at) && arm_kept_because(p->program->sources, outline, arm))
        return true;
    for (uint32_t before = at; before > 0 && !among(token_at(outline, before - 1)->text, "; { } = (");
         before--)
        if (among(token_at(outline, before - 1)->text, "using friend"))
            return true;
    return false;
}

static bool is_only_declared_and_called(Planner *p, const char *name)
{
    g_autoptr(GPtrArray) outlines = sources_mentioning(p->program->sources, name);
    EACH (Outline, outline, outlines)
        for (uint32_t at = 0; at < outline->count; at++)
            if (token_is(outline, at, name) && needs_old_meaning(p, outline, at))
                return false;
    return true;
}

// The old form comes after the body, where a branch for the host would not see it.
static bool calls_itself_in_some_builds(const Declaration *d)
{
    const Piece *open = d->body == NOWHERE || d->class_name ? NULL : piece_at(d->module->stream, d->body);
    const uint32_t end = open ? piece_at(d->module->stream, d->last)->token : 0;
    for (uint32_t at = open ? open->token : 0; at < end && at < open->outline->count; at++)
        if (token_is(open->outline, at, d->name) &&
            token_at(open->outline, at)->arm != piece_token(open)->arm)
            return true;
    return false;
}

// The old form's own call may find an overload by its argument's namespace. In another instance, a template's
// call may also find a member that hides this one.
static bool has_rival(const Declaration *d, bool is_dependent)
{
    const Item *own = index_item_at(d->module->index, d->at);
    EACH (Item, other, own ? index_definers(d->module->index, d->name) : NULL) {
        const bool may_hide = is_dependent && d->class_name && other->parent &&
                              other->owner != d->class_name && other->parent->bases != NOWHERE;
        const bool may_be_found = !d->class_name && !other->owner && other->scope != own->scope;
        if (other->kind == ITEM_FUNCTION && !other->is_plain_host && (may_hide || may_be_found))
            return true;
    }
    return false;
}

static bool is_called_by_template(const Family *family)
{
    EACH (Routine, routine, family->routines)
        EACH_ITEM (Use, caller, routine->callers)
            if (caller->function->declaration->is_template && !caller->node->call->qualified)
                return true;
    return false;
}

static bool family_can_be_renamed(Planner *p, const Family *family)
{
    const bool is_dependent = is_called_by_template(family);
    bool defines_old_form = false;
    EACH (Declaration, d, family->declarations) {
        if (!can_be_renamed(p, d) || calls_itself_in_some_builds(d) || has_rival(d, is_dependent))
            return false;
        defines_old_form |= d->body != NOWHERE && !is_explicit_specialisation(d);
    }
    return defines_old_form;
}

static bool reaches_site(const Family *family)
{
    EACH (Routine, routine, family->routines)
        if (routine->reaches_site)
            return true;
    return false;
}

static bool is_called_with_defaults(const Family *family)
{
    EACH (Routine, routine, family->routines)
        EACH_ITEM (Use, caller, routine->callers)
            if (caller->node->call->expands_pack ||
                caller->node->call->written <
                    ((const Function *)routine->functions->pdata[0])->parameter_count)
                return true;
    return false;
}

static const char *unused_name(Planner *p, const char *name)
{
    const bool has_humps = strpbrk(name, G_CSET_A_2_Z) && strpbrk(name, G_CSET_a_2_z) && !strchr(name, '_');
    const char *base = plan_text(p, "%s%s", name, has_humps ? "Sync" : "_sync");
    for (int number = 1;; number++) {
        const char *candidate = number == 1 ? base : plan_text(p, "%s%d", base, number);
        g_autoptr(GPtrArray) users = sources_mentioning(p->program->sources, candidate);
        if (!users->len && (number > 1 || name[0] == '_' || !toolkit_may_declare(candidate)))
            return candidate;
    }
}

static const char *choose_sync_name(Planner *p, const char *name)
{
    g_autoptr(GPtrArray) namesakes = g_ptr_array_new();
    bool is_needed = false;
    EACH (Family, family, p->program->families) {
        if (family->merged_into || !same(name_in(family), name) || !reaches_site(family))
            continue;
        g_ptr_array_add(namesakes, family);
        is_needed |= mask_needs_distinct_type(family) || is_called_with_defaults(family);
    }
    EACH (Family, family, namesakes)
        if (!is_needed || !family_can_be_renamed(p, family))
            return NULL;
    return is_needed && is_only_declared_and_called(p, name) ? unused_name(p, name) : NULL;
}

const char *sync_name_for(Planner *p, const Family *family)
{
    gpointer chosen;
    if (!g_hash_table_lookup_extended(p->sync_names, name_in(family), NULL, &chosen))
        g_hash_table_insert(p->sync_names, (char *)name_in(family),
                            chosen = (char *)choose_sync_name(p, name_in(family)));
    return chosen && family_can_be_renamed(p, family) ? chosen : NULL;
}

// Nothing needs the old name if it is private or of one unit, and each mention of it has been renamed.
static bool is_old_name_needed(Planner *p, const Declaration *declaration)
{
    g_autoptr(GHashTable) renamed = g_hash_table_new(NULL, NULL);
    EACH (Signature, signature, p->taking)
        EACH (Declaration, other, signature->family->declarations)
            if (signature->sync_name)
                g_hash_table_add(renamed, (Token *)piece_token(piece_at(other->module->stream, other->at)));
    EACH (Change, change, p->changes)
        if (change->kind == CHANGE_REPLACE && change->is_mask)
            g_hash_table_add(renamed, (Token *)piece_token(piece_at(change->stream, change->first)));
    g_autoptr(GPtrArray) outlines = sources_mentioning(p->program->sources, declaration->name);
    EACH (Outline, outline, outlines)
        for (uint32_t at = 0; at < outline->count; at++)
            if (token_is(outline, at, declaration->name) &&
                !g_hash_table_contains(renamed, token_at(outline, at)))
                return true;
    const bool is_local = outlines->len == 1 && declaration_file(declaration)->cuda_name;
    return declaration->is_public && (!is_local || p->settings->mask_params);
}

static const char *forwarder(Planner *p, const Signature *signature, const Declaration *d)
{
    const Stream *stream = d->module->stream;
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GString) arguments = g_string_new(signature->defaults_to_active ? ACTIVE_MASK : FULL_MASK);
    const GArray *parameters = d->parameters;
    EACH_ITEM (Parameter, parameter, parameters) {
        const bool has_name = parameter->name != NOWHERE, has_default = parameter->equals < parameter->end;
        const char *name = has_name ? piece_text(stream, parameter->name)
                                    : plan_text(p, "argument%d",
                                                (int)(parameter - (Parameter *)(void *)parameters->data) + 1);
        g_autofree char *type = stream_quote(stream, parameter->first, parameter->last);
        g_autofree char *value =
            has_default ? stream_quote(stream, parameter->equals + 1, parameter->end - 1) : NULL;
        g_string_append_printf(list, "%s%s%s%s%s%s", list->len ? ", " : "", type, has_name ? "" : " ",
                               has_name ? "" : name, value ? " = " : "", value ? value : "");
        const bool is_moved =
            piece_find(stream, parameter->first, parameter->equals, "&&") < parameter->equals;
        g_string_append_printf(arguments, ", %s%s",
                               is_moved ? plan_text(p, "static_cast<decltype(%s)>(%s)", name, name) : name,
                               has_name && piece_is(stream, parameter->name - 1, "...") ? "..." : "");
    }
    g_autofree char *start = stream_quote(stream, start_of(d), d->open),
                    *end = stream_quote(stream, d->close, end_of_head(d));
    if (d->body == NOWHERE)
        return plan_text(p, "%s%s%s;\n", start, list->str, end);
    const char *head = plan_text(p, "%s%s%s", start, list->str, end);
    const char *body =
        plan_text(p, "{ return %s%s(%s); }", signature->sync_name, template_arguments(p, d), arguments->str);
    return plan_text(p, "%s%s%s\n", head, strlen(head) + strlen(body) < LONGEST_LINE ? " " : "\n", body);
}

void write_sync_form(Planner *p, const Signature *signature, const Declaration *declaration)
{
    head_change(p, declaration, CHANGE_REPLACE, declaration->at, declaration->at)->before =
        signature->sync_name;
    if (is_explicit_specialisation(declaration) || !is_old_name_needed(p, declaration))
        return;
    Change *change =
        head_change(p, declaration, CHANGE_STATEMENT, start_of(declaration), end_of(declaration));
    change->home = 0; // the head may begin with a macro
    change->after = forwarder(p, signature, declaration);
    change->guarding = signature->defaults_to_active ? GUARD_IF_INLINE : GUARD_NEVER;
}
