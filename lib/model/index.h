// The declarations of a stream, found from its tokens alone: the only finder of functions in a unit. An item
// is one declaration in a namespace or a class. What lies between items, such as `namespace a {`, belongs to
// none. Where the tokens leave doubt, an item is taken to define more names rather than fewer.
#pragma once

#include "lib/pp/stream.h"

typedef enum { ITEM_FUNCTION, ITEM_CLASS, ITEM_OTHER } ItemKind;

typedef struct Item {
    guint id; // in Index.items
    ItemKind kind;
    struct Item *parent; // the class that holds it
    uint32_t first, last;
    uint32_t name;      // of a function, a prototype or a class; else NOWHERE
    uint32_t body;      // the `{` of a function or a class; else NOWHERE
    uint32_t value;     // the `=` or `{` that starts a variable's initialiser; else NOWHERE
    uint32_t bases;     // the `:` before a class's bases or a constructor's initialisers; else NOWHERE
    const char *owner;  // the class of a member, also where it is defined outside; else NULL
    guint scope;        // equal for items in namespaces of the same name; 0 for the global one
    GPtrArray *defines; // const char *; empty if it could not be classified
    GPtrArray *members; // Item *; NULL unless it is a class
    bool is_template, is_device, is_kernel, is_static, has_c_linkage;
    bool is_plain_host; // a function that no warp can run
    bool is_constant;   // a constant, an enumeration, or a function whose body a compiler may need
    bool is_alias;      // typedef or using
    bool instantiates;  // an explicit instantiation
} Item;

typedef struct {
    const Stream *stream;
    GPtrArray *items;          // Item *, in order; a class comes before its members
    GPtrArray *free_operators; // Item *
    GHashTable *definers;      // a name, as the stream's own pointer -> GPtrArray of Item *
    GHashTable *outer_scopes;  // Item.scope -> the one around it
    guint *item_numbers;       // by piece: one more than the id of the innermost item there, or 0
} Index;

Index *index_new(const Stream *stream);
void index_free(Index *index);

// NULL if nothing defines the name.
static inline const GPtrArray *index_definers(const Index *index, const char *name)
{
    return g_hash_table_lookup(index->definers, name);
}

// How many namespaces lie between the user's and the definer's; -1 if the definer's is not around the user.
int index_scope_distance(const Index *index, const Item *user, const Item *definer);

// The least such distance among the items that define the name at `at` before it, outside classes; or -1.
int index_nearest_definer(const Index *index, const Item *user, uint32_t at);

// The innermost item that holds a piece, or NULL.
static inline Item *index_item_at(const Index *index, uint32_t piece)
{
    const guint number = index->item_numbers[MIN(piece, index->stream->count)];
    return number ? index->items->pdata[number - 1] : NULL;
}

static inline Item *item_outermost(const Item *item)
{
    while (item->parent)
        item = item->parent;
    return (Item *)item;
}

// A variable of which each object of its class has a copy.
static inline bool item_is_field(const Item *item)
{
    return item->parent && item->kind == ITEM_OTHER && item->name == NOWHERE && !item->is_static &&
           !item->is_alias && !item->is_constant;
}

static inline bool item_is_free_operator(const Index *index, const Item *item)
{
    return !item->parent && !item->owner && piece_is(index->stream, item->name, "operator");
}

// One that its class defines.
static inline bool item_is_friend(const Index *index, const Item *item)
{
    return item->is_static && item->kind == ITEM_FUNCTION &&
           piece_find(index->stream, item->first, item->name, "friend") < item->name;
}

// Whether C++ may call the function where no token spells its name.
bool item_is_called_implicitly(const Index *index, const Item *item);

// Those of the item's own template head, and of the classes around it.
void item_add_template_parameters(const Index *index, const Item *item, GPtrArray *names);

// The words of the language and of its dialects, which no declaration defines.
bool is_keyword(const char *word);
bool is_builtin_type_word(const char *word);

// Appends `item` to the GPtrArray under `key`, unless it is the last one there already.
void multimap_add(GHashTable *table, const void *key, void *item);
GHashTable *multimap_new(void);
