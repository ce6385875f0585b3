// `#if` new `#else` old `#endif` around whole lines. Repeating lines is right wherever they are cut, so the
// search for a statement's bounds only serves the reader.
#include "lib/edit/patches.h"

typedef struct {
    size_t start, end;
} Lines;

const char *guard_condition(const Rewriter *r, const Outline *outline)
{
    return g_hash_table_contains(r->hip_files, outline->file) ? "defined(__CUDACC__) && (" MODERN_TOOLKIT ")"
                                                              : MODERN_TOOLKIT;
}

static bool is_guarded(const Rewriter *r, const Patch *patch)
{
    return patch->guarding == GUARD_ALWAYS
               ? style_of(r, patch->outline) != GUARD_NONE
               : patch->guarding == GUARD_IF_INLINE && style_of(r, patch->outline) == GUARD_INLINE;
}

static bool ends_statement(const Outline *outline, uint32_t token)
{
    if (token_is(outline, token, ")") && !token_at(outline, token)->in_directive)
        return among(token_at(outline, token_partner(outline, token) - 1)->text, "if for while switch");
    bool is_label = token_is(outline, token, ":") &&
                    (among(token_at(outline, line_first(outline, token))->text, "case default") ||
                     line_first(outline, token) + 1 == token);
    return token >= outline->count || is_label || token_at(outline, token)->in_directive ||
           among(token_at(outline, token)->text, "; { } else do");
}

// A comment that runs into the line belongs to it.
static size_t start_of_lines(const Outline *outline, uint32_t token)
{
    size_t start = line_start_at(outline, token_at(outline, token)->offset);
    for (guint i = outline->comments->len; i-- > 0;) {
        const Comment *comment = &g_array_index(outline->comments, Comment, i);
        if (comment->offset < start && comment->offset + comment->length > start)
            start = line_start_at(outline, comment->offset);
    }
    return start;
}

static Lines lines_between(const Outline *outline, uint32_t first, uint32_t last)
{
    size_t end = next_line_after(outline, last);
    return (Lines){start_of_lines(outline, first), end ? end : token_at(outline, outline->count)->offset};
}

static Lines lines_around(const Patch *patch)
{
    const Outline *outline = patch->outline;
    uint32_t first = token_at_offset(outline, patch->offset - (patch->side == SIDE_CLOSES));
    uint32_t last = patch->length ? token_at_offset(outline, patch->offset + patch->length - 1) : first;
    // A directive may not stand among the arguments of a macro.
    const Piece *piece = piece_at(patch->change->stream, patch->change->first);
    const Expansion *use = piece->outermost ? expansion_at(patch->change->stream, piece->outermost) : NULL;
    if (use && use->name.outline == outline && use->name.token <= first && last <= use->close.token) {
        first = use->name.token;
        last = use->close.token;
    }
    const bool needs_no_more = token_at(outline, first)->in_directive || patch->change->guards_own_line;
    first = line_first(outline, first);
    last = line_after(outline, last) - 1;
    while (!needs_no_more && first > 0 && !ends_statement(outline, first - 1))
        first = line_first(outline, first - 1);
    while (!needs_no_more && last + 1 < outline->count && !ends_statement(outline, last) &&
           !token_at(outline, last + 1)->in_directive)
        last = line_after(outline, last + 1) - 1;
    return lines_between(outline, first, last);
}

static bool moves_placeholder(const Rewriter *r, const Patch *patch)
{
    const Lines repeated = is_guarded(r, patch) && !patch->whole_lines
                               ? lines_around(patch)
                               : (Lines){patch->offset, patch->offset + patch->length};
    return strchr(patch->text, '$') ||
           memchr(patch->outline->text + repeated.start, '$', repeated.end - repeated.start);
}

void refuse_edits_of_assembled_text(Rewriter *r)
{
    EACH (Patch, patch, r->patches) {
        const SourceFile *file = patch->outline->file;
        if (!patch->change)
            continue;
        const bool stays_in_line = !is_guarded(r, patch) && !patch->change->family &&
                                   !strstr(patch->text, "/*") &&
                                   !strpbrk(patch->text, "\r\n{}" SPLIT_HELPER LOOP_HELPER BARRIER_HELPER);
        if (source_is_assembled(file) && !stays_in_line)
            rewriter_refuse(r, patch->change,
                            "a program assembles this text, so it can take no new line or parameter; write "
                            "the mask by hand");
        else if (file->string && file->string->has_placeholders && moves_placeholder(r, patch))
            rewriter_refuse(
                r, patch->change,
                "its edit would repeat or move a placeholder of the string; write the mask by hand");
    }
}

static void append_clean(GString *text, const char *marked)
{
    for (; *marked; marked++)
        if (!strchr(NAME_START NAME_END NAME_DECLARED, *marked))
            g_string_append_c(text, *marked);
}

