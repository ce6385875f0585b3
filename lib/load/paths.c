// Climbs from the sites to the kernels, and from there one step further, to the launchers. The callers of a
// launcher come last, since they matter only for the instances that they make.
//
// Whatever mentions a name on a path is lowered, but the climb goes on only from what looks like a caller.
// That guess decides no mask: where the linker finds a call after all, the next round asks for that caller's
// name.
#include "lib/load/callers.h"

typedef struct {
    Closure *closure;
    GPtrArray *names;  // those whose users are still to be visited
    const char *cause; // the name at hand
    bool is_past_kernels;
    GHashTable *of_functions; // the names that are on a path only as those of the unit's functions
} Ascent;

static void raise_name(Ascent *ascent, const char *name)
{
    if (name && (g_hash_table_add(ascent->closure->slice.path_names, (char *)name) ||
                 g_hash_table_remove(ascent->of_functions, name)))
        g_ptr_array_add(ascent->names, (char *)name);
}

// Each further function of the name may have callers of its own.
static void raise_function_name(Ascent *ascent, const char *name)
{
    if (g_hash_table_add(ascent->closure->slice.path_names, (char *)name))
        g_hash_table_add(ascent->of_functions, (char *)name);
    if (g_hash_table_contains(ascent->of_functions, name) && !g_ptr_array_find(ascent->names, name, NULL))
        g_ptr_array_add(ascent->names, (char *)name);
}

static void put_on_path(Ascent *ascent, const Item *item)
{
    Mentioned *known = &ascent->closure->mentioned[item->id];
    if (!facts_of(&ascent->closure->slice, item)->on_path)
        known->is_launcher = item->is_plain_host ||
                             (ascent->is_past_kernels && item->kind == ITEM_FUNCTION && !item->is_kernel);
    facts_of(&ascent->closure->slice, item)->on_path = true;
    known->raised_by = known->leads_to_site ? known->raised_by : ascent->cause;
}

static bool has_lambda(const Closure *c, const Item *item)
{
    for (uint32_t at = item->body; item->kind == ITEM_FUNCTION && at < item->last; at++)
        if (piece_is(c->stream, at, "[") && among(piece_text(c->stream, at - 1), "( , = { return"))
            return true;
    return false;
}

static void raise_item(Ascent *ascent, Item *item)
{
    Closure *c = ascent->closure;
    if (c->mentioned[item->id].leads_to_site)
        return;
    put_on_path(ascent, item);
    c->mentioned[item->id].leads_to_site = true;
    c->has_nameless_callees |=
        !ascent->is_past_kernels && ((!item->is_plain_host && item_is_called_implicitly(c->index, item)) ||
                                     (!item->is_device && !item->is_kernel && has_lambda(c, item)));
    EACH (Item, member, item->members)
        if (member->kind == ITEM_FUNCTION)
            raise_item(ascent, member);
    if (c->mentioned[item->id].is_launcher || item->instantiates ||
        (item->is_kernel && !ascent->is_past_kernels))
        return;
    // Outside its class, a field or a member type is reached only through the class.
    if (item->parent && item->owner && (item_is_field(item) || item->is_alias)) {
        EACH (const char, name, item->defines)
            EACH_MENTION_OF(use, c, name)
        if (use->item->owner == item->owner || item_outermost(use->item) == item_outermost(item))
            raise_item(ascent, use->item);
        raise_name(ascent, item->owner);
        return;
    }
    bool by_its_class = item->kind != ITEM_FUNCTION || item_is_called_implicitly(c->index, item);
    EACH (const char, name, item->defines)
        if (name != item->owner || by_its_class)
            (by_its_class ? raise_name : raise_function_name)(ascent, name);
    // Whoever holds an object of the class may run this, and so may its other members.
    if (by_its_class && !item->is_alias && !item->is_constant)
        raise_name(ascent, item->owner);
    EACH (Item, other, item_is_free_operator(c->index, item) && !item->defines->len ? c->index->items : NULL)
        if (other->kind == ITEM_FUNCTION && !other->is_plain_host)
            raise_item(ascent, other);
}

// A prototype calls nothing but in its defaults, and no item depends on the name that it declares.
static bool depends_on(const Closure *c, const Mention *use)
{
    const Item *user = use->item;
    const char *name = use->name;
    if (user->kind == ITEM_FUNCTION || user->instantiates)
        return use->part == IN_BODY || user->instantiates || name == user->owner ||
               (!g_ptr_array_find(user->defines, name, NULL) && !same(name, "operator"));
    if (user->name != NOWHERE && user->kind == ITEM_OTHER && name != user->owner) {
        uint32_t at = user->name;
        while (at < user->last && !piece_is(c->stream, at, "="))
            at++;
        // `int count(helper())` is no prototype, and neither is the use of an unknown macro.
        bool is_prototype = user->parent || user->is_device || user->is_kernel;
        if (is_prototype && at == user->last && !among(piece_text(c->stream, user->name), "operator"))
            return user->name > user->first &&
                   piece_find(c->stream, user->first, user->name, name) < user->name;
    }
    return !g_ptr_array_find(user->defines, name, NULL) || user->kind == ITEM_CLASS;
}

