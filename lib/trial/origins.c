// Reads `.file` and `.loc`, the line information. Equal places share one Origin.
#include "lib/trial/reader.h"

static guint hash_line(gconstpointer key)
{
    const Origin *origin = key;
    return (origin->file * 8191 + origin->line) * 257 + origin->column;
}

static gboolean same_line(gconstpointer a, gconstpointer b)
{
    const Origin *left = a, *right = b;
    return left->file == right->file && left->line == right->line && left->column == right->column;
}

static guint hash_origin(gconstpointer key)
{
    return hash_line(key) ^ g_direct_hash(((const Origin *)key)->inlined_at);
}

static gboolean same_origin(gconstpointer a, gconstpointer b)
{
    const Origin *left = a, *right = b;
    return same_line(a, b) && left->inlined_at == right->inlined_at &&
           left->caller_is_guessed == right->caller_is_guessed;
}

GHashTable *origins_new(void)
{
    return g_hash_table_new_full(hash_origin, same_origin, g_free, NULL);
}

GHashTable *origins_new_by_line(void)
{
    return g_hash_table_new(hash_line, same_line);
}

static Origin *intern_origin(Code *code, Origin origin)
{
    Origin *known = g_hash_table_lookup(code->origins, &origin);
    if (!known)
        g_hash_table_add(code->origins, known = g_memdup2(&origin, sizeof origin));
    return known;
}

static Origin read_line_numbers(PtxReader *reader)
{
    Origin origin = {0};
    origin.file = scan_integer(reader, G_MAXINT);
    origin.line = scan_integer(reader, G_MAXINT);
    origin.column = scan_integer(reader, G_MAXINT);
    return origin;
}

// Among the instances of a place, the one that shares most calls with the code before.
static const Origin *likeliest_instance(const PtxReader *reader, Origin place)
{
    for (const Origin *level = reader->origin; level; level = level->inlined_at) {
        place.inlined_at = level;
        const Origin *known =
            same_line(level, &place) ? level : g_hash_table_lookup(reader->code->origins, &place);
        if (known)
            return known;
    }
    return g_hash_table_lookup(reader->latest_origins, &place);
}

// `inlined_at` names only one level. nvcc gives the levels above it in the .loc just before, but only the
// first time; later it does not say which instance of a helper that was inlined twice it means.
static const Origin *find_caller(PtxReader *reader, Origin place)
{
    const Origin *latest = g_hash_table_lookup(reader->latest_origins, &place);
    if (!latest)
        return intern_origin(reader->code, place);
    const bool just_given =
        latest == reader->origin && reader->origin_start == reader->function->instructions->len;
    if (just_given || !g_hash_table_contains(reader->repeated_places, &place))
        return latest;
    Origin guess = *likeliest_instance(reader, place);
    guess.caller_is_guessed = true;
    return intern_origin(reader->code, guess);
}

void ptx_read_loc(PtxReader *reader)
{
    Origin origin = read_line_numbers(reader);
    while (scan_accept(reader, ",")) {
        if (scan_accept(reader, "inlined_at")) {
            origin.inlined_at = find_caller(reader, read_line_numbers(reader));
        } else {
            scan_expect(reader, "function_name");
            scan_next(reader);
            if (scan_is(reader, "+"))
                scan_constant(reader);
        }
    }
    Origin *interned = intern_origin(reader->code, origin);
    const Origin *earlier = g_hash_table_lookup(reader->latest_origins, interned);
    if (earlier && earlier != interned)
        g_hash_table_add(reader->repeated_places, interned);
    g_hash_table_add(reader->latest_origins, interned);
    reader->origin_start = reader->function->instructions->len;
    reader->origin = interned;
}

void ptx_read_file_name(PtxReader *reader)
{
    const unsigned number = scan_integer(reader, G_MAXINT);
    if (reader->kind != WORD_STRING)
        scan_unexpected(reader, "a file name");
    g_autofree char *name = g_strcompress(reader->word->str);
    g_hash_table_insert(reader->code->files, GUINT_TO_POINTER(number), (char *)g_intern_string(name));
    scan_skip_line(reader);
}
