// While it works, each edited file has the outline of its new text.
#include "lib/edit/reparse.h"

typedef struct {
    const FileEdits *edits;
    GString *text;
    Outline *before, *after;
} EditedFile;

static uint32_t token_after_edits(const EditedFile *file, uint32_t token)
{
    return token_at_offset(file->after, edits_map_offset(file->edits, token_at(file->before, token)->offset));
}

static void note_touched_tokens(const EditedFile *file, GHashTable *touched)
{
    if (!file->before)
        return;
    EACH_ITEM (Edit, edit, file->edits->edits)
        for (uint32_t at = token_at_offset(file->before, edit->offset);
             at <= token_at_offset(file->before, edit->offset + edit->length); at++)
            g_hash_table_add(touched, (Token *)token_at(file->before, at));
}

// One module will do for each text of a function that is edited, or that leads to a site.
static bool shows_more(const Module *module, GHashTable *touched, GHashTable *covered)
{
    bool is_edited = false, has_more = false;
    for (uint32_t at = 0; at < module->stream->probes && at < module->stream->count && !is_edited; at++)
        is_edited = g_hash_table_contains(touched, piece_token(piece_at(module->stream, at)));
    for (const Function *function = module->functions; function && is_edited; function = function->next)
        if (function->reaches_site && !function->declaration->is_plain_host)
            has_more |= g_hash_table_add(covered, GUINT_TO_POINTER(function->declaration->variant));
    return has_more;
}

// False if an edit has replaced the directive of one.
static bool move_arms(const EditedFile *file, GHashTable *arms)
{
    EACH_ITEM (Arm, arm, file->before->arms) {
        if (!g_hash_table_remove(arms, arm))
            continue;
        const uint32_t hash = token_after_edits(file, arm->hash), known = g_hash_table_size(arms);
        EACH_ITEM (Arm, moved, file->after->arms)
            if (moved->hash == hash && moved->body)
                g_hash_table_add(arms, moved);
        if (g_hash_table_size(arms) == known)
            return false;
    }
    return true;
}

// NULL if the same build cannot be made of the new text.
static Stream *preprocess_again(const Program *program, const Recipe *recipe, const GArray *files)
{
    PlannedPass *planned = planned_pass_copy(recipe->planned);
    g_autoptr(GPtrArray) no_probes = g_ptr_array_new();
    Pass pass = planned->pass;
    pass.probes = no_probes;
    bool is_alike = true;
    EACH_ITEM (EditedFile, file, files)
        is_alike &= !file->before || (move_arms(file, pass.forced) && move_arms(file, pass.dropped));
    Stream *stream = is_alike ? preprocess(program->sources, &pass) : NULL;
    planned_pass_free(planned);
    return stream;
}

// What the first parse left out as a duplicate of the toolkit's, this one must too.
static void hide_duplicates(const EditedFile *file, GHashTable *hidden, bool hides)
{
    for (uint32_t at = 0; file->before && g_hash_table_size(hidden) && at < file->before->count; at++) {
        const uint32_t last = GPOINTER_TO_UINT(g_hash_table_lookup(hidden, token_at(file->before, at)));
        Token *first = last ? (Token *)token_at(file->after, token_after_edits(file, at)) : NULL;
        if (first && hides)
            g_hash_table_insert(hidden, first, GUINT_TO_POINTER(token_after_edits(file, last)));
        else if (first)
            g_hash_table_remove(hidden, first);
    }
}

typedef struct {
    const Recipe *recipe;
    Remake *remake;
    ParseJob job;
} Reparse;

static void break_module(const Recipe *recipe, const char *reason, GArray *breakages)
{
    const Breakage breakage = {recipe->module, NOWHERE, NOWHERE, g_strdup(reason)};
    g_array_append_val(breakages, breakage);
}

static void finish_reparse(Workers *pool, Reparse *reparse, GArray *breakages)
{
    workers_wait_for(pool, &reparse->job);
    if (reparse->job.module)
        find_breakages(reparse->recipe->module, reparse->remake, reparse->job.module, breakages);
    else
        break_module(reparse->recipe, reparse->job.failure, breakages);
    remake_free(reparse->remake);
    g_free(reparse);
}

static void reparse_modules(const Program *program, const Loader *loader, const GArray *files,
                            GArray *breakages)
{
    g_autoptr(GHashTable) touched = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    GQueue running = G_QUEUE_INIT;
    EACH_ITEM (EditedFile, file, files)
        note_touched_tokens(file, touched);
    EACH (Recipe, recipe, loader_recipes(loader)) {
        if (!shows_more(recipe->module, touched, covered))
            continue;
        Stream *stream = preprocess_again(program, recipe, files);
        if (!stream || stream->failure || stream->unbalanced != NOWHERE) {
            break_module(recipe,
                         !stream           ? "it moves an #if, so the same build cannot be parsed again"
                         : stream->failure ? stream->failure
                                           : "a bracket has no partner",
                         breakages);
            g_clear_pointer(&stream, stream_free);
            continue;
        }
        Reparse *reparse = g_new(Reparse, 1);
        Remake *remake = remake_new(recipe, stream);
        *reparse = (Reparse){
            recipe,
            remake,
            {stream, &remake->slice, recipe->planned->pass.flags->standard, .stubs = recipe->module->stubs}};
        workers_start(loader_workers(loader), &reparse->job);
        g_queue_push_tail(&running, reparse);
        if (running.length > (guint)program->sources->settings->jobs)
            finish_reparse(loader_workers(loader), g_queue_pop_head(&running), breakages);
    }
    while (running.length)
        finish_reparse(loader_workers(loader), g_queue_pop_head(&running), breakages);
}

static void breakage_clear(gpointer breakage)
{
    g_free(((Breakage *)breakage)->reason);
}

GArray *reparse_edits(const Program *program, const Loader *loader, const GPtrArray *edits)
{
    GArray *breakages = g_array_new(FALSE, FALSE, sizeof(Breakage));
    g_array_set_clear_func(breakages, breakage_clear);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(EditedFile));
    EACH (FileEdits, one, edits) {
        GString *text = edits_apply(one);
        const EditedFile file = {one, text, one->file->outline,
                                 outline_new(one->file, text->str, text->len, program->sources->strings)};
        g_array_append_val(files, file);
        hide_duplicates(&file, program->sites->hidden, true);
        one->file->outline = file.after;
    }
    reparse_modules(program, loader, files, breakages);
    g_hash_table_remove_all(program->sources->definitions); // some may lie in the outlines that go now
    EACH_ITEM (EditedFile, file, files) {
        hide_duplicates(file, program->sites->hidden, false);
        file->edits->file->outline = file->before;
        outline_free(file->after);
        g_string_free(file->text, TRUE);
    }
    return breakages;
}