// `pair_ ## x` may spell `pair_sum`.
static void raise_pasting_macros(Ascent *ascent, const GPtrArray *pasting, const char *name)
{
    EACH (Macro, macro, pasting) {
        for (uint32_t at = macro->body; at < macro->end; at++) {
            const char *word = token_at(macro->outline, at)->text;
            if (((token_is(macro->outline, at + 1, "##") && g_str_has_prefix(name, word)) ||
                 (token_is(macro->outline, at - 1, "##") && g_str_has_suffix(name, word))) &&
                macro_parameter(macro, word) < 0 && word[1])
                raise_name(ascent, macro_name(macro));
        }
    }
}

static GPtrArray *pasting_macros(const Closure *c)
{
    GPtrArray *pasting = g_ptr_array_new();
    EACH_ITEM (Definition, definition, c->stream->definitions) {
        const Macro *macro = definition->macro;
        uint32_t at = macro ? macro->body : 0;
        while (macro && at < macro->end && !token_is(macro->outline, at, "##"))
            at++;
        if (macro && at < macro->end)
            g_ptr_array_add(pasting, definition->macro);
    }
    return pasting;
}

// The head of `struct Sum` names no function Sum.
static bool is_only_a_namesake(const Closure *c, const Mention *use)
{
    return use->item->kind == ITEM_CLASS && piece_text(c->stream, use->item->name) == use->name;
}

static void raise_users(Ascent *ascent, const GPtrArray *pasting)
{
    Closure *c = ascent->closure;
    while (ascent->names->len) {
        const char *name = ascent->cause = g_ptr_array_steal_index(ascent->names, 0);
        const bool is_of_function = g_hash_table_contains(ascent->of_functions, name);
        EACH_MENTION_OF(use, c, name)
        {
            if (!depends_on(c, use) || (is_of_function && is_only_a_namesake(c, use)))
                continue;
            if (!is_of_function || (!c->mentioned[use->item->id].leads_to_site && looks_like_call(c, use)))
                raise_item(ascent, use->item);
            else
                put_on_path(ascent, use->item);
        }
        EACH (Macro, macro, g_hash_table_lookup(c->macro_users, name))
            raise_name(ascent, macro_name(macro));
        raise_pasting_macros(ascent, pasting, name);
    }
}

static bool names_only_kernels(const Closure *c, const char *name)
{
    const GPtrArray *definers = index_definers(c->index, name);
    EACH (Item, definer, definers)
        if (!definer->is_kernel)
            return false;
    return definers;
}

static void raise_wanted_names(Ascent *ascent, GHashTable *names)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        if (ascent->is_past_kernels || !names_only_kernels(ascent->closure, name))
            raise_name(ascent, name);
}

static bool is_launcher_template(const Closure *c, const Item *item)
{
    return c->mentioned[item->id].is_launcher && item->is_template && facts_of(&c->slice, item)->on_path;
}

// Whatever else than a function names the template may make instances that libclang does not show.
static void raise_callers_of_launchers(Closure *c)
{
    g_autoptr(GPtrArray) templates = g_ptr_array_new();
    EACH (Item, item, c->index->items)
        if (is_launcher_template(c, item))
            g_ptr_array_add(templates, item);
    g_autoptr(GHashTable) followed = g_hash_table_new(NULL, NULL); // name -> whether its templates stand in
    EACH (Item, template, templates) {
        const char *name = piece_text(c->stream, template->name);
        if (g_hash_table_contains(followed, name))
            continue;
        bool stands_in =
            item_is_called_implicitly(c->index, template) || g_hash_table_contains(c->macro_users, name);
        EACH_MENTION_OF(use, c, name)
        {
            if (!depends_on(c, use))
                continue;
            const bool may_launch = use->item->kind == ITEM_FUNCTION && !use->item->is_kernel;
            stands_in |= !may_launch || use->part == IN_SKIPPED_TEXT;
            if (!may_launch || facts_of(&c->slice, use->item)->on_path)
                continue;
            facts_of(&c->slice, use->item)->on_path = true;
            c->mentioned[use->item->id].raised_by = name;
            c->mentioned[use->item->id].only_instantiates = c->mentioned[use->item->id].is_launcher = true;
            if (use->item->is_template)
                g_ptr_array_add(templates, use->item);
        }
        g_hash_table_insert(followed, (char *)name, GINT_TO_POINTER(stands_in));
    }
    EACH (Item, template, templates)
        facts_of(&c->slice, template)->stands_in =
            g_hash_table_lookup(followed, piece_text(c->stream, template->name));
}

