// Finds the architectures in CMake files, Makefiles and setup.py that the installed nvcc would reject. They
// are spelled either as nvcc's own names, or as bare numbers in one of a few well-known variables.
#include "lib/verify/nvcc.h"
#include "lib/verify/verify.h"

#include <string.h>

// Matches comments too, so as to step over them. A list runs to the end of its line, or of its set(...).
#define LIST_NAME "(?:CUDA_ARCH(?:ITECTURES|S|_BIN|_PTX|_LIST)?|known_gpu_archs[0-9]*|\\bSMS)\\b"
static const char mention_pattern[] =
    "#.*|\\b(?:sm|compute)_(?<number>[0-9]{2,3}[af]?)\\b|"
    "(?i:set\\s*\\(\\s*\\w*?" LIST_NAME
    "(?<list>(?:[-\\s\"';,.+0-9]|real|virtual|ptx|\\([0-9.]+\\))*))|" LIST_NAME
    "(?<line>(?:[-\\] \\t\"';,.+0-9:?=]|real|virtual|PTX|\\\\\\r?\\n)*)";
static const char number_pattern[] = "(?<![0-9.(])[1-9][0-9]?\\.?[0-9](?![0-9.])";

// Where nvcc cannot be asked, only what CUDA 12 has dropped counts.
enum { OLDEST_IN_CUDA_12 = 50 };

typedef struct {
    SourceFile *file;
    size_t offset, length;
    char *architecture; // such as "sm_35"
} Mention;

static void add_mention(GArray *mentions, SourceFile *file, int start, int end, const char *number)
{
    GString *name = g_string_new("sm_");
    g_string_append(name, number);
    g_string_replace(name, ".", "", 1);
    Mention mention = {file, start, end - start, g_string_free(name, false)};
    g_array_append_val(mentions, mention);
}

static void find_numbers(GArray *mentions, SourceFile *file, int start, int end)
{
    g_autoptr(GRegex) regex = g_regex_new(number_pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match_full(regex, file->text, end, start, 0, &match, NULL);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *number = g_match_info_fetch(match, 0);
        g_match_info_fetch_pos(match, 0, &start, &end);
        add_mention(mentions, file, start, end, number);
    }
}

static bool fetch_group(const GMatchInfo *match, const char *name, int *start, int *end)
{
    return g_match_info_fetch_named_pos(match, name, start, end) && *start >= 0;
}

static void find_mentions(GArray *mentions, SourceFile *file, const GRegex *regex)
{
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, file->text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int start, end;
        if (fetch_group(match, "number", &start, &end)) {
            g_autofree char *number = g_strndup(file->text + start, end - start);
            g_match_info_fetch_pos(match, 0, &start, &end);
            add_mention(mentions, file, start, end, number);
        } else if (fetch_group(match, "list", &start, &end) || fetch_group(match, "line", &start, &end)) {
            find_numbers(mentions, file, start, end);
        }
    }
}

static void free_note(gpointer data)
{
    Note *note = data;
    g_free(note->message);
    g_free(note);
}

static unsigned line_of(const Mention *mention)
{
    return source_position(mention->file, mention->offset).line;
}

static bool is_rejected(const Nvcc *nvcc, const char *architecture)
{
    return nvcc ? !nvcc_supports(nvcc, architecture)
                : g_ascii_strtoll(architecture + strlen("sm_"), NULL, 10) < OLDEST_IN_CUDA_12;
}

static char *describe_rejection(const Nvcc *nvcc, const char *names)
{
    return nvcc ? g_strdup_printf("nvcc %s rejects %s; the oldest architecture it knows is %s", nvcc->version,
                                  names, nvcc_oldest_from(nvcc, 0))
                : g_strdup_printf("CUDA 12 and later reject %s; no nvcc was asked", names);
}

// Notes the rejected ones among the mentions on one line, and returns the first mention of the next.
static const Mention *note_line(GPtrArray *notes, const Nvcc *nvcc, const Mention *first, const Mention *end)
{
    g_autoptr(GPtrArray) rejected = g_ptr_array_new();
    Span span = {0};
    const Mention *at = first;
    for (; at < end && at->file == first->file && line_of(at) == line_of(first); at++) {
        if (!is_rejected(nvcc, at->architecture) ||
            g_ptr_array_find_with_equal_func(rejected, at->architecture, g_str_equal, NULL))
            continue;
        if (rejected->len == 0)
            span = (Span){at->file, at->offset, at->length};
        g_ptr_array_add(rejected, at->architecture);
    }
    if (rejected->len > 0) {
        g_ptr_array_add(rejected, NULL);
        g_autofree char *names = g_strjoinv(", ", (char **)rejected->pdata);
        Note *note = g_new(Note, 1);
        *note = (Note){span, describe_rejection(nvcc, names)};
        g_ptr_array_add(notes, note);
    }
    return at;
}

static bool may_name_architecture(const char *text)
{
    return strstr(text, "sm_") || strstr(text, "compute_") || strcasestr(text, "_arch") ||
           strstr(text, "SMS");
}

static bool sets_flags(const SourceFile *file)
{
    return file->language == LANGUAGE_BUILD || same(file->path, "setup.py") ||
           g_str_has_suffix(file->path, "/setup.py");
}

GPtrArray *verify_build_files(Tree *tree, const Settings *settings)
{
    g_autoptr(GArray) mentions = g_array_new(false, false, sizeof(Mention));
    g_autoptr(GRegex) regex = NULL;
    EACH (SourceFile, file, tree->files) {
        if (!file->named || !sets_flags(file) || !tree_read(tree, file) || !may_name_architecture(file->text))
            continue;
        if (!regex)
            regex = g_regex_new(mention_pattern, G_REGEX_RAW, 0, NULL);
        find_mentions(mentions, file, regex);
    }
    GPtrArray *notes = g_ptr_array_new_with_free_func(free_note);
    g_autoptr(Nvcc) nvcc = mentions->len > 0 && settings ? nvcc_find(settings, NULL) : NULL;
    if (mentions->len > 0) {
        const Mention *first = &g_array_index(mentions, Mention, 0), *end = first + mentions->len;
        while (first < end)
            first = note_line(notes, nvcc, first, end);
    }
    EACH_ITEM (Mention, mention, mentions)
        g_free(mention->architecture);
    return notes;
}
