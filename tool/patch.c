// `shflsync patch`: the edits of `fix` as mail, with paths from the top of the repository. git supplies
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
    g_autoptr(GPtrArray) all = edits_merge(run->result->edits, run->result->port_edits);
    EACH (FileEdits, edits, all)
        inside = inside && path_below(repository->top, edits->file->real_path);
    if (!inside) {
        console_error("a patch is for one git repository, and the paths are not in one; `shflsync diff` "
                      "needs none");
        return false;
    }
    EACH (FileEdits, edits, all) {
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

typedef struct {
    const Repository *repository;
    GHashTable *flags; // the real path of each edited file -> its DiffFlags
    GString *text;
} Mailbox;

static void append_diffs(const Mailbox *box, const GPtrArray *all, GString *diff, Page *diffstat)
{
    const char *top = box->repository->top;
    int width = 0;
    EACH (FileEdits, edits, all)
        width = MAX(width, (int)strlen(path_below(top, edits->file->real_path)));
    DiffCounts total = {0};
    unsigned files = 0;
    EACH (FileEdits, edits, all) {
        const char *path = path_below(top, edits->file->real_path);
        if (!g_hash_table_contains(box->flags, path))
            g_hash_table_insert(box->flags, (char *)path, GINT_TO_POINTER(flags_for(top, edits, path)));
        const DiffCounts counts =
            diff_append(diff, edits, path, GPOINTER_TO_INT(g_hash_table_lookup(box->flags, path)));
        if (!counts.added && !counts.removed)
            continue;
        page_add(diffstat, STYLE_PLAIN, " %-*s | +%u -%u", width, path, counts.added, counts.removed);
        page_newline(diffstat);
        files++;
        total.added += counts.added;
        total.removed += counts.removed;
    }
    page_add(diffstat, STYLE_PLAIN, " %u file%s changed, %u insertion%s(+), %u deletion%s(-)", files,
             plural(files), total.added, plural(total.added), total.removed, plural(total.removed));
    page_newline(diffstat);
}

// The message names lines as they are once the patch is applied.
static GString *compose_message(const Run *run, MailPart part)
{
    g_autoptr(Relocation) relocation = relocate_findings(run->result, run->verification);
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    Report report = run_report(run);
    EACH (Finding, finding, report.findings) {
        const bool is_split = part.barriers_follow || part.topic == MAIL_BARRIERS;
        const bool is_of_barriers =
            is_split && (finding->fixed ? finding->needs_lockstep : !finding->verdict);
        const MailTopic topic = is_port_rule(finding->rule) ? MAIL_PORT
                                : is_of_barriers            ? MAIL_BARRIERS
                                                            : MAIL_MASKS;
        if (topic == part.topic || (part.total == 1 && !finding->fixed))
            g_ptr_array_add(findings, finding);
    }
    report.findings = findings;
    return mail_message(&report, &run->options->settings, part);
}

static void add_mail(const Mailbox *box, const Run *run, MailPart part, const GPtrArray *edits)
{
    g_autoptr(GString) diff = g_string_new(NULL);
    g_auto(Page) diffstat = page_new(false);
    append_diffs(box, edits, diff, &diffstat);
    g_autoptr(GString) message = compose_message(run, part);
    g_autoptr(GString) mail = mail_compose(&box->repository->author, part, message, diffstat.text, diff);
    g_string_append_len(box->text, mail->str, (gssize)mail->len);
}

// Plans the same edits without the barriers, and compiles them. False if the work cannot be split so.
static bool plan_masks_alone(const Run *run, Run *masks)
{
    bool has_barriers = false, has_masks = false;
    EACH (Finding, finding, run->result->findings)
        *(finding->needs_lockstep ? &has_barriers : &has_masks) |= finding->fixed;
    if (!has_barriers || !has_masks)
        return false;
    const Request request = {.settings = &masks->options->settings,
                             .progress = console_progress(),
                             .edits_only = true,
                             .makes_edits = true,
                             .skips_port = true,
                             .withheld = run->withheld,
                             .vote_everywhere = run->voted};
    masks->result = engine_run(run->tree, &request, NULL);
    bool is_split = masks->result && run_verify_edits(masks, true) && masks->fate == EDITS_MAILED &&
                    masks->result->edits->len;
    EACH (FileEdits, edits, is_split ? masks->result->edits : NULL)
        is_split &= edits_of_file(run->migration, edits->file) != NULL;
    return is_split;
}

// The commit that leads from the edits `before`, which may be NULL, to the edits `after`.
static void add_commit(const Mailbox *box, const Run *run, MailPart part, const GPtrArray *before,
                       const GPtrArray *after)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)edited_file_free);
    g_autoptr(GPtrArray) owned = edits_new();
    g_autoptr(GPtrArray) rest = g_ptr_array_new();
    EACH (FileEdits, both, after) {
        const FileEdits *first = edits_of_file(before, both->file);
        if (first) {
            g_ptr_array_add(files, edited_file_new(first));
            g_ptr_array_add(owned, edits_between(first, both, files->pdata[files->len - 1]));
        }
        g_ptr_array_add(rest, first ? owned->pdata[owned->len - 1] : both);
    }
    add_mail(box, run, part, rest);
}

static bool output_mail(const Run *run, const Repository *repository)
{
    g_autoptr(GHashTable) flags = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) text = g_string_new(NULL);
    const Mailbox box = {repository, flags, text};
    Options options = *run->options;
    options.settings.enabled_rules &= ~(1U << RULE_IMPLICIT_WARP_SYNC | 1U << RULE_DIVERGENT_BARRIER);
    options.settings.no_run = true;
    g_auto(Run) masks = {.options = &options, .tree = run->tree, .fate = EDITS_MAILED};
    const bool is_split = plan_masks_alone(run, &masks), migrates = run->migration->len;
    const bool ports = run->result->port_edits && run->result->port_edits->len;
    const int total = is_split + migrates + ports;
    if (is_split)
        add_commit(&box, &masks, (MailPart){MAIL_MASKS, 1, total, true}, NULL, masks.result->edits);
    if (migrates)
        add_commit(&box, run, (MailPart){is_split ? MAIL_BARRIERS : MAIL_MASKS, 1 + is_split, total, false},
                   is_split ? masks.result->edits : NULL, run->migration);
    if (ports)
        add_commit(&box, run, (MailPart){MAIL_PORT, total, total, false}, run->migration, run->result->edits);
    masks.tree = NULL;
    return run_output(run, text);
}

static Status patch(const Options *options)
{
    g_auto(Run) run = {.options = options, .fate = EDITS_MAILED};
    if (!run_plan_edits(&run))
        return STATUS_TROUBLE;
    if (!run.result->edits->len && !(run.result->port_edits && run.result->port_edits->len))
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
    .description = "Writes the edits that fix would make in mail form, and leaves the work tree alone. Masks "
                   "and barriers are commits of their own, and so is a port. The author comes from git's "
                   "configuration. The "
                   "message gives each mask that "
                   "is not plainly full, each assumption, and what nvcc did and did not verify.",
    .examples = "  shflsync patch -o warp-sync.patch . && git am warp-sync.patch\n"
                "  shflsync patch --signoff --guard=inline src\n",
    .run = patch,
};
