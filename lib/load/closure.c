// Names are compared as pointers: the lexer keeps one copy of each.
#include "lib/load/closure.h"
#include "lib/cuda/primitives.h"
#include "lib/pp/worlds.h"

bool closure_skips(const Closure *c, const ArmVisit *visit)
{
    const Arm *arm = arm_at(visit->outline, visit->arm);
    return !visit->taken && !token_is(visit->outline, arm->body + 1, "error") &&
           !arm_kept_because(c->sources, visit->outline, visit->arm);
}

Item *closure_item_around(const Closure *c, uint32_t before)
{
    Item *item = index_item_at(c->index, before);
    return item && item->first == before ? item->parent : item;
}

Item *closure_item_using(const Closure *c, const Expansion *use)
{
    return piece_token(piece_seen_from(c->stream, &use->name, 0))->in_directive
               ? NULL
               : index_item_at(c->index, use->before);
}

static void mention(Closure *c, Item *item, GPtrArray *list, const char *name)
{
    const GPtrArray *users = g_hash_table_lookup(c->users, name);
    if (users && users->pdata[users->len - 1] == item && list != c->mentioned[item->id].body)
        return;
    if (!list->len || list->pdata[list->len - 1] != name)
        g_ptr_array_add(list, (char *)name);
    multimap_add(c->users, name, item);
}

static GPtrArray *part_at(const Closure *c, const Item *item, uint32_t at)
{
    return item->kind == ITEM_FUNCTION && at > item->body ? c->mentioned[item->id].body
                                                          : c->mentioned[item->id].head;
}

static void read_pieces(Closure *c, Item *item)
{
    ItemFacts *facts = facts_of(&c->slice, item);
    g_autoptr(GHashTable) in_body = item->kind == ITEM_FUNCTION ? g_hash_table_new(NULL, NULL) : NULL;
    for (uint32_t at = item->first; at <= item->last; at++) {
        const Piece *piece = piece_at(c->stream, at);
        if (at == item->body && item->members)
            at = MAX(at, MIN(piece_partner(c->stream, at), item->last));
        if (piece->kind != TOKEN_NAME && piece->kind != TOKEN_STRING)
            continue;
        facts->reads_y_or_z |=
            may_read_y_or_z(piece->text, piece_text(c->stream, at + 1), piece_text(c->stream, at + 2));
        facts->waits |= (piece->text[0] == '_' || piece->kind == TOKEN_STRING) && may_wait(piece->text);
        if (piece->kind == TOKEN_NAME &&
            (!in_body || at < item->body || g_hash_table_add(in_body, (char *)piece->text)))
            mention(c, item, part_at(c, item, at), piece->text);
        // The edit will name the `_sync` form, of which the project may have overloads.
        const Primitive *primitive = piece->text[0] == '_' ? primitive_find(piece->text) : NULL;
        if (primitive && primitive->sync_name)
            mention(c, item, part_at(c, item, at),
                    g_string_chunk_insert_const(c->sources->strings, primitive->sync_name));
    }
}

static void add_macro(Closure *c, Macro *macro)
{
    multimap_add(c->macros, macro_name(macro), macro);
    for (uint32_t at = macro->body; at < macro->end; at++) {
        const Token *token = token_at(macro->outline, at);
        if (token->kind == TOKEN_NAME && macro_parameter(macro, token->text) < 0)
            multimap_add(c->macro_users, token->text, macro);
    }
}

// Another definition of the macro may use an argument that this one drops.
static void read_expansion(Closure *c, const Expansion *use)
{
    Item *item = closure_item_using(c, use);
    if (!item)
        return;
    mention(c, item, part_at(c, item, use->before), use->name.text);
    for (uint32_t at = use->name.token + 1; use->name.outline == use->close.outline &&
                                            use->name.context == use->close.context && at < use->close.token;
         at++)
        if (token_at(use->name.outline, at)->kind == TOKEN_NAME)
            mention(c, item, c->mentioned[item->id].unseen, token_at(use->name.outline, at)->text);
}

