// An error is the edits' fault unless it is at a site left manual, the original has it too, the front end had
// already lost its way, or it lies outside edited code in a stage of nvcc that the original never reached.
#include "lib/verify/compare.h"

#include <stdlib.h>
#include <string.h>

// Inserted text, such as the new arm of a guard, repeats code from about this near.
enum { NEARBY_LINES = 20 };

static LineOrigin origin_of(const Diagnostic *error)
{
    return error->file ? staged_file_origin(error->file, error->line) : (LineOrigin){error->line, false};
}

static bool is_on_line_of(const Diagnostic *error, const GPtrArray *sites)
{
    EACH (Finding, site, sites) {
        if (!error->file || site->span.file != error->file->file)
            continue;
        Lines lines = staged_file_site(error->file, site->span.offset);
        if (lines.first <= error->line && error->line <= lines.last)
            return true;
    }
    return false;
}

// A site in a macro draws its error where the macro is used, so a legacy error can be on any line.
bool error_is_at_manual_site(const Diagnostic *error, const UnitSites *sites)
{
    if (error->is_legacy)
        return sites->manual->len > 0;
    return is_on_line_of(error, sites->manual) && !origin_of(error).edited;
}

bool error_is_in_edited_code(const Diagnostic *error, const UnitSites *sites)
{
    EACH (Finding, site, sites->edited)
        if (error->hidden_sync && site->rule == RULE_LEGACY_PTX)
            return true;
    return origin_of(error).edited;
}

// Leaves out what an edit changes in a message that is otherwise the same: line numbers, and "_sync".
static const char *skip_incidental(const char *at)
{
    while (g_ascii_isdigit(*at) || g_str_has_prefix(at, "_sync"))
        at += *at == '_' ? strlen("_sync") : 1;
    return at;
}

static bool say_the_same(const char *a, const char *b)
{
    for (a = skip_incidental(a), b = skip_incidental(b); *a && *a == *b;) {
        a = skip_incidental(a + 1);
        b = skip_incidental(b + 1);
    }
    return *a == *b;
}

static bool was_there_before(const Diagnostic *error, const Attempt *before)
{
    LineOrigin origin = origin_of(error);
    EACH (Diagnostic, old, before->errors) {
        if (old->file && old->file->file->missing && say_the_same(old->message, error->message))
            return true; // its file has been renamed since
        if (g_strcmp0(old->real_path, error->real_path) != 0)
            continue;
        long distance = labs((long)origin_of(old).original - (long)origin.original);
        if (origin.edited ? distance <= NEARBY_LINES && say_the_same(old->message, error->message)
                          : distance == 0)
            return true;
    }
    return false;
}

bool error_is_unchanged(const Diagnostic *error, const Attempt *before)
{
    return error->file && !error->is_legacy && !origin_of(error).edited && was_there_before(error, before);
}

// After a syntax error, or in a header that cannot stand alone, the front end skips text at its own whim, and
// then finds even new and correct names undefined.
static bool follows_derailment(const Diagnostic *error, const UnitSites *sites, const Attempt *before)
{
    EACH (Diagnostic, old, before->errors) {
        bool is_earlier_syntax_error = g_str_has_prefix(old->message, "expected ") && old->file &&
                                       error->file && old->file->file == error->file->file &&
                                       origin_of(old).original <= origin_of(error).original;
        if (!old->is_legacy && !old->from_ptxas && (sites->is_header || is_earlier_syntax_error))
            return true;
    }
    return false;
}

bool error_is_added(const Diagnostic *error, const UnitSites *sites, const Attempt *after,
                    const Attempt *before)
{
    // Even a legacy site is no excuse then: a mended #if may have brought it to life.
    if (before->status == RUN_SUCCEEDED)
        return true;
    if (error_is_at_manual_site(error, sites))
        return false;
    if (error->is_legacy) // the original had every legacy call, but this one should be gone
        return is_on_line_of(error, sites->edited);

    if (was_there_before(error, before))
        return false;
    if (before->steps == after->steps && follows_derailment(error, sites, before))
        return false;
    if (error_is_in_edited_code(error, sites))
        return true;
    // An error with no place comes from the late phases of a program, which earlier errors cut off.
    bool original_got_there =
        before->steps > after->steps ||
        (before->steps == after->steps && before->status == RUN_FAILED && error->real_path);
    return original_got_there;
}
