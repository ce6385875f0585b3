// `shflsync patch`: the edits of `fix` as one mail, with paths from the top of the repository. git supplies
// the author, and says which files it keeps with other line ends or has not seen as they are now.
#include "lib/edit/diff.h"
#include "lib/files/git.h"
#include "lib/files/paths.h"
#include "lib/report/mail.h"
#include "lib/report/relocate.h"
#include "tool/run.h"

#include <string.h>

typedef struct {
    char *top;
    GString *identity; // holds the author's name and address
    Author author;
} Repository;

static void repository_clear(Repository *repository)
{
    g_free(repository->top);
    if (repository->identity)
        g_string_free(repository->identity, true);
    g_clear_pointer(&repository->author.date, g_date_time_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repository, repository_clear)

// Splits "NAME <EMAIL> SECONDS ZONE" in place.
static bool parse_identity(char *identity, Author *author)
{
    char *open = strchr(identity, '<'), *close = strrchr(identity, '>');
    if (!open || !close)
        return false;
    *open = *close = '\0';
    author->name = g_strchomp(identity);
    author->email = open + 1;

    char *offset = NULL;
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(g_ascii_strtoll(close + 1, &offset, 10));
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(g_strstrip(offset));
    author->date = moment && zone ? g_date_time_to_timezone(moment, zone) : NULL;
    return author->date;
}

static bool open_repository(const Run *run, Repository *repository)
{
    repository->top = git_top_folder(run->tree->root);
    bool inside = repository->top;
    EACH (FileEdits, edits, run->result->edits)
        inside = inside && path_below(repository->top, edits->file->real_path);
    if (!inside) {
        console_error("a patch is for one git repository, and the paths are not in one; `shflsync diff` "
                      "needs none");
        return false;
    }
    EACH (FileEdits, edits, run->result->edits) {
        g_autofree char *own_top = git_top_folder(edits->file->real_path);
        if (!same(own_top, repository->top)) {
            console_error("%s is in a submodule or other inner repository, which `git am` does not enter; "
                          "leave '%s' out "
                          "with --exclude, and make its patch inside it",
                          edits->file->path, path_below(repository->top, own_top));
            return false;
        }
    }
    // Left to itself, git would make up an address from the names of the user and the machine.
    const char *const question[] = {"-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT", NULL};
    g_autoptr(GError) error = NULL;
    repository->identity = git_run(repository->top, question, NULL, &error);
    if (repository->identity && parse_identity(repository->identity->str, &repository->author))
        return true;
    const char *last_line = error ? strrchr(g_strchomp(error->message), '\n') : NULL;
    console_error("git names no author for the patch; set user.name and user.email with `git config` (%s)",
                  last_line ? last_line + 1
                  : error   ? error->message
                            : "its answer cannot be read");
    return false;
}

// `git am` applies the patch to what is committed, so the diff must have that text's line ends.
static DiffFlags flags_for(const char *top, const FileEdits *edits, const char *path)
{
    if (edits->creates)
        return DIFF_GIT_HEADER;
    const SourceFile *file = edits->file;
    g_autofree char *object = g_strconcat("HEAD:", path, NULL);
    g_autoptr(GString) committed =
        git_run(top, (const char *[]){"cat-file", "blob", object, NULL}, NULL, NULL);
    g_autoptr(GString) current = g_string_new_len(file->text, file->size);
    if (!committed) {
        console_warning("%s is not committed in this repository; the patch applies only once it is",
                        file->path);
        return DIFF_GIT_HEADER;
    }
    if (g_string_equal(committed, current))
        return DIFF_GIT_HEADER;
    const bool converted = !strstr(committed->str, "\r\n");
    if (converted)
        g_string_replace(current, "\r\n", "\n", 0);
    const bool has_ident = strstr(committed->str, "$Id$") && !strstr(committed->str, "$Id:");
    if (has_ident)
        empty_idents(current, 0);
    if (!g_string_equal(committed, current))
        console_warning("%s has uncommitted changes; the patch applies on top of them", file->path);
    return DIFF_GIT_HEADER | (converted ? DIFF_DROP_CR : 0) | (has_ident ? DIFF_EMPTY_IDENT : 0);
}

static void append_diffs(const Run *run, const char *top, GString *diff, Page *diffstat)
{
    int width = 0;
    EACH (FileEdits, edits, run->result->edits)
        width = MAX(width, (int)strlen(path_below(top, edits->file->real_path)));
    DiffCounts total = {0};
    EACH (FileEdits, edits, run->result->edits) {
        const char *path = path_below(top, edits->file->real_path);
        const DiffCounts counts = diff_append(diff, edits, path, flags_for(top, edits, path));
        page_add(diffstat, STYLE_PLAIN, " %-*s | +%u -%u", width, path, counts.added, counts.removed);
        page_newline(diffstat);
        total.added += counts.added;
        total.removed += counts.removed;
    }
    const unsigned files = run->result->edits->len;
    page_add(diffstat, STYLE_PLAIN, " %u file%s changed, %u insertion%s(+), %u deletion%s(-)", files,
             plural(files), total.added, plural(total.added), total.removed, plural(total.removed));
    page_newline(diffstat);
}

// The message names lines as they are once the patch is applied.
static GString *compose_message(const Run *run)
{
    g_autoptr(Relocation) relocation = relocate_findings(run->result, run->verification);
    const Report report = run_report(run);
    return mail_message(&report, &run->options->settings);
}

static bool output_mail(const Run *run, const Repository *repository)
{
    g_autoptr(GString) diff = g_string_new(NULL);
    g_auto(Page) diffstat = page_new(false);
    append_diffs(run, repository->top, diff, &diffstat);
    g_autoptr(GString) message = compose_message(run);
    g_autoptr(GString) mail = mail_compose(&repository->author, message, diffstat.text, diff);
    return run_output(run, mail);
}

static Status patch(const Options *options)
{
    g_auto(Run) run = {.options = options, .fate = EDITS_MAILED};
    if (!run_plan_edits(&run))
        return STATUS_TROUBLE;
    if (!run.result->edits->len)
        return run_verify_edits(&run, true) ? run_finish(&run, CHANNEL_ERR, NULL) : STATUS_TROUBLE;

    g_auto(Repository) repository = {.author.signoff = options->signoff};
    if (!open_repository(&run, &repository) || !run_verify_edits(&run, true))
        return STATUS_TROUBLE;
    if (run.fate == EDITS_MAILED && run.result->edits->len && !output_mail(&run, &repository))
        return STATUS_TROUBLE;
    g_autofree char *file = run_outputs_to_file(&run) ? shell_word(options->output) : g_strdup("FILE");
    g_autofree char *apply = g_strconcat("git am ", file, NULL);
    return run_finish(&run, CHANNEL_ERR, apply);
}

const Command patch_command = {
    .id = COMMAND_PATCH,
    .name = "patch",
    .operands = "[PATH...]",
    .summary = "write the edits of fix as mail for git am",
    .description = "Writes the edits that fix would make as one commit in mail form, and leaves the work "
                   "tree alone. The author comes from git's configuration. The message gives each mask that "
                   "is not plainly full, each assumption, and what nvcc did and did not verify.",
    .examples = "  shflsync patch -o warp-sync.patch . && git am warp-sync.patch\n"
                "  shflsync patch --signoff --guard=inline src\n",
    .run = patch,
};
