// Accounts for names by the index: a function on a path that is named where no node stands for it has callers
// that we do not know, unless it is the argument of a template that only calls it.
#include "lib/cuda/primitives.h"
#include "lib/lower/lowering.h"

bool is_unknown_name(const Lowering *l, uint32_t at)
{
    const Piece *piece = piece_at(l->stream, at);
    if (piece->kind != TOKEN_NAME || l->function->declaration->is_plain_host ||
        g_str_has_prefix(piece->text, "__") || is_keyword(piece->text) ||
        among(piece_text(l->stream, at - 1), ". -> ::") || variable_in_scope(l, piece->text) ||
        index_definers(l->parse->index, piece->text))
        return false;
    bool undeclared = g_hash_table_contains(l->parse->stubbed, piece->text);
    return undeclared &&
           (l->stream->missing->len || strchr(piece->text, '$') || !strpbrk(piece->text, G_CSET_a_2_z));
}

// Fills Parse.bases; NULL there stands for any class. True if some class has several.
static bool find_bases(Parse *parse)
{
    const Stream *stream = parse->stream;
    bool has_several = false;
    parse->bases = g_hash_table_new(NULL, NULL);
    EACH (Item, item, parse->index->items) {
        if (!item->members || item->bases == NOWHERE || !facts_of(parse->slice, item)->parsed)
            continue;
        for (uint32_t first = item->bases + 1, end; first < item->body; first = end + 1) {
            end = piece_next_comma(stream, first, item->body);
            has_several |= end < item->body || piece_is(stream, end - 1, "...");
            const char *name = piece_text(stream, called_name(stream, end));
            const GPtrArray *definers = index_definers(parse->index, name);
            bool is_class = definers != NULL;
            EACH (Item, definer, definers)
                is_class &= !definer->is_alias;
            g_hash_table_add(parse->bases, is_class ? (char *)name : NULL);
        }
    }
    return has_several;
}

// The index has no items for the members of a local class.
static void add_fields_of_local_heirs(Parse *parse, const Item *function)
{
    const Stream *stream = parse->stream;
    for (uint32_t at = function->body; at < function->last; at++) {
        if (!among(piece_text(stream, at), "struct class"))
            continue;
        const uint32_t open = piece_find(stream, at, function->last, "{ ;");
        const bool has_bases = piece_find(stream, at, open, ":") < open && piece_is(stream, open, "{");
        for (uint32_t name = open; has_bases && name < piece_partner(stream, open); name++)
            g_hash_table_add(parse->overlapping, (char *)piece_text(stream, name));
    }
}

// Fields are told apart by name alone. But an object may hold two classes with a field of one name, one class
// twice, or a class that the index lacks.
void find_overlapping_fields(Parse *parse)
{
    const bool has_several = find_bases(parse), has_any = g_hash_table_contains(parse->bases, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    parse->overlapping = g_hash_table_new(NULL, NULL);
    EACH (Item, item, parse->index->items) {
        if (item->kind == ITEM_FUNCTION && facts_of(parse->slice, item)->parsed)
            add_fields_of_local_heirs(parse, item);
        if (!item_is_field(item) || !facts_of(parse->slice, item)->parsed)
            continue;
        const bool is_derived = item->parent->bases != NOWHERE;
        const bool may_be_union = piece_at(parse->stream, item->parent->first)->context &&
                                  parse->slice->marks[item->parent->first] & MARK_UNSURE;
        const bool is_base =
            has_any || g_hash_table_contains(parse->bases, piece_text(parse->stream, item->parent->name));
        const bool may_clash =
            (is_base && (has_several || (is_derived && item->is_template))) || (is_derived && has_any);
        EACH (const char, name, is_base || is_derived || may_be_union ? item->defines : NULL)
            if (!g_hash_table_add(seen, (char *)name) || may_clash || may_be_union)
                g_hash_table_add(parse->overlapping, (char *)name);
    }
}

// Members of a union overlap, also through anonymous structs, and a bit-field is narrower than its type.
// Or, in another build, a member of a union.
static bool may_be_bit_field(const Parse *parse, uint32_t name)
{
    const Item *item = index_item_at(parse->index, name);
    return piece_is(parse->stream, name + 1, ":") ||
           (item && (facts_of(parse->slice, item)->incomplete ||
                     (item->parent && facts_of(parse->slice, item->parent)->is_redefined)));
}

bool field_may_overlap(const Parse *parse, CXCursor field, const char *name)
{
    EACH (Item, namesake, clang.Cursor_isNull(field) ? index_definers(parse->index, name) : NULL)
        for (const Item *class = namesake->parent; class; class = class->parent)
            if (piece_find(parse->stream, class->first, class->body, "union") < class->body)
                return true;
    CXCursor class = clang.getCursorSemanticParent(field);
    while (class.kind == CXCursor_StructDecl && clang.Cursor_isAnonymousRecordDecl(class))
        class = clang.getCursorSemanticParent(class);
    return class.kind == CXCursor_UnionDecl || g_hash_table_contains(parse->overlapping, name) ||
           (field.kind == CXCursor_FieldDecl && may_be_bit_field(parse, cursor_piece(parse, field)));
}

bool may_be_base(const Parse *parse, CXType type)
{
    CXCursor class = clang.getTypeDeclaration(clang.getCanonicalType(type));
    g_autofree char *name = string_from(clang.getCursorSpelling(class));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, parse->bases);
    for (gpointer base; g_hash_table_iter_next(&iterator, &base, NULL);)
        if (!base || same(base, name))
            return true;
    return false;
}