static void read_skipped_arm(Closure *c, const ArmVisit *visit)
{
    Item *item = closure_item_around(c, visit->before);
    item = item && item->kind == ITEM_CLASS ? NULL : item;
    g_autoptr(GPtrArray) texts = arm_texts_of(c->texts, visit->outline, visit->arm, c->entered);
    EACH (ArmText, text, texts) {
        EACH (Macro, macro, text->bodies)
            add_macro(c, macro);
        EACH (const char, name, item ? text->mentioned : NULL)
            mention(c, item, c->mentioned[item->id].unseen, name);
        if (item) {
            facts_of(&c->slice, item)->reads_y_or_z |= text->reads_y_or_z;
            facts_of(&c->slice, item)->waits |= text->waits;
        }
    }
}

static void read_mentions(Closure *c)
{
    EACH_ITEM (FileVisit, visit, c->stream->files)
        g_hash_table_add(c->entered, visit->outline);
    EACH (Item, item, c->index->items) {
        c->mentioned[item->id] =
            (Mentioned){g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new(), NULL, false, false};
        read_pieces(c, item);
    }
    for (guint i = 1; i < c->stream->expansions->len; i++)
        read_expansion(c, expansion_at(c->stream, i));
    EACH_ITEM (Definition, definition, c->stream->definitions)
        if (definition->macro)
            add_macro(c, definition->macro);
    EACH_ITEM (ArmVisit, visit, c->stream->arms)
        if (closure_skips(c, visit))
            read_skipped_arm(c, visit);
}

static bool is_operator(const Closure *c, const Item *item)
{
    return !item->parent && !item->owner && piece_is(c->stream, item->name, "operator");
}

// An operator or a `begin` outside a class comes with the classes that its head names.
static void attach_operator(Closure *c, Item *item)
{
    EACH (const char, name, c->mentioned[item->id].head) {
        bool is_type = false;
        EACH (Item, definer, index_definers(c->index, name))
            is_type |= !definer->parent &&
                       (definer->kind == ITEM_CLASS || (definer->is_alias && item->is_plain_host));
        if (is_type) {
            g_ptr_array_add(item->defines, (char *)name);
            multimap_add(c->index->definers, name, item);
        }
    }
}

typedef struct {
    Closure *closure;
    GPtrArray *names;    // those whose users are still to be visited
    const char *cause;   // the name at hand
    GHashTable *of_host; // the names that only plain host functions have put on a path
} Ascent;

static void raise_name(Ascent *ascent, const char *name)
{
    if (name && (g_hash_table_add(ascent->closure->slice.path_names, (char *)name) ||
                 g_hash_table_remove(ascent->of_host, name)))
        g_ptr_array_add(ascent->names, (char *)name);
}

static void raise_host_name(Ascent *ascent, const char *name)
{
    if (g_hash_table_contains(ascent->closure->slice.path_names, name))
        return;
    raise_name(ascent, name);
    g_hash_table_add(ascent->of_host, (char *)name);
}

// The callers of a host template matter only for the instances that they make. Where they are not followed,
// the template as written stands in for those.
static void stand_in_for_instances(Closure *c, const char *name)
{
    EACH (Item, definer, index_definers(c->index, name))
        facts_of(&c->slice, definer)->instantiated |=
            definer->is_plain_host && definer->is_template && facts_of(&c->slice, definer)->on_path;
}

static bool makes_host_lambda(const Closure *c, const Item *item)
{
    for (uint32_t at = item->body;
         !item->is_device && !item->is_kernel && item->kind == ITEM_FUNCTION && at < item->last; at++)
        if (piece_is(c->stream, at, "[") && among(piece_text(c->stream, at - 1), "( , = { return"))
            return true;
    return false;
}