// An explicit instantiation of a class makes instances of all its members.
static bool is_instantiated(const Closure *c, const Item *item)
{
    const char *names[] = {piece_text(c->stream, item->name), item->owner};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        EACH_MENTION_OF(use, c, names[i])
    if (use->item->instantiates && !piece_is(c->stream, use->item->first, "extern") &&
        g_ptr_array_find(use->item->defines, names[i], NULL) && (!i || use->item->name == NOWHERE))
        return true;
    return false;
}

// Such a template hands its functors and lambdas to the device without naming them.
static void find_launchers(Closure *c)
{
    g_autoptr(GPtrArray) launched = g_ptr_array_new();
    g_autoptr(GHashTable) followed = g_hash_table_new(NULL, NULL);
    EACH (Item, item, c->index->items)
        if (item->is_kernel && item->is_template)
            g_ptr_array_add(launched, item);
    EACH (Item, item, launched) {
        EACH (const char, name, item->defines) {
            if ((name == item->owner && !item_is_called_implicitly(c->index, item)) ||
                !g_hash_table_add(followed, (char *)name))
                continue;
            EACH_MENTION_OF(use, c, name)
            {
                ItemFacts *facts = facts_of(&c->slice, use->item);
                if (use->item->is_plain_host && use->item->is_template && !facts->launches) {
                    facts->launches = true;
                    g_ptr_array_add(launched, use->item);
                }
            }
        }
    }
}

void find_paths(Closure *c, const GArray *wanted, GHashTable *names)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_autoptr(GPtrArray) pasting = pasting_macros(c);
    g_autoptr(GHashTable) of_functions = g_hash_table_new(NULL, NULL);
    Ascent ascent = {c, waiting, NULL, false, of_functions};
    raise_wanted_names(&ascent, names);
    EACH_ITEM (uint32_t, at, wanted) {
        Item *item = index_item_at(c->index, *at);
        if (item && *at != item->name)
            raise_item(&ascent, item);
    }
    raise_users(&ascent, pasting);
    ascent.is_past_kernels = true;
    raise_wanted_names(&ascent, names);
    EACH (Item, item, c->index->items)
        if (item->is_kernel && c->mentioned[item->id].leads_to_site)
            raise_name(&ascent, piece_text(c->stream, item->name));
    raise_users(&ascent, pasting);
    raise_callers_of_launchers(c);
    find_launchers(c);
    EACH (Item, item, c->index->items)
        if (item->kind == ITEM_FUNCTION && item->is_template && facts_of(&c->slice, item)->on_path)
            facts_of(&c->slice, item)->stands_in |= is_instantiated(c, item);
}

// A launcher's template stands in for the instances that its callers would have made.
static void find_stand_ins(Closure *c)
{
    g_autoptr(GPtrArray) callers = g_ptr_array_new();
    EACH (Item, item, c->index->items)
        if (c->mentioned[item->id].is_launcher &&
            (!item->is_template || facts_of(&c->slice, item)->stands_in))
            g_ptr_array_add(callers, item);
    g_autoptr(GHashTable) followed = g_hash_table_new(NULL, NULL);
    EACH (Item, caller, callers) {
        EACH_MENTION_IN(use, c, caller)
        {
            EACH (Item, callee,
                  use->part != IN_HEAD && g_hash_table_add(followed, (char *)use->name)
                      ? index_definers(c->index, use->name)
                      : NULL) {
                if (is_launcher_template(c, callee) && !facts_of(&c->slice, callee)->stands_in) {
                    facts_of(&c->slice, callee)->stands_in = true;
                    g_ptr_array_add(callers, callee);
                }
            }
        }
    }
}

void closure_end_paths_at_launches(Closure *c)
{
    find_stand_ins(c);
    EACH (Item, item, c->index->items) {
        Mentioned *known = &c->mentioned[item->id];
        facts_of(&c->slice, item)->on_path &= !known->only_instantiates;
        facts_of(&c->slice, item)->stands_in &= !known->only_instantiates;
        known->by_tokens = known->is_launcher && !known->only_instantiates && known->raised_by &&
                           !item->is_constant && !has_lambda(c, item);
    }
    c->ends_at_launches = true;
    find_needs(c, 0);
}
