#include "lib/lower/sketch.h"

// The name of the function whose body opens at `brace`, or NOWHERE if that is no function's body.
static uint32_t name_before_body(const Stream *stream, uint32_t start, uint32_t brace)
{
    uint32_t before = brace - 1;
    while (among(piece_text(stream, before), "const volatile noexcept override final"))
        before--;
    if (piece_is(stream, start, "namespace") || among(piece_text(stream, brace - 1), "= ,"))
        return NOWHERE;
    if (!piece_is(stream, before, ")") && piece_find(stream, start, brace, "->") == brace)
        return NOWHERE;
    uint32_t special = piece_find(stream, start, brace, "operator");
    for (uint32_t open = start; special == brace && (open = piece_find(stream, open, brace, "(")) < brace;) {
        uint32_t name = called_name(stream, open);
        if (name != NOWHERE &&
            !among(piece_text(stream, name),
                   "__attribute__ __align__ alignas decltype sizeof template struct class"))
            return piece_is(stream, name - 1, "~") ? name - 1 : name;
        open = MAX(open, MIN(piece_partner(stream, open), brace)) + 1;
    }
    return special < brace ? special : NOWHERE;
}

static bool says(const Stream *stream, uint32_t first, uint32_t end, const char *words)
{
    return piece_find(stream, first, end, words) < end;
}

// In `T(int a) : b{a} {`, the first braces belong to an initialiser.
static bool opens_initialiser(const Stream *stream, uint32_t start, uint32_t brace)
{
    uint32_t colon = piece_find(stream, start, brace, ":");
    while (colon < brace && !piece_is(stream, colon - 1, ")"))
        colon = piece_find(stream, colon + 1, brace, ":");
    return colon < brace && !among(piece_text(stream, brace - 1), ") }") &&
           !says(stream, start, colon, "struct");
}

static GArray *find_functions(const Stream *stream)
{
    GArray *sketches = g_array_new(FALSE, FALSE, sizeof(Sketch));
    int depth = 0, template_depth = INT_MAX;
    for (uint32_t at = 0, start = 0; at < stream->count; at++) {
        char first = stream->pieces[at].text[0];
        bool initialises = first == '{' && opens_initialiser(stream, start, at);
        uint32_t name = first != '{' || initialises ? NOWHERE : name_before_body(stream, start, at);
        if (first == '{' && name == NOWHERE && !initialises && piece_is(stream, at - 1, "}"))
            name = called_name(stream, piece_find(stream, start, at, "("));
        uint32_t end = name != NOWHERE || initialises ? piece_partner(stream, at) : NOWHERE;
        if (end != NOWHERE && !initialises) {
            bool is_template = depth >= template_depth || says(stream, start, name, "template");
            bool is_kernel = says(stream, start, name, "__global__"),
                 is_device = says(stream, start, name, "__device__");
            // A qualifier may hide behind a macro that is not defined.
            bool is_plain_host =
                !is_kernel && !is_device && !says(stream, at + 1, end, "threadIdx __syncthreads");
            Sketch sketch = {start,
                             name,
                             at,
                             end,
                             is_device,
                             !is_template && is_plain_host && depth == 0,
                             is_device || says(stream, start, at, "constexpr auto"),
                             false,
                             false};
            g_array_append_val(sketches, sketch);
        } else if (end == NOWHERE && (first == '{' || first == '}')) {
            bool is_class = first == '{' && !says(stream, start, at, "namespace extern");
            template_depth = is_class && says(stream, start, at, "template") ? MIN(template_depth, depth + 1)
                                                                             : template_depth;
            depth = first == '{' ? depth + (is_class || depth) : MAX(depth - 1, 0);
            template_depth = depth < template_depth ? INT_MAX : template_depth;
        }
        at = end == NOWHERE ? at : end;
        start = !initialises && (strchr(";{}", first) || stream->pieces[at].flags & PIECE_INCLUDE) ? at + 1
                                                                                                   : start;
    }
    return sketches;
}

// Name -> GPtrArray of the Sketch whose text mentions it; only for the names of functions.
static GHashTable *index_mentions(const Stream *stream, GArray *sketches, GHashTable *names)
{
    GHashTable *mentions =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        g_hash_table_insert(mentions, name, g_ptr_array_new());
    EACH_ITEM (Sketch, sketch, sketches)
        g_hash_table_insert(mentions, (char *)piece_text(stream, sketch->name), g_ptr_array_new());
    EACH_ITEM (Sketch, sketch, sketches) {
        for (uint32_t at = sketch->name + 1; at < sketch->last; at++) {
            GPtrArray *users = stream->pieces[at].kind == TOKEN_NAME
                                   ? g_hash_table_lookup(mentions, stream->pieces[at].text)
                                   : NULL;
            if (users && (!users->len || users->pdata[users->len - 1] != sketch))
                g_ptr_array_add(users, sketch);
        }
    }
    return mentions;
}