static void raise_item(Ascent *ascent, Item *item)
{
    Closure *c = ascent->closure;
    ItemFacts *facts = facts_of(&c->slice, item);
    if (facts->on_path)
        return;
    facts->on_path = true;
    c->mentioned[item->id].raised_by = ascent->cause;
    c->has_nameless_callees |=
        (!item->is_plain_host && item_is_called_implicitly(c->index, item)) || makes_host_lambda(c, item);
    EACH (Item, member, item->members)
        if (member->kind == ITEM_FUNCTION)
            raise_item(ascent, member);
    if (item_is_root(item) || item->instantiates)
        return;
    if (item->is_plain_host) {
        facts->instantiated |= item_is_called_implicitly(c->index, item);
        if (!facts->instantiated)
            raise_host_name(ascent, piece_text(c->stream, item->name));
        return;
    }
    // Outside its class, a field or a member type is reached only through the class.
    if (item->parent && item->owner && (item_is_field(item) || item->is_alias)) {
        EACH (const char, name, item->defines)
            EACH (Item, user, g_hash_table_lookup(c->users, name))
                if (user->owner == item->owner || item_outermost(user) == item_outermost(item))
                    raise_item(ascent, user);
        raise_name(ascent, item->owner);
        return;
    }
    bool by_its_class = item->kind != ITEM_FUNCTION || item_is_called_implicitly(c->index, item);
    EACH (const char, name, item->defines)
        if (name != item->owner || by_its_class)
            raise_name(ascent, name);
    // Whoever holds an object of the class may run this, and so may its other members.
    if (by_its_class && !item->is_alias && !item->is_constant)
        raise_name(ascent, item->owner);
    EACH (Item, other,
          is_operator(c, item) && !item->defines->len && !c->stops_short ? c->index->items : NULL)
        if (other->kind == ITEM_FUNCTION && !other->is_plain_host)
            raise_item(ascent, other);
}

// A prototype calls nothing but in its defaults, and no item depends on the name that it declares.
static bool depends_on(const Closure *c, const Item *user, const char *name)
{
    if (user->kind == ITEM_FUNCTION || user->instantiates)
        return !g_ptr_array_find(user->defines, name, NULL) || name == user->owner ||
               g_ptr_array_find(c->mentioned[user->id].body, name, NULL) || user->instantiates;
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

// A launcher named `run` would put all of a template library on a path.
static bool is_common_host_name(const Ascent *ascent, const char *name)
{
    enum { MOST_USERS = 100 };
    const GPtrArray *users = g_hash_table_lookup(ascent->closure->users, name);
    return users && users->len > MOST_USERS && g_hash_table_contains(ascent->of_host, name);
}

static bool is_left_short(const Closure *c, const char *name)
{
    enum { MOST_USERS = 30 };
    const GPtrArray *users = g_hash_table_lookup(c->users, name);
    return c->stops_short && users && users->len > MOST_USERS;
}

static void ascend(Closure *c, const GArray *wanted, GHashTable *names)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_autoptr(GPtrArray) unfollowed = g_ptr_array_new();
    g_autoptr(GPtrArray) pasting = pasting_macros(c);
    g_autoptr(GHashTable) of_host = g_hash_table_new(NULL, NULL);
    Ascent ascent = {c, waiting, NULL, of_host};
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        raise_name(&ascent, name);
    EACH_ITEM (uint32_t, at, wanted) {
        Item *item = index_item_at(c->index, *at);
        if (item && *at != item->name)
            raise_item(&ascent, item);
    }
    EACH (const char, name, waiting) {
        ascent.cause = name;
        if (is_left_short(c, name))
            continue;
        if (is_common_host_name(&ascent, name)) {
            g_ptr_array_add(unfollowed, (char *)name);
            continue;
        }
        bool is_host_name = g_hash_table_contains(of_host, name);
        EACH (Item, user, g_hash_table_lookup(c->users, name)) {
            if (!depends_on(c, user, name))
                continue;
            if (is_host_name && (user->is_device || user->is_kernel || user->kind != ITEM_FUNCTION))
                g_ptr_array_add(unfollowed, (char *)name);
            else
                raise_item(&ascent, user);
        }
        EACH (Macro, macro, g_hash_table_lookup(c->macro_users, name))
            raise_name(&ascent, macro_name(macro));
        raise_pasting_macros(&ascent, pasting, name);
    }
    EACH (const char, name, unfollowed)
        if (g_hash_table_contains(of_host, name))
            stand_in_for_instances(c, name);
    // Their mentions must not count as weighed.
    EACH (const char, name, waiting)
        if (is_left_short(c, name))
            g_hash_table_remove(c->slice.path_names, name);
}

