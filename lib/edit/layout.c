// Makes added lines look like their neighbours: the same line ends, indentation and brace style.
#include "lib/edit/patches.h"
#include "lib/files/cuda_string.h"

static size_t text_size(const Outline *outline)
{
    return outline->tokens[outline->count].offset;
}

size_t line_start_at(const Outline *outline, size_t offset)
{
    size_t first = bom_length(outline->text, text_size(outline));
    while (offset > first && outline->text[offset - 1] != '\n' && outline->text[offset - 1] != '\r')
        offset--;
    return offset;
}

const char *line_end_in(const char *text, size_t offset)
{
    const char *end = strpbrk(text + offset, "\r\n");
    end = end ? end : strpbrk(text, "\r\n");
    if (end && *end == '\n' && end > text && end[-1] == '\r')
        end--;
    return !end || *end == '\n' ? "\n" : end[1] == '\n' ? "\r\n" : "\r";
}

size_t next_line_after(const Outline *outline, uint32_t token)
{
    const Token *next = token_at(outline, token + 1);
    size_t at = token_end(token_at(outline, token));
    guint low = 0, high = outline->comments->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(outline->comments, Comment, middle).offset < at)
            low = middle + 1;
        else
            high = middle;
    }
    while (next->starts_line && at < next->offset) {
        const Comment *comment =
            low < outline->comments->len ? &g_array_index(outline->comments, Comment, low) : NULL;
        size_t splice = splice_length(outline->text + at);
        if (comment && comment->offset == at) {
            at += comment->length;
            low++;
        } else if (!splice && (outline->text[at] == '\n' || outline->text[at] == '\r')) {
            return at + strlen(line_end_in(outline->text, at));
        } else {
            at += MAX(splice, 1);
        }
    }
    return 0;
}

static size_t indent_length(const Outline *outline, size_t line_start)
{
    return strspn(outline->text + line_start, " \t");
}

static bool opens_line(Place place)
{
    const Token *token = token_at(place.outline, place.token);
    size_t start = line_start_at(place.outline, token->offset);
    return token->starts_line && start + indent_length(place.outline, start) == token->offset;
}

// The step that most of the file's first blocks take.
static const char *commonest_indent(Rewriter *r, const Outline *outline)
{
    enum { BLOCKS_SAMPLED = 15 };
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const char *commonest = "    ";
    int sampled = 0, most = 0;
    for (uint32_t at = 1; at < outline->count && sampled < BLOCKS_SAMPLED; at++) {
        const Token *token = &outline->tokens[at];
        if (!token->starts_line || token->in_directive || !token_is(outline, at - 1, "{") ||
            token_is(outline, at + 1, ":"))
            continue;
        size_t inner = line_start_at(outline, token->offset),
               outer = line_start_at(outline, token[-1].offset);
        size_t deep = indent_length(outline, inner), shallow = indent_length(outline, outer);
        if (deep <= shallow)
            continue;
        const char *step = rewriter_text(r, "%.*s", (int)(deep - shallow), outline->text + inner + shallow);
        int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, step)) + 1;
        g_hash_table_insert(counts, (char *)step, GINT_TO_POINTER(count));
        commonest = count > most ? step : commonest;
        most = MAX(most, count);
        sampled++;
    }
    return commonest;
}

const char *indent_unit(Rewriter *r, const Outline *outline)
{
    if (!g_hash_table_contains(r->indent_units, outline))
        g_hash_table_insert(r->indent_units, (Outline *)outline, (char *)commonest_indent(r, outline));
    return g_hash_table_lookup(r->indent_units, outline);
}

static const char *indent_at(Rewriter *r, const Change *change, Place place)
{
    uint32_t offset = token_at(place.outline, place.token)->offset;
    size_t start = line_start_at(place.outline, offset);
    const char *indent =
        rewriter_text(r, "%.*s", (int)indent_length(place.outline, start), place.outline->text + start);
    EACH_ITEM (Span, span, r->indented)
        if (span->file == place.outline->file && offset >= span->offset &&
            offset < span->offset + span->length && !(change->indents && offset == span->offset))
            indent = rewriter_text(r, "%s%s", indent, indent_unit(r, place.outline));
    return indent;
}