static void append_arm(Rewriter *r, GString *text, const GPtrArray *patches, guint first, guint end,
                       Lines lines, bool modern)
{
    const Outline *outline = ((Patch *)patches->pdata[first])->outline;
    size_t at = lines.start;
    for (guint i = first; i < end; i++) {
        const Patch *patch = patches->pdata[i];
        const char *replacement = modern || !is_guarded(r, patch) ? patch->text : patch->old;
        if (!replacement)
            continue;
        g_string_append_len(text, outline->text + at, (gssize)(patch->offset - at));
        append_clean(text, replacement);
        at = patch->offset + patch->length;
    }
    g_string_append_len(text, outline->text + at, (gssize)(lines.end - at));
    if (!strchr("\r\n", text->str[text->len - 1]))
        g_string_append(text, line_end_in(outline->text, lines.start));
}

static bool lies_in(const Patch *patch, Lines lines)
{
    bool adjoins = patch->whole_lines && patch->offset == lines.start;
    return patch->offset >= lines.start && !adjoins &&
           (patch->offset < lines.end ||
            (patch->offset == lines.end && !patch->whole_lines && patch->side == SIDE_CLOSES));
}

// Neighbouring statements share one guard, across blank lines too.
static bool continues(const GPtrArray *patches, guint next, Lines lines, Lines following)
{
    const Outline *outline = ((Patch *)patches->pdata[next])->outline;
    if (following.start < lines.end)
        return true;
    for (guint i = next; i-- > 0;) {
        const Patch *between = patches->pdata[i];
        if (between->offset < lines.end)
            break;
        if (between->offset <= following.start && between->whole_lines)
            return false;
    }
    return lines.end + strspn(outline->text + lines.end, " \t\r\n") >= following.start;
}

static GArray *guarded_lines(const Rewriter *r, const GPtrArray *patches)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Lines));
    for (guint i = 0; i < patches->len; i++) {
        const Patch *patch = patches->pdata[i];
        if (!is_guarded(r, patch) || patch->whole_lines)
            continue;
        Lines lines = lines_around(patch), *last = all->len ? &g_array_index(all, Lines, all->len - 1) : NULL;
        if (last && continues(patches, i, *last, lines))
            *last = (Lines){MIN(last->start, lines.start), MAX(last->end, lines.end)};
        else
            g_array_append_val(all, lines);
    }
    return all;
}

GArray *guarded_edits(Rewriter *r, const GPtrArray *patches)
{
    GArray *edits = g_array_new(FALSE, FALSE, sizeof(Edit));
    g_autoptr(GArray) all = guarded_lines(r, patches);
    const Lines *lines = (Lines *)(void *)all->data, *no_more = lines ? lines + all->len : NULL;
    for (guint first = 0, end; first < patches->len; first = end) {
        const Patch *patch = patches->pdata[first];
        bool inside = lines != no_more && lies_in(patch, *lines);
        Lines span = inside ? *lines++ : (Lines){patch->offset, patch->offset + patch->length};
        for (end = first + 1; inside && end < patches->len && lies_in(patches->pdata[end], span);)
            end++;
        GString *text = g_string_new(NULL);
        const char *line_end = line_end_in(patch->outline->text, span.start);
        if (inside || is_guarded(r, patch)) {
            g_string_append_printf(text, "#if %s%s", guard_condition(r, patch->outline), line_end);
            append_arm(r, text, patches, first, end, span, true);
            g_string_append_printf(text, "#else%s", line_end);
            append_arm(r, text, patches, first, end, span, false);
            g_string_append_printf(text, "#endif%s", line_end);
        } else {
            append_clean(text, patch->text);
        }
        Edit edit = {span.start, span.end - span.start, g_string_free(text, FALSE)};
        g_array_append_val(edits, edit);
    }
    return edits;
}

void guard_duplicates(Rewriter *r)
{
    Patch *closer = NULL;
    EACH (Duplicate, duplicate, r->program->sites->duplicates) {
        Outline *outline = duplicate->outline;
        if (!outline->file->named)
            continue;
        const Token *first = token_at(outline, duplicate->first);
        const char *line_end = line_end_in(outline->text, first->offset);
        size_t start = first->starts_line ? start_of_lines(outline, duplicate->first) : first->offset;
        size_t end = next_line_after(outline, duplicate->last);
        if (closer && closer->outline == outline &&
            closer->offset + strspn(outline->text + closer->offset, " \t\r\n") >= start)
            g_ptr_array_remove(r->patches, closer);
        else
            patch_add(r, NULL, outline, start, SIDE_OPENS,
                      rewriter_text(r, "%s#if !(%s)%s", first->starts_line ? "" : line_end,
                                    guard_condition(r, outline), line_end))
                ->whole_lines = true;
        closer = patch_add(r, NULL, outline, end ? end : token_end(token_at(outline, duplicate->last)),
                           SIDE_CLOSES, rewriter_text(r, "%s#endif%s", end ? "" : line_end, line_end));
        closer->whole_lines = true;
    }
}
