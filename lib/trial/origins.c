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
    return same_line(a, b) && ((const Origin *)a)->inlined_at == ((const Origin *)b)->inlined_at;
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

// `inlined_at` names only one level. The levels above it are those of the latest .loc for that place.
void ptx_read_loc(PtxReader *reader)
{
    Origin origin = read_line_numbers(reader);
    while (scan_accept(reader, ",")) {
        if (scan_accept(reader, "inlined_at")) {
            const Origin caller = read_line_numbers(reader);
            origin.inlined_at = g_hash_table_lookup(reader->latest_origins, &caller);
            if (!origin.inlined_at)
                origin.inlined_at = intern_origin(reader->code, caller);
        } else {
            scan_expect(reader, "function_name");
            scan_next(reader);
            if (scan_is(reader, "+"))
                scan_constant(reader);
        }
    }
    Origin *interned = intern_origin(reader->code, origin);
    g_hash_table_add(reader->latest_origins, interned);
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