const char *as_lines(Rewriter *r, const Outline *outline, size_t offset, const char *indent,
                     const char *lines)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
        g_string_append(text, *lines == '\n' ? "" : indent);
        for (; *lines == '\t'; lines++)
            g_string_append(text, indent_unit(r, outline));
        length = strcspn(lines, "\n");
        g_string_append(g_string_append_len(text, lines, (gssize)length), line_end_in(outline->text, offset));
    }
    return rewriter_text(r, "%s", text->str);
}

const char *as_one_line(Rewriter *r, const char *lines)
{
    g_autofree char *line = g_strdelimit(g_strdup(lines), "\n\t", ' ');
    return rewriter_text(r, "%s", g_strstrip(line));
}

static bool holds_only_pragmas(const Outline *outline, uint32_t endif, uint32_t *first)
{
    for (uint32_t at = endif, depth = 0; at < outline->count && token_at(outline, at)->in_directive;
         at = line_first(outline, at - 1)) {
        const char *word = token_at(outline, at + 1)->text;
        depth += same(word, "endif") - among(word, "if ifdef ifndef");
        *first = at;
        if (!depth || !at || !among(word, "pragma endif else elif if ifdef ifndef"))
            return !depth && at + 1 != endif;
    }
    return false;
}

// A loop's pragmas, and the macros that stand for them, must stay right before it.
static uint32_t before_pragmas(const Change *change, Place from)
{
    const Outline *outline = from.outline;
    const Piece *previous = piece_seen_from(change->stream, piece_at(change->stream, change->first - 1), 0);
    uint32_t at = from.token;
    bool in_macro = token_at(outline, at)->in_directive;
    while (at > 0 && among(piece_text(change->stream, change->first), "for while do")) {
        uint32_t earlier = token_is(outline, at - 1, ")") ? token_partner(outline, at - 1) - 1 : at - 1;
        const Token *name = token_at(outline, earlier);
        if (!in_macro && token_at(outline, at - 1)->in_directive) {
            earlier = line_first(outline, at - 1);
            if (!token_is(outline, earlier + 1, "pragma") &&
                !(token_is(outline, earlier + 1, "endif") && holds_only_pragmas(outline, earlier, &earlier)))
                break;
        } else if (in_macro ? !same(name->text, "_Pragma")
                            : name->kind != TOKEN_NAME || among(name->text, "else do if for while switch") ||
                                  (previous->outline == outline && previous->token >= earlier)) {
            break;
        }
        at = earlier;
    }
    return at;
}

static bool stands_alone(const Change *change, Place from)
{
    return !token_at(from.outline, from.token)->in_directive &&
           opens_line((Place){from.outline, before_pragmas(change, from)});
}

void note_layout(Rewriter *r, const Change *change, Place from, Place to)
{
    bool is_label =
        piece_is(change->stream, change->last, ":") || piece_is(change->stream, change->last, "{");
    if (change->kind == CHANGE_STATEMENT
            ? (change->braces || *change->after) && !is_label && !stands_alone(change, from)
            : same(change->after, " }"))
        g_hash_table_add(r->inline_ends, (Token *)token_at(to.outline, to.token));
    uint32_t start = token_at(from.outline, from.token)->offset;
    Span span = {from.outline->file, start, token_end(token_at(to.outline, to.token)) - start};
    EACH_ITEM (Span, known, r->indented)
        if (known->file == span.file && known->offset == span.offset)
            return;
    if (change->indents && stands_alone(change, from))
        g_array_append_val(r->indented, span);
}

