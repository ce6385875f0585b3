// Each item is read once from left to right, stepping over brackets. The first `{` that follows a parameter
// list opens a function's body; one that follows `struct` or `class` opens members, which are items too.
#include "lib/model/index.h"
#include "lib/cuda/primitives.h"

typedef struct {
    Item *parent;
    guint scope;
    bool has_c_linkage;
} Scope;

// What has been read of one item.
typedef struct {
    Item *item;
    uint32_t key;       // `struct`, `class`, `union` or `enum`
    uint32_t type_name; // the last name after that
    bool in_value;      // after the `=` of a declarator
    bool has_parameters;
} Reading;

bool is_builtin_type_word(const char *word)
{
    return among(word, "void bool char short int long float double signed unsigned const volatile");
}

bool is_keyword(const char *word)
{
    static GOnce keywords = G_ONCE_INIT;
    static const char list[] =
        "auto typedef typename template struct class union enum using namespace friend static extern inline "
        "constexpr consteval constinit explicit virtual mutable register public private protected final "
        "override "
        "noexcept throw decltype sizeof alignof alignas static_assert requires return if else for while do "
        "switch "
        "case default break continue goto new delete this true false nullptr operator asm typeof __typeof__ "
        "__attribute__ __align__ __builtin_align__ __device__ __host__ __global__ __shared__ __constant__ "
        "__managed__ "
        "__forceinline__ __forceinline __noinline__ __inline__ __inline __restrict__ __restrict __cdecl";
    return is_builtin_type_word(word) ||
           g_hash_table_contains(g_once(&keywords, (GThreadFunc)word_set_new, (char *)list), word);
}

GHashTable *multimap_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
}

void multimap_add(GHashTable *table, const void *key, void *item)
{
    GPtrArray *list = g_hash_table_lookup(table, key);
    if (!list)
        g_hash_table_insert(table, (void *)key, list = g_ptr_array_new());
    if (!list->len || list->pdata[list->len - 1] != item)
        g_ptr_array_add(list, item);
}

// The last piece of the group that opens at `at`; `at` itself if none does.
static uint32_t group_end(const Index *index, uint32_t at)
{
    uint32_t partner = piece_partner(index->stream, at);
    return partner != NOWHERE && partner > at ? partner : at;
}

// The last piece of the template arguments after the name at `at`; `at` itself if it has none.
static uint32_t arguments_end(const Index *index, uint32_t name, uint32_t end)
{
    const Stream *stream = index->stream;
    int depth = 0;
    for (uint32_t at = name + 1; at < end && piece_is(stream, name + 1, "<"); at = group_end(index, at) + 1) {
        const char *text = piece_text(stream, at);
        if (*text == ';' || (*text == '{' && !among(piece_text(stream, group_end(index, at) + 1), ", > >>")))
            break;
        if (same(text, "<") && piece_at(stream, at - 1)->kind == TOKEN_NAME)
            depth++;
        else if (among(text, "> >> >>>") && (depth -= (int)strlen(text)) <= 0)
            return at;
    }
    return name;
}

static void define(Item *item, const char *name)
{
    if (!is_keyword(name) && !g_ptr_array_find(item->defines, name, NULL))
        g_ptr_array_add(item->defines, (char *)name);
}

static void read_enumerators(const Index *index, Item *item, uint32_t open)
{
    for (uint32_t at = open + 1; at < group_end(index, open); at = group_end(index, at) + 1)
        if (piece_at(index->stream, at)->kind == TOKEN_NAME &&
            among(piece_text(index->stream, at - 1), "{ ,"))
            define(item, piece_text(index->stream, at));
    item->is_constant = true;
}

static void read_items(Index *index, uint32_t at, uint32_t end, Scope scope);

// True if the brace opens a function's body, and so ends the item.
static bool read_brace(Index *index, Reading *r, uint32_t at)
{
    const Stream *stream = index->stream;
    Item *item = r->item;
    const Piece *before = piece_at(stream, at - 1);
    if (r->in_value)
        return false;
    if (r->has_parameters) {
        bool initialises = item->bases != NOWHERE && (before->kind == TOKEN_NAME || before->text[0] == '>');
        item->kind = initialises ? item->kind : ITEM_FUNCTION;
        item->body = initialises ? NOWHERE : at;
        return !initialises;
    }
    if (r->key == NOWHERE) {
        item->value = MIN(item->value, at);
    } else if (piece_is(stream, r->key, "enum")) {
        read_enumerators(index, item, at);
    } else if (!item->members) {
        item->kind = ITEM_CLASS;
        item->name = r->type_name;
        item->body = at;
        item->members = g_ptr_array_new();
        read_items(index, at + 1, group_end(index, at), (Scope){item, item->scope, false});
    }
    r->key = NOWHERE;
    return false;
}

