// Reads who mentions what. Names are compared as pointers: the lexer keeps one copy of each.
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

// False if the item has the name in that part already.
static bool mention(Closure *c, Item *item, ItemPart part, const char *name)
{
    const guint last = GPOINTER_TO_UINT(g_hash_table_lookup(c->users, name));
    if (last && mention_at(c, last)->item == item && mention_at(c, last)->part == part)
        return false;
    const Mention added = {name, item, part, last, c->mentioned[item->id].mentions};
    c->mentioned[item->id].mentions = c->mentions->len;
    g_hash_table_insert(c->users, (char *)name, GUINT_TO_POINTER(c->mentions->len));
    g_array_append_val(c->mentions, added);
    return true;
}

static ItemPart part_at(const Item *item, uint32_t at)
{
    return item->kind == ITEM_FUNCTION && at > item->body ? IN_BODY : IN_HEAD;
}

static void read_pieces(Closure *c, Item *item, GPtrArray *parameters)
{
    ItemFacts *facts = facts_of(&c->slice, item);
    g_ptr_array_set_size(parameters, 0);
    item_add_template_parameters(c->index, item, parameters);
    for (uint32_t at = item->first; at <= item->last; at++) {
        const Piece *piece = piece_at(c->stream, at);
        if (at == item->body && item->members)
            at = MAX(at, MIN(piece_partner(c->stream, at), item->last));
        if (piece->kind != TOKEN_NAME && piece->kind != TOKEN_STRING)
            continue;
        bool is_parameter = false;
        EACH (const char, parameter, parameters)
            is_parameter |= parameter == piece->text;
        if (is_parameter && !among(piece_text(c->stream, at - 1), ". -> :: template")) {
            c->slice.marks[at] |= MARK_PARAMETER;
            continue;
        }
        facts->reads_y_or_z |=
            may_read_y_or_z(piece->text, piece_text(c->stream, at + 1), piece_text(c->stream, at + 2));
        const bool is_new = piece->kind == TOKEN_STRING || mention(c, item, part_at(item, at), piece->text);
        facts->waits |=
            is_new && (piece->kind == TOKEN_STRING || piece->text[0] == '_') && may_wait(piece->text);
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
    mention(c, item, part_at(item, use->before), use->name.text);
    for (uint32_t at = use->name.token + 1; use->name.outline == use->close.outline &&
                                            use->name.context == use->close.context && at < use->close.token;
         at++)
        if (token_at(use->name.outline, at)->kind == TOKEN_NAME)
            mention(c, item, IN_SKIPPED_TEXT, token_at(use->name.outline, at)->text);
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
            mention(c, item, IN_SKIPPED_TEXT, name);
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
    g_autoptr(GPtrArray) parameters = g_ptr_array_new();
    EACH (Item, item, c->index->items)
        read_pieces(c, item, parameters);
    for (guint i = 1; i < c->stream->expansions->len; i++)
        read_expansion(c, expansion_at(c->stream, i));
    EACH_ITEM (Definition, definition, c->stream->definitions)
        if (definition->macro)
            add_macro(c, definition->macro);
    EACH_ITEM (ArmVisit, visit, c->stream->arms)
        if (closure_skips(c, visit))
            read_skipped_arm(c, visit);
}

// An operator or a `begin` outside a class comes with the classes that its head names.
static void attach_to_operands(Closure *c, Item *item)
{
    EACH_MENTION_IN(operand, c, item)
    {
        bool is_type = false;
        EACH (Item, definer, index_definers(c->index, operand->name))
            is_type |= !definer->parent &&
                       (definer->kind == ITEM_CLASS || (definer->is_alias && item->is_plain_host));
        if (is_type && operand->part == IN_HEAD) {
            g_ptr_array_add(item->defines, (char *)operand->name);
            multimap_add(c->index->definers, operand->name, item);
        }
    }
}

// A plain operator on the toolkit's types is needed only where they are. False if it names none.
static bool attach_to_foreign_operands(Closure *c, Item *item)
{
    bool is_attached = false;
    for (uint32_t at = item->name; !item->is_template && item->kind == ITEM_FUNCTION && at < item->body;
         at++) {
        const Piece *piece = piece_at(c->stream, at);
        if (piece->kind == TOKEN_NAME && !is_keyword(piece->text) &&
            among(piece_text(c->stream, at - 1), "( , const")) {
            multimap_add(c->dependents, piece->text, item);
            is_attached = true;
        }
    }
    return is_attached;
}

// As `operator<<(Reader &, int &)` does.
static bool may_write_number(const Stream *stream, const Item *operator)
{
    for (uint32_t at = operator->name + 3; at < MIN(operator->body, operator->last); at++)
        if (piece_is(stream, at, "&") && among(piece_text(stream, at - 1), "int unsigned long short") &&
            !piece_is(stream, at - 2, "const") && !piece_is(stream, at - 3, "const"))
            return !among(piece_text(stream, operator->name + 1), "( >>");
    return false;
}

Closure *closure_new(Sources *sources, ArmTexts *texts, Index *index, const GArray *wanted, GHashTable *names)
{
    Closure *c = g_new(Closure, 1);
    *c = (Closure){.stream = (Stream *)index->stream,
                   .index = index,
                   .sources = sources,
                   .texts = texts,
                   .slice = {index, g_new0(uint8_t, index->stream->count + 1),
                             g_new0(ItemFacts, index->items->len + 1), g_hash_table_new(NULL, NULL)},
                   .mentioned = g_new0(Mentioned, index->items->len + 1),
                   .mentions = g_array_set_size(
                       g_array_sized_new(FALSE, FALSE, sizeof(Mention), index->stream->count / 3), 1),
                   .users = g_hash_table_new(NULL, NULL),
                   .dependents = multimap_new(),
                   .roles = g_hash_table_new(NULL, NULL),
                   .macros = multimap_new(),
                   .macro_users = multimap_new(),
                   .entered = g_hash_table_new(NULL, NULL),
                   .everywhere = g_ptr_array_new()};
    read_mentions(c);
    EACH (Item, item, index->items) {
        const bool is_operator = item_is_free_operator(index, item);
        c->has_writing_operator |=
            piece_is(c->stream, item->name, "operator") && may_write_number(c->stream, item);
        if (is_operator || (!item->owner && item_is_called_implicitly(index, item)))
            attach_to_operands(c, item);
        for (uint32_t at = item->name + 2;
             item->members && !item->parent && piece_is(c->stream, item->name + 1, "<") &&
             at < MIN(item->bases, item->body);
             at++)
            if (index_definers(index, piece_text(c->stream, at)))
                multimap_add(c->dependents, piece_text(c->stream, at), item);
        bool is_idle = piece_is(c->stream, item->first, "static_assert") ||
                       (is_operator && !item->is_device && !piece_is(c->stream, item->first, "using"));
        if (!item->parent && !item->defines->len && !is_idle &&
            !(is_operator && attach_to_foreign_operands(c, item)))
            g_ptr_array_add(c->everywhere, item);
    }
    find_paths(c, wanted, names);
    return c;
}

void closure_free(Closure *c)
{
    EACH (Item, item, c->index->items) {
        g_clear_pointer(&facts_of(&c->slice, item)->unsteady, g_hash_table_unref);
        g_clear_pointer(&facts_of(&c->slice, item)->named_unseen, g_hash_table_unref);
    }
    GHashTable *tables[] = {c->users,       c->roles,   c->dependents,      c->macros,
                            c->macro_users, c->entered, c->slice.path_names};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_ptr_array_unref(c->everywhere);
    g_array_unref(c->mentions);
    g_free(c->mentioned);
    g_clear_pointer(&c->planned, planned_pass_free);
    g_free(c->slice.marks);
    g_free(c->slice.facts);
    if (!c->keeps_index)
        index_free(c->index);
    g_free(c);
}