static Patch *add_lines(Rewriter *r, const Change *change, Outline *outline, size_t offset, Side side,
                        const char *indent, const char *lines)
{
    Patch *patch = patch_add(r, change, outline, offset, side, as_lines(r, outline, offset, indent, lines));
    patch->old = change->old ? as_lines(r, outline, offset, indent, change->old) : NULL;
    patch->whole_lines = true;
    return patch;
}

static bool puts_braces_on_own_lines(const Outline *outline)
{
    int votes = 0;
    for (uint32_t at = 1; at < outline->count; at++)
        if (token_is(outline, at, "{") && token_is(outline, at - 1, ")") &&
            among(token_at(outline, token_partner(outline, at - 1) - 1)->text, "if for while"))
            votes += outline->tokens[at].starts_line ? 1 : -1;
    return votes > 0;
}

static Place header_of(Place body)
{
    uint32_t at = body.token - 1;
    while (at > 0 && token_at(body.outline, at)->in_directive)
        at--;
    return (Place){body.outline, at};
}

static void lay_out_braces(Rewriter *r, const Change *change, Place start, Place to, size_t next_line)
{
    Outline *outline = start.outline;
    Place header = header_of(start), keyword = header;
    keyword.token = token_is(outline, header.token, ")")
                        ? MIN(token_partner(outline, header.token), header.token)
                        : header.token;
    const char *indent = indent_at(r, change, keyword);
    const Token *first = token_at(outline, start.token);
    bool alone =
        stands_alone(change, start) || (opens_line(start) && first->in_directive && same(first->text, "#"));
    if (!alone)
        patch_add(r, change, outline, first->offset, SIDE_OPENS, "{ ");
    else if (header.token + 1 != start.token || puts_braces_on_own_lines(outline) ||
             piece_at(change->stream, change->first - 1)->outermost)
        add_lines(r, change, outline, line_start_at(outline, first->offset), SIDE_OPENS, indent, "{\n");
    else
        patch_add(r, change, outline, token_end(token_at(outline, header.token)), SIDE_OPENS, " {");
    if (alone && next_line)
        add_lines(r, change, outline, next_line, SIDE_CLOSES, indent, "}\n");
    else
        patch_add(r, change, outline, token_end(token_at(outline, to.token)), SIDE_CLOSES, " }");
}

static void indent_lines(Rewriter *r, const Change *change, Place from, Place to)
{
    for (Place at = from; at.token <= to.token; at.token++) {
        const Token *token = token_at(at.outline, at.token);
        if (opens_line(at) && !token->in_directive)
            patch_add(r, change, at.outline, line_start_at(at.outline, token->offset), SIDE_OPENS,
                      indent_unit(r, at.outline))
                ->rank = INT_MAX;
    }
}

void lay_out_statement(Rewriter *r, const Change *change, Place from, Place to)
{
    Outline *outline = from.outline;
    Place start =
        change->directive.outline ? change->directive : (Place){outline, before_pragmas(change, from)};
    const Token *first = token_at(outline, start.token), *last = token_at(outline, to.token);
    size_t next_line = last->in_directive || g_hash_table_contains(r->inline_ends, last)
                           ? 0
                           : next_line_after(outline, to.token);
    if (change->braces) {
        lay_out_braces(r, change, start, to, next_line);
        return;
    }
    // Lines that go before a closing brace, or after an opening one or a label, belong to the inside.
    const char *indent = indent_at(r, change, from),
               *deeper = rewriter_text(r, "%s%s", indent, indent_unit(r, outline));
    bool opens = piece_is(change->stream, change->last, "{") || piece_is(change->stream, change->last, ":");
    if (*change->before && (stands_alone(change, from) || start.token != from.token) && opens_line(start))
        add_lines(r, change, outline, line_start_at(outline, first->offset), SIDE_OPENS,
                  piece_is(change->stream, change->first, "}") ? deeper : indent, change->before);
    else if (*change->before)
        patch_add(r, change, outline, first->offset, SIDE_OPENS,
                  rewriter_text(r, "%s ", as_one_line(r, change->before)));
    if (*change->after && next_line)
        add_lines(r, change, outline, next_line, SIDE_CLOSES, opens ? deeper : indent, change->after);
    else if (*change->after)
        patch_add(r, change, outline, token_end(last), SIDE_CLOSES,
                  rewriter_text(r, " %s", as_one_line(r, change->after)))
            ->old = change->old ? rewriter_text(r, " %s", as_one_line(r, change->old)) : NULL;
    if (change->indents && stands_alone(change, from))
        indent_lines(r, change, from, to);
}