// `Outer<T>::name`: the definition belongs to Outer.
static void read_owner(const Stream *stream, Item *item, uint32_t name)
{
    uint32_t link = name - 1 - piece_is(stream, name - 1, "~");
    for (bool nearest = true; piece_is(stream, link, "::") && !item->is_alias; nearest = false) {
        uint32_t owner = called_name(stream, link);
        if (owner == NOWHERE || owner < item->first || is_keyword(piece_text(stream, owner)))
            return;
        item->owner = nearest ? piece_text(stream, owner) : item->owner;
        define(item, piece_text(stream, owner));
        link = owner - 1;
    }
}

static uint32_t read_operator(const Index *index, Reading *r, uint32_t at, uint32_t end)
{
    uint32_t open = MIN(at + 2, end);
    while (open < end && !among(piece_text(index->stream, open), "( ;"))
        open++;
    r->item->name = at;
    r->has_parameters = true;
    read_owner(index->stream, r->item, at);
    return open - 1;
}

static void read_keyword(const Stream *stream, Reading *r, uint32_t at)
{
    Item *item = r->item;
    const char *word = piece_text(stream, at);
    item->is_device |= same(word, "__device__");
    item->is_kernel |= same(word, "__global__");
    item->is_static |= among(word, "static friend");
    item->is_alias |= among(word, "typedef using namespace");
    item->is_constant |= among(word, "constexpr consteval auto") ||
                         (same(word, "const") && (!item->parent || item->is_static));
    if (r->key == NOWHERE && !r->has_parameters && among(word, "struct class union enum"))
        r->key = at;
}

// As in `bool (isnan)(float x)`, which keeps a macro of that name from expanding.
static bool opens_bracketed_name(const Stream *stream, uint32_t open)
{
    const Piece *before = piece_at(stream, open - 1);
    return piece_is(stream, open, "(") && piece_at(stream, open + 1)->kind == TOKEN_NAME &&
           piece_is(stream, open + 2, ")") && piece_is(stream, open + 3, "(") &&
           (is_builtin_type_word(before->text) || among(before->text, "> >> & *"));
}

// Returns the last piece that it has read.
static uint32_t read_name(const Index *index, Reading *r, uint32_t at, uint32_t end)
{
    const Stream *stream = index->stream;
    Item *item = r->item;
    const char *word = piece_text(stream, at);
    uint32_t last = arguments_end(index, at, end);
    const char *next = piece_text(stream, last + 1);
    if (same(word, "operator"))
        return read_operator(index, r, at, end);
    if (same(word, "template") && !piece_is(stream, at - 1, "::")) {
        item->is_template = true;
        item->instantiates |= !piece_is(stream, at + 1, "<");
    }
    if (is_keyword(word)) {
        read_keyword(stream, r, at);
        return last;
    }
    if (item->bases != NOWHERE && !item->members && (r->has_parameters || r->key != NOWHERE))
        return last;
    if (r->key != NOWHERE && !same(next, "("))
        r->type_name = at;
    if (!among(next, "; , = [ ( { : final __attribute__") || opens_bracketed_name(stream, last + 1))
        return last;
    define(item, word);
    read_owner(stream, item, at);
    // In `struct ALIGNED(8) Name {` the brackets are those of a macro from a missing header.
    if (same(next, "(") && (r->key == NOWHERE || at != r->key + 1) &&
        !among(piece_text(stream, last + 2), "* &") && !item->is_alias) {
        item->name = piece_is(stream, at - 1, "~") ? at - 1 : at;
        r->has_parameters = true;
    }
    return last;
}

// The name in `(*name)`, `(&name)[4]` or `(Class::*name)`.
static void read_nested_declarator(const Index *index, Item *item, uint32_t open)
{
    const Stream *stream = index->stream;
    for (uint32_t at = open + 1; at < group_end(index, open) && at < open + 6; at++)
        if (piece_at(stream, at)->kind == TOKEN_NAME && among(piece_text(stream, at + 1), ") [ (") &&
            among(piece_text(stream, group_end(index, open) + 1), "( ["))
            define(item, piece_text(stream, at));
}