static bool names_function_on_path(const Parse *parse, uint32_t at)
{
    const char *name = piece_text(parse->stream, at);
    if (piece_at(parse->stream, at)->kind != TOKEN_NAME ||
        !g_hash_table_contains(parse->slice->path_names, name))
        return false;
    EACH (Item, item, index_definers(parse->index, name))
        if (item->kind == ITEM_CLASS || item->is_alias)
            return false;
    return true;
}

// The `(` of the parameters in `int (*name)(int)` within [first, end), or in the alias that it names.
static uint32_t pointer_parameters(const Parse *parse, uint32_t first, uint32_t end, uint32_t *name)
{
    const Stream *stream = parse->stream;
    uint32_t open = piece_find(stream, first, end, "("),
             close = open < end ? piece_partner(parse->stream, open) : NOWHERE;
    if (close < end && piece_is(stream, close + 1, "(")) {
        *name = close - 1;
        return close + 1;
    }
    *name = (open < end ? open : piece_find(stream, first, end, "=")) - 1;
    if (open < end)
        return open;
    uint32_t unused;
    const GPtrArray *aliases =
        end > first + 1 ? index_definers(parse->index, piece_text(stream, *name - 1)) : NULL;
    const Item *alias = aliases && aliases->len == 1 ? aliases->pdata[0] : NULL;
    return alias && alias->is_alias && alias->first != first
               ? pointer_parameters(parse, alias->first, alias->last, &unused)
               : NOWHERE;
}

// The pointer for parameter number `position` of a template, if the template does nothing but call it.
static Declaration *pointer_of(Parse *parse, const Item *template, int position)
{
    const Stream *stream = parse->stream;
    uint32_t end = piece_is(stream, template->first, "template") ? template->name : template->first,
             first = template->first + 2, name;
    for (; position > 0 && first < end; position--)
        first = piece_next_comma(stream, first, end) + 1;
    uint32_t last = MIN(piece_next_comma(stream, first, end), piece_find(stream, first, end, ">"));
    uint32_t open = first < end ? pointer_parameters(parse, first, last, &name) : NOWHERE;
    if (open == NOWHERE || piece_at(stream, name)->kind != TOKEN_NAME)
        return NULL;
    for (uint32_t at = template->name; at <= template->last; at++)
        if (piece_text(stream, at) == piece_text(stream, name) && !piece_is(stream, at + 1, "("))
            return NULL;
    Declaration *pointer = g_hash_table_lookup(parse->pointers, GUINT_TO_POINTER(name));
    if (pointer)
        return pointer;
    g_autofree char *identity = g_strdup_printf("pointer %u", name);
    pointer = declaration_new(parse, first, name, (CXCursor){.kind = CXCursor_InvalidFile});
    *pointer = (Declaration){.name = pointer->name,
                             .identity = arena_text(parse, identity),
                             .scope = "",
                             .first = first,
                             .last = last,
                             .at = name,
                             .open = open,
                             .close = piece_partner(parse->stream, open),
                             .body = NOWHERE,
                             .is_pointer = true,
                             .class_first = template->first,
                             .class_last = template->last};
    g_hash_table_insert(parse->pointers, GUINT_TO_POINTER(name), pointer);
    return pointer;
}

// The one function with a body that the name can mean; NULL if there are more or none.
static const Entry *only_definition(const Parse *parse, const char *name)
{
    const Entry *found = NULL;
    EACH (Entry, entry, g_hash_table_lookup(parse->by_name, name)) {
        if (entry->declaration->body != NOWHERE && found)
            return NULL;
        found = entry->declaration->body != NOWHERE ? entry : found;
    }
    return found && !clang.Cursor_isNull(found->cursor) ? found : NULL;
}

