// The envelope of a patch, laid out as `git format-patch` does it.
#include "lib/report/mail.h"

#include <string.h>

enum {
    MAX_RAW_LINE = 998,    // RFC 5322
    MAX_ENCODED_LINE = 76, // RFC 2045
    LETTERS_IN_WORD = 11,  // of up to four bytes each, so that an encoded word stays within RFC 2047's 75
};

static void append_display_name(GString *mail, const char *name)
{
    if (g_str_is_ascii(name) && !strstr(name, "=?")) {
        g_autofree char *escaped = g_strescape(name, NULL);
        g_string_append_printf(mail, strpbrk(name, "()<>[]:;@\\,.\"") ? "\"%s\"" : "%s", escaped);
        return;
    }
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    for (const char *word = valid, *end; *word; word = end) {
        end = g_utf8_offset_to_pointer(word, MIN(LETTERS_IN_WORD, g_utf8_strlen(word, -1)));
        g_autofree char *encoded = g_base64_encode((const guchar *)word, end - word);
        g_string_append_printf(mail, "%s=?UTF-8?B?%s?=", word == valid ? "" : "\n ", encoded);
    }
}

// git am drops a CR before LF unless it is encoded, and mail carries neither long lines nor stray bytes.
static bool needs_encoding(const GString *body)
{
    if (!g_utf8_validate_len(body->str, body->len, NULL) || strchr(body->str, '\r'))
        return true;
    for (const char *line = body->str; *line; line += *line == '\n') {
        const size_t length = strcspn(line, "\n");
        if (length > MAX_RAW_LINE)
            return true;
        line += length;
    }
    return false;
}

static void append_quoted_printable(GString *mail, const GString *body)
{
    size_t column = 0;
    for (size_t i = 0; i < body->len; i++) {
        const char byte = body->str[i];
        if (byte == '\n') {
            g_string_append_c(mail, byte);
            column = 0;
            continue;
        }
        if (column + strlen("=XX=") > MAX_ENCODED_LINE) {
            g_string_append(mail, "=\n");
            column = 0;
        }
        // "From " at the start of a line would open another mail.
        const bool reserved = byte == '=' || (byte == 'F' && column == 0);
        const bool inner_blank = (byte == ' ' || byte == '\t') && body->str[i + 1] != '\n';
        if ((g_ascii_isgraph(byte) && !reserved) || inner_blank) {
            g_string_append_c(mail, byte);
            column++;
        } else {
            g_string_append_printf(mail, "=%02X", (unsigned char)byte);
            column += strlen("=XX");
        }
    }
}

GString *mail_compose(const Author *author, MailPart part, const GString *message, const GString *diffstat,
                      const GString *diff)
{
    const int subject_length = strcspn(message->str, "\n");
    const char *paragraphs = message->str + subject_length;
    g_autoptr(GString) body = g_string_new(paragraphs + strspn(paragraphs, "\n"));
    if (author->signoff)
        g_string_append_printf(body, "\nSigned-off-by: %s <%s>\n", author->name, author->email);
    g_string_append_printf(body, "---\n%s\n", diffstat->str);
    g_string_append_len(body, diff->str, diff->len);
    g_string_append(body, "-- \nshflsync " SHFLSYNC_VERSION "\n\n");

    // The fixed date marks the format; it is not the patch's.
    GString *mail = g_string_new("From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001\n");
    append_display_name(g_string_append(mail, "From: "), author->name);
    g_autofree char *date = g_date_time_format(author->date, "%a, %-d %b %Y %H:%M:%S %z");
    g_autofree char *place = g_strdup_printf(" %d/%d", part.number, part.total);
    const bool encoded = needs_encoding(body);
    g_string_append_printf(mail,
                           " <%s>\nDate: %s\nSubject: [PATCH%s] %.*s\nMIME-Version: 1.0\n"
                           "Content-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: %s\n\n",
                           author->email, date, part.total > 1 ? place : "", subject_length, message->str,
                           encoded ? "quoted-printable" : "8bit");
    if (encoded)
        append_quoted_printable(mail, body);
    else
        g_string_append_len(mail, body->str, body->len);
    return mail;
}
