// Escapes are undone first, and then the format's: `%%` and `{{` become one sign, and each placeholder a name
// that nothing declares. To the analysis that is a macro from a missing header, so it yields no value.
#include "lib/pp/lexer.h"
#include "lib/strings/strings.h"

typedef struct {
    GString *text;
    GArray *origins;
} Text;

static void append(Text *to, char c, Origin origin)
{
    g_string_append_c(to->text, c ? c : ' ');
    g_array_append_val(to->origins, origin);
}

// The length of the escape at `text`; `*value` is -1 if it stands for nothing.
static size_t read_escape(const char *text, int *value)
{
    static const char letters[] = "ntrfvab\\'\"", meanings[] = "\n\t\r\f\v\a\b\\'\"";
    const char *letter = text[1] ? strchr(letters, text[1]) : NULL;
    const bool is_hex = text[1] == 'x';
    const size_t digits =
        MIN(strspn(text + 1 + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567"), 3U - is_hex);
    g_autofree char *number = g_strndup(text + 1 + is_hex, digits);
    *value = splice_length(text) ? -1
             : letter            ? meanings[letter - letters]
             : digits            ? (int)g_ascii_strtoull(number, NULL, is_hex ? 16 : 8)
                                 : '\\';
    return *value < 0 ? splice_length(text) : letter ? 2 : digits ? 1 + is_hex + digits : 1;
}

static void unescape(const CudaString *string, Text *to)
{
    for (guint i = 0; i < string->parts->len; i++) {
        const Quoted *part = &g_array_index(string->parts, Quoted, i);
        if (part->after_operand)
            append(to, '$', (Origin){part[-1].last, part->first, -1});
        for (uint32_t at = part->start, end; at < part->end; at = end) {
            int value = (unsigned char)string->host->text[at];
            end =
                at +
                (value == '\\' && !part->is_raw ? (uint32_t)read_escape(string->host->text + at, &value) : 1);
            if (value >= 0)
                append(to, (char)value, (Origin){at, MIN(end, part->end), (int)i});
        }
    }
}

static size_t percent_placeholder(const char *text)
{
    const size_t key =
        text[1] == '(' && text[2 + name_length(text + 2)] == ')' ? name_length(text + 2) + 2 : 0;
    const size_t end = 1 + key + strspn(text + 1 + key, "#+-.lhz" G_CSET_DIGITS);
    return text[end] && strchr("diouxXeEfFgGcrs", text[end]) ? end + 1 : 0;
}

static size_t brace_placeholder(const char *text)
{
    size_t end = 1 + strspn(text + 1, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.[]!");
    end += text[end] == ':' ? strcspn(text + end, "{};") : 0;
    return text[end] == '}' ? end + 1 : 0;
}

// Up to the partner of the brace at `text`; 0 if it has none.
static size_t braces_length(const char *text)
{
    int depth = 0;
    for (size_t at = 0; text[at]; at++)
        if ((depth += (text[at] == '{') - (text[at] == '}')) == 0)
            return at + 1;
    return 0;
}

static bool doubles_every_brace(const char *text)
{
    const bool has_any = strpbrk(text, "{}") != NULL;
    for (size_t length; (text = strpbrk(text, "{}")); text += length)
        if (!(length = text[1] == text[0] ? 2 : *text == '{' ? brace_placeholder(text) : 0))
            return false;
    return has_any;
}

// `%(name)s` and `%%0` can be nothing else, and neither can a `%d` with no operand before it.
static bool shows_percent_format(const char *text)
{
    if (g_regex_match_simple("%\\(\\w+\\)[sdiufgr]|%%[0-9%]", text, G_REGEX_RAW, 0))
        return true;
    GStringChunk *strings = g_string_chunk_new(1 << 10);
    g_autoptr(GArray) tokens = lex(text, strlen(text), strings, NULL);
    const Token *all = (Token *)(void *)tokens->data;
    bool found = false;
    for (guint at = 0; at < tokens->len && !found; at++) {
        const bool has_operand =
            at && !(at >= 2 && same(all[at - 2].text, "define")) &&
            (all[at - 1].kind != TOKEN_PUNCTUATOR || among(all[at - 1].text, ") ] ++ --")) &&
            !among(all[at - 1].text, "const return void __device__ __shared__");
        const char *sign = text + all[at].offset;
        found = *sign == '%' && (sign[1] == '%' || (!has_operand && percent_placeholder(sign)));
    }
    g_string_chunk_free(strings);
    return found;
}

// `{{ name }}`, as Jinja has it.
static size_t template_placeholder(const char *text)
{
    const char *name = text + 2 + strspn(text + 2, " "), *end = name + name_length(name);
    end += strspn(end, " ");
    return name_length(name) && !g_ascii_isdigit(*name) && g_str_has_prefix(end, "}}")
               ? (size_t)(end + 2 - text)
               : 0;
}

// The length of the placeholder at `text`, or 0.
static size_t placeholder_length(const char *text, StringFormat format, bool is_interpolated)
{
    if (*text == '$')
        return 1 +
               (text[1] == '{' && format != FORMAT_BRACES && !is_interpolated ? braces_length(text + 1) : 0);
    if (*text == '%')
        return format == FORMAT_PERCENT ? percent_placeholder(text) : 0;
    if (*text != '{')
        return 0;
    if (is_interpolated || format == FORMAT_BRACES)
        return text[1] == '{' ? 0 : braces_length(text);
    return text[1] == '{' ? template_placeholder(text) : 0;
}

// Whether the function that is being written has spelled the name at `name`.
static bool has_spelled(const GString *before, const char *name)
{
    g_autofree char *word = g_strndup(name, name_length(name));
    const char *start = g_strrstr(before->str, "\n}");
    for (const char *at = start ? start : before->str; *word && (at = strstr(at, word)); at++)
        if (!is_name_byte(at[strlen(word)]) && (at == before->str || !is_name_byte(at[-1])))
            return true;
    return false;
}

// What to write after a placeholder that stands for statements or declarations, so that it reads as a macro
// for those. NULL for one that stands for a value or a type.
static const char *statement_suffix(const GString *before, const char *after, int depth)
{
    const char *last = before->str + before->len;
    while (last > before->str && g_ascii_isspace(last[-1]))
        last--;
    const bool starts_line = memchr(last, '\n', before->len - (size_t)(last - before->str)) != NULL;
    const char *previous = g_strrstr_len(before->str, last - before->str, "\n");
    previous = previous ? previous + 1 : before->str;
    const bool follows_comment = starts_line && (g_strstr_len(previous, last - previous, "//") ||
                                                 previous[strspn(previous, " \t")] == '#' || last[-1] == '/');
    const bool may_start = last == before->str || strchr(";{}", last[-1]) || follows_comment ||
                           (depth > 0 && (last[-1] == ')' || last[-1] == ':' ||
                                          (last - before->str >= 4 && strncmp(last - 4, "else", 4) == 0)));
    const char *next = after + strspn(after, " \t"), *word = next + strspn(next, "*& ");
    if (!may_start || is_name_byte(*after))
        return NULL;
    if (strchr("\r\n}", *next))
        return next[strspn(next, " \t\r\n")] && strchr("),;=", next[strspn(next, " \t\r\n")]) ? NULL : ";";
    const char *beyond = word + name_length(word) + strspn(word + name_length(word), " ");
    const bool declares =
        name_length(word) && !has_spelled(before, word) && *beyond && strchr("=;,[", *beyond);
    return depth > 0 && !declares && (name_length(next) || *next == '{') ? "()" : NULL;
}

// Returns the offset after it.
static size_t append_placeholder(CudaString *string, Text *to, const Text *from, size_t at, size_t length,
                                 int depth)
{
    const char *text = from->text->str + at;
    const Origin *first = &g_array_index(from->origins, Origin, at);
    const bool is_bare = *text == '$' && length == 1 && first->part >= 0;
    length += is_bare ? name_length(text + 1) : 0;
    const size_t key = *text == '%' && text[1] != '(' ? length : strspn(text, "$%({ ");
    g_autofree char *name =
        g_strndup(text + MIN(key, length), key < length ? MIN(name_length(text + key), length - key) : 0);
    const char *suffix = statement_suffix(to->text, text + length, depth);
    g_autofree char *stand_in = g_strconcat("$", name, suffix, NULL);
    string->is_assembled |= suffix != NULL;
    g_autofree char *unique = g_strdup_printf("$%zu%s", at, stand_in + 1);
    for (const char *c = *name ? stand_in : unique; *c; c++)
        append(to, *c, (Origin){first->start, first[length - 1].end, first->part});
    string->has_placeholders = true;
    return at + length;
}

static void replace_placeholders(CudaString *string, Text *to, const Text *from)
{
    int depth = 0;
    for (size_t at = 0; at < from->text->len;) {
        const char *text = from->text->str + at;
        Origin origin = g_array_index(from->origins, Origin, at);
        const bool is_interpolated =
            origin.part >= 0 && g_array_index(string->parts, Quoted, origin.part).is_interpolated;
        const size_t length = origin.part < 0 ? 1 : placeholder_length(text, string->format, is_interpolated);
        if (length) {
            at = append_placeholder(string, to, from, at, length, depth);
            continue;
        }
        const bool is_doubled =
            text[1] == *text &&
            (*text == '%' ? string->format == FORMAT_PERCENT
                          : strchr("{}", *text) && (is_interpolated || string->format == FORMAT_BRACES));
        origin.end = g_array_index(from->origins, Origin, at + is_doubled).end;
        depth += (*text == '{') - (*text == '}');
        append(to, *text, origin);
        at += 1 + is_doubled;
    }
}

void cuda_string_decode(CudaString *string)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    g_autoptr(GArray) plain_origins = g_array_new(FALSE, FALSE, sizeof(Origin));
    Text from = {plain, plain_origins}, to = {g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(Origin))};
    unescape(string, &from);
    bool is_interpolated = false;
    EACH_ITEM (Quoted, part, string->parts)
        is_interpolated |= part->is_interpolated;
    // A string is often formatted far from where it stands, or in code that is not seen.
    const bool has_pairs = strstr(plain->str, "{{") && !is_interpolated;
    const bool has_field = string->later_formats >> FORMAT_PERCENT & 1 &&
                           g_regex_match_simple("%[sdf(]", plain->str, G_REGEX_RAW, 0);
    const bool may_have_braces = string->later_formats >> FORMAT_BRACES & 1;
    if (!string->format && (has_field || shows_percent_format(plain->str)))
        string->format = FORMAT_PERCENT;
    else if (!string->format && has_pairs && (may_have_braces || doubles_every_brace(plain->str)))
        string->format = FORMAT_BRACES;
    const bool is_guess =
        string->format == FORMAT_BRACES ? !may_have_braces : may_have_braces || !string->has_uses;
    string->is_assembled |= has_pairs && is_guess;
    replace_placeholders(string, &to, &from);
    string->text = to.text;
    string->origins = to.origins;
}