// An explicit instantiation of a class makes instances of all its members.
static void find_instantiated(Closure *c)
{
    EACH (Item, item, c->index->items) {
        if (item->kind != ITEM_FUNCTION || !item->is_template || !facts_of(&c->slice, item)->on_path)
            continue;
        const char *names[] = {piece_text(c->stream, item->name), item->owner};
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            EACH (Item, user, g_hash_table_lookup(c->users, names[i]))
                facts_of(&c->slice, item)->instantiated |=
                    user->instantiates && !piece_is(c->stream, user->first, "extern") &&
                    g_ptr_array_find(user->defines, names[i], NULL) && (!i || user->name == NOWHERE);
    }
}

// Such a template hands its functors and lambdas to the device without naming them.
static void find_launchers(Closure *c)
{
    g_autoptr(GPtrArray) launched = g_ptr_array_new();
    EACH (Item, item, c->index->items)
        if (item->is_kernel && item->is_template)
            g_ptr_array_add(launched, item);
    EACH (Item, item, launched) {
        EACH (const char, name, item->defines) {
            EACH (Item, user,
                  name != item->owner || item_is_called_implicitly(c->index, item)
                      ? g_hash_table_lookup(c->users, name)
                      : NULL) {
                ItemFacts *facts = facts_of(&c->slice, user);
                if (user->is_plain_host && user->is_template && !facts->launches) {
                    facts->launches = true;
                    g_ptr_array_add(launched, user);
                }
            }
        }
    }
}

bool closure_needs_body(const Closure *c, const Item *item)
{
    const ItemFacts *facts = facts_of(&c->slice, item);
    return !item->is_plain_host || item->is_constant || facts->on_path ||
           (facts->launches && c->has_nameless_callees);
}

static bool is_member(const Closure *c, const Item *item)
{
    EACH (Item, owner, item->owner ? index_definers(c->index, item->owner) : NULL)
        if (owner->kind == ITEM_CLASS)
            return true;
    return item->parent;
}

void closure_providers(const Closure *c, const char *name, GPtrArray *items)
{
    // A member comes with its class, which some type names, unless a template calls it on an unknown one.
    EACH (Item, definer, index_definers(c->index, name)) {
        bool stands_alone = (!definer->parent && (name == definer->owner || definer->kind != ITEM_FUNCTION ||
                                                  !is_member(c, definer))) ||
                            (definer->is_static && definer->kind == ITEM_FUNCTION &&
                             piece_find(c->stream, definer->first, definer->name, "friend") < definer->name);
        if (stands_alone || (definer->kind == ITEM_FUNCTION && facts_of(&c->slice, definer)->on_path))
            g_ptr_array_add(items, closure_unit_of(c, definer));
    }
}

void closure_dependencies(const Closure *c, const Item *item, GPtrArray *names)
{
    if (c->mentioned[item->id].by_tokens) {
        EACH (const char, name, c->mentioned[item->id].body)
            if (g_hash_table_contains(c->slice.path_names, name))
                g_ptr_array_add(names, (char *)name);
        return;
    }
    g_ptr_array_extend(names, c->mentioned[item->id].head, NULL, NULL);
    if (closure_needs_body(c, item))
        g_ptr_array_extend(names, c->mentioned[item->id].body, NULL, NULL);
    EACH (Item, member, item->members)
        closure_dependencies(c, member, names);
}

static void need(Closure *c, const Item *item)
{
    c->mentioned[item->id].needed = true;
    c->size += item->parent || c->mentioned[item->id].by_tokens ? 0 : item->last - item->first + 1;
    EACH (Item, member, item->members)
        need(c, member);
}