void lay_out_parameter(Rewriter *r, const Change *change, Place close)
{
    Outline *outline = close.outline;
    const Token *bracket = token_at(outline, close.token);
    uint32_t open = token_partner(outline, close.token);
    Place line = {outline, line_first(outline, close.token - 1)};
    bool one_to_a_line = !bracket->in_directive && open < line.token &&
                         (open + 1 == line.token || token_is(outline, line.token - 1, ","));
    for (uint32_t at = line.token; at < close.token; at++)
        one_to_a_line &= !token_is(outline, at, ",");
    size_t next_line = next_line_after(outline, close.token);
    const char *indent = indent_at(r, change, line);
    if (bracket[-1].in_directive && !bracket->in_directive) {
        patch_add(r, change, outline, bracket->offset, SIDE_OPENS, rewriter_text(r, ", %s", change->before));
    } else if (one_to_a_line && next_line && !bracket->starts_line) {
        // Any comment on the line stays with the parameter that it describes.
        patch_add(r, change, outline, bracket->offset, SIDE_REPLACES, ",")->length = 1;
        add_lines(r, change, outline, next_line, SIDE_CLOSES, indent,
                  rewriter_text(r, "%s)\n", change->before));
    } else {
        const char *gap = one_to_a_line
                              ? rewriter_text(r, "%s%s", line_end_in(outline->text, bracket->offset), indent)
                              : " ";
        patch_add(r, change, outline, token_end(bracket - 1), SIDE_CLOSES,
                  rewriter_text(r, ",%s%s", gap, change->before));
    }
}

size_t top_of_file(const Outline *outline, size_t first_edit)
{
    size_t top = 0;
    uint32_t at = 0;
    for (; outline->tokens[at].in_directive &&
           token_end(&outline->tokens[line_after(outline, at) - 1]) <= first_edit;
         at = line_after(outline, at)) {
        bool opens_guard = outline->include_guard && at == arm_at(outline, outline->include_guard)->body;
        bool includes = token_is(outline, at + 1, "include") ||
                        (token_is(outline, at + 1, "pragma") && token_is(outline, at + 2, "once"));
        if (opens_guard || (includes && outline->tokens[at].arm == outline->include_guard))
            top = MAX(top, next_line_after(outline, line_after(outline, at) - 1));
    }
    if (top)
        return top;
    // Not on the line of the opening quotes, if the string starts below that.
    const CudaString *string = outline->file->string;
    if (string)
        return string->top +
               (outline->tokens[0].offset > string->top && strchr("\r\n", outline->text[string->top])
                    ? strlen(line_end_in(outline->text, string->top))
                    : 0);
    top = bom_length(outline->text, outline->tokens[outline->count].offset);
    EACH_ITEM (Comment, comment, outline->comments) {
        const char *after = outline->text + comment->offset + comment->length;
        size_t blank = strspn(after, " \t"),
               line_end = strlen(line_end_in(outline->text, comment->offset + comment->length));
        if (comment->offset > outline->tokens[0].offset)
            break;
        if (after[blank] && strchr("\r\n", after[blank]) &&
            strchr("\r\n", after[blank + line_end + strspn(after + blank + line_end, " \t")]))
            return (size_t)(after - outline->text) + blank + line_end;
    }
    return top;
}