static uint32_t read_item(Index *index, uint32_t first, uint32_t end, Scope scope)
{
    const Stream *stream = index->stream;
    Item *item = g_new(Item, 1), *parent = scope.parent;
    *item = (Item){.id = index->items->len,
                   .kind = ITEM_OTHER,
                   .parent = parent,
                   .first = first,
                   .name = NOWHERE,
                   .body = NOWHERE,
                   .value = NOWHERE,
                   .bases = NOWHERE,
                   .scope = scope.scope,
                   .defines = g_ptr_array_new(),
                   .owner = parent && parent->name != NOWHERE ? piece_text(stream, parent->name) : NULL,
                   .is_template = parent && parent->is_template,
                   .has_c_linkage = scope.has_c_linkage || (piece_is(stream, first, "extern") &&
                                                            piece_is(stream, first + 1, "\"C\""))};
    g_ptr_array_add(index->items, item);
    if (parent)
        g_ptr_array_add(parent->members, item);
    Reading r = {item, NOWHERE, NOWHERE, false, false};
    uint32_t at = first;
    for (; at < end && !piece_is(stream, at, ";"); at = group_end(index, at) + 1) {
        const Piece *piece = piece_at(stream, at);
        // What comes before `namespace` is a macro from a missing header.
        if (at > first && same(piece->text, "namespace") && !piece_is(stream, at - 1, "using")) {
            at--;
            break;
        }
        if (piece->kind == TOKEN_NAME && !r.in_value) {
            uint32_t last = read_name(index, &r, at, end);
            at = bracket_step(piece_text(stream, last)) > 0 ? at : last;
        } else if (same(piece->text, "{") && read_brace(index, &r, at)) {
            at = group_end(index, at);
            break;
        } else if (same(piece->text, "=")) {
            r.in_value = true;
            item->value = MIN(item->value, at);
        } else if (same(piece->text, ",") && item->bases == NOWHERE) {
            r.in_value = false;
        } else if (same(piece->text, ":") && !r.in_value && (r.has_parameters || r.key != NOWHERE)) {
            item->bases = MIN(item->bases, at);
        } else if (same(piece->text, "(") && !r.in_value && !r.has_parameters) {
            read_nested_declarator(index, item, at);
            r.has_parameters = !item->is_alias && opens_bracketed_name(stream, at);
            item->name = r.has_parameters ? at + 1 : item->name;
        }
    }
    item->last = MIN(at, end - 1);
    if (piece_is(stream, first, "using") && piece_is(stream, first + 1, "namespace"))
        g_ptr_array_set_size(item->defines, 0);
    return item->last;
}

// The `{` of the namespace or the `extern "C"` block that starts at `at`; NOWHERE if none does.
static uint32_t scope_brace(const Stream *stream, uint32_t at, uint32_t end)
{
    if (piece_is(stream, at, "extern") && piece_at(stream, at + 1)->kind == TOKEN_STRING)
        return piece_is(stream, at + 2, "{") ? at + 2 : NOWHERE;
    uint32_t brace = piece_is(stream, at + piece_is(stream, at, "inline"), "namespace")
                         ? piece_find(stream, at, end, "{ ; =")
                         : end;
    return brace < end && piece_is(stream, brace, "{") ? brace : NOWHERE;
}

static void read_items(Index *index, uint32_t at, uint32_t end, Scope scope)
{
    const Stream *stream = index->stream;
    for (; at < end; at++) {
        const Piece *piece = piece_at(stream, at);
        uint32_t brace = scope.parent ? NOWHERE : scope_brace(stream, at, end);
        if (brace != NOWHERE) {
            Scope inner = {NULL, scope.scope, scope.has_c_linkage || piece_is(stream, at + 1, "\"C\"")};
            // A macro need not give `inline` in every build.
            if ((same(piece->text, "namespace") || (same(piece->text, "inline") && piece->context)) &&
                !piece_is(stream, brace - 1, "namespace")) {
                inner.scope = scope.scope * 31 + g_str_hash(piece_text(stream, brace - 1));
                g_hash_table_insert(index->outer_scopes, GUINT_TO_POINTER(inner.scope),
                                    GUINT_TO_POINTER(scope.scope));
            }
            read_items(index, brace + 1, group_end(index, brace), inner);
            at = group_end(index, brace);
        } else if (among(piece->text, "public protected private") && piece_is(stream, at + 1, ":")) {
            at++;
        } else if (!(piece->flags & PIECE_INCLUDE) && !among(piece->text, "; }")) {
            at = read_item(index, at, end, scope);
        }
    }
}

