// Where a last parameter is not plainly safe, a function does as CUDA's did. It takes the mask first, under a
// new name, and the old name stays for callers that bring the whole warp:
//
//     template <class T> __device__ T fold_sync(unsigned mask, T v, int width = 32) { ... }
//     template <class T> __device__ T fold(T v, int width = 32) { return fold_sync<T>(0xffffffffu, v, width);
//     }
//
// One call in a template may mean any function of a name, so all of them take this form or none.
#include "lib/plan/planner.h"
#include "lib/pp/worlds.h"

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

static uint32_t end_of_head(const Declaration *d)
{
    return (d->body == NOWHERE ? end_of(d) : d->body) - 1;
}

// Its head must stand in the source as it is, so that it can be written twice.
static bool can_be_renamed(const Declaration *d)
{
    const Stream *stream = d->module->stream;
    if (d->is_constructor || d->is_lambda || d->is_lost || d->open == NOWHERE || same(d->name, "operator") ||
        primitive_find(d->name) || d->family->has_pointer || piece_at(stream, d->at)->context ||
        piece_at(stream, end_of(d))->context || !among(piece_text(stream, end_of(d)), "; }") ||
        piece_is(stream, d->close - 1, "...") || piece_find(stream, d->first, d->at, "friend") < d->at ||
        piece_find(stream, d->close + 1, end_of_head(d), "= ,") < end_of_head(d))
        return false;
    g_autofree char *head = stream_quote(stream, d->first, end_of_head(d));
    g_autoptr(GArray) parameters = parameters_of(stream, d->open, d->close);
    EACH_ITEM (Parameter, parameter, parameters)
        if (parameter->name == NOWHERE && among(piece_text(stream, parameter->last), ") ] ..."))
            return false;
    return !strchr(head, '#');
}

// A definition for old GPUs or for HIP is in no model, and would keep only the old name.
static bool has_kept_definition(Planner *p, const char *name)
{
    g_autoptr(GPtrArray) outlines = sources_mentioning(p->program->sources, name);
    EACH (Outline, outline, outlines)
        for (uint32_t at = 0; at < outline->count; at++)
            if (outline->tokens[at].arm && token_is(outline, at, name) && declares_function(outline, at) &&
                arm_kept_because(p->program->sources, outline, outline->tokens[at].arm))
                return true;
    return false;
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
        if (!users->len && !toolkit_may_declare(candidate))
            return candidate;
    }
}

static const char *choose_sync_name(Planner *p, const char *name)
{
    bool is_needed = false;
    EACH (Family, family, p->program->families) {
        if (!same(name_in(family), name) || !reaches_site(family))
            continue;
        is_needed |= mask_needs_distinct_type(family) || is_called_with_defaults(family);
        EACH (Declaration, declaration, family->declarations)
            if (!can_be_renamed(declaration))
                return NULL;
    }
    return is_needed && !has_kept_definition(p, name) ? unused_name(p, name) : NULL;
}

const char *sync_name_for(Planner *p, const Family *family)
{
    gpointer chosen;
    if (!g_hash_table_lookup_extended(p->sync_names, name_in(family), NULL, &chosen))
        g_hash_table_insert(p->sync_names, (char *)name_in(family),
                            chosen = (char *)choose_sync_name(p, name_in(family)));
    EACH (Declaration, declaration, family->declarations)
        if (chosen && !can_be_renamed(declaration))
            return NULL;
    return chosen;
}

// Nothing needs the old name if it is of one unit, and each mention of it has been renamed.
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
    return outlines->len != 1 || !declaration_file(declaration)->cuda_name || p->settings->mask_params;
}

// The `>` for the `<` after `template`.
static uint32_t end_of_template_head(const Declaration *d, uint32_t open)
{
    const Stream *stream = d->module->stream;
    uint32_t at = open;
    for (int depth = 0; at < d->at; at = MIN(piece_find(stream, at + 1, d->at, "< > >> >>>"), d->at)) {
        depth += piece_is(stream, at, "<") ? 1 : -(int)strlen(piece_text(stream, at));
        if (depth <= 0)
            break;
    }
    return at;
}

// Those of the function's own template, up to the first without a name.
static const char *template_arguments(Planner *p, const Declaration *d)
{
    const Stream *stream = d->module->stream;
    uint32_t open = NOWHERE;
    int heads = 0;
    for (uint32_t at = d->first; piece_is(stream, at, "template"); at = end_of_template_head(d, open) + 1) {
        open = at + 1;
        heads++;
    }
    for (uint32_t at = d->at; piece_is(stream, at - 1, "::"); at = called_name(stream, at - 1))
        heads -= *piece_text(stream, at - 2) == '>';
    if (heads <= 0)
        return "";
    g_autoptr(GArray) parameters = parameters_of(stream, open, end_of_template_head(d, open));
    g_autoptr(GString) list = g_string_new(NULL);
    EACH_ITEM (Parameter, parameter, parameters) {
        if (parameter->name == NOWHERE || g_str_has_suffix(list->str, "..."))
            break;
        g_string_append_printf(list, "%s%s%s", list->len ? ", " : "", piece_text(stream, parameter->name),
                               piece_is(stream, parameter->name - 1, "...") ? "..." : "");
    }
    return list->len ? plan_text(p, "<%s>", list->str) : "";
}

static const char *forwarder(Planner *p, const Signature *signature, const Declaration *d)
{
    const Stream *stream = d->module->stream;
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GString) arguments = g_string_new(signature->defaults_to_active ? ACTIVE_MASK : FULL_MASK);
    g_autoptr(GArray) parameters = parameters_of(stream, d->open, d->close);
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
    g_autofree char *start = stream_quote(stream, d->first, d->open),
                    *end = stream_quote(stream, d->close, end_of_head(d));
    if (d->body == NOWHERE)
        return plan_text(p, "%s%s%s;\n", start, list->str, end);
    return plan_text(p, "%s%s%s\n{ return %s%s(%s); }\n", start, list->str, end, signature->sync_name,
                     template_arguments(p, d), arguments->str);
}

void write_sync_form(Planner *p, const Signature *signature, const Declaration *declaration)
{
    const Stream *stream = declaration->module->stream;
    head_change(p, declaration, CHANGE_REPLACE, declaration->at, declaration->at)->before =
        signature->sync_name;
    const bool specialises =
        piece_is(stream, declaration->first, "template") && piece_is(stream, declaration->first + 2, ">");
    if (specialises || !is_old_name_needed(p, declaration))
        return;
    Change *change = head_change(p, declaration, CHANGE_STATEMENT, declaration->first, end_of(declaration));
    change->after = forwarder(p, signature, declaration);
    change->guarding = signature->defaults_to_active ? GUARD_IF_INLINE : GUARD_NEVER;
}