// Binds the arguments that follow the name of a template. One that is no plain function is bound as NULL.
static void bind_arguments(Parse *parse, uint32_t at)
{
    const Stream *stream = parse->stream;
    const GPtrArray *definers = index_definers(parse->index, piece_text(stream, at));
    uint32_t close =
        definers && definers->len == 1 ? piece_closing_angle(stream, at + 1, stream->count) : NOWHERE;
    int position = 0;
    for (uint32_t first = at + 2, end; close != NOWHERE && first < close; first = end + 1, position++) {
        end = piece_next_comma(stream, first, close);
        uint32_t name = piece_is(stream, end - 1, ">") ? called_name(stream, end) : end - 1;

        const Entry *function = name == NOWHERE ? NULL : only_definition(parse, piece_text(stream, name));
        Declaration *pointer = pointer_of(parse, definers->pdata[0], position);
        if (!pointer)
            continue;
        Binding *binding = arena_new(parse, sizeof *binding);
        *binding = (Binding){parse->arena->module.bindings, pointer, function ? function->declaration : NULL};
        parse->arena->module.bindings = binding;
        if (function)
            parse->claimed[name] = true;
    }
}

void bind_template_arguments(Parse *parse)
{
    const Stream *stream = parse->stream;
    parse->pointers = g_hash_table_new(NULL, NULL);
    for (uint32_t at = 0; at < stream->count; at++)
        if (piece_is(stream, at + 1, "<") && index_item_at(parse->index, at) &&
            facts_of(parse->slice, index_item_at(parse->index, at))->parsed)
            bind_arguments(parse, at);
}

Declaration *pointer_named(const Lowering *l, uint32_t name)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, l->parse->pointers);
    for (Declaration *pointer; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&pointer);)
        if (pointer->name == piece_text(l->stream, name) && pointer->class_first < name &&
            name < pointer->class_last)
            return pointer;
    return NULL;
}

static bool is_unevaluated(const Parse *parse, const Item *item, uint32_t at)
{
    for (uint32_t before = at - 1;
         before < at && before >= item->first && !among(piece_text(parse->stream, before), "; { }");
         before--) {
        if (among(piece_text(parse->stream, before), "using static_assert friend") &&
            piece_find(parse->stream, before, at, "=") == at)
            return true;
        // A mask would change the type in `decltype(&f)`.
        if (among(piece_text(parse->stream, before), "decltype sizeof noexcept") &&
            among(piece_text(parse->stream, at + 1), "( <") &&
            piece_partner(parse->stream, before + 1) > at && piece_is(parse->stream, before + 1, "("))
            return true;
    }
    return false;
}

static void add_stray(Parse *parse, uint32_t at, Declaration *function)
{
    Stray *stray = arena_new(parse, sizeof *stray);
    *stray = (Stray){parse->arena->module.strays, at, function};
    parse->arena->module.strays = stray;
}

// The index does not list local classes, so what another one's implicit constructor runs is not known.
static void find_local_holders(Parse *parse, const Declaration *constructor)
{
    const Stream *stream = parse->stream;
    const Item *around = index_item_at(parse->index, constructor->at);
    for (uint32_t at = constructor->class_last;
         around && around->body < constructor->at && around->kind == ITEM_FUNCTION && at < around->last;
         at++) {
        uint32_t open = among(piece_text(stream, at), "struct class union")
                            ? piece_find(stream, at, around->last, "{ ;")
                            : NOWHERE;
        for (uint32_t name = at; piece_is(stream, open, "{") && name < piece_partner(parse->stream, open);
             name++)
            if (piece_text(stream, name) == constructor->name)
                add_stray(parse, name, (Declaration *)constructor);
    }
}

void find_strays(Parse *parse)
{
    const Stream *stream = parse->stream;
    for (uint32_t at = 0; at < stream->count; at++) {
        const Item *item =
            parse->claimed[at] || !names_function_on_path(parse, at) ? NULL : index_item_at(parse->index, at);
        if (!item || !facts_of(parse->slice, item)->on_path || !facts_of(parse->slice, item)->is_lowered ||
            item->name == at || item->instantiates || piece_is(stream, at - 1, "~") ||
            piece_is(stream, at + 1, "::") ||
            (among(piece_text(stream, at - 1), ". ->") && !among(piece_text(stream, at + 1), "( <")) ||
            is_unevaluated(parse, item, at))
            continue;
        CXCursor cursor =
            clang.getCursor(parse->ast, clang.getLocation(parse->ast, parse->main_file, at + 1, 1));
        bool is_here = cursor_piece(parse, cursor) == at;
        CXCursor referenced = clang.getCursorReferenced(cursor);
        Declaration *function =
            is_here && !clang.isDeclaration(cursor.kind) ? declaration_for(parse, referenced) : NULL;
        if (is_here && !function &&
            (clang.isDeclaration(cursor.kind) || clang.isDeclaration(referenced.kind)))
            continue;
        add_stray(parse, at, function);
    }
    EACH (Entry, entry, parse->entries)
        if (entry->declaration->is_constructor && entry->declaration->class_name)
            find_local_holders(parse, entry->declaration);
}