// A name in its head that nothing defines may be a macro for `__device__`, from a missing header.
static bool is_plain_host(const Index *index, const Item *item)
{
    const Stream *stream = index->stream;
    if (item->kind != ITEM_FUNCTION || item->is_device || item->is_kernel)
        return false;
    for (uint32_t at = item->first; at < item->name; at = arguments_end(index, at, item->name) + 1) {
        const char *word = piece_text(stream, at);
        bool like_macro = word[0] == '_' || strchr(word, '$') ||
                          (word[1] && g_ascii_isupper(word[0]) && !strpbrk(word, G_CSET_a_2_z));
        if (like_macro && !is_keyword(word) && !index_definers(index, word))
            return false;
    }
    for (uint32_t at = item->body, logged = 0; at < item->last; at++) {
        const Piece *piece = piece_at(stream, at);
        // A logging macro prints the thread wherever it is expanded in a pass for the device.
        logged = piece->context && same(piece->text, "printf")
                     ? MIN(piece_partner(stream, at + 1), item->last)
                     : logged;
        const Primitive *primitive = piece->text[0] == '_' ? primitive_find(piece->text) : NULL;
        if ((primitive && !primitive->bare) || (at > logged && among(piece->text, "threadIdx __syncthreads")))
            return false;
    }
    return true;
}

static void item_free(gpointer data)
{
    Item *item = data;
    g_ptr_array_unref(item->defines);
    g_clear_pointer(&item->members, g_ptr_array_unref);
    g_free(item);
}

Index *index_new(const Stream *stream)
{
    Index *index = g_new(Index, 1);
    *index = (Index){stream,
                     g_ptr_array_new_with_free_func(item_free),
                     g_ptr_array_new(),
                     multimap_new(),
                     g_hash_table_new(NULL, NULL),
                     NULL};
    read_items(index, 0, stream->count, (Scope){0});
    EACH (Item, item, index->items)
        EACH (const char, name, item->instantiates ? NULL : item->defines)
            multimap_add(index->definers, name, item);
    index->item_numbers = g_new0(guint, stream->count + 1);
    EACH (Item, item, index->items) {
        for (uint32_t at = item->first; at <= item->last; at++)
            index->item_numbers[at] = item->id + 1;
        item->is_plain_host = is_plain_host(index, item);
        if (item_is_free_operator(index, item))
            g_ptr_array_add(index->free_operators, item);
        // A `const` in a function's head is part of a type.
        if (item->name != NOWHERE && item->kind == ITEM_FUNCTION)
            item->is_constant =
                piece_find(stream, item->first, item->name, "constexpr consteval auto") < item->name;
    }
    return index;
}

void index_free(Index *index)
{
    g_hash_table_unref(index->definers);
    g_hash_table_unref(index->outer_scopes);
    g_ptr_array_unref(index->free_operators);
    g_ptr_array_unref(index->items);
    g_free(index->item_numbers);
    g_free(index);
}

int index_scope_distance(const Index *index, const Item *user, const Item *definer)
{
    int distance = 0;
    for (guint scope = user->scope; scope != definer->scope; distance++) {
        if (!scope)
            return -1;
        scope = GPOINTER_TO_UINT(g_hash_table_lookup(index->outer_scopes, GUINT_TO_POINTER(scope)));
    }
    return distance;
}

int index_nearest_definer(const Index *index, const Item *user, uint32_t at)
{
    int nearest = -1;
    EACH (Item, definer, index_definers(index, piece_text(index->stream, at))) {
        const int distance =
            definer->parent || definer->first > at ? -1 : index_scope_distance(index, user, definer);
        nearest = distance >= 0 && (nearest < 0 || distance < nearest) ? distance : nearest;
    }
    return nearest;
}

bool item_is_called_implicitly(const Index *index, const Item *item)
{
    const char *name = piece_text(index->stream, item->name);
    return item->kind == ITEM_FUNCTION && (among(name, "operator ~ begin end get") || name == item->owner);
}

void item_add_template_parameters(const Index *index, const Item *item, GPtrArray *names)
{
    const Stream *stream = index->stream;
    for (; item; item = item->parent) {
        for (uint32_t at = item->first;
             piece_is(stream, item->first, "template") && at < MIN(item->name, item->last); at++) {
            const Piece *before = piece_at(stream, at - 1);
            const bool follows_type = before->kind == TOKEN_NAME
                                          ? !among(before->text, "const volatile struct")
                                          : among(before->text, "... >");
            if (follows_type && among(piece_text(stream, at + 1), ", > =") &&
                !is_keyword(piece_text(stream, at)) && piece_at(stream, at)->kind == TOKEN_NAME)
                g_ptr_array_add(names, (char *)piece_text(stream, at));
        }
    }
}