// A variable may share its name with a host function, as `sum` does.
static bool calls(const Stream *stream, const Sketch *sketch, const char *name)
{
    for (uint32_t at = sketch->name + 1; at < sketch->last; at++)
        if (piece_is(stream, at, name) &&
            (among(piece_text(stream, at + 1), "( < <<< ::") || among(piece_text(stream, at - 1), "& ::") ||
             g_ascii_isupper(name[0])))
            return true;
    return false;
}

GArray *sketch_functions(const Stream *stream, const GArray *wanted, GHashTable *names)
{
    GArray *sketches = find_functions(stream);
    g_autoptr(GHashTable) mentions = index_mentions(stream, sketches, names);
    g_autoptr(GHashTable) followed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) trail = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        g_ptr_array_add(trail, name);
    guint next = 0;
    g_autoptr(GHashTable) on_device = g_hash_table_new(g_str_hash, g_str_equal);
    EACH_ITEM (Sketch, sketch, sketches) {
        if (sketch->is_device)
            g_hash_table_add(on_device, (char *)piece_text(stream, sketch->name));
        // A function's own name, as in a macro that defines `all`, is no site.
        while (next < wanted->len && g_array_index(wanted, uint32_t, next) <= sketch->name)
            next++;
        sketch->is_relevant = next < wanted->len && g_array_index(wanted, uint32_t, next) <= sketch->last;
        if (sketch->is_relevant)
            g_ptr_array_add(trail, (char *)piece_text(stream, sketch->name));
    }
    EACH (const char, name, trail) {
        if (!g_hash_table_add(followed, (char *)name))
            continue;
        // Nothing spells the name of an operator, so any function may call it.
        if (among(name, "operator ~"))
            EACH_ITEM (Sketch, user, sketches)
                user->is_relevant = true;
        EACH (Sketch, user, g_hash_table_lookup(mentions, name)) {
            const char *own = piece_text(stream, user->name);
            user->is_relevant = true;
            if (!user->is_root && (user->is_device || !among(own, "operator ~")) &&
                (g_hash_table_contains(on_device, name) || calls(stream, user, name)))
                g_ptr_array_add(trail, (char *)own);
        }
    }
    return sketches;
}

static bool is_new(const Stream *stream, uint32_t first, uint32_t last, GHashTable *seen)
{
    size_t hash = 0;
    for (uint32_t at = first; at <= last; at++)
        hash = (hash ^ hash >> 29 ^ GPOINTER_TO_SIZE(piece_token(&stream->pieces[at]))) * 0x9e3779b97f4a7c15U;
    return g_hash_table_add(seen, GSIZE_TO_POINTER(hash));
}

bool sketch_has_news(const Stream *stream, const GArray *sketches, GHashTable *seen)
{
    bool news = stream->probes < stream->count, any_relevant = false;
    // What the main file declares before an include may set a constant or a type for the included code.
    uint32_t own = 0;
    while (own < stream->count &&
           (stream->pieces[own].outline->file != stream->main || stream->pieces[own].flags & PIECE_INCLUDE))
        own++;
    EACH_ITEM (Sketch, sketch, sketches) {
        any_relevant |= sketch->is_relevant;
        news |= sketch->is_relevant && sketch->first > own &&
                stream->pieces[sketch->body].outline->file != stream->main &&
                piece_find(stream, own, sketch->first, "=") < sketch->first;
        news |= sketch->is_relevant && is_new(stream, sketch->first, sketch->last, seen);
    }
    // An explicit instantiation is a use outside every function.
    for (uint32_t at = 0; at < stream->count && any_relevant; at++)
        news |= piece_is(stream, at, "template") && !piece_is(stream, at + 1, "<") &&
                (!at || among(piece_text(stream, at - 1), "; { }")) && is_new(stream, at, at, seen);
    return news;
}

bool *sketch_spared_pieces(const Stream *stream, const GArray *sketches)
{
    bool *spared = zeroed_array(stream->count + 1, sizeof(bool));
    EACH_ITEM (Sketch, sketch, sketches)
        if ((!sketch->is_relevant || sketch->is_withheld) && !sketch->is_needed)
            memset(spared + sketch->body + 1, true, sketch->last - sketch->body - 1);
    return spared;
}

bool sketch_uses_library(const Stream *stream, const GArray *sketches)
{
    g_autofree bool *spared = sketch_spared_pieces(stream, sketches);
    for (uint32_t at = 0; at < stream->count; at++)
        if (!spared[at] && piece_is(stream, at, "std"))
            return true;
    return false;
}