void closure_descend(Closure *c, const GPtrArray *roots)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_hash_table_remove_all(c->needed_names);
    c->size = 0;
    EACH (Item, item, c->index->items)
        c->mentioned[item->id].needed = false;
    EACH (Item, root, roots)
        g_ptr_array_add(items, closure_unit_of(c, root));
    if (roots->len)
        g_ptr_array_extend(items, c->everywhere, NULL, NULL);
    EACH_ITEM (FileVisit, visit, c->stream->files)
        if (visit->chosen_by && roots->len)
            g_hash_table_add(c->needed_names, (char *)visit->chosen_by);
    EACH (Item, item, items) {
        if (c->mentioned[item->id].needed)
            continue;
        need(c, item);
        g_ptr_array_set_size(names, 0);
        closure_dependencies(c, item, names);
        EACH (const char, name, names)
            if (g_hash_table_add(c->needed_names, (char *)name))
                closure_providers(c, name, items);
    }
}

static void descend_from_paths(Closure *c)
{
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    EACH (Item, item, c->index->items)
        if (facts_of(&c->slice, item)->on_path)
            g_ptr_array_add(roots, item);
    closure_descend(c, roots);
}

static bool only_leads_to_launch(const Closure *c, const Item *item)
{
    if (!item->is_plain_host || item->is_constant || !c->mentioned[item->id].raised_by ||
        item_is_called_implicitly(c->index, item))
        return false;
    for (uint32_t at = item->body; at < item->last; at++)
        if (piece_is(c->stream, at, "__device__"))
            return false;
    return item->kind == ITEM_FUNCTION;
}

void closure_leave_host_code(Closure *c)
{
    EACH (Item, item, c->index->items)
        c->mentioned[item->id].by_tokens = only_leads_to_launch(c, item);
    descend_from_paths(c);
}

Closure *closure_new(Sources *sources, ArmTexts *texts, Index *index, const GArray *wanted, GHashTable *names,
                     bool stops_short)
{
    Closure *c = g_new(Closure, 1);
    *c = (Closure){.stream = (Stream *)index->stream,
                   .index = index,
                   .sources = sources,
                   .texts = texts,
                   .stops_short = stops_short,
                   .slice = {index, g_new0(uint8_t, index->stream->count + 1),
                             g_new0(ItemFacts, index->items->len + 1), g_hash_table_new(NULL, NULL)},
                   .mentioned = g_new0(Mentioned, index->items->len + 1),
                   .users = multimap_new(),
                   .macros = multimap_new(),
                   .macro_users = multimap_new(),
                   .needed_names = g_hash_table_new(NULL, NULL),
                   .entered = g_hash_table_new(NULL, NULL),
                   .everywhere = g_ptr_array_new()};
    read_mentions(c);
    EACH (Item, item, index->items) {
        if (is_operator(c, item) || (!item->owner && item_is_called_implicitly(index, item)))
            attach_operator(c, item);
        bool is_idle =
            piece_is(c->stream, item->first, "static_assert") ||
            (is_operator(c, item) && !item->is_device && !piece_is(c->stream, item->first, "using"));
        if (!item->parent && !item->defines->len && !is_idle)
            g_ptr_array_add(c->everywhere, item);
    }
    ascend(c, wanted, names);
    find_instantiated(c);
    find_launchers(c);
    descend_from_paths(c);
    return c;
}

void closure_free(Closure *c)
{
    EACH (Item, item, c->index->items) {
        g_ptr_array_unref(c->mentioned[item->id].head);
        g_ptr_array_unref(c->mentioned[item->id].body);
        g_ptr_array_unref(c->mentioned[item->id].unseen);
        g_clear_pointer(&facts_of(&c->slice, item)->unsteady, g_hash_table_unref);
    }
    GHashTable *tables[] = {c->users,        c->macros,  c->macro_users,
                            c->needed_names, c->entered, c->slice.path_names};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_ptr_array_unref(c->everywhere);
    g_free(c->mentioned);
    g_clear_pointer(&c->planned, planned_pass_free);
    g_free(c->slice.marks);
    g_free(c->slice.facts);
    index_free(c->index);
    g_free(c);
}
