// Writes a string's edits in its host's own notation. They stay inside the quotes, except that a new line
// among literals of one line each becomes such a literal.
#include "lib/edit/in_strings.h"

Span span_on_disk(Span span)
{
    const CudaString *string = span.file ? span.file->string : NULL;
    if (!string)
        return span;
    const uint32_t start = cuda_string_origin(string, span.offset)->start;
    const uint32_t end = span.length ? cuda_string_origin(string, span.offset + span.length - 1)->end : start;
    return (Span){string->host, start, end - start};
}

static const char *host_line_end(const CudaString *string, const Quoted *part)
{
    const char *end = string->host->text + source_position(string->host, part->start).line_end;
    return *end != '\r' ? "\n" : end[1] == '\n' ? "\r\n" : "\r";
}

static void append_line_end(GString *spelled, const CudaString *string, const Quoted *part, bool ends_part)
{
    const char *host = string->host->text;
    g_string_append(spelled, part->is_long ? host_line_end(string, part) : "\\n");
    if (part->is_long || ends_part)
        return;
    const size_t line = source_position(string->host, string->aligned_with).line_start;
    g_autofree char *indent = g_strcanon(g_strndup(host + line, string->aligned_with - line), "\t", ' ');
    if (memchr(host + part->start, *host_line_end(string, part), part->end - part->start))
        g_string_append_printf(spelled, "\\%s", host_line_end(string, part));
    else if (string->aligned_with)
        g_string_append_printf(spelled, "%c%s%s%.*s", host[part->end], host_line_end(string, part), indent,
                               (int)(part->start - part->first), host + part->first);
}

static char *spell(const CudaString *string, const Quoted *part, const char *text, size_t length,
                   bool ends_part)
{
    GString *spelled = g_string_new(NULL);
    const bool doubles_braces = part->is_interpolated || string->format == FORMAT_BRACES;
    for (const char *at = text; at < text + length; at++) {
        at += at[0] == '\r' && at[1] == '\n';
        if (*at == '\n' || *at == '\r') {
            append_line_end(spelled, string, part, ends_part && at + 1 == text + length);
            continue;
        }
        if (!part->is_raw && (*at == '\\' || (!part->is_long && *at == string->host->text[part->end])))
            g_string_append_c(spelled, '\\');
        if (*at == '%' ? string->format == FORMAT_PERCENT : doubles_braces && strchr("{}", *at))
            g_string_append_c(spelled, *at);
        g_string_append_c(spelled, *at);
    }
    return g_string_free(spelled, FALSE);
}

static void insert(const CudaString *string, GArray *host_edits, size_t offset, const char *text,
                   size_t length)
{
    // Lines go with what follows them, and the rest with what comes before.
    offset = MAX(offset, string->top);
    const Origin *before = offset > string->top ? cuda_string_origin(string, offset - 1) : NULL;
    const Origin *after = offset < string->text->len ? cuda_string_origin(string, offset) : NULL;
    const bool goes_after = before && before->part >= 0 &&
                            (!after || after->part < 0 || !strchr("\r\n", string->text->str[offset - 1]));
    const Origin *anchor = goes_after || !after ? before : after;
    if (!length || !anchor)
        return;
    const Quoted *part = &g_array_index(string->parts, Quoted, MAX(anchor->part, 0));
    const size_t at = anchor->part < 0 ? part->end : anchor == before ? anchor->end : anchor->start;
    g_array_append_vals(host_edits, &(Edit){at, 0, spell(string, part, text, length, at == part->end)}, 1);
}

// What stands between the parts stays.
static void remove_range(const CudaString *string, GArray *host_edits, size_t offset, size_t end)
{
    for (size_t first = offset, last; first < end; first = last + 1) {
        for (last = first; last + 1 < end && cuda_string_origin(string, last + 1)->part ==
                                                 cuda_string_origin(string, first)->part;)
            last++;
        const uint32_t start = cuda_string_origin(string, first)->start;
        g_array_append_vals(host_edits,
                            &(Edit){start, cuda_string_origin(string, last)->end - start, g_strdup("")}, 1);
    }
}

void cuda_string_spell_edits(const FileEdits *edits, GArray *host_edits)
{
    const CudaString *string = edits->file->string;
    EACH_ITEM (Edit, edit, edits->edits) {
        g_autofree char *old = g_strndup(edits->file->text + edit->offset, edit->length);
        // A guard keeps the old lines in its second branch.
        const char *kept = edit->length ? g_strrstr(edit->text, old) : NULL;
        insert(string, host_edits, edit->offset, edit->text,
               kept ? (size_t)(kept - edit->text) : strlen(edit->text));
        if (kept)
            insert(string, host_edits, edit->offset + edit->length, kept + edit->length,
                   strlen(kept + edit->length));
        else
            remove_range(string, host_edits, edit->offset, edit->offset + edit->length);
    }
}
